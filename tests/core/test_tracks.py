import numpy as np
import pandas as pd
import pytest

from geosm.core.tracks import assign_tracks, match_tracks


def times(*texts):
    return np.array(texts, "M8[ns]")


def test_neighbouring_tracks_are_told_apart_by_time_of_day():
    clock = times("2020-01-01T17:32:36", "2020-01-06T17:40:51", "2020-01-07T17:33:10")
    assert assign_tracks(clock).tolist() == [11732, 11740, 11732]


def test_a_track_may_straddle_midnight():
    assert len(set(assign_tracks(times("2020-01-01T23:59:40", "2020-01-14T00:00:20")))) == 1


def test_a_stated_track_extends_to_passes_at_its_time_of_day():
    clock = times("2020-01-01T17:32:36", "2020-01-13T17:32:40", "2020-01-14T05:00")
    assert assign_tracks(clock, np.array([88, 0, 0])).tolist() == [88, 88, 10500]


def test_dates_without_times_follow_the_repeat_cycle():
    first = pd.date_range("2020-01-01", periods=20, freq="12D")
    tracks = assign_tracks(first.union(first + pd.Timedelta(days=5)).to_numpy())
    assert len(set(tracks[::2])) == len(set(tracks[1::2])) == 1
    assert tracks[0] != tracks[1]


@pytest.mark.parametrize("step", ["D", "2D", "5D", "7D", "10D", "SMS", "MS"])
def test_composites_are_one_series(step):
    assert not assign_tracks(pd.date_range("2020", periods=60, freq=step).to_numpy()).any()


def test_new_passes_find_their_stored_track():
    clock = times("2021-01-01T17:33:01", "2021-01-02T05:50", "2021-01-03T05:58")
    stored = {11732: 17 * 3600 + 32 * 60, 37: 5 * 3600 + 50 * 60}
    assert match_tracks(clock, assign_tracks(clock), stored).tolist() == [11732, 37, -1]

import numpy as np
import pandas as pd
import pytest

import geosm
from geosm.core.periods import in_period, months_from

DAYS = pd.date_range("2017-01-01 23:30", "2019-12-31 23:30").to_numpy()


@pytest.mark.parametrize(
    ("period", "count"),
    [
        (None, 1095),
        ("2018", 365),
        (2018, 365),
        ("2017/2018", 730),
        ("2018-01/2018-04", 120),
        ("2018-02-28", 1),
        ("20180101/20180110", 10),
        ("2019-12-01/", 31),
        ("/2017-01", 31),
        (("2018-01", "2018-04"), 120),
        (slice("2018-01-01", "2018-04-30"), 120),
        ("2018-01-01T00:00/2018-01-02T01:00+01:00", 1),
    ],
)
def test_periods_include_both_ends(period, count):
    assert in_period(DAYS, period).sum() == count


@pytest.mark.parametrize("period", ["2019/2018", "spring", "01/02/2018", "2018-13", "1-2-2018"])
def test_what_is_no_period_is_refused(period):
    with pytest.raises(geosm.OptionError, match="is not a period"):
        in_period(DAYS, period)


def test_an_empty_period_names_what_there_is():
    with pytest.raises(geosm.RecordError, match="2017-01-01 to 2019-12-31"):
        in_period(DAYS, "2021")


@pytest.mark.parametrize("months", ["10-3", "Oct-Mar", "october - MARCH", "01,02,3,10-12"])
def test_months_wrap_round_the_year(months):
    assert (
        months_from(months) == months_from(np.array([10, 11, 12, 1, 2, 3])) == [1, 2, 3, 10, 11, 12]
    )


def test_a_thirteenth_month_is_refused():
    with pytest.raises(geosm.OptionError):
        months_from("5-13")

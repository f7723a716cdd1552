import numpy as np
import pytest
import xarray as xr

import geosm


@pytest.fixture(scope="module")
def s1():
    return geosm.simulate.catchment((40, 50), 70).s1


@pytest.mark.parametrize("stored", ["memory", "lazy", "folder"])
@pytest.mark.parametrize("chunked", [False, True])
def test_stored_references_reproduce_the_full_run(s1, tmp_path, stored, chunked):
    references = full = geosm.change_detection(s1.chunk() if stored == "lazy" else s1)
    if stored == "folder":
        geosm.write_maps(full, references := tmp_path)
    new = s1.isel(time=[7, 8])
    found = geosm.change_detection(new.chunk(y=13) if chunked else new, references=references)
    xr.testing.assert_allclose(found["saturation"], full["saturation"][7:9], atol=1e-3)
    assert found["saturation"].isnull().any()


def test_new_scenes_may_lack_angles_tracks_and_part_of_the_area(s1):
    full = geosm.change_detection(s1)
    new = s1[["vv"]].drop_vars("track").isel(time=[7], y=slice(6, None), x=slice(0, 30))
    found = geosm.change_detection(new, references=full)["saturation"][0]
    np.testing.assert_allclose(found[2:, :10], full["saturation"][7, 2:, :10], atol=0.01)
    assert found[:2].isnull().all() and found[:, 10:].isnull().all()


def test_what_references_do_not_fit_is_refused(s1):
    morning = geosm.change_detection(s1.isel(time=slice(None, None, 2)))
    with pytest.raises(geosm.InputError, match=r"track 88.*knows only 37"):
        geosm.change_detection(s1, references=morning)
    with pytest.raises(geosm.OptionError, match="fitted on single passes"):
        geosm.change_detection(s1[{"time": [0]}], "monthly", references=morning)
    with pytest.raises(geosm.GridError, match="like=references"):
        geosm.change_detection(s1[{"time": [0]}].assign_coords(x=s1.x + 7), references=morning)
    with pytest.raises(geosm.InputError, match="lacks wet"):
        geosm.change_detection(s1, references=morning.drop_vars("wet"))


def test_tracks_named_by_words_keep_their_offsets(s1):
    named = s1.assign_coords(track=("time", np.where(s1["track"] == 37, "desc", "asc")))
    full = geosm.change_detection(named)
    for step in (6, 7):
        found = geosm.change_detection(named.isel(time=[step]), references=full.where(full.x > 0))
        np.testing.assert_allclose(found["saturation"][0], full["saturation"][step], atol=1e-3)


def test_a_date_off_the_stored_repeat_cycle_is_another_track(s1):
    dated = s1.drop_vars("track").assign_coords(time=s1.indexes["time"].floor("D"))
    references = geosm.change_detection(dated.isel(time=slice(0, 60, 2)))
    assert geosm.change_detection(dated.isel(time=[66]), references=references).sizes["time"] == 1
    with pytest.raises(geosm.InputError, match="knows only"):
        geosm.change_detection(dated.isel(time=[67]), references=references)


def test_a_track_is_masked_where_the_references_never_saw_it(s1):
    partly = s1.where((s1["track"] == 37) | (s1["x"] > s1["x"][8]))
    found = geosm.change_detection(s1.isel(time=[7]), references=geosm.change_detection(partly))
    assert found["saturation"][0, :, :3].isnull().all() and found["saturation"][0, 0, 3].notnull()

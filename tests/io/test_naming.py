from datetime import datetime

import pytest

from geosm.io import naming
from geosm.io.catalog import Catalog

DAY, MOMENT = datetime(2020, 6, 15), datetime(2020, 6, 15, 5, 30, 12)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("S1A_IW_GRDH_1SDV_20200615T053012_20200615T053037_033020_03D32F_AB12", MOMENT),
        ("s1_20200615_053012_vv", MOMENT),
        ("20200615053012", MOMENT),
        ("openEO_2020-06-15T05-30-12Z", MOMENT),
        ("openEO_2020-06-15Z", DAY),
        ("2020-06-15-00_00_2020-06-15-23_59_Sentinel-1_IW_VV", DAY),
        ("S1_2020_06_15_VV", DAY),
        ("VV 2020.6.15", DAY),
        ("Sigma0_VV_db_slv2_15Jun2020", DAY),
        ("June 15, 2020", DAY),
        ("S1_2020167_VV", DAY),
        ("S1_20200615_20200715", DAY),
        ("S1_20200615-0000000000-0000023296", DAY),
        ("S1_2020-06-15_10m", DAY),
        ("S1_20200615_1000m", DAY),
        ("S1_2020-06-15_2020-06-30", DAY),
        ("VV_2020-06", datetime(2020, 6, 1)),
        ("tile_31UDS_32631_VV", None),
        ("S1_2020-13-45", None),
        ("01-02-2020", None),
    ],
)
def test_dates_in_names(name, expected):
    assert naming.time_in_name(name, None) == expected


def test_one_name_settles_the_order_for_all():
    assert naming.day_comes_first(["01-02-2020", "13-02-2020"]) is True
    assert naming.day_comes_first(["01-02-2020", "02-13-2020"]) is False
    assert naming.day_comes_first(["01-02-2020", "01-03-2020"]) is None


@pytest.mark.parametrize(
    "tags",
    [
        {"systemtimestart": "1592199012000"},
        {"datetime": "2020-06-15T07:30:12+02:00"},
        {"zerodopplerstarttime": "2020-06-15T05:30:12.345678Z", "date": "2024-01-01"},
        {"starttime": "15-JUN-2020 05:30:12.123"},
    ],
)
def test_times_in_tags_are_utc(tags):
    assert naming.time_in_tags(tags) == MOMENT


@pytest.mark.parametrize(
    ("satellite", "absolute", "track"),
    [
        ("S1A", 2803, 106),
        ("S1C", 1681, 110),
        ("S1C", 8018, 147),
        ("S1C", 8019, 46),
        ("S1D", 2389, 73),
    ],
)
def test_tracks_from_product_ids(satellite, absolute, track):
    name = f"{satellite}_IW_GRDH_1SDV_20200615T053012_20200615T053037_{absolute:06d}_03D32F"
    assert naming.track_in_name(name, Catalog("sentinel-1").fallback.orbit_offsets) == track

"""Made-up ISMN downloads, in the two layouts that the `ismn` package reads."""

import shutil

import numpy as np
import pandas as pd
import pytest

from geosm.core.errors import InputError
from geosm.io.stations import read_stations

pytest.importorskip("ismn")

TIMES = pd.date_range("2020-06-01", periods=4, freq="h")
GOOD = "G G G G"
# network, station, latitude, variable, top, bottom, sensor, values, flags
SENSORS = [
    ("NET_A", "Hill", 48.1, "sm", 0.05, 0.05, "Probe-A", [0.2, 0.3, 0.7, 0.1], "G G C02,D08 D01"),
    ("NET_A", "Hill", 48.1, "sm", 0.05, 0.05, "Probe_1_2", [0.3, 0.9, 0.25, 0.1], "G C02 G D03"),
    ("NET_A", "Hill", 48.1, "sm", 0.2, 0.2, "Probe-A", [0.4] * 4, GOOD),
    ("NET_A", "Hill", 48.1, "ts", 0.05, 0.05, "Probe-A", [11, 12, 70, -1], "G G C02 G"),
    ("NET_A", "Hill", 48.1, "ts", 0.2, 0.2, "Probe-A", [9] * 4, GOOD),
    ("NET_A", "Hill", 48.1, "ta", -2, -2, "Screen", [20] * 4, GOOD),
    ("NET_A", "Well", 48.2, "sm", 0.5, 0.5, "Probe-A", [0.45] * 4, GOOD),
    ("NET_A", "Farm", 48.3, "sm", 0, 0.05, "Probe-A", [0.11] * 4, GOOD),
    ("OTHER", "Farm", -35.5, "sm", 0, 0.19, "Cosmic-ray-Probe", [0.15] * 4, GOOD),
]  # fmt: skip
STATIC = """quantity_name;unit;depth_from[m];depth_to[m];value;description;quantity_source_name;
sand fraction;% weight;0.30;1.00;20.00;;HWSD;
sand fraction;% weight;0.00;0.30;55.00;;HWSD;
sand fraction;% weight;-99.90;-99.90;80.00;;insitu;
land cover classification;;;;10;Cropland;CCI_landcover_2010;
climate classification;;;;Cfb;Temperate;koeppen_geiger_2007;
"""


def download(folder, layout):
    for network, station, lat, variable, top, bottom, sensor, values, flags in SENSORS:
        (place := folder / network / station).mkdir(parents=True, exist_ok=True)
        stem = "_".join([network.replace("_", "-")] * 2 + [station])
        about = (
            f"{network}  {network}  {station}  {lat:.5f}  11.50000  520.00  {top:.2f} {bottom:.2f}"
        )
        lines = [f"{about} {sensor}"] if layout == "header" else []
        for time, value, flag in zip(
            TIMES.strftime("%Y/%m/%d %H:%M"), values, flags.split(), strict=True
        ):
            start = time if layout == "header" else f"{time} {time} {about}"
            lines.append(f"{start}   {value:.4f} {flag} M")
        name = f"{stem}_{variable}_{top:f}_{bottom:f}_{sensor}_20200601_20200602.stm"
        (place / name).write_text("\n".join(lines) + "\n")
        if station == "Hill":
            (place / f"{stem}_static_variables.csv").write_text(STATIC)
    (folder / "ISMN_qualityflags_description.txt").write_text("G;good\n")
    return folder


@pytest.mark.parametrize("layout", ["header", "ceop"])
@pytest.mark.parametrize("packed", [False, True])
def test_a_download(tmp_path, capfd, layout, packed):
    source = download(tmp_path / "Data", layout)
    source = shutil.make_archive(source, "zip", source) if packed else source
    before = sorted(tmp_path.rglob("*"))
    result = read_stations(source)
    assert sorted(tmp_path.rglob("*")) == before and capfd.readouterr() == ("", "")

    first = result.drop_duplicates("station").set_index("station")
    assert first["depth"].to_dict() == {"Hill": 0.05, "NET-A/Farm": 0.025, "OTHER/Farm": 0.095}
    assert first.geometry.y.tolist() == [48.1, 48.3, -35.5] and set(first.geometry.x) == {11.5}
    facts = ["network", "elevation", "sand", "land_cover", "climate"]
    assert first.loc["Hill", facts].tolist() == ["NET-A", 520, 55, 10, "Cfb"]
    hill = result[result["station"] == "Hill"]
    assert hill["time"].tolist() == TIMES[:3].tolist()
    np.testing.assert_allclose(hill["moisture"], [0.25, 0.3, 0.25])
    np.testing.assert_allclose(hill["temperature"], [11, 12, np.nan])
    assert result.attrs["dropped"] == {"quality flag": 4, "averaged with another": 1}
    assert any("left out: 'Well'" in note for note in result.attrs["notes"])


def test_flags_depths_and_parts_of_a_download(tmp_path):
    hill = download(tmp_path, "header") / "NET_A" / "Hill"
    for flags, moisture in [
        ("D01", [0.25, 0.3, 0.25, 0.1]),
        (["C02"], [0.25, 0.6, 0.25]),
        ("C, D", [0.25, 0.6, 0.475, 0.1]),
        ("all", [0.25, 0.6, 0.475, 0.1]),
    ]:
        np.testing.assert_allclose(read_stations(hill, flags=flags)["moisture"], moisture)
    deep = read_stations(tmp_path, depth="20-50 cm").drop_duplicates("station")
    np.testing.assert_allclose(deep[["moisture", "temperature"]], [[0.4, 9], [0.45, np.nan]])
    assert read_stations(next(hill.glob("*sm_0.2*")))["moisture"].tolist() == [0.4] * 4


def test_downloads_that_cannot_be_used(tmp_path):
    source = download(tmp_path / "Data", "header")
    with pytest.raises(InputError, match="it has 0-5, 0-19, 5, 20, 50 cm"):
        read_stations(source, depth=1)
    with pytest.raises(InputError, match="no ISMN files of soil moisture"):
        read_stations(str(source / "**" / "*_ts_*"))
    for text in ("", "one line\n", "not\na sensor\n"):
        (broken := next(source.rglob("*Farm_sm*"))).write_text(text)
        with pytest.raises(InputError, match=f"{broken.name} cannot be read"):
            read_stations(source)

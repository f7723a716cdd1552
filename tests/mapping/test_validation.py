import numpy as np
import pandas as pd
import pytest

import geosm
from geosm.cli import main
from geosm.simulate.scenes import RESIDUAL, SATURATED


@pytest.fixture(scope="module")
def simulated():
    return geosm.simulate.catchment(60, 62)


@pytest.fixture(scope="module")
def stations(simulated):
    return geosm.read_stations(simulated.stations(6))


def test_scores_at_a_station_match_numpy(simulated, stations):
    maps = simulated.truth["moisture"] + np.float32(0.05)
    found = geosm.validate(maps, stations)
    assert found.rescaling is None
    own = stations[(stations["station"] == "P03") & (stations["temperature"] > 1)]
    point = own.to_crs(32632).geometry.iloc[0]
    mapped = (
        maps.sel(x=point.x, y=point.y, method="nearest").to_series().rename("mapped").reset_index()
    )
    pairs = pd.merge_asof(
        mapped, own, "time", direction="nearest", tolerance=pd.Timedelta("3h")
    ).dropna(subset="moisture")
    errors = pairs["mapped"] - pairs["moisture"]
    expected = [
        len(errors),
        pairs["mapped"].corr(pairs["moisture"]),
        np.sqrt((errors**2).mean()),
        errors.std(ddof=0),
        errors.mean(),
    ]
    np.testing.assert_allclose(
        found.scores.loc["P03", ["n", "r", "rmse", "ubrmse", "bias"]], expected, 1e-5
    )
    assert found.scores["bias"].mean() == pytest.approx(0.05, abs=0.015)
    assert found.dropped == {"frozen": 6 * (62 - len(errors))}


def test_saturation_is_rescaled_and_says_so(simulated, stations):
    truth = geosm.validate(simulated.truth, stations).scores
    saturation = simulated.truth[["saturation"]]
    known = geosm.validate(saturation, stations, residual=RESIDUAL, saturated=SATURATED)
    pd.testing.assert_frame_equal(known.scores, truth, atol=1e-6)
    matched = geosm.validate(saturation, stations)
    assert "removes bias" in repr(matched)
    assert matched.scores[["bias", "rmse"]].isna().all(axis=None)
    np.testing.assert_allclose(matched.scores["r"], truth["r"], 1e-5)
    for rescale, statistics in (("mean-std", ["mean", "std"]), ("min-max", ["min", "max"])):
        pairs = geosm.validate(saturation, stations, rescale=rescale).pairs.groupby("station")
        np.testing.assert_allclose(
            pairs["mapped"].agg(statistics), pairs["observed"].agg(statistics)
        )


def test_monthly_maps_meet_monthly_means(simulated, stations):
    maps = geosm.change_detection(simulated.s1, "monthly", keep_masked=True)
    pairs = geosm.validate(maps, stations).pairs.set_index(["station", "time"])
    june = stations[(stations["station"] == "P01") & (stations["time"].dt.month == 6)]
    assert pairs.loc[("P01", "2021-06-01"), "observed"] == pytest.approx(june["moisture"].mean())


@pytest.mark.parametrize("step", ["MS", "ME"])
def test_anyones_monthly_means_meet_monthly_means(simulated, stations, step):
    maps = simulated.truth["moisture"].resample(time=step).mean().assign_attrs(parameters="mine")
    june = stations[(stations["station"] == "P01") & (stations["time"].dt.month == 6)]
    pairs = geosm.validate(maps, stations, time="2021-05/2021-07").pairs
    assert pairs["observed"][1] == pytest.approx(june["moisture"].mean())
    table = geosm.sample(maps.rename("index"), stations, time="2021-06")
    assert table["moisture"][0] == pytest.approx(june["moisture"].mean())


def test_maps_in_other_units_are_converted_or_refused(simulated, stations):
    maps = simulated.truth["moisture"]
    scores = geosm.validate(maps, stations).scores
    for factor, units in ((100, "percent"), (1, "1")):
        found = geosm.validate((maps * factor).assign_attrs(units=units), stations)
        pd.testing.assert_frame_equal(found.scores, scores, atol=1e-6)
    with pytest.raises(geosm.UnitsError, match="does not fit m3/m3"):
        geosm.validate((maps * 100).drop_attrs(deep=False), stations)
    with pytest.raises(geosm.UnitsError, match="does not fit %"):
        fractions = (simulated.truth["saturation"] / 100).drop_attrs(deep=False)
        geosm.validate(fractions, stations, residual=0.05, saturated=0.45)
    coded = geosm.validate(maps.where(maps["time"].dt.month != 6, -9999), stations)
    assert coded.dropped["masked on the map"] > 0
    assert coded.scores["rmse"].max() < 0.05


def test_swapped_coordinates_near_a_pole_are_named(simulated, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    geosm.simulate.catchment(20, 3).write("in")
    simulated.stations(3).assign(latitude=-88.2, longitude=40.1).to_csv("p.csv", index=False)
    with pytest.raises(SystemExit):
        main(["sample", "in/s1", "--stations", "p.csv", "-o", "t.csv"])
    assert "latitude -88.2" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variable": "ndvi"}, "their series are saturation, moisture"),
        ({"residual": 0.1}, "both residual and saturated"),
        ({"residual": 0.1, "saturated": 0.4}, "rescale percentages"),
        ({"buffer": -1}, "buffer .* must be 0 to"),
        ({"buffer": "10 m"}, "buffer .* must be 0 to"),
        ({"rescale": "cdf"}, "mean-std or min-max"),
        ({"tolerance": "1min"}, "No map and reading meet"),
    ],
)
def test_refusals(simulated, stations, options, message):
    with pytest.raises(geosm.GeosmError, match=message):
        geosm.validate(simulated.truth, stations, **options)


def test_simulated_stations_through_the_command_line(simulated, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    simulated.write("in")
    simulated.stations(8).replace({"station": {"P01": "=1+$a_$"}}).to_csv("probes.csv", index=False)
    for command in (
        "retrieve in/s1 -o maps",
        "sample in/s1 --dem in/dem.tif --layer cover=in/land_cover.tif --stations probes.csv "
        "--buffer 60 --features vv,vh,angle,slope,cover,month_cos --reading s1.units=dB -o t.csv",
        "train t.csv --model ridge,kernel-ridge -o model",
        "train t.csv --model ridge --trials 1 -o alone.geosm",
        "validate maps --stations probes.csv",
        "sample maps --stations probes.csv -o again.csv",
    ):
        main(command.split())
    assert "It is rescaled" in capsys.readouterr().out
    model = geosm.load_model("model")
    assert model.scores.loc["held_out", "rmse"] < 0.8 * model.scores.loc["baseline", "rmse"]
    assert model.features == geosm.load_model("alone.geosm").features
    assert pd.read_csv("model/scores.csv")["r2"][0] == pytest.approx(model.scores["r2"].iloc[0])
    assert "'=1+$a_$" in pd.read_csv("model/scores_by_station.csv")["station"].tolist()
    assert pd.read_csv("maps/validation/validation.csv")["r"].min() > 0.7
    assert pd.read_csv("again.csv")[["moisture", "saturation"]].corr().iloc[0, 1] > 0.7
    figures = {path.stem for path in tmp_path.rglob("*.png")}
    assert {"scores", "stations", "months", "validation_series"} <= figures

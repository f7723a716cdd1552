import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import StackingRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import mean_absolute_error, r2_score
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.utils.estimator_checks import check_estimator
from station_tables import FEATURES, network

import geosm
from geosm.models.scores import scores_by
from geosm.models.smooth import KernelRidgeRegressor, RidgeRegressor, SupportVectorRegressor
from geosm.models.stacking import COMBINERS, Stack

RISMA = ["VV", "VH", "angle", "month", "Sand", "Silt", "Clay", "bulk"]


@pytest.fixture(scope="module")
def table():
    return network()


@pytest.fixture(scope="module")
def default(table):
    return geosm.train(table)


def test_the_default_learns_and_reports_its_baselines(default):
    assert default.features == FEATURES
    scores = default.scores
    assert scores.loc["held_out", "r2"] > 0.85
    assert scores.loc["no_satellite", "r2"] < 0.3
    assert scores.loc["baseline", "r2"] < 0
    assert scores.loc["held_out", "r_within"] > 0.9
    assert "Unseen stations" in repr(default)
    assert sum(default.facts.weights.values()) == pytest.approx(1)


def test_intervals_hold_at_new_stations():
    model = geosm.train(network(40, 30, 0.03), model="kernel-ridge")
    new = network(300, 10, 0.03, seed=1)
    for level in (0.5, 0.9):
        found = model.predict_interval(new, level)
        assert new["moisture"].between(found["lower"], found["upper"]).mean() == pytest.approx(
            level, abs=0.08
        )
    assert 0.85 < model.scores.loc["held_out", "coverage"] < 0.95


def test_recognising_stations_is_no_skill():
    table = network(20, 20, offsets=0.08)
    model = geosm.train(table, features="sand", model=KNeighborsRegressor(3))
    assert model.scores.loc["held_out", "r2"] < 0 < model.scores.loc["random", "r2"]
    assert "no skill" in repr(model)


class Witness(RegressorMixin, BaseEstimator):
    """Predicts 0.5 for a station that it has not seen, and 0.9 for one that it has."""

    def fit(self, x, y):
        self.seen_ = set(x[:, 0])
        return self

    def predict(self, x):
        return np.array([0.9 if station in self.seen_ else 0.5 for station in x[:, 0]])


def test_no_fit_sees_its_test_stations_whatever_their_spelling(table):
    table = table.assign(code=pd.factorize(table["station"])[0])
    table.loc[::2, "station"] = table["station"].str.lower() + " "
    stack = Stack([("a", Witness()), ("b", Witness())], "mean")
    found = geosm.compare(table, features=["code"], model=stack)
    assert (found.held_out == 0.5).all(axis=None)
    assert found.best.facts.groups == 10
    assert found.best.scores.loc["random", "bias"] > 0.6


@pytest.mark.parametrize(
    "options", [{"model": "ridge+kernel-ridge"}, {"model": "svm", "trials": 2}]
)
def test_a_fold_is_predicted_the_same_whatever_it_holds(table, options):
    first = geosm.compare(table, **options)
    fold = next(GroupKFold(5).split(table, groups=first.examples.groups))[1]
    changed = table.copy()
    changed.loc[fold, "moisture"] = np.random.default_rng(0).random(len(fold))
    second = geosm.compare(changed, **options)
    np.testing.assert_array_equal(first.held_out.loc[fold], second.held_out.loc[fold])
    assert not np.allclose(first.held_out, second.held_out)


def test_shared_fits_give_the_scores_of_nested_stacking(table, monkeypatch):
    def plain_ridge(parts, y, *_):
        return geosm.models.predictors.Linear((fit := Ridge().fit(parts, y)).coef_, fit.intercept_)

    monkeypatch.setitem(COMBINERS, "ridge", plain_ridge)
    members = [("line", LinearRegression()), ("near", KNeighborsRegressor())]
    found = geosm.compare(table, model=Stack(members, "ridge"))
    x, y, folds = found.examples.x, found.examples.y, np.empty(len(table), int)
    for fold, (_, rows) in enumerate(GroupKFold(5).split(x, groups=found.examples.groups)):
        folds[rows] = fold
    for fold in range(5):
        seen = folds != fold
        inner = list(GroupKFold(4).split(x[seen], groups=folds[seen]))
        peer = StackingRegressor(members, Ridge(), cv=inner).fit(x[seen], y[seen])
        np.testing.assert_allclose(found.held_out["stack"][~seen], peer.predict(x[~seen]), 1e-6)


def test_scores_match_scikit_learn(table):
    found = geosm.compare(table, model=LinearRegression())
    x, y = found.examples.x, found.examples.y
    predicted = cross_val_predict(
        LinearRegression(), x, y, groups=found.examples.groups, cv=GroupKFold(5)
    )
    scores = found.best.scores.loc["held_out"]
    assert scores["r2"] == pytest.approx(r2_score(y, predicted))
    assert scores["mae"] == pytest.approx(mean_absolute_error(y, predicted))
    assert scores["r"] == pytest.approx(np.corrcoef(y, predicted)[0, 1])
    assert scores["ubrmse"] ** 2 + scores["bias"] ** 2 == pytest.approx(scores["rmse"] ** 2)
    june = (table["date"].dt.month == 6).to_numpy()
    assert found.by_month.loc[("LinearRegression", 6), "bias"] == pytest.approx(
        (predicted - y)[june].mean()
    )
    own = (table["station"] == "S3").to_numpy()
    assert found.by_station.loc[("LinearRegression", "S3"), "r2"] == pytest.approx(
        r2_score(y[own], predicted[own])
    )


def test_scores_of_constants_are_undefined():
    scores = scores_by(np.zeros(5, int), np.full(5, 0.1), np.arange(5.0)).iloc[0]
    assert scores[["r2", "r"]].isna().all()
    assert scores["bias"] == pytest.approx(1.9)


@pytest.mark.parametrize("combiner", ["shares", "ridge"])
def test_weights_find_the_better_learner(combiner):
    rng = np.random.default_rng(0)
    y, folds = rng.normal(size=2000), np.arange(2000) % 5
    parts = y[:, None] + rng.normal(size=(2000, 2)) * [0.1, 0.3]
    weights = COMBINERS[combiner](parts, y, folds, None).weights
    np.testing.assert_allclose(weights, [0.9, 0.1], atol=0.03)  # inversely as the variances


def test_offsets_keep_a_station_feature_from_posing_as_a_cause():
    table, new = network(8, 150, 0.05), network(200, 5, 0.05, seed=1)
    noise = np.random.default_rng(0).normal(size=(208, 5))
    x, unseen = (
        np.c_[t[FEATURES], n.repeat(len(t) // len(n), 0)]
        for t, n in ((table, noise[:8]), (new, noise[8:]))
    )
    grouped, pooled = (
        KernelRidgeRegressor(random_state=0)
        .fit(x, table["moisture"], groups)
        .score(unseen, new["moisture"])
        for groups in (table["station"], None)
    )
    assert grouped > pooled + 0.02


@pytest.mark.parametrize(
    "estimator",
    [
        RidgeRegressor(),
        SupportVectorRegressor(),
        KernelRidgeRegressor(centres=20),
        Stack([("a", RidgeRegressor()), ("b", RidgeRegressor(9))], folds=3),
    ],
)
def test_they_are_scikit_learn_estimators(estimator):
    results = check_estimator(estimator, on_skip=None)
    assert {result["status"] for result in results} <= {"passed", "skipped"}


def test_models_by_name(table):
    found = geosm.compare(table, model="Ridge, mean:ridge+SVR, ridge:kernel_ridge+svm", folds=3)
    assert set(found.models) == {"ridge", "mean:ridge+svm", "ridge:kernel-ridge+svm"}
    assert found.scores["rmse"].iloc[:3].is_monotonic_increasing
    svm = geosm.make_estimator("svm").fit(table[FEATURES], table["moisture"])
    mean = (found.models["ridge"].predict(table) + svm.predict(table[FEATURES])) / 2
    np.testing.assert_allclose(found.models["mean:ridge+svm"].predict(table), mean, atol=1e-3)
    assert [name for name, _ in geosm.make_estimator("SAEM").estimators] == [
        "rf",
        "xgboost",
        "lightgbm",
        "catboost",
    ]


def test_features_go_by_name_and_a_row_without_one_has_no_value(default, table):
    shuffled = table[["sand", "ndvi", "vv"]].rename(columns=str.upper)
    shuffled.loc[3, "VV"], shuffled.loc[4, "SAND"], shuffled.loc[5, "VV"] = np.nan, -9999, 1e6
    found, expected = default.predict(shuffled), default.predict(table)
    assert np.isnan(found[3:5]).all()
    assert 0 <= found[5] <= 1
    np.testing.assert_allclose(found[6:], expected[6:])
    with pytest.raises(geosm.InputError, match="lacks ndvi, sand"):
        default.predict(table[["vv"]])


def test_a_file_as_people_save_it(table, tmp_path):
    messy = table.rename(columns={"moisture": "VWC (m3/m3)", "station": "Site", "vv": "VV (dB)"})
    messy.loc[len(messy)] = ["S1", table["date"][0], -9999, -10, 0.5, 0.5]
    text = messy.to_csv(sep=";", decimal=",", date_format="%d.%m.%Y")
    (path := tmp_path / "probes.csv").write_text(f"Probes of 2021\n\n{text}")
    clean, found = (
        geosm.train(one, features="vv,ndvi,month_sin", model="ridge") for one in (table, path)
    )
    pd.testing.assert_frame_equal(clean.scores, found.scores)
    assert found.facts.dropped == {"no VWC (m3/m3)": 1}
    assert found.facts.held_out == "sites"
    np.testing.assert_allclose(found.predict(table), clean.predict(table))
    with pytest.raises(geosm.UnitsError, match="in dB"):
        found.predict(table.rename(columns={"vv": "vv (power)"}))


def test_default_features_leave_out_identifiers_and_the_targets_kin(table):
    table = table.assign(id=range(len(table)), cum_moisture=1.0, VWC_10cm=0.2, note="a", lat=50.0)
    table["Soil temperature"] = np.where(table.index < 30, -2, 8)
    model = geosm.train(table, model="ridge")
    assert model.features == FEATURES
    assert model.facts.dropped == {"frozen": 30}
    assert geosm.train(table, model="ridge", temperature=False).facts.dropped == {}


def test_categories_and_encodings(table):
    table = table.assign(crop=np.resize(["Wheat", "maize", "wheat"], len(table)), lon=8.0, lat=47.0)
    table["moisture"] += 0.1 * (table["crop"] == "maize")
    model = geosm.train(table, features=["vv", "crop", "gz", "month"], model="ridge")
    row = table.iloc[[0, 0, 0]].assign(crop=["MAIZE", "wheat", "rye"])
    maize, wheat, rye = model.predict(row)
    assert maize - wheat == pytest.approx(0.1, abs=0.015)
    assert np.isnan(rye)
    assert "scores may flatter" in repr(model)
    assert model.facts.features[2].low == pytest.approx(np.sin(np.radians(47)))


def test_blocks_of_time_and_single_rows(table):
    one = table[table["station"] == "S0"]
    found = geosm.compare(one, features="vv", group="date", model="ridge")
    assert found.predictions["block"].is_monotonic_increasing
    assert found.predictions["block"].value_counts().tolist() == [8] * 5
    rows = geosm.train(one, features="vv", group=False, model="ridge")
    assert list(rows.scores.index) == ["held_out", "baseline"]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t[t["station"] < "S4"], {}, "Too few stations for 5 folds.*--folds 4"),
        (lambda t: t.drop(columns="station"), {}, "--group"),
        (lambda t: t.drop(columns="moisture"), {}, "--target"),
        (lambda t: t.assign(vv=np.nan), {"features": FEATURES}, "400 no vv"),
        (lambda t: t.assign(moisture=0.2), {}, "different values"),
        (lambda t: t.to_numpy(), {}, "DataFrame"),
        (lambda t: t, {"features": "vv,moisture"}, "is the target"),
        (lambda t: t, {"features": "vv,clay"}, "lacks clay"),
        (lambda t: t, {"features": "vv,date"}, "month_sin"),
        (lambda t: t, {"model": "forest"}, "no model 'forest'"),
        (lambda t: t, {"folds": 2}, "3 to 20"),
        (lambda t: t, {"ranges": "paper"}, "add trials"),
    ],
)
def test_refusals(table, change, options, message):
    with pytest.raises(geosm.GeosmError, match=message):
        geosm.train(change(table), **options)


def test_tuning_helps_and_resumes(tmp_path):
    table = network(6, 40)
    table["moisture"] = 0.3 + 0.1 * np.sin(1.5 * table["vv"])
    options = {"model": "kernel-ridge", "folds": 3, "features": "vv"}
    whole = geosm.train(table, trials=12, **options)
    assert whole.scores["rmse"].iloc[0] < 0.5 * geosm.train(table, **options).scores["rmse"].iloc[0]
    journal = tmp_path / "trials.journal"
    assert geosm.train(table, minutes=1e-6, journal=journal, **options).facts.trials == 1
    for trials in (11, 12, 3):
        resumed = geosm.train(table, trials=trials, journal=journal, **options)
    assert resumed.facts == whole.facts
    assert geosm.train(table[1:], trials=1, journal=journal, **options).facts.trials == 1


def test_the_papers_ranges():
    model = geosm.train(network(4, 10), model="rf", folds=3, trials=1, ranges="paper")
    settings = model.facts.settings["rf"]
    assert 2 <= settings["max_depth"] <= 128
    assert settings["max_features"] in (1, 2, 3)


def test_shap_values_add_up_and_rank_the_causes(table):
    table = table.assign(idle=np.random.default_rng(9).random(len(table)))
    found = geosm.compare(table, model="extra-trees,ridge,stack", folds=3, shap=True)
    for name, values in found.shap.items():
        rest = found.models[name].predict(table)[values.index] - values.sum(axis=1)
        assert np.ptp(rest) < 1e-5
        strength = values.abs().mean()
        assert strength.idxmax() == "vv"
        assert strength["idle"] < 0.1 * strength["vv"]


@pytest.mark.xdist_group("cluster")
def test_a_cluster_trains_the_same_model(table):
    from distributed import LocalCluster

    options = {"model": "ridge+svm", "folds": 3, "trials": 1}
    with LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        remote = geosm.train(table, scheduler=cluster.scheduler_address, **options)
    local = geosm.train(table, workers=1, **options)
    np.testing.assert_allclose(remote.scores, local.scores)
    np.testing.assert_allclose(remote.predict(table), local.predict(table))


def test_risma_on_unseen_stations(real_data):
    model = geosm.train(
        real_data / "tables/risma-s1-manitoba/pheno_df.csv", "SSM", RISMA, "station"
    )
    scores = model.scores
    assert scores.loc["held_out", "n"] == 4560
    assert scores.loc["held_out", "r2"] >= 0.48
    assert scores.loc["random", "r2"] >= 0.73
    assert 0.85 <= scores.loc["held_out", "coverage"] <= 0.95

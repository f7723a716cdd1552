"""Random models of every library against that library's own predictions."""

import os
import pickle
import subprocess
import sys

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import ensemble, tree
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from geosm.models.conversion import predictor_of
from geosm.models.predictors import Blend, Foreign
from geosm.models.trees import Trees, importing, slicing
from geosm.models.trees.slicing import Sliced
from geosm.models.trees.walking import Walked

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")
FEATURES = 4


def examples(seed, rows=400, missing=False):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, FEATURES)) * 10.0 ** rng.integers(-3, 4, FEATURES)
    x[:, 1] = rng.integers(-2, 3, rows)
    y = 0.3 + 0.1 * np.sin(3 * x / x.std(axis=0)).sum(axis=1) / 2 + 0.02 * rng.normal(size=rows)
    if missing:
        x[rng.random(x.shape) < [0.2, 0.1, 0, 0]] = np.nan
        y += 0.05 * np.isnan(x[:, 0])
    return x, y.clip(0.01)


def hostile_rows(trees, x, seed, specials):
    """On every threshold and one step to either side, in both precisions."""
    rng, x = np.random.default_rng(seed), np.nan_to_num(np.resize(x, (1100, FEATURES)))
    for feature in range(FEATURES):
        exact = trees.threshold[(trees.feature == feature) & (np.abs(trees.threshold) < 1e30)]
        near = [
            np.nextafter(t, t + way) for t in (exact, exact.astype("f4")) for way in (-1e9, 0, 1e9)
        ]
        pool = np.concatenate([*near, np.resize([0, -1e-35, 1e-36, *specials], len(exact) + 8)])
        chosen = rng.random(len(x)) < 0.6
        x[chosen, feature] = rng.choice(pool, chosen.sum())
    return x


def assert_agrees(model, x, y, seed, specials=(np.nan, np.inf, -np.inf), predict=None):
    trees = predictor_of(model, FEATURES)
    assert isinstance(trees, Trees), trees.reason
    rows = hostile_rows(trees, x, seed, specials)
    for dtype in ("f4", "f8"):
        for some in (rows.astype(dtype), rows[~np.isnan(rows).any(axis=1)].astype(dtype)):
            expected = (predict or model.predict)(some)
            for missing in {True, bool(np.isnan(some).any())}:
                for layout in (
                    Sliced.of(trees, missing, always=True),
                    Walked(trees, missing, some.dtype),
                ):
                    trees._layouts.update({(kind, some.dtype): layout for kind in (True, False)})
                    np.testing.assert_allclose(trees.predict(some), expected, 0, 1e-5 * np.ptp(y))


SEEDS, FEWER = st.integers(0, 10_000), settings(max_examples=12)


@given(
    seed=SEEDS,
    missing=st.booleans(),
    leaves=st.sampled_from([2, 31, 64, 100, 256, 257, 700]),
    options=st.sampled_from(
        [
            {},
            {"max_bin": 1000, "min_data_in_bin": 1},
            {"objective": "poisson"},
            {"objective": "cross_entropy"},
            {"objective": "quantile", "alpha": 0.2},
            {"reg_sqrt": True},
            {"boosting_type": "dart"},
            {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1},
            {"use_missing": False},
            {"min_split_gain": 1e9},
        ]
    ),
)
def test_lightgbm(seed, missing, leaves, options):
    x, y = examples(seed, 1200, missing)
    model = lightgbm.LGBMRegressor(
        num_leaves=leaves,
        n_estimators=1 + seed % 20,
        min_child_samples=1,
        verbose=-1,
        n_jobs=1,
        **options,
    )
    assert_agrees(model.fit(x, y), x, y, seed)


@given(
    seed=SEEDS,
    missing=st.booleans(),
    depth=st.sampled_from([1, 6, 12]),
    options=st.sampled_from(
        [
            {},
            {"tree_method": "exact", "gamma": 1e-3},
            {"base_score": 7.5},
            {"objective": "count:poisson"},
            {"objective": "reg:gamma"},
            {"objective": "reg:logistic"},
            {"objective": "reg:absoluteerror"},
            {"num_parallel_tree": 3, "subsample": 0.5},
            {"early_stopping_rounds": 1, "learning_rate": 1},
        ]
    ),
)
def test_xgboost(seed, missing, depth, options):
    x, y = examples(seed, missing=missing)
    model = xgboost.XGBRegressor(n_estimators=1 + seed % 20, max_depth=depth, n_jobs=1, **options)
    model.fit(x[:300], y[:300], eval_set=[(x[300:], y[300:])], verbose=False)
    assert_agrees(model, x, y, seed)
    assert_agrees(booster := model.get_booster(), x, y, seed, predict=booster.inplace_predict)


@given(
    seed=SEEDS,
    missing=st.booleans(),
    depth=st.sampled_from([1, 6, 8, 9]),
    options=st.sampled_from(
        [
            {},
            {"nan_mode": "Max"},
            {"border_count": 600},
            {"loss_function": "Poisson"},
            {"grow_policy": "Depthwise"},
            {"grow_policy": "Lossguide"},
            {"ignored_features": [0]},
        ]
    ),
)
def test_catboost(seed, missing, depth, options):
    x, y = examples(seed, missing=missing)
    model = catboost.CatBoostRegressor(
        1 + seed % 18,
        depth=depth,
        thread_count=1,
        verbose=False,
        allow_writing_files=False,
        **options,
    )
    model.fit(x, y).set_scale_and_bias(0.5 + seed % 2 / 2, model.get_scale_and_bias()[1])
    assert_agrees(model, x, y, seed)


@FEWER
@given(
    seed=SEEDS,
    missing=st.booleans(),
    kind=st.sampled_from(
        [ensemble.RandomForestRegressor, ensemble.ExtraTreesRegressor, tree.DecisionTreeRegressor]
    ),
    depth=st.sampled_from([2, None]),
)
def test_scikit_learn_forests(seed, missing, kind, depth):
    x, y = examples(seed, 700, missing)
    model = kind(max_depth=depth, random_state=seed)
    model.n_estimators = 5
    assert_agrees(model.fit(x, y), x, y, seed, [np.nan])  # it refuses infinities


@FEWER
@given(seed=SEEDS, loss=st.sampled_from(["squared_error", "absolute_error", "poisson"]))
def test_scikit_learn_boosting(seed, loss):
    x, y = examples(seed, missing=True)
    assert_agrees(ensemble.HistGradientBoostingRegressor(loss, max_iter=8).fit(x, y), x, y, seed)
    x, y = examples(seed)
    options = {"init": "zero"} if loss == "poisson" else {"loss": loss}
    assert_agrees(
        ensemble.GradientBoostingRegressor(n_estimators=8, **options).fit(x, y), x, y, seed, []
    )


def test_a_large_level_costs_no_precision():
    x, y = examples(0)
    model = lightgbm.LGBMRegressor(n_estimators=600, verbose=-1, n_jobs=1).fit(x, y + 1000)
    assert_agrees(model, x, y, 0)


def test_what_the_kernels_cannot_express_goes_to_the_library(monkeypatch):
    x, y = examples(0)
    x[:, 1] += 2
    quiet = {"n_estimators": 5, "verbose": -1, "n_jobs": 1}
    models = [
        lightgbm.LGBMRegressor(linear_tree=True, **quiet).fit(x, y),
        lightgbm.LGBMRegressor(zero_as_missing=True, **quiet).fit(x, y),
        lightgbm.LGBMRegressor(**quiet).fit(x, y, categorical_feature=[1]),
        xgboost.XGBRegressor(n_estimators=5, booster="dart", n_jobs=1).fit(x, y),
        xgboost.XGBRegressor(n_estimators=5, missing=0, n_jobs=1).fit(x, y),
        ensemble.HistGradientBoostingRegressor(max_iter=5, categorical_features=[1]).fit(x, y),
        ensemble.GradientBoostingRegressor(n_estimators=5, init=Ridge()).fit(x, y),
        lightgbm.LGBMRegressor(objective="poisson", **quiet).fit(x, y),
    ]
    monkeypatch.setitem(importing._LIGHTGBM_LINKS, "poisson", "identity")  # as if it had changed
    for model in models:
        predictor = predictor_of(model, FEATURES)
        assert isinstance(predictor, Foreign)
        np.testing.assert_allclose(predictor.predict(x), model.predict(x))


def test_trees_inside_other_estimators_use_the_kernels():
    x, y = examples(0)
    frame, forest = pd.DataFrame(x, columns=list("abcd")), ensemble.ExtraTreesRegressor(5)
    members = [("trees", forest), ("gone", "drop"), ("near", KNeighborsRegressor())]
    for model, trees_of in (
        (ensemble.StackingRegressor(members), lambda found: found.parts[0]),
        (ensemble.VotingRegressor(members, weights=[3, 9, 1]), lambda found: found.parts[0]),
        (make_pipeline(StandardScaler(), forest), lambda found: found.then),
        (GridSearchCV(forest, {"max_depth": [2, 5]}, cv=2), lambda found: found),
    ):
        found = predictor_of(model.fit(frame, y), FEATURES)
        assert isinstance(found, Blend | Foreign | Trees)
        assert isinstance(trees_of(found), Trees)
        np.testing.assert_allclose(found.predict(x), model.predict(frame), atol=1e-6)


def test_a_processor_without_avx512_gives_the_same_bits(tmp_path):
    x, y = examples(0, 1500)
    model = lightgbm.LGBMRegressor(
        num_leaves=300, n_estimators=20, min_child_samples=1, verbose=-1, n_jobs=1
    )
    trees, x = predictor_of(model.fit(x, y), FEATURES), x.astype("f4")
    assert isinstance(trees.layout(False, x.dtype), slicing.Sliced)
    (path := tmp_path / "job").write_bytes(pickle.dumps((trees, x)))
    script = (
        f"import pickle; t, x = pickle.load(open(p := {str(path)!r}, 'rb')); t.predict(x).tofile(p)"
    )
    plain = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    subprocess.run([sys.executable, "-c", script], env=plain, check=True)
    np.testing.assert_array_equal(np.fromfile(path), trees.predict(x))

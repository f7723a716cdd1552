"""Each learner by name, as a scikit-learn estimator that uses one thread."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

from geosm.core.errors import MissingExtraError
from geosm.core.extras import import_extra
from geosm.models.networks import NetworkRegressor
from geosm.models.smooth import KernelRidgeRegressor, RidgeRegressor, SupportVectorRegressor

_MOST_ROWS_IN_TREE = (
    20_000  # beyond this, each tree draws its own, and stops growing with the table
)


def _forest(kind: type, seed: int, rows: int, **settings: Any) -> Any:
    if rows > _MOST_ROWS_IN_TREE:
        settings |= {"bootstrap": True, "max_samples": _MOST_ROWS_IN_TREE / rows}
    return kind(min_samples_leaf=3, n_jobs=1, random_state=seed, **settings)


def _lightgbm(seed: int, rows: int, **settings: Any) -> Any:
    try:
        from lightgbm import LGBMRegressor
    except OSError as error:
        raise MissingExtraError(
            f"LightGBM needs the system's OpenMP library ({error}). Install it with "
            "'brew install libomp' on macOS, or 'apt install libgomp1' on Debian and Ubuntu."
        ) from error
    return LGBMRegressor(
        n_estimators=300,
        min_child_samples=min(10, max(2, (rows or 200) // 20)),
        subsample_freq=1,  # or subsample does nothing
        colsample_bytree=0.7,
        force_col_wise=True,  # or it chooses by timing, and results could differ
        verbose=-1,
        n_jobs=1,
        random_state=seed,
        **settings,
    )


def _xgboost(seed: int, rows: int) -> Any:
    return import_extra("xgboost", "boosting", "XGBoost").XGBRegressor(
        n_estimators=300,
        learning_rate=0.03,
        max_depth=5,
        min_child_weight=5,
        subsample=0.8,
        colsample_bytree=0.7,
        n_jobs=1,
        random_state=seed,
    )


def _catboost(seed: int, rows: int) -> Any:
    return import_extra("catboost", "boosting", "CatBoost").CatBoostRegressor(
        n_estimators=500,
        learning_rate=0.05,
        bootstrap_type="Bernoulli",
        subsample=0.8,
        allow_writing_files=False,
        verbose=False,
        thread_count=1,
        random_state=seed,
    )


def _network(kind: str, seed: int, rows: int) -> Any:
    import_extra("torch", "neural", "A neural network")
    return NetworkRegressor(kind, random_state=seed)


# Each takes a seed and the table's rows, or 0 if they are unknown.
LEARNERS: dict[str, Callable[[int, int], Any]] = {
    "rf": partial(_forest, RandomForestRegressor, n_estimators=200, max_features=0.5),
    "extra-trees": partial(_forest, ExtraTreesRegressor, n_estimators=64, max_features=10),
    "lightgbm": partial(_lightgbm, learning_rate=0.03, subsample=0.8),
    "extra-boosting": partial(_lightgbm, learning_rate=0.1, num_leaves=24, extra_trees=True),
    "xgboost": _xgboost,
    "catboost": _catboost,
    "svm": lambda seed, rows: SupportVectorRegressor(random_state=seed),
    "ridge": lambda seed, rows: RidgeRegressor(),
    "kernel-ridge": lambda seed, rows: KernelRidgeRegressor(random_state=seed),
    **{kind: partial(_network, kind) for kind in ("dnn", "cnn", "gru")},
}

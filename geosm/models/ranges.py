"""The settings that tuning tries: geosm's own ranges, and the paper's Table 2."""

from __future__ import annotations

from typing import Any, NamedTuple

PRESETS = ("default", "paper")


class Range(NamedTuple):
    """Whole numbers if `low` is one. A `high` of None is the number of features."""

    low: float
    high: float | None
    log: bool = False
    step: float | None = None


def _log(low: float, high: float) -> Range:
    return Range(low, high, log=True)


_SHARE, _RATE, _DROPOUT = Range(0.4, 1.0), _log(0.01, 0.3), Range(0.0, 0.6, step=0.1)
_MANY_TREES, _UNITS = Range(5000, 10_000), Range(64, 512)
_DNN = {"layers": Range(1, 5), "units": _UNITS, "dropout": _DROPOUT}
_SEQUENTIAL = _DNN | {"dense_units": _UNITS, "regularization": _log(1e-5, 0.1)}

_PAPER = {
    "rf": {
        "n_estimators": Range(2, 256),
        "max_depth": Range(2, 128),
        "max_features": Range(1, None),
    },
    "xgboost": {
        "n_estimators": _MANY_TREES,
        "colsample_bytree": _SHARE,
        "learning_rate": _RATE,
        "reg_lambda": _log(1e-5, 1),
        "reg_alpha": _log(1e-5, 1),
        "subsample": _SHARE,
    },
    "lightgbm": {
        "n_estimators": _MANY_TREES,
        "num_leaves": _UNITS,
        "colsample_bytree": _SHARE,
        "learning_rate": _RATE,
        "reg_alpha": _log(1e-8, 10),
        "reg_lambda": _log(1e-8, 10),
        "subsample": _SHARE,
        "min_child_samples": Range(1, 20),
    },
    "catboost": {
        "n_estimators": _MANY_TREES,
        "max_depth": Range(5, 16),
        "learning_rate": _RATE,
        "l2_leaf_reg": _log(1e-5, 1),
        "min_data_in_leaf": Range(1, 300),
        "subsample": _SHARE,
        "max_bin": Range(200, 400),
    },
    "dnn": _DNN,
    "cnn": _SEQUENTIAL,
    "gru": _SEQUENTIAL,
    "ridge": {"alpha": _log(1e-3, 1e3)},
}

_FOREST = {"min_samples_leaf": _log(1, 40), "max_features": Range(0.2, 1.0)}
_BOOSTING = {"n_estimators": _log(50, 800), "learning_rate": _RATE, "subsample": _SHARE}
_LIGHTGBM = _BOOSTING | {
    "num_leaves": _log(4, 64),
    "min_child_samples": _log(2, 100),
    "colsample_bytree": _SHARE,
}
_NETWORK = {
    "layers": Range(1, 3),
    "units": _log(16, 128),
    "dropout": Range(0.0, 0.4, step=0.1),
    "regularization": _log(1e-6, 1e-2),
}
_DEFAULT = {
    **dict.fromkeys(("rf", "extra-trees"), _FOREST),
    **dict.fromkeys(("lightgbm", "extra-boosting"), _LIGHTGBM),
    **dict.fromkeys(("dnn", "cnn", "gru"), _NETWORK),
    "xgboost": _BOOSTING
    | {"max_depth": Range(2, 8), "min_child_weight": _log(1, 50), "colsample_bytree": _SHARE},
    "catboost": _BOOSTING | {"max_depth": Range(3, 8), "l2_leaf_reg": _log(0.1, 100)},
    "svm": {"C": _log(0.01, 30), "epsilon": _log(0.02, 0.5), "gamma": _log(1e-3, 1)},
    "ridge": {"alpha": _log(1e-3, 1e4)},
    "kernel-ridge": {"alpha": _log(0.03, 30), "length": _log(0.3, 4)},
}


def ranges_for(optuna: Any, learner: str, preset: str, features: int) -> dict[str, Any]:
    """Optuna's distributions. Learners that the paper lacks keep geosm's ranges."""
    ranges = (_DEFAULT | _PAPER if preset == "paper" else _DEFAULT).get(learner, {})
    kinds = optuna.distributions
    return {
        name: kinds.IntDistribution(low, high or features, log)
        if isinstance(low, int)
        else kinds.FloatDistribution(low, high, log, step)
        for name, (low, high, log, step) in ranges.items()
    }

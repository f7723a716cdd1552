"""A fitted estimator as geosm's own arrays, wherever those can say the same."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from geosm.core.errors import InputError
from geosm.models.predictors import Blend, Foreign, Linear, Predictor
from geosm.models.trees import Trees, importing
from geosm.models.trees.importing import Inexpressible

_TRIAL_ROWS = 64
_AGREEMENT = 1e-3  # of the predictions' size; XGBoost sums in float32


def _linear(model: Any) -> Linear:
    if np.ndim(model.coef_) != 1:
        raise Inexpressible("several outputs")
    return Linear(np.array(model.coef_, np.float64), float(model.intercept_))


def _stacking(model: Any) -> Blend:
    combiner = predictor_of(model.final_estimator_, len(model.estimators_))
    if model.passthrough:
        raise Inexpressible("features passed through")
    return Blend([predictor_of(one, model.n_features_in_) for one in model.estimators_], combiner)


def _voting(model: Any) -> Blend:
    given = model.weights if model.weights is not None else np.ones(len(model.estimators))
    weights = np.array(
        [w for w, (_, one) in zip(given, model.estimators, strict=True) if one != "drop"]
    )
    parts = [predictor_of(one, model.n_features_in_) for one in model.estimators_]
    return Blend(parts, Linear(weights / weights.sum(), 0.0))


def _pipeline(model: Any) -> Predictor:
    if not hasattr(last := model[-1], "n_features_in_") or not hasattr(model, "n_features_in_"):
        raise Inexpressible("steps of unknown size")
    then = predictor_of(last, last.n_features_in_)
    if len(model) == 1:
        return then
    if isinstance(then, Foreign):
        raise Inexpressible(f"a {type(last).__name__}")
    return Foreign(model, model.n_features_in_, "a Pipeline", then)


def _search(model: Any) -> Predictor:
    return predictor_of(model.best_estimator_, model.n_features_in_)


# By exact class, since a subclass may predict in its own way.
_CONVERTERS: dict[str, dict[str, Callable[[Any], Predictor]]] = {
    "sklearn": {
        **dict.fromkeys(("LinearRegression", "Ridge", "RidgeCV", "Lasso", "ElasticNet"), _linear),
        **dict.fromkeys(("GridSearchCV", "RandomizedSearchCV"), _search),
        "DecisionTreeRegressor": importing.from_forest,
        "ExtraTreeRegressor": importing.from_forest,
        "ExtraTreesRegressor": importing.from_forest,
        "RandomForestRegressor": importing.from_forest,
        "GradientBoostingRegressor": importing.from_boosting,
        "HistGradientBoostingRegressor": importing.from_histogram_boosting,
        "Pipeline": _pipeline,
        "StackingRegressor": _stacking,
        "VotingRegressor": _voting,
    },
    "lightgbm": dict.fromkeys(("LGBMRegressor", "Booster"), importing.from_lightgbm),
    "xgboost": dict.fromkeys(("XGBRegressor", "XGBRFRegressor", "Booster"), importing.from_xgboost),
    "catboost": {"CatBoostRegressor": importing.from_catboost},
}


def predictor_of(estimator: Any, inputs: int) -> Predictor:
    kind = type(estimator)
    library = kind.__module__.partition(".")[0]
    if library == "geosm":
        return getattr(estimator, "network_", None) or estimator.predictor_
    if (convert := _CONVERTERS.get(library, {}).get(kind.__name__)) is None:
        return Foreign(estimator, inputs, f"a {kind.__name__}")
    try:
        converted = convert(estimator)
        if isinstance(converted, Trees):
            _try_out(converted, Foreign(estimator, inputs, ""))
    except Inexpressible as error:
        return Foreign(estimator, inputs, f"a {kind.__name__} with {error}")
    except (AttributeError, LookupError, ValueError, InputError):  # stored otherwise by now
        return Foreign(estimator, inputs, f"a {kind.__name__} of this version")
    return converted


def _try_out(trees: Trees, original: Foreign) -> None:
    """On rows among the thresholds, in case the library has a rule that the import lacks."""
    rng, x = np.random.default_rng(0), np.zeros((_TRIAL_ROWS, trees.inputs), np.float32)
    usable = np.flatnonzero(np.abs(trees.threshold) < 1e30)
    splits = rng.choice(usable, (_TRIAL_ROWS, 4 * trees.inputs * bool(len(usable))))
    x[np.arange(_TRIAL_ROWS)[:, None], trees.feature[splits]] = trees.threshold[splits]
    expected = original.predict(x)
    if not np.allclose(trees.predict(x), expected, 0, _AGREEMENT * np.abs(expected).max()):
        raise Inexpressible("a rule that geosm does not know")


def feature_names(estimator: Any) -> list[str] | None:
    """Those that it was fitted with, unless its library made them up."""
    for attribute in ("feature_names_in_", "feature_names_", "feature_names", "feature_name"):
        if (names := getattr(estimator, attribute, None)) is not None:
            names = list(map(str, names() if callable(names) else names))
            return None if all(re.fullmatch(r"(Column_)?\d+", name) for name in names) else names
    return None


def feature_count(estimator: Any) -> int | None:
    for attribute in ("n_features_in_", "num_feature", "num_features"):
        if count := getattr(estimator, attribute, None):
            return count() if callable(count) else count
    names = getattr(estimator, "feature_names_", None)  # all that CatBoost's files keep
    return None if names is None else len(names)

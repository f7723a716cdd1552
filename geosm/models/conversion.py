"""A fitted estimator as geosm's own arrays, wherever those can say the same."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from geosm.models import tree_import
from geosm.models.predictors import Foreign, Linear, Predictor
from geosm.models.tree_import import Inexpressible


def _linear(model: Any) -> Linear:
    if np.ndim(model.coef_) != 1:
        raise Inexpressible("several outputs")
    return Linear(np.array(model.coef_, np.float64), float(model.intercept_))


# By exact class, since a subclass may predict in its own way.
_CONVERTERS: dict[str, dict[str, Callable[[Any], Predictor]]] = {
    "sklearn": {
        **dict.fromkeys(("LinearRegression", "Ridge", "RidgeCV", "Lasso", "ElasticNet"), _linear),
        "DecisionTreeRegressor": tree_import.from_forest,
        "ExtraTreeRegressor": tree_import.from_forest,
        "ExtraTreesRegressor": tree_import.from_forest,
        "RandomForestRegressor": tree_import.from_forest,
    },
    "lightgbm": dict.fromkeys(("LGBMRegressor", "Booster"), tree_import.from_lightgbm),
    "xgboost": dict.fromkeys(("XGBRegressor", "XGBRFRegressor"), tree_import.from_xgboost),
    "catboost": {"CatBoostRegressor": tree_import.from_catboost},
}


def predictor_of(estimator: Any, inputs: int) -> Predictor:
    kind = type(estimator)
    library = kind.__module__.partition(".")[0]
    if library == "geosm":
        return getattr(estimator, "network_", None) or estimator.predictor_
    try:
        if convert := _CONVERTERS.get(library, {}).get(kind.__name__):
            return convert(estimator)
    except Inexpressible as error:
        return Foreign(estimator, inputs, f"a {kind.__name__} with {error}")
    return Foreign(estimator, inputs, f"a {kind.__name__}")

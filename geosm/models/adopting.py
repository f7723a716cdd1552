"""Any model as a predictor with named features: geosm's own, its file, or another library's."""

from __future__ import annotations

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from geosm.core.errors import OptionError
from geosm.core.options import names_in
from geosm.models.conversion import feature_count, feature_names, predictor_of
from geosm.models.features import Feature
from geosm.models.model import Model, load_model
from geosm.models.predictors import Foreign, Predictor


@dataclass(frozen=True)
class Adopted:
    name: str
    predictor: Predictor
    features: list[Feature]
    model: Model | None

    @classmethod
    def of(cls, model: Any, features: str | Iterable[str] | None, allow_missing: bool) -> Adopted:
        model = load_model(model) if isinstance(model, str | PathLike) else model
        given = None if features is None else names_in(features)
        if isinstance(model, Model):
            _check_order(model.features, given)
            if allow_missing:
                raise OptionError("geosm's own models need every feature. Leave allow_missing out.")
            return cls(model.name, model.predictor, model.facts.features, model)
        _check_regressor(model)
        fitted, count = feature_names(model), feature_count(model)
        _check_order(fitted, given)
        names = fitted if fitted and (not given or set(given) == set(fitted)) else given
        if not names or len(names) != (count or len(names)):
            raise OptionError(
                f"The {type(model).__name__} was fitted without names for its {count or 'own'} "
                "features. List them all, in its order, with features=[...]."
            )
        predictor = predictor_of(model, len(names))
        if allow_missing and not isinstance(predictor, Foreign):
            # The kernels would take NaN even where the library refuses it.
            Foreign(model, len(names), "").predict(np.full((1, len(names)), np.nan))
        if isinstance(predictor, Foreign) and isinstance(model, BaseEstimator):
            predictor = deepcopy(predictor)  # or fitting it again would change lazy maps
        return cls(type(model).__name__, predictor, [Feature(name=name) for name in names], None)


def _check_order(fitted: list[str] | None, given: list[str] | None) -> None:
    if fitted and given and set(fitted) != set(given):
        raise OptionError(
            f"The model names its own features: {', '.join(fitted)}. Leave features out, and "
            "rename the cubes' variables if they differ."
        )


def _check_regressor(model: Any) -> None:
    if isinstance(model, type) or not hasattr(model, "predict"):
        raise OptionError(f"model must be a trained model, and is a {type(model).__name__}.")
    is_estimator = isinstance(model, BaseEstimator)
    if is_classifier(model) if is_estimator else hasattr(model, "predict_proba"):
        raise OptionError(f"{type(model).__name__} is a classifier. Give a regressor.")
    try:
        if is_estimator:
            if hasattr(model, "fit") and type(model).__module__.partition(".")[0] in _CHECKED:
                check_is_fitted(model)
        elif not getattr(model, "is_fitted", lambda: True)():
            raise NotFittedError
    except NotFittedError:
        raise OptionError(f"The {type(model).__name__} is not fitted. Fit it first.") from None


_CHECKED = ("sklearn", "lightgbm", "xgboost", "geosm")  # a user's own class may keep no trace

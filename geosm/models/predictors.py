"""Fitted models as geosm's own arrays. Each maps (rows, features) to float64."""

from __future__ import annotations

import uuid
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from geosm.core.errors import InputError
from geosm.models.checks import check, check_array

_KERNEL_VALUES = 1 << 17  # stay in cache


class Predictor(Protocol):
    @property
    def inputs(self) -> int: ...

    def predict(self, x: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Linear:
    weights: np.ndarray
    intercept: float

    def __post_init__(self) -> None:
        check_array(self.weights, np.float64, None)
        check(np.isfinite(self.intercept), "the intercept is not finite")

    @property
    def inputs(self) -> int:
        return len(self.weights)

    def predict(self, x: np.ndarray) -> np.ndarray:
        return x @ self.weights + self.intercept


@dataclass(frozen=True, eq=False)
class Radial:
    """intercept + slopes · z + Σ weight × exp(−|z − centre|²), where z = (x − mean) × scale."""

    mean: np.ndarray
    scale: np.ndarray
    centres: np.ndarray
    weights: np.ndarray
    slopes: np.ndarray
    intercept: float

    def __post_init__(self) -> None:
        check_array(self.mean, np.float64, None)
        check_array(self.scale, np.float64, self.inputs)
        check_array(self.centres, np.float64, None, self.inputs)
        check_array(self.weights, np.float64, len(self.centres))
        check_array(self.slopes, np.float64, self.inputs)
        check(np.isfinite(self.intercept), "the intercept is not finite")

    @property
    def inputs(self) -> int:
        return len(self.mean)

    def predict(self, x: np.ndarray) -> np.ndarray:
        total, rows = np.empty(len(x)), max(1, _KERNEL_VALUES // max(len(self.centres), 1))
        for top in range(0, len(x), rows):
            z = (x[top : top + rows] - self.mean) * self.scale
            total[top : top + rows] = closeness(z, self.centres) @ self.weights + z @ self.slopes
        return total + self.intercept


def closeness(z: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """exp(−|z − centre|²) as (rows, centres)."""
    exponent = z @ (2 * centres.T)
    exponent -= np.einsum("ij,ij->i", z, z)[:, None]
    exponent -= np.einsum("ij,ij->i", centres, centres)
    return np.exp(exponent, out=exponent)


@dataclass(frozen=True, eq=False)
class Blend:
    """A stack or an average: `combiner` weighs what the `parts` predict."""

    parts: list[Predictor]
    combiner: Predictor

    def __post_init__(self) -> None:
        check(len(self.parts) == self.combiner.inputs, "a blend's weights do not match its parts")
        check(len({part.inputs for part in self.parts}) == 1, "a blend's parts differ in features")

    @property
    def inputs(self) -> int:
        return self.parts[0].inputs

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.combiner.predict(np.column_stack([part.predict(x) for part in self.parts]))


@dataclass(frozen=True, eq=False)
class Foreign:
    """An estimator that only its own library can run, and that geosm cannot store.

    With `then`, it is a pipeline, whose last step `then` stands for.
    """

    estimator: Any
    inputs: int
    reason: str
    then: Predictor | None = None

    def __dask_tokenize__(self) -> str:
        """Its code may have changed since an interrupted run, which no pickle shows."""
        return uuid.uuid4().hex

    def predict(self, x: np.ndarray) -> np.ndarray:
        try:
            found = self._predicted(x)
        except Exception as error:
            raise InputError(
                f"The {type(self.estimator).__name__} cannot predict from these pixels: {error}"
            ) from error
        if np.size(found) != len(x):
            raise InputError(
                f"The model must give one number for a row, and gave {np.shape(found)[1:]}."
            )
        return np.ravel(found).astype(np.float64)

    def _predicted(self, x: np.ndarray) -> Any:
        estimator, names = self.estimator, getattr(self.estimator, "feature_names_in_", None)
        rows = x if names is None else pd.DataFrame(x, columns=names, copy=False)
        if self.then:
            found = estimator[:-1].transform(rows)
            # Trees take what a sparse matrix leaves out in each library's own way.
            if issparse(found):
                return estimator[-1].predict(found)
            return self.then.predict(np.asarray(found))
        library = type(estimator).__module__.partition(".")[0]
        return _CALLS[library](estimator, rows) if library in _CALLS else estimator.predict(rows)


def _no_pandas_categories(found: object) -> None:
    if found:
        raise ValueError(
            "it was fitted on pandas categories, and would take classes for their positions. Fit "
            "it on the numbers that the raster holds, and declare those as categorical."
        )


def _lightgbm(model: Any, x: Any) -> np.ndarray:
    _no_pandas_categories(getattr(model, "booster_", model).pandas_categorical)
    return model.predict(x)


def _xgboost(model: Any, x: Any) -> np.ndarray:
    from xgboost import DMatrix

    booster = model.get_booster() if hasattr(model, "get_booster") else model
    types = booster.feature_types
    _no_pandas_categories("c" in (types or ()) and booster.feature_names)
    rows = DMatrix(x, feature_types=types, enable_categorical=True) if model is booster else x
    return model.predict(rows, validate_features=False)


def _catboost(model: Any, x: Any) -> np.ndarray:
    classes = dict.fromkeys(model.get_cat_feature_indices(), np.int64)
    rows = pd.DataFrame(np.asarray(x)).astype(classes)
    return model.predict(rows.set_axis(model.feature_names_, axis=1))


_CALLS = {"lightgbm": _lightgbm, "xgboost": _xgboost, "catboost": _catboost}

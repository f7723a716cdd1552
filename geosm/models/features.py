"""What a model knows of its features, and the matrix that a table gives for them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, ConfigDict

from geosm.core.errors import UnitsError
from geosm.core.variables import same_units
from geosm.models.columns import Columns


class Feature(BaseModel):
    """`low` and `high` span the training rows. Text has an input for each of its `categories`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    units: str | None = None
    low: float = 0
    high: float = 1
    categories: tuple[str, ...] = ()

    @property
    def width(self) -> int:
        return len(self.categories) or 1

    def check_units(self, units: str | None) -> None:
        if self.units and units and not same_units(self.units, units):
            raise UnitsError(
                f"The model learnt {self.name} in {self.units}, and it is given in {units}. "
                "Convert it."
            )


def owners(features: Sequence[Feature]) -> np.ndarray:
    """For each input, the position of its feature."""
    return np.repeat(np.arange(len(features)), [feature.width for feature in features])


def matrix(columns: Columns, features: Sequence[Feature]) -> np.ndarray:
    """Float32, as in cubes, so that a pixel and its row in a table are the same numbers."""
    inputs = {feature.name: _inputs(columns, feature) for feature in features}
    if missing := [name for name, values in inputs.items() if values is None]:
        raise columns.lacks(missing, "Add or rename these features.")
    found = {name: columns.find(name) or name for name in inputs}
    if len(set(found.values())) < len(found):  # VV-VH and VV/VH differ only in punctuation
        unmatched = [name for name, column in found.items() if name != column]
        raise columns.lacks(unmatched, "Features with similar names need their exact ones.")
    return np.column_stack([v for v in inputs.values() if v is not None]).astype(np.float32)


def _inputs(columns: Columns, feature: Feature) -> np.ndarray | None:
    if not feature.categories:
        return columns.feature(feature.name)
    if (name := columns.find(feature.name)) is None:
        return None
    codes, texts = columns.labels(name)
    matches = np.array([[text.casefold() == one for one in feature.categories] for text in texts])
    return np.where(matches.any(axis=1, keepdims=True), matches, np.nan)[codes]

"""What a model asks of the cubes: each feature's origin, as its recipe has it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from geosm.core import encodings
from geosm.core.errors import InputError, OptionError, RecordError, warn
from geosm.core.periods import span_of
from geosm.features.choosing import Gaps, offered, variables_for
from geosm.features.sources import Sources, check_decibels
from geosm.features.spelling import COMPUTED, plain, spelt_as, unit_in
from geosm.io.recipes import Ingredient, Recipe
from geosm.models.features import Feature
from geosm.optical.formulas import INDICES

_PERIOD_SLACK = np.timedelta64(31, "D")


@dataclass(frozen=True)
class Request:
    """`inputs` name the model's columns, with one for each category of a text."""

    sources: Sources
    names: list[str]
    inputs: tuple[str, ...]
    variables: dict[str, Ingredient]
    indices: tuple[str, ...]
    constants: dict[str, float]
    gaps: Gaps

    @classmethod
    def of(
        cls,
        cubes: Any,
        features: Sequence[Feature],
        recipe: Recipe | None,
        constants: Mapping[str, float | str],
    ) -> Request:
        sources = Sources.of(cubes)
        if recipe and recipe.reference_period and any(one.name == "saturation" for one in features):
            sources = _with_saturation(sources, recipe.reference_period)
        asked = [feature.name for feature in features]
        learnt = {n: one for n, one in recipe.features.items() if n in asked} if recipe else {}
        offers = _as_sampled(offered(sources, {}, recipe is not None), learnt, sources)
        offers |= dict.fromkeys(constants, Ingredient(origin="station"))
        names = spelt_as(offers, asked, _CURE)
        if unused := [name for name in constants if name not in names]:
            raise OptionError(f"The model has no feature {unused[0]}; it has {', '.join(names)}.")
        wanted, inputs, numbers = {}, [], dict[str, float]()
        for name, feature in zip(names, features, strict=True):
            if (first := asked[names.index(name)]) != feature.name:
                raise InputError(
                    f"The model's {first} and {feature.name} would both be {name}. Give each "
                    "under its exact name."
                )
            wanted[name] = _as_learnt(name, offers[name], learnt.get(feature.name))
            _check_units(feature, name, wanted[name].units)
            if feature.low < 0 and wanted[name].origin in ("pass", "static"):
                layer = sources.homes[name][name]
                if layer.chunks is None:  # a lazy one is not read for this; `outside` marks it
                    check_decibels(layer, layer.to_numpy())
            fixed = _fixed(feature, name, constants)
            inputs += list(fixed) or [name]
            numbers |= fixed
        variables = {name: wanted.get(name, offers[name]) for name in variables_for(wanted)}
        indices = tuple(name for name, one in wanted.items() if one.origin == "index")
        gaps = Gaps(recipe.gap_method, recipe.max_gap) if recipe else Gaps()
        return cls(
            sources.using(variables), names, tuple(inputs), variables, indices, numbers, gaps
        )

    @property
    def takes_any_date(self) -> bool:
        return all(one.origin != "pass" for one in self.variables.values())

    def numbers(self, times: np.ndarray) -> dict[str, np.ndarray]:
        """The inputs that follow from the date alone, or from nothing."""
        calendar = encodings.calendar_features(times)
        found = {n: calendar[n] for n in calendar if n in self.inputs and n not in self.variables}
        return found | {name: np.full(len(times), value) for name, value in self.constants.items()}


_CURE = (
    "Add a cube that holds each under that name (--layer NAME=FILE), or give one value for all "
    "pixels with constants (--constant NAME=VALUE)."
)


def _with_saturation(sources: Sources, period: tuple[str, str]) -> Sources:
    if "saturation" in sources.homes or "vv" not in sources.homes:
        return sources
    times, (start, end) = sources.homes["vv"]["time"].to_numpy(), np.array(period, "M8[D]")
    if times[0] > start + _PERIOD_SLACK or times[-1] < end - _PERIOD_SLACK:
        raise RecordError(
            f"The model's saturation is relative to {' to '.join(period)}, and the scenes cover "
            f"{span_of(times)}. Open that whole period too, and choose the maps with time (--time)."
        )
    return sources.with_saturation(period)


def _as_sampled(
    offers: dict[str, Ingredient], learnt: Mapping[str, Ingredient], sources: Sources
) -> dict[str, Ingredient]:
    """What the table computed is computed again, and nothing else that it or a cube held."""
    read = {plain(name) for name, one in learnt.items() if one.origin not in COMPUTED}
    read |= set(map(plain, sources.homes))
    computed = {
        name: one
        for name, one in learnt.items()
        if one.origin in COMPUTED
        and (one.origin != "index" or set(INDICES[name].bands) <= set(sources.homes))
    }
    kept = {n: one for n, one in offers.items() if one.origin not in COMPUTED or n not in read}
    return kept | computed


def _check_units(feature: Feature, name: str, units: str | None) -> None:
    if plain(name) != plain(feature.name):  # matched without the units in their brackets
        feature = feature.model_copy(update={"units": feature.units or unit_in(feature.name)})
        units = units or unit_in(name)
    feature.check_units(units)


def _as_learnt(name: str, offer: Ingredient, learnt: Ingredient | None) -> Ingredient:
    if learnt is None or offer.origin == "station":
        return offer
    if learnt.made and offer.made:
        if learnt.made.get("composite") != offer.made.get("composite"):
            raise InputError(f"Only one of the model's {name} and this one is a monthly composite.")
        if (record := learnt.made.get("record")) != offer.made.get("record"):
            warn(
                f"The model learnt {name} relative to {record}, and this is relative to "
                f"{offer.made.get('record')}. Stored references (--references) keep the scale."
            )
    if {offer.origin, learnt.origin} == {"pass", "filled"}:
        return offer.model_copy(update={"origin": learnt.origin})
    return offer


def _fixed(feature: Feature, name: str, constants: Mapping[str, float | str]) -> dict[str, float]:
    """The values of a feature's inputs, if it is a constant."""
    given = str(constants.get(name, "")).strip().casefold()
    if feature.categories:
        if given not in feature.categories:
            raise OptionError(
                f"{name} is text, which no raster holds. Give it with constants (--constant "
                f"{name}=...), as one of {', '.join(feature.categories)}."
            )
        return {f"{name}={one}": float(one == given) for one in feature.categories}
    if name not in constants:
        return {}
    try:
        if np.isfinite(value := float(given.replace(",", "."))):
            return {name: value}
    except ValueError:
        pass
    raise OptionError(f"The constant {name} must be a number, and was {constants[name]!r}.")

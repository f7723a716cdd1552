"""Stored values as m3/m3 and °C, and the quality flags beside them."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from geosm.core.errors import OptionError, UnitsError
from geosm.io.stations.depths import LAYER
from geosm.io.stations.names import is_ratio, not_volumetric, spaced
from geosm.io.stations.parts import Log, Options, option, some
from geosm.io.tables import Table
from geosm.io.tables.names import split_unit

GAP_CODES = (99.9, 99.99, 999, 999.9, 9999, 9999.9, 99999, 6999, 7999, -6999, -7999)
_WORDS = dict.fromkeys(("inf", "-inf", "error", "err", "#value!"), np.nan)
_STATISTICS = r"avg|smp|mean|average|daily|hourly"
_MEDIANS = {"c": (-30, 31), "f": (45, 110), "k": (240, 320)}  # of soil temperature
_SAMPLE = 100_000


def _divisor(unit: str) -> float | None:
    text = spaced(unit)
    if "%" in unit or re.search(r"\b(percent(age)?|pct|perc|prozent)\b", text):
        return 100
    return (
        1 if is_ratio(unit) or re.search(r"\b(frac(tion)?|v v|vol vol|l l|wfv)\b", text) else None
    )


def wanted_divisor(units: str | None) -> float | None:
    if units is not None and (_divisor(str(units)) is None or re.search("sat|grav|wt", units)):
        raise OptionError(f"units is 'm3/m3' or 'percent' (by volume), and was {units!r}.")
    return None if units is None else _divisor(units)


def numbers(table: Table, column: str, missing: Sequence[str]) -> np.ndarray:
    codes = pd.to_numeric([code.replace(",", ".") for code in missing], errors="coerce")
    gaps = _WORDS | {code.casefold(): np.nan for code in missing}
    values = table.numbers(column, meanings=gaps)
    return np.where(np.isin(values, [*GAP_CODES, *codes]), np.nan, values)


def _stated_divisor(table: Table, column: str, options: Options) -> float | None:
    if what := not_volumetric(table, column):
        raise UnitsError(
            f"{table.path}: {column!r} is {what}, by its name or unit. Convert it to m3/m3 "
            f"under another name, or name another column with {option('moisture')}."
        )
    unit = table.units.get(column, "")
    stated = options.divisor or _divisor(f"{column} {unit}")
    harmless = re.fullmatch(rf"({_STATISTICS}|vwc|\W*|-?{LAYER.pattern})", unit, re.IGNORECASE)
    if stated is None and not harmless:
        raise UnitsError(
            f"{table.path}: {column!r} is in {unit!r}, and volumetric moisture was expected. If it "
            f"is that, pass 'm3/m3' or 'percent' as {option('units')}."
        )
    return stated


def to_fractions(
    table: Table, columns: list[str], stations: np.ndarray, options: Options, log: Log
) -> np.ndarray:
    """(column, row) in m3/m3. `stations` numbers the station of each of those values."""
    stated = np.array([_stated_divisor(table, column, options) or 0 for column in columns])
    values = np.array([numbers(table, column, options.missing) for column in columns])
    for divisor in set(stated):
        alike = stated == divisor
        names = some(np.array(columns)[alike], 3)
        step = values[alike].size // _SAMPLE + 1
        sample = pd.Series(values[alike].ravel()[::step], stations[alike].ravel()[::step])
        if len(sample := sample[sample > 0]):
            settled = _settle(sample, divisor, options, f"{table.path}: {names}")
            basis = "as asked" if options.divisor else "as stated" if divisor else "by its values"
            log.note(f"Moisture is read as {'percent' if settled > 1 else 'm3/m3'}, {basis}.")
            values[alike] /= settled
    return values


def evident_divisor(sample: pd.Series) -> int:
    """1 if positive values can only be m3/m3, 100 for percent, or else 0."""
    middle, high = sample.quantile([0.5, 0.9], interpolation="lower")
    return 1 if high <= 0.75 else 100 if middle > 1 and 2 < high <= 70 else 0


def _settle(sample: pd.Series, stated: float, options: Options, subject: str) -> float:
    middle, high = sample.quantile([0.5, 0.9], interpolation="lower")
    evident = evident_divisor(sample)
    seen = f"{subject} holds {sample.min():g} to {sample.max():g}"
    gaps = f"If some values mark gaps, list them in {option('missing')}."
    if middle > 100:
        raise UnitsError(
            f"{seen}, too much for m3/m3 or percent. Raw counts must first be calibrated to "
            f"volumetric moisture. {gaps}"
        )
    cure = f"pass 'm3/m3' or 'percent' as {option('units')}"
    if stated and (middle > stated or (stated > 1 >= high and not options.divisor)):
        unit = "percent" if stated > 1 else "m3/m3"
        raise UnitsError(f"{seen}, which does not fit {unit}. Correct the unit, or {cure}. {gaps}")
    if not (stated or evident):
        raise UnitsError(
            f"{seen} with no unit, which may be saturation or a raw signal. If it is volumetric "
            f"moisture, {cure}. {gaps}"
        )
    divisor = stated or evident
    by_station = sample.groupby(level=0).agg(["median", "max", "size"]).query("size > 2")
    unlike = by_station["max"] <= 0.75 if divisor > 1 else by_station["median"].between(2, 70)
    if unlike.any() and not options.divisor:
        raise UnitsError(
            f"{seen}: some stations look like percent and others like m3/m3. Convert them to one "
            f"unit, or if they have one, {cure}."
        )
    return divisor


def to_celsius(table: Table, column: str, options: Options, log: Log) -> np.ndarray | None:
    values = numbers(table, column, options.missing)
    if np.isnan(values).all():
        return None
    values, scale = in_celsius(table, column, values, options.temperature or "")
    if not scale:
        log.note(
            f"Temperature {column!r} is left out, as its unit is in doubt; state it as in "
            f"temperature='{column} (C)'."
        )
        return None
    log.note(f"Soil temperature is read as {'kelvin' if scale == 'k' else '°' + scale.upper()}.")
    return values


def in_celsius(
    table: Table, column: str, values: np.ndarray, asked: str
) -> tuple[np.ndarray, str | None]:
    """Also the scale that the values had; if that is in doubt, None and no values."""
    endings = (
        re.search(r"(?:\b|deg|grad|^o)([cfk])(?:elsius|ahrenheit|elvin)?$", spaced(text or ""))
        for text in (split_unit(asked)[1], table.units.get(column), column)
    )
    scale = next((ending[1] for ending in endings if ending), None)
    if scale is None:
        middle = pd.Series(values[:: len(values) // _SAMPLE + 1]).median()
        scale = next((s for s, (low, high) in _MEDIANS.items() if low < middle < high), None)
    values = values if scale == "c" else values - 273.15 if scale == "k" else (values - 32) / 1.8
    return np.where(bool(scale) & (values > -60) & (values < 80), values, np.nan), scale


def flagged(flags: np.ndarray | pd.Series, kept: Sequence[str] | None) -> np.ndarray:
    """Whether a reading has a flag other than G and those in `kept`, where D is D01, D02, ..."""
    allowed = {"G", *(flag.upper() for flag in kept or ())}
    codes, distinct = pd.factorize(flags, use_na_sentinel=False)
    bad = [
        "ALL" not in allowed
        and any(
            allowed.isdisjoint((flag, flag.rstrip("0123456789")))
            for flag in re.findall(r"[^\s,;]+", str(cell).upper())
        )
        for cell in distinct
    ]
    return np.array(bad, bool)[codes]

"""Change detection on one window, in strips of rows that stay in the processor's cache."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from geosm.core.blocks import Block, blank_block
from geosm.core.grid import Window, shape_of
from geosm.core.sorting import group_medians, percentiles
from geosm.io.encoding import DECIBELS, Encoding
from geosm.sar import kernels, speckle
from geosm.sar.flags import MASKING, Flag
from geosm.sar.geometry import apply_geometry, fit_geometry
from geosm.sar.plan import Plan
from geosm.sar.record import Record

STRIP_VALUES = 3 << 19
_DECIBELS = Encoding(DECIBELS)
FEWEST_STEPS = 3
_NAN = np.float32(np.nan)
_DARKEST_SHARE = 0.05


def detect_window(
    records: Sequence[Record],
    maps: Mapping[str, np.ndarray],
    plan: Plan,
    window: Window,
    reuse: bool = False,
) -> Block:
    """All outputs for a window. With `reuse`, saturation overwrites the one record's VV."""
    (height, width), outputs = shape_of(window), plan.outputs
    maps = {
        **maps,
        "vh_counts": np.sum([record.vh_counts for record in records], axis=0),
        "pixels": np.max([record.pixels for record in records], axis=0),
        "paired": np.broadcast_to(plan.neighbours.paired(window[1]), (height, width)),
    }
    dates = len(plan.schedule.times)
    tall = max(1, STRIP_VALUES // (dates * width))
    if tall >= height:
        return _detect_rows(records, maps, plan, slice(0, height))
    block: Block = {
        name: np.empty((*output.leading, height, width), output.dtype)
        for name, output in outputs.items()
    }
    if reuse and records[0].owns_vv and records[0].vv.shape == block["saturation"].shape:
        block["saturation"] = records[0].vv
    for top in range(0, height, tall):
        rows = slice(top, min(top + tall, height))
        for name, values in _detect_rows(records, maps, plan, rows).items():
            block[name][..., rows, :] = values
    return block


def _detect_rows(
    records: Sequence[Record], maps: Mapping[str, np.ndarray], plan: Plan, rows: slice
) -> Block:
    shape, dates = maps["pixels"][rows].shape, len(plan.schedule.times)
    order = [record.dates for record in records]
    series = _joined([record.vv[:, rows] for record in records], order, np.float32, copy=True)
    packed = [record.angles[:, rows] for record in records if record.angles is not None]
    angles = _joined(packed, order, np.int16, copy=None) if packed else None
    cells = {
        name: values[..., rows, :].reshape(*values.shape[:-2], -1) for name, values in maps.items()
    }
    with np.errstate(divide="ignore", invalid="ignore"):
        found = _detect_cells(
            series.reshape(dates, -1),
            None if angles is None else angles.reshape(dates, -1),
            cells,
            plan,
        )
    if found is None:
        return blank_block(plan.outputs, shape)
    return {
        name: found[name].astype(output.dtype, copy=False).reshape(*output.leading, *shape)
        for name, output in plan.outputs.items()
    }


def _joined(
    parts: list[np.ndarray], dates: list[np.ndarray], dtype: type, copy: bool | None
) -> np.ndarray:
    """The parts as one contiguous array, in order of date."""
    if len(parts) == 1:
        return np.array(parts[0], dtype, order="C", copy=copy)
    joined: np.ndarray = np.empty((sum(map(len, dates)), *parts[0].shape[1:]), dtype)
    for part, at in zip(parts, dates, strict=True):
        joined[at] = part
    return joined


def _detect_cells(
    series: np.ndarray, angles: np.ndarray | None, cells: Block, plan: Plan
) -> Block | None:
    """The method on (dates, cells), which it overwrites; None if there are no values."""
    schedule, limits = plan.schedule, plan.limits
    observations, months = kernels.count_passes(_DECIBELS.decode(series, "vv"), schedule.month_bits)
    covered = observations > 0
    if not covered.any():
        return None
    thawed, frozen = _without_frost(series, cells, plan)
    if plan.stored is None:
        found, values = _fit(thawed, angles, months, cells, plan)
    else:
        found = {name: np.array(cells[name]) for name in plan.stored}
        kept = np.uint8(MASKING | Flag.STEEP | Flag.FOREST_OR_BUILT)
        found["flags"] = found["flags"] & kept | _bit(Flag.FEW_DATES, np.isnan(found["dry"]))
        found["flags"] &= ~_bit(Flag.WATER, "is_water" in cells)
    if plan.stored is not None or thawed is not series:
        apply_geometry(series, angles, schedule, found, limits)
        values = _composite(series, plan)

    flags = found["flags"]
    for name, flag in (
        ("is_water", Flag.WATER),
        ("is_steep", Flag.STEEP),
        ("is_covered", Flag.FOREST_OR_BUILT),
    ):
        flags |= _bit(flag, cells.get(name, False))
    masked = (flags & np.uint8(MASKING) > 0) & (not plan.keep_masked)
    gain = 100 / (found["wet"] - found["dry"])
    if plan.date_flags:
        found["date_flags"] = _date_flags((values - found["dry"]) * gain, frozen, plan)
    keep, margin = np.where(masked, _NAN, np.float32(1)), np.float32(limits.out_of_range)
    scaled, far = kernels.scale_to_saturation(values, found["dry"], gain, keep, margin)
    often = (far > 1) & (far > limits.out_of_range_share * scaled)
    flags |= _bit(Flag.OUT_OF_RANGE, often & ~masked)
    flags |= _bit(Flag.FROZEN, frozen is not None and frozen.any(axis=0))
    for name in plan.corrections:
        found[name] = np.where(np.isnan(found["dry"]), _NAN, found[name])
    return found | {"saturation": values, "flags": flags * covered, "observations": observations}


def _bit(flag: Flag, where: np.ndarray | np.bool_ | bool) -> np.ndarray:
    return np.multiply(where, np.uint8(flag), dtype=np.uint8)


def _without_frost(
    series: np.ndarray, cells: Block, plan: Plan
) -> tuple[np.ndarray, np.ndarray | None]:
    """The series to fit references on, and which values were frozen."""
    if (frost := plan.surroundings.frost) is None:
        return series, None
    sites = cells["site"]
    frozen = frost.frozen[:, sites if np.ptp(sites) else sites[:1]] & ~np.isnan(series)
    thawed = series.copy() if plan.keep_masked else series
    np.copyto(thawed, _NAN, where=frozen)
    return thawed, frozen


def _composite(series: np.ndarray, plan: Plan) -> np.ndarray:
    edges = plan.schedule.month_edges
    return series if edges is None else group_medians(series, edges)


def _fit(
    series: np.ndarray, angles: np.ndarray | None, months: np.ndarray, cells: Block, plan: Plan
) -> tuple[Block, np.ndarray]:
    """References, noise and the flags that follow from them; and the series that they scale."""
    schedule, limits = plan.schedule, plan.limits
    dark_limits = np.float32(limits.water_vv), np.float32(limits.water_vv_lowest)
    counts = np.zeros((3, 1, series.shape[1]), np.int16)
    kernels.count_below(series[:, None], *dark_limits, counts)
    dark, darkest, passes = counts[:, 0]
    vh_dark, _, vh_seen = cells["vh_counts"] - cells["vh_counts"][1]
    water = (2 * vh_dark > vh_seen) | ((2 * dark > passes) & (darkest > _DARKEST_SHARE * passes))

    per_pass, share, changes = speckle.pass_speckle(
        series, schedule, plan.neighbours.lag, cells["paired"], cells["pixels"]
    )
    found = fit_geometry(series, angles, schedule, limits, plan.keep_masked)
    values = _composite(series, plan)
    (low, high), steps = percentiles(values, limits.dry_percentile, limits.wet_percentile)
    alone, noise = (
        speckle.composite_speckle(per_pass, schedule, passes, steps, s) for s in (1, share)
    )
    per_point = (high - low) / np.float32(limits.wet_percentile - limits.dry_percentile)

    few = (passes < limits.min_dates) | (steps < FEWEST_STEPS)
    few |= np.bitwise_count(months) < plan.fewest_months
    flat = speckle.within_speckle(high - low, alone, steps, changes, limits)
    return found | {
        "dry": low - np.float32(limits.dry_percentile) * per_point,
        "wet": high + np.float32(100 - limits.wet_percentile) * per_point,
        "noise": np.where(per_point > 0, noise / per_point, _NAN),
        "flags": _bit(Flag.WATER, water & ("is_water" not in cells))
        | _bit(Flag.FEW_DATES, few)
        | _bit(Flag.LOW_SENSITIVITY, flat & ~few),
    }, values


def _date_flags(unclipped: np.ndarray, frozen: np.ndarray | None, plan: Plan) -> np.ndarray:
    flags = _bit(Flag.OUT_OF_RANGE, np.abs(unclipped - 50) > 50 + plan.limits.out_of_range)
    if frozen is not None:
        edges = plan.schedule.month_edges
        flags |= _bit(
            Flag.FROZEN, frozen if edges is None else np.logical_or.reduceat(frozen, edges[:-1])
        )
    return flags

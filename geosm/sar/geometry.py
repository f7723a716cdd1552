"""Bringing all passes to one viewing geometry: the reference angle, then each track's offset."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from geosm.core.blocks import Block
from geosm.sar import kernels
from geosm.sar.schedule import FEWEST_SHARED, Schedule
from geosm.sar.settings import Thresholds


def fit_geometry(
    series: np.ndarray,
    angles: np.ndarray | None,
    schedule: Schedule,
    limits: Thresholds,
    keep_masked: bool,
) -> Block:
    """Correct `series` in place, and return the corrections.

    Where a track's offset cannot be found it is NaN, and so are the track's values.
    """
    found: Block = {}
    if angles is not None:
        found = _fit_angles(series, angles, schedule, limits)
        _remove_angles(series, angles, schedule, found, limits)
    unknown = np.float32(0 if keep_masked else np.nan)
    aligned = np.zeros(series.shape[1], bool)  # cells where an earlier track has set the level
    for track in schedule.tracks if len(schedule.tracks) > 1 else ():
        own, own_count = kernels.sum_dates(series, track.own_shared)
        others, others_count = kernels.sum_dates(series, track.others_shared)
        enough = np.minimum(own_count, others_count) >= FEWEST_SHARED
        offset = np.where(enough, own / own_count - others / others_count, unknown)
        if not aligned.all():
            first = ~aligned & (kernels.sum_dates(series, track.dates)[1] >= FEWEST_SHARED)
            offset[first] = 0
            aligned |= first
        if offset.any():
            kernels.subtract_on_dates(series, track.dates, offset)
        found[f"track_offset_{track.number}"] = offset
    return found


def apply_geometry(
    series: np.ndarray,
    angles: np.ndarray | None,
    schedule: Schedule,
    corrections: Mapping[str, np.ndarray],
    limits: Thresholds,
) -> None:
    """Correct `series` in place as `fit_geometry` did for the record."""
    if "angle_slope" in corrections:
        angles = np.zeros(series.shape, np.int16) if angles is None else angles
        _remove_angles(series, angles, schedule, corrections, limits)
    for track in schedule.tracks:
        if (name := f"track_offset_{track.number}") in corrections:
            kernels.subtract_on_dates(series, track.dates, corrections[name])


def _fit_angles(
    series: np.ndarray, angles: np.ndarray, schedule: Schedule, limits: Thresholds
) -> Block:
    reference = np.float32(limits.reference_angle)
    found: Block = {}
    totals = np.zeros((5, series.shape[1]))
    for track in schedule.tracks:
        moments = kernels.angle_moments(series, angles, track.dates, reference)
        found[f"track_angle_{track.number}"] = moments[1] / moments[0] + reference
        totals += moments
    angle, squared_angle, backscatter, product = totals[1:] / totals[0]
    variance = squared_angle - angle**2
    slope = (product - angle * backscatter) / variance
    varied = variance >= limits.least_angle_spread**2
    return found | {"angle_slope": np.where(varied, slope, 0).astype(np.float32)}


def _remove_angles(
    series: np.ndarray,
    angles: np.ndarray,
    schedule: Schedule,
    corrections: Mapping[str, np.ndarray],
    limits: Thresholds,
) -> None:
    reference, slope = np.float32(limits.reference_angle), corrections["angle_slope"]
    if not slope.any():
        return
    for track in schedule.tracks:
        # A pass without angles has its track's; a track without any is left to its offset.
        usual = corrections[f"track_angle_{track.number}"]
        usual = np.where(np.isnan(usual), reference, usual)
        kernels.remove_angle(series, angles, track.dates, slope, usual, reference)

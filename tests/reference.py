"""The method in plain NumPy and float64, written from its description."""

import warnings

import numpy as np


def coarsen(values, factor):
    dates, height, width = values.shape
    gaps = ((0, 0), (0, -height % factor), (0, -width % factor))
    padded = np.pad(values.astype(float), gaps, constant_values=np.nan)
    blocks = padded.reshape(dates, padded.shape[1] // factor, factor, -1, factor)
    with warnings.catch_warnings(action="ignore"):
        return np.nanmean(blocks, axis=(2, 4))


def coarsen_decibels(values, factor):
    return 10 * np.log10(coarsen(10 ** (values.astype(float) / 10), factor))


def saturation(vv, times, factor=1, angle=None, tracks=None, monthly=False):
    """Saturation, dry and wet. Tracks, if given, are two that span the same period."""
    with warnings.catch_warnings(action="ignore"):
        vv = coarsen_decibels(vv, factor)
        if angle is not None:
            angle = np.where(np.isnan(vv), np.nan, coarsen(angle, factor))
            spread = angle - np.nanmean(angle, axis=0)
            variance = np.nanmean(spread**2, axis=0)
            slope = np.where(variance >= 1, np.nanmean(spread * vv, axis=0) / variance, 0)
            vv = vv - slope * (angle - 40)
        if tracks is not None:
            first, second = (vv[tracks == track] for track in np.unique(tracks))
            enough = np.minimum(np.isfinite(first).sum(0), np.isfinite(second).sum(0)) >= 4
            offset = np.nanmean(second, axis=0) - np.nanmean(first, axis=0)
            vv[tracks == tracks.max()] -= np.where(enough, offset, 0)
        if monthly:
            months = np.asarray(times, "M8[M]")
            vv = np.stack(
                [np.nanmedian(vv[months == month], axis=0) for month in np.unique(months)]
            )
        low, high = np.nanpercentile(vv, [10, 90], axis=0)
        dry, wet = low - (high - low) / 8, high + (high - low) / 8
        return np.clip(100 * (vv - dry) / (wet - dry), 0, 100), dry, wet

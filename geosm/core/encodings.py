"""Features that follow from a date or a position alone."""

from __future__ import annotations

import numpy as np

from geosm.core.periods import calendar_months

CALENDAR = ("month", "month_sin", "month_cos")
POSITION = ("gx", "gy", "gz")


def calendar_features(times: np.ndarray) -> dict[str, np.ndarray]:
    """The month, and its place on a circle, where December lies beside January."""
    months = np.where(np.isnat(times), np.nan, calendar_months(times))
    return month_features(months)


def month_features(months: np.ndarray) -> dict[str, np.ndarray]:
    turn = months * (np.pi / 6)
    # Rounded, or trees would tell months of equal sine apart by its last bit.
    circle = np.round([np.sin(turn), np.cos(turn)], 12)
    return dict(zip(CALENDAR, np.array([months, *circle], "f4"), strict=True))


def position_features(longitude: np.ndarray, latitude: np.ndarray) -> dict[str, np.ndarray]:
    return dict(zip(POSITION, on_sphere(longitude, latitude).astype(np.float32), strict=True))


def on_sphere(longitude: np.ndarray, latitude: np.ndarray) -> np.ndarray:
    """The three axes of a sphere of radius 1."""
    east, north = np.radians(longitude), np.radians(latitude)
    return np.array([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])

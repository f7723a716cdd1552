"""Daily weather, and the topsoil's wetting and drying under it."""

from __future__ import annotations

import numpy as np
import pandas as pd

_RAIN_TO_FILL = 22.0  # mm that closes 63 % of the gap to saturation


def daily_weather(days: pd.DatetimeIndex, rng: np.random.Generator) -> pd.DataFrame:
    """A temperate climate with wet winters and a few frosts: rain in mm, temperature in °C."""
    summer = warmth(days)
    spells = pd.Series(rng.normal(size=len(days))).ewm(halflife=3).mean().to_numpy()
    rains = rng.random(len(days)) < 0.3 - 0.14 * summer + 0.4 * spells
    cold_spells = pd.Series(rng.normal(size=len(days))).ewm(halflife=2).mean().to_numpy()
    columns = {
        "rain": rains * rng.gamma(0.9, 9, len(days)),
        "temperature": 11 + 9 * summer + 7 * cold_spells,
    }
    return pd.DataFrame(columns, days.rename("date")).round(1)


def warmth(days: pd.DatetimeIndex) -> np.ndarray:
    """-1 in mid-January and 1 in mid-July."""
    return -np.cos(2 * np.pi * (days.day_of_year.to_numpy() - 15) / 365.25)


def topsoil_saturation(weather: pd.DataFrame, drying_days: float) -> np.ndarray:
    """A bucket from 0 to 1 that rain fills and that dries faster when it is warm."""
    level, levels = 0.7, []
    for rain, temperature in zip(weather["rain"], weather["temperature"], strict=True):
        level *= np.exp(-(0.3 + max(temperature, 0) / 14) / drying_days)
        level = 1 - (1 - level) * np.exp(-rain / _RAIN_TO_FILL)
        levels.append(level)
    return np.array(levels, np.float32)

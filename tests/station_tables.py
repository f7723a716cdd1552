"""Simulated networks of stations, whose truth is known."""

import numpy as np
import pandas as pd

FEATURES = ["vv", "ndvi", "sand"]


def network(stations=10, days=40, offsets=0.01, seed=0):
    """Moisture follows vv, less so under plants. `offsets` is what no feature explains."""
    rng = np.random.default_rng(seed)
    site, rows = np.arange(stations).repeat(days), stations * days
    vv, ndvi = rng.uniform(-16, -8, rows), rng.uniform(0.1, 0.9, rows)
    sand = rng.uniform(0.1, 0.8, stations)[site]
    moisture = 0.3 + 0.035 * (vv + 12) * (1 - ndvi) - 0.1 * sand
    moisture += offsets * rng.normal(size=stations)[site] + rng.normal(0, 0.01, rows)
    return pd.DataFrame(
        {
            "station": [f"S{number}" for number in site],
            "date": np.tile(pd.date_range("2021-01-13", periods=days, freq="9D"), stations),
            "moisture": moisture.clip(0.01).round(4),
            "vv": vv.round(2),
            "ndvi": ndvi.round(3),
            "sand": sand.round(3),
        }
    )

"""How well predictions agree with what was observed."""

from __future__ import annotations

import numpy as np
import pandas as pd

METRICS = ("n", "r2", "r", "rmse", "ubrmse", "mae", "bias")
_ROUNDING = 1e-12  # of a mean's square: any variance below that is none


def scores_by(labels: np.ndarray, observed: np.ndarray, predicted: np.ndarray) -> pd.DataFrame:
    """`METRICS` for each label. Bias is predicted less observed; what is undefined is NaN."""
    codes, names = pd.factorize(labels, sort=True)
    known = codes >= 0
    codes, observed, predicted = codes[known], observed[known], predicted[known]
    counts = np.bincount(codes)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(codes, values) / counts

    def spread(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        level = mean(values)
        variance = mean((anomalies := values - level[codes]) ** 2)
        return anomalies, np.where(variance > _ROUNDING * level**2, variance, np.nan)

    errors = predicted - observed
    bias, squared = mean(errors), mean(errors**2)
    (seen, seen_variance), (said, said_variance) = spread(observed), spread(predicted)
    r = mean(seen * said) / np.sqrt(seen_variance * said_variance)
    columns = (
        counts,
        1 - squared / seen_variance,
        np.where(counts > 2, r, np.nan),
        np.sqrt(squared),
        np.sqrt(mean((errors - bias[codes]) ** 2)),
        mean(np.abs(errors)),
        bias,
    )
    return pd.DataFrame(dict(zip(METRICS, columns, strict=True)), names)


def scores_of(
    observed: np.ndarray, predicted: np.ndarray, groups: np.ndarray | None = None
) -> dict[str, float]:
    """With `groups`, also `r_within`: the correlation that is left without each group's mean."""
    found = scores_by(np.zeros(len(observed), int), observed, predicted).iloc[0].to_dict()
    if groups is not None:
        pair = pd.DataFrame({"observed": observed, "predicted": predicted})
        anomalies = (pair - pair.groupby(groups).transform("mean")).to_numpy()
        varies = (anomalies.var(axis=0) > _ROUNDING * pair.mean().to_numpy() ** 2).all()
        found["r_within"] = np.corrcoef(anomalies.T)[0, 1] if varies else np.nan
    return found

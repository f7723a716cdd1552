"""SHAP values: how far each feature moves a prediction from the average one."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping
from functools import partial
from uuid import uuid4

import numpy as np
import pandas as pd
from dask.task_spec import Task

from geosm.core.executor import Executor
from geosm.core.extras import import_extra
from geosm.models.examples import Examples
from geosm.models.features import owners
from geosm.models.model import Model
from geosm.models.predictors import Blend, Linear, Predictor
from geosm.models.trees import Trees
from geosm.models.trees.thresholds import rounded_down

_ROWS, _BACKGROUND_ROWS = 150, 24
_MOST_TREE_NODES = 32_000  # the tree explainer numbers nodes in 16 bits
_GLOBAL_RANDOM = threading.Lock()  # the kernel explainer draws from NumPy's global generator


def shap_values(
    models: Mapping[str, Model], examples: Examples, executor: Executor, seed: int
) -> dict[str, pd.DataFrame]:
    """For some rows, against one background. A stack's are the weighted sum of its learners'."""
    rng = np.random.default_rng(seed)
    rows, typical = (
        np.sort(rng.permutation(len(examples.y))[:n]) for n in (_ROWS, _BACKGROUND_ROWS)
    )
    x, background = examples.x[rows].astype(float), examples.x[typical].astype(float)
    parts = {name: list(_weighted(model.predictor, 1)) for name, model in models.items()}
    keys = {part: f"shap-{uuid4().hex}" for found in parts.values() for part, _ in found}
    tasks = [
        Task(key, partial(_explained, part, x, background, seed)) for part, key in keys.items()
    ]
    values: dict[str, np.ndarray] = {}
    executor.run({}, tasks, values.__setitem__)
    to_features = np.eye(len(examples.features))[owners(examples.features)]
    return {
        name: pd.DataFrame(
            sum(weight * values[keys[part]] for part, weight in found) @ to_features,
            examples.rows.index[rows],
            models[name].features,
        )
        for name, found in parts.items()
    }


def _weighted(predictor: Predictor, weight: float) -> Iterator[tuple[Predictor, float]]:
    if not (isinstance(predictor, Blend) and isinstance(predictor.combiner, Linear)):
        yield predictor, weight
        return
    for part, share in zip(predictor.parts, predictor.combiner.weights, strict=True):
        yield from _weighted(part, weight * share)


def _explained(part: Predictor, x: np.ndarray, background: np.ndarray, seed: int) -> np.ndarray:
    if isinstance(part, Linear):
        return (x - background.mean(axis=0)) * part.weights
    shap = import_extra("shap", "tuning", "Explaining with SHAP")
    if isinstance(part, Trees) and part.link == "identity" and (described := _tree_lists(part)):
        model = {"trees": described, "base_offset": part.base, "input_dtype": np.float32}
        explainer = shap.TreeExplainer(model, background, feature_perturbation="interventional")
        return explainer.shap_values(x, check_additivity=False)
    with _GLOBAL_RANDOM:
        state = np.random.get_state()  # noqa: NPY002
        np.random.seed(seed)  # noqa: NPY002
        try:
            explainer = shap.KernelExplainer(part.predict, background)
            draws = 2 * x.shape[1] + 96
            return explainer.shap_values(x, nsamples=draws, l1_reg=False, silent=True)
        finally:
            np.random.set_state(state)  # noqa: NPY002


def _tree_lists(trees: Trees) -> list[dict[str, np.ndarray]] | None:
    """As the shap package takes them, or None if one is too large for it."""
    splits = np.diff(trees.split_starts)
    if 2 * splits.max(initial=0) > _MOST_TREE_NODES:
        return None
    described = []
    for tree, (first, count) in enumerate(zip(trees.split_starts, splits, strict=False)):
        own, first_leaf = slice(first, first + count), first + tree
        links = trees.children[own]
        links = np.where(links < 0, count + ~links - first_leaf, links - first)
        ends = np.full(count + 1, -1)
        left, right = (np.concatenate([side, ends]) for side in links.T)
        leaves = trees.leaves[first_leaf : first_leaf + count + 1]
        described.append(
            {
                "children_left": left,
                "children_right": right,
                "children_default": left,
                "features": np.concatenate([trees.feature[own], ends]),
                "thresholds": np.concatenate([rounded_down(trees.threshold[own]), ends]),
                "values": np.concatenate([np.zeros(count), leaves])[:, None],
                "node_sample_weight": np.ones(len(left)),
            }
        )
    return described

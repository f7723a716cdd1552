"""Each library's fitted trees as `Trees`, with its own rules of comparison kept exactly."""

from __future__ import annotations

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from geosm.models.trees import Nodes, Trees, rounded_down

_LIGHTGBM_ZERO = float(np.float32(1e-35))  # anything smaller is read as 0
_CATEGORICAL, _DEFAULT_LEFT, _MISSING_SHIFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 2, 1, 2
_PLAIN_LIGHTGBM = {"regression", "regression_l1", "huber", "fair", "quantile", "mape", "custom"}
_PLAIN_XGBOOST = {"squarederror", "squaredlogerror", "pseudohubererror", "absoluteerror"}


class Inexpressible(Exception):
    """The model does something that geosm's own forms cannot."""


def _refuse(condition: object, what: str) -> None:
    if condition:
        raise Inexpressible(what)


def _after_rounding(thresholds: np.ndarray) -> np.ndarray:
    """The largest float64 that is at most each threshold once it is rounded to float32."""
    with np.errstate(over="ignore"):
        below = rounded_down(thresholds)
        above = np.nextafter(below, np.float32("inf"))
        # Rounding overflows halfway to 2¹²⁸, as if that were the next float32.
        ends = np.clip(np.array([below, above], float), -(2.0**128), 2.0**128)
        middle = ends.mean(axis=0)
        middle = np.where(middle.astype(np.float32) > below, np.nextafter(middle, -np.inf), middle)
    return np.where(below == np.inf, np.inf, middle)


def from_forest(model: Any) -> Trees:
    """scikit-learn's tree, random forest or extra trees."""
    members = getattr(model, "estimators_", [model])
    _refuse(model.n_outputs_ != 1, "several outputs")
    trees = [_sklearn_nodes(member.tree_, 1 / len(members)) for member in members]
    return Trees.of(model.n_features_in_, trees)


def _sklearn_nodes(tree: Any, weight: float) -> Nodes:
    return Nodes(
        tree.children_left,
        tree.children_right,
        tree.feature,
        _after_rounding(tree.threshold),
        tree.missing_go_to_left,
        weight * tree.value[:, 0, 0],
    )


def from_lightgbm(model: Any) -> Trees:
    # `dump_model` is many times slower than this text.
    text = getattr(model, "booster_", model).model_to_string().partition("\nend of trees")[0]
    head, *blocks = (
        dict(line.partition("=")[::2] for line in block.splitlines())
        for block in text.split("\nTree=")
    )
    objective = head.get("objective", "custom")
    _refuse(objective not in _PLAIN_LIGHTGBM, f"the objective {objective}")
    _refuse(head["num_tree_per_iteration"] != "1", "several outputs")
    weight = 1 / len(blocks) if "average_output" in head else 1
    trees = [_lightgbm_nodes(block, weight) for block in blocks]
    return Trees.of(int(head["max_feature_idx"]) + 1, trees)


def _lightgbm_nodes(block: dict[str, str], weight: float) -> Nodes:
    def numbers(name: str, dtype: type) -> np.ndarray:
        return np.fromstring(block[name], dtype, sep=" ")

    kinds, threshold = numbers("decision_type", int), numbers("threshold", float)
    missing, leaves = kinds >> _MISSING_SHIFT, numbers("leaf_value", float)
    _refuse(block.get("is_linear") == "1", "linear leaves")
    _refuse((kinds & _CATEGORICAL).any(), "categorical splits")
    _refuse((missing == _ZERO_IS_MISSING).any(), "zero as missing")
    missing_left = np.where(missing == _NAN_IS_MISSING, kinds & _DEFAULT_LEFT, threshold >= 0)
    around_zero = np.where(threshold < 0, np.nextafter(-_LIGHTGBM_ZERO, -1), _LIGHTGBM_ZERO)
    threshold = np.where(np.abs(threshold) <= _LIGHTGBM_ZERO, around_zero, threshold)
    left, right = (
        np.where(links < 0, len(kinds) + ~links, links)
        for links in (numbers("left_child", int), numbers("right_child", int))
    )
    splits = left, right, numbers("split_feature", int), threshold, missing_left
    columns = [np.concatenate([array, np.full(len(leaves), -1)]) for array in splits]
    columns.append(np.concatenate([np.zeros(len(kinds)), weight * leaves]))
    return Nodes(*columns)


def from_xgboost(model: Any) -> Trees:
    learner = json.loads(model.get_booster().save_raw("json"))["learner"]
    facts, booster = learner["learner_model_param"], learner["gradient_booster"]
    objective = learner["objective"]["name"]
    _refuse(objective.removeprefix("reg:") not in _PLAIN_XGBOOST, f"the objective {objective}")
    _refuse(booster["name"] != "gbtree", f"the booster {booster['name']}")
    _refuse(facts["num_target"] != "1", "several outputs")
    _refuse(not np.isnan(model.missing), "a number as missing")
    trees = booster["model"]["trees"]
    if best := learner["attributes"].get("best_iteration"):
        trees = trees[: booster["model"]["iteration_indptr"][int(best) + 1]]
    base = float(np.float32(facts["base_score"].strip("[]")))
    return Trees.of(int(facts["num_feature"]), list(map(_xgboost_nodes, trees)), base)


def _xgboost_nodes(tree: dict[str, Any]) -> Nodes:
    _refuse(any(tree["split_type"]), "categorical splits")
    conditions = np.array(tree["split_conditions"], np.float32)  # a leaf's value, at a leaf
    return Nodes(
        np.array(tree["left_children"]),
        np.array(tree["right_children"]),
        np.array(tree["split_indices"]),
        _after_rounding(np.nextafter(conditions, np.float32("-inf"))),  # its rule is <
        np.array(tree["default_left"]),
        conditions,
    )


def from_catboost(model: Any) -> Trees:
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(str(path := Path(folder, "model.json")), "json")
        content = json.loads(path.read_bytes())
    loss = model.get_all_params()["loss_function"].partition(":")[0]
    _refuse(loss in ("Poisson", "Tweedie"), f"the loss {loss}")
    _refuse(set(content["features_info"]) != {"float_features"}, "features that are no numbers")
    _refuse("oblivious_trees" not in content, "trees that are not symmetric")
    scale, biases = content["scale_and_bias"]
    _refuse(len(biases) > 1, "several outputs")
    features = content["features_info"]["float_features"]
    missing_left = np.array([one["nan_value_treatment"] != "AsTrue" for one in features])
    trees = [_catboost_nodes(tree, missing_left, scale) for tree in content["oblivious_trees"]]
    return Trees.of(len(features), trees, sum(biases))


def _catboost_nodes(tree: dict[str, Any], missing_left: np.ndarray, scale: float) -> Nodes:
    """A full tree, level by level. The last split sets the highest bit of a leaf's number."""
    splits = (tree["splits"] or [])[::-1]
    inner = 2 ** len(splits) - 1
    widths = 2 ** np.arange(len(splits) + 1)
    features = np.repeat([*(split["float_feature_index"] for split in splits), 0], widths)
    borders = np.array([*(split["border"] for split in splits), 0], np.float32)
    nodes = np.arange(2 * inner + 1)
    left, right = (np.where(nodes < inner, 2 * nodes + side, -1) for side in (1, 2))
    values = np.concatenate([np.zeros(inner), scale * np.array(tree["leaf_values"])])
    thresholds = np.repeat(_after_rounding(borders), widths)
    return Nodes(left, right, features, thresholds, missing_left[features], values)

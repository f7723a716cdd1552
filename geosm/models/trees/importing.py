"""Each library's fitted trees as `Trees`, with its own rules of comparison kept exactly."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import from_json
from scipy.special import logit

from geosm.models.trees.form import Nodes, Trees

_LIGHTGBM_ZERO = float(np.float32(1e-35))  # anything smaller is read as 0
_CATEGORICAL, _DEFAULT_LEFT, _MISSING_SHIFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 2, 1, 2
_LIGHTGBM_LINKS = {
    **dict.fromkeys(
        ["regression", "regression_l1", "huber", "fair", "quantile", "mape", "custom"], "identity"
    ),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), "exp"),
    "cross_entropy": "logistic",
}
_XGBOOST_LINKS = {
    **dict.fromkeys(("squarederror", "squaredlogerror", "pseudohubererror"), "identity"),
    **dict.fromkeys(("absoluteerror", "quantileerror"), "identity"),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), "exp"),
    "logistic": "logistic",
}


class Inexpressible(Exception):
    """The model does something that geosm's own forms cannot."""


def _refuse(condition: object, what: str) -> None:
    if condition:
        raise Inexpressible(what)


def from_forest(model: Any) -> Trees:
    """scikit-learn's tree, random forest or extra trees."""
    members = getattr(model, "estimators_", [model])
    _refuse(model.n_outputs_ != 1, "several outputs")
    trees = [_sklearn_nodes(member.tree_, 1 / len(members)) for member in members]
    return Trees.of(model.n_features_in_, trees, rounds=True)


def from_boosting(model: Any) -> Trees:
    """scikit-learn's gradient boosting."""
    constant = isinstance(model.init_, str) or type(model.init_).__name__ == "DummyRegressor"
    _refuse(not constant, "a model as its start")
    trees = [_sklearn_nodes(tree.tree_, model.learning_rate) for tree in model.estimators_[:, 0]]
    base = np.ravel(getattr(model.init_, "constant_", 0))[0]
    return Trees.of(model.n_features_in_, trees, base, rounds=True)


def from_histogram_boosting(model: Any) -> Trees:
    """scikit-learn has no public view of these trees."""
    _refuse(model.is_categorical_ is not None, "categorical features")
    _refuse(not isinstance(model.loss, str), "a loss of its own")
    trees = []
    for (predictor,) in model._predictors:
        nodes = predictor.nodes
        left, right = (
            np.where(nodes["is_leaf"], -1, nodes[s].astype(int)) for s in ("left", "right")
        )
        rule = nodes["feature_idx"], nodes["num_threshold"], nodes["missing_go_to_left"]
        trees.append(Nodes(left, right, *rule, nodes["value"]))
    link = "exp" if model.loss in ("poisson", "gamma") else "identity"
    return Trees.of(model.n_features_in_, trees, model._baseline_prediction.item(), link)


def _sklearn_nodes(tree: Any, weight: float) -> Nodes:
    return Nodes(
        tree.children_left,
        tree.children_right,
        tree.feature,
        tree.threshold,
        tree.missing_go_to_left,
        weight * tree.value[:, 0, 0],
    )


def from_lightgbm(model: Any) -> Trees:
    booster = getattr(model, "booster_", model)
    _refuse(booster.pandas_categorical, "categorical features")
    # `dump_model` is many times slower than this text.
    text = booster.model_to_string().partition("\nend of trees")[0]
    head, *blocks = (
        dict(line.partition("=")[::2] for line in block.splitlines())
        for block in text.split("\nTree=")
    )
    objective, *options = head.get("objective", "custom").split()
    _refuse(objective not in _LIGHTGBM_LINKS, f"the objective {objective}")
    _refuse(head["num_tree_per_iteration"] != "1", "several outputs")
    weight = 1 / len(blocks) if "average_output" in head else 1
    trees = [_lightgbm_nodes(block, weight) for block in blocks]
    link = "square" if "sqrt" in options else _LIGHTGBM_LINKS[objective]
    return Trees.of(int(head["max_feature_idx"]) + 1, trees, link=link)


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
    is_wrapped = hasattr(model, "get_booster")
    learner = from_json((model.get_booster() if is_wrapped else model).save_raw("json"))["learner"]
    facts, booster = learner["learner_model_param"], learner["gradient_booster"]
    objective = learner["objective"]["name"]
    link = _XGBOOST_LINKS.get(objective.partition(":")[2], "")
    _refuse(not link, f"the objective {objective}")
    _refuse(booster["name"] != "gbtree", f"the booster {booster['name']}")
    _refuse("c" in learner["feature_types"], "categorical features")
    _refuse(facts["num_target"] != "1", "several outputs")
    _refuse(is_wrapped and not np.isnan(model.missing), "a number as missing")
    trees = booster["model"]["trees"]
    # After early stopping, only the estimator leaves out the later trees.
    if is_wrapped and (best := learner["attributes"].get("best_iteration")):
        trees = trees[: booster["model"]["iteration_indptr"][int(best) + 1]]
    base = float(np.float32(facts["base_score"].strip("[]")))
    base = {"exp": np.log, "logistic": logit}.get(link, float)(base)
    nodes = list(map(_xgboost_nodes, trees))
    return Trees.of(int(facts["num_feature"]), nodes, base, link, rounds=True)


def _xgboost_nodes(tree: dict[str, Any]) -> Nodes:
    _refuse(any(tree["split_type"]), "categorical splits")
    conditions = np.array(tree["split_conditions"], np.float32)  # a leaf's value, at a leaf
    return Nodes(
        np.array(tree["left_children"]),
        np.array(tree["right_children"]),
        np.array(tree["split_indices"]),
        np.nextafter(conditions, np.float32("-inf")),  # its rule is <
        np.array(tree["default_left"]),
        conditions,
    )


def from_catboost(model: Any) -> Trees:
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(str(path := Path(folder, "model.json")), "json")
        content = from_json(path.read_bytes())
    loss = model.get_all_params().get("loss_function", "RMSE").partition(":")[0]
    _refuse(set(content["features_info"]) != {"float_features"}, "features that are no numbers")
    scale, biases = content["scale_and_bias"]
    _refuse(len(biases) > 1, "several outputs")
    features = content["features_info"]["float_features"]
    missing_left = np.array([one["nan_value_treatment"] != "AsTrue" for one in features])
    trees = [_symmetric_nodes(tree) for tree in content.get("oblivious_trees", ())]
    trees += [_nested_nodes(tree) for tree in content.get("trees", ())]
    nodes = [
        Nodes(
            left,
            right,
            feature,
            borders.astype(np.float32),
            missing_left[feature],
            scale * value,
        )
        for left, right, feature, borders, value in trees
    ]
    link = "exp" if loss in ("Poisson", "Tweedie") else "identity"
    return Trees.of(len(features), nodes, sum(biases), link, rounds=True)


def _symmetric_nodes(tree: dict[str, Any]) -> tuple[np.ndarray, ...]:
    """A full tree, level by level. The last split sets the highest bit of a leaf's number."""
    splits = (tree["splits"] or [])[::-1]
    inner, widths = 2 ** len(splits) - 1, 2 ** np.arange(len(splits) + 1)
    features, borders = (
        np.repeat([*(split[name] for split in splits), 0], widths)
        for name in ("float_feature_index", "border")
    )
    nodes = np.arange(2 * inner + 1)
    left, right = (np.where(nodes < inner, 2 * nodes + side, -1) for side in (1, 2))
    return left, right, features, borders, np.concatenate([np.zeros(inner), tree["leaf_values"]])


def _nested_nodes(root: dict[str, Any]) -> tuple[np.ndarray, ...]:
    nodes, rows = [root], []
    for node in nodes:  # grows as it goes
        if split := node.get("split"):
            rows.append(
                (len(nodes), len(nodes) + 1, split["float_feature_index"], split["border"], 0)
            )
            nodes += [node["left"], node["right"]]
        else:
            rows.append((-1, -1, 0, 0, node["value"]))
    return tuple(map(np.array, zip(*rows, strict=True)))

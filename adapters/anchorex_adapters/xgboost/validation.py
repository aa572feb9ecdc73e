"""Checks that a model document is safe to load: XGBoost follows the indices in a file without checking them."""

from __future__ import annotations

from typing import Any

import numpy as np

from anchorex_adapters._boosters import Calls, expect_size
from anchorex_adapters.xgboost.learner import (
    Usage,
    count_outputs,
    dart_weights,
    read_learner,
    stored_values,
    tree_model,
)
from anchorex_adapters.xgboost.objectives import gives_classes
from anchorex_plugin.ir.errors import UnsupportedModelError, expect, expect_known
from anchorex_plugin.ir.forest import flatten

_MAX_CODE = 2**24
_MAX_CATEGORY_BITS = 2**33
_NODE_ARRAYS = ("left_children", "right_children", "parents", "split_indices", "split_conditions", "default_left")
_STATISTICS = ("loss_changes", "sum_hessian")


def validate(document: dict[str, Any], installed_version: str) -> None:
    version = [int(part) for part in document["version"]]
    if version[:2] > [int(part) for part in installed_version.split(".")[:2]]:
        raise UnsupportedModelError(
            f"The file was saved by XGBoost {'.'.join(map(str, version))}, which is newer than the installed "
            f"{installed_version}. Upgrade xgboost."
        )
    expect_known(document, ("learner", "version"), "The XGBoost file")
    learner = document["learner"]
    is_regressor, weights = not gives_classes(learner), dart_weights(learner)
    model, n_outputs = tree_model(learner), count_outputs(learner, is_regressor)
    trees, n_columns = model["trees"], int(learner["learner_model_param"]["num_feature"])
    expect(n_columns > 0, "it has no columns")
    for key in "feature_names", "feature_types":
        expect(len(learner.get(key, ())) in (0, n_columns), f"its `{key}` do not match its columns")
    counts = {
        int(model["gbtree_model_param"]["num_trees"]),
        len(model["tree_info"]),
        len(trees if weights is None else weights),
    }
    expect(counts == {len(trees)}, "its counts of trees disagree")
    expect([tree["id"] for tree in trees] == list(range(len(trees))), "its trees are out of order")
    expect(int(model["gbtree_model_param"].get("num_parallel_tree", 1)) > 0, "its rounds have no trees")
    expect(_within(model["tree_info"], 0, n_outputs), "a tree scores an unknown class")
    expect(
        _are_offsets(model.get("iteration_indptr", [0, len(trees)]), len(trees)), "its rounds do not match its trees"
    )
    for tree in trees:
        _validate_tree(tree, n_outputs, n_columns)
    bits = sum(len(tree["categories_nodes"]) * int(max(tree["categories"])) for tree in trees if _has_categories(tree))
    expect_size(bits, _MAX_CATEGORY_BITS, "bits in its sets of categories")
    if "cats" in model:
        _validate_encoders(model["cats"], n_columns)
    flatten(read_learner(learner, Usage("", Calls(np.asarray, None, np.asarray), is_regressor)))


def _validate_tree(tree: dict[str, Any], n_outputs: int, n_columns: int) -> None:
    parameters = tree["tree_param"]
    n_nodes, width = int(parameters["num_nodes"]), int(parameters["size_leaf_vector"])
    expect(all(len(tree[key]) == n_nodes for key in _NODE_ARRAYS), "a tree's arrays differ in length")
    expect(width in (0, 1, n_outputs), "a tree's leaves do not match its classes")
    expect(int(parameters["num_feature"]) <= n_columns, "a tree has more columns than the model")
    expect(_within(tree["parents"][1:], 0, n_nodes), "a node points to a parent that does not exist")
    left, right = np.asarray(tree["left_children"]), np.asarray(tree["right_children"])
    expect(_within(left, -1, n_nodes) and _within(right, -1, n_nodes), "a node points to a child that does not exist")
    if "leaf_weights" in tree:
        expect(width > 1 and len(tree["leaf_weights"]) % width == 0, "a tree's leaves do not match its classes")
        expect(all(len(tree[key]) == n_nodes for key in _STATISTICS), "a tree's arrays differ in length")
        expect(len(tree["base_weights"]) == n_nodes * width, "a tree's arrays differ in length")
        expect(_within(right[left == -1], 0, len(tree["leaf_weights"]) // width), "a leaf has no scores")
    else:
        expect((right[left == -1] == -1).all(), "a leaf has a child")
    expect(n_nodes and tree["parents"][0] in (-1, 2**31 - 1), "a tree has no root")
    # XGBoost finds a right child by adding 1 to the left one.
    expect((right == left + 1)[left != -1].all(), "a node's children are not adjacent")
    expect(_within(tree["default_left"], 0, 2), "a direction for missing values is unknown")

    kinds = tree.get("split_type", np.zeros(n_nodes, int))
    expect(len(kinds) == n_nodes and _within(kinds, 0, 2), "a split is of an unknown type")
    expect(np.array_equal(np.flatnonzero(kinds), tree.get("categories_nodes", ())), "a split lacks its categories")
    if _has_categories(tree):
        starts, sizes = np.asarray(tree["categories_segments"]), np.asarray(tree["categories_sizes"])
        n_listed = len(tree["categories"])
        expect(
            _within(sizes, 1, n_listed + 1) and np.array_equal([*starts, n_listed], np.cumsum([0, *sizes])),
            "a set of categories is out of range",
        )
        expect(_within(tree["categories"], 0, _MAX_CODE), "a category code is out of range")


def _validate_encoders(cats: dict[str, Any], n_columns: int) -> None:
    encoders, fault = cats["enc"], "its stored categories are inconsistent"
    expect(len(encoders) in (0, n_columns), fault)
    sizes = [max(0, len(e["offsets"]) - 1) if "offsets" in e else len(e["values"]) for e in encoders]
    starts = np.cumsum([0, *sizes])
    expect(np.array_equal(cats["feature_segments"], starts if encoders else ()), fault)
    expect(len(cats["sorted_idx"]) == starts[-1], fault)
    for encoder, start, size in zip(encoders, starts, sizes, strict=False):
        expect(sorted(cats["sorted_idx"][start : start + size]) == list(range(size)), fault)
        expect(
            not size or "offsets" not in encoder or _are_offsets(encoder["offsets"], len(stored_values(encoder))), fault
        )


def _has_categories(tree: dict[str, Any]) -> bool:
    return len(tree.get("categories_nodes", ())) > 0


def _within(values: Any, low: int, stop: int) -> bool:
    array = np.asarray(values)
    return not array.size or bool(array.dtype.kind in "biu" and low <= int(array.min()) and int(array.max()) < stop)


def _are_offsets(values: Any, total: int) -> bool:
    return bool(values[0] == 0 and values[-1] == total and _within(np.diff(values), 0, total + 1))

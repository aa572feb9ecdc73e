"""Single trees and the forests that average them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from anchorex_adapters.sklearn.categories import CodeSets, behind_own_encoder
from anchorex_adapters.sklearn.estimators import bare_source, expect_known_fields
from anchorex_plugin.ir.errors import UnsupportedModelError
from anchorex_plugin.ir.floats import FLOAT32_LIMIT, through_float32
from anchorex_plugin.ir.links import Link, over
from anchorex_plugin.ir.source import Decision, Source, Tree

_NODE_FIELDS = frozenset(
    ("left_child", "right_child", "feature", "threshold", "missing_go_to_left", "split_kind", "left_cat_bitset")
) | {"impurity", "n_node_samples", "weighted_n_node_samples"}
_NUMERIC, _BY_BITSET, _BY_HASH = range(3)


def read_tree(model: Any) -> Source:
    """Nothing is added up, so each leaf of a classifier votes for its own label and no tie is left."""
    source = _read_average(model, [model], repeatable=True)
    if not source.classes:
        return source
    (tree,) = source.trees
    return replace(source, trees=[replace(tree, scores=votes(tree.scores), margin=tree.scores[:, -1])], margins=None)


def read_forest(model: Any) -> Source:
    # Threads add the trees up in whichever order they finish. With n_jobs=None, a `parallel_config` can ask for them.
    return _read_average(model, model.estimators_, repeatable=model.n_jobs == 1 or len(model.estimators_) <= 2)


def _read_average(model: Any, members: Sequence[Any], repeatable: bool) -> Source:
    code_sets = None if getattr(model, "is_categorical_", None) is None else CodeSets()
    trees = [cart_tree(member, leaf_values(member), code_sets=code_sets) for member in members]
    source = average_source(model, trees, len(trees), Decision([0.0] * trees[0].scores.shape[1], repeatable=repeatable))
    if code_sets is None:
        return source
    # Its encoder puts the categories first, and it moves them back. Here the trees follow the encoder's order instead.
    place = np.argsort(np.argsort(~model.is_categorical_, kind="stable"))
    return behind_own_encoder(replace(source, trees=[on_columns(tree, place) for tree in trees]), model, code_sets)


def average_source(model: Any, trees: list[Tree], divisor: float, decision: Decision) -> Source:
    """A model whose value or probabilities are the sums of its leaves over `divisor`."""
    score = model.predict_proba if is_classifier(model) else model.predict
    return cart_source(model, trees, decision, Link((over(divisor),)), partial(_times, divisor, score))


def cart_tree(member: Any, scores: np.ndarray, target: int | None = None, code_sets: CodeSets | None = None) -> Tree:
    """A tree of `sklearn.tree`, which casts its input to float32."""
    tree = member.tree_
    nodes, threshold, override = tree.__getstate__()["nodes"], through_float32(tree.threshold), None
    expect_known_fields(nodes, _NODE_FIELDS)
    if (
        "split_kind" in nodes.dtype.names
        and (by_code := (nodes["split_kind"] != _NUMERIC) & (tree.children_left != -1)).any()
    ):
        if code_sets is None or not np.isin(nodes["split_kind"][by_code], (_BY_BITSET, _BY_HASH)).all():
            raise UnsupportedModelError(
                "A tree splits on something other than a number. Categorical splits are supported only in a single "
                "tree, a random forest or extra trees."
            )
        override, threshold[by_code] = np.full(len(nodes), -1), -np.inf
        override[by_code] = [code_sets.number(_left_codes(node, tree._n_categories)) for node in nodes[by_code]]
    splits = tree.children_left, tree.children_right, tree.feature, threshold, tree.missing_go_to_left.astype(bool)
    return Tree(*splits, scores, target, override, walk=partial(_walk, tree) if code_sets is None else None)


def on_columns(tree: Tree, columns: np.ndarray) -> Tree:
    """A tree that was fitted on some of the model's columns."""
    walk = tree.walk and partial(_walk_on, columns, tree.walk)
    return replace(tree, column=columns[np.maximum(tree.column, 0)], walk=walk)


def _walk(tree: Any, rows: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return tree.apply(rows.astype(np.float32))


def _walk_on(columns: np.ndarray, walk: Callable[[np.ndarray], np.ndarray], rows: np.ndarray) -> np.ndarray:
    return walk(rows[:, columns])


def cart_source(
    model: Any, trees: list[Tree], decision: Decision, link: Link | None, margins: Callable[[Any], Any] | None
) -> Source:
    """A model made of such trees."""
    source = bare_source(model, trees, decision, link, margins)
    return replace(source, accepts_missing=get_tags(model).input_tags.allow_nan, limit=FLOAT32_LIMIT)


def leaf_values(member: Any) -> np.ndarray:
    """Nodes by classes: what `predict_proba` gives. For a regressor, one column of what `predict` gives."""
    if member.n_outputs_ > 1:
        raise UnsupportedModelError(f"A model with {member.n_outputs_} outputs is not supported: fit one per output.")
    return member.tree_.value[:, 0]


def votes(fractions: np.ndarray) -> np.ndarray:
    """1 for each node's label, and 0 for the other classes."""
    return (np.arange(fractions.shape[1]) == fractions.argmax(axis=1)[:, None]).astype(float)


def _left_codes(node: np.void, n_categories: np.ndarray) -> np.ndarray:
    """The bitset of the codes that go left. A random split stores a seed, and sends a code left if its hash is odd."""
    if node["split_kind"] == _BY_BITSET:
        return node["left_cat_bitset"].astype("<u4")
    mixed = np.arange(n_categories[node["feature"]], dtype=np.uint32) ^ node["left_cat_bitset"][0]
    mixed = (mixed ^ mixed >> 16) * np.uint32(0x7FEB352D)
    mixed = (mixed ^ mixed >> 15) * np.uint32(0x846CA68B)
    return np.packbits((mixed ^ mixed >> 16) & 1, bitorder="little")


def _times(factor: float, method: Callable[[Any], np.ndarray], rows: Any) -> np.ndarray:
    return factor * method(rows)

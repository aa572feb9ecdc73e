"""The attributes of an ensemble operator as one checked table of nodes."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from anchorex_plugin.ir.errors import UnsupportedModelError, expect, expect_known
from anchorex_plugin.ir.forest import MAX_NODES


class Mode(IntEnum):
    """Numbered as in TreeEnsemble, which has no LEAF."""

    LEQ = 0
    LT = 1
    GTE = 2
    GT = 3
    EQ = 4
    NEQ = 5
    MEMBER = 6
    LEAF = 7


_MODE_OF_NAME = {b"LEAF": int(Mode.LEAF)} | {f"BRANCH_{m.name}".encode(): int(m) for m in Mode if m < Mode.MEMBER}

_NODE_LISTS = (
    "treeids nodeids featureids modes values splits hitrates missing_value_tracks_true truenodeids falsenodeids "
    "trueleafs falseleafs"
)
_KNOWN_ATTRIBUTES = {
    *(f"nodes_{name}" for name in _NODE_LISTS.split()),
    *(f"{kind}_{name}" for kind in ("class", "target") for name in ("treeids", "nodeids", "ids", "weights")),
    *("classlabels_int64s", "classlabels_strings", "base_values", "post_transform", "aggregate_function", "n_targets"),
    *("tree_roots", "leaf_targetids", "leaf_weights", "membership_values"),
}


@dataclass(frozen=True)
class Nodes:
    """Children and roots are positions. A membership test is a chain of EQ nodes that share their true child."""

    roots: np.ndarray
    mode: np.ndarray
    column: np.ndarray
    value: np.ndarray
    true: np.ndarray
    false: np.ndarray
    missing_true: np.ndarray
    weight_node: np.ndarray
    weight_class: np.ndarray
    weight: np.ndarray
    member_columns: list[int]


def read_nodes(operator: str, options: dict[str, Any]) -> Nodes:
    expect_known((name.removesuffix("_as_tensor") for name in options), _KNOWN_ATTRIBUTES, f"The {operator} node")
    if operator == "TreeEnsemble":
        return _ensemble_nodes(options)
    return _listed_nodes(options, "class_" if operator == "TreeEnsembleClassifier" else "target_")


def floats(options: dict[str, Any], name: str) -> np.ndarray:
    """A list of numbers, from either of the two attributes that can hold it."""
    values = np.asarray(options.get(f"{name}_as_tensor", options.get(name, ())), np.float64)
    expect(values.ndim == 1, f"{name} is not a list")
    return values


def _listed_nodes(options: dict[str, Any], weights: str) -> Nodes:
    tree, ids, column, true, false = _lists(options, "nodes_", "treeids nodeids featureids truenodeids falsenodeids")
    weight_tree, weight_id, weight_class = _lists(options, weights, "treeids nodeids ids")
    mode = np.array([_MODE_OF_NAME.get(name, -1) for name in options["nodes_modes"]])
    value, weight = floats(options, "nodes_values"), floats(options, f"{weights}weights")
    expect(len(mode) == len(value) == len(tree) and len(weight) == len(weight_id), "its lists differ in length")
    expect((mode >= 0).all(), "a node has an unknown mode")
    # onnxruntime starts a tree wherever the tree id changes.
    roots = np.flatnonzero(np.append(True, tree[1:] != tree[:-1]))
    expect(len(np.unique(tree[roots])) == len(roots), "the nodes of a tree are not listed together")
    keys = _keys(tree, ids)
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    expect((keys[1:] != keys[:-1]).all(), "two nodes share an id")

    def find(trees: np.ndarray, wanted_ids: np.ndarray) -> np.ndarray:
        wanted = _keys(trees, wanted_ids)
        found = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        expect((keys[found] == wanted).all(), "it refers to a node that does not exist")
        return order[found]

    true, false = (find(tree, np.where(mode == Mode.LEAF, ids, child)) for child in (true, false))
    missing_true = _missing_true(options, len(mode))
    return Nodes(
        roots, mode, column, value, true, false, missing_true, find(weight_tree, weight_id), weight_class, weight, []
    )


def _ensemble_nodes(options: dict[str, Any]) -> Nodes:
    """The branches keep their positions. Then comes a leaf for each mention of one, then the links of chains."""
    names = "modes featureids truenodeids falsenodeids trueleafs falseleafs"
    mode, column, true, false, true_leaf, false_leaf = _lists(options, "nodes_", names)
    (roots,), (target,) = _lists(options, "tree_", "roots"), _lists(options, "leaf_", "targetids")
    value, weight, n = floats(options, "nodes_splits"), floats(options, "leaf_weights"), len(mode)
    expect(len(value) == n and len(weight) == len(target), "its lists differ in length")
    expect(((mode >= 0) & (mode <= Mode.MEMBER)).all(), "a node has an unknown mode")
    child, is_leaf = np.concatenate([true, false]), np.concatenate([true_leaf, false_leaf]) != 0
    exists = (child >= 0) & (child < np.where(is_leaf, len(weight), n))
    expect(exists.all() and ((roots >= 0) & (roots < n)).all(), "it refers to a node that does not exist")
    stumps = roots[((true == false) & is_leaf[:n] & is_leaf[n:])[roots]]
    if (true[stumps] != stumps).any():
        raise UnsupportedModelError("onnxruntime misreads a one-leaf tree whose leaf and root differ in position.")

    leaves = child[is_leaf]
    child[is_leaf] = leaf_nodes = n + np.arange(len(leaves))
    heads = np.flatnonzero(mode == Mode.MEMBER)
    sets = _member_sets(options, len(heads))
    copied = np.concatenate([np.arange(n), 0 * leaves, np.repeat(heads, [len(s) - 1 for s in sets]).astype(np.intp)])
    member_columns = np.unique(column[heads]).tolist()
    missing_true = _missing_true(options, n)[copied]
    mode, column, value, true, false = (part[copied] for part in (mode, column, value, child[:n], child[n:]))
    mode[mode == Mode.MEMBER], mode[leaf_nodes] = Mode.EQ, Mode.LEAF
    end = n + len(leaves)
    for head, members in zip(heads, sets, strict=True):
        chain = np.append(head, np.arange(end, end := end + len(members) - 1))
        value[chain], false[chain[:-1]] = members, chain[1:]
    return Nodes(
        roots,
        mode,
        column,
        value,
        true,
        false,
        missing_true,
        leaf_nodes,
        target[leaves],
        weight[leaves],
        member_columns,
    )


def _member_sets(options: dict[str, Any], count: int) -> list[np.ndarray]:
    values = floats(options, "membership_values")
    ends = np.isnan(values)
    sets = [part[~np.isnan(part)] for part in np.split(values, np.flatnonzero(ends) + 1)][:count]
    expect(len(sets) == count and all(map(len, sets)), "a BRANCH_MEMBER node has no members")
    if ((values != np.floor(values)) | (values < 0) | (values >= 2**24))[~ends].any():
        raise UnsupportedModelError("The members of a BRANCH_MEMBER node must be whole numbers from 0 to 2^24 - 1.")
    return sets


def _lists(options: dict[str, Any], prefix: str, names: str) -> list[np.ndarray]:
    lists = [np.asarray(options[prefix + name], np.int64) for name in names.split()]
    expect(lists[0].size > 0, f"its {prefix}* lists are empty")
    expect(all(part.shape == (lists[0].size,) for part in lists), "its lists differ in length")
    if lists[0].size > MAX_NODES:
        raise UnsupportedModelError(f"The {prefix}* lists have {lists[0].size:,} entries; the limit is {MAX_NODES:,}.")
    return lists


def _keys(trees: np.ndarray, ids: np.ndarray) -> np.ndarray:
    expect(not ((trees | ids) >> 31).any(), "a node id is out of range")
    return trees << 31 | ids


def _missing_true(options: dict[str, Any], count: int) -> np.ndarray:
    flags = np.asarray(options.get("nodes_missing_value_tracks_true", ()), np.int64)
    expect(flags.shape in ((0,), (count,)), "its lists differ in length")
    expect(not (flags >> 1).any(), "a flag for missing values is neither 0 nor 1")
    return flags == 1 if len(flags) else np.zeros(count, bool)

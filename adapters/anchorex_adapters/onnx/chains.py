"""The shape of the trees. Exporters write a set of categories as a chain of EQ nodes that share their true child."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from anchorex_adapters.onnx.nodes import Mode, Nodes
from anchorex_plugin.ir.errors import UnsupportedModelError, expect

MAX_DEPTH = 10_000
"""onnxruntime loads a tree by recursion, and a much deeper one overflows its stack."""


@dataclass(frozen=True)
class Shape:
    """Proper trees, in which the first node of each chain stands for all of it."""

    tree: np.ndarray
    """The tree of each node."""
    head: np.ndarray
    """The first node of each node's chain. Most nodes are their own."""
    false: np.ndarray
    missing_true: np.ndarray


def read_shape(nodes: Nodes) -> Shape:
    """Refuse anything but trees and chains, before onnxruntime can loop on it."""
    n, fork = len(nodes.mode), nodes.mode != Mode.LEAF
    equal = nodes.mode == Mode.EQ
    followed = equal & equal[nodes.false] & (nodes.column == nodes.column[nodes.false])
    linked = followed & (nodes.true == nodes.true[nodes.false])
    last = fork & ~linked
    parents = np.bincount(np.concatenate([nodes.roots, nodes.false[fork], nodes.true[last]]), minlength=n)
    expect((parents <= 1).all(), "its nodes form a cycle, or share a child outside a chain of BRANCH_EQ nodes")

    tree, head, level = np.full(n, -1), np.arange(n), nodes.roots
    tree[level] = np.arange(len(level))
    for _ in range(MAX_DEPTH + 1):
        if not len(level := level[fork[level]]):
            break
        links, ends = level[linked[level]], level[last[level]]
        head[nodes.false[links]] = head[links]
        tree[nodes.false[level]], tree[nodes.true[ends]] = tree[level], tree[ends]
        level = np.concatenate([nodes.false[level], nodes.true[ends]])
    else:
        raise UnsupportedModelError(f"A tree is deeper than the limit of {MAX_DEPTH:,} nodes.")
    expect((tree >= 0).all(), "some nodes cannot be reached from a root")

    _expect_faithful_merging(nodes, np.flatnonzero(followed))
    false, missing_true = nodes.false.copy(), nodes.missing_true.copy()
    false[head[last]] = nodes.false[last]
    missing_true[head[nodes.missing_true]] = True
    return Shape(tree, head, false, missing_true)


def _expect_faithful_merging(nodes: Nodes, followed: np.ndarray) -> None:
    """onnxruntime folds successive EQ tests of small codes into a bit mask if their true branches look alike to it."""
    small = (nodes.value >= 1) & (nodes.value <= 64)
    first = followed[small[followed] & small[nodes.false[followed]]]
    second = nodes.false[first]
    loses_flag = nodes.missing_true[second] & ~nodes.missing_true[first]
    shared = nodes.true[first] == nodes.true[second]
    faulty = (loses_flag & shared).any()
    if not shared.all():
        branches = _Branches(nodes)
        for a, b, loses in zip(
            nodes.true[first[~shared]], nodes.true[second[~shared]], loses_flag[~shared], strict=True
        ):
            alike, same = branches.compare(a, b)
            # The weights of a dropped branch go to the very first node, which matters if that is a leaf.
            faulty |= alike and (loses or not same or nodes.mode[nodes.roots[0]] == Mode.LEAF)
    if faulty:
        raise UnsupportedModelError(
            "onnxruntime merges successive BRANCH_EQ nodes of this model although their branches differ, "
            "so its labels do not follow the trees."
        )


class _Branches:
    def __init__(self, nodes: Nodes) -> None:
        self.nodes = nodes
        self.order = np.argsort(nodes.weight_node, kind="stable")
        self.starts = np.searchsorted(nodes.weight_node[self.order], np.arange(len(nodes.mode) + 1))

    def compare(self, first: int, second: int) -> tuple[bool, bool]:
        """Whether two branches may look alike to onnxruntime, and whether they are the same.

        It overlooks flags for missing values, class ids, and all of a leaf's weights but the first.
        """
        nodes, same = self.nodes, True
        pending, seen = [(first, second)], set()
        while pending:
            a, b = pair = pending.pop()
            if pair in seen:
                continue
            seen.add(pair)
            if nodes.mode[a] != nodes.mode[b]:
                return False, False
            if nodes.mode[a] == Mode.LEAF:
                ours, theirs = self._weights(a), self._weights(b)
                if ours and theirs and ours[0][1] != theirs[0][1]:
                    return False, False
                same &= ours == theirs != []
            elif nodes.column[a] != nodes.column[b] or nodes.value[a] != nodes.value[b]:
                return False, False
            else:
                same &= nodes.missing_true[a] == nodes.missing_true[b]
                pending += [(nodes.true[a], nodes.true[b]), (nodes.false[a], nodes.false[b])]
        return True, same

    def _weights(self, leaf: int) -> list[tuple[int, float]]:
        entries = self.order[self.starts[leaf] : self.starts[leaf + 1]]
        return list(zip(self.nodes.weight_class[entries], self.nodes.weight[entries], strict=True))

"""Comparing each split with the library's walk through that one tree, which costs far less than a prediction."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from anchorex_plugin.ir.floats import above
from anchorex_plugin.ir.source import Source

_MAX_VALUES = 1 << 23
_MAX_SPLITS = 1 << 18


def misrouted_splits(source: Source, rng: np.random.Generator) -> np.ndarray:
    """For all splits, or a sample: whether a value beside the threshold, or a missing one, goes the other way."""
    nodes = _Nodes(source)
    width = len(source.inputs if source.feeds is None else source.feeds)
    forks = np.sort(rng.permutation(nodes.forks)[: min(_MAX_SPLITS, max(8, _MAX_VALUES // width))])
    rows, thresholds = nodes.rows_at(forks, width), nodes.threshold[forks]
    values = np.array([thresholds, above(thresholds), np.full(len(forks), np.nan)])
    leaves, spans = np.empty(values.shape, np.intp), pairwise(forks.searchsorted(nodes.starts).tolist())
    for tree, root, (start, end) in zip(source.trees, nodes.starts, spans, strict=False):
        assert tree.walk is not None
        for own, found in zip(values[:, start:end], leaves[:, start:end], strict=True):
            rows[np.arange(start, end), nodes.column[forks[start:end]]] = own
            found[:] = root + tree.walk(rows[start:end])
    goes_left = np.where(np.isnan(values), nodes.missing_left[forks], values <= thresholds)
    return np.any(nodes.are_under(leaves, np.where(goes_left, nodes.right[forks], nodes.left[forks])), axis=0)


class _Nodes:
    """The nodes of all trees, numbered through."""

    def __init__(self, source: Source) -> None:
        left, right, self.column, self.threshold, self.missing_left = (
            np.concatenate([getattr(tree, name) for tree in source.trees])
            for name in ("left", "right", "column", "threshold", "missing_left")
        )
        self.starts = np.cumsum([0, *(len(tree.left) for tree in source.trees)])
        roots = np.repeat(self.starts[:-1], np.diff(self.starts))
        self.forks, self.left, self.right = np.flatnonzero(left != -1), roots + left, roots + right
        self.parent, self.entry = np.full(len(left), -1), np.zeros(len(left))
        """A node's `entry` is the value next to its parent's threshold that leads to it."""
        thresholds = self.threshold[self.forks]
        for child, entry in (self.left, thresholds), (self.right, above(thresholds)):
            self.parent[child[self.forks]], self.entry[child[self.forks]] = self.forks, entry
        self.entry[self.right[self.forks[thresholds == np.inf]]] = np.nan

    def rows_at(self, nodes: np.ndarray, width: int) -> np.ndarray:
        """A row that reaches each node. The deepest split on a column lies within the range that the others leave."""
        rows, at, steps = np.zeros((len(nodes), width)), np.arange(len(nodes)), []
        while (climbing := self.parent[nodes] >= 0).any():
            at, nodes = at[climbing], nodes[climbing]
            steps.append((at, nodes))
            nodes = self.parent[nodes]
        for at, nodes in reversed(steps):
            limits = self.entry[nodes] != np.inf
            rows[at[limits], self.column[self.parent[nodes[limits]]]] = self.entry[nodes[limits]]
        return rows

    def are_under(self, leaves: np.ndarray, tops: np.ndarray) -> np.ndarray:
        """Whether each leaf is its top or lies below it."""
        found, at, nodes = np.zeros(tops.shape, bool), np.arange(tops.size), leaves.ravel()
        while len(at):
            own = tops.ravel()[at]
            found.ravel()[at[nodes == own]] = True
            climbing = (nodes != self.parent[own]) & (self.parent[nodes] >= 0)
            at, nodes = at[climbing], self.parent[nodes[climbing]]
        return found

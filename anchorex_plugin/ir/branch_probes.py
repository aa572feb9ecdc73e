"""Points that show a misread split: they reach it, and lie just beside its threshold or lack its feature."""

from __future__ import annotations

import numpy as np

from anchorex_plugin.ir.features import OneHot
from anchorex_plugin.ir.grid import Grid
from anchorex_plugin.ir.model import Model
from anchorex_plugin.ir.probing import Prober

_FEWEST_POINTS = 1024
"""A small model's branches are tried several times over, with other values in the features that they leave free."""


def edge_points(grid: Grid, rng: np.random.Generator, count: int) -> np.ndarray:
    """Points whose every feature is at an end of a random cell."""
    points = np.empty((count, len(grid.n_cells)))
    for f, n_cells in enumerate(grid.n_cells):
        ends = np.concatenate([grid.lows[f][1:], grid.highs[f][: max(grid.n_ordered[f] - 1, 0)], grid.values(f)[:1]])
        points[:, f] = ends[rng.integers(len(ends), size=count)] if n_cells > 1 else ends[0]
    return points


def branch_points(model: Model, rng: np.random.Generator, most: int) -> np.ndarray:
    """A point for each leaf and, with its feature missing, for each split; a sample if those are more than `most`.

    A point hugs the threshold of the deepest split on each feature along its path. A branch that no leaf's point hugs
    gets a point of its own. Features that the model takes as missing are so here, even if the domain leaves that out.
    """
    forest, n_trees = model.forest, len(model.forest.target)
    forks = np.flatnonzero(forest.split >= 0)
    if not len(forks):
        return edge_points(model.grid, rng, 8)
    paths, may_miss = _Paths(model, rng), _taken_as_missing(model)
    leaves, gaps = np.flatnonzero(forest.split < 0), forks[may_miss[paths.feature[forest.split[forks]]]]
    share = most / (1.5 * len(leaves) + len(gaps))
    repeats = max(1.0, min(share, _FEWEST_POINTS / (len(leaves) + len(gaps)))) if share > 1 else share
    leaves, gaps = (np.resize(rng.permutation(nodes), int(np.ceil(len(nodes) * repeats))) for nodes in (leaves, gaps))
    points = [paths.points_at(leaves, np.zeros_like(may_miss)), paths.points_at(gaps, may_miss)]
    rest = rng.permutation(n_trees + np.flatnonzero(~paths.hugged[n_trees:]))[: max(0, most - len(leaves) - len(gaps))]
    return np.vstack([*points, paths.points_at(rest, np.zeros_like(may_miss))])


class _Paths:
    """Makes points that reach given nodes, by climbing from each to its root."""

    def __init__(self, model: Model, rng: np.random.Generator) -> None:
        self.model, self.rng, forest = model, rng, model.forest
        self.feature = model.tests.feature[model.split_literal >> 1]
        self.values = _values_by_side(model, rng)
        # Children follow the roots in pairs, in the order of their parents.
        self.parent = np.concatenate([np.full(len(forest.target), -1), np.flatnonzero(forest.split >= 0).repeat(2)])
        self.hugged = np.zeros(len(forest.split), bool)

    def points_at(self, nodes: np.ndarray, may_miss: np.ndarray) -> np.ndarray:
        """A node that splits on a feature in `may_miss` has it missing. So do a few features off its path."""
        forest, points = self.model.forest, edge_points(self.model.grid, self.rng, len(nodes))
        is_set, rows = np.zeros(points.shape, bool), np.arange(len(nodes))
        if may_miss.any():
            points[may_miss & (self.rng.random(points.shape) < 0.3)] = np.nan
            own = self.feature[forest.split[nodes]]
            points[rows, own], is_set[rows, own] = np.nan, True
        while (climbing := self.parent[nodes] >= 0).any():
            rows, nodes = rows[climbing], nodes[climbing]
            parents = self.parent[nodes]
            split = forest.split[parents]
            f, value = self.feature[split], self.values[split, nodes - forest.child[parents]]
            free = ~is_set[rows, f]
            points[rows[free], f[free]], is_set[rows[free], f[free]] = value[free], True
            self.hugged[nodes[free]] = True
            nodes = parents
        return points


def _values_by_side(model: Model, rng: np.random.Generator) -> np.ndarray:
    """For each split, a value that goes left and one that goes right: numbers next to the cut, or random cells."""
    grid, tests = model.grid, model.tests
    values = np.empty((len(tests.feature), 2))  # inside the test's set, and outside
    for f in np.unique(tests.feature).tolist():
        own = np.arange(*tests.feature.searchsorted([f, f + 1]))
        is_cut = (tests.cut[own] >= 0) & (tests.cut[own] < grid.n_ordered[f] - 1)
        cuts, cells = tests.cut[own[is_cut]], grid.values(f)
        values[own[is_cut]] = np.column_stack([grid.highs[f][cuts], grid.lows[f][cuts + 1]])
        for test in own[~is_cut].tolist():
            ranks = tests.members(grid, test) + rng.random(len(cells))
            values[test] = cells[ranks.argmax()], cells[ranks.argmin()]
    return values[model.split_literal[:, None] >> 1, (model.split_literal[:, None] & 1) ^ [0, 1]]


def _taken_as_missing(model: Model) -> np.ndarray:
    domain, inputs = model.theory, model.source.inputs
    if domain.form.sparse and not domain.quirks.sparse_nan:
        return np.zeros_like(domain.may_miss)
    raws = [None if isinstance(feature, OneHot) else inputs[feature.column] for feature in domain.features]
    asked = np.flatnonzero(
        ~domain.may_miss & [raw is not None and raw.kind != "bool" and not raw.complete for raw in raws]
    )
    may_miss = domain.may_miss.copy()
    may_miss[asked] = Prober(model.source, domain).accepts(asked, np.full(len(asked), np.nan))
    return may_miss

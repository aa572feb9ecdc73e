"""What all searches on one model share: its arrays for the kernels, and the references."""

import numpy as np

from anchorex_plugin.ir.model import Model
from anchorex_plugin.prover.trees import Trees

_PRICE_OF_ALL_TESTS = 1e12


class SearchData:
    """Read-only, so that threads can share it. `cells` and `labels` describe the references."""

    def __init__(self, model: Model, cells: np.ndarray, labels: np.ndarray) -> None:
        self.model, self.cells, self.labels = model, np.ascontiguousarray(cells, np.int32), labels.astype(np.int32)
        self.numeric_sides = np.flatnonzero(np.repeat(model.grid.n_ordered > 0, 2))
        self.leaves = _classified_leaves(model)
        """Where the single-tree shortcut is exact, each leaf's node and class. Otherwise None."""
        self.parents = np.empty(0) if self.leaves is None else _parents(model)
        self.trees = Trees(model)
        self.base_prices = _base_prices(model, self.trees.first_test)


def _parents(model: Model) -> np.ndarray:
    forks = np.flatnonzero(model.forest.split >= 0).astype(np.int32)
    return np.concatenate([np.full(len(model.forest.target), -1, np.int32), np.repeat(forks, 2)])


def _classified_leaves(model: Model) -> np.ndarray | None:
    forest, scoring = model.forest, model.scoring
    if len(forest.target) != 1 or model.clauses or model.grid.is_pinned.any():
        return None
    scored = (np.arange(len(scoring.base)) == forest.target[0]) | (forest.target[0] < 0)
    classes, clear = scoring.decide(scoring.scores * scored, scoring.charge)
    return np.column_stack([np.flatnonzero(model.forest.split < 0), classes]) if clear.all() else None


def _leaves_under(model: Model) -> np.ndarray:
    size, parents = (model.forest.split < 0).astype(np.int32), _parents(model)
    end = len(parents)
    while end > len(model.forest.target):
        start = max(parents[end - 1] + 1, len(model.forest.target))
        np.add.at(size, parents[start:end], size[start:end])
        end = start
    return size


def _base_prices(model: Model, first_test: np.ndarray) -> np.ndarray:
    """A test counts for the leaves under its nodes; a slot's price adds up the tests that its reach opens."""
    grid, tests, is_fork = model.grid, model.tests, model.forest.split >= 0
    by_split = np.bincount(model.forest.split[is_fork], _leaves_under(model)[is_fork], len(model.split_literal))
    weight = np.bincount(model.split_literal >> 1, by_split, len(tests.cut))
    weight = weight * _PRICE_OF_ALL_TESTS / max(weight.sum(), 1)
    sides, loose = [], []
    for f, n in enumerate(grid.n_ordered):
        own = slice(first_test[f], first_test[f + 1])
        at_cut = np.bincount(tests.cut[own] + 1, weight[own], n + 1)[1:n]
        sides += [np.cumsum([0, 0, *at_cut[::-1]])[: n + 1], np.cumsum([0, 0, *at_cut])[: n + 1]]
        flags = tests.flags[tests.first_flag[own, None] + np.arange(len(grid.loose_cells(f)))]
        # A loose cell opens the tests that set it apart from most; a missing number, about half of them.
        is_rare = flags != (2 * flags.sum(axis=1, keepdims=True) > flags.shape[1])
        apart = is_rare if n == 0 else np.full(flags.shape, 0.5)
        loose += [np.array([0, price]) for price in weight[own] @ apart]
    return np.concatenate([[], *sides, *loose])

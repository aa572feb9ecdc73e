"""A small lone tree's *prime implicants*: the boxes of one class that no other such box contains.

If the references carry the tree's own labels, a row's best rule is the one of these that holds the row and the most
references. A large table has rows in very many cells, but they fall to a few implicants, and so to a few searches.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from anchorex_plugin.ir.forest import distinct_rows
from anchorex_plugin.ir.grid import Grid
from anchorex_plugin.ir.model import Model
from anchorex_plugin.search import Task

_MOST_LEAVES, _MOST_BOXES, _MOST_CELLS = 128, 2000, 2000
_ROWS_AT_ONCE = 2048


class Implicants(NamedTuple):
    """Each has a flag for every cell of every feature. The best comes first."""

    grid: Grid
    flags: np.ndarray

    def best(self, cells: np.ndarray) -> np.ndarray:
        """For each row of cells, the first implicant that holds it."""
        return np.concatenate([held.argmax(axis=1) for _, held in _holders(self.grid, self.flags, cells)])

    def task(self, task: Task, i: int) -> Task:
        """The task of proving and describing an implicant, which is the same for all of its rows."""
        grid = self.grid
        held = [np.flatnonzero(flags) for flags in _by_feature(grid, self.flags[i])]
        inner = np.minimum(task.outer, grid.hull(np.column_stack([np.resize(x, grid.n_cells.max()) for x in held])))
        return task._replace(
            origin=np.array([grid.cells_in(inner, f)[0] for f in range(len(held))], np.int32), inner=inner
        )


def find_implicants(model: Model, leaves: np.ndarray, references: np.ndarray) -> Implicants | None:
    """`leaves` has pairs of a leaf's node and its class, and `references` are cells. None if there are too many."""
    grid = model.grid
    if len(leaves) > _MOST_LEAVES or not 0 < grid.n_cells.sum() <= _MOST_CELLS:
        return None
    regions, found = _regions(model)[leaves[:, 0]], []
    for label in np.unique(leaves[:, 1]):
        boxes = np.ones((1, regions.shape[1]), bool)
        for region in regions[(leaves[:, 1] != label) & _is_inhabited(grid, regions)]:
            if len(boxes := _exclude(grid, boxes, region)) > _MOST_BOXES:
                return None
        found.append(boxes)
    flags = np.concatenate(found)
    first, number = distinct_rows(tuple(references.T))
    weights = np.bincount(number).astype(np.float64)
    anchors = sum(weights[rows] @ held for rows, held in _holders(grid, flags, references[first]))
    n_features = np.logical_or.reduceat(~flags, grid.first_cell, axis=1).sum(axis=1)
    return Implicants(grid, flags[np.lexsort((n_features, -anchors))])


def _regions(model: Model) -> np.ndarray:
    """The cells that reach each node. A parent comes before its children."""
    grid, forest, tests = model.grid, model.forest, model.tests
    regions = np.ones((len(forest.split), grid.n_cells.sum()), bool)
    for node in np.flatnonzero(forest.split >= 0):
        literal, child = model.split_literal[forest.split[node]], forest.child[node]
        goes_left = tests.members(grid, literal >> 1) != literal & 1
        regions[child : child + 2] = regions[node]
        _by_feature(grid, regions[child : child + 2])[tests.feature[literal >> 1]][:] &= [goes_left, ~goes_left]
    return regions


def _exclude(grid: Grid, boxes: np.ndarray, region: np.ndarray) -> np.ndarray:
    """The largest boxes inside these that miss a region. One does so by staying below or above it in some feature."""
    meets, ways = _is_inhabited(grid, boxes & region), []
    for f, own in enumerate(_by_feature(grid, region)):
        ordered = np.flatnonzero(own[: grid.n_ordered[f]])
        for given_up in [slice(ordered[0], grid.n_ordered[f]), slice(ordered[-1])] if len(ordered) else [slice(0)]:
            way = np.ones_like(region)
            (cells := _by_feature(grid, way)[f])[:] = ~own
            cells[given_up] = False
            ways += [way] * bool(cells.any())
    pieces = (boxes[meets, None] & np.reshape(ways, (-1, len(region))).astype(bool)).reshape(-1, len(region))
    pieces = np.unique(pieces[_is_inhabited(grid, pieces)], axis=0)
    candidates = np.r_[boxes[~meets], pieces]
    holders = (pieces.astype(np.float32) @ (~candidates).T.astype(np.float32) == 0).sum(axis=1)
    return np.r_[boxes[~meets], pieces[holders == 1]]


def _holders(grid: Grid, boxes: np.ndarray, cells: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """For one slice of the rows after another, rows by boxes: whether the box holds the row."""
    by_cell = np.packbits(boxes.T, axis=1)
    for start in range(0, max(len(cells), 1), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        held = np.bitwise_and.reduce(by_cell[(cells[rows] + grid.first_cell).T])
        yield rows, np.unpackbits(held, axis=1, count=len(boxes))


def _is_inhabited(grid: Grid, boxes: np.ndarray) -> np.ndarray:
    return np.asarray(np.logical_or.reduceat(boxes, grid.first_cell, axis=1).all(axis=1))


def _by_feature(grid: Grid, flags: np.ndarray) -> list[np.ndarray]:
    return np.split(flags, grid.first_cell[1:], axis=-1)

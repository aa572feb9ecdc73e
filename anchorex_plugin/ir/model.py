"""The IR itself: trees over sets of cells, with a decision rule and a domain."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from anchorex_plugin.ir.conditions import Atom
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import UnsupportedModelError
from anchorex_plugin.ir.folding import Tests
from anchorex_plugin.ir.forest import Forest
from anchorex_plugin.ir.grid import Grid
from anchorex_plugin.ir.quiet import quietly
from anchorex_plugin.ir.scoring import Scoring
from anchorex_plugin.ir.source import Source
from anchorex_plugin.ir.table import Level, Table

_WALKS_PER_CHUNK = 1 << 16


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A model over the cells of one domain. Classes are positions in `classes`."""

    source: Source
    forest: Forest
    scoring: Scoring
    grid: Grid
    tests: Tests
    split_literal: np.ndarray
    """The literal that sends a row left at each of the forest's splits."""
    clauses: tuple[np.ndarray, ...]
    """The literals of each of the domain's clauses."""

    def __repr__(self) -> str:
        return (
            f"<{self.source.description}: {len(self.forest.target)} trees, {len(self.classes)} classes, "
            f"{len(self.theory.features)} features, {len(self.conditions)} conditions>"
        )

    @property
    def classes(self) -> tuple[Level, ...]:
        return self.source.classes

    @property
    def conditions(self) -> tuple[Atom, ...]:
        """The Boolean conditions that rules are made of."""
        return self.grid.atoms

    @property
    def theory(self) -> Domain:
        """What ties the conditions together: each feature's type, range and levels, and any clauses."""
        return self.grid.domain

    def leaves(self, cells: np.ndarray) -> np.ndarray:
        """Rows by trees: the leaf that each row reaches."""
        n_trees, tests, split, child = len(self.forest.target), self.tests, self.forest.split, self.forest.child
        places = self._loose_place[self.grid.first_cell + cells].ravel()
        nodes = np.tile(np.arange(n_trees), len(cells))
        row_start, flat = np.repeat(np.arange(len(cells)) * cells.shape[1], n_trees), cells.ravel()
        walking = np.flatnonzero(split[nodes] >= 0)
        any_loose = (places >= 0).any()
        while len(walking):
            at = nodes[walking]
            literal = self.split_literal[split[at]]
            test = literal >> 1
            entry = row_start[walking] + tests.feature[test]
            member = flat[entry] <= tests.cut[test]
            if any_loose:
                place = places[entry]
                member = np.where(place < 0, member, tests.flags[tests.first_flag[test] + place])
            nodes[walking] = at = child[at] + (member == literal & 1)
            walking = walking[split[at] >= 0]
        return child[nodes].reshape(len(cells), n_trees)

    def classify(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's class by exact arithmetic, and whether it is clear of a near-tie."""
        if self.source.formula is not None:
            return self.ask(self.theory.decode(self.grid.point(cells))), np.ones(len(cells), bool)
        scoring, target = self.scoring, self.forest.target
        sums, charges = np.zeros((len(cells), len(scoring.base)), np.int64), np.zeros(len(cells), np.int64)
        step = max(1, _WALKS_PER_CHUNK // max(1, len(target)))
        for start in range(0, len(cells), step):
            rows = slice(start, start + step)
            leaves = self.leaves(cells[rows])
            charges[rows] = scoring.charge[leaves].sum(axis=1)
            if (target < 0).all():
                sums[rows] = scoring.scores[leaves].sum(axis=1)
            else:
                sums[rows] = scoring.scores[leaves, 0] @ (target[:, None] == np.arange(len(scoring.base)))
        return scoring.decide(sums, charges)

    def ask(self, table: Table) -> np.ndarray:
        """The real model's classes for some rows."""
        if not len(table):
            return np.empty(0, np.intp)
        with quietly(self.source):
            labels = np.ravel(self.source.predict(table)).tolist()
        position = {label: i for i, label in enumerate(self.classes)}
        if strangers := set(labels) - position.keys():
            raise UnsupportedModelError(f"The model predicts {strangers.pop()!r}, which is not among its classes.")
        return np.array([position[label] for label in labels], np.intp)

    @cached_property
    def _loose_place(self) -> np.ndarray:
        """Each cell's position among its feature's loose cells, or -1."""
        grid = self.grid
        slots = np.arange(grid.first_loose[0], grid.n_slots)
        features, places = grid.slot_feature[slots], np.full(grid.n_cells.sum(), -1, np.int32)
        places[self.grid.first_cell[features] + grid.slot_cell[slots]] = slots - grid.first_loose[features]
        return places

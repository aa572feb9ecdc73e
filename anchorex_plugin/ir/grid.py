"""Features cut into cells, and boxes of cells.

A feature has ordered cells (intervals of a number), then unordered ones (levels, and last the missing value).
A *box* is an int32 vector of slots, each saying how far the box reaches, so that a hull is an element-wise maximum:

- slot `2 * f` counts the ordered cells from the box's lowest one up to the feature's last;
- slot `2 * f + 1` counts those from the feature's first up to the box's highest;
- each *loose* cell has a slot of 0 or 1. These are the unordered cells and the *pinned* ones: ordered cells
  that trees route apart from their neighbours, such as a missing marker. A pinned slot follows the interval.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from anchorex_plugin.ir.conditions import Atom, Condition, Interval, Levels
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.features import Number
from anchorex_plugin.ir.floats import above, below


class Grid:
    """The cells of every feature of a domain. Each holds at least one value of the feature's type and range."""

    def __init__(self, domain: Domain, cuts: Sequence[np.ndarray], undecided: Sequence[np.ndarray] = ()) -> None:
        """`undecided` has, per feature, open ranges around cuts whose numbers act as either of the two cells there."""
        self.domain = domain
        self.lows: list[np.ndarray] = []
        self.highs: list[np.ndarray] = []
        """The closed ends of each cell in a point: for a level its position, and NaN for missing."""
        n_ordered = []
        for feature, feature_cuts in zip(domain.features, cuts, strict=True):
            missing = [np.nan] * (feature.name in domain.missing)
            if isinstance(feature, Number):
                inner = np.unique(feature_cuts if feature.kind == "real" else np.floor(feature_cuts)) + 0.0
                inner = inner[(inner >= feature.low) & (inner < feature.high)]
                after = above(inner) if feature.kind == "real" else inner + 1
                self.lows.append(np.concatenate([[feature.low], after, missing]))
                self.highs.append(np.concatenate([inner, [feature.high], missing]))
                n_ordered.append(len(inner) + 1)
            else:
                self.lows.append(np.concatenate([np.arange(len(feature.levels)), missing]))
                self.highs.append(self.lows[-1])
                n_ordered.append(0)
        self._reach = list(zip(self.lows, self.highs, strict=True))
        """The ends of the numbers that may act as each cell."""
        self._cuts = list(self.highs)
        self._undecided = {f: ranges for f, ranges in enumerate(undecided) if len(ranges)}
        for f, (last, first) in ((f, ranges.T) for f, ranges in self._undecided.items()):
            if domain.whole[f]:
                last, first = np.floor(last), np.ceil(first)
            lows, highs, cell = self.lows[f], self.highs[f], self.highs[f].searchsorted(last)
            self.lows[f], self.highs[f], self._cuts[f] = lows.copy(), highs.copy(), highs.copy()
            self.highs[f][cell], self.lows[f][cell + 1] = last, first
            highs[cell], lows[cell + 1] = below(first), above(last)
        self.n_ordered = np.array(n_ordered, np.int32)
        self.n_cells = np.array([len(lows) for lows in self.lows], np.int32)
        self.first_cell = np.cumsum(self.n_cells) - self.n_cells
        """Where each feature's cells start among those of all."""
        self.pin([np.empty(0, np.intp)] * len(n_ordered))

    def pin(self, pinned: Sequence[np.ndarray]) -> None:
        """Lay out the loose slots: per feature, the unordered cells in order and then the pinned ones."""
        loose = [
            np.concatenate([np.arange(ordered, cells), extra])
            for ordered, cells, extra in zip(self.n_ordered, self.n_cells, pinned, strict=True)
        ]
        n_sides = 2 * len(loose)
        self.first_loose = (n_sides + np.cumsum([0, *map(len, loose)])).astype(np.int32)
        self.n_slots = int(self.first_loose[-1])
        self.slot_cell = np.concatenate([np.full(n_sides, -1), *loose]).astype(np.int32)
        features = np.arange(len(loose), dtype=np.int32)
        self.slot_feature = np.concatenate([np.repeat(features, 2), np.repeat(features, np.diff(self.first_loose))])
        self.is_pinned = (self.slot_cell >= 0) & (self.slot_cell < self.n_ordered[self.slot_feature])

    def loose_cells(self, f: int) -> np.ndarray:
        return self.slot_cell[self.first_loose[f] : self.first_loose[f + 1]]

    def values(self, f: int) -> np.ndarray:
        """One value from each cell of a feature: the nearest to zero."""
        return np.clip(0.0, self.lows[f], self.highs[f])

    def locate(self, points: np.ndarray) -> np.ndarray:
        """The cells of points that lie in the domain."""
        cells = np.empty(points.shape, np.int32)
        for f, highs in enumerate(self._cuts):
            cells[:, f] = highs.searchsorted(points[:, f])  # NaN sorts last, as the missing cell does
        return cells

    def undecided(self, points: np.ndarray) -> np.ndarray:
        """Points by features: whether the number lies between two cells, so that `locate` only guesses."""
        between = np.zeros(points.shape, bool)
        for f in self._undecided:
            cell = self._cuts[f].searchsorted(points[:, f]).clip(max=self.n_ordered[f] - 1)
            between[:, f] = (points[:, f] < self.lows[f][cell]) | (points[:, f] > self.highs[f][cell])
        return between

    def boxes(self, cells: np.ndarray) -> np.ndarray:
        """For each row of cells, the least box that holds it."""
        ordered, boxes = cells < self.n_ordered, np.zeros((len(cells), self.n_slots), np.int32)
        boxes[:, 0 : self.first_loose[0] : 2] = np.where(ordered, self.n_ordered - cells, 0)
        boxes[:, 1 : self.first_loose[0] : 2] = np.where(ordered, cells + 1, 0)
        boxes[np.nonzero(~ordered)[0], (self.first_loose[:-1] + cells - self.n_ordered)[~ordered]] = 1
        return boxes

    def hull(self, cells: np.ndarray) -> np.ndarray:
        """The least box that holds some rows of cells."""
        return self.boxes(cells).max(axis=0)

    def box(self, conditions: Iterable[Condition] = (), domain: Domain | None = None) -> np.ndarray:
        """The cells that meet all conditions, one per feature at most, missing only where `domain` allows it."""
        box = np.where(self.slot_cell < 0, self.n_ordered[self.slot_feature], ~self.is_pinned).astype(np.int32)
        box[self._missing_slots[self.domain.may_miss & ~(domain or self.domain).may_miss]] = 0
        for condition in conditions:
            f = self.domain.position[condition.feature]
            n, slot = self.n_ordered[f], self.first_loose[f]
            box[slot : slot + self.n_cells[f] - n] &= self.domain.holds(condition, self.lows[f][n:])
            if isinstance(condition, Interval):
                lows, highs = self._reach[f]
                met = np.flatnonzero(np.maximum(lows, condition.low) <= np.minimum(highs, condition.high))
                box[2 * f : 2 * f + 2] = (n - met[0], met[-1] + 1) if len(met) else 0
        return box

    def contains(self, box: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Rows by features: whether the cell is in the box."""
        sides = box[: self.first_loose[0]]
        within = (cells >= self.n_ordered - sides[::2]) & (cells < sides[1::2])
        ordered = cells < self.n_ordered
        return np.where(ordered, within, box[np.where(ordered, 0, self.first_loose[:-1] + cells - self.n_ordered)] > 0)

    def cells_in(self, box: np.ndarray, f: int, is_region: bool = False) -> np.ndarray:
        """The cells of one feature that a box holds. In a region, a pinned cell goes by its own slot."""
        n, cells = self.n_ordered[f], np.arange(self.n_cells[f])
        held, loose = (cells >= n - box[2 * f]) & (cells < box[2 * f + 1]), self.loose_cells(f)
        loose = loose if is_region else loose[loose >= n]
        held[loose] = box[self.first_loose[f] :][: len(loose)]
        return cells[held]

    def region(self, box: np.ndarray) -> np.ndarray:
        """The box with the slots of its pinned cells set."""
        f, cell = self.slot_feature, self.slot_cell
        return box | self.is_pinned & (cell >= self.n_ordered[f] - box[2 * f]) & (cell < box[2 * f + 1])

    def condition(self, box: list[int], f: int) -> Condition:
        """What a box, as a list, says about one feature."""
        feature, slot = self.domain.features[f], int(self.first_loose[f])
        may_miss = feature.name in self.domain.missing
        if not isinstance(feature, Number):
            flags = box[slot : slot + len(feature.levels) + may_miss]
            levels = tuple(level for level, flag in zip(feature.levels, flags, strict=False) if flag)
            return Levels(feature.name, levels, may_miss and flags[-1] > 0)
        n, missing = int(self.n_ordered[f]), may_miss and box[slot] > 0
        first, last = n - box[2 * f], box[2 * f + 1] - 1
        if first > last:
            return Interval(feature.name, np.inf, -np.inf, missing)
        low = self.lows[f].item(first) if first > 0 else -np.inf
        return Interval(feature.name, low, self.highs[f].item(last) if last < n - 1 else np.inf, missing)

    def point(self, cells: np.ndarray) -> np.ndarray:
        """A point in each row of cells."""
        points = np.empty(cells.shape)
        for f in range(cells.shape[1]):
            points[:, f] = np.clip(0.0, self.lows[f][cells[:, f]], self.highs[f][cells[:, f]])
        return points

    @cached_property
    def _missing_slots(self) -> np.ndarray:
        return self.first_loose[:-1] + self.n_cells - self.n_ordered - 1

    @cached_property
    def atoms(self) -> tuple[Atom, ...]:
        """The Boolean conditions that tell the cells apart."""
        atoms: list[Atom] = []
        for feature, highs, n in zip(self.domain.features, self._cuts, self.n_ordered, strict=True):
            if isinstance(feature, Number):
                atoms += [Atom(feature.name, "<=", cut) for cut in highs[: n - 1].tolist()]
            else:
                atoms += [Atom(feature.name, "is", level) for level in feature.levels]
            if feature.name in self.domain.missing:
                atoms.append(Atom(feature.name, "is missing"))
        return tuple(atoms)

"""Folding preprocessing into raw cells: from tests on model columns to sets of cells of raw features."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from anchorex_plugin.ir.conditions import Condition, Interval
from anchorex_plugin.ir.cutting import Cuts, find_cuts, undecided_ranges
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import UnsupportedModelError
from anchorex_plugin.ir.floats import below
from anchorex_plugin.ir.forest import Splits, distinct_rows
from anchorex_plugin.ir.grid import Grid
from anchorex_plugin.ir.probing import Prober, rejected_bin
from anchorex_plugin.ir.source import Override, Source


@dataclass(frozen=True)
class Tests:
    """Distinct sets of cells, each of one feature, sorted by feature and cut.

    A *literal* is `2 * test` for the cells in the set, and `2 * test + 1` for the others.
    """

    feature: np.ndarray
    cut: np.ndarray
    """Ordered cells up to this one are in the set, pinned ones aside. The next cell is never a pinned one."""
    first_flag: np.ndarray
    flags: np.ndarray
    """From `first_flag` on, whether each of the feature's loose cells is in the set."""

    def members(self, grid: Grid, test: int) -> np.ndarray:
        """Whether each cell of the test's feature is in its set."""
        f = self.feature[test]
        members, loose = np.arange(grid.n_cells[f]) <= self.cut[test], grid.loose_cells(f)
        members[loose] = self.flags[self.first_flag[test] :][: len(loose)]
        return members


def fold(source: Source, splits: Splits, domain: Domain) -> tuple[Grid, Tests, np.ndarray]:
    """Cut the domain into cells. Also gives the literal for each split's left side, then for each clause condition."""
    prober = Prober(source, domain)
    columns, starts = np.unique(splits.column, return_index=True)
    if (prober.feature_of[columns] < 0).any():
        raise UnsupportedModelError("A tree splits on a column that the adapter reports as ignored.")
    spans = {int(c): slice(*span) for c, span in zip(columns, pairwise([*starts, len(splits.column)]), strict=True)}
    parts = {column: Splits(*(part[span] for part in splits)) for column, span in spans.items()}
    overrides = {
        c: {o: source.overrides[o] for o in np.unique(p.override).tolist() if o >= 0} for c, p in parts.items()
    }
    stated = [condition for clause in domain.clauses for condition in clause.conditions]
    grid = _grid(prober, parts, overrides, stated)

    _expect_bins_taken(prober, grid)
    values = [grid.values(f) for f in prober.feature_of[columns]]
    sizes = [len(cell_values) for cell_values in values]
    outputs = prober.outputs(np.repeat(columns, sizes), np.concatenate([[], *values]))
    output_of = dict(zip(parts, np.split(outputs, np.cumsum(sizes)), strict=False))
    grid.pin(_pinned_cells(prober, grid, output_of, overrides))

    found = _Collector(grid, len(splits.column) + len(stated))
    for column, part in parts.items():
        f = prober.feature_of[column]
        ordered, loose = output_of[column][found.regular[f]], output_of[column][grid.loose_cells(f)]
        rising = bool((ordered[1:] >= ordered[:-1]).all())
        if not _is_monotone(ordered):
            raise UnsupportedModelError(f"The preprocessing of {domain.features[f].name!r} is not monotone.")
        n_left = np.searchsorted(ordered if rising else ordered[::-1], part.threshold, side="right")
        found.add(spans[column], f, n_left, goes_left(source, part, loose), rising)
    for i, condition in enumerate(stated, len(splits.column)):
        f = domain.position[condition.feature]
        holds = domain.holds(condition, grid.values(f))
        ordered = holds[found.regular[f]]
        found.add(slice(i, i + 1), f, ordered.sum(keepdims=True), holds[None, grid.loose_cells(f)], ordered[:1].all())
    return grid, *found.finish()


class _Collector:
    """Gathers sets of cells and merges the equal ones."""

    def __init__(self, grid: Grid, size: int) -> None:
        self.grid = grid
        self.regular = [np.setdiff1d(np.arange(n), grid.loose_cells(f), True) for f, n in enumerate(grid.n_ordered)]
        self.feature, self.cut, self.first_flag, self.negated = np.zeros((4, size), np.int32)
        self.patterns: dict[bytes, int] = {}
        self.flags = bytearray()

    def add(self, where: slice, f: int, n_members: np.ndarray, flags: np.ndarray, lowest: bool | np.bool_) -> None:
        """Add sets that hold the lowest (or highest) `n_members` regular cells, and the flagged loose ones."""
        regular = self.regular[f]
        n_lowest = n_members if lowest else len(regular) - n_members
        self.feature[where], self.negated[where] = f, not lowest
        self.cut[where] = np.append(regular, self.grid.n_ordered[f])[n_lowest] - 1
        if flags.shape[1]:
            rows = np.ascontiguousarray(flags == lowest).view(f"V{flags.shape[1]}").ravel()
            patterns, number = np.unique(rows, return_inverse=True)
            self.first_flag[where] = np.array([self._intern(pattern.tobytes()) for pattern in patterns])[number]

    def _intern(self, pattern: bytes) -> int:
        if pattern not in self.patterns:
            self.patterns[pattern] = len(self.flags)
            self.flags += pattern
        return self.patterns[pattern]

    def finish(self) -> tuple[Tests, np.ndarray]:
        first, number = distinct_rows((self.feature, self.cut, self.first_flag))
        flags = np.frombuffer(bytes(self.flags) + b"\0", np.int8)
        return Tests(self.feature[first], self.cut[first], self.first_flag[first], flags), 2 * number + self.negated


def _grid(
    prober: Prober, parts: dict[int, Splits], overrides: dict[int, dict[int, Override]], stated: list[Condition]
) -> Grid:
    domain = prober.domain
    bounds = {}
    for column, part in parts.items():
        ranges = np.reshape([ends for o in overrides[column].values() for ends in o.ranges], (-1, 2))
        bounds[column] = np.unique(np.concatenate([part.threshold, below(ranges[:, 0]), ranges[:, 1]]))
    found = find_cuts(prober.source, domain, bounds)
    order = np.argsort(found.feature, kind="stable")
    starts = found.feature[order].searchsorted(np.arange(len(domain.features) + 1))
    own = [Cuts(*(part[order[start:end]] for part in found)) for start, end in pairwise(starts)]
    cuts: list[list] = [[feature_cuts.cut] for feature_cuts in own]
    for f, feature in enumerate(domain.features):
        given = prober.source.inputs[feature.columns[0]]
        cuts[f] += [given.sentinels, below(given.sentinels), [0.0] * (given.kind == "bool")]
    for condition in stated:
        if isinstance(condition, Interval) and condition.low <= condition.high:
            ends = np.array([below(condition.low), condition.high])
            cuts[domain.position[condition.feature]].append(ends[np.isfinite(ends)])
    merged = [np.concatenate(feature_cuts) for feature_cuts in cuts]
    return Grid(domain, merged, [undecided_ranges(own[f], domain, f, merged[f]) for f in range(len(own))])


def _expect_bins_taken(prober: Prober, grid: Grid) -> None:
    columns = np.array(sorted(prober.binned), np.intp)
    values = [grid.values(f)[: grid.n_ordered[f]] for f in prober.feature_of[columns]]
    columns = np.repeat(columns, list(map(len, values))) if values else columns
    try:
        gaps = np.isnan(prober.outputs(columns, np.concatenate([[], *values])))
    except Exception as error:  # libraries reject a value with errors of any type
        raise rejected_bin(f"({error})") from error
    if gaps.any() and not prober.source.accepts_missing:
        raise rejected_bin(f"of {prober.domain.features[prober.feature_of[columns[gaps][0]]].name!r}")


def _pinned_cells(
    prober: Prober, grid: Grid, output_of: dict[int, np.ndarray], overrides: dict[int, dict[int, Override]]
) -> list[np.ndarray]:
    pinned = [np.zeros(n, bool) for n in grid.n_ordered]
    for f, feature in enumerate(grid.domain.features):
        if sentinels := prober.source.inputs[feature.columns[0]].sentinels:
            pinned[f] |= np.isin(grid.lows[f][: len(pinned[f])], sentinels)
    for column, output in output_of.items():
        cells = pinned[prober.feature_of[column]]
        for override in overrides[column].values() if len(cells) else ():
            cells |= within(output[: len(cells)], override)
        if column in prober.binned and not _is_monotone(output[: len(cells)]):
            cells[:] = True
    return [np.flatnonzero(cells) for cells in pinned]


def _is_monotone(values: np.ndarray) -> bool:
    rising, falling = values[1:] >= values[:-1], values[1:] <= values[:-1]
    return bool(not np.isnan(values).any() and (rising.all() or falling.all()))


def goes_left(source: Source, splits: Splits, values: np.ndarray) -> np.ndarray:
    """Splits of one model column by its values."""
    left = np.where(np.isnan(values), splits.missing_left[:, None], values <= splits.threshold[:, None])
    for number in np.unique(splits.override[splits.override >= 0]).tolist():
        left[np.ix_(splits.override == number, within(values, source.overrides[number]))] = source.overrides[
            number
        ].left
    return left


def within(values: np.ndarray, override: Override) -> np.ndarray:
    ranges = np.reshape(override.ranges, (-1, 2))
    low, high = np.sort(ranges[ranges[:, 0] <= ranges[:, 1]], axis=0).T
    # A value is in a range if more ranges start by it than end before it.
    return low.searchsorted(values, side="right") > high.searchsorted(values)

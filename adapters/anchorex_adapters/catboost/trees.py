"""CatBoost's trees as trees that test one raw column at a time."""

from __future__ import annotations

from array import array
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from anchorex_adapters._boosters import runs
from anchorex_adapters.catboost.counters import table, too_large
from anchorex_adapters.catboost.document import Above, CounterAbove, Document, Equals, Fork, Hash
from anchorex_plugin.ir.floats import through_float32
from anchorex_plugin.ir.source import Override, Tree

MAX_FORKS = 5_000_000


class Test(NamedTuple):
    """True for some cells of a column, given as the bits of an integer."""

    column: int
    cells: int
    number: int


class TreeReader:
    """Puts a small tree of tests in place of each split on a counter, and leaves out the branches that no row takes."""

    def __init__(self, document: Document, hashes: dict[int, np.ndarray]) -> None:
        self.document, self.hashes = document, hashes
        self.overrides: list[Override] = []
        self._nodes: list[tuple[int, float, bool, int]] = [(0, 0.0, False, -1)]
        """The column, threshold, way of NaN and override of a leaf, and then of each test."""
        self._tests: dict[tuple[int, int], Test] = {}
        self._borders: list[dict[float, int]] = [{} for _ in range(document.width)]
        for split in sorted({split for _, split in document.splits if isinstance(split, Above)}):
            self._borders[split.column][split.border] = len(self._borders[split.column])
        self._diagrams: dict[CounterAbove, Any] = {}
        self._room = MAX_FORKS

    def read(self, n_classes: int) -> list[Tree]:
        """With one output, the trees score the last of `n_classes`."""
        document = self.document
        layouts = [self._expand(root, leaves) for root, leaves in document.trees]
        columns, thresholds, missing_left, overrides = map(np.array, zip(*self._nodes, strict=True))
        trees = []
        for (left, right, test, leaf), (_, leaves) in zip(layouts, document.trees, strict=True):
            scores = document.scale * leaves[leaf]
            scores, target = (scores[:, 0], max(0, n_classes - 1)) if leaves.shape[1] == 1 else (scores, None)
            routes = columns[test], thresholds[test], missing_left[test]
            trees.append(Tree(left, right, *routes, scores, target, overrides[test]))
        return trees

    def _expand(self, root: Fork | int, leaves: np.ndarray) -> tuple[np.ndarray, ...]:
        """For each node, its children, its test and its leaf."""
        forks = array("i")
        open_cells = [-1] * self.document.width
        first: dict[bytes, int] = {}
        same = [~first.setdefault(leaf.tobytes(), i) for i, leaf in enumerate(leaves)]
        diagram_of, room = lru_cache(None, typed=True)(self._diagram), 3 * self._room

        def grow(fork: Any, diagram: Any) -> int:
            """The position of a new fork, or the complement of a leaf's."""
            while True:
                if type(diagram) is bool:
                    fork = fork[2] if diagram else fork[1]
                    if type(fork) is int:
                        return same[fork]
                    diagram = diagram_of(fork[0])
                    continue
                (column, cells, number), if_false, if_true = diagram
                before = open_cells[column]
                if not before & cells:
                    diagram = if_false
                elif not before & ~cells:
                    diagram = if_true
                else:
                    break
            open_cells[column] = before & ~cells
            left = grow(fork, if_false)
            open_cells[column] = before & cells
            right = grow(fork, if_true)
            open_cells[column] = before
            if left == right:
                return left
            forks.extend((left, right, number))
            if len(forks) > room:
                raise too_large(f"and its trees need over {MAX_FORKS:,} tests of one column each")
            return len(forks) // 3 - 1

        top = grow(Fork(None, root, root), True)
        self._room -= len(forks) // 3 if self.document.counters else 0
        # The root was made last, so forks are numbered backwards. The leaves follow them.
        made = np.array(forks, np.int32).reshape(-1, 3)[::-1]
        children, n = made[:, :2], len(made)
        is_leaf = children < 0
        leaf = ~children[is_leaf] if n else np.array([~top])
        places = np.where(is_leaf, n - 1 + is_leaf.cumsum().reshape(-1, 2), n - 1 - children)
        left, right = np.vstack([places, np.full((n + 1, 2), -1)]).astype(np.int32).T
        return left, right, np.pad(made[:, 2], (0, n + 1)), np.pad(leaf, (n, 0))

    def _diagram(self, split: Above | Equals | CounterAbove) -> Any:
        """Forks of tests that end in the split's outcome."""
        if not isinstance(split, CounterAbove):
            return Fork(self._test_of(split), False, True)
        if split not in self._diagrams:
            counter = self.document.counters[split.counter]
            values = table(counter, self.hashes)
            for border in counter.borders:
                self._diagrams[CounterAbove(split.counter, border)] = self._divide(values > border, counter.elements)
        return self._diagrams[split]

    def _divide(self, outcomes: np.ndarray, elements: tuple[Above | Equals | Hash, ...]) -> Any:
        if outcomes.all() or not outcomes.any():
            return bool(outcomes.flat[0])
        # Branch on the element whose values fall into the fewest groups with equal outcomes.
        groupings = [_groups(outcomes, axis) for axis in range(outcomes.ndim)]
        axis = min(range(outcomes.ndim), key=lambda i: len(groupings[i]))
        element, rest = elements[axis], elements[:axis] + elements[axis + 1 :]

        def halve(groups: list[list[int]]) -> Any:
            if len(groups) == 1:
                return self._divide(outcomes.take(groups[0][0], axis), rest)
            low, high = groups[: len(groups) // 2], groups[len(groups) // 2 :]
            if not isinstance(element, Hash):
                return Fork(self._test_of(element), halve(low), halve(high))
            return Fork(
                self._among(element.column, [code for group in high for code in group]), halve(low), halve(high)
            )

        return halve(groupings[axis])

    def _test_of(self, split: Above | Equals) -> Test:
        if isinstance(split, Equals):
            return self._among(split.column, np.flatnonzero(self.hashes[split.column] == split.hash).tolist())
        column, border = split
        cells = -2 << self._borders[column][border]
        if (column, cells) not in self._tests:
            self._add(column, cells, float(through_float32(border)), column not in self.document.nan_is_highest, -1)
        return self._tests[column, cells]

    def _among(self, column: int, codes: list[int]) -> Test:
        cells = sum(1 << code for code in codes)
        # The last code stands for every unknown level, and so for all the bits above it.
        cells |= -(cells >> len(self.hashes[column]) & 1) << len(self.hashes[column])
        if (column, cells) not in self._tests:
            self._add(column, cells, np.inf, True, len(self.overrides))
            self.overrides.append(Override(tuple((start, end - 1) for start, end in runs(codes)), left=False))
        return self._tests[column, cells]

    def _add(self, column: int, cells: int, threshold: float, missing_left: bool, override: int) -> None:
        self._tests[column, cells] = Test(column, cells, len(self._nodes))
        self._nodes.append((column, threshold, missing_left, override))


def _groups(outcomes: np.ndarray, axis: int) -> list[list[int]]:
    groups: dict[bytes, list[int]] = {}
    for code, part in enumerate(np.moveaxis(outcomes, axis, 0)):
        groups.setdefault(part.tobytes(), []).append(code)
    return list(groups.values())

"""The order of the searches for one contrast: quick ones for a good answer, and complete ones for the proof."""

import time
from collections.abc import Callable
from math import inf

import numpy as np

from anchorex_plugin.ir.model import Model
from anchorex_plugin.ir.scoring import Target
from anchorex_plugin.native.host import SETTLE, Runtime
from anchorex_plugin.prover.compiled import Prover
from anchorex_plugin.prover.query import PROVEN, REFUTED, UNKNOWN, UNLIMITED
from anchorex_plugin.prover.trees import Trees
from anchorex_plugin.search.contrast.bound import Bound
from anchorex_plugin.search.contrast.branch import Branching, search
from anchorex_plugin.search.contrast.node import Node
from anchorex_plugin.search.contrast.task import ContrastSolution, ContrastTask

_QUICK_WORK = 20_000_000
_WORK_ON_IMPROVING, _WORK_PER_ATTEMPT = 150_000_000, 5_000_000
_N_UNDONE = 2, 7
_MOST_NEAR_TIES = 32
"""For the real model to settle, per row."""


class ContrastData:
    """What all searches on one model share. Read-only, so that threads can."""

    def __init__(self, model: Model) -> None:
        self.model, self.trees = model, Trees(model)
        trees, (literal, child) = self.trees, self.trees.nodes.reshape(-1, 2).T
        is_leaf, scores = literal == 2 * len(trees.test_cut), trees.scores.reshape(-1, trees.score_width)
        self.most = np.zeros((len(child), 2 * trees.score_width + 2), np.int64)
        """See `Bound.most`."""
        self.most[is_leaf, 1:] = np.column_stack([scores, -scores, trees.charge])[child[is_leaf]]
        n_leaves, levels = is_leaf.astype(np.int32), [trees.roots[~is_leaf[trees.roots]]]
        while len(levels[-1]):
            below = np.r_[child[levels[-1]], child[levels[-1]] + 1]
            levels.append(below[~is_leaf[below]])
        for forks in reversed(levels):
            self.most[forks] = np.maximum(self.most[child[forks]], self.most[child[forks] + 1])
            n_leaves[forks] = n_leaves[child[forks]] + n_leaves[child[forks] + 1]
        self.most_leaves = int(n_leaves.max(initial=1))


class ContrastSearcher:
    """One thread's search, for one row after another. A change's *size* is its number of features, then its cost."""

    def __init__(self, data: ContrastData) -> None:
        self.model, self.trees, self.runtime = data.model, data.trees, Runtime()
        self.node = Node(data.trees, self.runtime.host)
        self.branching = Branching(Bound(self.node, data.most, data.most_leaves))
        self.runtime.growable.append(self.branching)
        self.runtime.handlers[SETTLE] = self._settle
        self._first_cell = data.trees.grid.first_cell[:-1]
        self._prover: Prover | None = None
        search.load()  # now, and not on a row's time

    def cancel_when(self, cancelled: Callable[[], bool]) -> None:
        self.runtime.cancelled = cancelled

    def solve(self, task: ContrastTask) -> ContrastSolution:
        self._start(task)
        proven = self._deepen(1, UNLIMITED)
        if not proven and self._best is None:
            proven = self._search(self._n_movable, _QUICK_WORK, any_will_do=True) and self._best is None
            proven = proven or (self._best is None and self._is_impossible())
        proven = proven or self._deepen(self._n_movable, _QUICK_WORK)
        if not proven:
            self._improve()
            proven = self._deepen(self._n_movable, UNLIMITED)
        if self._best is None:
            return ContrastSolution(False if proven and self._unsettled[0] == inf else None)
        fewest = min(self._n_too_few + 1, self._unsettled[0]) >= self._size[0]
        return ContrastSolution(True, self._best, fewest, proven and self._size <= self._unsettled)

    def _start(self, task: ContrastTask) -> None:
        self.runtime.deadline = time.perf_counter() + (inf if task.time_limit is None else task.time_limit)
        self._task, self._goals = task, self._goals_of(task)
        self.node.origin[:], self.node.pivots[:], self.node.costs[: len(task.costs)] = (
            task.origin,
            task.pivots,
            task.costs,
        )
        self._n_movable = int((np.add.reduceat(np.isfinite(task.costs), self._first_cell) > 1).sum())
        self._best: np.ndarray | None = None
        self._size: tuple[float, float] = (inf, inf)
        self._unsettled: tuple[float, float] = (inf, inf)
        """The least size of a near-tie that had to be passed over."""
        self._n_too_few = 0
        self._settled: dict[bytes, int] = {}

    def _goals_of(self, task: ContrastTask) -> list[list[Target]]:
        """The ways to get the wanted label. Each is to reach all of some targets."""
        scoring, to = self.model.scoring, task.to
        if to is None:
            return [[target] for target in scoring.targets(task.label)]
        if scoring.cuts is not None:
            return [[*map(scoring.at_least, scoring.cuts[:to][-1:]), *map(scoring.below, scoring.cuts[to:][:1])]]
        rivals = (rival for rival in range(len(scoring.base)) if rival != to)
        return [[scoring.targets(rival)[to - (to > rival)] for rival in rivals]]

    def _deepen(self, most_features: int, work: int) -> bool:
        """Search all changes of one feature, then of two and so on. Whether that proved the answer."""
        while self._n_too_few < min(most_features, self._n_movable):
            limit = self._n_too_few + 1
            if not self._search(limit, work):
                return False
            if self._size[0] <= limit:
                return True
            self._n_too_few = limit
        return self._n_too_few == self._n_movable

    def _improve(self) -> None:
        """In case the proof takes too long. Undo a few changes at a time, and look for fewer or cheaper ones."""
        host, origin, random = self.runtime.host, self._task.origin, np.random.default_rng(0)
        for fewer in 1, 0:
            end, n_failures = host.work + _WORK_ON_IMPROVING, 0
            while self._best is not None and host.work < end and not host.stopped and n_failures < 2 * self._size[0]:
                size, start = self._size, self._best.copy()
                undone = random.permutation(np.flatnonzero(start != origin))[: random.integers(*_N_UNDONE)]
                start[undone] = origin[undone]
                self._search(int(size[0]) - fewer, _WORK_PER_ATTEMPT, bool(fewer), start)
                n_failures = (n_failures + 1) * (self._size == size)

    def _search(self, limit: int, work: int, any_will_do: bool = False, start: np.ndarray | None = None) -> bool:
        """Keep any smaller change of at most `limit` features. Whether the search was complete."""
        branching, complete = self.branching, True
        self.node.start[:] = self._task.origin if start is None else start
        for goal in self._goals:
            branching.targets, branching.n_targets, branching.any_will_do = goal, len(goal), any_will_do
            branching.limit = int(min(limit, self._size[0]))
            branching.ceiling[0] = self._size[1] if self._size[0] <= limit else inf
            branching.work_limit = self.runtime.host.work + work // len(self._goals)
            complete &= bool(self.runtime.run(search, branching))
            if branching.found:
                self._keep(branching.best.copy())
        return complete

    def _is_impossible(self) -> bool:
        """The prover is far better at this question, which has no limit on features. It may find a change instead."""
        if self.runtime.expired():
            return False
        if self._prover is None:
            started, self._prover = time.perf_counter(), Prover(self.model, self.trees)
            self.runtime.deadline += time.perf_counter() - started  # compiling is not on a row's time
        prover, grid, box = self._prover, self.model.grid, self._task.box(self.model.grid)
        prover.runtime.cancelled = self.runtime.expired
        prover.reset()
        prover.query.origin[:] = self._task.origin
        for goal in self._goals:
            for target in goal:
                kind, region = prover.reach(target, box)
                if kind == "none":
                    break
            else:
                if region is not None and kind == "clear" and len(goal) == 1:
                    held = (grid.cells_in(region, f, is_region=True) for f in range(len(grid.n_cells)))
                    pairs = zip(held, self._first_cell, strict=True)
                    self._keep(np.array([cells[self._task.costs[first + cells].argmin()] for cells, first in pairs]))
                return False
        return True

    def _size_of(self, cells: np.ndarray) -> tuple[float, float]:
        # Added up in order, as the kernel does.
        return int((cells != self._task.origin).sum()), self._task.costs[self._first_cell + cells].cumsum()[-1].item()

    def _keep(self, cells: np.ndarray) -> None:
        if (size := self._size_of(cells)) < self._size and size[1] < inf:
            self._best, self._size = cells, size

    def _settle(self) -> int:
        """Whether the real model gives a near-tie the wanted label, which is REFUTED for the row's own."""
        model, task, cells = self.model, self._task, self.node.frame[None, self.node.grid.n_slots : -1]
        leaves = model.leaves(cells).tobytes()
        if leaves not in self._settled:
            if not model.source.decision.repeatable or len(self._settled) >= _MOST_NEAR_TIES:
                self._unsettled = min(self._unsettled, self._size_of(cells[0]))
                return UNKNOWN
            self._settled[leaves] = model.ask(model.theory.decode(model.grid.point(cells)))[0]
        self.runtime.host.next_poll = 0
        label = self._settled[leaves]
        return REFUTED if label != task.label and task.to in (None, label) else PROVEN

"""The search for one row's rule: which steps run, with what budgets, and for how long."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator

import numpy as np

from anchorex_plugin.search import steps
from anchorex_plugin.search.checker import PROVEN, REFUTED, UNLIMITED, Checker, Query
from anchorex_plugin.search.members import BOUNDS, FEATURES, FRIENDS
from anchorex_plugin.search.native.host import Line
from anchorex_plugin.search.prover.checker import TUNE, CompiledChecker
from anchorex_plugin.search.references import ANCHOR, CONFLICT
from anchorex_plugin.search.setting import Setting
from anchorex_plugin.search.state import Members, Nogoods, Search, Selection
from anchorex_plugin.search.task import Effort, Finding, Solution, Task

CheckerFactory = Callable[[Setting, Query, Line], Checker]

_SHARE_BEFORE_SHORTENING = 0.75
_FIRST_BUDGET = 300_000


def compiled_checker(setting: Setting, query: Query, line: Line) -> Checker:
    return CompiledChecker(setting.model, setting.trees, query, line)


class Searcher:
    """The memory of one thread, used for one row after another."""

    def __init__(self, setting: Setting, make_checker: CheckerFactory = compiled_checker) -> None:
        self.setting, self.line = setting, Line()
        self.search = search = _allocate(setting, self.line)
        self.query = search.query
        self.checker = make_checker(setting, search.query, self.line)
        _ = steps.run_step.address  # compile now, and not on a row's time

    def start(self, task: Task) -> None:
        """Begin with the row's own cell as the proven box."""
        self.query.origin[:], self.query.label, self.search.outer[:] = task.origin, task.label, task.outer
        self.started, self.time_limit = time.perf_counter(), np.inf if task.time_limit is None else task.time_limit
        self.line.deadline = self.started + self.time_limit
        self.interrupted = False
        self.checker.reset()
        self.step(steps.START)

    def step(self, step: int, budget: int = UNLIMITED, work: int = UNLIMITED) -> int:
        """Run one step, with this much work for each check and in all."""
        search = self.search
        search.step, search.budget, search.work_limit = step, budget, self.line.host.work + work
        return self.line.run(steps.run_step, search)

    def check(self, box: np.ndarray, clear_only: bool = False) -> int:
        """Ask the checker about any box, until the time limit."""
        query = self.query
        query.box[:], query.budget, query.clear_only, query.near_tie = box, UNLIMITED, clear_only, 0
        query.calls += 1
        return self.checker.check()

    def find_counterexample(self, box: np.ndarray) -> Finding:
        """Look for a region of a box that clearly gets another label."""
        outcome = self.check(box)
        if outcome != REFUTED:
            return Finding("none" if outcome == PROVEN else "timeout")
        region = self.query.region.copy()
        if not self.query.near_tie:
            return Finding("clear", region)
        outcome = self.check(box, clear_only=True)
        return Finding("clear", self.query.region.copy()) if outcome == REFUTED else Finding("tie", region)

    def solve(self, task: Task) -> Solution:
        self.start(task)
        search, shortest = self.search, False
        self.marks = marks = [self.line.host.work]
        if task.avoid:
            avoided = np.isin(self.setting.model.grid.slot_feature, task.avoid)
            search.trial[:] = search.floor[:] = np.where(avoided, task.outer, search.floor)
            if self.step(steps.DECIDE_TRIAL) != PROVEN:
                obstacle = self.find_counterexample(search.floor)
                return self._conclude(search.floor, 0, obstacle=obstacle)
        self.line.deadline = self.started + self.time_limit * _SHARE_BEFORE_SHORTENING
        if task.objective == "shortest":
            shortest, k_bound = self._find_shortest(task)
        else:
            k_bound = self.find_anchors(task.k)
        marks.append(self.line.host.work)
        self.interrupted = self.line.expired()
        self.line.deadline = self.started + self.time_limit
        minimal = self.shorten()
        marks.append(self.line.host.work)
        if task.widen:
            any(self.step(steps.WIDEN, budget) for budget in self.budgets())
        marks.append(self.line.host.work)
        return self._conclude(search.box, k_bound, minimal, shortest)

    def _conclude(
        self,
        box: np.ndarray,
        k_bound: int,
        minimal: bool = False,
        shortest: bool = False,
        obstacle: Finding | None = None,
    ) -> Solution:
        search, timed_out = self.search, self.line.expired() or self.interrupted
        features = search.ranked[: self.step(steps.CONCLUDE)].tolist()
        anchors, conflicts = np.flatnonzero(search.role == ANCHOR), np.flatnonzero(search.role == CONFLICT)
        seconds = time.perf_counter() - self.started
        effort = Effort(
            seconds, self.query.calls, self.query.nodes, search.selection.nodes, search.near_ties, timed_out
        )
        return Solution(box.copy(), features, anchors, conflicts, k_bound, minimal, shortest, obstacle, effort)

    def budgets(self) -> Iterator[int]:
        """Ever larger budgets until the time is up, so that easy proofs never wait for hard ones."""
        budget = int(TUNE[11]) * 1000
        yield budget
        while not self.line.expired():
            budget = min(4 * budget, UNLIMITED)
            yield budget

    def list_members(self, kind: int, enough: int | None = None) -> None:
        self.search.argument, self.search.enough = kind, UNLIMITED if enough is None else enough
        self.step(steps.LIST_MEMBERS)

    def find_anchors(self, k: int | None) -> int:
        """Make the proven box one with the most anchors, or with `k`. Returns an upper bound on their number."""
        self.list_members(FRIENDS, k)
        return self._maximise()

    def _maximise(self) -> int:
        search, bound = self.search, 0
        for budget in self.budgets():
            self.step(steps.GROW, budget, 30 * budget)
            bound = self.step(steps.SELECT, budget, 100 * budget)
            if search.best >= min(bound, search.enough):
                break
        return bound

    def _find_shortest(self, task: Task) -> tuple[bool, int]:
        """Free the most features; then, with those free, take in the most anchors."""
        search, floor = self.search, self.search.floor.copy()
        self.list_members(FEATURES)
        shortest = self._maximise() == search.best
        search.floor[:] = search.box
        self.find_anchors(task.k)
        search.floor[:] = floor
        self.list_members(FRIENDS)
        return shortest, self.step(steps.SELECT, work=-1)

    def shorten(self) -> bool:
        """Free whole features, then single bounds. Says whether the box is proven minimal."""
        search = self.search
        search.floor[:] = search.box
        self.list_members(FEATURES)
        for budget, _ in zip(self.budgets(), range(TUNE[12]), strict=False):
            if self.step(steps.GROW, budget):
                break
        while True:
            self.list_members(BOUNDS)
            any_empty = not search.box[: 2 * search.space.n_features][self.setting.is_numeric].all()
            before = search.box.copy()
            minimal = any(self.step(steps.GROW, budget) for budget in self.budgets())
            if not (minimal and any_empty and (search.box != before).any()):
                return minimal


def _allocate(setting: Setting, line: Line) -> Search:
    """Vectors that start small are enlarged by the kernels."""
    space, n_references = setting.space, len(setting.labels)
    most_members = max(n_references, space.n_slots) + 2
    query = Query(space=space, host=line.host, origin=np.zeros(space.n_features))
    query.allocate(space.n_slots, "box", "home", "region")
    query.allocate(space.first_cell[-1], "appeal")
    nogoods, members, selection = Nogoods(), Members(), Selection()
    nogoods.allocate(1024, "first_item", "watched", "first_way", "ways")
    members.allocate(most_members, "first_entry", "status", "order", "key", "first_by_slot", "entries", "by_slot")
    selection.allocate(1024, "frames", "forced", "active", "first_ref", "refs", "item_bits", "items")
    selection.allocate(most_members // 32 + 16, "live", "scratch")
    selection.allocate(space.n_slots + 2, "last_item")
    line.growable += [nogoods, members, selection]
    search = Search(
        space=space,
        host=line.host,
        query=query,
        trees=setting.trees,
        nogoods=nogoods,
        members=members,
        selection=selection,
        cells=setting.cells,
        labels=setting.labels,
        role=np.zeros(n_references),
        first_toll=setting.first_toll,
        toll=setting.toll,
        leaves=[] if setting.leaves is None else setting.leaves,
        parents=[] if setting.leaves is None else setting.parents,
        use_checker=setting.leaves is None,
        floor=query.home,
        tune=TUNE,
    )
    search.allocate(n_references + 1, "foes", "foe_watch")
    search.allocate(space.n_slots, "outer", "box", "trial", "ranked")
    return search

"""One thread's kernels and their memory, used for one row after another."""

from __future__ import annotations

import time
from collections.abc import Callable

import numpy as np

from anchorex_plugin.native.host import Line
from anchorex_plugin.prover.checker import CompiledChecker
from anchorex_plugin.search import steps
from anchorex_plugin.search.checker import PROVEN, REFUTED, UNLIMITED, Checker, Query
from anchorex_plugin.search.setting import Setting
from anchorex_plugin.search.state import Members, Nogoods, Search, Selection
from anchorex_plugin.search.task import Finding, Task

CheckerFactory = Callable[[Setting, Query, Line], Checker]


def compiled_checker(setting: Setting, query: Query, line: Line) -> Checker:
    return CompiledChecker(setting.model, setting.trees, query, line)


class Machine:
    """Runs single steps and checks. `Searcher` decides which."""

    def __init__(self, setting: Setting, make_checker: CheckerFactory = compiled_checker) -> None:
        self.setting, self.line = setting, Line()
        self.search = _allocate(setting, self.line)
        self.query = self.search.query
        self.checker = make_checker(setting, self.query, self.line)
        steps.run_step.load()  # now, and not on a row's time

    def start(self, task: Task) -> None:
        """Begin a row, with its own cell as the proven box, and start its clock."""
        self.query.origin[:], self.query.label, self.search.outer[:] = task.origin, task.label, task.outer
        self.started, self.time_limit = time.perf_counter(), np.inf if task.time_limit is None else task.time_limit
        self.line.deadline = self.started + self.time_limit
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

    def cancel_when(self, cancelled: Callable[[], bool]) -> None:
        self.line.cancelled = cancelled

    def find_counterexample(self, box: np.ndarray, label: int | None = None) -> Finding:
        """Look for a region of a box that clearly gets another label."""
        if label is not None:
            self.query.label = label
        outcome = self.check(box)
        if outcome != REFUTED:
            return Finding("none" if outcome == PROVEN else "timeout")
        region = self.query.region.copy()
        if not self.query.near_tie:
            return Finding("clear", region)
        outcome = self.check(box, clear_only=True)
        if outcome == REFUTED:
            return Finding("clear", self.query.region.copy())
        return Finding("tie", region) if outcome == PROVEN else Finding("timeout")


def _allocate(setting: Setting, line: Line) -> Search:
    """Vectors that start small are enlarged by the kernels."""
    space, n_references = setting.space, len(setting.labels)
    most_members = max(n_references, space.n_slots) + 2
    query = Query(space=space, host=line.host, origin=np.zeros(space.n_features))
    query.allocate(space.n_slots, "box", "home", "region")
    query.allocate(space.first_value[-1], "appeal")
    nogoods, members, selection = Nogoods(), Members(), Selection()
    nogoods.allocate(1024, "first_item", "watched", "first_way", "ways")
    members.allocate(most_members, "first_entry", "order", "key", "first_by_slot", "entries", "by_slot")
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
        toll=setting.toll,
        leaves=[] if setting.leaves is None else setting.leaves,
        parents=[] if setting.parents is None else setting.parents,
        use_checker=setting.leaves is None,
    )
    search.allocate(n_references + 1, "foes", "foe_watch")
    search.allocate(space.n_slots, "outer", "floor", "hope", "former", "roaming", "box", "trial", "ranked")
    search.allocate(space.first_value[-1], "price", "n_blamed", "n_refuted")
    return search

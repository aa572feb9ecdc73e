"""The search for one row's rule: the most anchors, then the fewest conditions, then the widest bounds."""

from __future__ import annotations

import time

import numpy as np

from anchorex_plugin.ir.stats import Stats
from anchorex_plugin.prover.checker import CompiledChecker
from anchorex_plugin.search import steps
from anchorex_plugin.search.checker import PROVEN
from anchorex_plugin.search.loosening import Loosening
from anchorex_plugin.search.machine import Machine
from anchorex_plugin.search.members import FEATURES, FRIENDS
from anchorex_plugin.search.references import ANCHOR, CONFLICT
from anchorex_plugin.search.schedule import Schedule
from anchorex_plugin.search.task import Finding, Solution, Task

_TIME_BEFORE_SHORTENING = 0.8
_WORK_ON_OTHER_ORDERS = 0.25
"""As a share of the row's work so far."""


class Searcher(Machine):
    """Finds rules with the compiled anchor search. The paper's method overrides `find_anchors`."""

    n_other_orders = 4
    """How many more orders of freeing features to try."""

    def solve(self, task: Task) -> Solution:
        self.start(task)
        search, line, shortest = self.search, self.line, False
        first_work, self._cut_short = line.host.work, False
        if task.avoid:
            avoided = np.isin(self.setting.model.grid.slot_feature, task.avoid)
            search.trial[:] = search.floor[:] = np.where(avoided, task.outer, search.floor)
            if self.step(steps.DECIDE_TRIAL) != PROVEN:
                return self._conclude(search.floor, obstacle=self.find_counterexample(search.floor))
        line.deadline = self.started + self.time_limit * _TIME_BEFORE_SHORTENING
        if task.objective == "shortest":
            shortest, k_bound = self._find_shortest(task.k)
        else:
            k_bound = self.find_anchors(task.k)
        self._cut_short = line.expired()
        line.deadline = self.started + self.time_limit
        work_on_orders = int((line.host.work - first_work) * _WORK_ON_OTHER_ORDERS)
        # A kept SAT solver's work depends on its past, and a row that is short of time needs its proofs early.
        hopeful = isinstance(self.checker, CompiledChecker) and not self._cut_short
        minimal = Loosening(self, task.widen, self.n_other_orders, work_on_orders).run(hopeful)
        return self._conclude(search.box, k_bound, minimal, shortest)

    def find_anchors(self, k: int | None) -> int:
        """Make the proven box one with the most anchors, or with `k`. Returns an upper bound on their number."""
        return Schedule(self, FRIENDS, k).maximise()

    def _find_shortest(self, k: int | None) -> tuple[bool, int]:
        """Free the most features, which is a minimum hitting set of the nogoods. Then take in the most anchors."""
        search, floor = self.search, self.search.floor.copy()
        shortest = Schedule(self, FEATURES).maximise() == search.best
        search.floor[:] = search.box
        self.find_anchors(k)
        # That search's bound holds for these features only; the nogoods alone give one for all rules.
        search.floor[:] = floor
        return shortest, Schedule(self, FRIENDS).known_bound()

    def _conclude(
        self,
        box: np.ndarray,
        k_bound: int = 0,
        minimal: bool = False,
        shortest: bool = False,
        obstacle: Finding | None = None,
    ) -> Solution:
        search, query, timed_out = self.search, self.query, self._cut_short or self.line.expired()
        features = search.ranked[: self.step(steps.CONCLUDE)].tolist()
        anchors, conflicts = np.flatnonzero(search.role == ANCHOR), np.flatnonzero(search.role == CONFLICT)
        seconds = time.perf_counter() - self.started
        stats = Stats(seconds, query.calls, query.nodes, search.selection.nodes, search.near_ties, timed_out)
        return Solution(box.copy(), features, anchors, conflicts, k_bound, minimal, shortest, obstacle, stats)

"""The search for one row's rule: the most anchors, then the fewest conditions, then the widest bounds."""

from __future__ import annotations

import time

import numpy as np

from anchorex_plugin.search import steps
from anchorex_plugin.search.checker import PROVEN
from anchorex_plugin.search.machine import Machine
from anchorex_plugin.search.members import BOUNDS, FEATURES, FRIENDS, SIDES
from anchorex_plugin.search.references import ANCHOR, CONFLICT
from anchorex_plugin.search.schedule import Schedule
from anchorex_plugin.search.task import Effort, Finding, Solution, Task

_TIME_BEFORE_SHORTENING = 0.8
_WORK_ON_OTHER_ORDERS = 0.25
"""As a share of the row's work so far."""
_MOST_NOGOODS_KEPT = 1000


class Searcher(Machine):
    """Finds rules with the compiled anchor search. The paper's method overrides `find_anchors`."""

    n_other_orders = 4
    """How many more orders of freeing features to try."""

    def solve(self, task: Task) -> Solution:
        self.start(task)
        search, line, shortest = self.search, self.line, False
        self._first_work, self._cut_short = line.host.work, False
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
        minimal = self.shorten()
        if task.widen:
            self._loosen(SIDES)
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

    def shorten(self) -> bool:
        """Free whole features, then single bounds. Says whether the box is proven minimal."""
        search = self.search
        if search.use_checker and search.nogoods.count > _MOST_NOGOODS_KEPT:
            search.nogoods.count = 0  # scanning so many would cost more than the few that still apply can save
        search.floor[:] = search.box
        work = int((self.line.host.work - self._first_work) * _WORK_ON_OTHER_ORDERS)
        Schedule(self, FEATURES).saturate(self.n_other_orders, work)
        while True:
            # An empty interval that opens gets a bound, which may be droppable in turn.
            any_empty = not search.box[: 2 * search.space.n_features][self.setting.is_numeric].all()
            minimal = self._loosen(BOUNDS)
            if not (minimal and any_empty and (search.box != search.floor).any()):
                return minimal

    def _loosen(self, kind: int) -> bool:
        self.search.floor[:] = self.search.box
        return Schedule(self, kind, monotone=True).saturate()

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
        effort = Effort(seconds, query.calls, query.nodes, search.selection.nodes, search.near_ties, timed_out)
        return Solution(box.copy(), features, anchors, conflicts, k_bound, minimal, shortest, obstacle, effort)

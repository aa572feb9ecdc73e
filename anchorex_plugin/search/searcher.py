"""The search for one row's rule: the most anchors, then the fewest conditions, then the widest bounds."""

import time

import numpy as np

from anchorex_plugin.ir.stats import Stats
from anchorex_plugin.prover.compiled import Prover
from anchorex_plugin.prover.query import PROVEN, Finding
from anchorex_plugin.search.kernels import steps
from anchorex_plugin.search.kernels.members import FEATURES, FRIENDS
from anchorex_plugin.search.kernels.references import ANCHOR, CONFLICT, FOE, IGNORED
from anchorex_plugin.search.loosening import Loosening
from anchorex_plugin.search.runner import StepRunner
from anchorex_plugin.search.schedule import Schedule
from anchorex_plugin.search.task import Solution, Task

_TIME_BEFORE_SHORTENING = 0.8
_WORK_ON_OTHER_ORDERS = 0.25
"""As a share of the row's work so far."""


class Searcher(StepRunner):
    """Finds rules with the compiled anchor search. The paper's method overrides `find_anchors`."""

    n_other_orders = 4
    """How many more orders of freeing features to try."""

    def solve(self, task: Task) -> Solution:
        self.start(task)
        search, runtime, shortest = self.search, self.runtime, False
        first_work, self._cut_short = runtime.host.work, False
        if task.inner is not None:
            search.inner[:] = task.inner
        if task.avoid:
            avoided = np.isin(self.data.model.grid.slot_feature, task.avoid)
            search.inner[:] = np.where(avoided, task.outer, search.inner)
        search.references.role[:] = FOE if task.among is None else np.where(task.among, FOE, IGNORED)
        self.step(steps.SORT_REFERENCES)
        if (task.avoid or task.inner is not None) and self.step_on(search.inner, steps.PROVE_TRIAL) != PROVEN:
            return self._conclude(obstacle=self.find_counterexample(search.inner))
        runtime.deadline = self.started + self.time_limit * _TIME_BEFORE_SHORTENING
        if task.objective == "shortest":
            shortest, k_bound = self._find_shortest(task.k)
        else:
            k_bound = self.find_anchors(task.k)
        self._cut_short = runtime.expired()
        runtime.deadline = self.started + self.time_limit
        work_on_orders = int((runtime.host.work - first_work) * _WORK_ON_OTHER_ORDERS)
        # A kept SAT solver's work depends on its past, and a row that is short of time needs its proofs early.
        hopeful = isinstance(self.checker, Prover) and not self._cut_short
        minimal = Loosening(self, task.widen, self.n_other_orders, work_on_orders).run(hopeful)
        return self._conclude(k_bound, minimal, shortest)

    def find_anchors(self, k: int | None) -> int:
        """Make the proven box one with the most anchors, or with `k`. Returns an upper bound on their number."""
        return Schedule(self, FRIENDS, k).maximise()

    def _find_shortest(self, k: int | None) -> tuple[bool, int]:
        """Free the most features, which is a minimum hitting set of the nogoods. Then take in the most anchors."""
        search, inner = self.search, self.search.inner.copy()
        shortest = Schedule(self, FEATURES).maximise() == search.best
        search.inner[:] = search.proven.box
        self.find_anchors(k)
        # That search's bound holds for these features only; the nogoods alone give one for all rules.
        search.inner[:] = inner
        return shortest, Schedule(self, FRIENDS).known_bound()

    def _conclude(
        self, k_bound: int = 0, minimal: bool = False, shortest: bool = False, obstacle: Finding | None = None
    ) -> Solution:
        search, query, timed_out = self.search, self.query, self._cut_short or self.runtime.expired()
        references, box = search.references, search.inner if obstacle else search.proven.box
        features = references.ranked[: self.step(steps.CONCLUDE)].tolist()
        anchors, conflicts = np.flatnonzero(references.role == ANCHOR), np.flatnonzero(references.role == CONFLICT)
        seconds = time.perf_counter() - self.started
        stats = Stats(seconds, query.calls, query.nodes, self.selection.nodes, search.near_ties, timed_out)
        return Solution(box.copy(), features, anchors, conflicts, k_bound, minimal, shortest, obstacle, stats)

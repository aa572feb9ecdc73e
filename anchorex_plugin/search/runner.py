"""One thread's kernels and their memory, used for one row after another."""

import time
from collections.abc import Callable

import numpy as np

from anchorex_plugin.prover.compiled import Prover
from anchorex_plugin.prover.query import UNLIMITED, Checker, Finding
from anchorex_plugin.search.data import SearchData
from anchorex_plugin.search.kernels import steps
from anchorex_plugin.search.kernels.context import SearchContext
from anchorex_plugin.search.kernels.items import Selection
from anchorex_plugin.search.kernels.leaves import Leaves
from anchorex_plugin.search.kernels.members import Members
from anchorex_plugin.search.kernels.nogoods import Nogoods
from anchorex_plugin.search.kernels.prices import Prices
from anchorex_plugin.search.kernels.references import References
from anchorex_plugin.search.kernels.regrowth import Regrowth
from anchorex_plugin.search.kernels.trial import Search
from anchorex_plugin.search.task import Task

_EARLY_FOES, _NODES_PER_EARLY_FOE = 512, 64
"""A foe leads the checker to a small box, which saves the more the larger the model is."""
_LEAST_BUDGET = 2_000_000


class StepRunner:
    """Runs single steps and checks. `Searcher` decides which."""

    def __init__(self, data: SearchData, checker: type[Checker] = Prover) -> None:
        self.data, self.checker = data, checker(data.model, data.trees)
        self.runtime, self.query = self.checker.runtime, self.checker.query
        context = SearchContext(grid=data.trees.grid, host=self.runtime.host, query=self.query)
        context.allocate(context.grid.n_slots, "inner", "outer")
        nogoods, references = Nogoods(context), References(context, data.cells, data.labels)
        self.search = search = Search(context, Members(context, references, Prices(context, nogoods, data.base_prices)))
        self.selection, self.regrowth = Selection(context, search), Regrowth(context, search)
        search.use_checker, classes = data.leaves is None, np.empty(0) if data.leaves is None else data.leaves
        search.n_early_foes = max(_EARLY_FOES, len(data.model.forest.split) // _NODES_PER_EARLY_FOE)
        leaves = Leaves(context, trees=data.trees, nogoods=nogoods, classes=classes, parents=data.parents)
        self._state = steps.Steps(search=search, selection=self.selection, regrowth=self.regrowth, leaves=leaves)
        self.runtime.growable += [nogoods, search.members, self.selection]
        steps.run_step.load()  # now, and not on a row's time

    def cancel_when(self, cancelled: Callable[[], bool]) -> None:
        self.runtime.cancelled = cancelled

    def start(self, task: Task) -> None:
        """Begin a row, with its own cell as the proven box, and start its clock."""
        self.query.origin[:], self.search.outer[:] = task.origin, task.outer
        self.started, self.time_limit = time.perf_counter(), np.inf if task.time_limit is None else task.time_limit
        self.runtime.deadline = self.started + self.time_limit
        self.search.least_budget_limit = _LEAST_BUDGET
        self.checker.defend(task.label)
        self.checker.reset()
        self.step(steps.START)

    def step(self, step: int, budget: int = UNLIMITED, work: int = UNLIMITED) -> int:
        """Run one step, with this much work for each check and in all."""
        self._state.step, self.search.budget, self.search.work_limit = step, budget, self.runtime.host.work + work
        self.query.resumable = step in (steps.CONFIRM, steps.PROVE_TRIAL)
        result = self.runtime.run(steps.run_step, self._state)
        self.query.resumable = 0
        return result

    def step_on(self, box: np.ndarray, step: int, budget: int = UNLIMITED) -> int:
        """Run a step with a box as the trial."""
        self.search.trial[:] = box
        return self.step(step, budget)

    def find_counterexample(self, box: np.ndarray, label: int | None = None) -> Finding:
        """Look for a region of a box that clearly gets another label than the row's, or from now on than `label`."""
        if label is not None:
            self.checker.defend(label)
        return self.checker.find(box)

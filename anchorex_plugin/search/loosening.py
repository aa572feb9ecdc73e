"""Loosening a proven box: free whole features, then drop single bounds, then widen the rest.

A proof of the widest box proves those inside it. So the kinds of members are first taken in on one hope, with one proof
at the end. Only if that takes too long is each kind proven in turn.
"""

from itertools import takewhile

import numpy as np

from anchorex_plugin.prover.query import PROVEN, REFUTED
from anchorex_plugin.search.kernels import steps
from anchorex_plugin.search.kernels.members import BOUNDS, FEATURES, SIDES
from anchorex_plugin.search.runner import StepRunner
from anchorex_plugin.search.schedule import Schedule

_WORK_ON_ONE_HOPE, _MOST_SECONDS = 50_000_000, 32
"""Per second of the time limit, counting at most so many. That is about a twentieth of the limit."""
_MOST_FALSE_HOPES = 3
_MOST_NOGOODS_KEPT = 1000


class Loosening:
    def __init__(self, runner: StepRunner, widen: bool, n_orders: int, work_on_orders: int) -> None:
        self._runner, self._search, self._host = runner, runner.search, runner.runtime.host
        self._kinds = [FEATURES, BOUNDS, SIDES] if widen else [FEATURES, BOUNDS]
        """Those that remain to be proven."""
        self._orders = n_orders, work_on_orders

    def run(self, hopeful: bool) -> bool:
        """Says whether the box is proven minimal."""
        search = self._search
        if search.use_checker and search.nogoods.count > _MOST_NOGOODS_KEPT:
            search.nogoods.count = 0  # scanning so many would cost more than the few that still apply can save
        if hopeful and self._prove_one_hope():
            return True
        saturated = {kind: self._saturate(kind) for kind in self._kinds}
        return saturated.get(BOUNDS, True)  # if it no longer remains, it was proven on the way

    def _saturate(self, kind: int) -> bool:
        while True:
            done = self._schedule(kind).saturate(*self._orders if kind == FEATURES else ())
            if not (done and self._opened_an_interval(kind, self._search.proven.base)):
                return done

    def _prove_one_hope(self) -> bool:
        """Hopes are assumed in here. On return, the base is the proven box again."""
        proven = self._search.proven
        end = self._host.work + int(_WORK_ON_ONE_HOPE * min(self._runner.time_limit, _MOST_SECONDS))
        self._hopes = [proven.box.copy()]
        """Where each of the kinds starts, and then where the last one ends."""
        for n_false in range(_MOST_FALSE_HOPES):
            if not self._extend_hopes(end, n_false):
                break
            if not self._kinds or (outcome := self._decide(self._hopes[-1], proven.box, end)) == PROVEN:
                return True
            if outcome != REFUTED:
                break
            self._hopes[1:] = takewhile(lambda hope: self._decide(hope, hope, end) != REFUTED, self._hopes[1:-1])
        self._runner.step_on(proven.box, steps.ASSUME_TRIAL)
        return False

    def _extend_hopes(self, end: int, n_false: int) -> bool:
        search = self._search
        while len(self._hopes) <= len(self._kinds):
            kind = self._kinds[len(self._hopes) - 1]
            self._runner.step_on(self._hopes[-1], steps.ASSUME_TRIAL)
            while True:
                orders = self._orders if kind == FEATURES else ()
                if not self._schedule(kind).hope(end - self._host.work, n_false, *orders):
                    return False
                self._runner.step_on(search.hope, steps.ASSUME_TRIAL)
                if not self._opened_an_interval(kind, search.hope):
                    break
            if search.proven.is_assumed:
                self._hopes.append(search.hope.copy())
            else:
                self._kinds, self._hopes = self._kinds[len(self._hopes) :], [search.hope.copy()]
        return True

    def _decide(self, box: np.ndarray, granted: np.ndarray, end: int) -> int:
        self._runner.step_on(granted, steps.ASSUME_TRIAL)
        return self._runner.step_on(box, steps.PROVE_TRIAL, end - self._host.work)

    def _schedule(self, kind: int) -> Schedule:
        self._search.inner[:] = self._search.proven.base
        return Schedule(self._runner, kind, monotone=kind != FEATURES)

    def _opened_an_interval(self, kind: int, box: np.ndarray) -> bool:
        """An empty interval that opens gets a bound, which may be droppable in turn."""
        inner, sides = self._search.inner, self._runner.data.numeric_sides
        return kind == BOUNDS and not inner[sides].all() and bool((box != inner).any())

"""The paper's linear search for a most anchored explanation, and the choice of a checker for it."""

from __future__ import annotations

import numpy as np

from anchorex_plugin.sat.candidates import Candidates
from anchorex_plugin.sat.checker import CnfChecker
from anchorex_plugin.sat.encoding import has_cnf
from anchorex_plugin.sat.oracle import GaveUp
from anchorex_plugin.search import steps
from anchorex_plugin.search.checker import PROVEN, UNKNOWN
from anchorex_plugin.search.machine import compiled_checker
from anchorex_plugin.search.references import FOE, FRIEND
from anchorex_plugin.search.searcher import Searcher
from anchorex_plugin.search.setting import Setting
from anchorex_plugin.search.task import Solution, Task


def searcher_for(setting: Setting, method: str) -> Searcher:
    """A searcher for `method="sat"`, or for a formula under either method."""
    return SatSearcher(setting) if method == "sat" else Searcher(setting, CnfChecker)


class SatSearcher(Searcher):
    """Candidates are refined by verdicts alone, as in the paper, so no rule depends on a solver's past."""

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting, CnfChecker if has_cnf(setting.model) else compiled_checker)
        self._boxes = setting.model.grid.boxes(setting.cells)
        if isinstance(self.checker, CnfChecker) and setting.leaves is None:
            self.checker.prepare()

    def solve(self, task: Task) -> Solution:
        # Counterexamples steer the search for a shortest rule, and are shown where features cannot be avoided.
        self._need_verdicts_only(task.objective == "anchored" and not task.avoid)
        solution = super().solve(task)
        self._need_verdicts_only(False)
        return solution

    def find_anchors(self, k: int | None) -> int:
        search = self.search
        friends, self._foes = (np.maximum(self._boxes[search.role == role], search.floor) for role in (FRIEND, FOE))
        self._friends = friends[np.argsort(friends.sum(axis=1), kind="stable")]
        """Those that a rule may yet cover, the nearest first."""
        self._bound, self._enough = len(friends), len(friends) if k is None else k
        self._accept(search.box.copy())
        try:
            self._jump()
            if not self._done():
                self._friends = self._friends[[self._holds(box) for box in self._friends]]
                self._bound = len(self._friends)
            if not self._done() and self.setting.leaves is None:
                self._search_linearly()
            elif not self._done():
                self._solve_single_tree()
        except GaveUp:
            # The rule now depends on the clock anyway, and is reduced further if easy proofs can go first.
            self._need_verdicts_only(False)
        search.box[:] = self._best
        return self._bound

    def _search_linearly(self) -> None:
        candidates = Candidates(self.search.floor, self._friends, self._foes, self.line)
        while not self._done():
            candidates.demand(self.search.best + 1)
            while (term := candidates.propose()) is not None and not self._holds(term):
                candidates.block(term)
            if term is None:
                self._bound = self.search.best
            else:
                self._accept(term)
                self._jump()

    def _solve_single_tree(self) -> None:
        """Every candidate that avoids the other classes' leaves is an explanation, so nothing needs checking."""
        if self._enough < self._bound:
            candidates = self._candidates_avoiding_leaves()
            candidates.demand(self._enough)
            if (term := candidates.propose()) is not None:
                self._accept(term)
                return
            self._bound = self._enough - 1
        self._accept(self._candidates_avoiding_leaves().maximise())
        self._bound = self.search.best

    def _candidates_avoiding_leaves(self) -> Candidates:
        candidates = Candidates(self.search.floor, self._friends, self._foes, self.line)
        candidates.avoid_leaves(self.search.nogoods)
        return candidates

    def _jump(self) -> None:
        """The greedy reduction that raises the next bound: drop the literals that keep out one friend after another."""
        for friend in self._friends:
            if self._done():
                return
            if (friend > self._best).any() and self._holds(term := np.maximum(friend, self._best)):
                self._accept(term)

    def _holds(self, term: np.ndarray) -> bool:
        """Whether a term forces the label and covers no foe."""
        self.search.trial[:] = term
        if self.line.expired() or (outcome := self.step(steps.DECIDE_TRIAL)) == UNKNOWN:
            raise GaveUp
        return outcome == PROVEN

    def _accept(self, term: np.ndarray) -> None:
        self._best, self.search.best = term, int((self._friends <= term).all(axis=1).sum())

    def _done(self) -> bool:
        return self.search.best >= min(self._enough, self._bound)

    def _need_verdicts_only(self, only: bool) -> None:
        if isinstance(self.checker, CnfChecker):
            self.checker.verdicts_only = self.search.fixed_prices = only
            # Other orders are cut off by work, and a kept solver's work depends on its past.
            self.n_other_orders = 0 if only else Searcher.n_other_orders

"""The paper's linear search for a most anchored explanation, and the choice of a checker for it."""

import numpy as np

from anchorex_plugin.prover.compiled import Prover
from anchorex_plugin.prover.query import PROVEN, UNKNOWN
from anchorex_plugin.sat.candidates import Candidates
from anchorex_plugin.sat.checker import CnfChecker
from anchorex_plugin.sat.encoding import has_cnf
from anchorex_plugin.sat.oracle import GaveUp
from anchorex_plugin.search.data import SearchData
from anchorex_plugin.search.kernels import steps
from anchorex_plugin.search.kernels.references import FOE, FRIEND
from anchorex_plugin.search.searcher import Searcher
from anchorex_plugin.search.task import Solution, Task


def searcher_for(data: SearchData, method: str) -> Searcher:
    """A searcher for `method="sat"`, or for a formula under either method."""
    return SatSearcher(data) if method == "sat" else Searcher(data, CnfChecker)


class SatSearcher(Searcher):
    """Candidates are refined by verdicts alone, as in the paper, so no rule depends on a solver's past."""

    def __init__(self, data: SearchData) -> None:
        super().__init__(data, CnfChecker if has_cnf(data.model) else Prover)
        self._boxes = data.model.grid.boxes(data.cells)
        if isinstance(self.checker, CnfChecker) and data.leaves is None:
            self.checker.prepare()

    def solve(self, task: Task) -> Solution:
        # Counterexamples steer the search for a shortest rule, and are shown where features cannot be avoided.
        self._need_verdicts_only(task.objective == "anchored" and not task.avoid)
        solution = super().solve(task)
        self._need_verdicts_only(False)
        return solution

    def find_anchors(self, k: int | None) -> int:
        search = self.search
        roles = search.references.role
        friends, self._foes = (np.maximum(self._boxes[roles == role], search.inner) for role in (FRIEND, FOE))
        self._friends = friends[np.argsort(friends.sum(axis=1), kind="stable")]
        """Those that a rule may yet cover, the nearest first."""
        self._bound, self._enough = len(friends), len(friends) if k is None else k
        self._count_anchors()
        try:
            self._jump()
            if not self._done():
                self._friends = self._friends[[self._holds(box, steps.DECIDE_TRIAL) for box in self._friends]]
                self._bound = len(self._friends)
            if not self._done() and self.data.leaves is None:
                self._search_linearly()
            elif not self._done():
                self._solve_single_tree()
        except GaveUp:
            # The rule now depends on the clock anyway, and is reduced further if easy proofs can go first.
            self._need_verdicts_only(False)
        return self._bound

    def _search_linearly(self) -> None:
        candidates = Candidates(self.search.inner, self._friends, self._foes, self.runtime)
        while not self._done():
            candidates.demand(self.search.best + 1)
            while (term := candidates.propose()) is not None and not self._holds(term):
                candidates.block(term)
            if term is None:
                self._bound = self.search.best
            else:
                self._jump()

    def _solve_single_tree(self) -> None:
        """Every candidate that avoids the other classes' leaves is an explanation, so no checker is needed."""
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
        candidates = Candidates(self.search.inner, self._friends, self._foes, self.runtime)
        candidates.avoid_leaves(self.search.nogoods)
        return candidates

    def _jump(self) -> None:
        """The greedy reduction that raises the next bound: drop the literals that keep out one friend after another."""
        for friend in self._friends:
            if self._done():
                return
            if (friend > self.search.proven.box).any():
                self._holds(np.maximum(friend, self.search.proven.box))

    def _holds(self, term: np.ndarray, step: int = steps.PROVE_TRIAL) -> bool:
        """Whether a term forces the label and covers no foe. By default, one that does becomes the proven box."""
        if self.runtime.expired() or (outcome := self.step_on(term, step)) == UNKNOWN:
            raise GaveUp
        if outcome == PROVEN:
            self._count_anchors()
        return outcome == PROVEN

    def _accept(self, term: np.ndarray) -> None:
        """For a single tree, whose leaves and foes decide a term at once, even past the time limit."""
        if self.step_on(term, steps.PROVE_TRIAL) != PROVEN:
            raise RuntimeError("A candidate of the SAT search does not hold. Please report this.")
        self._count_anchors()

    def _count_anchors(self) -> None:
        self.search.best = int((self._friends <= self.search.proven.box).all(axis=1).sum())

    def _done(self) -> bool:
        return self.search.best >= min(self._enough, self._bound)

    def _need_verdicts_only(self, only: bool) -> None:
        if isinstance(self.checker, CnfChecker):
            self.checker.verdicts_only = self.search.prices.fixed = only
            # Other orders are cut off by work, and a kept solver's work depends on its past.
            self.n_other_orders = 0 if only else Searcher.n_other_orders

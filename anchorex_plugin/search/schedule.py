"""Sharing work between hoping and proving.

Counterexamples are mostly cheap to find and proofs are dear. So the search moves on with a *hope*, a box that a quick
look has not refuted, and proves only the last one. In rounds of doubling budgets it also proves what it can on the
way, so that there is a good proven box whenever the clock stops it.

Many friends are searched through a growing sample. Nogoods, hopes and proofs are about boxes, so they all carry over.
"""

from collections.abc import Iterator
from itertools import islice

from anchorex_plugin.prover.query import PROVEN, REFUTED, UNKNOWN, UNLIMITED
from anchorex_plugin.search.kernels import steps
from anchorex_plugin.search.kernels.members import SIDES
from anchorex_plugin.search.runner import StepRunner

_FIRST_BUDGET = 4_000_000
_PARTS_FROM, _TRIM_FROM, _ORDERS_FROM = 16_000_000, 64_000_000, 64_000_000
"""Smaller budgets are over too soon for a partial proof, or for other orders, to be worth their cost."""
_USUAL_SECONDS, _MOST_PATIENCE = 2, 16
"""They only help a row that runs out of time, so under a longer limit they start later in proportion."""
_FIRST_LOOK, _SECOND_LOOK, _LONG_LOOK = 30_000, 200_000, 2_000_000
_LOOKS_PER_REGROWTH_LOOK = 16
_DEEPEST_TO_FINISH = 32
_MOST_REGROWTH_NOGOODS = 300
_POLISHING_SWEEPS = 8
_FIRST_SAMPLE, _SAMPLE_GROWTH = 512, 8
_WORK_PER_FRIEND, _WORK_PER_SAMPLED = 500, 2000
_SMALL_SHARE = 4
"""The best hope is likely to get its proof in time, so trimming it gets this much less work."""
_TELLING_COUNT = 100
"""A sample is large enough to compare boxes by if the hope holds this many."""


class Schedule:
    """The search over one kind of members. With `monotone`, the proven box only ever grows."""

    def __init__(self, runner: StepRunner, kind: int, enough: int | None = None, monotone: bool = False) -> None:
        self._runner, self._search, self._host = runner, runner.search, runner.runtime.host
        self._look = _FIRST_LOOK
        self._grow_step, self._grown = steps.WIDEN if kind == SIDES else steps.GROW, False
        self._patience = min(max(runner.time_limit / _USUAL_SECONDS, 1), _MOST_PATIENCE)
        search = self._search
        search.enough, search.monotone = UNLIMITED if enough is None else enough, monotone
        search.members.kind, runner.query.polish = kind, 0
        search.members.most_friends = _FIRST_SAMPLE
        runner.step(steps.LIST_MEMBERS)

    def maximise(self) -> int:
        """Prove the box with the most members, or with enough. Returns an upper bound on their number."""
        runner, search, members = self._runner, self._search, self._search.members
        runner.query.polish, far, solved = _POLISHING_SWEEPS, False, False
        bound = members.count + members.n_unlisted
        for budget in self._budgets():
            if not self._grown:
                self._grow(budget)
            if members.n_unlisted:
                self._enlarge_sample(budget, solved)
            outcome = self._confirm(budget if search.hoped >= min(bound, search.enough) else budget // 10)
            if search.hoped < min(bound, search.enough):
                most = runner.step(steps.SELECT, self._look, budget // 4 if far else budget)
                bound, solved = min(bound, most + members.n_unlisted), most <= search.hoped
                if search.hoped >= min(bound, search.enough):
                    outcome = self._confirm(budget)
                elif budget >= _ORDERS_FROM * self._patience and runner.selection.has_backtracked and not solved:
                    # Branching that is still this deep is far from finishing, and regrowing finds more.
                    far = runner.selection.depth > _DEEPEST_TO_FINISH
                    self._regrow_at_length(5 * budget if far and outcome == PROVEN else budget // 2, far)
            if search.best >= min(bound, search.enough):
                break
            if search.hoped > search.best and outcome == UNKNOWN:
                self._trim(budget // _SMALL_SHARE if solved else budget)
        return bound

    def _trim(self, budget: int) -> None:
        if budget >= _TRIM_FROM * min(self._runner.time_limit / _USUAL_SECONDS, _MOST_PATIENCE):
            self._runner.step(steps.TRIM, budget // 2)

    def _enlarge_sample(self, budget: int, solved: bool) -> None:
        """Take all friends once the budget dwarfs their cost, and until then only enough to tell boxes apart."""
        members, affordable = self._search.members, budget // _WORK_PER_SAMPLED
        can_restart = self._runner.selection.has_backtracked or budget == _FIRST_BUDGET
        if members.references.n_friends * _WORK_PER_FRIEND <= budget:
            members.most_friends = UNLIMITED
        elif solved:
            members.most_friends = max(members.most_friends * _SAMPLE_GROWTH, affordable)
        elif can_restart and self._search.hoped < _TELLING_COUNT and members.most_friends < affordable:
            members.most_friends = affordable
        else:
            return
        self._runner.step(steps.LIST_MORE)

    def known_bound(self) -> int:
        """An upper bound on the number of members, from the nogoods so far."""
        return self._runner.step(steps.SELECT, work=-1) + self._search.members.n_unlisted

    def saturate(self, n_orders: int = 0, work_on_orders: int = 0) -> bool:
        """Prove a box that can take in no further member: the best of a few orders. Says whether that was done."""
        for budget in self._budgets():
            if not self._grown:
                self._grow(4 * budget)
            if self._grown and n_orders:
                self._regrow(work_on_orders, n_orders)
                n_orders = 0
            outcome = self._confirm(budget if self._grown else budget // 2)
            if outcome == PROVEN and self._grown:
                return True
            if outcome == UNKNOWN and budget >= _PARTS_FROM * self._patience:
                self._runner.step(steps.CONFIRM_PART, budget // 8, budget // 2)
        return False

    def hope(self, work: int, n_false: int, n_orders: int = 0, work_on_orders: int = 0) -> bool:
        """Saturate the hope and leave its proof to the caller, who has met `n_false` false ones. Says if it could."""
        if n_false:
            self._look = min(_SECOND_LOOK * 2 ** (n_false - 1), _LONG_LOOK)
        self._grow(work)
        if self._grown and n_orders:
            self._regrow(work_on_orders, n_orders)
        return self._grown

    def _budgets(self) -> Iterator[int]:
        budget = _FIRST_BUDGET
        yield budget
        while not self._runner.runtime.expired():
            budget = min(2 * budget, UNLIMITED // 8)
            yield budget

    def _grow(self, work: int) -> None:
        self._grown = bool(self._runner.step(self._grow_step, self._look, work))

    def _regrow(self, work: int, n_orders: int) -> None:
        for _ in islice(self._regrowths(work), n_orders):
            pass

    def _regrow_at_length(self, work: int, far: bool) -> None:
        """Each better hope is tested at once, as a false one would hide the true ones after it."""
        search = self._search
        hoped, n_kept = search.hoped, search.nogoods.count
        # Branching's nogoods are then of other boxes, and scanning them would take longer than asking the checker.
        search.nogoods.n_ignored = n_kept if far and search.use_checker else 0
        for _ in self._regrowths(work):
            if search.hoped > hoped:
                while self._runner.step(steps.CONFIRM, work // 10) == REFUTED and search.hoped > search.best:
                    pass  # what is left of a false hope may still be better
                hoped, n_kept = search.hoped, search.nogoods.count
            elif search.nogoods.count > n_kept + _MOST_REGROWTH_NOGOODS:
                search.nogoods.count = n_kept
        search.nogoods.n_ignored = 0

    def _regrowths(self, work: int) -> Iterator[int]:
        regrowth, end = self._runner.regrowth, self._host.work + work
        regrowth.current[:], regrowth.record, regrowth.idle_turns = self._search.hope, self._search.hoped, 0
        look = max(self._look // _LOOKS_PER_REGROWTH_LOOK, _FIRST_LOOK)
        while self._host.work < end and not self._runner.runtime.expired():
            yield self._runner.step(steps.REGROW, look, end - self._host.work)

    def _confirm(self, budget: int) -> int:
        """Work on the hope's proof. After a false hope, look harder before hoping."""
        end = self._host.work + 4 * budget
        while True:
            before = self._host.work
            if (outcome := self._runner.step(steps.CONFIRM, budget)) != REFUTED:
                return outcome
            worthwhile = max((self._host.work - before) // 3, min(budget // 4, _LONG_LOOK))
            self._look = max(self._look, min(max(2 * self._look, _SECOND_LOOK), worthwhile))
            self._grow(16 * budget)
            if self._host.work > end:
                return UNKNOWN

"""Deciding the trial box: by foes if they can, and otherwise by the checker. A refusal leaves a nogood."""

from anchorex_plugin.native.bitsets import copy, differ
from anchorex_plugin.native.jit import kernel
from anchorex_plugin.native.memory import Ints
from anchorex_plugin.prover.grid import add_cell, empty_feature, interval, region_of_cells, set_interval
from anchorex_plugin.prover.query import PROVEN, REFUTED, UNKNOWN, ask_checker
from anchorex_plugin.search.kernels.context import SearchContext
from anchorex_plugin.search.kernels.members import Members, count_inside
from anchorex_plugin.search.kernels.nogoods import Nogoods, learn
from anchorex_plugin.search.kernels.prices import Prices, blame_reaches
from anchorex_plugin.search.kernels.proven import Proven, keep_proof
from anchorex_plugin.search.kernels.references import References, cells_of, nearest_foe

_WORK_PER_FOE = 200_000
_NO_FEATURE, _SEVERAL_FEATURES = -1, -2


class Search(SearchContext):
    references: References
    nogoods: Nogoods
    prices: Prices
    members: Members
    proven: Proven
    use_checker: int
    trial: Ints
    """The box in question."""
    hope: Ints
    """The best box that has withstood a quick search for counterexamples."""
    hoped: int
    """The members inside the hope, as `best` counts those inside the base."""
    best: int
    enough: int
    """The count at which to stop."""
    monotone: int
    """The base may only grow."""
    budget: int
    """Work per question to the checker."""
    work_limit: int
    least_budget: int
    """While questions get settled with this much, a hope that may prove false is no saving. It adapts."""
    least_budget_limit: int
    n_early_foes: int
    """How many foes a trial is tested against before the checker is asked. The checker mostly makes the rest moot."""
    near_ties: int

    def __init__(self, context: SearchContext, members: Members) -> None:
        super().__init__(context, members=members, proven=Proven(context.grid.n_slots))
        self.references, self.nogoods, self.prices = members.references, members.nogoods, members.prices
        self.allocate(self.grid.n_slots, "trial", "hope")


@kernel
def set_hope(search: Search, box: Ints) -> None:
    copy(search.hope, box)
    copy(search.query.preferred, box if search.monotone else search.inner)
    search.hoped = count_inside(search.members, box)


@kernel
def try_for_hope(search: Search) -> int:
    """Make the trial the hope, unless it is refuted within the budget. Its proof can wait."""
    outcome = decide_trial(search, search.hope)
    if _grown_feature(search, search.hope) == _SEVERAL_FEATURES or not differ(search.hope, search.proven.base):
        keep_if_best(search, outcome)
    if outcome == PROVEN or (outcome == UNKNOWN and not search.host.stopped):
        set_hope(search, search.trial)
    return outcome


@kernel
def keep_if_best(search: Search, verdict: int) -> None:
    """Take the verdict on the trial, for which no more than the base was granted."""
    if verdict == PROVEN:
        count = count_inside(search.members, search.trial)
        if count >= search.best or search.monotone:
            keep_proof(search.proven, search.trial, verdict)
            search.best = count


@kernel
def decide_trial(search: Search, granted: Ints) -> int:
    """The trial must not hit a nogood. Unless it leaves `granted` on several features, only the rest is checked."""
    n_foes = search.references.n_foes
    n_early = min(search.n_early_foes, n_foes)
    if _meets_foe(search, 0, n_early):
        return REFUTED
    f = _grown_feature(search, granted)
    copy(search.query.box, search.trial)
    if f == _SEVERAL_FEATURES:
        outcome = _ask(search, search.budget)
    else:
        outcome = PROVEN if f == _NO_FEATURE else _decide_slabs(search, granted, f)
    return REFUTED if outcome == REFUTED or _meets_foe(search, n_early, n_foes) else outcome


@kernel
def _meets_foe(search: Search, start: int, end: int) -> bool:
    grid, query = search.grid, search.query
    foe = nearest_foe(search.references, search.trial, start, end)
    if foe < 0:
        return False
    # The model mostly agrees with a foe, and then has a counterexample nearer to the row.
    copy(query.box, search.inner)
    for f in range(grid.n_features):
        add_cell(grid, query.box, f, cells_of(search.references, foe)[f])
    if _ask(search, min(search.budget, _WORK_PER_FOE)) != REFUTED:
        region_of_cells(grid, query.region, cells_of(search.references, foe))
        learn(search.nogoods, query.region)
    return True


@kernel
def _grown_feature(search: Search, box: Ints) -> int:
    grown, slot_feature = _NO_FEATURE, search.grid.slot_feature
    for slot in range(len(slot_feature)):
        if search.trial[slot] > box[slot]:
            if grown != _NO_FEATURE and grown != slot_feature[slot]:
                return _SEVERAL_FEATURES
            grown = slot_feature[slot]
    return grown


@kernel
def _decide_slabs(search: Search, granted: Ints, f: int) -> int:
    """What lies under or beside the granted cells of one feature, then what lies over them."""
    grid, query, slab, trial = search.grid, search.query, search.query.box, search.trial
    low, high = interval(grid, trial, f)
    granted_low, granted_high = interval(grid, granted, f)
    empty_feature(grid, slab, f)
    set_interval(grid, slab, f, low, min(high, granted_low - 1))
    any_first = slab[2 * f] > 0
    for slot in range(grid.first_loose[f], grid.first_loose[f + 1]):
        slab[slot] = trial[slot] > granted[slot]
        any_first |= slab[slot] != 0
    any_over = granted_low <= granted_high < high and low <= high
    if any_first and any_over and query.resumable:
        # Only one proof can be paused at a time.
        copy(slab, trial)
        return _ask(search, search.budget)
    outcome = _ask(search, search.budget) if any_first else PROVEN
    if outcome == REFUTED or not any_over:
        return outcome
    empty_feature(grid, slab, f)
    set_interval(grid, slab, f, max(low, granted_high + 1), high)
    over = _ask(search, search.budget)
    return outcome if over == PROVEN else over


@kernel
def _ask(search: Search, budget: int) -> int:
    if not search.use_checker:
        return PROVEN
    search.query.budget = max(budget, search.least_budget)
    outcome = ask_checker(search.query)
    if outcome == UNKNOWN and budget < search.least_budget:
        search.least_budget //= 2
    elif outcome == PROVEN:
        search.least_budget = min(search.least_budget * 3 // 2, search.least_budget_limit)
    if outcome == REFUTED:
        search.near_ties += search.query.near_tie
        learn(search.nogoods, search.query.region)
        if not search.prices.fixed:
            blame_reaches(search.prices, search.trial)
    return outcome

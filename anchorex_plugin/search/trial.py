"""Deciding the trial box: by foes if they can, and otherwise by the checker. A refusal leaves a nogood."""

from anchorex_plugin.native.bitsets import copy, differ
from anchorex_plugin.native.jit import kernel
from anchorex_plugin.native.memory import Ints
from anchorex_plugin.search.checker import PROVEN, REFUTED, UNKNOWN, ask_checker
from anchorex_plugin.search.members import count_inside
from anchorex_plugin.search.nogoods import learn
from anchorex_plugin.search.prices import blame_reaches
from anchorex_plugin.search.references import cells_of, nearest_foe
from anchorex_plugin.search.space import add_cell, empty_feature, interval, region_of_cells, set_interval
from anchorex_plugin.search.state import Search

_WORK_PER_FOE = 200_000
_NO_FEATURE, _SEVERAL_FEATURES = -1, -2


@kernel
def set_hope(search: Search, box: Ints) -> None:
    copy(search.hope, box)
    copy(search.query.home, box if search.monotone else search.floor)
    search.hoped = count_inside(search.members, box)


@kernel
def try_for_hope(search: Search) -> int:
    """Make the trial the hope, unless it is refuted within the budget. Its proof can wait."""
    whole_proof = _grown_feature(search, search.hope) == _SEVERAL_FEATURES or not differ(search.hope, search.box)
    outcome = decide_trial(search, search.hope)
    if outcome == PROVEN and whole_proof:
        keep_if_best(search)
    if outcome == PROVEN or (outcome == UNKNOWN and not search.host.stopped):
        set_hope(search, search.trial)
    return outcome


@kernel
def keep_if_best(search: Search) -> None:
    """The trial has been proven."""
    count = count_inside(search.members, search.trial)
    if count >= search.best or search.monotone:
        copy(search.box, search.trial)
        search.best = count


@kernel
def decide_trial(search: Search, granted: Ints) -> int:
    """The trial must not hit a nogood. Unless it leaves `granted` on several features, only the rest is checked."""
    space, query = search.space, search.query
    foe = nearest_foe(search, search.trial)
    if foe >= 0:
        # The model mostly agrees with a foe, and then has a counterexample nearer to the row.
        copy(query.box, search.floor)
        for f in range(space.n_features):
            add_cell(space, query.box, f, cells_of(search, foe)[f])
        if _ask(search, min(search.budget, _WORK_PER_FOE)) != REFUTED:
            region_of_cells(space, query.region, cells_of(search, foe))
            learn(search, query.region)
        return REFUTED
    f = _grown_feature(search, granted)
    copy(query.box, search.trial)
    if f == _SEVERAL_FEATURES:
        return _ask(search, search.budget)
    return PROVEN if f == _NO_FEATURE else _decide_slabs(search, granted, f)


@kernel
def _grown_feature(search: Search, box: Ints) -> int:
    grown, slot_feature = _NO_FEATURE, search.space.slot_feature
    for slot in range(len(slot_feature)):
        if search.trial[slot] > box[slot]:
            if grown != _NO_FEATURE and grown != slot_feature[slot]:
                return _SEVERAL_FEATURES
            grown = slot_feature[slot]
    return grown


@kernel
def _decide_slabs(search: Search, granted: Ints, f: int) -> int:
    """What lies under or beside the granted cells of one feature, then what lies over them."""
    space, query, slab, trial = search.space, search.query, search.query.box, search.trial
    low, high = interval(space, trial, f)
    granted_low, granted_high = interval(space, granted, f)
    empty_feature(space, slab, f)
    set_interval(space, slab, f, low, min(high, granted_low - 1))
    any_first = slab[2 * f] > 0
    for slot in range(space.first_loose[f], space.first_loose[f + 1]):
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
    empty_feature(space, slab, f)
    set_interval(space, slab, f, max(low, granted_high + 1), high)
    over = _ask(search, search.budget)
    return outcome if over == PROVEN else over


@kernel
def _ask(search: Search, budget: int) -> int:
    if not search.use_checker:
        return PROVEN
    search.query.budget = budget
    outcome = ask_checker(search.query)
    if outcome == REFUTED:
        search.near_ties += search.query.near_tie
        learn(search, search.query.region)
        if not search.fixed_prices:
            blame_reaches(search)
    return outcome

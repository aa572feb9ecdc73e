"""Deciding the trial box: by foes if they can, and otherwise by the checker. A refusal leaves a nogood."""

from anchorex_plugin.search.checker import PROVEN, REFUTED, ask_checker
from anchorex_plugin.search.native.bitsets import copy
from anchorex_plugin.search.native.jit import kernel
from anchorex_plugin.search.nogoods import learn
from anchorex_plugin.search.references import cells_of, nearest_foe
from anchorex_plugin.search.space import add_cell, empty_feature, interval, region_of_cells, set_interval
from anchorex_plugin.search.state import Search

_WORK_PER_FOE = 200_000


@kernel
def decide_trial(search: Search) -> int:
    """The trial must not hit a nogood. If it is proven, it becomes the proven box."""
    space, query, box, trial = search.space, search.query, search.box, search.trial
    foe = nearest_foe(search, trial)
    if foe >= 0:
        # The model mostly agrees with a foe, and then has a counterexample nearer to the row.
        copy(query.box, search.floor)
        for f in range(space.n_features):
            add_cell(space, query.box, f, cells_of(search, foe)[f])
        if _ask(search, min(search.budget, _WORK_PER_FOE)) != REFUTED:
            region_of_cells(space, query.region, cells_of(search, foe))
            learn(search, query.region)
        return REFUTED
    grown = -1
    for slot in range(space.n_slots):
        if trial[slot] > box[slot]:
            grown = space.slot_feature[slot] if grown == -1 or grown == space.slot_feature[slot] else -2
    copy(query.box, trial)
    outcome = _ask(search, search.budget) if grown < 0 else _decide_slabs(search, grown)
    if outcome == PROVEN:
        copy(box, trial)
    return outcome


@kernel
def _decide_slabs(search: Search, f: int) -> int:
    """The trial leaves the proven box on one feature only, so only what lies under, over or beside that is new."""
    space, slab, box, trial = search.space, search.query.box, search.box, search.trial
    low, high = interval(space, trial, f)
    proven_low, proven_high = interval(space, box, f)
    empty_feature(space, slab, f)
    set_interval(space, slab, f, low, min(high, proven_low - 1))
    any_cell = slab[2 * f] > 0
    for slot in range(space.first_loose[f], space.first_loose[f + 1]):
        slab[slot] = trial[slot] > box[slot]
        any_cell |= slab[slot] != 0
    outcome = _ask(search, search.budget) if any_cell else PROVEN
    if outcome != PROVEN or high <= proven_high or proven_low > proven_high or low > high:
        return outcome
    empty_feature(space, slab, f)
    set_interval(space, slab, f, max(low, proven_high + 1), high)
    return _ask(search, search.budget)


@kernel
def _ask(search: Search, budget: int) -> int:
    if not search.use_checker:
        return PROVEN
    search.query.budget = budget
    outcome = ask_checker(search.query)
    if outcome == REFUTED:
        search.near_ties += search.query.near_tie
        learn(search, search.query.region)
    return outcome

"""The search's one entry point. Python chains its steps, and shares out work and time among them."""

from anchorex_plugin.native.bitsets import copy
from anchorex_plugin.native.jit import FAULT, Entry, kernel
from anchorex_plugin.search.checker import PROVEN, REFUTED, UNLIMITED
from anchorex_plugin.search.confirmation import confirm, confirm_part
from anchorex_plugin.search.growth import take_members, widen
from anchorex_plugin.search.members import list_members, rate_reaches
from anchorex_plugin.search.nogoods import learn_leaves, next_hit
from anchorex_plugin.search.references import mark_anchors, rank_features, sort_references
from anchorex_plugin.search.regrowth import regrow
from anchorex_plugin.search.selection import select
from anchorex_plugin.search.space import add_cell
from anchorex_plugin.search.state import Search
from anchorex_plugin.search.trial import decide_trial

START, LIST_MEMBERS, GROW, REGROW, WIDEN, SELECT, CONFIRM, CONFIRM_PART, DECIDE_TRIAL, CONCLUDE = range(10)


@Entry
def run_step(search: Search) -> int:
    try:
        return _take_step(search)
    except Exception:
        return FAULT


@kernel
def _take_step(search: Search) -> int:
    step = search.step
    if step == START:
        _start(search)
    elif step == LIST_MEMBERS:
        list_members(search)
    elif step == GROW:
        return int(take_members(search, 0.0, -1, UNLIMITED))
    elif step == REGROW:
        regrow(search)
    elif step == WIDEN:
        return int(widen(search))
    elif step == SELECT:
        return select(search)
    elif step == CONFIRM:
        return confirm(search)
    elif step == CONFIRM_PART:
        confirm_part(search)
    elif step == DECIDE_TRIAL:
        return _decide_any_trial(search)
    else:
        mark_anchors(search)
        return rank_features(search)
    return 0


@kernel
def _start(search: Search) -> None:
    query = search.query
    for slot in range(len(search.floor)):
        search.floor[slot] = 0
    for f in range(search.space.n_features):
        add_cell(search.space, search.floor, f, query.origin[f])
    for i in range(len(search.price)):
        search.n_blamed[i] = search.n_refuted[i] = 0
    copy(search.box, search.floor)
    copy(query.home, search.floor)
    search.members.count = search.nogoods.count = search.selection.nodes = search.near_ties = search.random = 0
    search.nogoods.n_ignored = query.calls = query.nodes = query.clear_only = query.polish = query.resumable = 0
    rate_reaches(search, search.selection.scratch)
    sort_references(search)
    learn_leaves(search)


@kernel
def _decide_any_trial(search: Search) -> int:
    """For Python's own trials. One that is proven becomes the proven box."""
    outcome = decide_trial(search, search.box) if next_hit(search, search.trial, 0) < 0 else REFUTED
    if outcome == PROVEN:
        copy(search.box, search.trial)
    return outcome

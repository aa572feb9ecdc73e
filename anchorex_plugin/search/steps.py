"""The search's one entry point. Python chains its steps, and shares out budgets and time among them."""

from anchorex_plugin.search.checker import REFUTED
from anchorex_plugin.search.growth import grow, widen
from anchorex_plugin.search.members import list_members
from anchorex_plugin.search.native.bitsets import copy
from anchorex_plugin.search.native.jit import FAULT, Entry
from anchorex_plugin.search.nogoods import learn_leaves, next_hit
from anchorex_plugin.search.references import mark_anchors, rank_features, sort_references
from anchorex_plugin.search.selection import select
from anchorex_plugin.search.space import add_cell
from anchorex_plugin.search.state import Search
from anchorex_plugin.search.trial import decide_trial

START, LIST_MEMBERS, GROW, SELECT, WIDEN, DECIDE_TRIAL, CONCLUDE = range(7)


@Entry
def run_step(search: Search) -> int:
    try:
        step = search.step
        if step == START:
            for slot in range(len(search.floor)):
                search.floor[slot] = 0
            for f in range(search.space.n_features):
                add_cell(search.space, search.floor, f, search.query.origin[f])
            copy(search.box, search.floor)
            search.nogoods.count = search.near_ties = search.selection.nodes = 0
            search.query.calls = search.query.nodes = search.query.clear_only = 0
            sort_references(search)
            learn_leaves(search)
        elif step == LIST_MEMBERS:
            list_members(search, search.argument)
        elif step == GROW:
            return int(grow(search))
        elif step == SELECT:
            return select(search)
        elif step == WIDEN:
            return int(widen(search))
        elif step == DECIDE_TRIAL:
            return decide_trial(search) if next_hit(search, search.trial, 0) < 0 else REFUTED
        else:
            mark_anchors(search)
            return rank_features(search)
        return 0
    except Exception:
        return FAULT

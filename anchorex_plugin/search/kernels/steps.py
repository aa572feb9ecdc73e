"""The search's one entry point. Python chains its steps, and shares out work and time among them."""

from anchorex_plugin.native.bitsets import copy, differ, fill, words_for
from anchorex_plugin.native.jit import FAULT, Entry, kernel
from anchorex_plugin.native.memory import State, row
from anchorex_plugin.prover.grid import add_cell
from anchorex_plugin.prover.query import PROVEN, REFUTED, UNLIMITED
from anchorex_plugin.search.kernels.confirmation import confirm, confirm_part
from anchorex_plugin.search.kernels.growth import take_members, widen
from anchorex_plugin.search.kernels.items import Selection
from anchorex_plugin.search.kernels.leaves import Leaves, learn_leaves
from anchorex_plugin.search.kernels.members import count_inside, list_members, rate_reaches
from anchorex_plugin.search.kernels.nogoods import next_hit
from anchorex_plugin.search.kernels.proven import assume, keep_proof
from anchorex_plugin.search.kernels.references import mark_anchors, rank_features, sort_references
from anchorex_plugin.search.kernels.regrowth import Regrowth, regrow
from anchorex_plugin.search.kernels.selection import select
from anchorex_plugin.search.kernels.trial import Search, decide_trial
from anchorex_plugin.search.kernels.trimming import trim

START, SORT_REFERENCES, LIST_MEMBERS, GROW, REGROW, WIDEN, SELECT = range(7)
CONFIRM, CONFIRM_PART, DECIDE_TRIAL, PROVE_TRIAL, ASSUME_TRIAL, CONCLUDE, LIST_MORE, TRIM = range(7, 15)


class Steps(State):
    step: int
    search: Search
    selection: Selection
    regrowth: Regrowth
    leaves: Leaves


@Entry
def run_step(state: Steps) -> int:
    try:
        return _take_step(state)
    except Exception:
        return FAULT


@kernel
def _take_step(state: Steps) -> int:
    step, search = state.step, state.search
    if step == START:
        _start(state)
    elif step == SORT_REFERENCES:
        sort_references(search.references)
    elif step == LIST_MEMBERS:
        copy(search.hope, search.proven.base)
        _start_on_members(search, state.selection)
    elif step == LIST_MORE:
        _start_on_members(search, state.selection)
    elif step == GROW:
        return int(take_members(search, 0.0, -1, UNLIMITED))
    elif step == REGROW:
        regrow(state.regrowth)
    elif step == WIDEN:
        return int(widen(search))
    elif step == SELECT:
        return select(state.selection)
    elif step == CONFIRM:
        return confirm(search)
    elif step == CONFIRM_PART:
        confirm_part(search)
    elif step == TRIM:
        trim(state.selection)
    elif step == ASSUME_TRIAL:
        assume(search.proven, search.trial)
    elif step == CONCLUDE:
        mark_anchors(search.references, search.proven.box)
        return rank_features(search.references, search.proven.box, search.prices.base)
    else:
        is_hit = next_hit(search.nogoods, search.trial, 0) >= 0
        verdict = REFUTED if is_hit else decide_trial(search, search.proven.base)
        if step == PROVE_TRIAL:
            keep_proof(search.proven, search.trial, verdict)
        return verdict
    return 0


@kernel
def _start(state: Steps) -> None:
    search, query = state.search, state.search.query
    for slot in range(len(search.inner)):
        search.inner[slot] = 0
    for f in range(search.grid.n_features):
        add_cell(search.grid, search.inner, f, query.origin[f])
    for i in range(len(search.prices.current)):
        search.prices.n_blamed[i] = search.prices.n_refuted[i] = 0
    search.proven.is_assumed, search.least_budget = 0, search.least_budget_limit
    keep_proof(search.proven, search.inner, PROVEN)  # the task's label is that of the row's own cell
    copy(query.preferred, search.inner)
    search.members.count = search.members.random = search.nogoods.count = search.nogoods.n_ignored = 0
    state.selection.nodes = search.near_ties = 0
    query.calls = query.nodes = query.clear_only = query.caution = query.polish = 0
    rate_reaches(search.members, row(state.selection.scratch, 0, 0), 0)
    learn_leaves(state.leaves)


@kernel
def _start_on_members(search: Search, selection: Selection) -> None:
    """List the members, and count those in the base and the hope."""
    members = search.members
    list_members(members, search.proven.base)
    search.best, search.hoped = count_inside(members, search.proven.base), 0
    if differ(search.hope, search.proven.base):
        search.hoped = count_inside(members, search.hope)
    if search.hoped <= search.best:
        copy(search.hope, search.proven.base)
        search.hoped = search.best
    copy(search.query.preferred, search.inner)
    everyone = row(selection.scratch, 0, words_for(members.count))
    fill(everyone, members.count)
    rate_reaches(members, everyone, members.count)
    selection.width = 0

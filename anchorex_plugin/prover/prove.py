"""The checker's outer loop: each rival in turn, over a stack of boxes."""

from anchorex_plugin.native.bitsets import copy, differ
from anchorex_plugin.native.host import SETTLE, ask_python
from anchorex_plugin.native.jit import FAULT, Entry, kernel
from anchorex_plugin.native.memory import row
from anchorex_plugin.prover.anneal import anneal, prepare_moves
from anchorex_plugin.prover.bound import is_hopeless
from anchorex_plugin.prover.branch import push_box, search_offers
from anchorex_plugin.prover.local import search_locally
from anchorex_plugin.prover.masks import ALL_OFFERS, build_problem, mask
from anchorex_plugin.prover.pruned import keep_pruned
from anchorex_plugin.prover.pull import choose_point, is_clear_win, offers_at_point, pull_point, region_of
from anchorex_plugin.prover.state import Prover
from anchorex_plugin.prover.walk import busiest_literal, narrow, walk_trees
from anchorex_plugin.search.checker import PROVEN, REFUTED, UNKNOWN, UNLIMITED
from anchorex_plugin.search.space import is_inhabited, make_region, region_of_cells

_FIRST_TURNS = 3
_BRANCHING_PER_LOCAL, _BRANCHING_PER_LOCAL_VOTE = 6, 2
_IN_EVERY_PART = UNLIMITED
"""As `next_local`: the whole box is too large for masks."""
_LOADS_IN_LONG_PROOF = 10
_MOST_TIE_SPLITS = 400


@Entry
def prove(prover: Prover) -> int:
    try:
        return _prove_against_all(prover)
    except Exception:
        return FAULT


@kernel
def _prove_against_all(prover: Prover) -> int:
    query = prover.query
    prover.work_limit = prover.host.work + query.budget
    copy(prover.asked, query.box)
    make_region(prover.space, prover.asked)
    if not is_inhabited(prover.space, prover.asked):
        return PROVEN
    # The last rival that won is the likeliest to win again, so the turn starts there.
    for n_left in range(_resume(prover), 0, -1):
        outcome = PROVEN if prover.rival == query.label else _prove_against_rival(prover)
        # The clock can stop a proof before it has learnt whether its box fits the masks, which resuming relies on.
        if outcome == UNKNOWN and query.resumable and not (prover.careful or prover.host.stopped):
            _pause(prover, n_left)
        if outcome != PROVEN:
            return outcome
        prover.rival = (prover.rival + 1) % prover.trees.n_classes
    return PROVEN


@kernel
def _pause(prover: Prover, n_left: int) -> None:
    paused = prover.paused
    copy(paused.box, prover.asked)
    paused.n_pending, paused.n_classes_left, paused.rival = prover.n_pending, n_left, prover.rival
    paused.n_turns, paused.next_local = prover.n_turns, prover.next_local
    paused.work = prover.host.work


@kernel
def _resume(prover: Prover) -> int:
    """Take up the paused proof if it is of this box. Returns how many classes are left to go through."""
    paused, n_left = prover.paused, prover.trees.n_classes
    prover.n_pending = paused.n_pending
    if prover.query.resumable:
        if paused.n_pending and not differ(prover.asked, paused.box):
            n_left, prover.rival, prover.n_turns = paused.n_classes_left, paused.rival, paused.n_turns
            prover.next_local = min(paused.next_local + prover.host.work - paused.work, _IN_EVERY_PART)
        else:
            prover.n_pending = 0
        paused.n_pending = 0
    return n_left


@kernel
def _prove_against_rival(prover: Prover) -> int:
    host, bottom = prover.host, prover.paused.n_pending
    prover.careful, fresh = 0, prover.n_pending == bottom
    if fresh:
        push_box(prover, prover.asked)
        prover.n_turns, prover.next_local = _FIRST_TURNS, 0
    while prover.n_pending > bottom:
        if host.stopped or (host.work > prover.work_limit and not fresh):
            return UNKNOWN
        again = not fresh and host.work >= prover.next_local and not prover.careful
        found = _search_locally_again(prover) if again else _search_next_box(prover, fresh)
        whole, fresh = fresh or again, False
        if not found:
            continue
        if not prover.trees.repeatable or is_clear_win(prover, offers_at_point(prover)):
            _generalise(prover, whole)
            return REFUTED
        verdict = ask_python(host, SETTLE) if prover.careful < _MOST_TIE_SPLITS else UNKNOWN
        if verdict != PROVEN:
            prover.query.near_tie = verdict == UNKNOWN
            region_of_cells(prover.space, prover.query.region, prover.point)
            return REFUTED
        # The library gives this near-tie to the label. Start over, and split until it has a box to itself.
        prover.careful += 1
        if prover.careful == 1:
            prover.n_pending = bottom
            push_box(prover, prover.asked)
        elif prover.walk.n_forks > len(prover.trees.roots):
            _split(prover, prover.walk.fork_literal[len(prover.trees.roots)])
    return PROVEN


@kernel
def _search_next_box(prover: Prover, whole: bool) -> bool:
    """Find a point at which the rival may win, or else dispose of the box, perhaps by leaving parts of it pending."""
    problem, start = prover.problem, prover.host.work
    prover.n_pending -= 1
    copy(prover.box, row(prover.pending, prover.n_pending, len(prover.box)))
    if walk_trees(prover) < 0:
        return False
    if not build_problem(prover):
        prover.next_local = _IN_EVERY_PART
        _split(prover, busiest_literal(prover))
        return False
    prover.load_work = prover.host.work - start
    # A long proof will walk many parts of this box, so it is worth a copy of its own.
    if not prover.walk.is_pruned or (whole and prover.query.budget > _LOADS_IN_LONG_PROOF * prover.load_work):
        keep_pruned(prover)
    if whole or prover.next_local == _IN_EVERY_PART:
        if is_hopeless(prover, mask(problem, ALL_OFFERS)):
            return False
        if _take_turns(prover, start):
            return True
    found = search_offers(prover)
    if found:
        choose_point(prover, mask(problem, problem.n_rows))
    return found


@kernel
def _search_locally_again(prover: Prover) -> bool:
    """Branching can take very long to reach a counterexample, so local search keeps its share of the work."""
    start = prover.host.work
    copy(prover.box, prover.asked)
    walk_trees(prover)
    build_problem(prover)
    return _take_turns(prover, start)


@kernel
def _take_turns(prover: Prover, start: int) -> bool:
    found = search_locally(prover, prover.n_turns)
    if prover.next_local != _IN_EVERY_PART:
        prover.n_turns *= 2
        ratio = _BRANCHING_PER_LOCAL_VOTE if prover.local.is_vote else _BRANCHING_PER_LOCAL
        prover.next_local = prover.host.work + ratio * (prover.host.work - start)
    return found


@kernel
def _split(prover: Prover, literal: int) -> None:
    narrow(prover.space, prover.trees, push_box(prover, prover.box), literal ^ 1)
    narrow(prover.space, prover.trees, push_box(prover, prover.box), literal)


@kernel
def _generalise(prover: Prover, whole: bool) -> None:
    """From the point to a region near the row. One that was found in a part of the box is pulled in the whole too."""
    query = prover.query
    if not whole and prover.next_local != _IN_EVERY_PART:
        copy(prover.box, prover.asked)
        walk_trees(prover)
        build_problem(prover)
    pull_point(prover)
    if query.polish:
        prepare_moves(prover)
        anneal(prover, query.polish, True, False)
        pull_point(prover)
    offers = offers_at_point(prover)
    query.near_tie = not is_clear_win(prover, offers)
    region_of(prover, offers)

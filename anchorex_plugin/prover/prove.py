"""The prover's outer loop: each target in turn, over a stack of boxes."""

from anchorex_plugin.native.bitsets import copy, differ, exceeds
from anchorex_plugin.native.host import SETTLE, ask_python
from anchorex_plugin.native.jit import FAULT, Entry, kernel
from anchorex_plugin.native.memory import Ints, State, row
from anchorex_plugin.prover.anneal import Annealing, anneal, prepare_moves
from anchorex_plugin.prover.ascent import raise_need
from anchorex_plugin.prover.bound import is_hopeless
from anchorex_plugin.prover.branch import Branching, push_box, search_offers
from anchorex_plugin.prover.grid import is_inhabited, make_region, region_of_cells
from anchorex_plugin.prover.local import search_locally
from anchorex_plugin.prover.masks import build_problem
from anchorex_plugin.prover.problem import ALL_OFFERS, Problem, mask
from anchorex_plugin.prover.pull import Point, choose_point, is_clear_win, offers_at_point, pull_point, region_of
from anchorex_plugin.prover.query import PROVEN, REFUTED, UNKNOWN, UNLIMITED, Context, Query, count_targets, need_of
from anchorex_plugin.prover.swaps import Swaps
from anchorex_plugin.prover.trees import Trees, narrow
from anchorex_plugin.prover.walk import Walk, busiest_literal, keep_pruned, signs_of, walk_trees

_FIRST_TURNS = 3
_BRANCHING_PER_LOCAL, _BRANCHING_PER_LOCAL_VOTE = 5, 2
_IN_EVERY_PART = UNLIMITED
"""As `next_local`: the whole box is too large for masks."""
_LOADS_IN_EASY_SEARCH, _LOADS_IN_LONG_PROOF = 5, 10
_KEPT_SWEEPS = 3
_MOST_TIE_SPLITS = 400


class Paused(State):
    """A proof that ran out of budget. What remains of it lies at the bottom of the pending boxes."""

    box: Ints
    n_pending: int
    turn: int
    n_targets_left: int
    n_turns: int
    next_local: int
    work: int


class Kept(State):
    """What the problem was built for, while it is that of the last counterexample."""

    box: Ints
    signs: int
    """-1 once it is not."""
    need: int


class ProverState(Context):
    walk: Walk
    problem: Problem
    branching: Branching
    point: Point
    annealing: Annealing
    swaps: Swaps
    paused: Paused
    kept: Kept
    asked: Ints
    """The query's box as a region."""
    first_turns: int
    """Of local search, before any branching."""
    n_turns: int
    next_local: int
    """The work at which local search gets its next turn."""

    def __init__(self, trees: Trees, query: Query) -> None:
        context = Context(grid=trees.grid, host=query.host, trees=trees, query=query)
        context.allocate(trees.grid.n_slots, "box")
        super().__init__(context, walk=Walk(context), paused=Paused(box=context.box.copy()), asked=context.box.copy())
        self.problem, self.first_turns = Problem(context, self.walk), _FIRST_TURNS
        self.kept = Kept(box=context.box.copy())
        self.branching, self.point = Branching(context, self.problem), Point(context, self.problem)
        self.annealing, self.swaps = Annealing(context, self.point), Swaps(context, self.point)


@Entry
def prove(prover: ProverState) -> int:
    try:
        return _prove_against_all(prover)
    except Exception:
        return FAULT


@kernel
def _prove_against_all(prover: ProverState) -> int:
    query = prover.query
    prover.branching.work_limit = prover.host.work + query.budget
    copy(prover.asked, query.box)
    make_region(prover.grid, prover.asked)
    if not is_inhabited(prover.grid, prover.asked):
        return PROVEN
    # The last target that was reached is the likeliest to be reached again, so the turn starts there.
    for n_left in range(_resume(prover), 0, -1):
        outcome = _prove_against_target(prover)
        # The clock can stop a proof before it has learnt whether its box fits the masks, which resuming relies on.
        if outcome == UNKNOWN and query.resumable and not (prover.walk.careful or prover.host.stopped):
            _pause(prover, n_left)
        if outcome != PROVEN:
            return outcome
        query.turn = (query.turn + 1) % count_targets(query)
    return PROVEN


@kernel
def _pause(prover: ProverState, n_left: int) -> None:
    paused = prover.paused
    copy(paused.box, prover.asked)
    paused.n_pending, paused.n_targets_left, paused.turn = prover.branching.n_pending, n_left, prover.query.turn
    paused.n_turns, paused.next_local = prover.n_turns, prover.next_local
    paused.work = prover.host.work


@kernel
def _resume(prover: ProverState) -> int:
    """Take up the paused proof if it is of this box. Returns how many targets are left to go through."""
    paused, n_left = prover.paused, count_targets(prover.query)
    prover.branching.n_pending = paused.n_pending
    if prover.query.resumable:
        if paused.n_pending and not differ(prover.asked, paused.box):
            n_left, prover.query.turn, prover.n_turns = paused.n_targets_left, paused.turn, paused.n_turns
            prover.next_local = min(paused.next_local + prover.host.work - paused.work, _IN_EVERY_PART)
        else:
            prover.branching.n_pending = 0
        paused.n_pending = 0
    return n_left


@kernel
def _prove_against_target(prover: ProverState) -> int:
    host, walk, branching, bottom = prover.host, prover.walk, prover.branching, prover.paused.n_pending
    walk.careful, fresh = 0, branching.n_pending == bottom
    if fresh and _search_kept_problem(prover):
        _generalise(prover, True)
        return REFUTED
    prover.kept.signs, start = -1, host.work
    if fresh:
        push_box(branching, prover.asked)
        prover.n_turns, prover.next_local = prover.first_turns, 0
    while branching.n_pending > bottom:
        if host.stopped or (host.work > branching.work_limit and not fresh):
            return UNKNOWN
        again = not fresh and host.work >= prover.next_local and not walk.careful
        found = _search_locally_again(prover) if again else _search_next_box(prover, fresh)
        whole, fresh = fresh or again, False
        if not found:
            continue
        if prover.query.maximising:
            raise_need(prover.annealing, prover.swaps)
            if not again:
                push_box(branching, prover.box)
            continue
        if not prover.trees.repeatable or is_clear_win(prover.point, offers_at_point(prover.point)):
            _generalise(prover, whole)
            if host.work - start < _LOADS_IN_EASY_SEARCH * branching.load_work and not prover.query.caution:
                copy(prover.kept.box, prover.box)
                prover.kept.signs, prover.kept.need = signs_of(walk), need_of(prover.query)
            return REFUTED
        verdict = ask_python(host, SETTLE) if walk.careful < _MOST_TIE_SPLITS else UNKNOWN
        if verdict != PROVEN:
            prover.query.near_tie = verdict == UNKNOWN
            region_of_cells(prover.grid, prover.query.region, prover.point.cells)
            return REFUTED
        # The library gives this near-tie to the label. Start over, and split until it has a box to itself.
        walk.careful += 1
        if walk.careful == 1:
            branching.n_pending = bottom
            push_box(branching, prover.asked)
        elif walk.n_forks > len(prover.trees.roots):
            _split(prover, walk.fork_literal[len(prover.trees.roots)])
    return PROVEN


@kernel
def _search_kept_problem(prover: ProverState) -> bool:
    """After an easy refutation, a box inside that one often has a counterexample too, and the same offers show it."""
    kept, query, point = prover.kept, prover.query, prover.point
    if kept.signs != signs_of(prover.walk) or kept.need != need_of(query) or query.caution or query.maximising:
        return False
    if exceeds(prover.asked, kept.box):
        return False
    copy(prover.box, prover.asked)
    prepare_moves(prover.annealing)
    if not anneal(prover.annealing, _KEPT_SWEEPS, False, False):
        return False
    return choose_point(point, offers_at_point(point)) and is_clear_win(point, offers_at_point(point))


@kernel
def _search_next_box(prover: ProverState, whole: bool) -> bool:
    """Find a point that may reach the target, or else dispose of the box, perhaps by leaving parts of it pending."""
    walk, problem, branching, start = prover.walk, prover.problem, prover.branching, prover.host.work
    branching.n_pending -= 1
    copy(prover.box, row(branching.pending, branching.n_pending, len(prover.box)))
    if walk_trees(walk) < 0:
        return False
    if not build_problem(problem):
        prover.next_local = _IN_EVERY_PART
        _split(prover, busiest_literal(walk))
        return False
    branching.load_work = prover.host.work - start
    # A long proof will walk many parts of this box, so it is worth a copy of its own.
    if not walk.is_pruned or (whole and prover.query.budget > _LOADS_IN_LONG_PROOF * branching.load_work):
        keep_pruned(walk)
    if whole or prover.next_local == _IN_EVERY_PART:
        if is_hopeless(branching.conflicts, mask(problem, ALL_OFFERS)):
            return False
        if _take_turns(prover, start):
            return True
    found = search_offers(branching)
    if found:
        choose_point(prover.point, mask(problem, problem.n_rows))
    return found


@kernel
def _search_locally_again(prover: ProverState) -> bool:
    """Branching can take very long to reach a counterexample, so local search keeps its share of the work."""
    start = prover.host.work
    copy(prover.box, prover.asked)
    walk_trees(prover.walk)
    build_problem(prover.problem)
    return _take_turns(prover, start)


@kernel
def _take_turns(prover: ProverState, start: int) -> bool:
    found = search_locally(prover.annealing, prover.swaps, prover.n_turns)
    if prover.next_local != _IN_EVERY_PART:
        prover.n_turns *= 2
        ratio = _BRANCHING_PER_LOCAL_VOTE if prover.annealing.is_vote else _BRANCHING_PER_LOCAL
        prover.next_local = prover.host.work + ratio * (prover.host.work - start)
    return found


@kernel
def _split(prover: ProverState, literal: int) -> None:
    narrow(prover.trees, push_box(prover.branching, prover.box), literal ^ 1)
    narrow(prover.trees, push_box(prover.branching, prover.box), literal)


@kernel
def _generalise(prover: ProverState, whole: bool) -> None:
    """From the point to a region near the row. One that was found in a part of the box is pulled in the whole too."""
    query = prover.query
    if not whole and prover.next_local != _IN_EVERY_PART:
        copy(prover.box, prover.asked)
        walk_trees(prover.walk)
        build_problem(prover.problem)
    pull_point(prover.point)
    if query.polish:
        prepare_moves(prover.annealing)
        anneal(prover.annealing, query.polish, True, False)
        pull_point(prover.point)
    offers = offers_at_point(prover.point)
    query.near_tie = not is_clear_win(prover.point, offers)
    region_of(prover.point, offers)

"""The checker's outer loop: each rival in turn, over a stack of boxes."""

from anchorex_plugin.search.checker import PROVEN, REFUTED, UNKNOWN
from anchorex_plugin.search.native.bitsets import copy
from anchorex_plugin.search.native.host import SETTLE, ask_python
from anchorex_plugin.search.native.jit import FAULT, Entry, kernel
from anchorex_plugin.search.native.memory import row
from anchorex_plugin.search.prover.branch import push_box, search_offers
from anchorex_plugin.search.prover.masks import build_problem, mask
from anchorex_plugin.search.prover.pull import is_clear_win, nearest_cell, offers_at_point, pull_point, region_of
from anchorex_plugin.search.prover.state import Prover
from anchorex_plugin.search.prover.walk import busiest_literal, narrow, walk_trees
from anchorex_plugin.search.space import interval, is_inhabited, make_region, region_of_cells, set_interval, skip_pinned

_MOST_TIE_SPLITS = 400


@Entry
def prove(prover: Prover) -> int:
    try:
        query = prover.query
        prover.work_limit = prover.host.work + query.budget
        copy(prover.asked, query.box)
        make_region(prover.space, prover.asked)
        if not is_inhabited(prover.space, prover.asked):
            return PROVEN
        # The last rival that won is the likeliest to win again.
        for _ in range(prover.trees.n_classes):
            outcome = PROVEN if prover.rival == query.label else _prove_against_rival(prover)
            if outcome != PROVEN:
                return outcome
            prover.rival = (prover.rival + 1) % prover.trees.n_classes
        return PROVEN
    except Exception:
        return FAULT


@kernel
def _prove_against_rival(prover: Prover) -> int:
    host, query = prover.host, prover.query
    prover.n_pending = prover.careful = n_loads = 0
    push_box(prover, prover.asked)
    while prover.n_pending:
        if host.stopped or host.work > prover.work_limit:
            return UNKNOWN
        prover.n_pending -= 1
        copy(prover.box, row(prover.pending, prover.n_pending, len(prover.box)))
        n_loads += 1
        start = host.work
        if walk_trees(prover) < 0:
            continue
        if not build_problem(prover):
            _split(prover, busiest_literal(prover))
            continue
        prover.load_work = host.work - start
        outcome = search_offers(prover)
        if outcome == PROVEN:
            continue
        if outcome == UNKNOWN:
            return UNKNOWN
        region_of(prover, mask(prover.problem, prover.problem.n_rows))
        for f in range(prover.space.n_features):
            prover.point[f] = nearest_cell(prover, query.region, f)
        if not prover.trees.repeatable or is_clear_win(prover, offers_at_point(prover)):
            _generalise(prover, n_loads > 1)
            return REFUTED
        verdict = ask_python(host, SETTLE) if prover.careful < _MOST_TIE_SPLITS else UNKNOWN
        if verdict != PROVEN:
            query.near_tie = verdict == UNKNOWN
            region_of_cells(prover.space, query.region, prover.point)
            return REFUTED
        # The library gives this near-tie to the label. Split until it has a box to itself.
        prover.careful += 1
        if prover.careful == 1:
            prover.n_pending = 0
            push_box(prover, prover.asked)
        elif prover.walk.n_forks > len(prover.trees.roots):
            _split(prover, prover.walk.fork_literal[len(prover.trees.roots)])
    return PROVEN


@kernel
def _split(prover: Prover, literal: int) -> None:
    narrow(prover.space, prover.trees, push_box(prover, prover.box), literal ^ 1)
    narrow(prover.space, prover.trees, push_box(prover, prover.box), literal)


@kernel
def _generalise(prover: Prover, in_part: bool) -> None:
    """From the point to a region near the row. One found in a part of the box is pulled again in its own hull."""
    space, box = prover.space, prover.box
    for again in range(1 + in_part):
        if again:
            copy(box, prover.asked)
            for f in range(space.n_features):
                low, high = interval(space, box, f)
                near, far = nearest_cell(prover, box, f), prover.point[f]
                if low <= min(near, far) and max(near, far) <= high:
                    set_interval(space, box, f, skip_pinned(space, f, min(near, far), 1), max(near, far))
            walk_trees(prover)
            if not build_problem(prover):
                return
        if prover.tune[6]:
            pull_point(prover, False)
        pull_point(prover, True)
        offers = offers_at_point(prover)
        prover.query.near_tie = not is_clear_win(prover, offers)
        region_of(prover, offers)

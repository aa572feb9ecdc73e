"""Stage 3: depth-first search for offers that hold together and meet the need."""

from anchorex_plugin.native.bitsets import clear, copy, sort_by_key, subtract, unite, within
from anchorex_plugin.native.host import reserve, spend
from anchorex_plugin.native.jit import kernel, small_kernel
from anchorex_plugin.native.memory import Ints, Longs, address_of, row
from anchorex_plugin.prover.bound import harden, is_hopeless, total_gain
from anchorex_plugin.prover.choice import (
    CONTESTED,
    ORDERED_ONLY,
    best_cut,
    killed_weight,
    take_unopposed,
    weigh_offers,
)
from anchorex_plugin.prover.masks import ALL_OFFERS, mask
from anchorex_plugin.prover.state import (
    CUT_CELL,
    CUT_FEATURE,
    CUT_FIELDS,
    CUT_SIDES,
    LEFT_ROW,
    RIGHT_ROW,
    Prover,
)
from anchorex_plugin.search.space import empty_feature, interval, set_interval

_LEFT, _RIGHT = -1, -2
"""The options of a choice, beside the slots of loose cells."""
_WALKS_PER_SUBTREE = 5
_NEVER = 1 << 30


@kernel
def push_box(prover: Prover, box: Ints) -> Ints:
    """Put a copy of a box among those that remain to be searched, and return the copy."""
    prover.n_pending += 1
    reserve(prover.host, address_of(prover.pending), len(prover.pending), prover.n_pending * len(box))
    pushed = row(prover.pending, prover.n_pending - 1, len(box))
    copy(pushed, box)
    return pushed


@small_kernel
def _offers_at(prover: Prover, depth: int) -> tuple[Longs, Longs]:
    first = prover.problem.n_rows + 2 * depth
    return mask(prover.problem, first), mask(prover.problem, first + 1)


@kernel
def search_offers(prover: Prover) -> bool:
    """Success leaves the offers in the first free row of the masks. Failure may leave parts of the box pending."""
    problem, branching, host = prover.problem, prover.branching, prover.host
    live, sure = _offers_at(prover, 0)
    unite(live, mask(problem, ALL_OFFERS), mask(problem, ALL_OFFERS))
    clear(sure)
    for cut in range(problem.n_cuts):
        branching.open_cuts[cut] = cut
    for j in range(problem.n_features):
        branching.banned_at[j], branching.loose_state[j] = _NEVER, ORDERED_ONLY
    branching.n_open[0] = problem.n_cuts
    depth = 0
    while True:
        prover.query.nodes += 1
        spend(host, 50)
        hopeless = is_hopeless(prover, live)
        while not hopeless and harden(prover, live):
            hopeless = is_hopeless(prover, live)
        if hopeless:
            depth -= 1
        else:
            take_unopposed(prover, depth, live, sure)
            if total_gain(prover, sure) >= problem.need:
                unite(mask(problem, problem.n_rows), sure, sure)
                return True
            weigh_offers(prover, live, sure)
            _list_options(prover, depth, live)
        while depth >= 0 and branching.next_option[depth] == branching.end_option[depth]:
            _lift_ban(prover, depth)
            depth -= 1
        if depth < 0:
            return False
        costly = host.work - branching.work_before[depth] > _WALKS_PER_SUBTREE * prover.load_work and not prover.careful
        if costly or host.stopped or host.work > prover.work_limit:
            _defer_rest(prover, depth)
            return False
        live, sure = _enter_next_option(prover, depth)
        depth += 1


@small_kernel
def _kills(prover: Prover, cut: Ints, option: int) -> Longs:
    problem = prover.problem
    return mask(problem, problem.loose_row[option] if option >= 0 else cut[LEFT_ROW if option == _LEFT else RIGHT_ROW])


@kernel
def _list_options(prover: Prover, depth: int, live: Longs) -> None:
    """The ways to go at the best cut, the most promising for the rival first."""
    problem, branching, options = prover.problem, prover.branching, prover.branching.option
    branching.branch_cut[depth] = best_cut(prover, depth)
    cut = row(problem.cuts, branching.branch_cut[depth], CUT_FIELDS)
    first = end = branching.end_option[depth - 1] if depth else 0
    for side in range(cut[CUT_SIDES]):
        options[end] = _RIGHT if side else _LEFT
        end += 1
    j = cut[CUT_FEATURE]
    if branching.loose_state[j] == CONTESTED:
        for i in range(problem.first_rival_cell[j], problem.first_rival_cell[j + 1]):
            options[end] = problem.rival_cells[i]
            end += 1
    for i in range(first, end):
        branching.option_key[i] = killed_weight(branching.planes, _kills(prover, cut, options[i]))
    sort_by_key(branching.option_key, options, first, end)
    kept = first
    for i in range(first, end):
        needed = True
        for earlier in range(first, kept if options[i] >= 0 else first):
            if options[earlier] >= 0:
                needed &= not within(_kills(prover, cut, options[earlier]), _kills(prover, cut, options[i]), live)
        options[kept] = options[i]
        kept += needed
    branching.next_option[depth], branching.end_option[depth] = first, kept
    branching.work_before[depth] = prover.host.work


@small_kernel
def _lift_ban(prover: Prover, depth: int) -> None:
    j = row(prover.problem.cuts, prover.branching.branch_cut[depth], CUT_FIELDS)[CUT_FEATURE]
    if prover.branching.banned_at[j] == depth:
        prover.branching.banned_at[j] = _NEVER


@small_kernel
def _enter_next_option(prover: Prover, depth: int) -> tuple[Longs, Longs]:
    branching = prover.branching
    cut = row(prover.problem.cuts, branching.branch_cut[depth], CUT_FIELDS)
    option = branching.option[branching.next_option[depth]]
    branching.next_option[depth] += 1
    branching.work_before[depth] = prover.host.work
    _lift_ban(prover, depth)
    if option < 0:
        branching.banned_at[cut[CUT_FEATURE]] = min(depth, branching.banned_at[cut[CUT_FEATURE]])
    live, sure = _offers_at(prover, depth)
    next_live, next_sure = _offers_at(prover, depth + 1)
    subtract(next_live, live, _kills(prover, cut, option))
    unite(next_sure, sure, sure)
    branching.n_open[depth + 1] = branching.n_open[depth]
    return next_live, next_sure


@kernel
def _defer_rest(prover: Prover, deepest: int) -> None:
    """Turn the untried options into pending boxes. A new walk gives each a smaller and simpler problem."""
    branching = prover.branching
    for depth in range(deepest + 1):
        for i in range(branching.end_option[depth] - 1, branching.next_option[depth] - 1, -1):
            _apply_option(prover, push_box(prover, prover.box), depth, branching.option[i])
        if depth < deepest:
            _apply_option(prover, prover.box, depth, branching.option[branching.next_option[depth] - 1])


@kernel
def _apply_option(prover: Prover, box: Ints, depth: int, option: int) -> None:
    space, cut = prover.space, row(prover.problem.cuts, prover.branching.branch_cut[depth], CUT_FIELDS)
    f = prover.problem.features[cut[CUT_FEATURE]]
    low, high = interval(space, box, f)
    empty_feature(space, box, f)
    if option >= 0:
        box[option] = 1
    elif option == _LEFT:
        set_interval(space, box, f, low, min(high, cut[CUT_CELL]))
    else:
        set_interval(space, box, f, max(low, cut[CUT_CELL] + 1), high)

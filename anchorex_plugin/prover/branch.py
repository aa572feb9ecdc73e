"""Stage 3: depth-first search for offers that hold together and meet the need."""

from anchorex_plugin.native.bitsets import clear, copy, sort_by_key, subtract, unite, within
from anchorex_plugin.native.host import reserve, spend
from anchorex_plugin.native.jit import kernel, small_kernel
from anchorex_plugin.native.memory import Ints, Longs, address_of, row
from anchorex_plugin.prover.bound import harden, is_hopeless
from anchorex_plugin.prover.choice import (
    CONTESTED,
    ORDERED_ONLY,
    Choice,
    best_cut,
    killed_weight,
    take_unopposed,
    weigh_offers,
)
from anchorex_plugin.prover.conflicts import Conflicts
from anchorex_plugin.prover.grid import empty_feature, interval, set_interval
from anchorex_plugin.prover.problem import (
    ALL_OFFERS,
    CUT_CELL,
    CUT_FEATURE,
    CUT_FIELDS,
    CUT_SIDES,
    LEFT_ROW,
    RIGHT_ROW,
    Problem,
    gain_of,
    mask,
)
from anchorex_plugin.prover.query import Context

_LEFT, _RIGHT = -1, -2
"""The options of a choice, beside the slots of loose cells."""
_WALKS_PER_SUBTREE = 5
_NEVER = 1 << 30


class Branching(Context):
    """The depth-first search of one problem, and the stack of boxes that remain to be searched."""

    problem: Problem
    conflicts: Conflicts
    choice: Choice
    pending: Ints
    n_pending: int
    work_limit: int
    load_work: int
    """What the current problem cost to build."""
    branch_cut: Ints
    """Per depth, as are the span of its untried options and `work_before`."""
    next_option: Ints
    end_option: Ints
    option: Ints
    option_key: Longs
    work_before: Longs

    def __init__(self, context: Context, problem: Problem) -> None:
        super().__init__(context, problem=problem)
        self.conflicts, self.choice = Conflicts(context, problem), Choice(context, problem)
        n_cuts = len(problem.cuts) // CUT_FIELDS
        self.allocate(self.grid.n_slots, "pending")
        self.allocate(n_cuts + 1, "branch_cut", "next_option", "end_option", "work_before")
        self.allocate(2 * n_cuts + self.grid.n_slots, "option", "option_key")


@kernel
def push_box(branching: Branching, box: Ints) -> Ints:
    """Put a copy of a box among those that remain to be searched, and return the copy."""
    branching.n_pending += 1
    reserve(branching.host, address_of(branching.pending), len(branching.pending), branching.n_pending * len(box))
    pushed = row(branching.pending, branching.n_pending - 1, len(box))
    copy(pushed, box)
    return pushed


@small_kernel
def _offers_at(branching: Branching, depth: int) -> tuple[Longs, Longs]:
    first = branching.problem.n_rows + 2 * depth
    return mask(branching.problem, first), mask(branching.problem, first + 1)


@kernel
def search_offers(branching: Branching) -> bool:
    """Success leaves the offers in the first free row of the masks. Failure may leave parts of the box pending."""
    problem, conflicts, choice, host = branching.problem, branching.conflicts, branching.choice, branching.host
    live, sure = _offers_at(branching, 0)
    unite(live, mask(problem, ALL_OFFERS), mask(problem, ALL_OFFERS))
    clear(sure)
    for cut in range(problem.n_cuts):
        choice.open_cuts[cut] = cut
    for j in range(problem.n_features):
        choice.banned_at[j], choice.loose_state[j] = _NEVER, ORDERED_ONLY
    choice.n_open[0] = problem.n_cuts
    depth = 0
    while True:
        branching.query.nodes += 1
        spend(host, 50)
        hopeless = is_hopeless(conflicts, live)
        while not hopeless and harden(conflicts, live):
            hopeless = is_hopeless(conflicts, live)
        if hopeless:
            depth -= 1
        else:
            take_unopposed(choice, depth, live, sure)
            if gain_of(problem, sure) >= problem.need:
                unite(mask(problem, problem.n_rows), sure, sure)
                return True
            weigh_offers(choice, live, sure)
            _list_options(branching, depth, live)
        while depth >= 0 and branching.next_option[depth] == branching.end_option[depth]:
            _lift_ban(branching, depth)
            depth -= 1
        if depth < 0:
            return False
        costly = host.work - branching.work_before[depth] > _WALKS_PER_SUBTREE * branching.load_work
        if (costly and not problem.walk.careful) or host.stopped or host.work > branching.work_limit:
            _defer_rest(branching, depth)
            return False
        live, sure = _enter_next_option(branching, depth)
        depth += 1


@small_kernel
def _kills(branching: Branching, cut: Ints, option: int) -> Longs:
    problem = branching.problem
    return mask(problem, problem.loose_row[option] if option >= 0 else cut[LEFT_ROW if option == _LEFT else RIGHT_ROW])


@kernel
def _list_options(branching: Branching, depth: int, live: Longs) -> None:
    """The ways to go at the best cut, the most promising first."""
    problem, options = branching.problem, branching.option
    branching.branch_cut[depth] = best_cut(branching.choice, depth)
    cut = row(problem.cuts, branching.branch_cut[depth], CUT_FIELDS)
    first = end = branching.end_option[depth - 1] if depth else 0
    for side in range(cut[CUT_SIDES]):
        options[end] = _RIGHT if side else _LEFT
        end += 1
    j = cut[CUT_FEATURE]
    if branching.choice.loose_state[j] == CONTESTED:
        for i in range(problem.first_rival_cell[j], problem.first_rival_cell[j + 1]):
            options[end] = problem.rival_cells[i]
            end += 1
    for i in range(first, end):
        branching.option_key[i] = killed_weight(branching.choice.planes, _kills(branching, cut, options[i]))
    sort_by_key(branching.option_key, options, first, end)
    kept = first
    for i in range(first, end):
        needed = True
        for earlier in range(first, kept if options[i] >= 0 else first):
            if options[earlier] >= 0:
                needed &= not within(_kills(branching, cut, options[earlier]), _kills(branching, cut, options[i]), live)
        options[kept] = options[i]
        kept += needed
    branching.next_option[depth], branching.end_option[depth] = first, kept
    branching.work_before[depth] = branching.host.work


@small_kernel
def _lift_ban(branching: Branching, depth: int) -> None:
    j = row(branching.problem.cuts, branching.branch_cut[depth], CUT_FIELDS)[CUT_FEATURE]
    if branching.choice.banned_at[j] == depth:
        branching.choice.banned_at[j] = _NEVER


@small_kernel
def _enter_next_option(branching: Branching, depth: int) -> tuple[Longs, Longs]:
    choice, cut = branching.choice, row(branching.problem.cuts, branching.branch_cut[depth], CUT_FIELDS)
    option = branching.option[branching.next_option[depth]]
    branching.next_option[depth] += 1
    branching.work_before[depth] = branching.host.work
    _lift_ban(branching, depth)
    if option < 0:
        choice.banned_at[cut[CUT_FEATURE]] = min(depth, choice.banned_at[cut[CUT_FEATURE]])
    live, sure = _offers_at(branching, depth)
    next_live, next_sure = _offers_at(branching, depth + 1)
    subtract(next_live, live, _kills(branching, cut, option))
    unite(next_sure, sure, sure)
    choice.n_open[depth + 1] = choice.n_open[depth]
    return next_live, next_sure


@kernel
def _defer_rest(branching: Branching, deepest: int) -> None:
    """Turn the untried options into pending boxes. A new walk gives each a smaller and simpler problem."""
    for depth in range(deepest + 1):
        for i in range(branching.end_option[depth] - 1, branching.next_option[depth] - 1, -1):
            _apply_option(branching, push_box(branching, branching.box), depth, branching.option[i])
        if depth < deepest:
            _apply_option(branching, branching.box, depth, branching.option[branching.next_option[depth] - 1])


@kernel
def _apply_option(branching: Branching, box: Ints, depth: int, option: int) -> None:
    grid, cut = branching.grid, row(branching.problem.cuts, branching.branch_cut[depth], CUT_FIELDS)
    f = branching.problem.features[cut[CUT_FEATURE]]
    low, high = interval(grid, box, f)
    empty_feature(grid, box, f)
    if option >= 0:
        box[option] = 1
    elif option == _LEFT:
        set_interval(grid, box, f, low, min(high, cut[CUT_CELL]))
    else:
        set_interval(grid, box, f, max(low, cut[CUT_CELL] + 1), high)

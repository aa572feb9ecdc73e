"""What to do at a node: take the offers that nothing opposes, then pick the cut that costs the most gain."""

import math

from anchorex_plugin.native.bits import LANES, block, fill_64_bytes, lowest_bit, no_bits, popcount, total
from anchorex_plugin.native.bitsets import add_bit, clear, has_bit, overlap, slice_bits, unite, weigh_block
from anchorex_plugin.native.jit import kernel, small_kernel
from anchorex_plugin.native.memory import Bytes, Floats, Ints, Longs, row
from anchorex_plugin.prover.problem import CUT_FEATURE, CUT_FIELDS, CUT_SIDES, LEFT_ROW, RIGHT_ROW, Problem, mask
from anchorex_plugin.prover.query import Context
from anchorex_plugin.prover.trees import HARD_GAIN

ORDERED_ONLY, CONTESTED, SETTLED = 0, 1, 2
"""A feature's loose cells are out of the question; or each kills an offer; or one kills none, and so is the best."""
_SCARCITY = (0, 63, 32, 16, 10, 6, 4, 3, 2, 1)
"""The weight of a gain that this many of a tree's live offers reach."""
N_PLANES = 6
_MANY_WAYS, _WAYS_POWER = 0.7, 1.5


class Choice(Context):
    problem: Problem
    open_cuts: Ints
    n_open: Ints
    """Per depth, how many of `open_cuts` are still open."""
    opposed: Longs
    loose_state: Bytes
    loose_log: Floats
    """Per local feature, the summed logarithms of the weights that its loose cells kill."""
    banned_at: Ints
    """Per local feature, the depth at which the search chose its ordered cells over its loose ones."""
    weights: Bytes
    planes: Longs
    group_start: Ints
    group_weight: Floats

    def __init__(self, context: Context, problem: Problem) -> None:
        super().__init__(context, problem=problem)
        self.allocate(len(problem.cuts) // CUT_FIELDS + 1, "open_cuts", "n_open")
        self.allocate(self.grid.n_features, "loose_state", "loose_log", "banned_at")
        self.allocate(N_PLANES * len(problem.starts), "opposed", "planes")
        self.allocate(2 * len(problem.gain) + 1024, "weights", "group_start", "group_weight")


@kernel
def take_unopposed(choice: Choice, depth: int, live: Longs, sure: Longs) -> None:
    """Close the cuts that only one side needs. An offer that no open cut kills makes its tree's lesser ones moot."""
    problem, opposed = choice.problem, choice.opposed
    again = True
    while again:
        _close_cuts(choice, depth, live)
        again = False
        for word in range(problem.width):
            free = live[word] & ~opposed[word] & ~sure[word]
            while free:
                bit = 64 * word + lowest_bit(free)
                first, end = problem.tie_start[bit], problem.tree_end[problem.tree_at[bit]]
                for w in range(first >> 6, (end + 63) >> 6):
                    moot = -1 << max(first - 64 * w, 0) & (-1 if end >= 64 * w + 64 else (1 << (end & 63)) - 1)
                    again |= live[w] & moot & opposed[w] != 0
                    live[w] &= ~moot
                    sure[w] &= ~moot
                free &= live[word]
                add_bit(live, bit)
                add_bit(sure, bit)


@kernel
def _close_cuts(choice: Choice, depth: int, live: Longs) -> None:
    """Move the closed cuts behind the open ones, and collect the offers that the open ones can kill."""
    problem = choice.problem
    opposed, open_cuts, state = row(choice.opposed, 0, problem.width), choice.open_cuts, choice.loose_state
    clear(opposed)
    for j in range(problem.n_features if problem.first_rival_cell[problem.n_features] else 0):
        first, end = problem.first_rival_cell[j], problem.first_rival_cell[j + 1]
        state[j] = CONTESTED if first < end and choice.banned_at[j] >= depth else ORDERED_ONLY
        for i in range(first, end if state[j] == CONTESTED else first):
            if not overlap(live, mask(problem, problem.loose_row[problem.rival_cells[i]])):
                state[j] = SETTLED
                break
        choice.loose_log[j] = -1.0
        choice.host.work += (end - first) * (1 + problem.width // 8)
    n_open = 0
    for i in range(choice.n_open[depth]):
        number = open_cuts[i]
        cut = row(problem.cuts, number, CUT_FIELDS)
        left, right, j = mask(problem, cut[LEFT_ROW]), mask(problem, cut[RIGHT_ROW]), cut[CUT_FEATURE]
        if overlap(live, left) & overlap(live, right) & (state[j] != SETTLED):
            open_cuts[i], open_cuts[n_open] = open_cuts[n_open], number
            n_open += 1
            unite(opposed, opposed, left)
            unite(opposed, opposed, right)
            if state[j] == CONTESTED and choice.loose_log[j] < 0:
                choice.loose_log[j] = 0.0
                for option in range(problem.first_rival_cell[j], problem.first_rival_cell[j + 1]):
                    unite(opposed, opposed, mask(problem, problem.loose_row[problem.rival_cells[option]]))
    choice.host.work += choice.n_open[depth] * (2 + problem.width // 4)
    choice.n_open[depth] = n_open


@kernel
def weigh_offers(choice: Choice, live: Longs, sure: Longs) -> None:
    """Weigh an offer by the gain that is lost with it, far more where its tree has few as good: those decide."""
    problem = choice.problem
    starts, weights = choice.group_start, choice.group_weight
    n_groups, heaviest = 0, 1e-9
    for t in range(problem.n_trees):
        first, count = n_groups, 0
        for word in range(problem.tree_start[t] >> 6, (problem.tree_end[t] + 63) >> 6):
            bits = live[word] & problem.tree_mask[t]
            while bits:
                bit = 64 * word + lowest_bit(bits)
                rest = bits & -1 << (problem.tie_end[bit] & 63) if problem.tie_end[bit] < 64 * word + 64 else 0
                count += popcount(bits ^ rest)
                starts[2 * n_groups], starts[2 * n_groups + 1] = bit, count
                n_groups += 1
                bits = rest
        weight, next_gain = 0.0, 0
        for group in range(n_groups - 1, first - 1, -1):
            bit, count = starts[2 * group], starts[2 * group + 1]
            if not has_bit(sure, bit):
                weight += min(problem.gain[bit] - next_gain, HARD_GAIN >> 3) * float(_SCARCITY[min(count, 9)])
            weights[group], next_gain = weight, problem.gain[bit]
        heaviest = max(heaviest, weight)
    scale = ((1 << N_PLANES) - 2) / heaviest
    for group in range(n_groups):
        fill_64_bytes(choice.weights, starts[2 * group], 1 + int(weights[group] * scale))
    slice_bits(choice.planes, choice.weights, live, N_PLANES)
    choice.host.work += 6 * n_groups + 3 * problem.n_trees + 4 * problem.width


@small_kernel
def killed_weight(planes: Longs, killed: Longs) -> int:
    weight = no_bits()
    for w in range(0, len(killed), LANES):
        weight += weigh_block(block(killed, w), planes, w, N_PLANES)
    return total(weight)


@kernel
def best_cut(choice: Choice, depth: int) -> int:
    """The open cut with the greatest product of killed weights, or its like for a choice of more than two ways."""
    problem, planes = choice.problem, choice.planes
    best, best_score = -1, -1.0
    for i in range(choice.n_open[depth]):
        cut = row(problem.cuts, choice.open_cuts[i], CUT_FIELDS)
        left = killed_weight(planes, mask(problem, cut[LEFT_ROW]))
        score = float(left * killed_weight(planes, mask(problem, cut[RIGHT_ROW])))
        j = cut[CUT_FEATURE]
        if choice.loose_state[j] == CONTESTED:
            first, end = problem.first_rival_cell[j], problem.first_rival_cell[j + 1]
            if choice.loose_log[j] == 0:
                for option in range(first, end):
                    killed = mask(problem, problem.loose_row[problem.rival_cells[option]])
                    choice.loose_log[j] += math.log(killed_weight(planes, killed) + 0.01)
                choice.host.work += (end - first) * (8 + problem.width // 2)
            n_ways = end - first + cut[CUT_SIDES]
            mean_log = (choice.loose_log[j] + math.log(score) * cut[CUT_SIDES] / 2) / n_ways
            score = _MANY_WAYS * math.exp(2 * mean_log) / max(math.log2(n_ways), 0.01) ** _WAYS_POWER
        if score > best_score:
            best, best_score = choice.open_cuts[i], score
    choice.host.work += choice.n_open[depth] * (2 + problem.width // 2)
    return best

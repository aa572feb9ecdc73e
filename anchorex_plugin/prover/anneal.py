"""Local search over points, which finds counterexamples and then moves them nearer the row.

A sweep gives each feature in turn the cell that scores best, with some noise: the gain, less a price for
being far from the row. The price rises while the point is a counterexample, and falls while it is not.
"""

import math

from anchorex_plugin.native.bits import LANES, block, no_bits, total
from anchorex_plugin.native.bitsets import next_random, slice_bits, weigh_block
from anchorex_plugin.native.host import spend
from anchorex_plugin.native.jit import kernel, small_kernel
from anchorex_plugin.native.memory import Bytes, Floats, Ints, Longs, row
from anchorex_plugin.prover.grid import interval, skip_pinned
from anchorex_plugin.prover.problem import ALL_OFFERS, CUT_FIELDS, Problem, gain_of, mask
from anchorex_plugin.prover.pull import PREFERRED, Point, demand_for, wins
from anchorex_plugin.prover.query import Context
from anchorex_plugin.prover.sweep import expect_feature, killed_by_others, pass_feature, start_sweep, survivors
from anchorex_plugin.prover.trees import HARD_GAIN

MOVE_FIELDS = 3
_CELL, _ROW, _OTHER_ROW = range(MOVE_FIELDS)
_GAIN_PLANES = 8
_PRICE, _PRICE_CHANGE_PER_SWEEP = 2.0, 0.6
_FIRST_NOISE, _LAST_NOISE, _NOISE_TOWARD_ROW, _ONLY_NOISE = 4.0, 0.1, 1.0, 1000.0
"""Like the price, in typical gains of one tree."""
_FADING, _ALIKE = 2.0, 0.7
_MOST_SAMPLED = 20


class Annealing(Context):
    """A *move* gives a feature one cell."""

    problem: Problem
    point: Point
    first_move: Ints
    first_loose_move: Ints
    moves: Ints
    distance: Floats
    current: Ints
    starts: Longs
    n_planes: int
    planes: Longs
    """The bits of each offer's gain, in grains, rounded up."""
    grain: int
    total_of_best: int
    """The sum of the real trees' best gains, in grains."""
    is_vote: int
    """The trees' best gains are much alike."""
    need: int
    rounded: Bytes

    def __init__(self, context: Context, point: Point) -> None:
        super().__init__(context, problem=point.problem, point=point)
        n_cuts, n_words = len(self.problem.cuts) // CUT_FIELDS, len(self.problem.starts)
        self.allocate(self.grid.n_features + 1, "first_move", "first_loose_move", "current")
        self.allocate(MOVE_FIELDS * (n_cuts + self.grid.n_slots), "moves", "distance")
        self.allocate(_GAIN_PLANES * n_words, "starts", "planes")
        self.allocate(64 * n_words, "rounded")


@kernel
def prepare_moves(annealing: Annealing) -> None:
    """List each feature's distinct cells, and start from those nearest the point."""
    problem, grid, cuts = annealing.problem, annealing.grid, annealing.trees.test_cut
    n_moves = 0
    for j in range(problem.n_features):
        f, first = problem.features[j], problem.first_local[j]
        annealing.first_move[j] = annealing.current[j] = n_moves
        low, high = interval(grid, annealing.box, f)
        n_gaps = problem.first_local[j + 1] - first + 1
        for gap in range(n_gaps):
            end = min(high, cuts[problem.tests[first + gap]]) if gap + 1 < n_gaps else high
            if low <= end:
                cell = skip_pinned(grid, f, min(max(annealing.query.origin[f], low), end), -1)
                annealing.current[j] = n_moves if low <= annealing.point.cells[f] else annealing.current[j]
                n_moves = _add_move(annealing, n_moves, f, cell, problem.below_row[j] + gap, problem.above_row[j] + gap)
                low = end + 1
        annealing.first_loose_move[j] = n_moves
        for slot in range(grid.first_loose[f], grid.first_loose[f + 1]):
            if annealing.box[slot]:
                cell, killed = grid.slot_cell[slot], problem.loose_row[slot]
                annealing.current[j] = n_moves if cell == annealing.point.cells[f] else annealing.current[j]
                n_moves = _add_move(annealing, n_moves, f, cell, killed, killed)
    annealing.first_move[problem.n_features] = n_moves
    _round_gains(annealing)
    annealing.host.work += 20 * n_moves + 64 * problem.width


@small_kernel
def _add_move(annealing: Annealing, number: int, f: int, cell: int, killed: int, also_killed: int) -> int:
    move, demand = row(annealing.moves, number, MOVE_FIELDS), demand_for(annealing.point, f, cell)
    move[_CELL], move[_ROW], move[_OTHER_ROW] = cell, killed, also_killed
    # A search branches on each of a counterexample's far cells, and what is left of it shrinks fast with their demand.
    annealing.distance[number] = math.exp(-_FADING * min(demand / (annealing.query.ample_demand + 0.5), 10))
    annealing.distance[number] *= demand != PREFERRED
    return number + 1


@kernel
def _round_gains(annealing: Annealing) -> None:
    """Keep a few bits of each gain, so that a whole point is scored by popcounts. Equal votes need only one."""
    problem, rounded = annealing.problem, annealing.rounded
    most, least, total_of_best = 1, HARD_GAIN, 0
    for t in range(problem.n_trees):
        best = problem.gain[problem.tree_start[t]]
        most, total_of_best = (max(most, best), total_of_best + best) if best < HARD_GAIN else (most, total_of_best)
        least = min(least, problem.gain[problem.tree_end[t] - 1])
    annealing.n_planes, annealing.grain = (1, most) if least >= most else (_GAIN_PLANES, most // 200 + 1)
    annealing.total_of_best, annealing.need = total_of_best // annealing.grain, problem.need
    annealing.is_vote = total_of_best > _ALIKE * problem.n_trees * most
    largest = (1 << annealing.n_planes) - 1
    for t in range(problem.n_trees):
        for bit in range(problem.tree_start[t], problem.tree_end[t]):
            rounded[bit] = 1 if annealing.n_planes == 1 else min(problem.gain[bit] // annealing.grain + 1, largest)
        if problem.gain[problem.tree_start[t]] >= HARD_GAIN:
            annealing.need += largest * annealing.grain - HARD_GAIN
    for word in range(problem.width):
        # A large tree has no start bit, and counts once per word.
        annealing.starts[word] = problem.starts[word] | 1
    slice_bits(annealing.planes, rounded, mask(problem, ALL_OFFERS), annealing.n_planes)


@small_kernel
def _kills(annealing: Annealing, number: int) -> tuple[int, int]:
    move = row(annealing.moves, number, MOVE_FIELDS)
    return move[_ROW], move[_OTHER_ROW]


@small_kernel
def _rough_gain(annealing: Annealing, others: Longs, number: int) -> int:
    problem, move = annealing.problem, row(annealing.moves, number, MOVE_FIELDS)
    killed, also_killed, gain = mask(problem, move[_ROW]), mask(problem, move[_OTHER_ROW]), no_bits()
    for w in range(0, problem.width, LANES):
        offers = block(problem.masks, w) & ~(block(others, w) | block(killed, w) | block(also_killed, w))
        offers |= block(problem.guards, w)
        gain += weigh_block(offers & ~(offers - block(annealing.starts, w)), annealing.planes, w, annealing.n_planes)
    return total(gain)


@kernel
def anneal(annealing: Annealing, n_sweeps: int, toward_row: bool, afresh: bool) -> bool:
    """Look for a counterexample, or with `toward_row` for the nearest. If there is one, it becomes the point.

    Short runs that start `afresh`, anywhere, find far more than a long one, which stays in its first basin.
    """
    problem, point, current = annealing.problem, annealing.point, annealing.current
    n_features = problem.n_features
    typical, distance, winning = annealing.total_of_best / max(problem.n_trees, 1), 0.0, toward_row
    for j in range(n_features):
        distance += annealing.distance[current[j]]
    nearest, price = (distance, typical * _PRICE) if toward_row else (math.inf, 0.0)
    price_factor = 1 + _PRICE_CHANGE_PER_SWEEP / max(n_features, 1)
    for sweep in range(n_sweeps):
        heat = _FIRST_NOISE + (_LAST_NOISE - _FIRST_NOISE) * sweep / (n_sweeps - 1)
        noise = typical * (_NOISE_TOWARD_ROW if toward_row else _ONLY_NOISE if afresh and sweep == 0 else heat)
        start_sweep(problem, n_features)
        for j in range(n_features - 1, 0, -1):
            expect_feature(problem, j, _kills(annealing, current[j]))
        for j in range(n_features):
            others = killed_by_others(problem, j)
            move, gain = _best_move(annealing, others, j, price, noise)
            is_new = move != current[j] or j == 0
            distance += annealing.distance[move] - annealing.distance[current[j]]
            current[j] = move
            pass_feature(problem, _kills(annealing, move))
            is_nearer = distance < nearest - 1e-9
            if is_new:
                winning = gain * annealing.grain >= annealing.need
            if is_new and winning and (is_nearer or annealing.n_planes > 1):
                offers = survivors(problem, others, _kills(annealing, move))
                winning = wins(point, offers) if toward_row else gain_of(problem, offers) >= problem.need
                if winning and is_nearer:
                    nearest = distance
                    for i in range(n_features):
                        point.cells[problem.features[i]] = row(annealing.moves, current[i], MOVE_FIELDS)[_CELL]
                    if not toward_row:
                        return True
            price *= price_factor if winning else 1 / price_factor
        spend(annealing.host, 10 * n_features)
        if annealing.host.stopped:
            break
    return False


@small_kernel
def _best_move(annealing: Annealing, others: Longs, j: int, price: float, noise: float) -> tuple[int, int]:
    """Of many ordered cells it tries only an even sample, the ends, and the current one with its neighbours."""
    first, loose, end = annealing.first_move[j], annealing.first_loose_move[j], annealing.first_move[j + 1]
    random, share = next_random(annealing.point.random)
    stride, current = (loose - first) // _MOST_SAMPLED + 1, annealing.current[j]
    move, sampled = first, first + int(share * stride)
    best, best_score, best_gain, n_tried = 0, -math.inf, 0, 0
    while move < end:
        random, share = next_random(random)
        gain = _rough_gain(annealing, others, move)
        score = gain - price * annealing.distance[move] + noise * share
        if score > best_score:
            best, best_score, best_gain = move, score, gain
        sampled += stride * (sampled <= move)
        near = current - 1 if move <= current else end
        move = max(move + 1, min(sampled, near, loose - 1))
        n_tried += 1
    annealing.point.random = random
    annealing.host.work += (3 + n_tried * (4 + annealing.n_planes)) * annealing.problem.width // 8
    return best, best_gain

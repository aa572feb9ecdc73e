"""Local search over points, which finds counterexamples and then moves them nearer the row.

A sweep gives each feature in turn the cell that scores best, with some noise: the rival's gain, less a price for
being far from home. The price rises while the point is a counterexample, and falls while it is not.
"""

import math

from anchorex_plugin.native.bits import LANES, block, no_bits, total
from anchorex_plugin.native.bitsets import clear, next_random, slice_bits, subtract, unite, weigh_block
from anchorex_plugin.native.host import spend
from anchorex_plugin.native.jit import kernel, small_kernel
from anchorex_plugin.native.memory import Longs, row
from anchorex_plugin.prover.bound import total_gain
from anchorex_plugin.prover.masks import ALL_OFFERS, mask
from anchorex_plugin.prover.pull import AT_HOME, appeal_of, wins
from anchorex_plugin.prover.state import HARD_GAIN, MOVE_FIELDS, Prover
from anchorex_plugin.search.space import interval, skip_pinned

_CELL, _ROW, _OTHER_ROW = range(MOVE_FIELDS)
_GAIN_PLANES = 8
_PRICE, _PRICE_CHANGE_PER_SWEEP = 0.5, 0.6
_FIRST_NOISE, _LAST_NOISE, _HOMEWARD_NOISE, _ONLY_NOISE = 4.0, 0.1, 1.2, 1000.0
"""Like the price, in typical gains of one tree."""
_ALIKE = 0.7


@kernel
def prepare_moves(prover: Prover) -> None:
    """List each feature's distinct cells, and start from those nearest the point."""
    problem, local, space, cuts = prover.problem, prover.local, prover.space, prover.trees.test_cut
    n_moves = 0
    for j in range(problem.n_features):
        f, first = problem.features[j], problem.first_local[j]
        local.first_move[j] = local.current[j] = n_moves
        low, high = interval(space, prover.box, f)
        n_gaps = problem.first_local[j + 1] - first + 1
        for gap in range(n_gaps):
            end = min(high, cuts[problem.tests[first + gap]]) if gap + 1 < n_gaps else high
            if low <= end:
                cell = skip_pinned(space, f, min(max(prover.query.origin[f], low), end), -1)
                local.current[j] = n_moves if low <= prover.point[f] else local.current[j]
                n_moves = _add_move(prover, n_moves, f, cell, problem.below_row[j] + gap, problem.above_row[j] + gap)
                low = end + 1
        for slot in range(space.first_loose[f], space.first_loose[f + 1]):
            if prover.box[slot]:
                cell, killed = space.slot_cell[slot], problem.loose_row[slot]
                local.current[j] = n_moves if cell == prover.point[f] else local.current[j]
                n_moves = _add_move(prover, n_moves, f, cell, killed, killed)
    local.first_move[problem.n_features] = n_moves
    _round_gains(prover)
    prover.host.work += 20 * n_moves + 64 * problem.width


@small_kernel
def _add_move(prover: Prover, number: int, f: int, cell: int, killed: int, also_killed: int) -> int:
    move, appeal = row(prover.local.moves, number, MOVE_FIELDS), appeal_of(prover, f, cell)
    move[_CELL], move[_ROW], move[_OTHER_ROW] = cell, killed, also_killed
    prover.local.distance[number] = math.log((prover.query.most_appeal + 1) / (appeal + 0.5)) * (appeal != AT_HOME)
    return number + 1


@kernel
def _round_gains(prover: Prover) -> None:
    """Keep a few bits of each gain, so that a whole point is scored by popcounts. Equal votes need only one."""
    problem, local, rounded = prover.problem, prover.local, prover.branching.weights
    most, least, total_of_best = 1, HARD_GAIN, 0
    for t in range(problem.n_trees):
        best = problem.gain[problem.tree_start[t]]
        most, total_of_best = (max(most, best), total_of_best + best) if best < HARD_GAIN else (most, total_of_best)
        least = min(least, problem.gain[problem.tree_end[t] - 1])
    local.n_planes, local.grain = (1, most) if least >= most else (_GAIN_PLANES, most // 200 + 1)
    local.total_of_best, local.need = total_of_best // local.grain, problem.need
    local.is_vote = total_of_best > _ALIKE * problem.n_trees * most
    largest = (1 << local.n_planes) - 1
    for t in range(problem.n_trees):
        for bit in range(problem.tree_start[t], problem.tree_end[t]):
            rounded[bit] = 1 if local.n_planes == 1 else min(problem.gain[bit] // local.grain + 1, largest)
        if problem.gain[problem.tree_start[t]] >= HARD_GAIN:
            local.need += largest * local.grain - HARD_GAIN
    for word in range(problem.width):
        # A large tree has no start bit, and counts once per word.
        local.starts[word] = problem.starts[word] | 1
    slice_bits(local.planes, rounded, mask(problem, ALL_OFFERS), local.n_planes)


@small_kernel
def _add_kills(prover: Prover, target: Longs, killed: Longs, number: int) -> None:
    move = row(prover.local.moves, number, MOVE_FIELDS)
    unite(target, killed, mask(prover.problem, move[_ROW]))
    unite(target, target, mask(prover.problem, move[_OTHER_ROW]))


@small_kernel
def _rough_gain(prover: Prover, others: Longs, number: int) -> int:
    problem, local, move = prover.problem, prover.local, row(prover.local.moves, number, MOVE_FIELDS)
    killed, also_killed, gain = mask(problem, move[_ROW]), mask(problem, move[_OTHER_ROW]), no_bits()
    for w in range(0, problem.width, LANES):
        offers = block(problem.masks, w) & ~(block(others, w) | block(killed, w) | block(also_killed, w))
        offers |= block(problem.guards, w)
        gain += weigh_block(offers & ~(offers - block(local.starts, w)), local.planes, w, local.n_planes)
    return total(gain)


@kernel
def anneal(prover: Prover, n_sweeps: int, homeward: bool, afresh: bool) -> bool:
    """Look for a counterexample, or with `homeward` for the one nearest home. If there is one, it becomes the point.

    Short runs that start `afresh`, anywhere, find far more than a long one, which stays in its first basin.
    """
    problem, local, n_features = prover.problem, prover.local, prover.problem.n_features
    earlier, others, later = mask(problem, problem.n_rows + 1), mask(problem, problem.n_rows + 2), problem.n_rows + 3
    typical, distance, winning = local.total_of_best / max(problem.n_trees, 1), 0.0, homeward
    for j in range(n_features):
        distance += local.distance[local.current[j]]
    nearest, price = (distance, typical * _PRICE) if homeward else (math.inf, 0.0)
    price_factor = 1 + _PRICE_CHANGE_PER_SWEEP / max(n_features, 1)
    for sweep in range(n_sweeps):
        heat = _FIRST_NOISE + (_LAST_NOISE - _FIRST_NOISE) * sweep / (n_sweeps - 1)
        noise = typical * (_HOMEWARD_NOISE if homeward else _ONLY_NOISE if afresh and sweep == 0 else heat)
        clear(earlier)
        clear(mask(problem, later + n_features))
        for j in range(n_features - 1, 0, -1):
            _add_kills(prover, mask(problem, later + j), mask(problem, later + j + 1), local.current[j])
        for j in range(n_features):
            unite(others, earlier, mask(problem, later + j + 1))
            move, gain = _best_move(prover, others, j, price, noise)
            is_new = move != local.current[j] or j == 0
            distance += local.distance[move] - local.distance[local.current[j]]
            local.current[j] = move
            _add_kills(prover, earlier, earlier, move)
            is_nearer = distance < nearest - 1e-9
            if is_new:
                winning = gain * local.grain >= local.need
            if is_new and winning and (is_nearer or local.n_planes > 1):
                winning = _really_wins(prover, others, move, homeward)
                if winning and is_nearer:
                    nearest = distance
                    for i in range(n_features):
                        prover.point[problem.features[i]] = row(local.moves, local.current[i], MOVE_FIELDS)[_CELL]
                    if not homeward:
                        return True
            price *= price_factor if winning else 1 / price_factor
        spend(prover.host, (local.first_move[n_features] * (4 + local.n_planes) + 3 * n_features) * problem.width // 8)
        if prover.host.stopped:
            break
    return False


@small_kernel
def _best_move(prover: Prover, others: Longs, j: int, price: float, noise: float) -> tuple[int, int]:
    local, random = prover.local, prover.local.random
    best, best_score, best_gain = 0, -math.inf, 0
    for move in range(local.first_move[j], local.first_move[j + 1]):
        random, share = next_random(random)
        gain = _rough_gain(prover, others, move)
        score = gain - price * local.distance[move] + noise * share
        if score > best_score:
            best, best_score, best_gain = move, score, gain
    local.random = random
    return best, best_gain


@kernel
def _really_wins(prover: Prover, others: Longs, move: int, homeward: bool) -> bool:
    offers = mask(prover.problem, prover.problem.n_rows)
    _add_kills(prover, offers, others, move)
    subtract(offers, mask(prover.problem, ALL_OFFERS), offers)
    return wins(prover, offers) if homeward else total_gain(prover, offers) >= prover.problem.need

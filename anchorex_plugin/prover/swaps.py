"""Local search over offers: hold some that do not oppose each other, and trade them for others.

It leaves the features that no held offer needs undecided, so it sees through the plateaus on which annealing wanders
when there are many features and few offers. It counts offers and ignores their size, which suits votes.
"""

from anchorex_plugin.native.bits import LANES, block, lowest_bit, no_bits, put_block
from anchorex_plugin.native.bitsets import add_bit, clear, intersect, next_random, overlap, pick_bit, unite
from anchorex_plugin.native.host import spend
from anchorex_plugin.native.jit import kernel, small_kernel
from anchorex_plugin.native.memory import Longs, row
from anchorex_plugin.prover.problem import ALL_OFFERS, Problem, mask, opposed_to
from anchorex_plugin.prover.pull import Point
from anchorex_plugin.prover.query import Context

N_SWAP_ROWS = 6
_HELD, _GIVEN_UP, _EXCLUDED, _FREE, _ONE_FOR_ONE, _ONE_FOR_MORE = range(N_SWAP_ROWS)
_STEPS_PER_TREE = 4
_CHANCE_OF_LOSS = 0.15


class Swaps(Context):
    """Scratch for the local search over offers."""

    problem: Problem
    point: Point
    rows: Longs
    n_planes: int
    counts: Longs
    """Per offer, how many held ones exclude it: a bitset for each binary digit, block by block."""

    def __init__(self, context: Context, point: Point) -> None:
        super().__init__(context, problem=point.problem, point=point)
        self.n_planes = max(2, len(self.trees.roots).bit_length())
        self.allocate(max(N_SWAP_ROWS, self.n_planes) * len(self.problem.starts), "rows", "counts")


@small_kernel
def _offers(swaps: Swaps, number: int) -> Longs:
    return row(swaps.rows, number, swaps.problem.width)


@small_kernel
def held_offers(swaps: Swaps) -> Longs:
    return _offers(swaps, _HELD)


@kernel
def swap_offers(swaps: Swaps) -> bool:
    """One run from nothing. Says whether the held offers meet the need; on loose cells they may still clash."""
    problem, held = swaps.problem, held_offers(swaps)
    clear(row(swaps.rows, 0, 2 * problem.width))
    clear(row(swaps.counts, 0, swaps.n_planes * problem.width))
    gain = 0
    for _ in range(_STEPS_PER_TREE * problem.n_trees):
        taken = _next_offer(swaps)
        if taken < 0:
            break
        excluded, lost = _count_in(swaps, taken, 1), _offers(swaps, _FREE)
        intersect(lost, held, excluded)
        for word in range(problem.width if overlap(lost, lost) else 0):
            while lost[word]:
                bit = 64 * word + lowest_bit(lost[word])
                lost[word] &= lost[word] - 1
                held[word] ^= 1 << (bit & 63)
                add_bit(_offers(swaps, _GIVEN_UP), bit)
                _count_in(swaps, bit, -1)
                gain -= problem.gain[bit]
        add_bit(held, taken)
        gain += problem.gain[taken]
        if gain >= problem.need:
            return True
    return False


@kernel
def _next_offer(swaps: Swaps) -> int:
    """One that costs the fewest held offers, or -1. One that was given up returns only for free."""
    problem = swaps.problem
    free, even, dear = _offers(swaps, _FREE), _offers(swaps, _ONE_FOR_ONE), _offers(swaps, _ONE_FOR_MORE)
    for w in range(0, problem.width, LANES):
        first, many = w * swaps.n_planes, no_bits()
        for plane in range(2, swaps.n_planes):
            many |= block(swaps.counts, first + plane * LANES)
        ones, twos = block(swaps.counts, first), block(swaps.counts, first + LANES)
        cheap = block(mask(problem, ALL_OFFERS), w) & ~many & ~block(held_offers(swaps), w)
        put_block(free, w, cheap & ~ones & ~twos)
        cheap &= ~block(_offers(swaps, _GIVEN_UP), w)
        put_block(even, w, cheap & ones & ~twos)
        put_block(dear, w, cheap & twos)
    swaps.point.random, share = next_random(swaps.point.random)
    swaps.point.random, daring = next_random(swaps.point.random)
    spend(swaps.host, 30 + 2 * problem.width)
    traded = even if daring > _CHANCE_OF_LOSS and overlap(even, even) else dear
    return pick_bit(free if overlap(free, free) else traded, share)


@kernel
def _count_in(swaps: Swaps, bit: int, sign: int) -> Longs:
    """Add or take one, binary digit by digit, at each offer that this one excludes. Returns those offers."""
    problem, t = swaps.problem, swaps.problem.tree_at[bit]
    excluded, opposed = _offers(swaps, _EXCLUDED), opposed_to(problem, bit)
    unite(excluded, opposed, opposed)
    for word in range(problem.tree_start[t] >> 6, (problem.tree_end[t] + 63) >> 6):
        excluded[word] |= problem.tree_mask[t]
    for w in range(0, problem.width, LANES):
        carry = block(excluded, w)
        for at in range(w * swaps.n_planes, (w + LANES) * swaps.n_planes, LANES):
            before = block(swaps.counts, at)
            put_block(swaps.counts, at, before ^ carry)
            carry &= before if sign > 0 else ~before
    swaps.host.work += 10 + problem.width
    return excluded

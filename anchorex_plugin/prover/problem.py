"""One box's offers as bits, and what every later stage reads from them. `masks.py` fills them in."""

from anchorex_plugin.native.bits import LANES, block, lowest_bit, popcount, put_block
from anchorex_plugin.native.bitsets import clear, unite
from anchorex_plugin.native.jit import kernel, small_kernel
from anchorex_plugin.native.memory import Ints, Longs, row
from anchorex_plugin.prover.query import Context
from anchorex_plugin.prover.walk import Walk

ALL_OFFERS = 0
"""The first row of the masks. Then comes a row per local literal: the offers that require it."""
LEFT_ROW, RIGHT_ROW, CUT_FEATURE, CUT_CELL, CUT_SIDES = range(5)
CUT_FIELDS = 5
_MOST_OFFERS = 1 << 15
_MASK_WORDS = 1 << 21
_CACHED_OFFERS = 1024


class Problem(Context):
    """The offers as bits, best first within each tree, and the choices that kill them as rows of `masks`.

    A tree of under 64 offers lies in one word and ends in a guard bit. A larger one takes whole words.
    """

    walk: Walk
    need: int
    width: int
    n_trees: int
    any_large: int
    only_gain: int
    """What every offer gains, if that is the same for all. Otherwise 0."""
    tree_start: Ints
    tree_end: Ints
    tree_mask: Longs
    """The tree's bits in its word, or -1 for a large tree."""
    starts: Longs
    guards: Longs
    gain: Longs
    """Per bit, as are the next five."""
    tree_at: Ints
    tie_start: Ints
    """The span of the tree's offers with this gain."""
    tie_end: Ints
    first_literal: Ints
    end_literal: Ints
    literals: Ints
    """What each offer requires, as local literals: twice a position in `tests`, plus 1 if negated."""
    used_tests: Longs
    local_test: Ints
    n_tests: int
    tests: Ints
    opposing: Ints
    """Per local literal, the row of the offers that cannot hold with it.

    A negative one is the complement of the row for ordered cells, which loose cells have yet to be taken into.
    """
    n_rows: int
    masks: Longs
    n_features: int
    features: Ints
    first_local: Ints
    """Per local feature, its first local test."""
    below_row: Ints
    """Per local feature, the first of a row per gap between its tests: the offers that need a lower cell."""
    above_row: Ints
    loose_row: Ints
    """Per slot, the row of the offers that reject the loose cell."""
    first_rival_cell: Ints
    rival_cells: Ints
    """Per local feature, the slots of the loose cells worth trying."""
    n_cuts: int
    cuts: Ints
    """Rows of CUT_FIELDS."""
    best_gain: Longs
    opposed_row: Ints
    """Per offer, its cached row of `opposed_rows`, or -1."""
    opposed_rows: Longs
    n_opposed_rows: int

    def __init__(self, context: Context, walk: Walk) -> None:
        """Sizes are worst cases, but for the bits and masks: a box that needs more of those is split."""
        super().__init__(context, walk=walk)
        n_nodes, n_trees, n_tests = len(self.trees.nodes) // 2, len(self.trees.roots), len(self.trees.test_cut)
        n_slots, n_features = self.grid.n_slots, self.grid.n_features
        n_bits, n_cuts = min(_MOST_OFFERS, 2 * (n_nodes + n_trees)) + 1024, n_tests + n_features + 1
        n_words = n_bits // 64 + 8
        self.allocate(n_trees, "tree_start", "tree_end", "tree_mask", "best_gain")
        self.allocate(n_words, "starts", "guards")
        self.allocate(n_bits, "gain", "tree_at", "tie_start", "tie_end", "first_literal", "end_literal")
        self.allocate(32 * n_bits, "literals")
        self.allocate(n_tests // 64 + 1, "used_tests")
        self.allocate(2 * n_tests, "local_test", "tests", "opposing")
        self.allocate(min(_MASK_WORDS, (6 * n_cuts + n_slots + 8) * n_words), "masks")
        self.allocate(n_features + 1, "features", "first_local", "below_row", "above_row", "first_rival_cell")
        self.allocate(n_slots, "loose_row", "rival_cells")
        self.allocate(n_cuts * CUT_FIELDS, "cuts")
        self.allocate(n_bits, "opposed_row")
        self.allocate(min(n_bits, _CACHED_OFFERS) * n_words, "opposed_rows")


@small_kernel
def mask(problem: Problem, number: int) -> Longs:
    return row(problem.masks, number, problem.width)


@small_kernel
def best_offer(problem: Problem, live: Longs, t: int) -> int:
    """The bit of a tree's best live offer, or -1."""
    word = problem.tree_start[t] >> 6
    bits = live[word] & problem.tree_mask[t]
    if problem.tree_mask[t] == -1:
        while bits == 0 and 64 * word + 64 < problem.tree_end[t]:
            word += 1
            bits = live[word]
    return 64 * word + lowest_bit(bits) if bits else -1


@kernel
def total_gain(problem: Problem, live: Longs) -> int:
    """The sum of each tree's best live offer. It leaves those in `best_gain`."""
    best_gain, total = problem.best_gain, 0
    for t in range(problem.n_trees):
        bit = best_offer(problem, live, t)
        best_gain[t] = problem.gain[max(bit, 0)] * (bit >= 0)
        total += best_gain[t]
    problem.host.work += 2 * problem.n_trees
    return total


@kernel
def gain_of(problem: Problem, offers: Longs) -> int:
    """The total gain alone, which is quicker to find."""
    if problem.any_large:
        return total_gain(problem, offers)
    gain, guards, starts, gains = 0, problem.guards, problem.starts, problem.gain
    for word in range((problem.tree_end[problem.n_trees - 1] >> 6) + 1 if problem.n_trees else 0):
        # Subtracting the start bits borrows up to each tree's best offer, or up to its guard if it has none.
        best = offers[word] & ~((offers[word] | guards[word]) - starts[word])
        if problem.only_gain:
            gain += problem.only_gain * popcount(best)
            continue
        while best:
            gain += gains[64 * word + lowest_bit(best)]
            best &= best - 1
    problem.host.work += 10 + (problem.width if problem.only_gain else problem.n_trees)
    return gain


@kernel
def opposed_to(problem: Problem, bit: int) -> Longs:
    """The offers that cannot hold together with this one."""
    if problem.opposed_row[bit] < 0:
        if (problem.n_opposed_rows + 1) * problem.width > len(problem.opposed_rows):
            problem.n_opposed_rows = 0
            for other in range(problem.tree_end[problem.n_trees - 1]):
                problem.opposed_row[other] = -1
        problem.opposed_row[bit] = problem.n_opposed_rows
        problem.n_opposed_rows += 1
        opposed = row(problem.opposed_rows, problem.opposed_row[bit], problem.width)
        clear(opposed)
        for i in range(problem.first_literal[bit], problem.end_literal[bit]):
            if problem.opposing[problem.literals[i]] < 0:
                _oppose_through_loose_cells(problem, problem.literals[i])
            unite(opposed, opposed, mask(problem, problem.opposing[problem.literals[i]]))
    return row(problem.opposed_rows, problem.opposed_row[bit], problem.width)


@kernel
def _oppose_through_loose_cells(problem: Problem, literal: int) -> None:
    """An offer opposes a literal only if it also rejects every loose cell that the literal accepts."""
    grid, trees, test = problem.grid, problem.trees, problem.tests[literal >> 1]
    first, end = grid.first_loose[trees.test_feature[test]], grid.first_loose[trees.test_feature[test] + 1]
    loose_row, flags, offset = problem.loose_row, trees.flags, trees.test_first_flag[test] - first
    for w in range(0, problem.width, LANES):
        opposed = block(mask(problem, ~problem.opposing[literal]), w)
        for slot in range(first, end):
            accepts = flags[offset + slot] ^ literal & 1
            opposed &= block(mask(problem, loose_row[slot] * accepts), w)  # row 0 has every offer
        put_block(mask(problem, 1 + literal), w, opposed)
    problem.opposing[literal] = 1 + literal
    problem.host.work += 10 + (end - first) * problem.width // 8

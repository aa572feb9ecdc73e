"""Stage 2: turn the offers into bits, and each way to narrow the box into a mask of the offers that it kills."""

from anchorex_plugin.native.bits import LANES, block, lowest_bit, no_bits, put_block
from anchorex_plugin.native.bitsets import add_bit, clear, unite, within, words_for
from anchorex_plugin.native.host import spend
from anchorex_plugin.native.jit import kernel, small_kernel
from anchorex_plugin.native.memory import row
from anchorex_plugin.prover.grid import interval
from anchorex_plugin.prover.problem import (
    ALL_OFFERS,
    CUT_CELL,
    CUT_FEATURE,
    CUT_FIELDS,
    CUT_SIDES,
    LEFT_ROW,
    RIGHT_ROW,
    Problem,
    mask,
)
from anchorex_plugin.prover.walk import list_offers


@kernel
def build_problem(problem: Problem) -> bool:
    """False if the problem does not fit in memory, so that the box has to be split first."""
    grid = problem.grid
    list_offers(problem.walk)
    problem.need = problem.walk.need
    fits = _place_offers(problem)
    n_rows = _number_tests(problem)
    if not fits or n_rows * problem.width > len(problem.masks):
        return False
    problem.n_rows, problem.n_cuts = 1 + 2 * problem.n_tests, 0
    clear(row(problem.masks, 0, problem.n_rows * problem.width))
    masks, width, literals, local_test = problem.masks, problem.width, problem.literals, problem.local_test
    for t in range(problem.n_trees):
        for bit in range(problem.tree_start[t], problem.tree_end[t]):
            word, flag = bit >> 6, 1 << (bit & 63)
            masks[word] |= flag
            for i in range(problem.first_literal[bit], problem.end_literal[bit]):
                literals[i] = 2 * local_test[literals[i] >> 1] + (literals[i] & 1)
                masks[(1 + literals[i]) * width + word] |= flag
    for j in range(problem.n_features):
        _mask_loose_cells(problem, j)
        _mask_cuts(problem, j)
        if problem.first_rival_cell[j] < problem.first_rival_cell[j + 1]:
            # Most boxes are refuted before the bound has asked for more than a few of these rows.
            low, high = interval(grid, problem.box, problem.features[j])
            for literal in range(2 * problem.first_local[j], 2 * problem.first_local[j + 1]):
                problem.opposing[literal] = ~(problem.opposing[literal] if low <= high else ALL_OFFERS)
    spend(problem.host, problem.n_rows * (3 + width // 4) + grid.n_features)
    return True


@kernel
def _place_offers(problem: Problem) -> bool:
    walk, n_roots = problem.walk, len(problem.trees.roots)
    literals, used, least = problem.literals, problem.used_tests, walk.least
    fork_literal, fork_parent = walk.fork_literal, walk.fork_parent
    bit = n_literals = n_trees = problem.any_large = 0
    problem.only_gain = -walk.offer_key[0]
    for t in range(n_roots):
        first, size = walk.first_offer[t], walk.first_offer[t + 1] - walk.first_offer[t]
        if size == 0:
            continue
        problem.any_large |= size >= 64
        problem.only_gain *= -problem.only_gain == walk.offer_key[first] == walk.offer_key[first + size - 1]
        if (bit & 63) + size > 63:
            bit = (bit + 63) & ~63
        if bit + size + 64 > len(problem.gain):
            return False
        problem.tree_start[n_trees], problem.tree_end[n_trees] = bit, bit + size
        problem.tree_mask[n_trees] = ((1 << size) - 1) << (bit & 63) if size < 64 else -1
        for offer in range(first, first + size):
            problem.gain[bit], problem.tree_at[bit] = -walk.offer_key[offer], n_trees
            tied = offer > first and walk.offer_key[offer] == walk.offer_key[offer - 1]
            problem.tie_start[bit] = problem.tie_start[bit - 1] if tied else bit
            problem.first_literal[bit] = n_literals
            problem.opposed_row[bit] = -1
            edge = walk.offer_edge[offer]
            gain = least[edge]
            while edge >= 2 * n_roots:
                if n_literals == len(literals):
                    return False
                # A turn does not matter if the other way gains at least as much. But local search counts a large tree
                # once per word, so only one of its offers may hold at a time.
                matters = (least[edge ^ 1] < gain) | (size >= 64)
                literal = fork_literal[edge >> 1] ^ edge & 1
                literals[n_literals] = literal
                used[literal >> 7] |= matters << (literal >> 1 & 63)
                n_literals += matters
                edge = fork_parent[edge >> 1]
            problem.end_literal[bit] = n_literals
            bit += 1
        end = bit
        for earlier in range(bit - 1, bit - size - 1, -1):
            problem.tie_end[earlier] = end
            end = earlier if problem.tie_start[earlier] == earlier else end
        problem.tree_at[bit], problem.gain[bit] = n_trees, 0
        bit = bit + 1 if size < 64 else (bit + 63) & ~63
        n_trees += 1
    problem.n_trees, problem.width = n_trees, words_for(bit)
    problem.n_opposed_rows = 0
    clear(row(problem.starts, 0, problem.width))
    clear(row(problem.guards, 0, problem.width))
    for t in range(n_trees):
        if problem.tree_mask[t] != -1:
            add_bit(problem.starts, problem.tree_start[t])
            add_bit(problem.guards, problem.tree_end[t])
    problem.host.work += 6 * n_literals + 8 * bit
    return True


@kernel
def _number_tests(problem: Problem) -> int:
    """List the tests in use by feature and cut. Returns how many rows of masks they and the search can need."""
    grid, used = problem.grid, problem.used_tests
    n_tests = n_features = n_loose = 0
    for word in range(len(used)):
        bits, used[word] = used[word], 0
        while bits:
            test = 64 * word + lowest_bit(bits)
            bits &= bits - 1
            f = problem.trees.test_feature[test]
            if n_features == 0 or problem.features[n_features - 1] != f:
                problem.features[n_features], problem.first_local[n_features] = f, n_tests
                n_features += 1
                n_loose += grid.first_loose[f + 1] - grid.first_loose[f]
            problem.tests[n_tests], problem.local_test[test] = test, n_tests
            n_tests += 1
    problem.first_local[n_features] = n_tests
    problem.n_tests, problem.n_features = n_tests, n_features
    return 6 * n_tests + 4 * n_features + n_loose + 8


@small_kernel
def _new_row(problem: Problem) -> int:
    problem.n_rows += 1
    return problem.n_rows - 1


@kernel
def _mask_loose_cells(problem: Problem, j: int) -> None:
    """A row for each loose cell in the box. A cell is not worth trying if another kills a subset of its offers."""
    grid, trees, f = problem.grid, problem.trees, problem.features[j]
    cells, everything = problem.rival_cells, mask(problem, ALL_OFFERS)
    first = end = problem.first_rival_cell[j]
    for slot in range(grid.first_loose[f], grid.first_loose[f + 1]):
        problem.loose_row[slot] = _new_row(problem) if problem.box[slot] else ALL_OFFERS
        if not problem.box[slot]:
            continue
        killed, place = mask(problem, problem.loose_row[slot]), slot - grid.first_loose[f]
        for w in range(0, problem.width, LANES):
            rejecting = no_bits()
            for test in range(problem.first_local[j], problem.first_local[j + 1]):
                accepts = trees.flags[trees.test_first_flag[problem.tests[test]] + place]
                rejecting |= block(mask(problem, 1 + 2 * test + accepts), w)
            put_block(killed, w, rejecting)
        kept, needed = first, True
        for i in range(first, end):
            other = mask(problem, problem.loose_row[cells[i]])
            needed &= not within(other, killed, everything)
            cells[kept] = cells[i]
            kept += not (needed and within(killed, other, everything))
        cells[kept] = slot
        end = kept + needed
        problem.host.work += (problem.first_local[j + 1] - problem.first_local[j] + end - first) * problem.width // 4
    problem.first_rival_cell[j + 1] = end


@kernel
def _mask_cuts(problem: Problem, j: int) -> None:
    """Gap `g` of a feature lies between its tests `g - 1` and `g`. Cut only where offers on both sides oppose."""
    test_cut, f = problem.trees.test_cut, problem.features[j]
    first, n = problem.first_local[j], problem.first_local[j + 1] - problem.first_local[j]
    low, high = interval(problem.grid, problem.box, f)
    has_loose = problem.first_rival_cell[j] < problem.first_rival_cell[j + 1]
    if low > high:
        some_cell = problem.loose_row[problem.rival_cells[problem.first_rival_cell[j]]]
        _add_cut(problem, j, some_cell, some_cell, high, 0)
        return
    below, above = problem.n_rows, problem.n_rows + n + 1
    problem.below_row[j], problem.above_row[j] = below, above
    problem.n_rows += 2 * n + 2
    # Offers that only a loose cell can meet die on either side of every cut.
    absent = mask(problem, below)
    clear(absent)
    for test in range(first, first + n if has_loose else first):
        cut = test_cut[problem.tests[test]]
        if cut < low or cut >= high:
            unite(absent, absent, mask(problem, 1 + 2 * test + (cut >= high)))
    unite(mask(problem, above + n), absent, absent)
    for g in range(n):
        unite(mask(problem, below + g + 1), mask(problem, below + g), mask(problem, 1 + 2 * (first + g)))
        unite(mask(problem, above + n - g - 1), mask(problem, above + n - g), mask(problem, 2 * (first + n - g)))
    if has_loose:
        _add_cut(problem, j, below, below, high, 1)
    everything, start, upper_bounds = mask(problem, ALL_OFFERS), 0, False
    for g in range(1, n + 1):
        cut = test_cut[problem.tests[first + g - 1]]
        if g < n and test_cut[problem.tests[first + g]] == cut:
            continue
        for test in range(first + start, first + g):
            problem.opposing[2 * test] = above + start if cut >= low else ALL_OFFERS
            problem.opposing[2 * test + 1] = below + g if cut < high else ALL_OFFERS
        if low <= cut < high:
            upper_bounds |= not within(mask(problem, below + g), mask(problem, below + start), everything)
            if upper_bounds and not within(mask(problem, above + start), mask(problem, above + g), everything):
                _add_cut(problem, j, above + start, below + g, cut, 2)
                upper_bounds = False
        start = g


@small_kernel
def _add_cut(problem: Problem, j: int, left_row: int, right_row: int, cell: int, n_sides: int) -> None:
    """With one side, the cut stands for "some ordered cell"; with none, only for the feature's loose cells."""
    cut = row(problem.cuts, problem.n_cuts, CUT_FIELDS)
    cut[LEFT_ROW], cut[RIGHT_ROW], cut[CUT_FEATURE] = left_row, right_row, j
    cut[CUT_CELL], cut[CUT_SIDES] = cell, n_sides
    problem.n_cuts += 1

"""Finding sets of trees that cannot all reach their caps, by unit propagation as in MaxSAT solvers.

A tree's *tier* is its live offers within one `step` of its cap, and a *unit* is a tier with one offer. If the tiers
of some trees cannot all be met, one of them falls to its next offer. So the least of their gaps comes off the slack,
and off each of their caps.
"""

from anchorex_plugin.native.bits import (
    LANES,
    block,
    exceeding,
    lowest_bit,
    no_bits,
    occupied,
    popcount,
    put_block,
)
from anchorex_plugin.native.bitsets import clear, overlap, unite
from anchorex_plugin.native.jit import kernel, small_kernel
from anchorex_plugin.native.memory import Longs, row
from anchorex_plugin.prover.masks import mask, oppose_through_loose_cells
from anchorex_plugin.prover.state import Conflicts, Problem, Prover

_LARGEST_TRIED_TIER = 3


@small_kernel
def set_tier(problem: Problem, conflicts: Conflicts, live: Longs, t: int) -> bool:
    """Says whether a smaller step could make more of the tree."""
    tree_mask, word, cap = problem.tree_mask[t], problem.tree_start[t] >> 6, conflicts.cap[t]
    if tree_mask == -1:
        return False
    bits, least = live[word] & tree_mask, max(cap - conflicts.step, 0)
    # Gains fall along a tree's bits, down to its guard's 0.
    best = 64 * word + lowest_bit(bits | 1 << (problem.tree_end[t] & 63))
    second = end = problem.tie_end[best] if problem.gain[best] > least else best
    end += lowest_bit(~exceeding(block(problem.gain, end), least))
    while problem.gain[end] > least:
        end += 1
    rest = bits & -1 << (end & 63)
    conflicts.gap[t] = cap - problem.gain[64 * word + lowest_bit(rest | 1 << (problem.tree_end[t] & 63))]
    tier = (bits ^ rest) * (cap >= conflicts.step)
    guard, is_unit = 1 << (problem.tree_end[t] & 63), popcount(tier) == 1
    conflicts.tiers[word] = conflicts.tiers[word] & ~tree_mask | tier
    conflicts.units[word] = conflicts.units[word] & ~tree_mask | tier * is_unit
    conflicts.active[word] = conflicts.active[word] & ~guard | guard * (tier != 0)
    conflicts.unit_guards[word] = conflicts.unit_guards[word] & ~guard | guard * is_unit
    return (tier >> (second & 63) != 0) | (cap > 0) & (cap < conflicts.step)


@kernel
def opposed_to(prover: Prover, bit: int) -> Longs:
    """The offers that cannot hold together with this one."""
    problem, conflicts = prover.problem, prover.conflicts
    if conflicts.opposed_row[bit] < 0:
        if (conflicts.n_opposed_rows + 1) * problem.width > len(conflicts.opposed_rows):
            conflicts.n_opposed_rows = 0
            for other in range(problem.tree_end[problem.n_trees - 1]):
                conflicts.opposed_row[other] = -1
        conflicts.opposed_row[bit] = conflicts.n_opposed_rows
        conflicts.n_opposed_rows += 1
        opposed = row(conflicts.opposed_rows, conflicts.opposed_row[bit], problem.width)
        clear(opposed)
        for i in range(problem.first_literal[bit], problem.end_literal[bit]):
            if problem.opposing[problem.literals[i]] < 0:
                oppose_through_loose_cells(prover, problem.literals[i])
            unite(opposed, opposed, mask(problem, problem.opposing[problem.literals[i]]))
    return row(conflicts.opposed_rows, conflicts.opposed_row[bit], problem.width)


@small_kernel
def _involve(conflicts: Conflicts, t: int) -> None:
    conflicts.involved[conflicts.n_involved] = t
    conflicts.n_involved += 1 - conflicts.is_involved[t]
    conflicts.is_involved[t] = 1


@kernel
def _charge(prover: Prover, live: Longs, proven: bool) -> None:
    """Take the cost of a conflict among the involved trees, if it was proven, and forget them."""
    conflicts = prover.conflicts
    cost = conflicts.gap[conflicts.involved[0]]
    for i in range(conflicts.n_involved):
        cost = min(cost, conflicts.gap[conflicts.involved[i]])
        conflicts.is_involved[conflicts.involved[i]] = 0
    for i in range(conflicts.n_involved if proven else 0):
        conflicts.cap[conflicts.involved[i]] -= cost
        set_tier(prover.problem, conflicts, live, conflicts.involved[i])
    conflicts.slack -= cost * proven
    prover.host.work += 8 * conflicts.n_involved
    conflicts.n_involved = 0


@kernel
def charge_pairs(prover: Prover, live: Longs) -> None:
    """Opposed units first: they use up the fewest trees."""
    problem, conflicts = prover.problem, prover.conflicts
    units = row(conflicts.units, 0, problem.width)
    for word in range(problem.width):
        untried = -1
        while units[word] & untried and conflicts.slack >= 0:
            bit = 64 * word + lowest_bit(units[word] & untried)
            opposed = opposed_to(prover, bit)
            prover.host.work += 4 + problem.width // 8
            if not overlap(units, opposed):
                untried = -2 << (bit & 63)
                continue
            other = problem.width - 1
            while units[other] & opposed[other] == 0:
                other -= 1
            _involve(conflicts, problem.tree_at[bit])
            _involve(conflicts, problem.tree_at[64 * other + lowest_bit(units[other] & opposed[other])])
            _charge(prover, live, True)


@kernel
def charge_chains(prover: Prover, live: Longs, thorough: bool) -> None:
    """Assume the units one after another until a tier empties; charge for that, and start again from there."""
    problem, conflicts = prover.problem, prover.conflicts
    alive, known = row(conflicts.alive, 0, problem.width), row(conflicts.known, 0, problem.width)
    start = next_tree = 0
    while conflicts.slack >= 0:
        unite(alive, conflicts.tiers, conflicts.tiers)
        unite(known, conflicts.unit_guards, conflicts.unit_guards)
        failed = _first_failing_unit(prover, start, alive, known)
        if failed >= 0:
            start = failed
            _charge(prover, live, True)
            continue
        next_tree = _charge_failed_tier(prover, live, next_tree) if thorough else -1
        if next_tree < 0:
            return


@kernel
def _first_failing_unit(prover: Prover, start: int, alive: Longs, known: Longs) -> int:
    """Go round the units from a bit on. Returns the one whose assumption empties a tier, or -1."""
    prover.conflicts.n_steps, width, from_start = 0, len(alive), -1 << (start & 63)
    word = start >> 6
    for turn in range(width + 1):
        units = prover.conflicts.units[word] & (from_start if turn == 0 else ~from_start if turn == width else -1)
        while units:
            if _fails(prover, 64 * word + lowest_bit(units), alive, known):
                return 64 * word + lowest_bit(units)
            units &= units - 1
        word = word + 1 if word + 1 < width else 0
    return -1


@kernel
def _charge_failed_tier(prover: Prover, live: Longs, first: int) -> int:
    """With all units assumed, charge for a small tier each of whose offers fails. Returns the next tree, or -1."""
    problem, conflicts = prover.problem, prover.conflicts
    alive, known = row(conflicts.alive, 1, problem.width), row(conflicts.known, 1, problem.width)
    n_steps = conflicts.n_steps
    for t in range(first, problem.n_trees):
        word = problem.tree_start[t] >> 6
        offers = conflicts.alive[word] & problem.tree_mask[t]
        if not 2 <= popcount(offers) <= _LARGEST_TRIED_TIER:
            continue
        failed = True
        while offers and failed:
            unite(alive, conflicts.alive, conflicts.alive)
            unite(known, conflicts.known, conflicts.known)
            known[word] |= 1 << (problem.tree_end[t] & 63)
            conflicts.n_steps = n_steps
            failed = _fails(prover, 64 * word + lowest_bit(offers), alive, known)
            offers &= offers - 1
        if failed:
            # The offers that the units had killed are part of the reason too.
            conflicts.n_steps = n_steps
            _blame(prover, t)
        if conflicts.n_involved:
            _charge(prover, live, failed)
        if failed:
            return t + 1
    return -1


@kernel
def _fails(prover: Prover, offer: int, alive: Longs, known: Longs) -> bool:
    """Assume an offer and every unit that follows. If a tier empties, involve the trees that are to blame."""
    problem, conflicts = prover.problem, prover.conflicts
    trail, starts, guards, active, width = conflicts.trail, problem.starts, problem.guards, conflicts.active, len(alive)
    step, end = conflicts.n_steps, conflicts.n_steps + 1
    trail[step] = offer
    while step < end:
        opposed, killed = opposed_to(prover, trail[step]), row(conflicts.killed, step, width)
        step += 1
        prover.host.work += 6 + width // 2
        for w in range(0, width, LANES):
            before = block(alive, w)
            put_block(killed, w, before & block(opposed, w))
            put_block(alive, w, before & ~block(opposed, w))
            # Subtracting the start bits borrows up to each tree's lowest offer, or up to its guard if it has none.
            offers = block(alive, w) | block(guards, w)
            lowest = offers & ~(offers - block(starts, w))
            rest = offers ^ lowest | block(guards, w)
            emptied = lowest & block(active, w)
            news = rest & ~(rest - block(starts, w)) & block(active, w) & ~block(known, w) | emptied
            lanes = occupied(news)
            if lanes:
                put_block(conflicts.blamed, 0, news)
                put_block(known, w, block(known, w) | news)
            while lanes:
                word = w + lowest_bit(lanes)
                lanes &= lanes - 1
                found = conflicts.blamed[word - w]
                while found:
                    t = problem.tree_at[64 * word + lowest_bit(found)]
                    found &= found - 1
                    left = alive[word] & problem.tree_mask[t]
                    if left == 0:
                        for later in range(w + LANES, width, LANES):
                            put_block(killed, later, no_bits())
                        conflicts.n_steps = step
                        _blame(prover, t)
                        return True
                    trail[end] = 64 * word + lowest_bit(left)
                    end += 1
    conflicts.n_steps = end
    return False


@kernel
def _blame(prover: Prover, t: int) -> None:
    """Involve a tree, the trees whose offers killed its own, and so on back."""
    problem, conflicts = prover.problem, prover.conflicts
    wanted = row(conflicts.blamed, 0, problem.width)
    clear(wanted)
    for step in range(conflicts.n_steps, -1, -1):
        if step < conflicts.n_steps:
            if not overlap(wanted, row(conflicts.killed, step, problem.width)):
                continue
            t = problem.tree_at[conflicts.trail[step]]
        _involve(conflicts, t)
        wanted[problem.tree_start[t] >> 6] |= problem.tree_mask[t]
    prover.host.work += conflicts.n_steps * (2 + problem.width // 8)

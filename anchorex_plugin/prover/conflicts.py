"""Finding sets of trees that cannot all reach their caps, by unit propagation as in MaxSAT solvers.

A tree's *tier* is its live offers within one `step` of its cap, and a *unit* is a tier with one offer. If the tiers
of some trees cannot all be met, one of them falls to its next offer. So the least of their gaps comes off the slack,
and off each of their caps.
"""

from anchorex_plugin.native.bits import LANES, block, exceeding, lowest_bit, no_bits, occupied, popcount, put_block
from anchorex_plugin.native.bitsets import clear, overlap, unite
from anchorex_plugin.native.jit import kernel, small_kernel
from anchorex_plugin.native.memory import Bytes, Ints, Longs, row
from anchorex_plugin.prover.problem import Problem, opposed_to
from anchorex_plugin.prover.query import Context

_LARGEST_TRIED_TIER = 3


class Conflicts(Context):
    """Scratch for the bound."""

    problem: Problem
    slack: int
    """How far the bound lies above the need."""
    step: int
    cap: Longs
    """Per tree, its best gain less what conflicts have charged it."""
    gap: Longs
    """Per tree, from its cap down to the best offer outside its tier."""
    tiers: Longs
    active: Longs
    """The guard bits of the trees that have a tier."""
    units: Longs
    unit_guards: Longs
    alive: Longs
    """Two rows each: after the units, and after a trial."""
    known: Longs
    """The guard bits of the trees whose one offer is assumed or about to be."""
    blamed: Longs
    trail: Ints
    """The offers assumed so far; `killed` has a row for each."""
    n_steps: int
    killed: Longs
    involved: Ints
    n_involved: int
    is_involved: Bytes

    def __init__(self, context: Context, problem: Problem) -> None:
        super().__init__(context, problem=problem)
        n_trees, n_words = len(self.trees.roots), len(problem.starts)
        self.allocate(n_trees + 2, "cap", "gap", "trail", "involved", "is_involved")
        self.allocate(2 * n_words, "tiers", "active", "units", "unit_guards", "alive", "known", "blamed")
        self.allocate((min(n_trees, len(problem.gain)) + 2) * n_words, "killed")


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


@small_kernel
def _involve(conflicts: Conflicts, t: int) -> None:
    conflicts.involved[conflicts.n_involved] = t
    conflicts.n_involved += 1 - conflicts.is_involved[t]
    conflicts.is_involved[t] = 1


@kernel
def _charge(conflicts: Conflicts, live: Longs, proven: bool) -> None:
    """Take the cost of a conflict among the involved trees, if it was proven, and forget them."""
    cost = conflicts.gap[conflicts.involved[0]]
    for i in range(conflicts.n_involved):
        cost = min(cost, conflicts.gap[conflicts.involved[i]])
        conflicts.is_involved[conflicts.involved[i]] = 0
    for i in range(conflicts.n_involved if proven else 0):
        conflicts.cap[conflicts.involved[i]] -= cost
        set_tier(conflicts.problem, conflicts, live, conflicts.involved[i])
    conflicts.slack -= cost * proven
    conflicts.host.work += 8 * conflicts.n_involved
    conflicts.n_involved = 0


@kernel
def charge_pairs(conflicts: Conflicts, live: Longs) -> None:
    """Opposed units first: they use up the fewest trees."""
    problem = conflicts.problem
    units = row(conflicts.units, 0, problem.width)
    for word in range(problem.width):
        untried = -1
        while units[word] & untried and conflicts.slack >= 0:
            bit = 64 * word + lowest_bit(units[word] & untried)
            opposed = opposed_to(problem, bit)
            conflicts.host.work += 4 + problem.width // 8
            if not overlap(units, opposed):
                untried = -2 << (bit & 63)
                continue
            other = problem.width - 1
            while units[other] & opposed[other] == 0:
                other -= 1
            _involve(conflicts, problem.tree_at[bit])
            _involve(conflicts, problem.tree_at[64 * other + lowest_bit(units[other] & opposed[other])])
            _charge(conflicts, live, True)


@kernel
def charge_chains(conflicts: Conflicts, live: Longs, thorough: bool) -> None:
    """Assume the units one after another until a tier empties; charge for that, and start again from there."""
    problem = conflicts.problem
    alive, known = row(conflicts.alive, 0, problem.width), row(conflicts.known, 0, problem.width)
    start = next_tree = 0
    while conflicts.slack >= 0:
        unite(alive, conflicts.tiers, conflicts.tiers)
        unite(known, conflicts.unit_guards, conflicts.unit_guards)
        failed = _first_failing_unit(conflicts, start, alive, known)
        if failed >= 0:
            start = failed
            _charge(conflicts, live, True)
            continue
        next_tree = _charge_failed_tier(conflicts, live, next_tree) if thorough else -1
        if next_tree < 0:
            return


@kernel
def _first_failing_unit(conflicts: Conflicts, start: int, alive: Longs, known: Longs) -> int:
    """Go round the units from a bit on. Returns the one whose assumption empties a tier, or -1."""
    conflicts.n_steps, width, from_start = 0, len(alive), -1 << (start & 63)
    word = start >> 6
    for turn in range(width + 1):
        units = conflicts.units[word] & (from_start if turn == 0 else ~from_start if turn == width else -1)
        while units:
            if _fails(conflicts, 64 * word + lowest_bit(units), alive, known):
                return 64 * word + lowest_bit(units)
            units &= units - 1
        word = word + 1 if word + 1 < width else 0
    return -1


@kernel
def _charge_failed_tier(conflicts: Conflicts, live: Longs, first: int) -> int:
    """With all units assumed, charge for a small tier each of whose offers fails. Returns the next tree, or -1."""
    problem = conflicts.problem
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
            failed = _fails(conflicts, 64 * word + lowest_bit(offers), alive, known)
            offers &= offers - 1
        if failed:
            # The offers that the units had killed are part of the reason too.
            conflicts.n_steps = n_steps
            _blame(conflicts, t)
        if conflicts.n_involved:
            _charge(conflicts, live, failed)
        if failed:
            return t + 1
    return -1


@kernel
def _fails(conflicts: Conflicts, offer: int, alive: Longs, known: Longs) -> bool:
    """Assume an offer and every unit that follows. If a tier empties, involve the trees that are to blame."""
    problem = conflicts.problem
    trail, starts, guards, active, width = conflicts.trail, problem.starts, problem.guards, conflicts.active, len(alive)
    step, end = conflicts.n_steps, conflicts.n_steps + 1
    trail[step] = offer
    while step < end:
        opposed, killed = opposed_to(problem, trail[step]), row(conflicts.killed, step, width)
        step += 1
        conflicts.host.work += 6 + width // 2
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
                        _blame(conflicts, t)
                        return True
                    trail[end] = 64 * word + lowest_bit(left)
                    end += 1
    conflicts.n_steps = end
    return False


@kernel
def _blame(conflicts: Conflicts, t: int) -> None:
    """Involve a tree, the trees whose offers killed its own, and so on back."""
    problem = conflicts.problem
    wanted = row(conflicts.blamed, 0, problem.width)
    clear(wanted)
    for step in range(conflicts.n_steps, -1, -1):
        if step < conflicts.n_steps:
            if not overlap(wanted, row(conflicts.killed, step, problem.width)):
                continue
            t = problem.tree_at[conflicts.trail[step]]
        _involve(conflicts, t)
        wanted[problem.tree_start[t] >> 6] |= problem.tree_mask[t]
    conflicts.host.work += conflicts.n_steps * (2 + problem.width // 8)

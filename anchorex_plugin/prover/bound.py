"""An upper bound on the gain: each tree's best live offer, less what conflicts among them must cost."""

from anchorex_plugin.native.bits import lowest_bit, popcount
from anchorex_plugin.native.bitsets import clear, count_common, overlap, subtract
from anchorex_plugin.native.jit import kernel
from anchorex_plugin.native.memory import Longs, row
from anchorex_plugin.prover.conflicts import Conflicts, charge_chains, charge_pairs, set_tier
from anchorex_plugin.prover.problem import opposed_to, total_gain
from anchorex_plugin.prover.trees import HARD_GAIN

_N_STEPS = 2
_STEP_RATIO = 6
_GRADED_STEP = 0.11
"""The first step for graded gains, as a share of a typical cap."""
_MOST_UNITS = 0.75
"""As a share of the trees that have a gain."""


@kernel
def is_hopeless(conflicts: Conflicts, live: Longs) -> bool:
    """Whether the live offers provably fall short of the need."""
    problem = conflicts.problem
    conflicts.slack = total_gain(problem, live) - problem.need
    step, total, squares, n_gaining = 0, 0.0, 0.0, 0
    for t in range(problem.n_trees):
        conflicts.cap[t] = problem.best_gain[t]
        cap = conflicts.cap[t] if conflicts.cap[t] < HARD_GAIN else 0
        n_gaining += cap > 0
        step, total, squares = max(step, cap), total + cap, squares + float(cap) * cap
    # Votes take one step of their own size. The graded gains of a boosted model need far smaller ones.
    graded = squares < 0.9 * total * step
    step = int(squares / total * _GRADED_STEP) if graded else step
    for _ in range(_N_STEPS):
        conflicts.step, step = max(step, 1), step // _STEP_RATIO
        # Each conflict takes a unit and yields about a step, so with few units the slack is out of reach.
        per_unit = conflicts.step * (1.7 if graded else 0.9)
        if not 0 <= conflicts.slack <= _MOST_UNITS * n_gaining * per_unit:
            break
        finer = _set_tiers(conflicts, live)
        if count_common(row(conflicts.units, 0, problem.width), conflicts.units) * per_unit >= conflicts.slack:
            charge_pairs(conflicts, live)
            charge_chains(conflicts, live, not graded)
        if not finer:
            break
    return conflicts.slack < 0


@kernel
def _set_tiers(conflicts: Conflicts, live: Longs) -> bool:
    problem, finer = conflicts.problem, False
    for vector in (conflicts.tiers, conflicts.active, conflicts.units, conflicts.unit_guards):
        clear(row(vector, 0, problem.width))
    for t in range(problem.n_trees):
        finer |= set_tier(problem, conflicts, live, t)
    conflicts.host.work += 4 * problem.n_trees
    return finer


@kernel
def harden(conflicts: Conflicts, live: Longs) -> bool:
    """No tree can fall more than the slack below its cap. Where that leaves one offer, it must hold."""
    problem, changed = conflicts.problem, False
    for t in range(problem.n_trees):
        least, word = conflicts.cap[t] - conflicts.slack, problem.tree_start[t] >> 6
        if least <= 0 or problem.tree_mask[t] == -1:
            continue
        bits = rest = live[word] & problem.tree_mask[t]
        while rest and problem.gain[64 * word + lowest_bit(rest)] >= least:
            rest &= -1 << (problem.tie_end[64 * word + lowest_bit(rest)] & 63)
        live[word] ^= rest
        if popcount(bits ^ rest) == 1:
            opposed = opposed_to(problem, 64 * word + lowest_bit(bits))
            changed |= overlap(live, opposed)
            subtract(live, live, opposed)
        conflicts.host.work += 6
    return changed

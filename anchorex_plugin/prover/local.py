"""Local search, which finds most counterexamples long before branching would: annealing and swaps, in turns."""

from anchorex_plugin.native.bitsets import count_common
from anchorex_plugin.native.jit import kernel
from anchorex_plugin.prover.anneal import Annealing, anneal, prepare_moves
from anchorex_plugin.prover.problem import ALL_OFFERS, mask
from anchorex_plugin.prover.pull import choose_point, offers_at_point
from anchorex_plugin.prover.swaps import Swaps, held_offers, swap_offers

_SWEEPS_PER_TURN = 8
_MOST_EXTRA_TURNS = 2.0
"""Proofs on votes are dearer, so a search there takes more turns for each that was asked for."""


@kernel
def search_locally(annealing: Annealing, swaps: Swaps, n_turns: int) -> bool:
    """Success leaves the counterexample in the point."""
    problem, host = annealing.problem, annealing.host
    prepare_moves(annealing)
    offers, n_moves = mask(problem, ALL_OFFERS), annealing.first_move[problem.n_features]
    # Swaps get `share` units of work for each one of annealing, which is the weaker the more moves it has per offer.
    share = annealing.is_vote * n_moves / max(1, count_common(offers, offers))
    share *= max(share, 1)
    owed_to_swaps = share * _SWEEPS_PER_TURN * n_moves * problem.width if share > 1 else 0.0
    for turn in range(int(n_turns * (1 + annealing.is_vote * min(1 + share, _MOST_EXTRA_TURNS)))):
        start = host.work
        if owed_to_swaps > 0:
            if swap_offers(swaps) and choose_point(annealing.point, held_offers(swaps)):
                return True
            owed_to_swaps -= host.work - start
        else:
            if anneal(annealing, _SWEEPS_PER_TURN, False, turn > 0):
                return choose_point(annealing.point, offers_at_point(annealing.point))
            owed_to_swaps += share * (host.work - start)
        if host.stopped:
            break
    return False

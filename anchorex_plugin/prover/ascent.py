"""The prover's maximising mode: each point that meets the need raises it, and the proof goes on.

What was ruled out under a lower need stays ruled out, so one proof finds the greatest gain and shows that it is.
"""

from anchorex_plugin.native.bitsets import copy
from anchorex_plugin.native.jit import kernel
from anchorex_plugin.prover.anneal import Annealing
from anchorex_plugin.prover.local import search_locally
from anchorex_plugin.prover.problem import total_gain
from anchorex_plugin.prover.pull import offers_at_point, region_of
from anchorex_plugin.prover.query import NEED, current_target
from anchorex_plugin.prover.swaps import Swaps


@kernel
def raise_need(annealing: Annealing, swaps: Swaps) -> None:
    """To just above the point's gain, and then above each better one that local search finds in the same box."""
    problem, point, found = annealing.problem, annealing.point, True
    while found:
        offers = offers_at_point(point)
        region_of(point, offers)
        copy(annealing.query.best, annealing.query.region)
        step = total_gain(problem, offers) - problem.need + 1
        current_target(annealing.query)[NEED] += step
        problem.need += step
        found = problem.n_trees > 0 and not annealing.host.stopped and search_locally(annealing, swaps, 1)

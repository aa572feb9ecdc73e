"""Candidate reasons."""

from anchorex_plugin.native.jit import kernel
from anchorex_plugin.native.memory import Bytes, Floats, Ints, State, row
from anchorex_plugin.reasons.binning import MOST_BINS


class Candidates(State):
    """They are numbered, and each has room for `width` conditions."""

    width: int
    sizes: Ints
    agreeing: Floats
    disagreeing: Floats
    scores: Floats
    features: Ints
    """Per condition, as are the rest."""
    costs: Floats
    chosen: Bytes


def make_candidates(count: int, width: int) -> Candidates:
    candidates = Candidates(width=width)
    candidates.allocate(count, "sizes", "agreeing", "disagreeing", "scores")
    candidates.allocate(count * width, "features", "costs")
    candidates.allocate(count * width * MOST_BINS, "chosen")
    return candidates


@kernel
def copy_candidate(pool: Candidates, target: int, source: int, without: int) -> None:
    """`without` is the position of a condition to leave out, or -1."""
    size = 0
    for i in range(pool.sizes[source]):
        if i != without:
            old = source * pool.width + i
            put_condition(pool, target, size, pool.features[old], row(pool.chosen, old, MOST_BINS), pool.costs[old])
            size += 1
    pool.sizes[target], pool.scores[target] = size, pool.scores[source]
    pool.agreeing[target], pool.disagreeing[target] = pool.agreeing[source], pool.disagreeing[source]


@kernel
def put_condition(pool: Candidates, candidate: int, position: int, feature: int, chosen: Bytes, cost: float) -> None:
    at = candidate * pool.width + position
    pool.features[at], pool.costs[at] = feature, cost
    own = row(pool.chosen, at, MOST_BINS)
    for b in range(MOST_BINS):
        own[b] = chosen[b]


@kernel
def has_feature(pool: Candidates, candidate: int, feature: int) -> bool:
    found = False
    for i in range(pool.sizes[candidate]):
        found |= pool.features[candidate * pool.width + i] == feature
    return found

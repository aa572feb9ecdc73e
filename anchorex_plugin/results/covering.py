"""Choosing the few sets that together hold the most elements."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

# Limits on size and nodes, not on time, so that the answer is the same on any machine.
MOST_ENTRIES = 10_000
MOST_NODES = 100


def best_cover(sets: sparse.csr_array, n: int) -> tuple[list[int], list[int], bool]:
    """At most `n` rows of a 0/1 matrix, what each adds to those before it, and whether no others cover more."""
    chosen, added = _greedy(sets, n)
    reachable = min(len(np.unique(sets.indices)), np.sort(np.diff(sets.indptr))[-n:].sum())
    if sum(added) == reachable or sets.nnz > MOST_ENTRIES:
        return chosen, added, bool(sum(added) == reachable)
    found, proven = _solve(sets, n)
    order, gains = _greedy(sets[found], n)
    return (found[order].tolist(), gains, proven) if sum(gains) > sum(added) else (chosen, added, proven)


def _greedy(sets: sparse.csr_array, n: int) -> tuple[list[int], list[int]]:
    chosen: list[int] = []
    added, uncovered = [], np.ones(sets.shape[1], np.int64)
    while len(chosen) < n and (gains := sets @ uncovered).any():
        best = int(gains.argmax())
        chosen.append(best)
        added.append(int(gains[best]))
        uncovered[sets.indices[sets.indptr[best] : sets.indptr[best + 1]]] = 0
    return chosen, added


def _solve(sets: sparse.csr_array, n: int) -> tuple[np.ndarray, bool]:
    """One variable per set, then one per element, which counts only if a chosen set holds it."""
    from scipy.optimize import milp

    sets = sets[:, np.unique(sets.indices)]
    n_sets, n_elements = sets.shape
    is_set = np.repeat([1.0, 0.0], sets.shape)
    held = sparse.hstack([-sets.T, sparse.eye_array(n_elements)])
    result = milp(
        is_set - 1,
        integrality=np.ones(n_sets + n_elements),
        bounds=(0, 1),
        constraints=[(held, -np.inf, 0), (is_set, 0, n)],
        options={"node_limit": MOST_NODES, "mip_rel_gap": 0},
    )
    return np.flatnonzero([] if result.x is None else result.x[:n_sets] > 0.5), bool(result.success)


class OrderedCover(NamedTuple):
    """Sets in order. An element is judged by the first that holds it."""

    order: tuple[int, ...]
    added: tuple[int, ...]
    agreeing: tuple[int, ...]


def best_list(covered: np.ndarray, agreeing: np.ndarray, n: int, goal: float) -> OrderedCover:
    """At most `n` bitsets that hold many elements, a share `goal` of them agreeing with the set that judges them."""

    def merit(found: OrderedCover) -> tuple[float, int]:
        # The goal must hold on new rows too, so ask for a standard error more.
        total, right = sum(found.added), sum(found.agreeing)
        cautious = (right - np.sqrt(right * (total - right) / total)) / total if total else 0.0
        return min(cautious, goal), right

    # A weak set can pay in a list whose others are precise, so try lighter penalties than the goal's own.
    grown = [list(_grow(covered, agreeing, n, penalty)) for penalty in (1, 2, 3, 5, 8, 16, 64)]
    tallies = [[_tally(covered, agreeing, order) for order in orders] for orders in grown]
    # A list that stopped early counts if it meets the goal, so that a larger `n` never does worse.
    lists = [own[-1] for own in tallies] + [found for own in tallies for found in own if merit(found)[0] == goal]
    return _tally(covered, agreeing, _widest_first(covered, agreeing, list(max(lists, key=merit).order)))


def _grow(covered: np.ndarray, agreeing: np.ndarray, n: int, penalty: int) -> Iterator[list[int]]:
    """Greedily add a set at the end, for the elements that are left, or at the front, to overrule the others."""
    order: list[int] = []
    yield order
    judged, right = np.zeros((2, covered.shape[1]), np.uint64)
    alone = (1 + penalty) * _count(agreeing) - penalty * _count(covered)
    while len(order) < n:
        charged = alone + penalty * _count(covered & judged)
        gains = charged - (1 + penalty) * np.array([_count(agreeing & judged), _count(covered & right)])
        if gains.max() <= 0:
            break
        in_front, best = divmod(int(gains.argmax()), len(covered))
        order = [best, *order] if in_front else [*order, best]
        taken = covered[best] if in_front else covered[best] & ~judged
        judged, right = judged | taken, right & ~taken | agreeing[best] & taken
        yield order


def _widest_first(covered: np.ndarray, agreeing: np.ndarray, order: list[int]) -> list[int]:
    """The sets by what they add, except that one stays ahead of those that it corrects."""
    left, ordered, free = list(dict.fromkeys(order)), [], ~np.zeros(covered.shape[1], np.uint64)
    while left:
        right, wrong = agreeing[left] & free, covered[left] & ~agreeing[left]
        ready = np.r_[True, ~(np.bitwise_or.accumulate(right)[:-1] & wrong[1:]).any(axis=1)]
        ordered.append(left.pop(int(np.where(ready, _count(covered[left] & free), -1).argmax())))
        free &= ~covered[ordered[-1]]
    return ordered


def _tally(covered: np.ndarray, agreeing: np.ndarray, order: list[int]) -> OrderedCover:
    entries, free = [], ~np.zeros(covered.shape[1], np.uint64)
    for i in order:
        if added := int(_count(covered[i] & free)):
            entries.append((i, added, int(_count(agreeing[i] & free))))
        free &= ~covered[i]
    return OrderedCover(*(tuple(entry[k] for entry in entries) for k in range(3)))


def _count(bits: np.ndarray) -> np.ndarray:
    return np.bitwise_count(bits).sum(axis=-1, dtype=np.int64)

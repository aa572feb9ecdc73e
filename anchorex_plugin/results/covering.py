"""Maximum coverage: the few sets that together hold the most elements."""

from __future__ import annotations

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

"""The references as seen from one row: friends carry its label, and foes do not."""

import numpy as np

from anchorex_plugin.native.bitsets import sort_by_key
from anchorex_plugin.native.host import spend
from anchorex_plugin.native.jit import kernel, small_kernel
from anchorex_plugin.native.memory import Bytes, Floats, Ints, Longs, row
from anchorex_plugin.prover.grid import has_cell, unordered_slot
from anchorex_plugin.search.kernels.context import SearchContext

FOE, FRIEND, CONFLICT, ANCHOR, IGNORED = range(5)


class References(SearchContext):
    cells: Ints
    """References by features."""
    labels: Ints
    role: Bytes
    n_friends: int
    foes: Ints
    n_foes: int
    watched: Ints
    """Per foe, a slot and a value that it needs and the last box lacked."""
    ranked: Ints
    """The constrained features, the most important first."""
    key: Longs

    def __init__(self, context: SearchContext, cells: np.ndarray, labels: np.ndarray) -> None:
        super().__init__(context, cells=cells, labels=labels, role=np.zeros(len(labels), np.int8))
        self.allocate(2 * len(labels) + 2, "foes", "watched")
        self.allocate(self.grid.n_features, "ranked", "key")


@small_kernel
def cells_of(references: References, reference: int) -> Ints:
    return row(references.cells, reference, references.grid.n_features)


@small_kernel
def _feature_outside(references: References, box: Ints, cells: Ints) -> int:
    f = 0
    while f < len(cells) and has_cell(references.grid, box, f, cells[f]):
        f += 1
    return f if f < len(cells) else -1


@small_kernel
def _watch(references: References, i: int, box: Ints, f: int) -> None:
    """Note what a box lacks, on one feature, to hold foe `i`."""
    grid, cell = references.grid, cells_of(references, references.foes[i])[f]
    n = grid.n_ordered[f]
    if cell >= n:
        slot, value = unordered_slot(grid, f, cell), 1
    else:
        slot, value = (2 * f, n - cell) if box[2 * f] < n - cell else (2 * f + 1, cell + 1)
    references.watched[2 * i], references.watched[2 * i + 1] = slot, value


@kernel
def sort_references(references: References) -> None:
    """Give each its role. Set aside the foes in the inner box, which no rule can exclude."""
    references.n_foes = references.n_friends = 0
    for reference in range(len(references.labels)):
        if references.role[reference] == IGNORED:
            continue
        if references.labels[reference] == references.query.label:
            references.role[reference] = FRIEND
            references.n_friends += 1
            continue
        f = _feature_outside(references, references.inner, cells_of(references, reference))
        references.role[reference] = CONFLICT if f < 0 else FOE
        if f >= 0:
            references.foes[references.n_foes] = reference
            _watch(references, references.n_foes, references.inner, f)
            references.n_foes += 1


@kernel
def nearest_foe(references: References, box: Ints, start: int, end: int) -> int:
    """Of a span of the foes, the one in a box that leaves the inner box on the fewest features, or -1."""
    grid, watched, nearest, least, work = references.grid, references.watched, -1, 1 << 30, (end - start) // 2
    for i in range(start, end):
        if box[watched[2 * i]] < watched[2 * i + 1]:
            continue
        cells = cells_of(references, references.foes[i])
        f = _feature_outside(references, box, cells)
        work += 20 + (f if f >= 0 else 2 * len(cells))
        if f >= 0:
            _watch(references, i, box, f)
            continue
        distance = 0
        for f in range(len(cells)):
            distance += not has_cell(grid, references.inner, f, cells[f])
        if distance < least:
            nearest, least = references.foes[i], distance
    spend(references.host, work)
    return nearest


@kernel
def rank_features(references: References, box: Ints, base_price: Floats) -> int:
    """List the features that a box constrains: by the foes that each excludes, then by the tests it closes."""
    grid, outer, key, ranked = references.grid, references.outer, references.key, references.ranked
    for f in range(grid.n_features):
        key[f] = 0
    for slot in range(grid.n_slots):
        if box[slot] < outer[slot]:
            first = grid.first_value[slot]
            key[grid.slot_feature[slot]] -= 1 + int(base_price[first + outer[slot]] - base_price[first + box[slot]])
    count = 0
    for f in range(grid.n_features):
        if key[f] < 0:
            key[count], ranked[count] = key[f], f
            count += 1
    for i in range(references.n_foes):
        cells = cells_of(references, references.foes[i])
        for j in range(count):
            key[j] -= (not has_cell(grid, box, ranked[j], cells[ranked[j]])) << 41
    sort_by_key(key, ranked, 0, count)
    return count


@kernel
def mark_anchors(references: References, box: Ints) -> None:
    for reference in range(len(references.labels)):
        if references.role[reference] == FRIEND:
            inside = _feature_outside(references, box, cells_of(references, reference)) < 0
            references.role[reference] = ANCHOR if inside else FRIEND

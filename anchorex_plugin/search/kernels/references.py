"""The references as seen from one row: friends carry its label, and foes do not."""

import numpy as np

from anchorex_plugin.native.bitsets import sort_by_key
from anchorex_plugin.native.host import spend
from anchorex_plugin.native.jit import kernel, small_kernel
from anchorex_plugin.native.memory import Bytes, Floats, Ints, Longs, row
from anchorex_plugin.prover.grid import has_cell
from anchorex_plugin.search.kernels.context import SearchContext

FOE, FRIEND, CONFLICT, ANCHOR, IGNORED = range(5)


class References(SearchContext):
    cells: Ints
    """References by features."""
    labels: Ints
    role: Bytes
    foes: Ints
    n_foes: int
    foe_watch: Ints
    """Per foe, the feature on which the last box excluded it."""
    ranked: Ints
    """The constrained features, the most important first."""
    key: Longs

    def __init__(self, context: SearchContext, cells: np.ndarray, labels: np.ndarray) -> None:
        super().__init__(context, cells=cells, labels=labels, role=np.zeros(len(labels), np.int8))
        self.allocate(len(labels) + 1, "foes", "foe_watch")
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


@kernel
def sort_references(references: References) -> None:
    """Give each its role. Set aside the foes in the inner box, which no rule can exclude."""
    references.n_foes = 0
    for reference in range(len(references.labels)):
        if references.role[reference] == IGNORED:
            continue
        references.role[reference] = FRIEND
        if references.labels[reference] != references.query.label:
            f = _feature_outside(references, references.inner, cells_of(references, reference))
            references.role[reference] = CONFLICT if f < 0 else FOE
            references.foes[references.n_foes], references.foe_watch[references.n_foes] = reference, f
            references.n_foes += f >= 0


@kernel
def nearest_foe(references: References, box: Ints) -> int:
    """The foe in a box that leaves the inner box on the fewest features, or -1."""
    grid, nearest, least, work = references.grid, -1, 1 << 30, 2 * references.n_foes
    for i in range(references.n_foes):
        cells, watched = cells_of(references, references.foes[i]), references.foe_watch[i]
        if not has_cell(grid, box, watched, cells[watched]):
            continue
        f = _feature_outside(references, box, cells)
        work += 10 + (f if f >= 0 else 2 * len(cells))
        if f >= 0:
            references.foe_watch[i] = f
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
            for i in range(references.n_foes):
                key[count] -= (not has_cell(grid, box, f, cells_of(references, references.foes[i])[f])) << 41
            count += 1
    sort_by_key(key, ranked, 0, count)
    return count


@kernel
def mark_anchors(references: References, box: Ints) -> None:
    for reference in range(len(references.labels)):
        if references.role[reference] == FRIEND:
            inside = _feature_outside(references, box, cells_of(references, reference)) < 0
            references.role[reference] = ANCHOR if inside else FRIEND

"""The references as seen from one row: friends carry its label, and foes do not."""

from anchorex_plugin.native.bitsets import sort_by_key
from anchorex_plugin.native.host import spend
from anchorex_plugin.native.jit import kernel, small_kernel
from anchorex_plugin.native.memory import Ints, row
from anchorex_plugin.search.space import has_cell
from anchorex_plugin.search.state import Search

FOE, FRIEND, CONFLICT, ANCHOR = range(4)


@small_kernel
def cells_of(search: Search, reference: int) -> Ints:
    return row(search.cells, reference, search.space.n_features)


@small_kernel
def _feature_outside(search: Search, box: Ints, cells: Ints) -> int:
    f = 0
    while f < len(cells) and has_cell(search.space, box, f, cells[f]):
        f += 1
    return f if f < len(cells) else -1


@kernel
def sort_references(search: Search) -> None:
    """Set aside the foes in the row's own cell, which no rule can exclude."""
    search.n_foes = 0
    for reference in range(len(search.labels)):
        search.role[reference] = FRIEND
        if search.labels[reference] != search.query.label:
            f = _feature_outside(search, search.floor, cells_of(search, reference))
            search.role[reference] = CONFLICT if f < 0 else FOE
            search.foes[search.n_foes], search.foe_watch[search.n_foes] = reference, f
            search.n_foes += f >= 0


@kernel
def nearest_foe(search: Search, box: Ints) -> int:
    """The foe in a box that leaves the floor on the fewest features, or -1."""
    space, nearest, least, work = search.space, -1, 1 << 30, 2 * search.n_foes
    for i in range(search.n_foes):
        cells, watched = cells_of(search, search.foes[i]), search.foe_watch[i]
        if not has_cell(space, box, watched, cells[watched]):
            continue
        f = _feature_outside(search, box, cells)
        work += 10 + (f if f >= 0 else 2 * len(cells))
        if f >= 0:
            search.foe_watch[i] = f
            continue
        distance = 0
        for f in range(len(cells)):
            distance += not has_cell(space, search.floor, f, cells[f])
        if distance < least:
            nearest, least = search.foes[i], distance
    spend(search.host, work)
    return nearest


@kernel
def rank_features(search: Search) -> int:
    """List the features that the proven box constrains: by the foes that each excludes, then by the tests it closes."""
    space, box, outer, key, ranked = search.space, search.box, search.outer, search.members.key, search.ranked
    for f in range(space.n_features):
        key[f] = 0
    for slot in range(space.n_slots):
        if box[slot] < outer[slot]:
            toll = search.toll[space.first_value[slot] + outer[slot]] - search.toll[space.first_value[slot] + box[slot]]
            key[space.slot_feature[slot]] -= 1 + int(toll)
    count = 0
    for f in range(space.n_features):
        if key[f] < 0:
            key[count], ranked[count] = key[f], f
            for i in range(search.n_foes):
                key[count] -= (not has_cell(space, box, f, cells_of(search, search.foes[i])[f])) << 41
            count += 1
    sort_by_key(key, ranked, 0, count)
    return count


@kernel
def mark_anchors(search: Search) -> None:
    for reference in range(len(search.labels)):
        if search.labels[reference] == search.query.label:
            inside = _feature_outside(search, search.box, cells_of(search, reference)) < 0
            search.role[reference] = ANCHOR if inside else FRIEND

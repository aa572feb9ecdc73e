"""Listing what a box may take in. The same two searches then serve anchors, short rules and minimal ones."""

from anchorex_plugin.search.native.host import reserve, spend
from anchorex_plugin.search.native.jit import kernel, small_kernel
from anchorex_plugin.search.native.memory import Ints, address_of
from anchorex_plugin.search.references import cells_of
from anchorex_plugin.search.space import unordered_slot
from anchorex_plugin.search.state import Members, Search

FRIENDS, FEATURES, BOUNDS = range(3)
UNTRIED, DECIDED = range(2)


@kernel
def list_members(search: Search, kind: int) -> None:
    """The friends; the features, each set free; or the proven box's bounds, levels and missing values, one by one."""
    space, members, outer, box = search.space, search.members, search.outer, search.box
    members.count = 0
    _open_member(search)
    if kind == FRIENDS:
        for reference in range(len(search.labels)):
            if search.labels[reference] == search.query.label:
                _add_cells(search, cells_of(search, reference))
                _close_member(search)
    elif kind == FEATURES:
        for f in range(space.n_features):
            for side in range(2 * f, 2 * f + 2):
                _add_entry(search, side, outer[side])
            for slot in range(space.first_loose[f], space.first_loose[f + 1]):
                _add_entry(search, slot, outer[slot])
            _close_member(search)
    else:
        for slot in range(space.n_slots):
            if box[slot] < outer[slot]:
                _add_entry(search, slot, outer[slot])
                if slot < 2 * space.n_features and box[slot] == 0:
                    # An empty interval lies between two bounds; without one, the other leaves the outermost cell.
                    _add_entry(search, slot ^ 1, 1)
                _close_member(search)
    search.best = count_inside(members, box)
    search.selection.width = 0
    spend(search.host, 4 * members.first_entry[members.count] + 20 * members.count)


@small_kernel
def _open_member(search: Search) -> None:
    members = search.members
    end = members.first_entry[members.count + 1] = members.first_entry[members.count]
    members.status[members.count] = UNTRIED
    reserve(search.host, address_of(members.entries), len(members.entries), 2 * (end + search.space.n_slots))


@kernel
def _close_member(search: Search) -> None:
    search.members.count += 1
    _open_member(search)


@small_kernel
def _add_entry(search: Search, slot: int, value: int) -> None:
    members = search.members
    end = members.first_entry[members.count + 1]
    members.entries[2 * end], members.entries[2 * end + 1] = slot, value
    members.first_entry[members.count + 1] = end + (value > search.floor[slot])


@kernel
def _add_cells(search: Search, cells: Ints) -> None:
    space, origin = search.space, search.query.origin
    for f in range(len(cells)):
        if cells[f] == origin[f]:
            continue
        if cells[f] >= space.n_ordered[f]:
            _add_entry(search, unordered_slot(space, f, cells[f]), 1)
        else:
            _add_entry(search, 2 * f, space.n_ordered[f] - cells[f])
            _add_entry(search, 2 * f + 1, cells[f] + 1)


@small_kernel
def is_inside(members: Members, member: int, box: Ints) -> bool:
    entry, end = members.first_entry[member], members.first_entry[member + 1]
    while entry < end and box[members.entries[2 * entry]] >= members.entries[2 * entry + 1]:
        entry += 1
    return entry == end


@kernel
def count_inside(members: Members, box: Ints) -> int:
    count = 0
    for member in range(members.count):
        count += is_inside(members, member, box)
    return count


@kernel
def take_in(members: Members, member: int, box: Ints) -> None:
    for entry in range(members.first_entry[member], members.first_entry[member + 1]):
        slot = members.entries[2 * entry]
        box[slot] = max(box[slot], members.entries[2 * entry + 1])

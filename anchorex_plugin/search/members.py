"""Listing what a box may take in. The same two searches then serve anchors, short rules and minimal ones."""

from anchorex_plugin.native.bitsets import copy, has_bit, next_random, sort_by_key
from anchorex_plugin.native.host import reserve, spend
from anchorex_plugin.native.jit import kernel, small_kernel
from anchorex_plugin.native.memory import Ints, Longs, address_of
from anchorex_plugin.search.nogoods import next_hit
from anchorex_plugin.search.references import cells_of
from anchorex_plugin.search.space import unordered_slot
from anchorex_plugin.search.state import Members, Search

FRIENDS, FEATURES, BOUNDS, SIDES = range(4)
"""References; features to set free; bounds, levels and missing values to let go; bounds to push outward."""


@kernel
def list_members(search: Search) -> None:
    """List the members of the search's kind, and make the proven box the hope."""
    space, members, outer, box = search.space, search.members, search.outer, search.box
    members.count, kind = 0, search.kind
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
        for slot in range(space.n_slots if kind == BOUNDS else 2 * space.n_features):
            if box[slot] < outer[slot] and (kind == BOUNDS or box[slot] > 0):
                _add_entry(search, slot, outer[slot])
                if slot < 2 * space.n_features and box[slot] == 0:
                    # An empty interval lies between two bounds; without one, the other leaves the outermost cell.
                    _add_entry(search, slot ^ 1, 1)
                _close_member(search)
    search.best = search.hoped = count_inside(members, box)
    copy(search.hope, box)
    copy(search.query.home, search.floor)
    for word in range(members.count // 64 + 1):
        search.selection.scratch[word] = -1
    rate_reaches(search, search.selection.scratch)
    search.selection.width = 0
    spend(search.host, 4 * members.first_entry[members.count] + 20 * members.count)


@kernel
def rate_reaches(search: Search, live: Longs) -> None:
    """The appeal of a slot's value is the number of members that need it."""
    members, appeal, first_value = search.members, search.query.appeal, search.space.first_value
    for i in range(len(appeal)):
        appeal[i] = 0
    work, search.query.most_appeal = len(appeal), 0
    for member in range(members.count):
        if not has_bit(live, member):
            continue
        search.query.most_appeal += 1
        for entry in range(members.first_entry[member], members.first_entry[member + 1]):
            appeal[first_value[members.entries[2 * entry]] + members.entries[2 * entry + 1]] += 1
            work += 1
    for slot in range(2 * search.space.n_features):
        for i in range(first_value[slot + 1] - 2, first_value[slot] - 1, -1):
            appeal[i] += appeal[i + 1]
    spend(search.host, work)


@small_kernel
def _open_member(search: Search) -> None:
    members = search.members
    end = members.first_entry[members.count + 1] = members.first_entry[members.count]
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


@kernel
def take_in_unless_hit(search: Search, member: int) -> bool:
    """Add a member to the trial, unless a nogood is against it."""
    members, trial, before = search.members, search.trial, search.query.box
    for entry in range(members.first_entry[member], members.first_entry[member + 1]):
        before[members.entries[2 * entry]] = trial[members.entries[2 * entry]]
    take_in(members, member, trial)
    spend(search.host, 20)
    if next_hit(search, trial, 0) < 0:
        return True
    for entry in range(members.first_entry[member], members.first_entry[member + 1]):
        trial[members.entries[2 * entry]] = before[members.entries[2 * entry]]
    return False


@kernel
def rank_members(search: Search, box: Ints, n_listed: int, noise: float) -> int:
    """Keep the listed members that a box lacks, ordered by the price of taking each in."""
    members, price, first_value, n_left, work = search.members, search.price, search.space.first_value, 0, 0
    for i in range(n_listed):
        member = members.order[i]
        if member < 0 or is_inside(members, member, box):
            continue
        cost = 0.0
        for entry in range(members.first_entry[member], members.first_entry[member + 1]):
            slot, value = members.entries[2 * entry], members.entries[2 * entry + 1]
            cost += price[first_value[slot] + max(value, box[slot])] - price[first_value[slot] + box[slot]]
        search.random, share = next_random(search.random)
        cost *= 1 + noise * share
        members.order[n_left], members.key[n_left] = member, int(cost)
        n_left += 1
        work += 30 + 2 * (members.first_entry[member + 1] - members.first_entry[member])
    sort_by_key(members.key, members.order, 0, n_left)
    spend(search.host, work)
    return n_left

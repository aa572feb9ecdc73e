"""Listing what a box may take in. The same two searches then serve anchors, short rules and minimal ones."""

from anchorex_plugin.native.bits import lowest_bit
from anchorex_plugin.native.bitsets import copy, count_common, next_random, sort_by_key
from anchorex_plugin.native.host import reserve, spend
from anchorex_plugin.native.jit import kernel, small_kernel
from anchorex_plugin.native.memory import Ints, Longs, address_of
from anchorex_plugin.prover.grid import unordered_slot
from anchorex_plugin.search.kernels.context import SearchContext
from anchorex_plugin.search.kernels.nogoods import Nogoods, next_hit
from anchorex_plugin.search.kernels.prices import Prices
from anchorex_plugin.search.kernels.references import FRIEND, References, cells_of

FRIENDS, FEATURES, BOUNDS, SIDES = range(4)
"""References; features to set free; bounds, levels and missing values to let go; bounds to push outward."""
_MOST_RATED = 256


class Members(SearchContext):
    """The things that a box may take in: references, whole features, or single bounds to drop."""

    references: References
    nogoods: Nogoods
    prices: Prices
    kind: int
    count: int
    most_friends: int
    n_unlisted: int
    """The friends that a box might take in, beyond the sample that is listed."""
    first_entry: Ints
    entries: Ints
    """Pairs of a slot and the value that it must reach, beyond the inner box."""
    order: Ints
    key: Longs
    random: int

    def __init__(self, context: SearchContext, references: References, prices: Prices) -> None:
        super().__init__(context, references=references, nogoods=prices.nogoods, prices=prices)
        most = max(len(references.labels), self.grid.n_slots) + 2
        self.allocate(most, "first_entry", "order", "key", "entries")


@kernel
def list_members(members: Members, box: Ints) -> None:
    """List those of the current kind. Bounds and sides are those of a box."""
    grid, outer = members.grid, members.outer
    members.count, members.n_unlisted, kind = 0, 0, members.kind
    _open_member(members)
    if kind == FRIENDS:
        _list_friends(members)
    elif kind == FEATURES:
        for f in range(grid.n_features):
            for side in range(2 * f, 2 * f + 2):
                _add_entry(members, side, outer[side])
            for slot in range(grid.first_loose[f], grid.first_loose[f + 1]):
                _add_entry(members, slot, outer[slot])
            _close_member(members)
    else:
        for slot in range(grid.n_slots if kind == BOUNDS else 2 * grid.n_features):
            if box[slot] < outer[slot] and (kind == BOUNDS or box[slot] > 0):
                _add_entry(members, slot, outer[slot])
                if slot < 2 * grid.n_features and box[slot] == 0:
                    # An empty interval lies between two bounds; without one, the other leaves the outermost cell.
                    _add_entry(members, slot ^ 1, grid.n_ordered[slot >> 1] + 1 - outer[slot])
                _close_member(members)
    spend(members.host, 4 * members.first_entry[members.count] + 20 * members.count)


@kernel
def _list_friends(members: Members) -> None:
    """All of them if there is room. Otherwise an even sample of those that no nogood is against."""
    references, hull = members.references, members.query.box
    members.n_unlisted, is_sample = references.n_friends, references.n_friends > members.most_friends
    stride = references.n_friends // members.most_friends + 1 if is_sample else 1
    for start in range(stride):
        for reference in range(start, len(references.role), stride):
            if references.role[reference] != FRIEND:
                continue
            if members.count == members.most_friends or (members.host.stopped and is_sample):
                return
            members.n_unlisted -= 1
            _add_cells(members, cells_of(references, reference))
            if is_sample and members.nogoods.count:
                copy(hull, members.inner)
                take_in(members, members.count, hull)
                spend(members.host, 30 + 5 * members.grid.n_features)
                if next_hit(members.nogoods, hull, 0) >= 0:
                    _open_member(members)
                    continue
            _close_member(members)


@kernel
def rate_reaches(members: Members, live: Longs, n_spare: int) -> None:
    """The demand of a slot's value is the number of live members that need it, in a sample of them.

    A box that can spare only so many members cannot avoid a value with more demand.
    """
    demand, first_value = members.query.demand, members.grid.first_value
    for i in range(len(demand)):
        demand[i] = 0
    work, stride, wait = len(demand), count_common(live, live) // _MOST_RATED, 0
    for word in range((members.count + 63) >> 6):
        bits = live[word]
        while bits:
            member = 64 * word + lowest_bit(bits)
            bits &= bits - 1
            wait -= 1
            if wait >= 0:
                continue
            wait = stride
            for entry in range(members.first_entry[member], members.first_entry[member + 1]):
                demand[first_value[members.entries[2 * entry]] + members.entries[2 * entry + 1]] += 1
                work += 1
    members.query.ample_demand = 1 + n_spare // (stride + 1)
    for slot in range(2 * members.grid.n_features):
        for i in range(first_value[slot + 1] - 2, first_value[slot] - 1, -1):
            demand[i] += demand[i + 1]
    spend(members.host, work)


@small_kernel
def _open_member(members: Members) -> None:
    end = members.first_entry[members.count + 1] = members.first_entry[members.count]
    reserve(members.host, address_of(members.entries), len(members.entries), 2 * (end + members.grid.n_slots))


@kernel
def _close_member(members: Members) -> None:
    members.count += 1
    _open_member(members)


@small_kernel
def _add_entry(members: Members, slot: int, value: int) -> None:
    end = members.first_entry[members.count + 1]
    members.entries[2 * end], members.entries[2 * end + 1] = slot, value
    members.first_entry[members.count + 1] = end + (value > members.inner[slot])


@kernel
def _add_cells(members: Members, cells: Ints) -> None:
    grid, origin = members.grid, members.query.origin
    for f in range(len(cells)):
        if cells[f] == origin[f]:
            continue
        if cells[f] >= grid.n_ordered[f]:
            _add_entry(members, unordered_slot(grid, f, cells[f]), 1)
        else:
            _add_entry(members, 2 * f, grid.n_ordered[f] - cells[f])
            _add_entry(members, 2 * f + 1, cells[f] + 1)


@small_kernel
def is_inside(members: Members, member: int, box: Ints) -> bool:
    entry, end = members.first_entry[member], members.first_entry[member + 1]
    while entry < end and box[members.entries[2 * entry]] >= members.entries[2 * entry + 1]:
        entry += 1
    return entry == end


@small_kernel
def value_of(members: Members, member: int, slot: int) -> int:
    """What a member needs of a slot for which it has an entry."""
    entry = members.first_entry[member]
    while members.entries[2 * entry] != slot:
        entry += 1
    return members.entries[2 * entry + 1]


@kernel
def count_inside(members: Members, box: Ints) -> int:
    count = 0
    for member in range(members.count):
        count += is_inside(members, member, box)
    members.host.work += 6 * members.count
    return count


@kernel
def take_in(members: Members, member: int, box: Ints) -> None:
    for entry in range(members.first_entry[member], members.first_entry[member + 1]):
        slot = members.entries[2 * entry]
        box[slot] = max(box[slot], members.entries[2 * entry + 1])


@kernel
def take_in_unless_hit(members: Members, member: int, trial: Ints) -> bool:
    """Add a member to a trial box, unless a nogood is against it."""
    before = members.query.box
    for entry in range(members.first_entry[member], members.first_entry[member + 1]):
        before[members.entries[2 * entry]] = trial[members.entries[2 * entry]]
    take_in(members, member, trial)
    spend(members.host, 20)
    if next_hit(members.nogoods, trial, 0) < 0:
        return True
    for entry in range(members.first_entry[member], members.first_entry[member + 1]):
        trial[members.entries[2 * entry]] = before[members.entries[2 * entry]]
    return False


@kernel
def rank_members(members: Members, box: Ints, n_listed: int, noise: float) -> int:
    """Keep the listed members that a box lacks, ordered by the price of taking each in."""
    price, first_value, n_left, work = members.prices.current, members.grid.first_value, 0, 0
    for i in range(n_listed):
        member = members.order[i]
        if member < 0 or is_inside(members, member, box):
            continue
        cost = 0.0
        for entry in range(members.first_entry[member], members.first_entry[member + 1]):
            slot, value = members.entries[2 * entry], members.entries[2 * entry + 1]
            cost += price[first_value[slot] + max(value, box[slot])] - price[first_value[slot] + box[slot]]
        members.random, share = next_random(members.random)
        cost *= 1 + noise * share
        members.order[n_left], members.key[n_left] = member, int(cost)
        n_left += 1
        work += 30 + 2 * (members.first_entry[member + 1] - members.first_entry[member])
    sort_by_key(members.key, members.order, 0, n_left)
    spend(members.host, work)
    return n_left

"""Nogoods in terms of members: each item becomes the bitset of the members that reach it."""

from anchorex_plugin.native.bits import lowest_bit
from anchorex_plugin.native.bitsets import add_bit, clear, copy, count_common, has_bit, within, words_for
from anchorex_plugin.native.host import FIRST_SIZE, reserve, spend
from anchorex_plugin.native.jit import kernel, small_kernel
from anchorex_plugin.native.memory import Ints, Longs, address_of, row
from anchorex_plugin.search.kernels.context import SearchContext
from anchorex_plugin.search.kernels.members import Members, take_in, value_of
from anchorex_plugin.search.kernels.nogoods import Nogoods, reaches
from anchorex_plugin.search.kernels.trial import Search

FEATURE, NEXT, SIZE = range(3)
ITEM_FIELDS = 3
STAMP, EASE = range(2)
FIRST_ACTIVE, N_FORCED, BRANCH_ITEM = range(3)
FRAME_FIELDS = 3
_MANY_LIVE = 8


class Selection(SearchContext):
    """Branch and bound over bitsets of members. It can be paused and resumed."""

    search: Search
    members: Members
    nogoods: Nogoods
    first_by_value: Ints
    by_value: Ints
    """The members of all entries, in the order of slots and values."""
    width: int
    depth: int
    has_backtracked: int
    """The first dive is over. It tends to end in a far better box than greedy growth does."""
    to_beat: int
    """The count that has been pruned against. If the hope falls below it, the search starts over."""
    live: Longs
    """A row per depth."""
    frames: Ints
    """Per depth, where its active nogoods start, how many items are forced, and the item branched on."""
    forced: Ints
    last_forced: Ints
    """Per feature, the head of a list of positions in `forced`, which `earlier` links."""
    earlier: Ints
    n_seen: int
    """How many of the nogoods have been loaded, or passed over as known in advance."""
    n_loaded: int
    active: Ints
    first_ref: Ints
    refs: Ints
    """The items of each loaded nogood."""
    n_items: int
    item_bits: Longs
    """Per item, the members that reach it."""
    items: Longs
    ratings: Longs
    """Per item, its ease and the scan in which that was found."""
    last_item: Ints
    """Per slot, the head of a list of items."""
    stamp: int
    scratch: Longs
    nodes: int

    def __init__(self, context: SearchContext, search: Search) -> None:
        super().__init__(context, search=search, members=search.members, nogoods=search.nogoods)
        self.allocate(FIRST_SIZE, "frames", "forced", "active", "first_ref", "refs", "item_bits", "items")
        self.allocate(FIRST_SIZE, "by_value", "ratings", "earlier")
        self.allocate(self.grid.first_value[-1] + 2, "first_by_value")
        self.allocate(len(self.members.order) // 32 + 16, "live", "scratch")
        self.allocate(self.grid.n_slots + 2, "last_item", "last_forced")


@small_kernel
def bits_of(selection: Selection, item: int) -> Longs:
    return row(selection.item_bits, item, selection.width)


@small_kernel
def fields_of(selection: Selection, item: int) -> Longs:
    return row(selection.items, item, ITEM_FIELDS)


@kernel
def start_selection(selection: Selection) -> None:
    """Index the members by slot and value."""
    members, host, first_value = selection.members, selection.host, selection.grid.first_value
    n_entries, first, entries = members.first_entry[members.count], selection.first_by_value, members.entries
    reserve(host, address_of(selection.by_value), len(selection.by_value), n_entries)
    for slot in range(selection.grid.n_slots):
        selection.last_item[slot] = -1
    for i in range(len(first)):
        first[i] = 0
    for entry in range(n_entries):
        first[first_value[entries[2 * entry]] + entries[2 * entry + 1] + 2] += 1
    for i in range(1, len(first)):
        first[i] += first[i - 1]
    selection.width = words_for(members.count)
    for member in range(members.count):
        for entry in range(members.first_entry[member], members.first_entry[member + 1]):
            at = first_value[entries[2 * entry]] + entries[2 * entry + 1] + 1
            selection.by_value[first[at]] = member
            first[at] += 1
    selection.n_loaded = selection.n_items = selection.has_backtracked = 0
    selection.to_beat = members.count + 1
    selection.n_seen = selection.nogoods.n_known
    spend(host, 3 * n_entries + len(first))


@small_kernel
def reaching(selection: Selection, slot: int, value: int) -> tuple[int, int]:
    """The span of `by_value` with the members that need at least this value of a slot."""
    first_value = selection.grid.first_value
    return selection.first_by_value[first_value[slot] + value], selection.first_by_value[first_value[slot + 1]]


@kernel
def find_hull(selection: Selection, live: Longs, hull: Ints) -> None:
    """Member by member if few are live. Otherwise each slot's furthest live member soon turns up in the index."""
    members, n_live = selection.members, count_common(live, live)
    copy(hull, selection.inner)
    if n_live * _MANY_LIVE < members.count:
        for word in range(len(live)):
            bits = live[word]
            while bits:
                take_in(members, 64 * word + lowest_bit(bits), hull)
                bits &= bits - 1
        spend(selection.host, 30 * n_live)
        return
    for slot in range(len(hull)):
        start, end = reaching(selection, slot, 0)
        at = end - 1
        while at >= start and not has_bit(live, selection.by_value[at]):
            at -= 1
        if at >= start:
            hull[slot] = value_of(members, selection.by_value[at], slot)
        selection.host.work += 20 + (end - at) // 2


@kernel
def load_nogood(selection: Selection, nogood: int) -> None:
    """Make a nogood active at every depth. Items that the inner box reaches are left out."""
    nogoods, host = selection.nogoods, selection.host
    first, end = nogoods.first_item[nogood], nogoods.first_item[nogood + 1]
    n_refs = selection.first_ref[selection.n_loaded]
    reserve(host, address_of(selection.active), len(selection.active), selection.n_loaded + 1)
    reserve(host, address_of(selection.first_ref), len(selection.first_ref), selection.n_loaded + 2)
    reserve(host, address_of(selection.refs), len(selection.refs), n_refs + end - first)
    for item in range(first, end):
        if not reaches(nogoods, selection.inner, item):
            selection.refs[n_refs] = intern(selection, item)
            n_refs += 1
    selection.active[selection.n_loaded] = selection.n_loaded
    selection.n_loaded += 1
    selection.first_ref[selection.n_loaded] = n_refs


@kernel
def intern(selection: Selection, item: int) -> int:
    nogoods, host = selection.nogoods, selection.host
    new = selection.n_items
    reserve(host, address_of(selection.item_bits), len(selection.item_bits), (new + 1) * selection.width)
    reserve(host, address_of(selection.items), len(selection.items), (new + 1) * ITEM_FIELDS)
    reserve(host, address_of(selection.ratings), len(selection.ratings), 2 * new + 2)
    bits, by_value, slot = bits_of(selection, new), selection.by_value, 0
    clear(bits)
    for way in range(nogoods.first_way[item], nogoods.first_way[item + 1]):
        slot = nogoods.ways[2 * way]
        start, end = reaching(selection, slot, nogoods.ways[2 * way + 1])
        for at in range(start, end):
            add_bit(bits, by_value[at])
        spend(host, 20 + end - start)
    size, old = count_common(bits, bits), selection.last_item[slot]
    while old >= 0:
        if fields_of(selection, old)[SIZE] == size and within(bits, bits_of(selection, old), bits):
            return old
        old = fields_of(selection, old)[NEXT]
    fields = fields_of(selection, new)
    fields[FEATURE], fields[NEXT], fields[SIZE] = selection.grid.slot_feature[slot], selection.last_item[slot], size
    selection.last_item[slot] = new
    selection.n_items += 1
    return new

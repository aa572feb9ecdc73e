"""Nogoods in terms of members: each item becomes the bitset of the members that reach it."""

from anchorex_plugin.native.bitsets import clear, count_common, within, words_for
from anchorex_plugin.native.host import FIRST_SIZE, reserve, spend
from anchorex_plugin.native.jit import kernel, small_kernel
from anchorex_plugin.native.memory import Ints, Longs, address_of, row
from anchorex_plugin.search.kernels.context import SearchContext
from anchorex_plugin.search.kernels.members import Members
from anchorex_plugin.search.kernels.nogoods import Nogoods, reaches
from anchorex_plugin.search.kernels.trial import Search

SLOT, NEXT, SIZE, STAMP, EASE = range(5)
ITEM_FIELDS = 5
FIRST_ACTIVE, N_FORCED, BRANCH_ITEM = range(3)
FRAME_FIELDS = 3


class Selection(SearchContext):
    """Branch and bound over bitsets of members. It can be paused and resumed."""

    search: Search
    members: Members
    nogoods: Nogoods
    width: int
    depth: int
    to_beat: int
    """The count that has been pruned against. If the hope falls below it, the search starts over."""
    live: Longs
    """A row per depth."""
    frames: Ints
    """Per depth, where its active nogoods start, how many items are forced, and the item branched on."""
    forced: Ints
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
    last_item: Ints
    """Per slot, the head of a list of items."""
    stamp: int
    scratch: Longs
    nodes: int

    def __init__(self, context: SearchContext, search: Search) -> None:
        super().__init__(context, search=search, members=search.members, nogoods=search.nogoods)
        self.allocate(FIRST_SIZE, "frames", "forced", "active", "first_ref", "refs", "item_bits", "items")
        self.allocate(len(self.members.order) // 32 + 16, "live", "scratch")
        self.allocate(self.grid.n_slots + 2, "last_item")


@small_kernel
def bits_of(selection: Selection, item: int) -> Longs:
    return row(selection.item_bits, item, selection.width)


@small_kernel
def fields_of(selection: Selection, item: int) -> Longs:
    return row(selection.items, item, ITEM_FIELDS)


@kernel
def start_selection(selection: Selection) -> None:
    """Index the members by slot, and make them all live."""
    members, host, n_slots = selection.members, selection.host, selection.grid.n_slots
    n_entries, first = members.first_entry[members.count], members.first_by_slot
    reserve(host, address_of(members.by_slot), len(members.by_slot), 2 * n_entries)
    for slot in range(n_slots + 2):
        first[slot], selection.last_item[slot] = 0, -1
    for entry in range(n_entries):
        first[members.entries[2 * entry] + 2] += 1
    for slot in range(n_slots):
        first[slot + 2] += first[slot + 1]
    selection.width = words_for(members.count)
    for member in range(members.count):
        for entry in range(members.first_entry[member], members.first_entry[member + 1]):
            at = first[members.entries[2 * entry] + 1]
            members.by_slot[2 * at], members.by_slot[2 * at + 1] = member, members.entries[2 * entry + 1]
            first[members.entries[2 * entry] + 1] = at + 1
    selection.n_loaded = selection.n_items = 0
    selection.to_beat = members.count + 1
    selection.n_seen = selection.nogoods.n_known
    spend(host, 5 * n_entries + 2 * n_slots)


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
            selection.refs[n_refs] = _intern(selection, item)
            n_refs += 1
    selection.active[selection.n_loaded] = selection.n_loaded
    selection.n_loaded += 1
    selection.first_ref[selection.n_loaded] = n_refs


@kernel
def _intern(selection: Selection, item: int) -> int:
    nogoods, members, host = selection.nogoods, selection.members, selection.host
    new = selection.n_items
    reserve(host, address_of(selection.item_bits), len(selection.item_bits), (new + 1) * selection.width)
    reserve(host, address_of(selection.items), len(selection.items), (new + 1) * ITEM_FIELDS)
    bits, by_slot, slot = bits_of(selection, new), members.by_slot, 0
    clear(bits)
    for way in range(nogoods.first_way[item], nogoods.first_way[item + 1]):
        slot, value = nogoods.ways[2 * way], nogoods.ways[2 * way + 1]
        for at in range(members.first_by_slot[slot], members.first_by_slot[slot + 1]):
            bits[by_slot[2 * at] >> 6] |= (by_slot[2 * at + 1] >= value) << (by_slot[2 * at] & 63)
        spend(host, 20 + members.first_by_slot[slot + 1] - members.first_by_slot[slot])
    size, old = count_common(bits, bits), selection.last_item[slot]
    while old >= 0:
        if fields_of(selection, old)[SIZE] == size and within(bits, bits_of(selection, old), bits):
            return old
        old = fields_of(selection, old)[NEXT]
    fields = fields_of(selection, new)
    fields[SLOT], fields[NEXT], fields[SIZE], fields[STAMP] = slot, selection.last_item[slot], size, -1
    selection.last_item[slot] = new
    selection.n_items += 1
    return new

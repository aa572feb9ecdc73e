"""Learning nogoods from regions, and testing boxes against them."""

from anchorex_plugin.native.host import FIRST_SIZE, reserve, spend
from anchorex_plugin.native.jit import kernel, small_kernel
from anchorex_plugin.native.memory import Ints, address_of
from anchorex_plugin.prover.grid import interval, skip_pinned
from anchorex_plugin.search.kernels.context import SearchContext


class Nogoods(SearchContext):
    """Regions that a rule must stay out of, as seen from the row.

    A box hits a nogood if it reaches all its *items*, and reaches an item if it has one of its slots at its value.
    """

    count: int
    n_known: int
    """The first ones are a single tree's leaves, known in advance."""
    n_ignored: int
    """Boxes are not tested against this many of the first ones. The checker has to make up for that."""
    first_item: Ints
    watched: Ints
    """Per nogood, a slot and a value that the last box lacked, and without which it cannot be hit."""
    first_way: Ints
    ways: Ints
    """Pairs of a slot and a value."""

    def __init__(self, context: SearchContext) -> None:
        super().__init__(context)
        self.allocate(FIRST_SIZE, "first_item", "watched", "first_way", "ways")


@kernel
def learn(nogoods: Nogoods, region: Ints) -> None:
    """Store an item for each feature on which the region does not hold the row's cell."""
    grid, host, origin = nogoods.grid, nogoods.host, nogoods.query.origin
    n_items = nogoods.first_item[nogoods.count]
    n_ways = nogoods.first_way[n_items]
    reserve(host, address_of(nogoods.first_item), len(nogoods.first_item), nogoods.count + 2)
    reserve(host, address_of(nogoods.watched), len(nogoods.watched), 2 * nogoods.count + 2)
    reserve(host, address_of(nogoods.first_way), len(nogoods.first_way), n_items + grid.n_slots + 2)
    reserve(host, address_of(nogoods.ways), len(nogoods.ways), 2 * (n_ways + grid.n_slots))
    for f in range(grid.n_features):
        n, cell = grid.n_ordered[f], origin[f]
        low, high = interval(grid, region, f)
        holds_row = low <= cell <= high and not grid.is_pinned[grid.first_cell[f] + cell]
        if holds_row:
            continue
        # The region's nearest ordered cells under and over the row's. A missing row has all of them on both sides.
        under = skip_pinned(grid, f, min(high, cell - 1), -1)
        over = skip_pinned(grid, f, max(low, cell + 1) if cell < n else low, 1)
        under, over = under if under >= low else -1, over if over <= high else n
        first_way, any_pinned = n_ways, False
        for slot in range(grid.first_loose[f], grid.first_loose[f + 1]):
            loose = grid.slot_cell[slot]
            any_pinned |= loose < n
            if region[slot]:
                holds_row |= loose == cell
                if loose >= n:
                    n_ways = _add_way(nogoods, n_ways, slot, 1)
                elif loose < cell:
                    under = max(under, loose)
                else:
                    over = min(over, loose)
        if holds_row:
            n_ways = first_way
            continue
        if under >= 0:
            n_ways = _add_way(nogoods, n_ways, 2 * f, n - under)
        if under >= 0 and cell >= n:
            # An interval that starts empty must come from both sides.
            n_items += 1
            nogoods.first_way[n_items] = n_ways
            over = under if any_pinned else over
        if over < n:
            n_ways = _add_way(nogoods, n_ways, 2 * f + 1, over + 1)
        n_items += 1
        nogoods.first_way[n_items] = n_ways
    nogoods.watched[2 * nogoods.count] = nogoods.watched[2 * nogoods.count + 1] = 0
    nogoods.count += 1
    nogoods.first_item[nogoods.count] = n_items
    spend(host, 50 + 3 * grid.n_slots)


@small_kernel
def _add_way(nogoods: Nogoods, n_ways: int, slot: int, value: int) -> int:
    nogoods.ways[2 * n_ways], nogoods.ways[2 * n_ways + 1] = slot, value
    return n_ways + 1


@small_kernel
def reaches(nogoods: Nogoods, box: Ints, item: int) -> bool:
    way = nogoods.first_way[item]
    while way < nogoods.first_way[item + 1] and box[nogoods.ways[2 * way]] < nogoods.ways[2 * way + 1]:
        way += 1
    return way < nogoods.first_way[item + 1]


@kernel
def next_hit(nogoods: Nogoods, box: Ints, start: int) -> int:
    """The first nogood from `start` on that the box hits, or -1."""
    watched, hit, work = nogoods.watched, -1, 5
    start = max(start, nogoods.n_ignored)
    for nogood in range(start, nogoods.count):
        if box[watched[2 * nogood]] < watched[2 * nogood + 1]:
            continue
        item, end = nogoods.first_item[nogood], nogoods.first_item[nogood + 1]
        while item < end and reaches(nogoods, box, item):
            item += 1
            work += 2
        work += 8
        if item == end:
            hit = nogood
            break
        way = nogoods.first_way[item]
        if nogoods.first_way[item + 1] == way + 1:
            watched[2 * nogood], watched[2 * nogood + 1] = nogoods.ways[2 * way], nogoods.ways[2 * way + 1]
    nogoods.host.work += work + ((nogoods.count if hit < 0 else hit) - start) // 2
    return hit

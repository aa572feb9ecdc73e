"""The price of reaching further: at first the model's tolls, then how often that reach let a counterexample in."""

from anchorex_plugin.native.host import spend
from anchorex_plugin.native.jit import kernel
from anchorex_plugin.search.state import Search

_PRICE_OF_BLAME = 5e9
"""For a reach that every counterexample needs. All tolls together are 1e12."""
_REFUTATIONS_PER_TOLL = 3.0


@kernel
def blame_reaches(search: Search) -> None:
    """Count the trial as refuted with every reach that it has, and blame those that the last nogood needs."""
    nogoods, first_value = search.nogoods, search.space.first_value
    first, end = nogoods.first_item[nogoods.count - 1], nogoods.first_item[nogoods.count]
    for way in range(nogoods.first_way[first], nogoods.first_way[end]):
        slot, value = nogoods.ways[2 * way], nogoods.ways[2 * way + 1]
        search.n_blamed[first_value[slot] + value] += search.trial[slot] >= value
    for slot in range(search.space.n_slots):
        search.n_refuted[first_value[slot] + search.trial[slot]] += 1


@kernel
def update_prices(search: Search) -> None:
    """Only differences count, so each slot's prices run down from 0 at its furthest reach."""
    first_value, price, toll = search.space.first_value, search.price, search.toll
    for slot in range(search.space.n_slots):
        n_refuted = _REFUTATIONS_PER_TOLL
        for at in range(first_value[slot + 1] - 1, first_value[slot] + search.floor[slot], -1):
            n_refuted += search.n_refuted[at]
            price[at - 1] = price[at] - (_PRICE_OF_BLAME * search.n_blamed[at] + toll[at] - toll[at - 1]) / n_refuted
    spend(search.host, 2 * len(price))

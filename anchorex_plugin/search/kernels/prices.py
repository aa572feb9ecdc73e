"""The price of reaching further: at first the tests that it opens, then how often it let a counterexample in."""

import numpy as np

from anchorex_plugin.native.host import spend
from anchorex_plugin.native.jit import kernel
from anchorex_plugin.native.memory import Floats, Ints
from anchorex_plugin.search.kernels.context import SearchContext
from anchorex_plugin.search.kernels.nogoods import Nogoods

_PRICE_OF_BLAME = 5e9
"""For a reach that every counterexample needs. All base prices together are 1e12."""
_REFUTATIONS_PER_BASE = 3.0


class Prices(SearchContext):
    nogoods: Nogoods
    base: Floats
    """Per slot and value: how much of the model a box passes on its way there."""
    current: Floats
    """The same, corrected by this row's counterexamples. The next two are per slot and value too."""
    n_blamed: Ints
    n_refuted: Ints
    """How many refuted trials reached just this far."""
    fixed: int
    """The checker's counterexamples depend on earlier rows, so prices must not learn from them."""

    def __init__(self, context: SearchContext, nogoods: Nogoods, base: np.ndarray) -> None:
        super().__init__(context, nogoods=nogoods, base=base)
        self.allocate(self.grid.first_value[-1], "current", "n_blamed", "n_refuted")


@kernel
def blame_reaches(prices: Prices, trial: Ints) -> None:
    """Count the trial as refuted with every reach that it has, and blame those that the last nogood needs."""
    nogoods, first_value = prices.nogoods, prices.grid.first_value
    first, end = nogoods.first_item[nogoods.count - 1], nogoods.first_item[nogoods.count]
    for way in range(nogoods.first_way[first], nogoods.first_way[end]):
        slot, value = nogoods.ways[2 * way], nogoods.ways[2 * way + 1]
        prices.n_blamed[first_value[slot] + value] += trial[slot] >= value
    for slot in range(prices.grid.n_slots):
        prices.n_refuted[first_value[slot] + trial[slot]] += 1


@kernel
def update_prices(prices: Prices) -> None:
    """Only differences count, so each slot's prices run down from 0 at its furthest reach."""
    first_value, price, base = prices.grid.first_value, prices.current, prices.base
    for slot in range(prices.grid.n_slots):
        n_refuted = _REFUTATIONS_PER_BASE
        for at in range(first_value[slot + 1] - 1, first_value[slot] + prices.inner[slot], -1):
            n_refuted += prices.n_refuted[at]
            price[at - 1] = price[at] - (_PRICE_OF_BLAME * prices.n_blamed[at] + base[at] - base[at - 1]) / n_refuted
    spend(prices.host, 2 * len(price))

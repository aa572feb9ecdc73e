"""Trimming a hope whose proof takes too long.

A proof is dear where the label is nearly lost. So this also cuts off the points that only come near another label,
each at the side that loses the fewest members, and the more of them the longer the proof still takes.
"""

from anchorex_plugin.native.bitsets import add_bit, clear, copy, count_common, subtract
from anchorex_plugin.native.jit import kernel
from anchorex_plugin.native.memory import Longs, row
from anchorex_plugin.prover.query import FULL_CAUTION, PROVEN, REFUTED, UNKNOWN, ask_checker
from anchorex_plugin.search.kernels.items import Selection, bits_of, find_hull, intern, start_selection
from anchorex_plugin.search.kernels.members import is_inside, rate_reaches
from anchorex_plugin.search.kernels.nogoods import learn, next_hit, reaches
from anchorex_plugin.search.kernels.trial import decide_trial, keep_if_best

_FIRST_CAUTION = FULL_CAUTION // 48
_LOOKS_PER_PROOF = 16
_FRACTION_SPARED = 2


@kernel
def trim(selection: Selection) -> None:
    """Prove a part of the hope that has more members than the base, if one can be proven within the budget."""
    search, nogoods, caution = selection.search, selection.nogoods, _FIRST_CAUTION
    if selection.width == 0:
        start_selection(selection)
    live = row(selection.scratch, 0, selection.width)
    clear(live)
    for member in range(selection.members.count):
        if is_inside(selection.members, member, search.hope):
            add_bit(live, member)
    while count_common(live, live) > search.best and caution < FULL_CAUTION and not selection.host.stopped:
        find_hull(selection, live, search.trial)
        hit = next_hit(nogoods, search.trial, 0)
        if hit >= 0:
            if not _escape(selection, hit, live):
                return
        elif not _escape_near_miss(selection, live, caution):
            outcome = decide_trial(search, search.proven.base)
            keep_if_best(search, outcome)
            if outcome == PROVEN:
                return
            caution += caution * (outcome == UNKNOWN)


@kernel
def _escape_near_miss(selection: Selection, live: Longs, caution: int) -> bool:
    query, nogoods = selection.query, selection.nogoods
    rate_reaches(selection.members, live, count_common(live, live) // _FRACTION_SPARED)
    copy(query.box, selection.search.trial)
    query.caution, query.budget = caution, selection.search.budget // _LOOKS_PER_PROOF
    outcome = ask_checker(query)
    query.caution = 0
    if outcome != REFUTED:
        return False
    learn(nogoods, query.region)
    nogoods.count -= 1  # it is no true nogood
    return _escape(selection, nogoods.count, live)


@kernel
def _escape(selection: Selection, nogood: int, live: Longs) -> bool:
    """Cut the item that the fewest live members reach. Says whether there was one."""
    nogoods, cheapest, least = selection.nogoods, -1, 1 << 30
    for item in range(nogoods.first_item[nogood], nogoods.first_item[nogood + 1]):
        if not reaches(nogoods, selection.inner, item):
            number = intern(selection, item)
            cost = count_common(live, bits_of(selection, number))
            if 0 < cost < least:
                cheapest, least = number, cost
    if cheapest >= 0:
        subtract(live, live, bits_of(selection, cheapest))
    return cheapest >= 0

"""Improving the hope where branching cannot finish: let some members go, and take in others.

The box that is changed *roams*. It follows changes that lose nothing, now and then one that loses a member, and starts
afresh when it has long stopped improving. The hope stays the best that it has been.
"""

from anchorex_plugin.native.bitsets import copy, next_random
from anchorex_plugin.native.jit import kernel
from anchorex_plugin.search.growth import take_members
from anchorex_plugin.search.members import count_inside, is_inside, take_in
from anchorex_plugin.search.nogoods import next_hit
from anchorex_plugin.search.state import Search
from anchorex_plugin.search.trial import set_hope

_MOST_KEPT, _KEPT_SKEW = 0.95, 0.2
_NOISE, _FRESH_NOISE = 0.3, 10.0
_CHANCE_OF_LOSS = 0.15
_MOST_IDLE_TURNS = 150
_PATIENCE = 4


@kernel
def regrow(search: Search) -> None:
    query, hoped, polish = search.query, search.hoped, search.query.polish
    copy(search.former, search.hope)
    if next_hit(search, search.roaming, 0) >= 0:
        copy(search.roaming, search.hope)
    search.random, share = next_random(search.random)
    before, kept, noise = count_inside(search.members, search.roaming), _MOST_KEPT * share**_KEPT_SKEW, _NOISE
    search.idle_turns += 1
    if search.idle_turns > _MOST_IDLE_TURNS:
        search.idle_turns = search.record = before = 0
        kept, noise = 0.0, _FRESH_NOISE
    banned = _keep_part(search, kept)
    query.polish = 0  # these nogoods are soon forgotten
    take_members(search, noise, banned, _PATIENCE)
    query.polish = polish
    if search.hoped > search.record:
        search.idle_turns, search.record = 0, search.hoped
    search.random, share = next_random(search.random)
    if search.hoped + (share < _CHANCE_OF_LOSS) >= before:
        copy(search.roaming, search.hope)
    if search.hoped < hoped:
        set_hope(search, search.former)


@kernel
def _keep_part(search: Search, kept: float) -> int:
    """Make the hope about this share of the roaming box's members. Returns one that must not come back, or -1."""
    members, trial, banned, largest = search.members, search.trial, -1, 0.0
    copy(trial, search.floor)
    for member in range(members.count):
        if is_inside(members, member, search.roaming):
            search.random, share = next_random(search.random)
            if share > largest:
                banned, largest = member, share
            if share < kept:
                take_in(members, member, trial)
    set_hope(search, trial)
    return banned

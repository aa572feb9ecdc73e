"""Improving the hope where branching cannot finish: let some members go, and take in others.

The *current* box follows changes that lose nothing, now and then one that loses a member, and starts
afresh when it has long stopped improving. The hope stays the best that it has been.
"""

from anchorex_plugin.native.bitsets import copy, next_random
from anchorex_plugin.native.jit import kernel
from anchorex_plugin.native.memory import Ints
from anchorex_plugin.search.kernels.context import SearchContext
from anchorex_plugin.search.kernels.growth import take_members
from anchorex_plugin.search.kernels.members import count_inside, is_inside, take_in
from anchorex_plugin.search.kernels.nogoods import next_hit
from anchorex_plugin.search.kernels.trial import Search, set_hope

_MOST_KEPT, _KEPT_SKEW = 0.95, 0.2
_NOISE, _FRESH_NOISE = 0.3, 10.0
_CHANCE_OF_LOSS = 0.15
_MOST_IDLE_TURNS = 150
_PATIENCE = 4


class Regrowth(SearchContext):
    search: Search
    former: Ints
    """The hope from before it was regrown."""
    current: Ints
    record: int
    """The most members that the current box has held since it started afresh."""
    idle_turns: int

    def __init__(self, context: SearchContext, search: Search) -> None:
        super().__init__(context, search=search)
        self.allocate(self.grid.n_slots, "former", "current")


@kernel
def regrow(regrowth: Regrowth) -> None:
    search, members = regrowth.search, regrowth.search.members
    query, hoped, polish = regrowth.query, search.hoped, regrowth.query.polish
    copy(regrowth.former, search.hope)
    if next_hit(search.nogoods, regrowth.current, 0) >= 0:
        copy(regrowth.current, search.hope)
    members.random, share = next_random(members.random)
    before, kept, noise = count_inside(members, regrowth.current), _MOST_KEPT * share**_KEPT_SKEW, _NOISE
    regrowth.idle_turns += 1
    if regrowth.idle_turns > _MOST_IDLE_TURNS:
        regrowth.idle_turns = regrowth.record = before = 0
        kept, noise = 0.0, _FRESH_NOISE
    banned = _keep_part(regrowth, kept)
    query.polish = 0  # these nogoods are soon forgotten
    take_members(search, noise, banned, _PATIENCE)
    query.polish = polish
    if search.hoped > regrowth.record:
        regrowth.idle_turns, regrowth.record = 0, search.hoped
    members.random, share = next_random(members.random)
    if search.hoped + (share < _CHANCE_OF_LOSS) >= before:
        copy(regrowth.current, search.hope)
    if search.hoped < hoped:
        set_hope(search, regrowth.former)


@kernel
def _keep_part(regrowth: Regrowth, kept: float) -> int:
    """Make the hope about this share of the current box's members. Returns one that must not come back, or -1."""
    search, members = regrowth.search, regrowth.search.members
    trial, banned, largest = search.trial, -1, 0.0
    copy(trial, regrowth.inner)
    for member in range(members.count):
        if is_inside(members, member, regrowth.current):
            members.random, share = next_random(members.random)
            if share > largest:
                banned, largest = member, share
            if share < kept:
                take_in(members, member, trial)
    set_hope(search, trial)
    return banned

"""Growing the hope greedily: by members, and bound by bound."""

from anchorex_plugin.native.bitsets import copy
from anchorex_plugin.native.jit import kernel
from anchorex_plugin.prover.query import REFUTED, UNLIMITED
from anchorex_plugin.search.kernels.members import is_inside, rank_members, take_in_unless_hit
from anchorex_plugin.search.kernels.nogoods import next_hit
from anchorex_plugin.search.kernels.prices import update_prices
from anchorex_plugin.search.kernels.trial import Search, try_for_hope

_REFUSED = -1
_FIRST_GROUP = 4


@kernel
def take_members(search: Search, noise: float, banned: int, patience: int) -> bool:
    """Take in members, cheapest first. Says whether it got through them all, or as far as its patience goes.

    With unlimited patience it takes several at a time while that works.
    """
    members, host, in_groups = search.members, search.host, patience == UNLIMITED
    for member in range(members.count):
        members.order[member] = _REFUSED if member == banned else member
    update_prices(search.prices)
    n_left, group = rank_members(members, search.hope, members.count, noise), _FIRST_GROUP if in_groups else 1
    while search.hoped < search.enough and patience > 0:
        if host.stopped or host.work > search.work_limit:
            return False
        size = _propose(search, n_left, group)
        if size == 0:
            break
        if try_for_hope(search) == REFUTED:
            group, patience = max(1, size // 2), patience - 1
        else:
            n_left, group = rank_members(members, search.hope, n_left, noise), 2 * size if in_groups else 1
    return True


@kernel
def _propose(search: Search, n_left: int, group: int) -> int:
    """Make the trial the hope and up to `group` more members that no nogood is against. Returns how many."""
    members, trial = search.members, search.trial
    copy(trial, search.hope)
    size = misses = 0
    for i in range(n_left):
        member = members.order[i]
        if member == _REFUSED or is_inside(members, member, trial):
            continue
        if take_in_unless_hit(members, member, trial):
            size += 1
        elif size == 0:
            members.order[i] = _REFUSED
        else:
            misses += 1
        if size == group or misses > 8 * group or (search.host.stopped and size):
            break
    return size


@kernel
def widen(search: Search) -> bool:
    """Push each bound out to just short of the nearest nogood. Its member then stands for that much."""
    hope, trial, entries = search.hope, search.trial, search.members.entries
    for member in range(search.members.count):
        slot = entries[2 * member]
        while True:
            if search.host.stopped or search.host.work > search.work_limit:
                return False
            copy(trial, hope)
            clear, too_far = hope[slot], search.outer[slot] + 1
            while too_far - clear > 1:
                trial[slot] = (clear + too_far) >> 1
                is_clear = next_hit(search.nogoods, trial, 0) < 0
                clear, too_far = (trial[slot], too_far) if is_clear else (clear, trial[slot])
            trial[slot] = entries[2 * member + 1] = clear
            if clear == hope[slot] or try_for_hope(search) != REFUTED:
                break
    return not search.host.stopped

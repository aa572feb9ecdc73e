"""Growing the proven box greedily: by members, and then bound by bound."""

from anchorex_plugin.search.checker import PROVEN, REFUTED
from anchorex_plugin.search.members import DECIDED, UNTRIED, count_inside, is_inside, take_in
from anchorex_plugin.search.native.bitsets import copy, sort_by_key
from anchorex_plugin.search.native.host import spend
from anchorex_plugin.search.native.jit import kernel
from anchorex_plugin.search.nogoods import next_hit
from anchorex_plugin.search.state import Search
from anchorex_plugin.search.trial import decide_trial

_DEFERRED = 2


@kernel
def grow(search: Search) -> bool:
    """Take in members, cheapest first, several to a proof while that works. Says whether all were decided."""
    members, host = search.members, search.host
    for member in range(members.count):
        members.order[member] = member
        members.status[member] = DECIDED if members.status[member] == DECIDED else UNTRIED
    n_left, group, complete = _rank_untried(search, members.count), search.tune[8], True
    while search.best < search.enough:
        if host.stopped or host.work > search.work_limit:
            return False
        first, size = _propose(search, n_left, group)
        if size == 0:
            return complete
        outcome = decide_trial(search)
        if outcome == PROVEN:
            search.best = count_inside(members, search.box)
            n_left, group = _rank_untried(search, n_left), size * search.tune[9] // 10 + 1
        elif outcome == REFUTED:
            group = max(1, size * search.tune[10] // 10)
        elif size > 1:
            group = max(1, size // 4)
        else:
            members.status[first], complete = _DEFERRED, False
    return True


@kernel
def _rank_untried(search: Search, n_ranked: int) -> int:
    """Order the members that remain by how much of the model the box must pass to take each in."""
    members, box, toll, n_left = search.members, search.box, search.toll, 0
    work = 0
    for i in range(n_ranked):
        member = members.order[i]
        if members.status[member] != UNTRIED or is_inside(members, member, box):
            continue
        cost = 0.0
        for entry in range(members.first_entry[member], members.first_entry[member + 1]):
            slot, value = members.entries[2 * entry], members.entries[2 * entry + 1]
            cost += max(0.0, toll[search.first_toll[slot] + value] - toll[search.first_toll[slot] + box[slot]])
        members.order[n_left], members.key[n_left] = member, int(cost)
        n_left += 1
        work += 30 + 2 * (members.first_entry[member + 1] - members.first_entry[member])
    sort_by_key(members.key, members.order, 0, n_left)
    spend(search.host, work)
    return n_left


@kernel
def _propose(search: Search, n_left: int, group: int) -> tuple[int, int]:
    """Extend the trial by up to `group` members that no nogood is against. Returns the first, and how many."""
    members, trial, before = search.members, search.trial, search.query.box
    copy(trial, search.box)
    first = size = misses = 0
    for i in range(n_left):
        member = members.order[i]
        if members.status[member] != UNTRIED or is_inside(members, member, trial):
            continue
        for entry in range(members.first_entry[member], members.first_entry[member + 1]):
            before[members.entries[2 * entry]] = trial[members.entries[2 * entry]]
        take_in(members, member, trial)
        spend(search.host, 20)
        if next_hit(search, trial, 0) < 0:
            first, size = first if size else member, size + 1
        else:
            for entry in range(members.first_entry[member], members.first_entry[member + 1]):
                trial[members.entries[2 * entry]] = before[members.entries[2 * entry]]
            members.status[member] = UNTRIED if size else DECIDED
            misses += size > 0
        if size == group or misses > 8 * group or (search.host.stopped and size):
            break
    return first, size


@kernel
def widen(search: Search) -> bool:
    """Push each bound out to just short of the nearest nogood. Says whether all were decided."""
    box, trial, complete = search.box, search.trial, True
    for slot in range(2 * search.space.n_features):
        too_far, halve = search.outer[slot] + 1, False
        while 0 < box[slot] < too_far - 1:
            if search.host.stopped:
                return False
            copy(trial, box)
            clear = box[slot]
            while too_far - clear > 1:
                trial[slot] = (clear + too_far) >> 1
                clear, too_far = (trial[slot], too_far) if next_hit(search, trial, 0) < 0 else (clear, trial[slot])
            if clear == box[slot]:
                break
            trial[slot] = (box[slot] + clear + 1) >> 1 if halve else clear
            outcome = decide_trial(search)
            if outcome != PROVEN and outcome != REFUTED:
                too_far, halve, complete = trial[slot], True, False
    return complete

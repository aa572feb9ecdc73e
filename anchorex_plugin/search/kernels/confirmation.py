"""Proving the hope, or as much of it as a budget allows."""

from anchorex_plugin.native.bitsets import copy, differ
from anchorex_plugin.native.jit import kernel
from anchorex_plugin.prover.query import PROVEN, REFUTED, UNKNOWN
from anchorex_plugin.search.kernels.members import count_inside, is_inside, rank_members, take_in, take_in_unless_hit
from anchorex_plugin.search.kernels.nogoods import next_hit
from anchorex_plugin.search.kernels.trial import Search, decide_trial, keep_if_best, set_hope

_MOST_FAILURES = 2


@kernel
def _prove_trial(search: Search) -> int:
    outcome = decide_trial(search, search.proven.base)
    keep_if_best(search, outcome)
    return outcome


@kernel
def confirm(search: Search) -> int:
    """Go on with the hope's proof. REFUTED means that the hope was false, and has been cut back."""
    outcome = PROVEN
    if differ(search.hope, search.proven.base) and next_hit(search.nogoods, search.hope, 0) >= 0:
        outcome = REFUTED
    elif search.hoped > search.best or (search.monotone and differ(search.hope, search.proven.base)):
        copy(search.trial, search.hope)
        outcome = _prove_trial(search)
    if outcome == REFUTED:
        _chain_hope(search)
        set_hope(search, search.trial)
        if search.hoped <= search.best and not search.monotone:
            set_hope(search, search.proven.base)
    return outcome


@kernel
def _chain_hope(search: Search) -> int:
    """Rebuild the hope in the trial, cheapest member first and past no nogood. Leaves those steps in the order."""
    members, trial, n_inside, length = search.members, search.trial, 0, 0
    for member in range(members.count):
        members.order[n_inside] = member
        n_inside += is_inside(members, member, search.hope)
    copy(trial, search.proven.base if search.monotone else search.inner)
    for i in range(rank_members(members, trial, n_inside, 0.0)):
        member = members.order[i]
        if not is_inside(members, member, trial) and take_in_unless_hit(members, member, trial):
            members.order[length] = member
            length += 1
    return length


@kernel
def confirm_part(search: Search) -> None:
    """Bisect the way to the hope for the furthest box that can be proven within the budget."""
    members, trial, base = search.members, search.trial, search.proven.base
    reached, too_far, n_failures = 0, _chain_hope(search), 0
    while too_far - reached > 1 and n_failures < _MOST_FAILURES and search.host.work < search.work_limit:
        middle = (reached + too_far) >> 1
        copy(trial, base if search.monotone else search.inner)
        for i in range(middle):
            take_in(members, members.order[i], trial)
        worthwhile = differ(trial, base) if search.monotone else count_inside(members, trial) > search.best
        outcome = _prove_trial(search) if worthwhile else PROVEN
        if outcome == REFUTED or search.host.stopped:
            break
        reached, too_far = (middle, too_far) if outcome == PROVEN else (reached, middle)
        n_failures += outcome == UNKNOWN

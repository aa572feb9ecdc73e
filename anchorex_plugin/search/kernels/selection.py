"""The most members whose hull is proven: branch and bound on nogoods, learning one whenever a hull fails.

To escape a nogood, the box must *cut* one of its items, which kills the members that reach it. An item that
the box is sure to reach is *forced*.
"""

from anchorex_plugin.native.bits import LANES, block, occupied, put_block
from anchorex_plugin.native.bitsets import clear, copy, count_common, fill, overlap, subtract, within
from anchorex_plugin.native.host import reserve, spend
from anchorex_plugin.native.jit import kernel, small_kernel
from anchorex_plugin.native.memory import Ints, Longs, address_of, row
from anchorex_plugin.prover.query import UNLIMITED
from anchorex_plugin.search.kernels.items import (
    BRANCH_ITEM,
    EASE,
    FEATURE,
    FIRST_ACTIVE,
    FRAME_FIELDS,
    N_FORCED,
    STAMP,
    Selection,
    bits_of,
    fields_of,
    find_hull,
    load_nogood,
    start_selection,
)
from anchorex_plugin.search.kernels.members import rate_reaches
from anchorex_plugin.search.kernels.nogoods import next_hit
from anchorex_plugin.search.kernels.trial import try_for_hope

_PRUNED, _NO_NOGOOD = -2, -1
_EASE_OF_ONE, _MOST_OPEN, _ESCAPED = 1 << 24, 1 << 16, 1 << 60
_SPARE_SPENT = 0.875
_MOST_OPEN_TO_DOOM = 4


@small_kernel
def _node(selection: Selection) -> tuple[Longs, Ints]:
    return row(selection.live, selection.depth, selection.width), row(selection.frames, selection.depth, FRAME_FIELDS)


@kernel
def select(selection: Selection) -> int:
    """Raise the hope until none can beat it, or work or time runs out. Returns an upper bound on the count."""
    search, host = selection.search, selection.host
    if selection.width == 0:
        start_selection(selection)
    if search.hoped < selection.to_beat:
        selection.depth = selection.frames[FIRST_ACTIVE] = selection.frames[N_FORCED] = 0
        fill(row(selection.live, 0, selection.width), selection.members.count)
    while selection.depth >= 0:
        while selection.n_seen < selection.nogoods.count and not host.stopped:
            load_nogood(selection, selection.n_seen)
            selection.n_seen += 1
        selection.nodes += 1
        item = _propagate(selection)
        if item != _PRUNED and (host.stopped or host.work > search.work_limit or search.hoped >= search.enough):
            break
        if item >= 0:
            _cut(selection, item)
            continue
        if item == _NO_NOGOOD:
            _try_hull(selection)
            continue
        selection.depth, selection.has_backtracked = selection.depth - 1, 1
        if selection.depth >= 0:
            frame = _node(selection)[1]
            reserve(host, address_of(selection.forced), len(selection.forced), frame[N_FORCED] + 1)
            reserve(host, address_of(selection.earlier), len(selection.earlier), frame[N_FORCED] + 1)
            selection.forced[frame[N_FORCED]] = frame[BRANCH_ITEM]
            frame[N_FORCED] += 1
    selection.to_beat = search.hoped
    root = row(selection.live, 0, selection.width)
    return max(search.hoped, count_common(root, root) if selection.depth >= 0 else 0)


@kernel
def _cut(selection: Selection, item: int) -> None:
    host, depth = selection.host, selection.depth
    reserve(host, address_of(selection.live), len(selection.live), (depth + 2) * selection.width)
    reserve(host, address_of(selection.frames), len(selection.frames), (depth + 2) * FRAME_FIELDS)
    live, frame = _node(selection)
    frame[BRANCH_ITEM] = item
    selection.depth += 1
    next_live, next_frame = _node(selection)
    subtract(next_live, live, bits_of(selection, item))
    copy(next_frame, frame)


@kernel
def _try_hull(selection: Selection) -> None:
    search, nogoods, live = selection.search, selection.nogoods, _node(selection)[0]
    find_hull(selection, live, search.trial)
    # Nogoods that are known in advance are loaded only when they are needed, the shortest first.
    shortest, least = -1, 1 << 30
    hit = next_hit(nogoods, search.trial, 0) if nogoods.n_known else -1
    while hit >= 0:
        if nogoods.first_item[hit + 1] - nogoods.first_item[hit] < least:
            shortest, least = hit, nogoods.first_item[hit + 1] - nogoods.first_item[hit]
        hit = next_hit(nogoods, search.trial, hit + 1)
    if shortest < 0:
        rate_reaches(selection.members, live, count_common(live, live) - search.hoped - 1)
        try_for_hope(search)
    else:
        load_nogood(selection, shortest)


@small_kernel
def _rate_item(selection: Selection, item: int, live: Longs, n_spare: int) -> int:
    """An item's ease guesses how much search is left after cutting it, and is 0 if it is forced.

    The low digits of a sum of eases count the open items.
    """
    bits = bits_of(selection, item)
    cost, at = count_common(live, bits), selection.last_forced[fields_of(selection, item)[FEATURE]]
    while at >= 0 and 0 < cost <= n_spare:
        cost += n_spare * within(bits_of(selection, selection.forced[at]), bits, live)
        at = selection.earlier[at]
    selection.host.work += 8 + selection.width // 8
    left = (1 - _SPARE_SPENT * cost / (n_spare + 1)) ** 2
    return _ESCAPED if cost == 0 else (int(_EASE_OF_ONE * left * left) * _MOST_OPEN + 1) * (cost <= n_spare)


@kernel
def _propagate(selection: Selection) -> int:
    """Kill the members that would complete a nogood alone. Returns the cheapest item of the dearest nogood."""
    live, frame = _node(selection)
    doomed = row(selection.scratch, 0, selection.width)
    for f in range(selection.grid.n_features):
        selection.last_forced[f] = -1
    for i in range(frame[N_FORCED]):
        f = fields_of(selection, selection.forced[i])[FEATURE]
        selection.earlier[i], selection.last_forced[f] = selection.last_forced[f], i
    while True:
        n_spare = count_common(live, live) - selection.search.hoped - 1
        for i in range(frame[N_FORCED]):
            n_spare = n_spare if overlap(live, bits_of(selection, selection.forced[i])) else -1
        choice = _scan_nogoods(selection, doomed, n_spare) if n_spare >= 0 else _PRUNED
        n_doomed = count_common(doomed, live)
        if choice == _PRUNED or n_doomed == 0:
            return choice
        subtract(live, live, doomed)
        # A few more dead members would hardly change the choice.
        if 10 * n_doomed < n_spare and overlap(live, bits_of(selection, choice)):
            return choice


@kernel
def _scan_nogoods(selection: Selection, doomed: Longs, n_spare: int) -> int:
    """A nogood is the dearer, the fewer open items it has and the more each costs. An escaped one turns inactive."""
    live, frame = _node(selection)
    active, refs, first_ref, ratings = selection.active, selection.refs, selection.first_ref, selection.ratings
    selection.stamp = stamp = selection.stamp + 1
    clear(doomed)
    dearest, least_ease, work = _NO_NOGOOD, UNLIMITED, 30
    for i in range(frame[FIRST_ACTIVE], selection.n_loaded):
        nogood, ease = active[i], 0
        for ref in range(first_ref[nogood], first_ref[nogood + 1]):
            rating = row(ratings, refs[ref], 2)
            if rating[STAMP] != stamp:
                rating[STAMP], rating[EASE] = stamp, _rate_item(selection, refs[ref], live, n_spare)
            ease += rating[EASE]
            if ease >= _ESCAPED:
                break
        work += 12 + first_ref[nogood + 1] - first_ref[nogood]
        if ease == 0:
            dearest = _PRUNED
            break
        if ease >= _ESCAPED:
            active[i], active[frame[FIRST_ACTIVE]] = active[frame[FIRST_ACTIVE]], nogood
            frame[FIRST_ACTIVE] += 1
            continue
        if ease % _MOST_OPEN <= _MOST_OPEN_TO_DOOM:
            _doom(selection, nogood, doomed)
        if ease < least_ease:
            dearest, least_ease = nogood, ease
    spend(selection.host, work)
    return dearest if dearest < 0 else _cheapest_item(selection, dearest)


@small_kernel
def _doom(selection: Selection, nogood: int, doomed: Longs) -> None:
    """Add the live members that reach all of a nogood's open items. There are rarely any."""
    live = _node(selection)[0]
    for w in range(0, selection.width, LANES):
        common, ref = block(live, w), selection.first_ref[nogood]
        while ref < selection.first_ref[nogood + 1] and occupied(common):
            if selection.ratings[2 * selection.refs[ref] + EASE]:
                common &= block(bits_of(selection, selection.refs[ref]), w)
            ref += 1
        put_block(doomed, w, block(doomed, w) | common)


@small_kernel
def _cheapest_item(selection: Selection, nogood: int) -> int:
    cheapest, most_ease = -1, 0
    for ref in range(selection.first_ref[nogood], selection.first_ref[nogood + 1]):
        ease = selection.ratings[2 * selection.refs[ref] + EASE]
        if ease > most_ease:
            cheapest, most_ease = selection.refs[ref], ease
    return cheapest

"""The most members whose hull is proven: branch and bound on nogoods, learning one whenever a hull fails.

To escape a nogood, the box must *cut* one of its items, which kills the members that reach it. An item that
the box is sure to reach is *forced*.
"""

from anchorex_plugin.search.checker import PROVEN, REFUTED
from anchorex_plugin.search.items import (
    BRANCH_ITEM,
    COST,
    FIRST_ACTIVE,
    FRAME_FIELDS,
    N_FORCED,
    SLOT,
    STAMP,
    bits_of,
    fields_of,
    load_nogood,
    start_selection,
)
from anchorex_plugin.search.members import count_inside, take_in
from anchorex_plugin.search.native.bits import lowest_bit
from anchorex_plugin.search.native.bitsets import (
    clear,
    copy,
    count_common,
    intersect,
    overlap,
    subtract,
    unite,
    within,
)
from anchorex_plugin.search.native.host import reserve, spend
from anchorex_plugin.search.native.jit import kernel, small_kernel
from anchorex_plugin.search.native.memory import Ints, Longs, address_of, row
from anchorex_plugin.search.nogoods import next_hit
from anchorex_plugin.search.state import Search, Selection
from anchorex_plugin.search.trial import decide_trial

_PRUNED, _NO_NOGOOD = -2, -1
_FORCED = 1 << 40


@small_kernel
def _node(selection: Selection) -> tuple[Longs, Ints]:
    return row(selection.live, selection.depth, selection.width), row(selection.frames, selection.depth, FRAME_FIELDS)


@kernel
def select(search: Search) -> int:
    """Search on until done, or out of work, time or a check's budget. Returns an upper bound on the count."""
    selection, host = search.selection, search.host
    if selection.width == 0:
        start_selection(search)
    while selection.depth >= 0:
        while selection.n_seen < search.nogoods.count and not host.stopped:
            load_nogood(search, selection.n_seen)
            selection.n_seen += 1
        selection.nodes += 1
        item = _propagate(search)
        if item != _PRUNED and (host.stopped or host.work > search.work_limit or search.best >= search.enough):
            break
        if item >= 0:
            _cut(search, item)
            continue
        if item == _NO_NOGOOD:
            outcome = _decide_hull(search)
            if outcome == REFUTED:
                continue
            if outcome != PROVEN:
                break
            search.best = count_inside(search.members, search.box)
        selection.depth -= 1
        if selection.depth >= 0:
            frame = _node(selection)[1]
            reserve(host, address_of(selection.forced), len(selection.forced), frame[N_FORCED] + 1)
            selection.forced[frame[N_FORCED]] = frame[BRANCH_ITEM]
            frame[N_FORCED] += 1
    root = row(selection.live, 0, selection.width)
    return max(search.best, count_common(root, root) if selection.depth >= 0 else 0)


@kernel
def _cut(search: Search, item: int) -> None:
    selection, host, depth = search.selection, search.host, search.selection.depth
    reserve(host, address_of(selection.live), len(selection.live), (depth + 2) * selection.width)
    reserve(host, address_of(selection.frames), len(selection.frames), (depth + 2) * FRAME_FIELDS)
    live, frame = _node(selection)
    frame[BRANCH_ITEM] = item
    selection.depth += 1
    next_live, next_frame = _node(selection)
    subtract(next_live, live, bits_of(selection, item))
    copy(next_frame, frame)


@kernel
def _decide_hull(search: Search) -> int:
    nogoods, live = search.nogoods, _node(search.selection)[0]
    copy(search.trial, search.floor)
    for word in range(len(live)):
        bits = live[word]
        while bits:
            take_in(search.members, 64 * word + lowest_bit(bits), search.trial)
            bits &= bits - 1
    spend(search.host, 30 * count_common(live, live))
    # Nogoods that are known in advance are loaded only when they are needed, the shortest first.
    shortest, least = -1, 1 << 30
    hit = next_hit(search, search.trial, 0) if nogoods.n_known else -1
    while hit >= 0:
        if nogoods.first_item[hit + 1] - nogoods.first_item[hit] < least:
            shortest, least = hit, nogoods.first_item[hit + 1] - nogoods.first_item[hit]
        hit = next_hit(search, search.trial, hit + 1)
    if shortest < 0:
        return decide_trial(search)
    load_nogood(search, shortest)
    return REFUTED


@kernel
def _cost(search: Search, item: int, n_spare: int) -> int:
    """How many live members cutting an item kills, or _FORCED."""
    selection, slot_feature = search.selection, search.space.slot_feature
    live, frame = _node(selection)
    bits, fields = bits_of(selection, item), fields_of(selection, item)
    cost = count_common(live, bits)
    for i in range(frame[N_FORCED] if 0 < cost <= n_spare else 0):
        forced = selection.forced[i]
        same_feature = slot_feature[fields_of(selection, forced)[SLOT]] == slot_feature[fields[SLOT]]
        if same_feature and within(bits_of(selection, forced), bits, live):
            cost = _FORCED
            break
    fields[STAMP], fields[COST] = selection.stamp, cost if cost <= n_spare else _FORCED
    search.host.work += 6 + selection.width // 8 + frame[N_FORCED]
    return fields[COST]


@kernel
def _propagate(search: Search) -> int:
    """Kill the members that would complete a nogood alone. Returns the cheapest item of the dearest nogood."""
    selection, width = search.selection, search.selection.width
    live, frame = _node(selection)
    doomed, common = row(selection.scratch, 0, width), row(selection.scratch, 1, width)
    active, refs, first_ref = selection.active, selection.refs, selection.first_ref
    while True:
        n_spare = count_common(live, live) - search.best - 1
        for i in range(frame[N_FORCED]):
            n_spare = n_spare if overlap(live, bits_of(selection, selection.forced[i])) else -1
        if n_spare < 0:
            return _PRUNED
        selection.stamp += 1
        clear(doomed)
        choice, dearest, work = _NO_NOGOOD, 0, 30
        for i in range(frame[FIRST_ACTIVE], selection.n_loaded):
            nogood, cheapest, least = active[i], -1, _FORCED
            unite(common, live, live)
            for ref in range(first_ref[nogood], first_ref[nogood + 1]):
                fields = fields_of(selection, refs[ref])
                cost = fields[COST] if fields[STAMP] == selection.stamp else _cost(search, refs[ref], n_spare)
                if cost < least:
                    cheapest, least = refs[ref], cost
                if cost == 0:
                    break
                if cost != _FORCED:
                    intersect(common, common, bits_of(selection, refs[ref]))
                work += 2 + width // 16
            if least == _FORCED:
                spend(search.host, work)
                return _PRUNED
            if least == 0:
                active[i], active[frame[FIRST_ACTIVE]] = active[frame[FIRST_ACTIVE]], nogood
                frame[FIRST_ACTIVE] += 1
                continue
            unite(doomed, doomed, common)
            if least > dearest:
                choice, dearest = cheapest, least
        spend(search.host, work)
        if not overlap(doomed, live):
            return choice
        subtract(live, live, doomed)

"""Stage 4: pull a counterexample toward the explained row, so that it rules out as many boxes as it can."""

from anchorex_plugin.native.bitsets import clear, copy, sort_by_key, subtract, unite
from anchorex_plugin.native.jit import kernel, small_kernel
from anchorex_plugin.native.memory import Ints, Longs
from anchorex_plugin.prover.bound import best_offer, total_gain
from anchorex_plugin.prover.masks import ALL_OFFERS, mask
from anchorex_plugin.prover.state import Prover
from anchorex_plugin.prover.walk import narrow
from anchorex_plugin.search.space import has_cell, interval, is_inhabited, skip_pinned, unordered_slot

AT_HOME = 1 << 40


@kernel
def region_of(prover: Prover, offers: Longs) -> None:
    """Set the query's region to the part of the box in which each tree's best one among the offers holds."""
    problem, region = prover.problem, prover.query.region
    copy(region, prover.box)
    for t in range(problem.n_trees):
        bit = best_offer(problem, offers, t)
        if bit >= 0:
            for i in range(problem.first_literal[bit], problem.end_literal[bit]):
                narrow(
                    prover.space,
                    prover.trees,
                    region,
                    2 * problem.tests[problem.literals[i] >> 1] + (problem.literals[i] & 1),
                )
    prover.host.work += 12 * problem.n_trees


@small_kernel
def appeal_of(prover: Prover, f: int, cell: int) -> int:
    space, query = prover.space, prover.query
    n = space.n_ordered[f]
    if has_cell(space, query.home, f, cell):
        return AT_HOME
    if cell >= n:
        return query.appeal[space.first_value[unordered_slot(space, f, cell)] + 1]
    over = cell >= query.home[2 * f + 1]
    return query.appeal[space.first_value[2 * f + over] + (cell + 1 if over else n - cell)]


@kernel
def nearest_cell(prover: Prover, region: Ints, f: int) -> int:
    """The cell of a region that is most useful for a counterexample."""
    space, origin = prover.space, prover.query.origin[f]
    low, high = interval(space, region, f)
    best = skip_pinned(space, f, min(max(origin, low), high), -1) if low <= high else -1
    for slot in range(space.first_loose[f], space.first_loose[f + 1]):
        cell = space.slot_cell[slot]
        if region[slot] and (best < 0 or cell == origin or appeal_of(prover, f, cell) > appeal_of(prover, f, best)):
            best = cell
    return best


@kernel
def choose_point(prover: Prover, offers: Longs) -> bool:
    """Move the point to where the offers hold, if they can all hold together."""
    region_of(prover, offers)
    if not is_inhabited(prover.space, prover.query.region):
        return False
    for f in range(prover.space.n_features):
        prover.point[f] = nearest_cell(prover, prover.query.region, f)
    return True


@kernel
def _add_kills(prover: Prover, target: Longs, killed: Longs, j: int, cell: int) -> None:
    """Set `target` to `killed` and the offers that reject a cell of local feature `j`."""
    problem, space, f = prover.problem, prover.space, prover.problem.features[j]
    for slot in range(space.first_loose[f], space.first_loose[f + 1]):
        if space.slot_cell[slot] == cell:
            unite(target, killed, mask(problem, problem.loose_row[slot]))
            return
    gap, end = problem.first_local[j], problem.first_local[j + 1]
    while gap < end:
        middle = (gap + end) >> 1
        gap, end = (middle + 1, end) if prover.trees.test_cut[problem.tests[middle]] < cell else (gap, middle)
    gap -= problem.first_local[j]
    unite(target, killed, mask(problem, problem.below_row[j] + gap))
    unite(target, target, mask(problem, problem.above_row[j] + gap))


@kernel
def offers_at_point(prover: Prover) -> Longs:
    problem = prover.problem
    offers = mask(problem, problem.n_rows)
    clear(offers)
    for j in range(problem.n_features):
        _add_kills(prover, offers, offers, j, prover.point[problem.features[j]])
    subtract(offers, mask(problem, ALL_OFFERS), offers)
    return offers


@kernel
def is_clear_win(prover: Prover, offers: Longs) -> bool:
    trees, query = prover.trees, prover.query
    excess = total_gain(prover, offers) - prover.problem.need + trees.doubt * query.clear_only
    exact = trees.exact_ties[query.label * trees.n_classes + prover.rival] != 0
    return excess >= trees.doubt or (excess == 0 and exact)


@kernel
def wins(prover: Prover, offers: Longs) -> bool:
    """A near-tie will do only if nothing could settle it."""
    if prover.trees.repeatable:
        return is_clear_win(prover, offers)
    return total_gain(prover, offers) >= prover.problem.need


@kernel
def _still_wins(prover: Prover, others: Longs, j: int, cell: int) -> bool:
    problem = prover.problem
    offers = mask(problem, problem.n_rows)
    _add_kills(prover, offers, others, j, cell)
    subtract(offers, mask(problem, ALL_OFFERS), offers)
    return wins(prover, offers)


@kernel
def pull_point(prover: Prover) -> None:
    """Bring each feature as near home as it will go, those in the least appealing cells first."""
    problem, point, order = prover.problem, prover.point, prover.pull_order
    earlier, others = mask(problem, problem.n_rows + 1), mask(problem, problem.n_rows + 2)
    clear(earlier)
    n_away = 0
    for j in range(problem.n_features):
        f = problem.features[j]
        order[n_away], prover.pull_key[n_away] = j, appeal_of(prover, f, point[f])
        if prover.pull_key[n_away] == AT_HOME:
            _add_kills(prover, earlier, earlier, j, point[f])
        else:
            n_away += 1
    sort_by_key(prover.pull_key, order, 0, n_away)
    later = problem.n_rows + 3
    clear(mask(problem, later + n_away))
    for i in range(n_away - 1, 0, -1):
        cell = point[problem.features[order[i]]]
        _add_kills(prover, mask(problem, later + i), mask(problem, later + i + 1), order[i], cell)
    for i in range(n_away):
        unite(others, earlier, mask(problem, later + i + 1))
        _pull_feature(prover, others, order[i])
        _add_kills(prover, earlier, earlier, order[i], point[problem.features[order[i]]])
    prover.host.work += 20 * problem.n_features


@kernel
def _pull_feature(prover: Prover, others: Longs, j: int) -> None:
    space, f = prover.space, prover.problem.features[j]
    near, far, n = nearest_cell(prover, prover.box, f), prover.point[f], space.n_ordered[f]
    ordered = near < n and far < n and not _is_pinned(prover, f, far)
    if ordered and appeal_of(prover, f, near) == AT_HOME:
        low, high = interval(space, prover.query.home, f)
        edge = min(max(far, low), high)
        near = near if _is_pinned(prover, f, edge) else edge
    if near != far and _still_wins(prover, others, j, near):
        far = near
    while ordered and abs(far - near) > 1:
        middle = (near + far) >> 1
        usable = has_cell(space, prover.box, f, middle) and not _is_pinned(prover, f, middle)
        near, far = (near, middle) if usable and _still_wins(prover, others, j, middle) else (middle, far)
    prover.point[f] = far


@small_kernel
def _is_pinned(prover: Prover, f: int, cell: int) -> bool:
    return prover.space.is_pinned[prover.space.first_cell[f] + cell] != 0

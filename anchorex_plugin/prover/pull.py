"""Stage 4: pull a counterexample toward the query's origin, so that it rules out as many boxes as it can."""

from anchorex_plugin.native.bitsets import clear, copy, sort_by_key, subtract, unite
from anchorex_plugin.native.jit import kernel, small_kernel
from anchorex_plugin.native.memory import Ints, Longs
from anchorex_plugin.prover.grid import has_cell, interval, is_inhabited, skip_pinned, unordered_slot
from anchorex_plugin.prover.problem import ALL_OFFERS, Problem, best_offer, gain_of, mask
from anchorex_plugin.prover.query import DOUBT, EXACT_TIE, Context, current_target
from anchorex_plugin.prover.sweep import expect_feature, killed_by_others, pass_feature, start_sweep, survivors
from anchorex_plugin.prover.trees import narrow

PREFERRED = 1 << 40


class Point(Context):
    """The counterexample in the making."""

    problem: Problem
    cells: Ints
    order: Ints
    key: Longs
    random: int
    """The generator of the local searches."""

    def __init__(self, context: Context, problem: Problem) -> None:
        super().__init__(context, problem=problem)
        self.allocate(self.grid.n_features, "cells", "order", "key")


@kernel
def region_of(point: Point, offers: Longs) -> None:
    """Set the query's region to the part of the box in which each tree's best one among the offers holds."""
    problem, region = point.problem, point.query.region
    copy(region, point.box)
    for t in range(problem.n_trees):
        bit = best_offer(problem, offers, t)
        if bit >= 0:
            for i in range(problem.first_literal[bit], problem.end_literal[bit]):
                local = problem.literals[i]
                narrow(point.trees, region, 2 * problem.tests[local >> 1] + (local & 1))
    point.host.work += 12 * problem.n_trees


@small_kernel
def demand_for(point: Point, f: int, cell: int) -> int:
    grid, query = point.grid, point.query
    n = grid.n_ordered[f]
    if has_cell(grid, query.preferred, f, cell):
        return PREFERRED
    if cell >= n:
        return query.demand[grid.first_value[unordered_slot(grid, f, cell)] + 1]
    over = cell >= query.preferred[2 * f + 1]
    return query.demand[grid.first_value[2 * f + over] + (cell + 1 if over else n - cell)]


@kernel
def nearest_cell(point: Point, region: Ints, f: int) -> int:
    """The cell of a region that is most useful for a counterexample."""
    grid, origin = point.grid, point.query.origin[f]
    low, high = interval(grid, region, f)
    best = skip_pinned(grid, f, min(max(origin, low), high), -1) if low <= high else -1
    for slot in range(grid.first_loose[f], grid.first_loose[f + 1]):
        cell = grid.slot_cell[slot]
        if region[slot] and (best < 0 or cell == origin or demand_for(point, f, cell) > demand_for(point, f, best)):
            best = cell
    return best


@kernel
def choose_point(point: Point, offers: Longs) -> bool:
    """Move the point to where the offers hold, if they can all hold together."""
    region_of(point, offers)
    if not is_inhabited(point.grid, point.query.region):
        return False
    for f in range(point.grid.n_features):
        point.cells[f] = nearest_cell(point, point.query.region, f)
    return True


@kernel
def _kills(point: Point, j: int, cell: int) -> tuple[int, int]:
    """The two rows of the offers that reject a cell of local feature `j`."""
    problem, grid, f = point.problem, point.grid, point.problem.features[j]
    for slot in range(grid.first_loose[f], grid.first_loose[f + 1]):
        if grid.slot_cell[slot] == cell:
            return problem.loose_row[slot], problem.loose_row[slot]
    gap, end = problem.first_local[j], problem.first_local[j + 1]
    while gap < end:
        middle = (gap + end) >> 1
        gap, end = (middle + 1, end) if point.trees.test_cut[problem.tests[middle]] < cell else (gap, middle)
    gap -= problem.first_local[j]
    return problem.below_row[j] + gap, problem.above_row[j] + gap


@kernel
def offers_at_point(point: Point) -> Longs:
    problem = point.problem
    offers = mask(problem, problem.n_rows)
    clear(offers)
    for j in range(problem.n_features):
        killed, also_killed = _kills(point, j, point.cells[problem.features[j]])
        unite(offers, offers, mask(problem, killed))
        unite(offers, offers, mask(problem, also_killed))
    subtract(offers, mask(problem, ALL_OFFERS), offers)
    return offers


@kernel
def is_clear_win(point: Point, offers: Longs) -> bool:
    target = current_target(point.query)
    excess = gain_of(point.problem, offers) - point.problem.need + target[DOUBT] * point.query.clear_only
    return excess >= target[DOUBT] or (excess == 0 and target[EXACT_TIE] != 0)


@kernel
def wins(point: Point, offers: Longs) -> bool:
    """A near-tie will do only if nothing could settle it."""
    if point.trees.repeatable:
        return is_clear_win(point, offers)
    return gain_of(point.problem, offers) >= point.problem.need


@kernel
def pull_point(point: Point) -> None:
    """Bring each feature as near the preferred box as it will go, those in the cells of least demand first."""
    problem, cells, order, n_away = point.problem, point.cells, point.order, 0
    for j in range(problem.n_features):
        order[n_away], point.key[n_away] = j, demand_for(point, problem.features[j], cells[problem.features[j]])
        n_away += point.key[n_away] != PREFERRED
    sort_by_key(point.key, order, 0, n_away)
    start_sweep(problem, n_away)
    for j in range(problem.n_features):
        if has_cell(point.grid, point.query.preferred, problem.features[j], cells[problem.features[j]]):
            pass_feature(problem, _kills(point, j, cells[problem.features[j]]))
    for i in range(n_away - 1, 0, -1):
        expect_feature(problem, i, _kills(point, order[i], cells[problem.features[order[i]]]))
    for i in range(n_away):
        _pull_feature(point, killed_by_others(problem, i), order[i])
        pass_feature(problem, _kills(point, order[i], cells[problem.features[order[i]]]))
    point.host.work += 20 * problem.n_features


@kernel
def _still_wins(point: Point, others: Longs, j: int, cell: int) -> bool:
    return wins(point, survivors(point.problem, others, _kills(point, j, cell)))


@kernel
def _pull_feature(point: Point, others: Longs, j: int) -> None:
    grid, f = point.grid, point.problem.features[j]
    near, far, n = nearest_cell(point, point.box, f), point.cells[f], grid.n_ordered[f]
    ordered = near < n and far < n and not _is_pinned(point, f, far)
    if ordered and demand_for(point, f, near) == PREFERRED:
        low, high = interval(grid, point.query.preferred, f)
        edge = min(max(far, low), high)
        near = near if _is_pinned(point, f, edge) else edge
    if near != far and _still_wins(point, others, j, near):
        far = near
    while ordered and abs(far - near) > 1:
        middle = (near + far) >> 1
        usable = has_cell(grid, point.box, f, middle) and not _is_pinned(point, f, middle)
        near, far = (near, middle) if usable and _still_wins(point, others, j, middle) else (middle, far)
    point.cells[f] = far


@small_kernel
def _is_pinned(point: Point, f: int, cell: int) -> bool:
    return point.grid.is_pinned[point.grid.first_cell[f] + cell] != 0

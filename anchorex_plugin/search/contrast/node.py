"""A node of the search: a region of cells, and its cheapest point.

A feature is *open* while the point keeps the origin's cell, and the region then holds what it may still change to.
It is changed by one of three *moves*: down, up, or to a loose cell.
"""

from math import inf

from anchorex_plugin.native.host import Host
from anchorex_plugin.native.jit import kernel, small_kernel
from anchorex_plugin.native.memory import Bytes, Floats, Ints, State
from anchorex_plugin.prover.grid import GridArrays, interval, set_interval, skip_pinned
from anchorex_plugin.prover.trees import Trees

DOWN, UP, LOOSE, N_MOVES = range(4)
HOLDS = -1.0


class Node(State):
    grid: GridArrays
    trees: Trees
    host: Host
    origin: Ints
    costs: Floats
    pivots: Ints
    start: Ints
    """The point to start from. Its changes stay as they are."""
    frame: Ints
    """The region's slots, then the point's cells, then whether to pass over near-ties."""
    n_changed: int
    prices: Floats
    """Per literal: HOLDS at the point, or else a lower bound on what making it hold adds to the cost."""
    moves: Bytes
    """Per literal that does not hold, a bit for each move that can make it."""

    def __init__(self, trees: Trees, host: Host) -> None:
        super().__init__(grid=trees.grid, trees=trees, host=host)
        self.allocate(self.grid.n_features, "origin", "pivots", "start")
        self.allocate(self.grid.first_cell[-1], "costs")
        self.allocate(self.grid.n_slots + self.grid.n_features + 1, "frame")
        self.allocate(2 * len(trees.test_cut), "prices", "moves")


@small_kernel
def cell_of(node: Node, f: int) -> int:
    return node.frame[node.grid.n_slots + f]


@small_kernel
def is_open(node: Node, f: int) -> bool:
    return cell_of(node, f) == node.origin[f]


@small_kernel
def _first_above(node: Node, f: int) -> int:
    return node.pivots[f] + (node.pivots[f] == node.origin[f])


@small_kernel
def _is_offered(node: Node, f: int, cell: int) -> bool:
    return (
        node.start[f] == node.origin[f] and cell != node.origin[f] and node.costs[node.grid.first_cell[f] + cell] < inf
    )


@kernel
def write_root(node: Node, frame: Ints) -> None:
    """The point `start`, with its other features open to all of their allowed cells."""
    grid = node.grid
    for f in range(grid.n_features):
        first, low, high = grid.first_cell[f], grid.n_ordered[f], -1
        for cell in range(grid.n_ordered[f]):
            if _is_offered(node, f, cell) and not grid.is_pinned[first + cell]:
                low, high = min(low, cell), cell
        set_interval(grid, frame, f, low, high)
        for slot in range(grid.first_loose[f], grid.first_loose[f + 1]):
            frame[slot] = _is_offered(node, f, grid.slot_cell[slot])
        frame[grid.n_slots + f] = node.start[f]
        node.frame[2 * f] = -1  # so that `load` prices it afresh
    frame[len(frame) - 1] = 0


@kernel
def forbid(node: Node, frame: Ints, f: int, moves: int) -> None:
    """Take the cells of some moves, given as bits, out of a frame's region."""
    grid = node.grid
    low, high = interval(grid, frame, f)
    if moves >> DOWN & 1:
        low = skip_pinned(grid, f, max(low, _first_above(node, f)), 1)
    if moves >> UP & 1:
        high = min(high, node.pivots[f] - 1)
    set_interval(grid, frame, f, low, high)
    for slot in range(grid.first_loose[f], grid.first_loose[f + 1]):
        frame[slot] &= ~moves >> LOOSE


@kernel
def move_point(node: Node, frame: Ints, f: int) -> bool:
    """To a feature's cheapest cell in a region that has those of one move only. False if it has none."""
    grid, first, best = node.grid, node.grid.first_cell[f], -1
    low, high = interval(grid, frame, f)
    if low <= high:
        best = low if low >= node.pivots[f] else skip_pinned(grid, f, high, -1)
    for slot in range(grid.first_loose[f], grid.first_loose[f + 1]):
        if frame[slot] and (best < 0 or node.costs[first + grid.slot_cell[slot]] < node.costs[first + best]):
            best = grid.slot_cell[slot]
    frame[grid.n_slots + f] = best
    return best >= 0


@kernel
def load(node: Node, frame: Ints) -> float:
    """Become the node of a frame. Returns the cost of its point."""
    grid, own, cost = node.grid, node.frame, 0.0
    node.n_changed = 0
    for f in range(grid.n_features):
        cell = frame[grid.n_slots + f]
        differs = (own[2 * f] != frame[2 * f]) | (own[2 * f + 1] != frame[2 * f + 1]) | (cell_of(node, f) != cell)
        for slot in range(grid.first_loose[f], grid.first_loose[f + 1]):
            differs |= own[slot] != frame[slot]
            own[slot] = frame[slot]
        if differs:
            own[2 * f], own[2 * f + 1], own[grid.n_slots + f] = frame[2 * f], frame[2 * f + 1], cell
            _price_literals(node, f)
        node.n_changed += cell != node.origin[f]
        cost += node.costs[grid.first_cell[f] + cell]
    own[len(own) - 1] = frame[len(own) - 1]
    node.host.work += 2 * len(own)
    return cost


@kernel
def _price_literals(node: Node, f: int) -> None:
    grid, trees, frame, costs = node.grid, node.trees, node.frame, node.costs
    first, cell, pivot, above = grid.first_cell[f], cell_of(node, f), node.pivots[f], _first_above(node, f)
    first_slot, end_slot, own_slot = grid.first_loose[f], grid.first_loose[f + 1], -1
    for slot in range(first_slot, end_slot):
        own_slot = slot if grid.slot_cell[slot] == cell else own_slot
    low, high = interval(grid, frame, f)
    for test in range(trees.first_test[f], trees.first_test[f + 1]):
        cut, offset = trees.test_cut[test], trees.test_first_flag[test] - first_slot
        member = cell <= cut if own_slot < 0 else trees.flags[offset + own_slot] != 0
        start, end = (max(low, cut + 1), high) if member else (low, min(high, cut))
        least, moves = inf, 0
        if start <= end:
            least, moves = costs[first + min(max(pivot, start), end)], (start < pivot) << DOWN | (end >= above) << UP
        for slot in range(first_slot, end_slot):
            if frame[slot] and trees.flags[offset + slot] != member:
                least, moves = min(least, costs[first + grid.slot_cell[slot]]), moves | 1 << LOOSE
        failing = 2 * test + member
        node.prices[failing], node.prices[failing ^ 1] = max(least - costs[first + cell], 0.0), HOLDS
        node.moves[failing] = moves
    node.host.work += (trees.first_test[f + 1] - trees.first_test[f]) * (4 + end_slot - first_slot)

"""A grid as kernels see it, and their helpers for boxes. `ir.grid` describes the slots of a box.

A *region* is a box whose pinned slots are explicit: a pinned cell belongs to it by its slot, not by the interval.
"""

import numpy as np

from anchorex_plugin.ir.grid import Grid
from anchorex_plugin.native.jit import kernel, small_kernel
from anchorex_plugin.native.memory import Bytes, Ints, State


class GridArrays(State):
    n_features: int
    n_slots: int
    n_ordered: Ints
    n_cells: Ints
    first_loose: Ints
    first_cell: Ints
    """Where each feature starts in the vectors that have an entry per cell."""
    first_value: Ints
    """Where each slot starts in the vectors that have an entry per slot and value."""
    slot_cell: Ints
    slot_feature: Ints
    is_pinned: Bytes
    """Per cell."""

    def __init__(self, grid: Grid) -> None:
        first_cell = np.concatenate([[0], np.cumsum(grid.n_cells)])
        is_pinned = np.zeros(first_cell[-1], np.int8)
        is_pinned[(first_cell[grid.slot_feature] + grid.slot_cell)[grid.is_pinned]] = 1
        super().__init__(
            n_features=len(grid.n_cells),
            n_slots=grid.n_slots,
            n_ordered=grid.n_ordered,
            n_cells=grid.n_cells,
            first_loose=grid.first_loose,
            first_cell=first_cell,
            first_value=np.cumsum([0, *np.where(grid.slot_cell < 0, grid.n_ordered[grid.slot_feature] + 1, 2)]),
            slot_cell=grid.slot_cell,
            slot_feature=grid.slot_feature,
            is_pinned=is_pinned,
        )


@small_kernel
def interval(grid: GridArrays, box: Ints, f: int) -> tuple[int, int]:
    """The first and last ordered cell. The interval is empty if they cross."""
    return grid.n_ordered[f] - box[2 * f], box[2 * f + 1] - 1


@small_kernel
def set_interval(grid: GridArrays, box: Ints, f: int, low: int, high: int) -> None:
    box[2 * f] = grid.n_ordered[f] - low if low <= high else 0
    box[2 * f + 1] = high + 1 if low <= high else 0


@small_kernel
def unordered_slot(grid: GridArrays, f: int, cell: int) -> int:
    return grid.first_loose[f] + cell - grid.n_ordered[f]


@small_kernel
def has_cell(grid: GridArrays, box: Ints, f: int, cell: int) -> bool:
    if cell >= grid.n_ordered[f]:
        return box[unordered_slot(grid, f, cell)] != 0
    low, high = interval(grid, box, f)
    return low <= cell <= high


@small_kernel
def add_cell(grid: GridArrays, box: Ints, f: int, cell: int) -> None:
    n = grid.n_ordered[f]
    if cell >= n:
        box[unordered_slot(grid, f, cell)] = 1
    else:
        box[2 * f] = max(box[2 * f], n - cell)
        box[2 * f + 1] = max(box[2 * f + 1], cell + 1)


@kernel
def empty_feature(grid: GridArrays, box: Ints, f: int) -> None:
    box[2 * f] = box[2 * f + 1] = 0
    for slot in range(grid.first_loose[f], grid.first_loose[f + 1]):
        box[slot] = 0


@small_kernel
def skip_pinned(grid: GridArrays, f: int, cell: int, step: int) -> int:
    """The nearest ordered cell in one direction that is not pinned, or one past the end."""
    while 0 <= cell < grid.n_ordered[f] and grid.is_pinned[grid.first_cell[f] + cell]:
        cell += step
    return cell


@kernel
def make_region(grid: GridArrays, box: Ints) -> None:
    """Turn a box into a region, in place."""
    for slot in range(2 * grid.n_features, grid.n_slots):
        f, cell = grid.slot_feature[slot], grid.slot_cell[slot]
        if cell < grid.n_ordered[f]:
            box[slot] = has_cell(grid, box, f, cell)
            low, high = interval(grid, box, f)
            set_interval(grid, box, f, low + (low == cell), high)


@kernel
def is_inhabited(grid: GridArrays, region: Ints) -> bool:
    for f in range(grid.n_features):
        low, high = interval(grid, region, f)
        any_cell = low <= high
        for slot in range(grid.first_loose[f], grid.first_loose[f + 1]):
            any_cell |= region[slot] != 0
        if not any_cell:
            return False
    return True


@kernel
def region_of_cells(grid: GridArrays, region: Ints, cells: Ints) -> None:
    for slot in range(grid.n_slots):
        region[slot] = 0
    for f in range(grid.n_features):
        add_cell(grid, region, f, cells[f])
    make_region(grid, region)

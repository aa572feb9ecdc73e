"""What a search for a contrast is asked and what it answers, in cells and class positions."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from anchorex_plugin.ir.grid import Grid


class ContrastTask(NamedTuple):
    origin: np.ndarray
    label: int
    to: int | None
    """The class to reach, which is not `label`. With None, any other."""
    costs: np.ndarray
    """Of moving to each cell, feature after feature: 0 at the origin, and infinite where it is not allowed."""
    pivots: np.ndarray
    """Per feature, the ordered cell from which costs rise both ways. But for the origin, finite ones have no gap."""
    time_limit: float | None = None

    def box(self, grid: Grid) -> np.ndarray:
        """The least box that holds every allowed change."""
        first, allowed = grid.first_cell, np.isfinite(self.costs)
        box = (allowed[first[grid.slot_feature] + grid.slot_cell] & ~grid.is_pinned).astype(np.int32)
        for f, n in enumerate(grid.n_ordered):
            cells = np.flatnonzero(allowed[first[f] :][:n])
            box[2 * f : 2 * f + 2] = (n - cells[0], cells[-1] + 1) if len(cells) else 0
        return box


class ContrastSolution(NamedTuple):
    """`exists` is None where that was not decided."""

    exists: bool | None
    cells: np.ndarray | None = None
    fewest: bool = False
    """Proven to change the fewest features."""
    optimal: bool = False
    """And to be the cheapest such change."""


class Solver(Protocol):
    def cancel_when(self, cancelled: Callable[[], bool]) -> None: ...
    def solve(self, task: ContrastTask) -> ContrastSolution: ...

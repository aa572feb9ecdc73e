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
        allowed = np.split(np.isfinite(self.costs), np.cumsum(grid.n_cells)[:-1])
        cells = np.tile(self.origin, (grid.n_cells.max(), 1))
        for f, own in enumerate(allowed):
            cells[: own.sum(), f] = np.flatnonzero(own)
        return grid.hull(cells)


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

"""Contrasts for a formula. Its features are truth values and levels, so the fewest changes are also the cheapest."""

import time
from collections.abc import Callable

import numpy as np

from anchorex_plugin.ir.model import Model
from anchorex_plugin.native.host import Runtime
from anchorex_plugin.sat.encoding import Encoding
from anchorex_plugin.sat.oracle import GaveUp, Oracle
from anchorex_plugin.search.contrast import ContrastSolution, ContrastTask


class FormulaContrasts:
    """Asks a SAT solver for the other label, with fewer changes each time until there is no such row."""

    def __init__(self, model: Model) -> None:
        self._grid, self._encoding, self._runtime = model.grid, Encoding(model), Runtime()

    def cancel_when(self, cancelled: Callable[[], bool]) -> None:
        self._runtime.cancelled = cancelled

    def solve(self, task: ContrastTask) -> ContrastSolution:
        self._runtime.deadline = time.perf_counter() + (np.inf if task.time_limit is None else task.time_limit)
        grid, cells, features, best = self._grid, self._encoding.cells, range(len(task.origin)), None
        changes = cells.circuit.n_variables + 1 + np.arange(len(features))
        staying = cells.limits(grid.boxes(task.origin[None])[0])
        with Oracle(self._runtime) as oracle:
            oracle.queue(self._encoding.upset(task.label, 1 - task.label))
            oracle.queue(cells.limits(task.box(grid))[:, None].tolist())
            oracle.queue(np.column_stack([changes[grid.slot_feature], staying]).tolist())
            try:
                while oracle.solve():
                    region = cells.region(oracle.get_model())
                    best = np.array([grid.cells_in(region, f, is_region=True)[0] for f in features])
                    oracle.add_atmost(changes.tolist(), int((best != task.origin).sum()) - 1)
            except GaveUp:
                return ContrastSolution(None if best is None else True, best)
        return ContrastSolution(False) if best is None else ContrastSolution(True, best, True, True)

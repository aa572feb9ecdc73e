"""The paper's check: a term t is an abductive explanation if t ∧ Σ ∧ ¬f is unsatisfiable."""

import numpy as np

from anchorex_plugin.ir.circuit import TRUE
from anchorex_plugin.ir.model import Model
from anchorex_plugin.native.host import CHECK, Runtime
from anchorex_plugin.prover.query import PROVEN, REFUTED, UNKNOWN, UNLIMITED, Checker
from anchorex_plugin.prover.trees import Trees
from anchorex_plugin.sat.encoding import Encoding
from anchorex_plugin.sat.oracle import GaveUp, Oracle

_CORES_KEPT = 32
_SOLVERS_KEPT = 100
_FREE = np.iinfo(np.int32).max


class _Duel:
    """One rival against one label: a solver, and the boxes that its latest unsatisfiable cores have proven."""

    def __init__(self, encoding: Encoding, label: int, rival: int, runtime: Runtime) -> None:
        self.oracle = Oracle(runtime)
        self.oracle.queue(encoding.upset(label, rival))
        self.proven = np.full((_CORES_KEPT, encoding.model.grid.n_slots), -1, np.int32)
        self.n_proven = 0


class CnfChecker(Checker):
    """One thread's checker for a formula or a voting forest.

    What a solver has learnt decides which counterexample it finds and what fits a budget, but never a verdict.
    So a caller that sets `verdicts_only` keeps the solvers from row to row, and any other gets new ones.
    """

    def __init__(self, model: Model, trees: Trees | None = None) -> None:
        super().__init__(model, trees)
        self._encoding, self._n_classes = Encoding(model), len(model.classes)
        self._duels: dict[tuple[int, int], _Duel] = {}
        self.verdicts_only = False
        self.runtime.handlers[CHECK] = self.answer

    def prepare(self) -> None:
        """Load a binary model's solvers, so that no row pays for it."""
        for label in range(2) if self._n_classes == 2 else ():
            self._duel(label, 1 - label).oracle.load()

    def reset(self) -> None:
        if not self.verdicts_only or len(self._duels) > _SOLVERS_KEPT:
            self._duels.clear()

    def answer(self) -> int:
        query = self.query
        budget = UNLIMITED if self.verdicts_only else query.budget
        try:
            rivals = (rival for rival in range(self._n_classes) if rival != query.label)
            return REFUTED if any(self._upsets(self._duel(query.label, rival), budget) for rival in rivals) else PROVEN
        except GaveUp:
            self.runtime.host.stopped = self.runtime.expired()
            return UNKNOWN

    def _duel(self, label: int, rival: int) -> _Duel:
        if (label, rival) not in self._duels:
            self._duels[label, rival] = _Duel(self._encoding, label, rival, self.runtime)
        return self._duels[label, rival]

    def _upsets(self, duel: _Duel, budget: int) -> bool:
        box, cells = self.query.box, self._encoding.cells
        if (duel.proven >= box).all(axis=1).any():
            return False
        limits = cells.limits(box)
        if duel.oracle.solve(limits[limits != TRUE].tolist(), budget):
            self.query.region[:] = cells.region(duel.oracle.get_model())
            return True
        needed = np.zeros(2 * cells.circuit.n_variables + 1, bool)  # a negative literal counts from the end
        needed[duel.oracle.get_core() or []] = True
        duel.proven[duel.n_proven % _CORES_KEPT] = np.where(needed[limits], box, _FREE)
        duel.n_proven += 1
        return False

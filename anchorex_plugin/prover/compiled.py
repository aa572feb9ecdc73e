"""The prover as Python sees it."""

import math
import time
from collections.abc import Sequence

import numpy as np

from anchorex_plugin.ir.model import Model
from anchorex_plugin.ir.scoring import Target
from anchorex_plugin.native.host import SETTLE
from anchorex_plugin.prover.prove import ProverState, prove
from anchorex_plugin.prover.query import NO_LABEL, PROVEN, REFUTED, UNKNOWN, Checker, Finding
from anchorex_plugin.prover.trees import Trees

_TREE_WALKS_PER_ROW = 4000
"""Near-ties are settled by the real model, at most this often for one tree and proportionally less for more."""


class Prover(Checker):
    """One thread's prover for an ensemble of trees."""

    def __init__(self, model: Model, trees: Trees | None = None) -> None:
        super().__init__(model, trees)
        self._state = ProverState(self.trees, self.query)
        self._settled: dict[bytes, int] = {}
        self.runtime.growable.append(self._state.branching)
        self.runtime.handlers[SETTLE] = self._settle
        self.query.function, self.query.argument = prove.load(), self._state.address
        self.aim([])
        self.reset()

    def reach(self, target: Target, box: np.ndarray, time_limit: float | None = None) -> Finding:
        """Look for a region of a box in which the leaves reach a target. "none" is the proof that there is none."""
        self.aim([target])
        self.runtime.deadline = time.perf_counter() + (math.inf if time_limit is None else time_limit)
        return self.find(box)

    def defend(self, label: int) -> None:
        if label != self.query.label:
            self.aim(self.model.scoring.targets(label), label)

    def reset(self) -> None:
        state = self._state
        state.paused.n_pending = state.point.random = self.query.turn = 0
        state.point.cells.fill(0)
        state.walk.known.fill(-1)
        state.walk.pruned.signs = state.kept.signs = -1
        self._settled.clear()

    def answer(self) -> int:
        return self.runtime.run(prove, self._state)

    def aim(self, targets: Sequence[Target], label: int = NO_LABEL) -> None:
        """From now on, a counterexample is a point that reaches any of these."""
        self.query.targets, self.query.label = targets, label
        self.query.turn = self._state.paused.n_pending = 0

    def _settle(self) -> int:
        if self.query.label == NO_LABEL:
            return UNKNOWN
        model, cells = self.model, self._state.point.cells[None, : self.query.grid.n_features]
        leaves = model.leaves(cells).tobytes()
        if leaves not in self._settled:
            if len(self._settled) >= max(16, _TREE_WALKS_PER_ROW // max(1, len(model.forest.target))):
                return UNKNOWN
            self._settled[leaves] = model.ask(model.theory.decode(model.grid.point(cells)))[0]
            self.runtime.host.next_poll = 0
        return PROVEN if self._settled[leaves] == self.query.label else REFUTED

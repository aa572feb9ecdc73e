"""The greatest sum of leaves in a box: a region that has it, and the proof that no point has more."""

import math
import time
from collections.abc import Sequence

import numpy as np

from anchorex_plugin.ir.model import Model
from anchorex_plugin.ir.scoring import OUT_OF_REACH, Target
from anchorex_plugin.prover.compiled import Prover
from anchorex_plugin.prover.query import NEED, PROVEN, UNLIMITED
from anchorex_plugin.prover.trees import Trees

_WORK_PER_TURN = 200_000_000
_EXACT_SHARE = 0.75
"""Of the time. A depth-first search bounds nothing until it ends, so the rest goes to proving looser bounds."""
_STEP_DOWN = 0.15
"""The share of the open gap that each of those proofs takes off."""


class Maximiser(Prover):
    """One thread's search for the greatest gain toward a target, whose own need plays no part."""

    def __init__(self, model: Model, trees: Trees, target: Target, box: np.ndarray) -> None:
        super().__init__(model, trees)
        self._target, self.query.box[:], self.query.maximising = target, box, 1
        self.found = -OUT_OF_REACH - 1
        """The greatest gain found. It starts under all that keep the theory, and over all that break it."""
        self.region: np.ndarray | None = None
        """Where every point has that gain or more."""
        self.ceiling = OUT_OF_REACH
        """No point of the box that keeps the theory gains more."""
        self._aim_above(self.found)

    @property
    def is_done(self) -> bool:
        return self.found >= self.ceiling

    def advance(self, deadline: float, budget: int = UNLIMITED) -> bool:
        """Go on with the proof that was last aimed. Says whether it is finished."""
        query, before = self.query, int(self.query.targets[NEED])
        self.runtime.deadline, query.budget, query.resumable = deadline, budget, 1
        finished, need = self.answer() == PROVEN, int(query.targets[NEED])
        if need > before:
            self.found, self.region = need - 1, query.best.copy()
        if finished:
            self.ceiling = need - 1
        return finished

    def lower_ceiling(self, deadline: float) -> None:
        """From the sum of each tree's best leaf in the box, which one walk gives, by ever harder proofs."""
        self._aim_above(OUT_OF_REACH)
        self.advance(math.inf)
        self.ceiling = int(self._state.walk.most[: 2 * len(self.trees.roots) : 2].sum())
        while not self.is_done:
            self._aim_above(self.ceiling - math.ceil(_STEP_DOWN * (self.ceiling - self.found)))
            if not self.advance(deadline):
                break

    def _aim_above(self, gain: int) -> None:
        self.aim([self._target._replace(need=gain + 1)])


def maximise(searches: Sequence[Maximiser], time_limit: float) -> None:
    """Run the searches in turns, so that an easy one leaves its time to a hard one."""
    start, unfinished = time.perf_counter(), searches
    while unfinished and time.perf_counter() < (deadline := start + _EXACT_SHARE * time_limit):
        unfinished = [search for search in unfinished if not search.advance(deadline, _WORK_PER_TURN)]
    for i, search in enumerate(unfinished):
        now = time.perf_counter()
        search.lower_ceiling(now + (start + time_limit - now) / (len(unfinished) - i))

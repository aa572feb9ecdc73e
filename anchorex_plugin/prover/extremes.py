"""The least and the greatest sum of leaves in a box: regions that have them, and proofs that no point goes further."""

import math
import time
from typing import Any, NamedTuple

import numpy as np

from anchorex_plugin.ir.model import Model
from anchorex_plugin.ir.scoring import OUT_OF_REACH, Target
from anchorex_plugin.prover.compiled import Prover
from anchorex_plugin.prover.query import NEED, PROVEN, UNLIMITED
from anchorex_plugin.prover.trees import Trees

_WORK_PER_TURN = 100_000_000
_FIRST_NEIGHBOURHOODS, _FIXED_SHARE = 40, 0.4
"""How many are searched after the first turn, and the share of the features that each one fixes."""
_EXACT_SHARE = 0.75
"""Of the time. A depth-first search bounds nothing until it ends, so the rest goes to proving looser bounds."""
_STEP_DOWN = 0.15
"""The share of the open gap that each of those proofs takes off."""


class Extreme(NamedTuple):
    """What is known of the greatest gain in a box, among the points that keep the theory."""

    found: int = -OUT_OF_REACH - 1
    """The greatest found. It starts under that of any point that keeps the theory, and over that of any other."""
    region: np.ndarray | None = None
    """Where every point gains that much or more."""
    ceiling: int = OUT_OF_REACH
    """No point gains more."""

    @property
    def is_settled(self) -> bool:
        return self.found >= self.ceiling


class _Maximiser(Prover):
    """One thread's search for the greatest gain toward a target, whose own need plays no part."""

    def start(self, target: Target, box: np.ndarray) -> None:
        self.reset()
        self._target, self._box, self.extreme, self.query.maximising = target, box, Extreme(), 1
        self._n_turns = 0
        self._aim_above(self.extreme.found)

    def take_turn(self, deadline: float) -> bool:
        """Go on with the proof, and say whether it is finished.

        It is several times quicker once it has the best point. Searching around the best so far finds that sooner.
        """
        if self._prove(deadline, _WORK_PER_TURN):
            return True
        self._n_turns += 1
        grid, random = self.model.grid, np.random.default_rng(self._n_turns)
        for _ in range(math.ceil(_FIRST_NEIGHBOURHOODS / self._n_turns)):
            if self.extreme.region is not None:
                fixed = (random.random(len(grid.n_cells)) < _FIXED_SHARE)[grid.slot_feature]
                self._search(np.where(fixed, self.extreme.region, self._box), deadline, _WORK_PER_TURN // 10, False)
        return False

    def _prove(self, deadline: float, budget: int = UNLIMITED) -> bool:
        if finished := self._search(self._box, deadline, budget, True):
            self.extreme = self.extreme._replace(ceiling=int(self.query.targets[NEED]) - 1)
        return finished

    def _search(self, box: np.ndarray, deadline: float, budget: int, resumable: bool) -> bool:
        """One that is not `resumable` leaves a paused proof as it is, but for raising its need."""
        query, before = self.query, int(self.query.targets[NEED])
        query.box[:], self.runtime.deadline, query.budget, query.resumable = box, deadline, budget, resumable
        finished, need = self.answer() == PROVEN, int(query.targets[NEED])
        if need > before:
            self.extreme = self.extreme._replace(found=need - 1, region=query.best.copy())
        return finished

    def lower_ceiling(self, deadline: float) -> None:
        """From the sum of each tree's best leaf in the box, which one walk gives, by ever harder proofs."""
        self._aim_above(OUT_OF_REACH)
        self._prove(math.inf)
        best_leaves = self._state.walk.most[: 2 * len(self.trees.roots) : 2]
        self.extreme = self.extreme._replace(ceiling=int(best_leaves.sum()))
        while not self.extreme.is_settled:
            found, _, ceiling = self.extreme
            self._aim_above(ceiling - math.ceil(_STEP_DOWN * (ceiling - found)))
            if not self._prove(deadline):
                break

    def _aim_above(self, gain: int) -> None:
        self.aim([self._target._replace(need=gain + 1)])


class Extremes:
    """Finds the least and the greatest sum of a model's single score. Threads may share one."""

    def __init__(self, model: Model) -> None:
        self.model, self._trees = model, Trees(model)
        self._idle: list[list[_Maximiser]] = []

    def __reduce__(self) -> Any:
        return Extremes, (self.model,)

    def find(self, box: np.ndarray, time_limit: float) -> list[Extreme]:
        """Downward, and upward. The two searches take turns, so that an easy one leaves its time to a hard one."""
        try:
            searches = self._idle.pop()
        except IndexError:
            searches = [_Maximiser(self.model, self._trees) for _ in range(2)]
        searches[0].start(self.model.scoring.below(0), box)
        searches[1].start(self.model.scoring.at_least(0), box)
        start, unfinished = time.perf_counter(), searches
        while unfinished and time.perf_counter() < (deadline := start + _EXACT_SHARE * time_limit):
            unfinished = [search for search in unfinished if not search.take_turn(deadline)]
        for i, search in enumerate(unfinished):
            now = time.perf_counter()
            search.lower_ceiling(now + (start + time_limit - now) / (len(unfinished) - i))
        extremes = [search.extreme for search in searches]
        self._idle.append(searches)
        return extremes

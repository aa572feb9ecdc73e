"""An incremental SAT solver that heeds the clock and Ctrl-C."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from pysat.solvers import Gluecard4

from anchorex_plugin.search.checker import UNLIMITED
from anchorex_plugin.search.native.host import Line

_CLAUSES_PER_SLICE = 2000
_WORK_PER_SLICE = 5_000_000
_WORK_PER_PROPAGATION = 150
_WORK_PER_CALL = 30_000


class GaveUp(Exception):
    """The time or the budget ran out before the answer."""


class Oracle(Gluecard4):
    """Glucose, with cardinality constraints. It loads and solves in slices of a few milliseconds."""

    def __init__(self, line: Line) -> None:
        super().__init__()
        self._line = line
        self._queued: deque[Iterator[Sequence[int]]] = deque()
        self._propagations = 0

    def queue(self, clauses: Iterable[Sequence[int]]) -> None:
        """Add clauses, which are not read until the next `load` or `solve`."""
        self._queued.append(iter(clauses))

    def load(self) -> None:
        while self._queued:
            clauses = list(islice(self._queued[0], _CLAUSES_PER_SLICE))
            self.append_formula(clauses)
            if len(clauses) < _CLAUSES_PER_SLICE:
                self._queued.popleft()
            elif self._line.expired():
                raise GaveUp

    def solve(self, assumptions: Sequence[int] = (), budget: int = UNLIMITED) -> bool:
        """`budget` is in the search's units of work."""
        self.load()
        host = self._line.host
        limit = host.work + budget
        while host.work <= limit and not self._line.expired():
            self.prop_budget(1 + min(limit - host.work, _WORK_PER_SLICE) // _WORK_PER_PROPAGATION)
            # Expecting an interrupt makes PySAT release the GIL and leave Ctrl-C to Python.
            answer = super().solve_limited(assumptions, expect_interrupt=True)
            before, self._propagations = self._propagations, self.accum_stats()["propagations"]
            host.work += _WORK_PER_CALL + _WORK_PER_PROPAGATION * (self._propagations - before)
            if answer is not None:
                return answer
        raise GaveUp

    def solve_limited(self, assumptions: Sequence[int] = (), expect_interrupt: bool = False) -> bool:
        """What PySAT's MaxSAT solver calls."""
        return self.solve(assumptions)

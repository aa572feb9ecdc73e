"""An incremental SAT solver that heeds the clock and Ctrl-C."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import islice

from pysat.solvers import Minicard

from anchorex_plugin.native.host import Runtime
from anchorex_plugin.prover.query import UNLIMITED

_CLAUSES_PER_POLL = 1000
_SECONDS_PER_POLL = 0.005
_WORK_UNWATCHED = 5_000_000
_WORK_PER_PROPAGATION = 150
_WORK_PER_CALL = 30_000
_MOST_PROPAGATIONS = 2**31 - 1
"""PySAT takes a budget as a C long, which has 32 bits on Windows."""


class GaveUp(Exception):
    """The time or the budget ran out before the answer."""


class Oracle(Minicard):
    """MiniSat with cardinality constraints. Glucose stops only at a restart, which can be seconds away."""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__()
        self._runtime = runtime
        self._queued: deque[Iterator[Sequence[int]]] = deque()
        self._propagations = 0

    def queue(self, clauses: Iterable[Sequence[int]]) -> None:
        """Add clauses, which are not read until the next `load` or `solve`."""
        self._queued.append(iter(clauses))

    def load(self) -> None:
        while self._queued:
            clauses = list(islice(self._queued[0], _CLAUSES_PER_POLL))
            self.append_formula(clauses)
            if len(clauses) < _CLAUSES_PER_POLL:
                self._queued.popleft()
            elif self._runtime.expired():
                raise GaveUp

    def solve(self, assumptions: Sequence[int] = (), budget: int = UNLIMITED) -> bool:
        """`budget` is in the search's units of work."""
        self.load()
        if self._runtime.expired():
            raise GaveUp
        answer = self._attempt(assumptions, min(budget, _WORK_UNWATCHED))
        if answer is None and budget > _WORK_UNWATCHED:
            answer = self._watched_attempt(assumptions, budget - _WORK_UNWATCHED)
        if answer is None:
            raise GaveUp
        return answer

    def solve_limited(self, assumptions: Sequence[int] = (), expect_interrupt: bool = False) -> bool:
        """What PySAT's MaxSAT solver calls."""
        return self.solve(assumptions)

    def _attempt(self, assumptions: Sequence[int], budget: int) -> bool | None:
        if (propagations := 1 + budget // _WORK_PER_PROPAGATION) <= _MOST_PROPAGATIONS:
            self.prop_budget(propagations)
        else:
            self.prop_budget(-1)  # no budget at all
        # Expecting an interrupt makes PySAT release the GIL and leave Ctrl-C to Python.
        answer = super().solve_limited(assumptions, expect_interrupt=True)
        before, self._propagations = self._propagations, self.accum_stats()["propagations"]
        self._runtime.host.work += _WORK_PER_CALL + _WORK_PER_PROPAGATION * (self._propagations - before)
        return answer

    def _watched_attempt(self, assumptions: Sequence[int], budget: int) -> bool | None:
        """Solve on another thread, so that this one can read the clock and receive Ctrl-C."""
        with ThreadPoolExecutor(1) as pool:
            try:
                attempt = pool.submit(self._attempt, assumptions, budget)
                while not (wait([attempt], _SECONDS_PER_POLL).done or self._runtime.expired()):
                    pass
            finally:
                self.interrupt()
        self.clear_interrupt()
        return attempt.result()

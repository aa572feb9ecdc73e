"""The one interface to whatever proves boxes: the prover, or the CNF checker."""

from abc import ABC, abstractmethod
from typing import Literal, NamedTuple

import numpy as np

from anchorex_plugin.ir.model import Model
from anchorex_plugin.ir.scoring import Target
from anchorex_plugin.native.host import CHECK, Host, Runtime, ask_python
from anchorex_plugin.native.jit import FAULT, kernel, small_kernel
from anchorex_plugin.native.memory import Ints, Longs, State, call_address, row
from anchorex_plugin.prover.grid import GridArrays
from anchorex_plugin.prover.trees import Trees

UNKNOWN, PROVEN, REFUTED = 0, 1, 2
UNLIMITED = 1 << 60
NO_LABEL = -1
FULL_CAUTION = 1024
PLUS, MINUS, NEED, DOUBT, EXACT_TIE = map(Target._fields.index, ("plus", "minus", "need", "doubt", "exact_tie"))
_TARGET_FIELDS = len(Target._fields)


class Query(State):
    """The claim "no point of `box` that satisfies the theory reaches any of `targets`", and room for the answer.

    The fields from `origin` to `polish` are optional hints. They change which counterexample is found, never whether.
    """

    grid: GridArrays
    host: Host
    box: Ints
    targets: Longs
    turn: int
    """The position of the target that is being searched."""
    label: int
    """The class that the targets are the ways to lose, or NO_LABEL. With one, the real model can settle near-ties."""
    budget: int
    """The work after which to give up."""
    resumable: int
    """An UNKNOWN answer may be followed by the same question, and the work on it is worth keeping."""
    clear_only: int
    """Look only for counterexamples that are clear of a near-tie. PROVEN then means only that there is none."""
    maximising: int
    """A point that reaches the target raises its need. PROVEN is then about the last need."""
    best: Ints
    """When maximising: the region that raised the need last."""
    caution: int
    """Lower the need by this share of a box's slack, out of FULL_CAUTION. REFUTED may then mean only a near miss."""
    origin: Ints
    """Cells near which to look for a counterexample."""
    preferred: Ints
    """A box around the origin. A counterexample is the more useful the fewer features take it out of this."""
    demand: Ints
    """Per slot and value: how useful a counterexample is that lies there."""
    ample_demand: int
    """The demand at which a cell is nearly as useful as a preferred one."""
    polish: int
    """How hard to try to bring a counterexample nearer the origin, in sweeps of local search."""
    region: Ints
    """After REFUTED: a region that meets the box, and in which every point reaches a target."""
    near_tie: int
    """After REFUTED: the region may hold only near-ties."""
    calls: int
    nodes: int
    function: int
    """A compiled checker's entry point and state. With 0, the host's CHECK handler is asked."""
    argument: int

    def __init__(self, grid: GridArrays, host: Host) -> None:
        super().__init__(grid=grid, host=host)
        self.allocate(grid.n_features, "origin")
        self.allocate(grid.n_slots, "box", "preferred", "region", "best")
        self.allocate(grid.first_value[-1], "demand")


class Context(State):
    """What every stage of the prover shares."""

    grid: GridArrays
    host: Host
    trees: Trees
    query: Query
    box: Ints
    """The part of the query's box that is being searched, as a region."""


class Finding(NamedTuple):
    """The result of looking for a counterexample: a clear region, one that may hold only near-ties, or neither."""

    kind: Literal["clear", "tie", "none", "timeout"]
    region: np.ndarray | None = None


class Checker(ABC):
    """Answers its `query`, on one thread at a time. Threads may share `trees`."""

    def __init__(self, model: Model, trees: Trees | None = None) -> None:
        self.model, self.trees, self.runtime = model, trees or Trees(model), Runtime()
        self.query = Query(self.trees.grid, self.runtime.host)

    @abstractmethod
    def reset(self) -> None:
        """Forget whatever would make the answers for a new row depend on earlier ones."""

    @abstractmethod
    def answer(self) -> int:
        """PROVEN, REFUTED, or UNKNOWN once the budget or the time has run out."""

    def defend(self, label: int) -> None:
        """From now on, a counterexample is a point with another label."""
        self.query.label = label

    def check(self, box: np.ndarray, clear_only: bool = False) -> int:
        """Ask about a box, until the runtime's deadline."""
        query = self.query
        query.box[:], query.budget, query.clear_only, query.near_tie = box, UNLIMITED, clear_only, 0
        query.calls += 1
        return self.answer()

    def find(self, box: np.ndarray) -> Finding:
        """Look for a region of clear counterexamples in a box."""
        outcome = self.check(box)
        if outcome != REFUTED:
            return Finding("none" if outcome == PROVEN else "timeout")
        region = self.query.region.copy()
        if not self.query.near_tie:
            return Finding("clear", region)
        outcome = self.check(box, clear_only=True)
        if outcome == REFUTED:
            return Finding("clear", self.query.region.copy())
        return Finding("tie", region) if outcome == PROVEN else Finding("timeout")


@small_kernel
def count_targets(query: Query) -> int:
    return len(query.targets) // _TARGET_FIELDS


@small_kernel
def current_target(query: Query) -> Longs:
    return row(query.targets, query.turn, _TARGET_FIELDS)


@small_kernel
def need_of(query: Query) -> int:
    return current_target(query)[NEED] + current_target(query)[DOUBT] * query.clear_only


@kernel
def ask_checker(query: Query) -> int:
    query.calls += 1
    query.near_tie = 0
    if query.function == 0:
        return ask_python(query.host, CHECK)
    outcome = call_address(query.function, query.argument)
    if outcome == FAULT:
        raise RuntimeError("Python has the cause")
    return outcome

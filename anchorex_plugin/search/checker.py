"""The one interface between the search and whatever proves boxes."""

from typing import Protocol

from anchorex_plugin.native.host import CHECK, Host, ask_python
from anchorex_plugin.native.jit import FAULT, kernel
from anchorex_plugin.native.memory import Ints, State, call_address
from anchorex_plugin.search.space import Space

UNKNOWN, PROVEN, REFUTED = 0, 1, 2
UNLIMITED = 1 << 60


class Query(State):
    """The question "does every point of `box` that satisfies the theory get `label`?", and room for the answer."""

    space: Space
    host: Host
    box: Ints
    label: int
    budget: int
    """The work after which to give up."""
    resumable: int
    """An UNKNOWN answer may be followed by the same question, and the work on it is worth keeping."""
    clear_only: int
    """Look only for counterexamples that are clear of a near-tie. PROVEN then means only that there is none."""
    origin: Ints
    """The explained row's cells."""
    home: Ints
    """A box around the origin. A counterexample is the more useful the fewer features take it out of this."""
    appeal: Ints
    """Per slot and value: how many members need the box to reach it. A counterexample there rules them out."""
    most_appeal: int
    polish: int
    """How hard to try to bring a counterexample nearer home, in sweeps of local search."""
    region: Ints
    """After REFUTED: a region that meets the box, and in which every point gets another label."""
    near_tie: int
    """After REFUTED: the region may hold only near-ties."""
    calls: int
    nodes: int
    function: int
    """A compiled checker's entry point and state. With 0, the host's CHECK handler is asked."""
    argument: int


class Checker(Protocol):
    """Answers the queries of the `Query` that it was made for."""

    def reset(self) -> None:
        """Forget whatever would make the answers for a new row depend on earlier ones."""

    def check(self) -> int:
        """PROVEN, REFUTED, or UNKNOWN once the budget or the time has run out."""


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

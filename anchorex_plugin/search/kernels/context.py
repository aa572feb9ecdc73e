"""What every part of the search for one row's rule shares."""

from anchorex_plugin.native.host import Host
from anchorex_plugin.native.memory import Ints, State
from anchorex_plugin.prover.grid import GridArrays
from anchorex_plugin.prover.query import Query


class SearchContext(State):
    grid: GridArrays
    host: Host
    query: Query
    inner: Ints
    """What every box must hold."""
    outer: Ints
    """What every box must lie in."""

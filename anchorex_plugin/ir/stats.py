"""What a search cost. The searches report it, and results carry it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Stats:
    """What the search for one rule cost."""

    seconds: float = 0.0
    checker_calls: int = 0
    checker_nodes: int = 0
    search_nodes: int = 0
    near_ties: int = 0
    """How many boxes were turned down only because they hold a floating-point near-tie."""
    timed_out: bool = False

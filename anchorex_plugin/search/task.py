"""What a search is asked and what it answers, in cells, boxes and class positions."""

from typing import Literal, NamedTuple

import numpy as np

from anchorex_plugin.ir.stats import Stats
from anchorex_plugin.prover.query import Finding


class Task(NamedTuple):
    """One row's question."""

    origin: np.ndarray
    label: int
    outer: np.ndarray
    """The box that the rule must lie in, such as the row's domain."""
    avoid: tuple[int, ...] = ()
    k: int | None = None
    objective: Literal["anchored", "shortest"] = "anchored"
    widen: bool = True
    time_limit: float | None = None
    point: np.ndarray | None = None
    """The row's own values, from which a contrast measures its changes."""
    inner: np.ndarray | None = None
    """A box that the rule must cover, besides the origin."""
    among: np.ndarray | None = None
    """A mask of the references that count, all of which lie in `outer`. By default, all of them."""


class Solution(NamedTuple):
    """A proven box. With an `obstacle`, it is only what any rule without the avoided features would have to cover."""

    box: np.ndarray
    features: list[int]
    """Those that the box constrains, the most important first."""
    anchors: np.ndarray
    conflicts: np.ndarray
    k_bound: int
    minimal: bool
    shortest: bool
    obstacle: Finding | None
    stats: Stats

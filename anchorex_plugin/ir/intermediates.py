"""Values inside a transform, for steps that are monotone only in part. Each column depends on one raw column."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from anchorex_plugin.ir.table import Table


@dataclass(frozen=True)
class Intermediate:
    """Some columns as they enter or leave a step. Those that come from a raw number are monotone in it."""

    run: Callable[[Table], np.ndarray]
    feeds: Sequence[int]
    """The raw column behind each."""


@dataclass(frozen=True)
class Bounded(Intermediate):
    """The input of a step that is monotone only in a closed range, as a logarithm is. Proofs keep to that range."""

    low: Sequence[float]
    high: Sequence[float]


@dataclass(frozen=True)
class Binned(Intermediate):
    """Bin numbers, counted from 0. What later steps make of a bin need not be monotone."""

    n_bins: Sequence[int]
    model_columns: Sequence[int] = ()
    """The model columns that are constant within each bin."""


@dataclass(frozen=True)
class Rounded(Intermediate):
    """The output of a step that is within a few floats of a monotone function, and most extreme at its ends."""

    inputs: Callable[[Table], np.ndarray]
    """The same columns as they enter the step."""

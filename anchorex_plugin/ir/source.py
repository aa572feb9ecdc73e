"""What an adapter reports about a model. Everything in it must pickle."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from anchorex_plugin.ir.intermediates import Intermediate
from anchorex_plugin.ir.links import Link
from anchorex_plugin.ir.table import Level, Quirks, Table


@dataclass(frozen=True)
class Input:
    """A raw column. The model never reads an `ignored` one, so it may hold anything or be absent."""

    kind: Literal["real", "integer", "bool", "category", "ignored"] = "real"
    levels: tuple[Level, ...] = ()
    """The levels that the model knows, without NaN."""
    closed: bool = False
    """No other level can be trusted to `transform`, even if `predict` accepts it."""
    sentinels: tuple[float, ...] = ()
    """Raw numbers at which `transform` is not monotone, such as an imputer's `missing_values`."""
    complete: bool = False
    """No proof may cover a missing value here, even if `predict` accepts one."""
    group: int | None = None
    """Columns of one group pass through the same steps, so `transform` raises on the same odd values in them."""


@dataclass(frozen=True)
class Override:
    """Closed ranges of a model column that go one way whatever the threshold: category codes, a missing marker."""

    ranges: tuple[tuple[float, float], ...]
    left: bool


@dataclass(frozen=True)
class Tree:
    """Arrays with an entry per node. Node 0 is the root, no node has two parents, and unreachable ones are ignored.

    A float64 value goes left if it is at most the threshold; `ir.floats` puts `<` and float32 casts in that form.
    """

    left: np.ndarray
    """-1 at a leaf."""
    right: np.ndarray
    column: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    scores: np.ndarray
    """What a leaf adds: nodes by classes, or one number per node if `target` is set."""
    target: int | None = None
    """The one class that this tree scores. Either all of a model's trees have one, or none has."""
    override: np.ndarray | None = None
    """A position in `Source.overrides`, or -1."""
    margin: np.ndarray | None = None
    """For a lone tree whose `scores` are votes: the whole margin at each leaf."""
    walk: Callable[[np.ndarray], np.ndarray] | None = None
    """The library's own way from rows of model columns to their leaves, for a tree without overrides."""


@dataclass(frozen=True)
class Decision:
    """The label is the class with the highest score: its base plus its leaves.

    A binary margin is the second class's score, with the cut-off taken from its base.
    """

    base: Sequence[float]
    precision: type[np.floating] = np.float64
    """The type in which the library adds leaves, in any order."""
    ties: Literal["first", "last", "unstable"] = "first"
    blur: float = 0.0
    """Within this distance of a tie, rounding after the sum, as in a sigmoid, can decide the label."""
    repeatable: bool = True
    """Rows that reach the same leaves get the same label, in every call and on any number of threads."""
    cuts: Sequence[float] | None = None
    """Rising levels of a single score. With them, the class is the number of cuts that the score reaches."""
    uncut_blur: float | None = None
    """`blur` before `ir.bands.cut` added the doubt about where its cuts lie, which says nothing of other cuts."""


@dataclass(frozen=True, eq=False)
class Source:
    """A model as its library defines it: raw columns, a column-wise transform, then trees."""

    description: str
    classes: tuple[Level, ...]
    """Empty for a regressor, until `ir.bands.with_bands` cuts its score. Its trees have the target 0."""
    inputs: tuple[Input, ...]
    trees: Sequence[Tree]
    decision: Decision
    predict: Callable[[Table], np.ndarray]
    """The real model's labels, or a regressor's values."""
    names: tuple[Hashable, ...] | None = None
    overrides: Sequence[Override] = ()
    transform: Callable[[Table], np.ndarray] | None = None
    """The real preprocessing: a dense matrix of model columns, NaN for missing. It raises on what it rejects.

    Each model column depends on one raw column and, if that is a number, is monotone in it in floating point.
    """
    feeds: Sequence[int] | None = None
    """The raw column behind each model column. By default they are the same."""
    accepts_missing: bool = True
    """Whether the trees take NaN in a model column."""
    limit: float = np.inf
    """The largest magnitude that the trees take in a model column."""
    quirks: Quirks = field(default_factory=Quirks)
    formula: Any = None
    """A `Circuit` with an input per column, for a model that has one in place of trees."""
    score: Callable[[Table], np.ndarray] | None = None
    """The real model's values for a regressor, or its probabilities as rows by classes."""
    link: Link | None = None
    """From the margin to a regressor's value, or to the probability of the second of two classes."""
    margins: Callable[[Table], np.ndarray] | None = None
    """The library's own totals of base and leaves: rows by classes, or one per row for the last class alone."""
    cutoffs: tuple[float, ...] = ()
    """The levels of the score at which `ir.bands.with_bands` has cut it."""
    stamp: Callable[[], Hashable] | None = None
    """A value that changes when the library's model is changed in place."""
    widen: Callable[[int], Source] | None = None
    """For a model that does not state how many columns it takes: its source for rows with more than `inputs`."""
    intermediates: Sequence[Intermediate] = ()
    """Where `transform` is monotone only in a range, in bins or up to rounding: in the order of its steps."""

"""Following each raw column through preprocessing. What a step computes is left to the step itself."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import _safe_indexing

from anchorex_plugin.ir.errors import UnsupportedModelError
from anchorex_plugin.ir.intermediates import Binned, Bounded, Intermediate, Rounded
from anchorex_plugin.ir.source import Input
from anchorex_plugin.ir.table import Level

_RESAMPLING_PIPELINE = ("imblearn.pipeline", "Pipeline")


@dataclass(frozen=True)
class Column:
    """A column on its way through the steps."""

    raw: int
    holds: Literal["raw values", "scaled values", "bins", "codes", "flags"] = "raw values"
    """Scaled values are monotone in the raw ones. Bins are any function of a bin, and codes of a level."""
    dtype: np.dtype | None = None
    """The dtype that an encoder gave it."""
    is_float: bool = False
    """A step has turned any integers into floats."""
    is_rounded: bool = False
    """It is monotone only up to rounding."""
    missing: Level = np.nan
    """What an imputer has made of a missing value."""
    fillers: tuple[Level, ...] = ()
    """The levels that steps made up for missing or rare values."""
    unknown_is_nan: bool = False
    """An encoder may have made NaN of a level that it does not know."""

    @property
    def is_number(self) -> bool:
        return self.holds in ("raw values", "scaled values")


@dataclass(frozen=True)
class Steps:
    steps: tuple[Any, ...]

    def __call__(self, rows: Any) -> Any:
        for step in self.steps:
            rows = step.transform(rows)
        return rows


@dataclass(frozen=True)
class Select:
    """A step that keeps some columns."""

    positions: tuple[int, ...]

    def transform(self, rows: Any) -> Any:
        return _safe_indexing(rows, list(self.positions), axis=1)


class _Dense:
    def transform(self, rows: Any) -> np.ndarray:
        return rows.toarray() if sparse.issparse(rows) else np.asarray(rows, float)


@dataclass(frozen=True)
class _ExpectDense:
    step: str

    def transform(self, rows: Any) -> Any:
        if sparse.issparse(rows):
            raise UnsupportedModelError(
                f"{self.step} is not supported on a sparse matrix, since it skips the zeros. Make its input dense."
            )
        return rows


Follower = Callable[["Trace", Any, list[Column]], list[Column]]
"""Notes in the trace what a step asks of its columns, and gives the columns that come out."""


class Trace:
    """What the steps that were followed ask of the raw columns."""

    def __init__(self, follower_of: Callable[[Any], Follower]) -> None:
        self.follower_of = follower_of
        self.path: tuple[Any, ...] = ()
        """The steps that lead from the raw rows to the input of the current step."""
        self.intermediates: list[Intermediate] = []
        """Their `run` takes the library's container, and not yet a table."""
        self.routes: dict[int, list[Hashable]] = defaultdict(list)
        self.read: set[int] = set()
        self.levels: dict[int, list[Level]] = {}
        self.closed: set[int] = set()
        self.complete: set[int] = set()
        self.as_objects: set[int] = set()
        """The raw columns whose encoder was fitted on objects. It fails on a numeric dtype."""
        self.markers: dict[int, list[Level]] = {}
        """The values other than NaN that an imputer replaces."""
        self.rounds = False
        """Whether some step computes in the dtype of its input."""
        self.needs_float64 = ""
        """Why narrower floats are refused, if they are."""
        self.by_position = False
        """Whether a step passes on a frame's columns in whatever order they come."""
        self.keep_none: set[int] = set()
        """The raw columns in which an imputer replaces NaN but leaves None as it is."""
        self.forgets_levels = False
        """Whether some step keeps only a part of the levels that it was fitted on."""
        self.wide_integers: set[int] = set()
        self.strict_bools: set[int] = set()

    def follow(self, steps: Iterable[Any], columns: list[Column], start: tuple[Any, ...] = ()) -> list[Column]:
        """The columns that come out of the steps. `start` leads from the current step's input to theirs."""
        outer = self.path
        self.path += start
        for step in flatten(steps):
            follower = self.follower_of(step)
            if getattr(step, "n_features_in_", len(columns)) != len(columns):
                raise UnsupportedModelError(f"The step {type(step).__name__} was fitted on other columns.")
            self.mark(columns, step)
            # Any other step checks or converts all of its input, and so reads even the columns that it drops.
            if type(step).__name__ not in ("ColumnTransformer", "FeatureUnion"):
                self.read.update(column.raw for column in columns)
            columns = follower(self, step, columns)
            self.path += (step,)
        self.path = outer
        return columns

    def mark(self, columns: Iterable[Column], step: Any) -> None:
        """Note that the step may raise on odd values in these columns, and not in others."""
        for raw in {column.raw for column in columns}:
            self.routes[raw].append(id(step))

    def takes_any_order(self) -> None:
        """Note that the current step does not check the order of a frame's columns."""
        self.by_position |= not self.path

    def computes(self, step: Any, columns: Sequence[Column]) -> None:
        """Note that the step does arithmetic on these columns, in their common dtype."""
        numbers = any(column.holds != "codes" for column in columns)
        if numbers and any(column.dtype in (np.float32, np.float16) for column in columns if column.dtype):
            raise UnsupportedModelError(
                f"{type(step).__name__} is not supported on numbers mixed with an encoder's float32 or float16 output: "
                "its precision would depend on the width of integer columns. Leave the encoder's dtype at float64."
            )
        self.rounds |= numbers

    def bounded(self, columns: list[Column], ranges: dict[int, tuple[float, float]]) -> None:
        """Note that the current step is monotone only in these ranges of its input, by position."""
        if own := [j for j, ends in ranges.items() if columns[j].is_number and np.isfinite(ends).any()]:
            low, high = zip(*(ranges[j] for j in own), strict=True)
            self.intermediates.append(Bounded(*self._tap((), columns, own), low, high))

    def rounded(self, part: Any, columns: list[Column], positions: Iterable[int]) -> list[Column]:
        """Note that `part`, which is the current step or the start of it, is monotone only up to rounding."""
        if own := [j for j in positions if columns[j].is_number]:
            self.intermediates.append(Rounded(*self._tap((part,), columns, own), self._tap((), columns, own)[0]))
        return [replace(column, is_rounded=True) if j in own else column for j, column in enumerate(columns)]

    def expect_dense(self, step: Any, columns: list[Column]) -> None:
        """Refuse the current step if it turns out to get a sparse matrix."""
        self.intermediates.append(Intermediate(*self._tap((_ExpectDense(type(step).__name__),), columns, [0])))

    def binned(self, numbering: Any, columns: list[Column], n_bins: dict[int, int]) -> list[Column]:
        """The columns, with bins in some positions. `numbering` is a step that gives the number of each bin."""
        if own := [j for j in n_bins if columns[j].is_number]:
            self.intermediates.append(Binned(*self._tap((numbering,), columns, own), [n_bins[j] for j in own]))
        return [Column(c.raw, "bins") if j in own else c for j, c in enumerate(columns)]

    def _tap(self, steps: tuple[Any, ...], columns: list[Column], positions: list[int]) -> tuple[Any, list[int]]:
        return Steps((*self.path, *steps, Select(tuple(positions)), _Dense())), [columns[j].raw for j in positions]

    def read_as_category(self, column: Column, levels: Iterable[Level], reader: str) -> None:
        """Note that `reader` looks the column's values up among some levels."""
        if column.holds == "scaled values":
            raise UnsupportedModelError(
                f"{reader} is not supported after a scaler or another step on numbers: its levels are not raw values. "
                "Encode the column first, or bin it."
            )
        levels = list(levels)
        known = [level for level in levels if level is not pd.NA and level == level]
        self.routes[column.raw].append(
            column.missing in known or (pd.isna(column.missing) and len(known) < len(levels))
        )
        # With no known level all numbers are alike, so the column can stay a number.
        if column.holds == "raw values" and known:
            real = [level for level in known if level not in column.fillers]
            self.levels.setdefault(column.raw, []).extend(real or known)

    def inputs(self, width: int) -> tuple[Input, ...]:
        """How to treat each raw column."""
        groups: dict[Hashable, int] = {}
        return tuple(
            replace(
                self._input(raw),
                complete=raw in self.complete,
                group=groups.setdefault(tuple(self.routes[raw]), len(groups)),
            )
            for raw in range(width)
        )

    def _input(self, raw: int) -> Input:
        markers = self.markers.get(raw, [])
        if raw in self.levels:
            levels = [v.item() if isinstance(v, np.generic) else v for v in (*self.levels[raw], *markers)]
            return Input("category", tuple(dict.fromkeys(levels)), raw in self.closed)
        if odd := [marker for marker in markers if not isinstance(marker, Real)]:
            raise UnsupportedModelError(f"SimpleImputer(missing_values={odd[0]!r}) needs an encoder after it.")
        return Input("real" if raw in self.read else "ignored", sentinels=tuple(map(float, markers)))  # type: ignore[arg-type]


def scaled(column: Column, is_float: bool = False) -> Column:
    """The column after a monotone function."""
    return replace(column, holds="scaled values", is_float=column.is_float or is_float) if column.is_number else column


def coded(column: Column, dtype: Any = None, **fields: Any) -> Column:
    """The column after an encoder."""
    holds = column.holds if column.holds in ("flags", "bins") else "codes"
    return Column(column.raw, holds, None if dtype is None else np.dtype(dtype), **fields)


def pipeline_steps(model: Any) -> list[Any] | None:
    """For a pipeline, the steps that run at prediction, the last one included."""
    if type(model) is not Pipeline and (type(model).__module__, type(model).__name__) != _RESAMPLING_PIPELINE:
        return None
    *steps, last = (step for _, step in model.steps)
    return [step for step in steps if type(model) is Pipeline or not hasattr(step, "fit_resample")] + [last]


def flatten(steps: Iterable[Any]) -> list[Any]:
    """The steps that do something, without the pipelines and frozen estimators around them."""
    flat = []
    for step in steps:
        if (parts := pipeline_steps(step)) is not None:
            flat += flatten(parts)
        elif type(step) is FrozenEstimator:
            flat += flatten([step.estimator])
        elif step not in (None, "passthrough") and not _is_identity(step):
            flat.append(step)
    return flat


def _is_identity(step: Any) -> bool:
    return type(step) is FunctionTransformer and step.func is None and not step.validate

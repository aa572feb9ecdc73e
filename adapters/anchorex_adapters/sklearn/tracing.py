"""Following each raw column through preprocessing. What a step computes is left to the step itself."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    RobustScaler,
    StandardScaler,
)
from sklearn.utils import check_array
from sklearn.utils._set_output import _get_output_config

from anchorex_adapters.sklearn.estimators import expect_fitted, look_up
from anchorex_plugin.ir.errors import UnsupportedModelError
from anchorex_plugin.ir.source import Input
from anchorex_plugin.ir.table import Level

_RESAMPLING_PIPELINE = ("imblearn.pipeline", "Pipeline")


@dataclass(frozen=True)
class Column:
    """A column on its way through the steps."""

    raw: int
    holds: Literal["raw values", "scaled values", "codes", "flags"] = "raw values"
    dtype: np.dtype | None = None
    """The dtype that an encoder gave it."""
    filler: str | None = None
    """The text that an imputer made up for its missing values."""


class Trace:
    """What the steps that were followed ask of the raw columns."""

    def __init__(self) -> None:
        self.read: set[int] = set()
        self.levels: dict[int, list[Level]] = {}
        self.closed: set[int] = set()
        self.as_objects: set[int] = set()
        """The raw columns whose encoder was fitted on objects. It fails on a numeric dtype."""
        self.markers: dict[int, list[Level]] = {}
        """The values other than NaN that an imputer replaces."""
        self.rounds = False
        """Whether some step computes in the dtype of its input."""
        self.keep_none: set[int] = set()
        """The raw columns in which an imputer replaces NaN but leaves None as it is."""

    def follow(self, steps: Iterable[Any], columns: list[Column]) -> list[Column]:
        """The columns that come out of the steps."""
        for step in flatten(steps):
            follower = look_up(_FOLLOWERS, step, f"The step {type(step).__name__}")
            expect_fitted(step)
            if getattr(step, "n_features_in_", len(columns)) != len(columns):
                raise UnsupportedModelError(f"The step {type(step).__name__} was fitted on other columns.")
            if not isinstance(step, FunctionTransformer | ColumnTransformer):
                self.read.update(column.raw for column in columns)
            columns = follower(self, step, columns)
        return columns

    def read_as_category(self, column: Column, levels: Iterable[Level], reader: str) -> None:
        """Note that `reader` looks the column's values up among some levels."""
        if column.holds == "scaled values":
            raise UnsupportedModelError(f"{reader} is not supported after a scaler: its levels are not raw values.")
        known = [level for level in levels if level is not pd.NA and level == level]
        # With no known level all numbers are alike, so the column can stay a number.
        if column.holds == "raw values" and known:
            real = [level for level in known if level is None or level != column.filler]
            self.levels.setdefault(column.raw, []).extend(real or known)

    def input(self, raw: int) -> Input:
        """How to treat a raw column."""
        markers = self.markers.get(raw, [])
        if raw in self.levels:
            levels = [v.item() if isinstance(v, np.generic) else v for v in (*self.levels[raw], *markers)]
            return Input("category", tuple(dict.fromkeys(levels)), raw in self.closed)
        if odd := [marker for marker in markers if not isinstance(marker, Real)]:
            raise UnsupportedModelError(f"SimpleImputer(missing_values={odd[0]!r}) needs an encoder after it.")
        return Input("real" if raw in self.read else "ignored", sentinels=tuple(map(float, markers)))  # type: ignore[arg-type]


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


def _split_columns(trace: Trace, step: Any, columns: list[Column]) -> list[Column]:
    if step.transformer_weights:
        raise UnsupportedModelError("ColumnTransformer with transformer_weights is not supported.")
    outputs = []
    for name, part, _ in step.transformers_:
        if part != "drop" and (chosen := [columns[j] for j in step._transformer_to_input_indices[name]]):
            outputs += trace.follow([part], chosen)
    if _get_output_config("transform", step)["dense"] == "default":
        # In one matrix, even a column that is dropped later has a say in the dtype.
        trace.read.update(column.raw for column in outputs)
    return outputs


def _pass_on(trace: Trace, step: Any, columns: list[Column]) -> list[Column]:
    # Validation changes no value. Histogram boosting has such a step for its numbers.
    if step.func is not None and getattr(step.func, "func", None) is not check_array:
        raise UnsupportedModelError(f"The step FunctionTransformer({step.func!r}) is not supported.")
    return columns


def _scale(trace: Trace, step: Any, columns: list[Column]) -> list[Column]:
    numbers = [column for column in columns if column.holds != "codes"]
    if numbers and any(column.dtype in (np.float32, np.float16) for column in columns if column.dtype):
        raise UnsupportedModelError(
            f"{type(step).__name__} is not supported on numbers mixed with an encoder's float32 or float16 output: "
            "its precision would depend on the width of integer columns. Leave the encoder's dtype at float64."
        )
    trace.rounds |= bool(numbers)
    return [Column(c.raw, "scaled values") if c.holds == "raw values" else c for c in columns]


def _impute(trace: Trace, step: Any, columns: list[Column]) -> list[Column]:
    marker, fills = step.missing_values, step.statistics_.tolist()
    keeps_dtype = step.strategy in ("most_frequent", "constant")
    if marker is None or not pd.isna(marker):
        if any(column.holds == "scaled values" for column in columns):
            raise UnsupportedModelError(f"SimpleImputer(missing_values={marker!r}) is not supported after a scaler.")
        if step.strategy == "most_frequent" and any(isinstance(fill, float) and fill % 1 > 0 for fill in fills):
            raise UnsupportedModelError(
                f"SimpleImputer(missing_values={marker!r}) with a fractional most frequent value is not supported: "
                "it truncates that value for integer input."
            )
        for column in columns:
            if column.holds == "raw values":
                trace.markers.setdefault(column.raw, []).append(marker)
        trace.rounds |= isinstance(marker, Real)
    with np.errstate(over="ignore"):
        inexact = any(isinstance(v, Real) and v == v and float(np.float16(v)) != v for v in fills)
    trace.rounds |= inexact and any(column.holds != "codes" for column in columns)
    if keeps_dtype and marker is not pd.NA:
        trace.keep_none.update(column.raw for column in columns if column.holds == "raw values")
    filled = [
        replace(column, filler=fill) if step.strategy == "constant" and isinstance(fill, str) else column
        for column, fill in zip(columns, fills, strict=True)
        if step.keep_empty_features or fill == fill
    ]
    flagged = step.indicator_.features_ if step.add_indicator else []
    return filled + [Column(columns[j].raw, "flags") for j in flagged]


def _encode(trace: Trace, step: Any, columns: list[Column]) -> list[Column]:
    for column, levels in zip(columns, step.categories_, strict=True):
        if levels.dtype.kind in "mM":
            raise UnsupportedModelError(f"{type(step).__name__} is not supported on dates or durations.")
        trace.read_as_category(column, levels.tolist(), type(step).__name__)
        if levels.dtype == object and column.holds == "raw values":
            trace.as_objects.add(column.raw)
    widths = step._n_features_outs if isinstance(step, OneHotEncoder) else [1] * len(columns)
    coded = [Column(c.raw, "flags" if c.holds == "flags" else "codes", np.dtype(step.dtype)) for c in columns]
    return [column for column, width in zip(coded, widths, strict=True) for _ in range(width)]


_FOLLOWERS: dict[type, Callable[[Trace, Any, list[Column]], list[Column]]] = {
    ColumnTransformer: _split_columns,
    StandardScaler: _scale,
    MinMaxScaler: _scale,
    MaxAbsScaler: _scale,
    RobustScaler: _scale,
    SimpleImputer: _impute,
    OneHotEncoder: _encode,
    OrdinalEncoder: _encode,
    SelectorMixin: lambda trace, step, columns: [columns[j] for j in step.get_support(indices=True)],
    FunctionTransformer: _pass_on,
}

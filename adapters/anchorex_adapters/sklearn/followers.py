"""What each kind of step does to its columns, and the steps of scikit-learn that are a kind of their own."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils._set_output import _get_output_config

from anchorex_adapters.sklearn.tracing import Column, Select, Trace, coded, scaled
from anchorex_plugin.ir.errors import UnsupportedModelError
from anchorex_plugin.ir.floats import above, below
from anchorex_plugin.ir.quiet import quietly
from anchorex_plugin.ir.table import Level

POSITIVE = float(above(0.0))
_LARGEST_POWER = 1e20


def every_column(step: Any, columns: list[Column]) -> Sequence[int]:
    return range(len(columns))


@dataclass(frozen=True)
class Monotone:
    """Each number gives one number, and their order is kept or reversed from `low` to `high`."""

    exact: bool = False
    """It holds between any two floats, as for +, -, *, / and sqrt. Library functions can be off by a float or two."""
    low: float = -np.inf
    high: float = np.inf
    positions: Callable[[Any, list[Column]], Sequence[int]] = every_column

    def __call__(self, trace: Trace, step: Any, columns: list[Column]) -> list[Column]:
        own = self.positions(step, columns)
        trace.mark((columns[j] for j in own), step)
        trace.computes(step, columns)
        trace.takes_any_order()
        trace.bounded(columns, dict.fromkeys(own, (self.low, self.high)))
        columns = trace.rounded(step, columns, () if self.exact else own)
        trace.wide_integers.update(columns[j].raw for j in own if columns[j].is_number and not columns[j].is_float)
        # Outside its range, the step makes NaN of a code or a filled-in value.
        partial = {"missing": np.nan, "unknown_is_nan": True} if np.isfinite([self.low, self.high]).any() else {}
        return [replace(scaled(c), **partial) if j in own else c for j, c in enumerate(columns)]  # type: ignore[arg-type]


@dataclass(frozen=True)
class Lookup:
    """Each level gives one value."""

    levels: Callable[[Any], Iterable[Iterable[Level]]]

    def __call__(self, trace: Trace, step: Any, columns: list[Column]) -> list[Column]:
        trace.takes_any_order()
        return [look_up_levels(trace, step, c, own) for c, own in zip(columns, self.levels(step), strict=True)]


def look_up_levels(trace: Trace, step: Any, column: Column, levels: Iterable[Level]) -> Column:
    """The column after an encoder that is written in pandas."""
    levels = list(levels)
    _expect_plain(step, any(isinstance(v, pd.Timestamp | pd.Timedelta | np.datetime64) for v in levels))
    trace.mark([column], step)
    trace.read_as_category(column, levels, type(step).__name__)
    if column.holds == "raw values":
        trace.strict_bools.add(column.raw)
    return coded(column, unknown_is_nan=True)


def _expect_plain(step: Any, has_dates: bool) -> None:
    if has_dates:
        raise UnsupportedModelError(f"{type(step).__name__} is not supported on dates or durations. Pass them as text.")


def variant(step: Any, **attributes: Any) -> Any:
    """A copy of a fitted step with other settings."""
    other = copy(step)
    vars(other).update(attributes, _sklearn_output_config={"transform": "default"})
    return other


def split_columns(trace: Trace, step: Any, columns: list[Column]) -> list[Column]:
    parts = ((part, step._transformer_to_input_indices[name]) for name, part, _ in step.transformers_)
    return _side_by_side(trace, step, columns, parts)


def unite(trace: Trace, step: Any, columns: list[Column]) -> list[Column]:
    if any(name.endswith("__copy") and value is False for name, value in step.get_params().items()):
        raise UnsupportedModelError(
            "FeatureUnion is not supported around a step with copy=False, which may change the input of the others."
        )
    trace.takes_any_order()
    return _side_by_side(trace, step, columns, ((part, None) for _, part in step.transformer_list))


def _side_by_side(trace: Trace, step: Any, columns: list[Column], parts: Iterable[tuple[Any, Any]]) -> list[Column]:
    if step.transformer_weights:
        raise UnsupportedModelError(
            f"{type(step).__name__} with transformer_weights is not supported: a product of integers can overflow. "
            "Trees need no weights, so fit it without."
        )
    outputs = []
    for part, chosen in parts:
        if part != "drop" and chosen is None:
            outputs += trace.follow([part], columns)
        elif part != "drop" and chosen:
            outputs += trace.follow([part], [columns[j] for j in chosen], (Select(tuple(chosen)),))
    if _get_output_config("transform", step)["dense"] == "default":
        # In one matrix, even a column that is dropped later has a say in the dtype.
        trace.read.update(column.raw for column in outputs)
    return outputs


def select(trace: Trace, step: Any, columns: list[Column]) -> list[Column]:
    return [columns[j] for j in step.get_support(indices=True)]


def scale(trace: Trace, step: Any, columns: list[Column]) -> list[Column]:
    trace.computes(step, columns)
    return [scaled(column, is_float=True) for column in columns]


def rank(trace: Trace, step: Any, columns: list[Column]) -> list[Column]:
    if any(column.is_rounded for column in columns):
        raise UnsupportedModelError(
            "QuantileTransformer is not supported after a logarithm, a power or another curve, whose rounding it turns "
            "into jumps. It reads only the order of numbers, so leave the curve out."
        )
    uniform = variant(step, output_distribution="uniform")
    # Interpolation keeps the order of floats between two quantiles, so it is enough to look at each and beside it.
    knots = np.sort(np.vstack([below(step.quantiles_), step.quantiles_, above(step.quantiles_)]), axis=0)
    with quietly():
        falls = (np.diff(uniform.transform(knots), axis=0) < 0).any(axis=0)
    trace.expect_dense(step, columns)
    columns = trace.rounded(uniform, columns, np.flatnonzero(falls).tolist())
    if step.output_distribution != "uniform":
        columns = trace.rounded(step, columns, range(len(columns)))
    return scale(trace, step, columns)


@dataclass(frozen=True)
class _Logarithm:
    """What a power transform starts with. The rest of it magnifies this one's rounding."""

    method: str

    def transform(self, rows: Any) -> np.ndarray:
        values = np.asarray(rows, float)
        return np.log(values) if self.method == "box-cox" else np.copysign(np.log1p(np.abs(values)), values)


def power(trace: Trace, step: Any, columns: list[Column]) -> list[Column]:
    if step.method == "box-cox":
        powers = step.lambdas_.tolist()
        least = [max(POSITIVE, _LARGEST_POWER ** (1 / power)) if power < 0 else POSITIVE for power in powers]
        trace.bounded(columns, {j: (low, np.inf) for j, low in enumerate(least)})
    elif hasattr(step, "_yeo_johnson_transform"):
        raise UnsupportedModelError(
            "PowerTransformer is not supported in this scikit-learn, whose own formula for Yeo-Johnson loses digits "
            "near zero. Upgrade to 1.9 or later."
        )
    for part in _Logarithm(step.method), variant(step, standardize=False):
        columns = trace.rounded(part, columns, range(len(columns)))
    return scale(trace, step, columns)


def discretize(trace: Trace, step: Any, columns: list[Column]) -> list[Column]:
    trace.computes(step, columns)
    columns = trace.binned(variant(step, encode="ordinal"), columns, dict(enumerate(step.n_bins_.tolist())))
    widths = [1] * len(columns) if step.encode == "ordinal" else step.n_bins_
    return _repeat([coded(column, step.dtype, missing=0) for column in columns], widths)


def binarize(trace: Trace, step: Any, columns: list[Column]) -> list[Column]:
    trace.computes(step, columns)
    return [coded(c, missing=0) for c in trace.binned(step, columns, dict.fromkeys(range(len(columns)), 2))]


def impute(trace: Trace, step: Any, columns: list[Column]) -> list[Column]:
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
        replace(
            column,
            missing=fill if marker is not None and pd.isna(marker) else column.missing,
            fillers=column.fillers + (fill,) * (step.strategy == "constant" and isinstance(fill, str)),
        )
        for column, fill in zip(columns, fills, strict=True)
        if step.keep_empty_features or fill == fill
    ]
    flagged = step.indicator_.features_ if step.add_indicator else []
    return filled + [Column(columns[j].raw, "flags", missing=1) for j in flagged]


def impute_from_others(trace: Trace, step: Any, columns: list[Column]) -> list[Column]:
    """It changes nothing in a row without missing values, so proofs keep to those."""
    _expect_nan_marker(step)
    is_empty = ~step._valid_mask if hasattr(step, "_valid_mask") else step._is_empty_feature
    kept = []
    for column, empty in zip(columns, is_empty, strict=True):
        if not empty and pd.isna(column.missing):
            trace.complete.add(column.raw)
        if not empty and column.unknown_is_nan:
            trace.closed.add(column.raw)
        if not empty or step.keep_empty_features:
            kept.append(Column(column.raw, "flags", missing=0) if empty else replace(column, is_float=True))
    return kept + (flag_missing(trace, step.indicator_, columns) if step.add_indicator else [])


def flag_missing(trace: Trace, step: Any, columns: list[Column]) -> list[Column]:
    _expect_nan_marker(step)
    trace.mark((columns[j] for j in step.features_), step)
    trace.keep_none.update(column.raw for column in columns if column.holds == "raw values")
    return [Column(columns[j].raw, "flags", missing=1) for j in step.features_]


def _expect_nan_marker(step: Any) -> None:
    if step.missing_values is None or not pd.isna(step.missing_values):
        raise UnsupportedModelError(
            f"{type(step).__name__}(missing_values={step.missing_values!r}) is not supported: only NaN can be told "
            "from the numbers around it here. Replace the marker by NaN before the pipeline."
        )


def encode_one_hot(trace: Trace, step: Any, columns: list[Column]) -> list[Column]:
    return _repeat(_encode(trace, step, columns, step.dtype, missing=0), step._n_features_outs)


def encode_ordinal(trace: Trace, step: Any, columns: list[Column]) -> list[Column]:
    unknown_is_nan = step.handle_unknown == "use_encoded_value" and pd.isna(step.unknown_value)
    missing = np.nan if unknown_is_nan else step.encoded_missing_value
    return _encode(trace, step, columns, step.dtype, missing=missing, unknown_is_nan=unknown_is_nan)


def encode_target(trace: Trace, step: Any, columns: list[Column]) -> list[Column]:
    width = len(step.classes_) if step.target_type_ == "multiclass" else 1
    return _repeat(_encode(trace, step, columns, np.float64, missing=0), [width] * len(columns))


def _encode(trace: Trace, step: Any, columns: list[Column], dtype: Any, **fields: Any) -> list[Column]:
    for column, levels in zip(columns, step.categories_, strict=True):
        _expect_plain(step, levels.dtype.kind in "mM")
        trace.read_as_category(column, levels.tolist(), type(step).__name__)
        if levels.dtype == object and column.holds == "raw values":
            trace.as_objects.add(column.raw)
    return [coded(column, dtype, **fields) for column in columns]


def _repeat(columns: list[Column], widths: Iterable[int]) -> list[Column]:
    return [column for column, width in zip(columns, widths, strict=True) for _ in range(width)]

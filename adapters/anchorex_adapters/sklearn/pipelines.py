"""Putting preprocessing steps in front of any adapter's source."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from anchorex_adapters.sklearn.estimators import OnTable, names_in
from anchorex_adapters.sklearn.sparsity import mark_gaps, on_sparse_input, without_dense_zero
from anchorex_adapters.sklearn.steps import follower_of
from anchorex_adapters.sklearn.tracing import Column, Steps, Trace, flatten
from anchorex_plugin.ir.errors import UnsupportedModelError
from anchorex_plugin.ir.intermediates import Binned, Intermediate, Rounded
from anchorex_plugin.ir.probing import bounded_domain
from anchorex_plugin.ir.quiet import quietly
from anchorex_plugin.ir.source import Source
from anchorex_plugin.ir.table import Coded, Quirks, Table

_FORGOTTEN = "a level that the steps do not name is known only if a reference or the explained row holds it"


def put_behind(steps: Sequence[Any], inner: Source, model: Any, core: Any) -> Source:
    """The source of `model`, which runs the steps and hands their output to `core`, whose source is `inner`."""
    steps = flatten(steps)
    if not steps:
        typed = {j: inner.inputs[j].levels for j in inner.quirks.category_typed or ()}
        predict = OnTable(model.predict, inner.names, typed, inner.quirks.absent)
        return replace(inner, predict=predict)

    if inner.intermediates:
        raise UnsupportedModelError(f"{inner.description} has steps of its own. Put all steps in one Pipeline.")
    trace = Trace(follower_of)
    # A step of the user's own may not record its input. It gives a column for each, so the next step knows.
    first = next((step for step in steps if hasattr(step, "n_features_in_")), None)
    width, names = (len(inner.inputs), inner.names) if first is None else (first.n_features_in_, _names(first))
    columns = trace.follow(steps, [Column(j) for j in range(width)])
    if len(columns) != len(inner.inputs):
        raise UnsupportedModelError(
            f"{inner.description} takes {len(inner.inputs)} columns but is given {len(columns)}."
        )
    for column, wanted in zip(columns, inner.inputs, strict=True):
        trace.read.add(column.raw)
        if wanted.kind == "category":
            trace.read_as_category(column, wanted.levels, f"A categorical split of {inner.description}")
        if wanted.closed and column.holds == "raw values":
            trace.closed.add(column.raw)
    inputs = trace.inputs(width)

    typed = {columns[j].raw: inputs[columns[j].raw].levels for j in inner.quirks.category_typed or ()}
    run = OnTable(Steps(tuple(steps)), names, typed, as_objects=tuple(trace.as_objects))
    feeds = range(len(columns)) if inner.feeds is None else inner.feeds
    binned = [i for i, j in enumerate(feeds) if columns[j].holds == "bins"]
    intermediates = [_on_tables(step, run, binned) for step in trace.intermediates]
    sample = _sample_output(run, replace(inner, inputs=inputs, names=names, intermediates=intermediates, feeds=None))
    is_number = np.array([inputs[column.raw].kind != "category" and column.holds != "bins" for column in columns])
    if sparse.issparse(sample):
        inner = on_sparse_input(inner, core, is_number)
    elif not isinstance(sample, np.ndarray | pd.DataFrame):  # polars
        inner = without_dense_zero(inner)
    if any(raw.sentinels for raw in inputs):
        trace.needs_float64 = "its neighbours round to an imputer's missing_values"
    return replace(
        inner,
        inputs=inputs,
        names=names,
        predict=replace(run, method=model.predict),
        transform=_Transform(run, inner, is_number, trace.needs_float64),
        intermediates=intermediates,
        feeds=[columns[j].raw for j in feeds],
        quirks=_quirks(trace, columns, inner.quirks, sample, tuple(typed)),
    )


def _on_tables(step: Intermediate, run: OnTable, binned: list[int]) -> Intermediate:
    step = replace(step, run=replace(run, method=step.run))
    if isinstance(step, Rounded):
        return replace(step, inputs=replace(run, method=step.inputs))
    return replace(step, model_columns=binned) if isinstance(step, Binned) else step


def _names(step: Any) -> tuple[str, ...] | None:
    """The names that a step was fitted on. category_encoders records positions for an array."""
    names = getattr(step, "feature_names_in_", None)
    return names_in(step) if names is not None and all(isinstance(name, str) for name in names) else None


@dataclass(frozen=True)
class _Transform:
    """The steps, then whatever the inner model does to its own input."""

    run: OnTable
    inner: Source
    is_number: np.ndarray
    """Which of the steps' output columns come from a raw number."""
    needs_float64: str

    def __call__(self, table: Table) -> np.ndarray:
        if self.needs_float64 and table.form.dtypes is not None:
            raise ValueError(f"{self.needs_float64}. Pass the rows as float64")
        output = self.run(table)
        if sparse.issparse(output):
            output = mark_gaps(output, self.is_number) if self.inner.quirks.absent == "missing" else output.toarray()
        return self.inner.transform(self._as_table(output)) if self.inner.transform else np.asarray(output, float)

    def _as_table(self, output: Any) -> Table:
        inputs = self.inner.inputs
        # A frame's common dtype would make floats of integer levels.
        output = output.astype(object) if isinstance(output, pd.DataFrame) else output
        matrix = output if isinstance(output, np.ndarray) else np.asarray(output, object)
        is_coded = np.array([wanted.kind == "category" for wanted in inputs])
        numbers = np.where(is_coded, np.nan, matrix).astype(float)
        coded = {j: Coded(np.arange(len(matrix)), matrix[:, j].tolist()) for j in np.flatnonzero(is_coded).tolist()}
        return Table(self.inner.names or tuple(range(len(inputs))), numbers, coded)


def _sample_output(run: OnTable, source: Source) -> Any:
    """The steps' output for one row. Its container is the same for any dense rows."""
    domain = bounded_domain(source)
    try:
        with quietly():
            return run(domain.decode(domain.origin[None]))
    except Exception as error:  # a step of the user's own can fail in any way
        raise UnsupportedModelError(f"The steps fail on a row of small numbers and known levels: {error}") from error


def _quirks(trace: Trace, columns: list[Column], inner: Quirks, sample: Any, typed: tuple[int, ...]) -> Quirks:
    is_frame = hasattr(sample, "columns")
    # One float64 column makes the whole matrix float64.
    widened = any(c.is_float or (c.dtype is not None and c.dtype == np.float64) for c in columns)
    largest = inner.largest_frame_integer if is_frame or widened else inner.largest_array_integer
    # The category dtype reaches the model only in a frame, and only on a column that is passed on as it is.
    keeps_dtypes = is_frame and inner.category_typed is not None
    passed_on = {column.raw for column in columns if column.holds == "raw values"}
    # Encoders reject sparse rows. Other steps may or may not keep them sparse, so the model must not care.
    takes_sparse = not trace.levels and not trace.intermediates and inner.absent == "zero" and inner.dense_zero is None
    return Quirks(
        form_matters=trace.rounds,
        absent="zero" if takes_sparse else "refused",
        largest_array_integer=largest,
        largest_frame_integer=largest,
        category_typed=typed if keeps_dtypes else None,
        by_value=tuple(sorted(trace.read - passed_on - set(typed))) if keeps_dtypes else (),
        sparse_nan=inner.sparse_nan,
        none_refused=tuple(sorted(trace.keep_none - trace.levels.keys())),
        ascii_levels=inner.ascii_levels and bool(typed),
        by_position=trace.by_position,
        wide_integers=tuple(sorted(trace.wide_integers)),
        strict_bools=tuple(sorted(trace.strict_bools)),
        assumes=inner.assumes + (_FORGOTTEN,) * trace.forgets_levels,
    )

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
from anchorex_adapters.sklearn.tracing import Column, Trace, flatten
from anchorex_plugin.ir.errors import UnsupportedModelError
from anchorex_plugin.ir.quiet import quietly
from anchorex_plugin.ir.source import Input, Source
from anchorex_plugin.ir.table import Coded, Quirks, Table


def put_behind(steps: Sequence[Any], inner: Source, model: Any, core: Any) -> Source:
    """The source of `model`, which runs the steps and hands their output to `core`, whose source is `inner`."""
    steps = flatten(steps)
    if not steps:
        typed = {j: inner.inputs[j].levels for j in inner.quirks.category_typed or ()}
        predict = OnTable(model.predict, inner.names, typed, inner.quirks.absent)
        return replace(inner, predict=predict)

    trace = Trace()
    width, names = getattr(steps[0], "n_features_in_", 0), names_in(steps[0])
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
    inputs = tuple(map(trace.input, range(width)))

    typed = {columns[j].raw: inputs[columns[j].raw].levels for j in inner.quirks.category_typed or ()}
    run = OnTable(Steps(tuple(steps)), names, typed, as_objects=tuple(trace.as_objects))
    sample = _sample_output(run, inputs)
    is_number = np.array([inputs[column.raw].kind != "category" for column in columns])
    if sparse.issparse(sample):
        inner = on_sparse_input(inner, core, is_number)
    elif not isinstance(sample, np.ndarray | pd.DataFrame):  # polars
        inner = without_dense_zero(inner)
    feeds = range(len(columns)) if inner.feeds is None else inner.feeds
    return replace(
        inner,
        inputs=inputs,
        names=names,
        predict=replace(run, method=model.predict),
        transform=_Transform(run, inner, is_number, any(raw.sentinels for raw in inputs)),
        feeds=[columns[j].raw for j in feeds],
        quirks=_quirks(trace, columns, inner.quirks, sample, tuple(typed)),
    )


@dataclass(frozen=True)
class Steps:
    steps: tuple[Any, ...]

    def __call__(self, rows: Any) -> Any:
        for step in self.steps:
            rows = step.transform(rows)
        return rows


@dataclass(frozen=True)
class _Transform:
    """The steps, then whatever the inner model does to its own input."""

    run: OnTable
    inner: Source
    is_number: np.ndarray
    """Which of the steps' output columns come from a raw number."""
    has_sentinels: bool

    def __call__(self, table: Table) -> np.ndarray:
        if self.has_sentinels and table.form.dtypes is not None:
            raise ValueError("its neighbours round to an imputer's missing_values. Pass the rows as float64")
        output = self.run(table)
        if sparse.issparse(output):
            output = mark_gaps(output, self.is_number) if self.inner.quirks.absent == "missing" else output.toarray()
        return self.inner.transform(self._as_table(output)) if self.inner.transform else np.asarray(output, float)

    def _as_table(self, output: Any) -> Table:
        inputs = self.inner.inputs
        matrix = output if isinstance(output, np.ndarray) else np.asarray(output, object)
        is_coded = np.array([wanted.kind == "category" for wanted in inputs])
        numbers = np.where(is_coded, np.nan, matrix).astype(float)
        coded = {j: Coded(np.arange(len(matrix)), matrix[:, j].tolist()) for j in np.flatnonzero(is_coded).tolist()}
        return Table(self.inner.names or tuple(range(len(inputs))), numbers, coded)


def _sample_output(run: OnTable, inputs: tuple[Input, ...]) -> Any:
    """The steps' output for one row. Its container is the same for any dense rows."""
    first = np.zeros(1, np.intp)
    coded = {j: Coded(first, (*raw.levels, np.nan)) for j, raw in enumerate(inputs) if raw.kind == "category"}
    try:
        with quietly():
            return run(Table(tuple(range(len(inputs))), np.zeros((1, len(inputs))), coded))
    except (TypeError, ValueError) as error:
        raise UnsupportedModelError(f"The steps fail on a row of zeros and known levels: {error}") from error


def _quirks(trace: Trace, columns: list[Column], inner: Quirks, sample: Any, typed: tuple[int, ...]) -> Quirks:
    is_frame = hasattr(sample, "columns")
    # One float64 column makes the whole matrix float64.
    widened = any(c.holds == "scaled values" or (c.dtype is not None and c.dtype == np.float64) for c in columns)
    largest = inner.largest_frame_integer if is_frame or widened else inner.largest_array_integer
    # The category dtype reaches the model only in a frame, and only on a column that is passed on as it is.
    keeps_dtypes = is_frame and inner.category_typed is not None
    passed_on = {column.raw for column in columns if column.holds == "raw values"}
    # Encoders reject sparse rows. Other steps may or may not keep them sparse, so the model must not care.
    takes_sparse = not trace.levels and inner.absent == "zero" and inner.dense_zero is None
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
        assumes=inner.assumes,
    )

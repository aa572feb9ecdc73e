"""Putting preprocessing steps in front of any adapter's source."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from anchorex_adapters.sklearn.estimators import OnTable, names_in
from anchorex_adapters.sklearn.tracing import Column, Trace
from anchorex_plugin.ir.errors import UnsupportedModelError
from anchorex_plugin.ir.floats import above
from anchorex_plugin.ir.source import Input, Override, Source
from anchorex_plugin.ir.table import Coded, Quirks, Table


def put_behind(steps: Sequence[Any], inner: Source, model: Any, takes_sparse_nan: bool = True) -> Source:
    """The source of `model`, which runs the steps and hands their output to the model that `inner` describes."""
    steps = [step for step in steps if step is not None and step != "passthrough"]
    if not steps:
        typed = {j: inner.inputs[j].levels for j in inner.quirks.category_typed or ()}
        predict = OnTable(model.predict, names_in(model), typed, inner.quirks.absent)
        return replace(inner, predict=predict)

    trace = Trace()
    width = getattr(model, "n_features_in_", len(inner.inputs))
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

    names = names_in(model)
    typed = {columns[j].raw: inputs[columns[j].raw].levels for j in inner.quirks.category_typed or ()}
    run = OnTable(_Steps(tuple(steps)), names, typed)
    sample = _sample_output(run, inputs)
    # A model that skips gaps needs them as NaN, which would break a number's order. Numbers keep their zeros instead.
    skips_gaps = sparse.issparse(sample) and inner.quirks.absent == "missing"
    is_number = np.array([inputs[column.raw].kind != "category" for column in columns])
    has_sentinels = any(raw.sentinels for raw in inputs)
    if sparse.issparse(sample) and inner.quirks.absent == "refused":
        raise UnsupportedModelError(f"{inner.description} is not supported with steps whose output is sparse.")
    if skips_gaps:
        inner = _zeros_as_missing(inner, is_number)
    feeds = range(len(columns)) if inner.feeds is None else inner.feeds
    return replace(
        inner,
        inputs=inputs,
        names=names,
        predict=replace(run, method=model.predict),
        transform=_Transform(run, inner, is_number if skips_gaps else None, has_sentinels),
        feeds=[columns[j].raw for j in feeds],
        accepts_missing=inner.accepts_missing and (takes_sparse_nan or not sparse.issparse(sample)),
        quirks=_quirks(trace, columns, inner.quirks, sample, tuple(typed)),
    )


@dataclass(frozen=True)
class _Steps:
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
    zero_marks_gap: np.ndarray | None
    """Set if gaps are missing: the columns where zero stands for a gap. In the others NaN does."""
    has_sentinels: bool

    def __call__(self, table: Table) -> np.ndarray:
        if self.has_sentinels and table.form.dtypes is not None:
            raise ValueError("its neighbours round to an imputer's missing_values. Pass the rows as float64")
        output = self.run(table)
        if sparse.issparse(output):
            output = self._densify(output.tocoo())
        return self.inner.transform(self._as_table(output)) if self.inner.transform else np.asarray(output, float)

    def _densify(self, output: Any) -> np.ndarray:
        if self.zero_marks_gap is None:
            return output.toarray()
        dense = np.tile(np.where(self.zero_marks_gap, 0.0, np.nan), (output.shape[0], 1))
        # A stored zero is no gap. The next float64 tells it apart, and is zero again as a float32.
        values = output.data.astype(float)
        stored_zero = (values == 0) & self.zero_marks_gap[output.col]
        dense[output.row, output.col] = np.where(stored_zero, np.copysign(above(0.0), values), values)
        return dense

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
        with warnings.catch_warnings(action="ignore"):
            return run(Table(tuple(range(len(inputs))), np.zeros((1, len(inputs))), coded))
    except (TypeError, ValueError) as error:
        raise UnsupportedModelError(f"The steps fail on a row of zeros and known levels: {error}") from error


def _zeros_as_missing(inner: Source, is_number: np.ndarray) -> Source:
    """Send zero the way of NaN at each split on a number."""
    is_number = is_number if inner.feeds is None else is_number[list(inner.feeds)]
    zero = ((0.0, 0.0),)
    # An override on a number is a marker of missing values, so it already goes the way of NaN.
    widened = [Override((*override.ranges, *zero), override.left) for override in inner.overrides]
    n = len(widened)
    trees = []
    for tree in inner.trees:
        old = np.full(len(tree.left), -1) if tree.override is None else tree.override
        on_number = is_number[np.where(tree.left == -1, 0, tree.column)]
        new = np.where(old < 0, 2 * n + tree.missing_left.astype(np.intp), n + old)
        trees.append(replace(tree, override=np.where(on_number, new, old)))
    overrides = [*inner.overrides, *widened, Override(zero, left=False), Override(zero, left=True)]
    return replace(inner, trees=trees, overrides=overrides)


def _quirks(trace: Trace, columns: list[Column], inner: Quirks, sample: Any, typed: tuple[int, ...]) -> Quirks:
    is_frame = hasattr(sample, "columns")
    # One float64 column makes the whole matrix float64.
    widened = any(c.holds == "scaled values" or (c.dtype is not None and c.dtype == np.float64) for c in columns)
    largest = inner.largest_frame_integer if is_frame or widened else inner.largest_array_integer
    # The category dtype reaches the model only in a frame, and an encoder takes it in any case.
    keeps_dtypes = is_frame and inner.category_typed is not None and (typed or not trace.levels)
    return Quirks(
        form_matters=trace.rounds,
        # Encoders reject sparse rows, and steps may keep or drop a stored zero, which is no gap.
        absent="zero" if inner.absent == "zero" and not trace.levels else "refused",
        largest_array_integer=largest,
        largest_frame_integer=largest,
        category_typed=typed if keeps_dtypes else None,
    )

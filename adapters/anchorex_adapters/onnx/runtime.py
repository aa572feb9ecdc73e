"""Feeding rows to onnxruntime.

Numbers are cast to the type of their input, as `astype` does. An integer or Boolean input takes no missing value.
A string input takes text and missing values, which onnxruntime spells out: NaN is "nan", None is "None" and pandas' NA
is "<NA>". So a missing value is a level of its own if the graph lists that word, and otherwise an unknown level.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd
from onnx import TensorProto, ValueInfoProto, helper

from anchorex_plugin.ir.errors import InputError, ModelError, UnsupportedModelError, expect
from anchorex_plugin.ir.table import Table

MAX_COLUMNS = 1_000_000

_INPUT_TYPES = ("FLOAT", "DOUBLE", "INT64", "INT32", "BOOL", "STRING")


class Session:
    """A model that pickles as its bytes."""

    def __init__(self, model: bytes) -> None:
        self.model = model

    def __reduce__(self) -> tuple[type[Session], tuple[bytes]]:
        return Session, (self.model,)

    @cached_property
    def native(self) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4  # probes fail on purpose, and each failure is raised as well
        try:
            return onnxruntime.InferenceSession(self.model, options, ["CPUExecutionProvider"], enable_fallback=False)
        except Exception as error:  # onnxruntime's errors share no base class
            raise ModelError(f"onnxruntime {onnxruntime.__version__} cannot load the model: {error}") from error

    def run(self, feed: dict[str, np.ndarray], output: str | None = None) -> np.ndarray:
        native = self.native
        try:
            return native.run([output or native.get_outputs()[0].name], feed)[0]
        except Exception as error:  # as above
            raise InputError(f"onnxruntime rejects the rows: {error}") from error


@dataclass(frozen=True)
class Port:
    """An input of the graph, and the raw columns that fill it."""

    name: str
    dtype: np.dtype
    shape: tuple[int, ...]
    """The shape of one row."""
    columns: range

    def declare(self) -> ValueInfoProto:
        """The input for any number of rows, even if the model was exported for one at a time."""
        return helper.make_tensor_value_info(
            self.name, helper.np_dtype_to_tensor_dtype(self.dtype), [None, *self.shape]
        )


def lacks_width(inputs: list[ValueInfoProto]) -> bool:
    """Whether the graph's only input is a matrix of any number of columns."""
    tensors = [value.type.tensor_type for value in inputs]
    return len(tensors) == 1 and (
        not tensors[0].HasField("shape") or [d.dim_value for d in tensors[0].shape.dim][1:] == [0]
    )


def read_ports(inputs: list[ValueInfoProto], free_width: int | None = None) -> tuple[Port, ...]:
    """`free_width` is the number of columns for an input that `lacks_width`."""
    expect(len(inputs) > 0, "it has no input")
    ports, start = [], 0
    for value in inputs:
        tensor, subject = value.type.tensor_type, f"The ONNX input {value.name!r}"
        if tensor.elem_type not in [getattr(TensorProto, name) for name in _INPUT_TYPES]:
            raise UnsupportedModelError(f"{subject} must be a tensor of one of {', '.join(_INPUT_TYPES).lower()}.")
        shape = (free_width,) if free_width else tuple(dim.dim_value for dim in tensor.shape.dim[1:])
        width = shape[0] if shape else 1
        if not (free_width or len(tensor.shape.dim) in (1, 2)) or width < 1:
            raise UnsupportedModelError(f"{subject} must be a column, or a matrix with a declared number of columns.")
        if start + width > MAX_COLUMNS:
            raise UnsupportedModelError(f"The ONNX model takes more than the limit of {MAX_COLUMNS:,} columns.")
        dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        ports.append(Port(value.name, dtype, shape, range(start, start + width)))
        start += width
    return tuple(ports)


@dataclass(frozen=True)
class Runner:
    """The graph up to its label, and up to its trees."""

    ports: tuple[Port, ...]
    ignored: frozenset[int]
    codes: list[int]
    """The model columns under a membership test. Whether onnxruntime truncates a fraction there varies by set."""
    front: Session
    whole: Session

    def transform(self, table: Table) -> np.ndarray:
        columns = self.front.run(self._feed(table))
        if (np.floor(columns[:, self.codes]) < columns[:, self.codes]).any():
            raise UnsupportedModelError("A BRANCH_MEMBER node would test a fraction, which cannot be proven.")
        return columns

    def predict(self, table: Table) -> np.ndarray:
        if self.codes:
            self.transform(table)
        return self.whole.run(self._feed(table)).ravel()

    def output(self, name: str, table: Table) -> np.ndarray:
        return self.whole.run(self._feed(table), name).reshape(len(table), -1)

    def _feed(self, table: Table) -> dict[str, np.ndarray]:
        fill = {port.name: self._text if port.dtype == object else self._numbers for port in self.ports}
        return {port.name: fill[port.name](table, port).reshape(len(table), *port.shape) for port in self.ports}

    def _text(self, table: Table, port: Port) -> np.ndarray:
        block = np.full((len(table), len(port.columns)), "0", object)
        for j in set(port.columns) - self.ignored:
            block[:, j - port.columns.start] = values = _objects(table, j)
            # 1 and 1.0 would be one level here, but two words to onnxruntime.
            if pd.api.types.infer_dtype(values[~pd.isna(values)]) not in ("string", "empty"):
                raise InputError(f"The model takes text in {table.names[j]!r}.")
        return block

    def _numbers(self, table: Table, port: Port) -> np.ndarray:
        start = port.columns.start
        block = table.numbers[:, start : port.columns.stop].copy()
        block[:, [j - start for j in self.ignored if j in port.columns]] = 0
        for j in table.coded.keys() - self.ignored:
            if j in port.columns:
                values = _objects(table, j)
                block[:, j - start] = np.where(pd.isna(values), np.nan, values)
        if port.dtype.kind != "f" and not (np.abs(block) < 2.0 ** (8 * port.dtype.itemsize - 1)).all():
            raise InputError(f"The {port.dtype} input {port.name!r} takes no missing value and none beyond its range.")
        with np.errstate(over="ignore"):
            return block.astype(port.dtype)


def _objects(table: Table, j: int) -> Any:
    codes, values = table.coded[j]
    return np.fromiter(values, object, len(values))[codes]

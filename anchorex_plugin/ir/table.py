"""Rows in the model's raw columns, and their way back into the containers that libraries take."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

Level = Hashable
"""A category's value, as a plain Python scalar."""


@dataclass(frozen=True)
class Quirks:
    """How the container or dtype of its input changes what a model does."""

    form_matters: bool = False
    """Arithmetic in front of the trees follows the input's dtypes or sparsity, as a scaler's does."""
    absent: Literal["zero", "missing", "refused"] = "zero"
    """What a gap in a sparse matrix means."""
    largest_array_integer: int = 2**53
    """Integers beyond this are rounded on their way in, unless they come in a frame."""
    largest_frame_integer: int = 2**53
    category_typed: tuple[int, ...] | None = None
    """For a model that reads the codes of pandas' category dtype: the columns that must have it. No other may."""
    by_value: tuple[int, ...] = ()
    """Columns that may have the category dtype all the same, because a step reads their values first."""
    sparse_nan: bool = True
    """Whether a sparse matrix may store NaN."""
    none_refused: tuple[int, ...] = ()
    """Numeric columns in which the model tells None from NaN."""
    ascii_levels: bool = False
    """The model misreads a category dtype that has a non-ASCII level, even an unused one, or strided numbers."""
    by_position: bool = False
    """The model takes a frame's columns in order, whatever their names."""
    dense_zero: float | None = None
    """A tiny number that the model reads as zero, except in a sparse matrix or a polars frame."""
    rounds_objects: bool = False
    """An array of objects is rounded to float32."""
    wide_integers: tuple[int, ...] = ()
    """Columns in which a step computes in float32 or less for Booleans and integers of under 32 bits."""
    strict_bools: tuple[int, ...] = ()
    """Categories in which a step may tell True from 1, and False from 0."""
    assumes: tuple[str, ...] = ()
    """What the adapter has to assume, as clauses for the `Given:` line."""


@dataclass(frozen=True)
class InputFormat:
    """What a model's arithmetic can see of its input, beyond the values."""

    sparse: bool = False
    dtypes: tuple[str, ...] | None = None
    """Each column's dtype if one is a float of under 64 bits. Otherwise arithmetic is float64, and this is None."""

    def __str__(self) -> str:
        numbers = "float64 or integer" if self.dtypes is None else " and ".join(sorted(set(self.dtypes) - {"object"}))
        return f"{'sparse' if self.sparse else 'dense'} {numbers}"


class Coded(NamedTuple):
    """A column of categories: row `i` holds `values[codes[i]]`. NaN, None and pandas' NA are distinct values."""

    codes: np.ndarray
    values: Sequence[Level]

    def expand(self) -> np.ndarray:
        """One value per row, in the plainest dtype that holds them."""
        values = np.fromiter(self.values, object, len(self.values))
        used = values[np.bincount(self.codes, minlength=len(values)) > 0]
        kinds = {type(value) for value in values if value is not None and value is not pd.NA}
        plain = kinds <= {int, float, bool} and not any(value is None or value is pd.NA for value in used)
        # Beside NaN or a number, True would become 1.0.
        plain = plain and len({type(value) is bool for value in used}) < 2
        return np.array(values[self.codes].tolist()) if plain else values[self.codes]


@dataclass(frozen=True)
class Table:
    """Rows as raw columns, in the model's order."""

    names: tuple[Hashable, ...]
    numbers: np.ndarray
    """Rows by columns, float64, with NaN for missing. The columns in `coded` hold nothing here."""
    coded: Mapping[int, Coded] = field(default_factory=dict)
    form: InputFormat = InputFormat()

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: Any) -> Table:
        """The rows that a slice, a mask or an array of positions selects."""
        coded = {j: Coded(column.codes[rows], column.values) for j, column in self.coded.items()}
        return replace(self, numbers=self.numbers[rows], coded=coded)

    def column(self, j: int) -> np.ndarray:
        """One column's values, in the form's dtype."""
        values = self.coded[j].expand() if j in self.coded else self.numbers[:, j]
        if self.form.dtypes is None or values.dtype == object:
            return values
        dtype = np.dtype(self.form.dtypes[j])
        if dtype.kind in "biu" and np.isnan(values).any():
            return values.astype(np.result_type(dtype, np.float32))
        with np.errstate(over="ignore"):
            return values.astype(dtype)

    def to_numpy(self) -> np.ndarray:
        """A matrix: of objects if a column holds text."""
        if not self.coded and self.form.dtypes is None:
            return self.numbers
        return np.column_stack([self.column(j) for j in range(len(self.names))])

    def to_pandas(self) -> pd.DataFrame:
        """A frame. Text has the object dtype, which keeps None and NaN apart."""
        if not self.coded and self.form.dtypes is None:
            return pd.DataFrame(self.numbers, columns=list(self.names))
        by_dtype: dict[np.dtype, dict[int, np.ndarray]] = {}
        for j, column in enumerate(map(self.column, range(len(self.names)))):
            by_dtype.setdefault(column.dtype, {})[j] = column
        # A block per dtype is several times quicker to make than a series per column.
        blocks = [pd.DataFrame(np.array([*own.values()]).T, None, list(own), dtype) for dtype, own in by_dtype.items()]
        return pd.concat(blocks, axis=1).sort_index(axis=1).set_axis(list(self.names), axis=1)

    def to_sparse(self, absent: str) -> sparse.csr_matrix:
        """A CSR matrix whose gaps stand for zeros or, with `absent="missing"`, for missing values."""
        dense = self.to_numpy()
        stored = ~np.isnan(dense) if absent == "missing" else dense != 0
        return sparse.csr_matrix((dense[stored], np.nonzero(stored)), shape=dense.shape)

    def record(self, row: int) -> dict[Hashable, Any]:
        """One row by column name. Numbers are Python floats, or numpy scalars where the form is not plain float64."""
        values: list[Any] = self.numbers[row].tolist()
        if self.form.dtypes is not None:
            values = [self.take([row]).column(j)[0] for j in range(len(values))]
        for j, column in self.coded.items():
            values[j] = column.values[column.codes[row]]
        return dict(zip(self.names, values, strict=True))

"""The values of a matrix, or of matched columns, as numbers and codes."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.features import Category
from anchorex_plugin.ir.table import Coded, InputFormat, Level, Table
from anchorex_plugin.reading.names import expect_width, plain
from anchorex_plugin.reading.refusals import (
    expect_category_dtype,
    expect_exact,
    expect_plain_levels,
    expect_same_bools,
    expect_wide,
)


@dataclass(frozen=True)
class Rows:
    """A table, and what its container said about it."""

    table: Table
    index: Sequence[Hashable]
    kinds: Mapping[int, str] = field(default_factory=dict)
    """For a frame, the columns whose dtype is "integer" or "bool"."""
    categories: Mapping[int, tuple[Level, ...]] = field(default_factory=dict)
    """For a frame, the levels of the columns whose dtype is categorical."""

    def take(self, positions: np.ndarray) -> Rows:
        """The rows at some rising positions."""
        if len(positions) == len(self.table):
            return self
        index = self.index if isinstance(self.index, pd.Index) else pd.Index(self.index, tupleize_cols=False)
        return replace(self, table=self.table.take(positions), index=index[positions])


def read_matrix(data: Any, domain: Domain, is_sparse: bool) -> Rows:
    if domain.quirks.rounds_objects and isinstance(data, np.ndarray) and data.dtype == object:
        raise InputError("The model rounds an array of objects to float32. Pass float64 or a frame.")
    try:
        matrix = np.asarray(data)
    except ValueError as error:
        raise InputError(f"The rows differ in length: {error}") from error
    if matrix.dtype.kind in "US" and not isinstance(data, np.ndarray):
        matrix = np.asarray(data, object)
    if matrix.ndim not in (1, 2):
        raise InputError(f"Expected a table of rows or one row, not a {matrix.ndim}-D {type(data).__name__}.")
    matrix = np.atleast_2d(matrix) if matrix.shape != (0,) else matrix.reshape(0, len(domain.names))
    expect_width(matrix.shape[1], domain)
    index = range(len(matrix))
    for j in domain.quirks.category_typed or ():
        if any(not isinstance(value, str) and value == value and value is not None for value in matrix[:, j]):
            raise InputError(f"In an array the model reads {domain.names[j]!r} as codes, not levels. Pass a frame.")
    if matrix.dtype.kind not in "biuf":
        return read_columns([pd.Series(column, dtype=object) for column in matrix.T], index, domain, typed=False)
    expect_exact(matrix[:, domain.numeric_columns], domain.quirks.largest_array_integer, "The array")
    for j in domain.quirks.wide_integers:
        expect_wide(matrix.dtype, j, domain)
    coded = {
        f.column: _code(pd.Series(matrix[:, f.column]), f, domain) for f in domain.features if isinstance(f, Category)
    }
    form = InputFormat(is_sparse, (matrix.dtype.name,) * matrix.shape[1] if _is_narrow(matrix.dtype) else None)
    return Rows(Table(domain.names, matrix.astype(np.float64), coded, form), index)


def read_columns(columns: list[pd.Series | None], index: Any, domain: Domain, typed: bool = True) -> Rows:
    numbers = np.full((len(index), len(columns)), np.nan, order="F")
    used = {j: feature for feature in domain.features for j in feature.columns}
    coded, kinds, categories, dtypes = {}, {}, {}, {}
    for j, column in enumerate(columns):
        if column is None:
            continue
        if j not in used:
            coded[j] = Coded(np.arange(len(column)), column.to_numpy(object))  # type: ignore[arg-type]
            continue
        is_category = isinstance(column.dtype, pd.CategoricalDtype)
        if typed:
            expect_category_dtype(column, j, is_category, domain)
        if is_category:
            categories[j] = tuple(map(plain, column.cat.categories))
            if domain.quirks.ascii_levels:
                expect_plain_levels(column.cat.categories, domain.names[j])
        dtype = column.cat.categories.dtype if is_category else column.dtype
        if isinstance(dtype, pd.SparseDtype):
            raise InputError(f"{domain.names[j]!r} has a sparse dtype. Pass it dense, or in a scipy sparse matrix.")
        dtypes[j] = np.dtype(getattr(dtype, "numpy_dtype", dtype)) if dtype.kind in "biuf" else np.dtype(object)
        expect_wide(dtypes[j], j, domain)
        if isinstance(feature := used[j], Category):
            coded[j] = _code(column, feature, domain)
            continue
        if j in domain.quirks.none_refused and column.dtype == object and any(value is None for value in column):
            raise InputError(f"The model's imputer replaces NaN in {domain.names[j]!r}, but not None. Pass NaN.")
        numbers[:, j] = _to_numbers(column, domain.names[j], domain.quirks.largest_frame_integer)
        dtypes[j] = np.dtype(float) if dtypes[j].kind == "O" else dtypes[j]
        if typed and dtypes[j].kind in "biu":
            kinds[j] = "bool" if dtypes[j].kind == "b" else "integer"
    narrow = next(filter(_is_narrow, dtypes.values()), None)
    form = InputFormat(
        dtypes=None if narrow is None else tuple(dtypes.get(j, narrow).name for j in range(len(columns)))
    )
    return Rows(Table(domain.names, numbers, coded, form), index, kinds, categories if typed else {})


def _is_narrow(dtype: np.dtype) -> bool:
    return dtype.kind == "f" and dtype.itemsize < 8


def _to_numbers(column: pd.Series, name: Hashable, largest_integer: int) -> np.ndarray:
    if column.dtype.kind in "mMc":
        raise InputError(f"The model takes numbers in {name!r}, which holds {column.dtype}.")
    try:
        numbers = column.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"The model takes numbers in {name!r}: {error}.") from error
    if column.dtype.kind in "iu" or column.dtype == np.longdouble:
        present = column.dropna() if np.isnan(numbers).any() else column
        expect_exact(present.to_numpy(), largest_integer, repr(name))
    return numbers


def _code(column: pd.Series, feature: Category, domain: Domain) -> Coded:
    try:
        codes, uniques = pd.factorize(column)
    except TypeError as error:
        raise InputError(f"The column {column.name!r} cannot be a category: {error}.") from error
    values = [plain(value) for value in uniques]
    if feature.column in domain.quirks.strict_bools:
        # Factorizing takes True and 1 for one value.
        expect_same_bools(map(plain, column) if column.dtype == object else values, feature)
    # A column of gaps alone must still reach the model as text, if its levels are.
    values = values or [level for level in feature.levels[:1] if isinstance(level, str)]
    gaps = np.flatnonzero(codes < 0)
    codes[gaps] = len(values)
    if column.dtype == object:
        spelled = column.to_numpy()[gaps]
        codes[gaps] += np.fromiter(((value is None) + 2 * (value is pd.NA) for value in spelled), np.intp, len(gaps))
    elif column.dtype.kind not in "biuf" and getattr(column.dtype, "na_value", None) is pd.NA:
        codes[gaps] += 2
    return Coded(codes, (*values, np.nan, None, pd.NA))

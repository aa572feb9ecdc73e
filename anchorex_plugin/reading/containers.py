"""Each kind of container, taken apart into a matrix or into columns."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.table import Table
from anchorex_plugin.reading.names import column_names, is_records, match_columns
from anchorex_plugin.reading.refusals import expect_no_dense_zero, expect_plain_sparse, expect_sure_form
from anchorex_plugin.reading.values import Rows, read_columns, read_matrix


def read_rows(data: Any, domain: Domain) -> Rows:
    """Read an array, a pandas or polars frame, a sparse matrix, a list of dicts, or one row. Names are matched."""
    if isinstance(data, Table):
        return Rows(data, range(len(data)))
    if sparse.issparse(data):
        rows = read_matrix(_densify(data, domain), domain, is_sparse=True)
        expect_no_dense_zero(rows.table, domain)
        return rows
    names = column_names(data)
    if names is None:
        return read_matrix(data, domain, is_sparse=False)
    positions = match_columns(names, domain)
    found = [j for j in positions if j is not None]
    is_frame = not isinstance(data, pd.Series | Mapping | list | tuple)
    if domain.quirks.by_position and is_frame and found != sorted(found):
        raise InputError(f"The model takes columns by position. Put them in its order: {list(domain.names)}.")
    if is_records(data):
        columns = [_from_records(data, names[j]) if j is not None else None for j in positions]
        return read_columns(columns, range(len(data)), domain, typed=False)
    if isinstance(data, pd.DataFrame):
        every = [column for _, column in data.items()]  # several times quicker than `iloc`
        series = [every[j] if j is not None else None for j in positions]
        rows = read_columns(series, data.index, domain)
        expect_sure_form(rows.table, domain, (_is_numpy(series[j]) for j in domain.numeric_columns))
        return rows
    if isinstance(data, pd.Series | Mapping):
        values = list(data.values() if isinstance(data, Mapping) else data.to_numpy())
        if any(np.ndim(value) for value in values):
            if len(lengths := {len(value) for value in values if np.ndim(value)}) > 1:
                raise InputError(f"The columns differ in length: {sorted(lengths)}.")
            return read_rows(pd.DataFrame(data), domain)
        columns = [pd.Series([values[j]]) if j is not None else None for j in positions]
        label = data.name if isinstance(data, pd.Series) and data.name is not None else 0
        return read_columns(columns, [label], domain, typed=False)
    columns = [_from_polars(data[names[j]]) if j is not None else None for j in positions]
    rows = read_columns(columns, range(len(data)), domain)
    expect_sure_form(rows.table, domain, [False])
    expect_no_dense_zero(rows.table, domain)
    return rows


def read_points(data: Any, domain: Domain) -> np.ndarray:
    """Rows as points of a domain that a proof assumed. Refuses a form of input that the proof does not hold for."""
    table = read_rows(data, domain).table
    if domain.quirks.form_matters and table.form != domain.form:
        pairs = zip(domain.names, domain.form.dtypes or (), table.form.dtypes or (), strict=False)
        column = next((f" with {name!r} as {given}" for name, proven, given in pairs if given != proven), "")
        raise InputError(
            f"The rule was proven for {domain.form} input, but these rows are {table.form}{column}, which the model's "
            "preprocessing rounds differently. Convert the rows, or explain a row of this kind."
        )
    return domain.encode(table)


def _densify(data: Any, domain: Domain) -> np.ndarray:
    expect_plain_sparse(data, domain)
    dense = data.toarray()
    if domain.quirks.absent == "missing":
        stored = data.tocoo()
        is_stored = np.zeros(data.shape, bool)
        is_stored[stored.coords] = True
        return np.where(is_stored, dense, np.nan)
    return dense


def _is_numpy(column: Any) -> bool:
    return isinstance(column.dtype, np.dtype)


def _from_records(records: Sequence[Mapping[Hashable, Any]], name: Hashable) -> pd.Series:
    if lacking := [i for i, record in enumerate(records) if name not in record]:
        raise InputError(f"Row {lacking[0]} lacks {name!r}. For a missing value, pass NaN.")
    values = [record[name] for record in records]
    # Left to pandas, a mix of types would lose what each row alone shows: None would become NaN, for one.
    return pd.Series(values, name=name, dtype=None if len(set(map(type, values))) == 1 else object)


def _from_polars(column: Any) -> pd.Series:
    values = column.to_numpy()
    if str(column.dtype).startswith(("Categorical", "Enum")):
        return pd.Series(values, dtype="category")
    if column.dtype.is_integer() and values.dtype == np.float64:
        return pd.Series(column.to_list(), dtype="Int64")
    return pd.Series(values, dtype=values.dtype)

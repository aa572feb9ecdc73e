"""Users' rows, in whatever container, as a `Table` in the model's column order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.features import Category
from anchorex_plugin.ir.table import Coded, Form, Level, Table

MAX_SPARSE_VALUES = 500_000_000


@dataclass(frozen=True)
class Rows:
    """A table, and what its container said about it."""

    table: Table
    index: Sequence[Hashable]
    kinds: Mapping[int, str] = field(default_factory=dict)
    """For a frame, the columns whose dtype is "integer" or "bool"."""
    categories: Mapping[int, tuple[Level, ...]] = field(default_factory=dict)
    """For a frame, the levels of the columns whose dtype is categorical."""


def plain(value: Any) -> Any:
    """A numpy scalar as a Python one."""
    return value.item() if isinstance(value, np.generic) else value


def column_names(data: Any) -> tuple[Hashable, ...] | None:
    """The names that a frame, a Series or a dict gives its columns."""
    if isinstance(data, pd.Series):
        return None if isinstance(data.index, pd.RangeIndex) else tuple(map(plain, data.index))
    if not isinstance(data, pd.DataFrame) and hasattr(type(data), "columns") and not hasattr(data, "get_column"):
        raise InputError(f"Cannot read a {type(data).__name__}. Convert it to a pandas or polars DataFrame.")
    names = data if isinstance(data, Mapping) else getattr(data, "columns", None)
    return None if names is None else tuple(map(plain, names))


def find_columns(wanted: Sequence[Hashable], given: Sequence[Hashable]) -> list[int | None]:
    """Where each name is. Boosters store names as text, and LightGBM writes a space as an underscore."""
    exact, taken = {name: j for j, name in enumerate(given)}, set(wanted)
    respelled = {str(name).replace(" ", "_"): j for name, j in exact.items() if name not in taken}
    found = [exact.get(name, respelled.get(str(name).replace(" ", "_"))) for name in wanted]
    counts = Counter(given)
    if repeated := [given[j] for j in found if j is not None and counts[given[j]] > 1]:
        raise InputError(f"The column {repeated[0]!r} appears more than once.")
    return found


def read_rows(data: Any, domain: Domain) -> Rows:
    """Read an array, a pandas or polars frame, a sparse matrix, or one row. Named columns are matched by name."""
    if isinstance(data, Table):
        return Rows(data, range(len(data)))
    if sparse.issparse(data):
        return _without_dense_zero(_read_matrix(_densify(data, domain), domain, is_sparse=True), domain)
    names = column_names(data)
    if names is None:
        return _read_matrix(data, domain, is_sparse=False)
    positions = _match(names, domain)
    found = [j for j in positions if j is not None]
    if domain.quirks.by_position and not isinstance(data, pd.Series | Mapping) and found != sorted(found):
        raise InputError(f"The model takes columns by position. Put them in its order: {list(domain.names)}.")
    if isinstance(data, pd.DataFrame):
        series = [data.iloc[:, j] if j is not None else None for j in positions]
        rows = _read_columns(series, data.index, domain)
        return _with_sure_form(rows, domain, (_is_numpy(series[j]) for j in domain.numeric_columns))
    if isinstance(data, pd.Series | Mapping):
        values = list(data.values() if isinstance(data, Mapping) else data.to_numpy())
        if any(np.ndim(value) for value in values):
            if len(lengths := {len(value) for value in values if np.ndim(value)}) > 1:
                raise InputError(f"The columns differ in length: {sorted(lengths)}.")
            return read_rows(pd.DataFrame(data), domain)
        columns = [pd.Series([values[j]]) if j is not None else None for j in positions]
        label = data.name if isinstance(data, pd.Series) and data.name is not None else 0
        return _read_columns(columns, [label], domain, typed=False)
    columns = [_from_polars(data[names[j]]) if j is not None else None for j in positions]
    rows = _with_sure_form(_read_columns(columns, range(len(data)), domain), domain, [False])
    return _without_dense_zero(rows, domain)


def read_points(data: Any, domain: Domain) -> np.ndarray:
    """Rows as points of a domain that a proof assumed. Refuses a form of input that the proof does not hold for."""
    table = read_rows(data, domain).table
    if domain.quirks.form_matters and table.form != domain.form:
        raise InputError(
            f"The rule was proven for {domain.form} input, but these rows are {table.form}, which the model's "
            "preprocessing rounds differently. Convert the rows, or explain a row of this kind."
        )
    return domain.encode(table)


def _match(names: tuple[Hashable, ...], domain: Domain) -> Sequence[int | None]:
    if not domain.named:
        _expect_width(len(names), domain)
        return range(len(names))
    positions = find_columns(domain.names, names)
    if absent := [domain.names[j] for f in domain.features for j in f.columns if positions[j] is None]:
        more = f" and {len(absent) - 8} more" if len(absent) > 8 else ""
        raise InputError(f"The rows lack columns that the model needs: {', '.join(map(repr, absent[:8]))}{more}.")
    return positions


def _expect_width(width: int, domain: Domain) -> None:
    if width != len(domain.names):
        raise InputError(f"The model takes {len(domain.names)} columns, but the rows have {width}.")


def _with_sure_form(rows: Rows, domain: Domain, is_numpy: Iterable[bool]) -> Rows:
    """Some steps widen narrow floats that come with other dtypes than numpy's, and some do not."""
    if domain.quirks.form_matters and rows.table.form.dtypes is not None and not all(is_numpy):
        raise InputError(
            "How the model's preprocessing rounds float32 is not certain in a polars frame, or with nullable, Arrow "
            "or category dtypes. Pass float64, or numpy's own dtypes."
        )
    return rows


def _without_dense_zero(rows: Rows, domain: Domain) -> Rows:
    tiny = domain.quirks.dense_zero
    if tiny is not None and (rows.table.numbers == tiny).any():
        raise InputError(f"The model reads {tiny} as 0 only in an array or a pandas frame. Pass one of those.")
    return rows


def _densify(data: Any, domain: Domain) -> np.ndarray:
    if domain.quirks.absent == "refused":
        raise InputError("This model's treatment of sparse input cannot be proven. Pass dense rows.")
    if np.prod(data.shape, dtype=float) > MAX_SPARSE_VALUES:
        raise InputError(f"A sparse matrix may have {MAX_SPARSE_VALUES:,} entries, gaps included. Pass fewer rows.")
    if data.format in ("csr", "csc") and data.tocoo().tocsr().nnz < data.nnz:
        raise InputError(
            "The sparse matrix stores an entry twice, and the model may read either. Call sum_duplicates()."
        )
    dense = data.toarray()
    if not domain.quirks.sparse_nan and np.isnan(dense).any():
        raise InputError("The model rejects a sparse matrix that stores NaN. Pass dense rows.")
    if domain.quirks.absent == "missing":
        stored = data.tocoo()
        is_stored = np.zeros(data.shape, bool)
        is_stored[stored.coords] = True
        return np.where(is_stored, dense, np.nan)
    return dense


def _read_matrix(data: Any, domain: Domain, is_sparse: bool) -> Rows:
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
    _expect_width(matrix.shape[1], domain)
    index = range(len(matrix))
    for j in domain.quirks.category_typed or ():
        if any(not isinstance(value, str) and value == value and value is not None for value in matrix[:, j]):
            raise InputError(f"In an array the model reads {domain.names[j]!r} as codes, not levels. Pass a frame.")
    if matrix.dtype.kind not in "biuf":
        return _read_columns([pd.Series(column, dtype=object) for column in matrix.T], index, domain, typed=False)
    _expect_exact(matrix[:, domain.numeric_columns], domain.quirks.largest_array_integer, "The array")
    coded = {f.column: _code(pd.Series(matrix[:, f.column])) for f in domain.features if isinstance(f, Category)}
    form = Form(is_sparse, (matrix.dtype.name,) * matrix.shape[1] if _is_narrow(matrix.dtype) else None)
    return Rows(Table(domain.names, matrix.astype(np.float64), coded, form), index)


def _read_columns(columns: list[pd.Series | None], index: Any, domain: Domain, typed: bool = True) -> Rows:
    numbers = np.full((len(index), len(columns)), np.nan, order="F")
    numeric, used = set(domain.numeric_columns), {j for feature in domain.features for j in feature.columns}
    coded, kinds, categories, dtypes = {}, {}, {}, {}
    for j, column in enumerate(columns):
        if column is None:
            continue
        if j not in used:
            coded[j] = Coded(np.arange(len(column)), column.to_numpy(object))  # type: ignore[arg-type]
            continue
        is_category = isinstance(column.dtype, pd.CategoricalDtype)
        if typed:
            _expect_category_dtype(column, j, is_category, domain)
        if is_category:
            categories[j] = tuple(map(plain, column.cat.categories))
            if domain.quirks.ascii_levels and not all(str(level).isascii() for level in categories[j]):
                raise InputError(f"{domain.names[j]!r} has non-ASCII levels, with which the model misreads the others.")
        dtype = column.cat.categories.dtype if is_category else column.dtype
        if isinstance(dtype, pd.SparseDtype):
            raise InputError(f"{domain.names[j]!r} has a sparse dtype. Pass it dense, or in a scipy sparse matrix.")
        dtypes[j] = np.dtype(getattr(dtype, "numpy_dtype", dtype)) if dtype.kind in "biuf" else np.dtype(object)
        if j not in numeric:
            coded[j] = _code(column)
            continue
        if j in domain.quirks.none_refused and column.dtype == object and any(value is None for value in column):
            raise InputError(f"The model's imputer replaces NaN in {domain.names[j]!r}, but not None. Pass NaN.")
        numbers[:, j] = _to_numbers(column, domain.names[j], domain.quirks.largest_frame_integer)
        dtypes[j] = np.dtype(float) if dtypes[j].kind == "O" else dtypes[j]
        if typed and dtypes[j].kind in "biu":
            kinds[j] = "bool" if dtypes[j].kind == "b" else "integer"
    narrow = next(filter(_is_narrow, dtypes.values()), None)
    form = Form(dtypes=None if narrow is None else tuple(dtypes.get(j, narrow).name for j in range(len(columns))))
    return Rows(Table(domain.names, numbers, coded, form), index, kinds, categories if typed else {})


def _is_numpy(column: Any) -> bool:
    return isinstance(column.dtype, np.dtype)


def _is_narrow(dtype: np.dtype) -> bool:
    return dtype.kind == "f" and dtype.itemsize < 8


def _from_polars(column: Any) -> pd.Series:
    values = column.to_numpy()
    if str(column.dtype).startswith(("Categorical", "Enum")):
        return pd.Series(values, dtype="category")
    if column.dtype.is_integer() and values.dtype == np.float64:
        return pd.Series(column.to_list(), dtype="Int64")
    return pd.Series(values, dtype=values.dtype)


def _expect_category_dtype(column: pd.Series, j: int, is_category: bool, domain: Domain) -> None:
    wanted = domain.quirks.category_typed
    if wanted is None or is_category == (j in wanted) or j in domain.quirks.by_value:
        return
    if is_category:
        raise InputError(f"{domain.names[j]!r} has the category dtype, whose codes the model would read. Pass numbers.")
    if column.dtype.kind in "biuf":
        raise InputError(f"{domain.names[j]!r} needs the category dtype, or the model reads its numbers as codes.")


def _to_numbers(column: pd.Series, name: Hashable, largest_integer: int) -> np.ndarray:
    if column.dtype.kind in "mMc":
        raise InputError(f"The model takes numbers in {name!r}, which holds {column.dtype}.")
    try:
        numbers = column.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"The model takes numbers in {name!r}: {error}.") from error
    if column.dtype.kind in "iu" or column.dtype == np.longdouble:
        _expect_exact(column.dropna().to_numpy(), largest_integer, repr(name))
    return numbers


def _expect_exact(values: np.ndarray, largest: int, subject: str) -> None:
    if values.dtype.kind == "f" and values.dtype.itemsize > 8:
        raise InputError(f"{subject} holds {values.dtype}, which the model rounds. Pass float64.")
    if values.dtype.kind in "iu" and values.size and max(int(values.max()), -int(values.min())) > largest:
        raise InputError(f"{subject} holds integers beyond {largest:,}, which the model rounds. Pass them as float64.")


def _code(column: pd.Series) -> Coded:
    try:
        codes, uniques = pd.factorize(column)
    except TypeError as error:
        raise InputError(f"The column {column.name!r} cannot be a category: {error}.") from error
    values = [plain(value) for value in uniques]
    gaps = np.flatnonzero(codes < 0)
    codes[gaps] = len(values)
    if column.dtype == object:
        spelled = column.to_numpy()[gaps]
        codes[gaps] += np.fromiter(((value is None) + 2 * (value is pd.NA) for value in spelled), np.intp, len(gaps))
    elif column.dtype.kind not in "biuf" and getattr(column.dtype, "na_value", None) is pd.NA:
        codes[gaps] += 2
    return Coded(codes, (*values, np.nan, None, pd.NA))

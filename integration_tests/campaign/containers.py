"""The same values in the containers and dtypes that users have.

*Columns* are a list of arrays in the model's order: float64 for numbers, and objects for text and categories.
"""

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse

UNSEEN = {"unseen", 77}
OTHER_MISSING = {"None for NaN", "None in text", "nullable", "arrow", "nullable text", "numbers as category"}


def columns_of(X):
    frame = pd.DataFrame(X.toarray() if sparse.issparse(X) else X)
    return [frame[name].to_numpy(float if frame[name].dtype.kind in "biuf" else object, copy=True) for name in frame]


def take(columns, rows):
    return [column[rows] for column in columns]


def subset(rows, kept):
    """Some rows of a container. XGBoost rejects an unseen level in a dtype even if no row holds it."""
    if not isinstance(rows, pd.DataFrame):
        return rows[kept]
    rows = rows.iloc[kept]
    for name, column in rows.select_dtypes("category").items():
        rows[name] = column.cat.remove_categories(list(UNSEEN & set(column.cat.categories) - set(column)))
    return rows


def like(X, columns, numbers=None):
    """In the container of `X`, and in its dtypes unless `numbers` gives another."""
    if not isinstance(X, pd.DataFrame):
        matrix = _cast(np.column_stack(columns).astype(float), numbers or X.dtype)
        return sparse.csr_matrix(matrix) if sparse.issparse(X) else matrix
    return pd.DataFrame({name: _series(X[name].dtype, own, numbers) for name, own in zip(X, columns, strict=True)})


def _series(dtype, values, numbers):
    if isinstance(dtype, pd.CategoricalDtype):
        unseen = [value for value in pd.unique(values) if value == value and value not in dtype.categories]
        return pd.Categorical(values, [*dtype.categories, *unseen])
    return _cast(values.astype(float), numbers or dtype) if dtype.kind in "biuf" else pd.Series(values, dtype=dtype)


def _cast(values, dtype):
    """Values that an integer type cannot hold stay floats."""
    cast = values.astype(dtype)
    return cast if cast.dtype.kind == "f" or (cast == values).all() else values


def _frame(X, columns):
    rows = like(X, columns)
    if isinstance(rows, pd.DataFrame):
        return rows
    return pd.DataFrame(rows.toarray() if sparse.issparse(rows) else rows).add_prefix("x")


def _converted(X, columns, selected, convert):
    frame = _frame(X, columns)
    return frame.apply(lambda column: convert(column) if selected(column.dtype) else column)


def _integers(X, columns):
    whole = [np.nan_to_num(c).clip(-(2**40), 2**40).round() if c.dtype == float else c for c in columns]
    return like(X, whole, np.int64)


def _is_float(dtype):
    return dtype.kind == "f"


def _is_text(dtype):
    return dtype.kind == "O"


def _reordered_levels(column):
    levels = column.astype("category").cat
    return levels.reorder_categories(levels.categories[::-1])


def _last_number_as_category(X, columns):
    frame = _frame(X, columns)
    return frame.astype(dict.fromkeys(frame.select_dtypes("number").columns[-1:], "category"))


STYLES = {
    "float64": lambda X, c: like(X, c, np.float64),
    "float32": lambda X, c: like(X, c, np.float32),
    "float16": lambda X, c: like(X, c, None if sparse.issparse(X) else np.float16),
    "integers": _integers,
    "array": lambda X, c: _frame(X, c).to_numpy(),
    "objects": lambda X, c: _frame(X, c).to_numpy(object),
    "frame": _frame,
    "reversed frame": lambda X, c: _frame(X, c).iloc[:, ::-1],
    "object frame": lambda X, c: _frame(X, c).astype(object),
    "None for NaN": lambda X, c: _frame(X, c).astype(object).where(_frame(X, c).notna(), None),
    "None in text": lambda X, c: _converted(X, c, _is_text, lambda s: s.astype(object).where(s.notna(), None)),
    "nullable": lambda X, c: _converted(X, c, _is_float, lambda s: s.astype(s.dtype.name.title())),
    "arrow": lambda X, c: _converted(X, c, _is_float, lambda s: s.astype(f"{s.dtype}[pyarrow]")),
    "nullable text": lambda X, c: _converted(X, c, lambda dtype: dtype == "str", lambda s: s.astype("string")),
    "reordered levels": lambda X, c: _converted(X, c, _is_text, _reordered_levels),
    "numbers as category": _last_number_as_category,
    "polars": lambda X, c: pl.from_pandas(_frame(X, c)),
    "sparse": lambda X, c: sparse.csr_matrix(_frame(X, c).apply(pd.to_numeric, errors="coerce").to_numpy()),
}

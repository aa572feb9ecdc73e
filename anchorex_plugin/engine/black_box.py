"""Any model or function, known only by its predictions."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import InputError, ModelError
from anchorex_plugin.ir.features import Category, Feature, Number
from anchorex_plugin.ir.quiet import quietly
from anchorex_plugin.ir.table import InputFormat, Table
from anchorex_plugin.reading import column_names, plain, read_rows

_KINDS: dict[str, Any] = {"f": "real", "i": "integer", "u": "integer", "b": "bool"}


class BlackBox:
    """Calls a model with rows in the references' own container and dtypes."""

    def __init__(self, model: Any, references: Any, feature_names: Sequence[Hashable] | None) -> None:
        if not (hasattr(model, "predict") or callable(model)):
            raise ModelError(f"The model must have `predict` or be a function of rows, not a {type(model).__name__}.")
        self.model = model
        self.description: str = getattr(model, "__name__", type(model).__name__)
        own = column_names(references)
        self._is_sparse, self._is_frame = sparse.issparse(references), own is not None
        # An empty polars frame, whose type and schema can make others.
        self._polars = references.clear() if hasattr(references, "get_column") else None
        frame = _as_frame(references)
        self._columns, self._dtypes = frame.columns, frame.dtypes.tolist()
        self._array_dtype = getattr(references, "dtype", None)
        names = own or tuple(f"x{j}" for j in range(frame.shape[1]))
        if feature_names is not None:
            names = tuple(map(plain, feature_names))
            if len(set(names)) != frame.shape[1] or len(names) != frame.shape[1] or own not in (None, names):
                raise InputError(f"feature_names must name the references' {frame.shape[1]} columns, once each.")
        features = tuple(_feature(name, j, frame.iloc[:, j]) for j, name in enumerate(names))
        missing = frozenset(name for name, gaps in zip(names, frame.isna().any(), strict=True) if gaps)
        self.domain = Domain(names, features, missing, named=own is not None or feature_names is not None)
        self.references = read_rows(references, self.domain)

    def call(self, method: str, table: Table) -> np.ndarray:
        """One value per row, or a row of probabilities."""
        function: Callable[[Any], Any] = getattr(self.model, method, self.model)
        with quietly():
            values = np.asarray(function(self._as_input(table)))
        values = values[:, 0] if values.shape[1:] == (1,) else values
        if values.shape[:1] != (len(table),) or values.ndim > 2:
            raise ModelError(f"For {len(table)} rows, {self.description} returned an array of shape {values.shape}.")
        if pd.isna(values).any():
            raise ModelError(f"{self.description} predicts NaN for a row, or for a mix of the references' values.")
        return values

    def _as_input(self, table: Table) -> Any:
        table = replace(table, form=InputFormat())
        if not self._is_frame:
            matrix = table.to_numpy() if not table.coded else table.to_pandas().to_numpy(object)
            with suppress(TypeError, ValueError):
                typed = matrix.astype(self._array_dtype)
                matrix = typed if typed.dtype.kind not in "biuU" or (typed == matrix).all() else matrix
            return sparse.csr_matrix(matrix) if self._is_sparse else matrix
        columns = {j: _as_dtype(table.column(j), dtype) for j, dtype in enumerate(self._dtypes)}
        frame = pd.DataFrame(columns).set_axis(self._columns, axis=1)
        return frame if self._polars is None else type(self._polars)(frame).cast(self._polars.schema)


def _as_frame(references: Any) -> pd.DataFrame:
    if hasattr(references, "get_column"):
        return references.to_pandas()
    try:
        frame = pd.DataFrame(references.toarray() if sparse.issparse(references) else references)
    except ValueError as error:
        raise InputError(f"The references must be a table of rows: {error}") from error
    return frame if isinstance(references, pd.DataFrame) else frame.infer_objects()


def _feature(name: Hashable, column: int, values: pd.Series) -> Feature:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return Category(name, column, tuple(map(plain, values.cat.categories)))
    if kind := _KINDS.get(values.infer_objects().dtype.kind):
        return Number(name, column, kind)
    try:
        return Category(name, column, tuple(sorted(map(plain, values.dropna().unique()), key=str)))
    except TypeError as error:
        raise InputError(f"The column {name!r} holds neither numbers nor levels: {error}.") from error


def _as_dtype(values: np.ndarray, dtype: Any) -> pd.Series:
    """Unless that would lose a value: a fraction, a gap or a new level."""
    column = pd.Series(values, dtype=values.dtype)
    if isinstance(dtype, pd.CategoricalDtype):
        new = pd.Index(column.dropna().unique()).difference(dtype.categories, sort=False)
        return column.astype(pd.CategoricalDtype(dtype.categories.append(new), dtype.ordered) if len(new) else dtype)
    with suppress(TypeError, ValueError):
        typed = column.astype(dtype)
        return typed if dtype.kind not in "biu" or (typed == column).all() else column
    return column

"""The user's attributions, in any of shap's layouts, as support for each row's prediction by raw column."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from anchorex_plugin.export.phrases import counted
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.probing import Prober
from anchorex_plugin.ir.source import Source
from anchorex_plugin.ir.table import Table
from anchorex_plugin.reading import column_names


def read_values(given: Any, prober: Prober, table: Table, classes: np.ndarray) -> np.ndarray:
    """Rows by raw columns. `classes` holds each row's predicted class."""
    is_explanation = hasattr(given, "base_values")
    values = _for_predictions(_as_array(given.values if is_explanation else given), classes, prober.source)
    names, data = (given.feature_names, given.data) if is_explanation else (column_names(given), None)
    return sum_columns(values, _raw_columns(values.shape[1], names, data, prober, table), len(table.names))


def feeds_of(source: Source) -> np.ndarray:
    """The raw column behind each model column."""
    return np.arange(len(source.inputs)) if source.feeds is None else np.asarray(source.feeds, np.intp)


def towards_classes(values: np.ndarray, classes: np.ndarray, n_classes: int) -> np.ndarray:
    """Attributions to one score, as support for each row's band. For a middle band, that is the way the score moved."""
    rises = (classes == n_classes - 1) | (classes > 0) & (values.sum(axis=1) >= 0)
    return values * np.where(rises, 1, -1)[:, None]


def sum_columns(values: np.ndarray, owners: np.ndarray, n_owners: int) -> np.ndarray:
    sums = np.zeros((len(values), n_owners))
    np.add.at(sums.T, owners, values.T)
    return sums


def _as_array(values: Any) -> np.ndarray:
    try:
        if isinstance(values, list | tuple) and all(np.ndim(part) == 2 for part in values):
            return np.stack([_as_array(part) for part in values], axis=-1)
        array = np.asarray(values.toarray() if sparse.issparse(values) else values, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"shap_values must be a shap.Explanation or an array of numbers: {error}") from error
    if not np.isfinite(array).all():
        raise InputError("shap_values holds NaN or infinite values.")
    return array


def _for_predictions(values: np.ndarray, classes: np.ndarray, source: Source) -> np.ndarray:
    n_rows, n_classes, shape = len(classes), len(source.classes), values.shape
    widths = len(source.inputs), len(feeds_of(source))
    if n_rows == 1 and (values.ndim == 1 or (len(shape) == 2 and shape[0] in widths and shape[1] == n_classes)):
        values = values[None]
    if values.ndim not in (2, 3) or len(values) != n_rows:
        raise InputError(f"The explanation has {counted(n_rows, 'row')}, but shap_values has shape {shape}.")
    values = np.atleast_3d(values)
    if values.shape[2] == 2 and source.cutoffs:
        values = values[:, :, 1:]  # the cut-offs are on the second class's probability
    if values.shape[2] == n_classes and not source.cutoffs:
        return values[np.arange(n_rows), :, classes]
    if values.shape[2] == 1 and (n_classes == 2 or source.cutoffs):
        return towards_classes(values[:, :, 0], classes, n_classes)
    raise InputError(f"The model has {n_classes} classes, so shap_values needs an output for each, not shape {shape}.")


def _raw_columns(width: int, names: Any, data: Any, prober: Prober, table: Table) -> np.ndarray:
    """The raw column of each attribution, which may be to raw columns or to the preprocessing's outputs."""
    raw, encoded = np.arange(len(table.names)), feeds_of(prober.source)
    position = {str(name): j for j, name in enumerate(table.names)}
    if names is not None and len(names) == width and all(str(name) in position for name in names):
        named = np.array([position[str(name)] for name in names])
        if set(named) >= set(encoded):
            return named
    if width not in (len(raw), len(encoded)):
        after = f", or {len(encoded)} after its preprocessing" * (len(encoded) != len(raw))
        raise InputError(f"shap_values has {counted(width, 'column')}, but the model takes {len(raw)}{after}.")
    if len(raw) != len(encoded) or (raw == encoded).all():
        return raw if width == len(raw) else encoded
    for columns, rows in (encoded, prober.run(table)), (raw, table.to_numpy()):
        if _same_numbers(data, rows):
            return columns
    raise InputError(
        "The preprocessing reorders the columns, so shap_values could be in either order. "
        "Pass a shap.Explanation with its data, or a frame with the raw columns' names."
    )


def _same_numbers(data: Any, rows: np.ndarray) -> bool:
    try:
        numbers = np.nan_to_num(data.toarray() if sparse.issparse(data) else np.asarray(data, float))
        return np.allclose(numbers.reshape(rows.shape), np.nan_to_num(rows.astype(float)))
    except (TypeError, ValueError):
        return False

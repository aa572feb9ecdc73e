"""What changes for the trees when the steps in front of them give a sparse matrix."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.ensemble import BaseEnsemble, VotingClassifier, VotingRegressor
from sklearn.tree import BaseDecisionTree

from anchorex_plugin.ir.errors import UnsupportedModelError
from anchorex_plugin.ir.floats import above, below
from anchorex_plugin.ir.source import Override, Source


def on_sparse_input(inner: Source, core: Any, is_number: np.ndarray) -> Source:
    """The source of `core` for sparse input. `is_number` says which of its columns come from a raw number."""
    if isinstance(core, BaseDecisionTree | BaseEnsemble | VotingClassifier | VotingRegressor):
        return replace(inner, accepts_missing=False)
    if inner.quirks.absent == "missing":
        return _zeros_as_missing(inner, is_number)
    if inner.quirks.absent == "refused":
        raise UnsupportedModelError(f"{inner.description} is not supported behind steps whose output is sparse.")
    return without_dense_zero(inner)


def mark_gaps(matrix: Any, is_number: np.ndarray) -> np.ndarray:
    """A dense matrix for a model that reads gaps as missing. NaN would break a number's order, so there a gap is 0."""
    stored = matrix.tocoo()
    dense, values = np.tile(np.where(is_number, 0.0, np.nan), (matrix.shape[0], 1)), stored.data.astype(float)
    # A stored zero is no gap. The next float64 tells it apart, and is zero again as a float32.
    stored_zero = (values == 0) & is_number[stored.col]
    dense[stored.row, stored.col] = np.where(stored_zero, np.copysign(above(0.0), values), values)
    return dense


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


def without_dense_zero(inner: Source) -> Source:
    """The source for a container in which the tiny number `dense_zero` keeps its value, and so changes sides."""
    if (edge := inner.quirks.dense_zero) is None:
        return inner
    cut = below(edge)
    trees = [replace(tree, threshold=np.where(tree.threshold == cut, edge, tree.threshold)) for tree in inner.trees]
    return replace(inner, trees=trees)

"""What all estimators share: knowing their class, and calling them as a user would."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from inspect import getattr_static
from typing import Any, TypeVar

import pandas as pd
from joblib import parallel_config
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from anchorex_plugin.ir.errors import ModelError, UnsupportedModelError
from anchorex_plugin.ir.source import Decision, Input, Source, Tree
from anchorex_plugin.ir.table import Level, Quirks, Table

Reader = TypeVar("Reader")

_BEHAVIOUR = ("predict", "predict_proba", "decision_function", "_raw_predict", "_validate_X_predict", "transform")


def look_up(readers: Mapping[type, Reader], estimator: Any, subject: str) -> Reader:
    """The reader for an estimator's class. A subclass will do only if it predicts with its parent's code."""
    known = next((ancestor for ancestor in type(estimator).__mro__ if ancestor in readers), None)
    if known is None:
        supported = ", ".join(kind.__name__ for kind in readers)
        raise UnsupportedModelError(f"{subject} is not supported. These are: {supported}.")
    for method in _BEHAVIOUR:
        original = getattr_static(known, method, None)
        if original is not None and getattr_static(estimator, method) is not original:
            raise UnsupportedModelError(f"{subject} is not supported: it overrides {known.__name__}.{method}.")
    return readers[known]


def expect_fitted(estimator: Any) -> None:
    try:
        check_is_fitted(estimator)
    except NotFittedError as error:
        raise ModelError(f"The {type(estimator).__name__} is not fitted. Call its fit method first.") from error


def names_in(estimator: Any) -> tuple[str, ...] | None:
    """The column names that an estimator was fitted on, if it was given any."""
    names = getattr(estimator, "feature_names_in_", None)
    return None if names is None else tuple(map(str, names))


def bare_source(model: Any, trees: list[Tree], decision: Decision) -> Source:
    """A classifier whose trees read its columns as they come."""
    return Source(
        description=type(model).__name__,
        classes=tuple(model.classes_.tolist()),
        inputs=(Input(),) * model.n_features_in_,
        trees=trees,
        decision=decision,
        predict=OnTable(model.predict, names_in(model)),
        names=names_in(model),
        quirks=Quirks(sparse_nan=False),
    )


@dataclass(frozen=True)
class OnTable:
    """An estimator's method, called on a table in the container that the estimator expects."""

    method: Callable[[Any], Any]
    names: tuple[Hashable, ...] | None
    category_typed: Mapping[int, tuple[Level, ...]] = field(default_factory=dict)
    """The columns that need pandas' category dtype, with their known levels."""
    absent: str = "zero"
    as_objects: tuple[int, ...] = ()
    """The columns that need the object dtype, even if they hold only numbers."""

    def __call__(self, table: Table) -> Any:
        # A configuration that is meant for a batch of rows must not change the order of a forest's sums.
        with parallel_config(n_jobs=1):
            return self.method(self._container(table))

    def _container(self, table: Table) -> Any:
        if table.form.sparse:
            return table.to_sparse(self.absent)
        # A step with copy=False writes into its input.
        table = replace(table, names=self.names or tuple(range(len(table.names))), numbers=table.numbers.copy())
        if self.names is None and not self.category_typed:
            return table.to_numpy().astype(object) if self.as_objects else table.to_numpy()
        frame = table.to_pandas()
        kinds = [dtype.kind for dtype in frame.dtypes]
        # The frame's own `astype` would take all of its columns apart.
        for j in (j for j in self.as_objects if kinds[j] != "O"):
            frame[table.names[j]] = frame[table.names[j]].astype(object)
        for j, levels in self.category_typed.items():
            column = frame[table.names[j]]
            frame[table.names[j]] = pd.Categorical(column, list(dict.fromkeys([*levels, *column.dropna()])))
        return frame

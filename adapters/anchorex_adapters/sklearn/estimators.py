"""What all estimators share: knowing their class, and calling them as a user would."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from inspect import getattr_static
from typing import Any, TypeVar

from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from anchorex_plugin.ir.errors import ModelError, UnsupportedModelError
from anchorex_plugin.ir.table import Table

Reader = TypeVar("Reader")

_BEHAVIOUR = ("predict", "predict_proba", "decision_function", "_raw_predict", "_validate_X_predict", "transform")


def look_up(readers: Mapping[type, Reader], estimator: Any, subject: str) -> Reader:
    """The reader for an estimator's class. A subclass will do only if it predicts with its parent's code."""
    known = next((ancestor for ancestor in type(estimator).__mro__ if ancestor in readers), None)
    if known is None:
        supported = ", ".join(kind.__name__ for kind in readers)
        raise UnsupportedModelError(f"{subject} is not supported. In its place these are: {supported}.")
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


@dataclass(frozen=True)
class OnTable:
    """An estimator's method, called on a table in the container that the estimator expects."""

    method: Callable[[Any], Any]
    names: tuple[str, ...] | None

    def __call__(self, table: Table) -> Any:
        if table.form.sparse:
            return self.method(table.to_sparse("zero"))
        return self.method(table.to_numpy() if self.names is None else replace(table, names=self.names).to_pandas())

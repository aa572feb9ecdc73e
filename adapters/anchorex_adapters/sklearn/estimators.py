"""What all estimators share: knowing their class, and calling them as a user would."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from inspect import getattr_static, signature
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from joblib import parallel_config
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from anchorex_plugin.ir.errors import ModelError, UnsupportedModelError, expect_known
from anchorex_plugin.ir.links import Link
from anchorex_plugin.ir.source import Decision, Input, Source, Tree
from anchorex_plugin.ir.table import Level, Quirks, Table

Reader = TypeVar("Reader")

_BEHAVIOUR = (
    *("predict", "predict_proba", "decision_function", "score_samples", "transform"),
    *("_raw_predict", "_validate_X_predict", "_preprocess_X"),
)
_SETTINGS = """algorithm alpha bootstrap bootstrap_features categorical_features ccp_alpha class_weight contamination
criterion cv early_stopping ensemble estimator estimators flatten_transform init interaction_cst l2_regularization
learning_rate loss max_bins max_depth max_features max_iter max_leaf_nodes max_samples method min_impurity_decrease
min_samples_leaf min_samples_split min_weight_fraction_leaf monotonic_cst n_estimators n_iter_no_change n_jobs oob_score
pos_label quantile random_state refit response_method scoring splitter store_cv_results subsample threshold thresholds
tol validation_fraction verbose voting warm_start weights"""
_KNOWN_SETTINGS = frozenset(_SETTINGS.split())


def look_up(readers: Mapping[type, Reader], estimator: Any, subject: str, others: str = "") -> Reader:
    """The reader for an estimator's class. A subclass will do only if it predicts with its parent's code."""
    known = next((ancestor for ancestor in type(estimator).__mro__ if ancestor in readers), None)
    if known is None:
        supported = ", ".join(kind.__name__ for kind in readers)
        raise UnsupportedModelError(
            f"{subject} is not supported: it is not known to be a sum of tree leaves. These are: {supported}{others}."
        )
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


def expect_known_settings(estimator: Any) -> None:
    """Refuse a setting of a later scikit-learn, unless it has its default."""
    own = next(kind for kind in type(estimator).__mro__ if kind.__module__.startswith("sklearn."))
    changed = (
        name
        for name, parameter in signature(own).parameters.items()
        if name not in _KNOWN_SETTINGS and repr(getattr(estimator, name, parameter.default)) != repr(parameter.default)
    )
    expect_known(changed, (), f"The {type(estimator).__name__}")


def expect_known_fields(nodes: np.ndarray, known: frozenset[str]) -> None:
    """Refuse nodes that make use of a field of a later scikit-learn."""
    expect_known((name for name in nodes.dtype.names or () if name not in known and nodes[name].any()), (), "A node")


def names_in(estimator: Any) -> tuple[str, ...] | None:
    """The column names that an estimator was fitted on, if it was given any."""
    names = getattr(estimator, "feature_names_in_", None)
    return None if names is None else tuple(map(str, names))


def bare_source(
    model: Any, trees: list[Tree], decision: Decision, link: Link | None, margins: Callable[[Any], Any] | None
) -> Source:
    """A model whose trees read its columns as they come. A classifier's `link` counts only if it has two classes."""
    classes, names = tuple(np.ravel(getattr(model, "classes_", ())).tolist()), names_in(model)
    score = getattr(model, "predict_proba", None) if classes else model.predict
    return Source(
        description=type(model).__name__,
        classes=classes,
        inputs=(Input(),) * model.n_features_in_,
        trees=trees,
        decision=decision,
        predict=OnTable(model.predict, names),
        names=names,
        quirks=Quirks(sparse_nan=False),
        score=score and OnTable(score, names),
        link=replace(link, is_probability=bool(classes)) if link and len(classes) in (0, 2) else None,
        margins=margins and OnTable(margins, names),
    )


def calling(source: Source, score: Callable[[Any], Any] | None, margins: Callable[[Any], Any] | None) -> Source:
    """Have `score` and `margins` take their rows as `predict` does, once steps stand in front of the trees."""
    on_table = source.predict
    assert isinstance(on_table, OnTable)
    return replace(
        source, score=score and replace(on_table, method=score), margins=margins and replace(on_table, method=margins)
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

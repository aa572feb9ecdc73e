"""Choosing the reader for an estimator."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from anchorex_adapters.sklearn import forests
from anchorex_adapters.sklearn.estimators import expect_fitted, look_up
from anchorex_plugin.ir.source import Source

_READERS: dict[type, Callable[[Any], Source]] = {
    DecisionTreeClassifier: forests.read_tree,
    RandomForestClassifier: forests.read_forest,
    ExtraTreesClassifier: forests.read_forest,
}


def read_estimator(model: Any) -> Source:
    reader = look_up(_READERS, model, type(model).__name__)
    expect_fitted(model)
    return reader(model)

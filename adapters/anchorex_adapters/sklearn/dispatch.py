"""Taking an estimator apart: wrappers and pipelines outside, trees at the core."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier

from anchorex_adapters.sklearn import boosting, forests
from anchorex_adapters.sklearn.estimators import expect_fitted, look_up
from anchorex_adapters.sklearn.pipelines import put_behind
from anchorex_adapters.sklearn.thresholds import move_threshold
from anchorex_plugin.ir.errors import ModelError, UnsupportedModelError
from anchorex_plugin.ir.registry import read_source
from anchorex_plugin.ir.source import Source

_READERS: dict[type, Callable[[Any], Source]] = {
    DecisionTreeClassifier: forests.read_tree,
    RandomForestClassifier: forests.read_forest,
    ExtraTreesClassifier: forests.read_forest,
    GradientBoostingClassifier: boosting.read_gradient_boosting,
    HistGradientBoostingClassifier: boosting.read_histogram_boosting,
}


def _best_estimator(search: Any) -> Any:
    if not search.refit:
        raise ModelError(f"The {type(search).__name__} holds no fitted model, because it has refit=False.")
    expect_fitted(search)
    return search.best_estimator_


def _tuned_estimator(tuned: Any) -> Any:
    expect_fitted(tuned)
    return tuned.estimator_


_WRAPPED: dict[type, Callable[[Any], Any]] = {
    Pipeline: lambda pipeline: pipeline.steps[-1][1],
    BaseSearchCV: _best_estimator,
    FrozenEstimator: lambda frozen: frozen.estimator,
    FixedThresholdClassifier: lambda fixed: getattr(fixed, "estimator_", fixed.estimator),
    TunedThresholdClassifierCV: _tuned_estimator,
}


def read_estimator(model: Any) -> Source:
    layers = [model]
    while isinstance(layers[-1], tuple(_WRAPPED)):
        layers.append(look_up(_WRAPPED, layers[-1], type(layers[-1]).__name__)(layers[-1]))
    *wrappers, core = layers
    if not wrappers:
        reader = look_up(_READERS, model, type(model).__name__)
        expect_fitted(model)
        return reader(model)

    if not hasattr(core, "predict"):
        raise UnsupportedModelError(f"The {type(model).__name__} ends in {core!r}, which is not a classifier.")
    source = read_source(core)
    # An outer threshold reads the scores, which an inner one leaves alone.
    if cutters := [w for w in wrappers if isinstance(w, FixedThresholdClassifier | TunedThresholdClassifierCV)]:
        source = move_threshold(source, core, cutters[0])
    steps = [step for wrapper in wrappers if isinstance(wrapper, Pipeline) for _, step in wrapper.steps[:-1]]
    source = put_behind(steps, source, model, core)
    return replace(source, description=f"{source.description} in a {type(model).__name__}")

"""Taking an estimator apart: wrappers and pipelines outside, trees at the core."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from anchorex_adapters.sklearn import boosting, ensembles, forests
from anchorex_adapters.sklearn.calibration import calibrate, calibrated_estimator, calibration_reads_margin
from anchorex_adapters.sklearn.estimators import calling, expect_fitted, expect_known_settings, look_up
from anchorex_adapters.sklearn.pipelines import Steps, put_behind
from anchorex_adapters.sklearn.thresholds import move_threshold, threshold_reads_margin
from anchorex_adapters.sklearn.tracing import flatten, pipeline_steps
from anchorex_plugin.ir.errors import ModelError, UnsupportedModelError
from anchorex_plugin.ir.registry import read_source
from anchorex_plugin.ir.source import Source

_READERS: dict[type, Callable[[Any], Source]] = {
    DecisionTreeClassifier: forests.read_tree,
    DecisionTreeRegressor: forests.read_tree,
    ensemble.RandomForestClassifier: forests.read_forest,
    ensemble.RandomForestRegressor: forests.read_forest,
    ensemble.ExtraTreesClassifier: forests.read_forest,
    ensemble.ExtraTreesRegressor: forests.read_forest,
    ensemble.GradientBoostingClassifier: boosting.read_gradient_boosting,
    ensemble.GradientBoostingRegressor: boosting.read_gradient_boosting,
    ensemble.HistGradientBoostingClassifier: boosting.read_histogram_boosting,
    ensemble.HistGradientBoostingRegressor: boosting.read_histogram_boosting,
    ensemble.BaggingClassifier: ensembles.read_bagging,
    ensemble.BaggingRegressor: ensembles.read_bagging,
    ensemble.VotingClassifier: ensembles.read_voting,
    ensemble.VotingRegressor: ensembles.read_voting,
    ensemble.AdaBoostClassifier: ensembles.read_adaboost,
    ensemble.IsolationForest: ensembles.read_isolation_forest,
}
_THRESHOLDS = (FixedThresholdClassifier, TunedThresholdClassifierCV)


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
    CalibratedClassifierCV: calibrated_estimator,
}


def read_estimator(model: Any) -> Source:
    steps: list[Any] = []
    wrappers, core = [], model
    while isinstance(core, tuple(_WRAPPED)):
        wrappers.append(core)
        if (parts := pipeline_steps(core)) is None:
            unwrap = look_up(_WRAPPED, core, type(core).__name__)
            parts = [step for _, step in core.steps] if isinstance(core, Pipeline) else [unwrap(core)]
        steps, core = steps + parts[:-1], parts[-1]
    if not wrappers:
        reader = look_up(_READERS, model, type(model).__name__, ", and the models of XGBoost, LightGBM and CatBoost")
        expect_fitted(model)
        expect_known_settings(model)
        return reader(model)

    if not hasattr(core, "predict"):
        raise UnsupportedModelError(
            f"The {type(model).__name__} ends in {core!r}, which is not a classifier or a regressor."
        )
    inner = read_source(core)
    # A threshold that is not the outermost of these changes nothing, since wrappers read scores and not labels.
    deciders = [wrapper for wrapper in wrappers if isinstance(wrapper, (*_THRESHOLDS, CalibratedClassifierCV))]
    deciders[1:] = [wrapper for wrapper in deciders[1:] if not isinstance(wrapper, _THRESHOLDS)]
    if sum(isinstance(wrapper, CalibratedClassifierCV) for wrapper in deciders) > 1:
        raise UnsupportedModelError("A CalibratedClassifierCV around another is not supported.")
    source = calling(
        put_behind(steps, inner, model, core),
        score=inner.score and getattr(model, "predict_proba" if inner.classes else "predict", None),
        margins=_margins(inner, steps, core, deciders),
    )
    for wrapper in reversed(deciders):
        expect_known_settings(wrapper)
        source = (move_threshold if isinstance(wrapper, _THRESHOLDS) else calibrate)(source, wrapper)
    return replace(source, description=f"{source.description} in a {type(model).__name__}")


def _margins(inner: Source, steps: list[Any], core: Any, deciders: list[Any]) -> Callable[[Any], Any] | None:
    """The core's margins for raw rows. If a wrapper reads its `decision_function`, that has to be the margin."""
    method = getattr(inner.margins, "method", None)
    for wrapper in deciders[-1:]:
        if (threshold_reads_margin if isinstance(wrapper, _THRESHOLDS) else calibration_reads_margin)(wrapper):
            if method is None or not hasattr(core, "decision_function"):
                raise UnsupportedModelError(f"{type(core).__name__} has no decision_function that adds up its leaves.")
            method = core.decision_function
    return method and partial(_after, Steps(tuple(flatten(steps))), method)


def _after(steps: Steps, method: Callable[[Any], Any], rows: Any) -> Any:
    return method(steps(rows))

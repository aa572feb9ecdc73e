"""Other ensembles of scikit-learn's trees: bagging, voting, AdaBoost and isolation forests."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.ensemble._iforest import _average_path_length
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from anchorex_adapters.sklearn.estimators import expect_known_settings, look_up
from anchorex_adapters.sklearn.forests import average_source, cart_source, cart_tree, leaf_values, on_columns, votes
from anchorex_adapters.sklearn.tracing import pipeline_steps
from anchorex_plugin.ir.bands import cut
from anchorex_plugin.ir.errors import UnsupportedModelError
from anchorex_plugin.ir.links import Link, over, rounded, sigmoid
from anchorex_plugin.ir.source import Decision, Source, Tree

_TREES = (DecisionTreeClassifier, DecisionTreeRegressor)
_FORESTS = (RandomForestClassifier, RandomForestRegressor, ExtraTreesClassifier, ExtraTreesRegressor)
_INEXACT = 1e-300
"""Any blur at all makes the IR allow for the rounding of weights."""


def read_bagging(model: Any) -> Source:
    members = [_member(model, member, _TREES + _FORESTS) for member in model.estimators_]
    trees = [
        on_columns(tree, columns)
        for member, columns in zip(members, model.estimators_features_, strict=True)
        for tree in _shares(model, member, 1.0)
    ]
    is_plain = len(trees) == len(members)
    # Jobs group the sum in their own way, and with n_jobs=None a `parallel_config` sets their number.
    decision = _decision(trees, is_plain, repeatable=is_plain and model.n_jobs == 1)
    return average_source(model, trees, model.n_estimators, decision)


def read_voting(model: Any) -> Source:
    weights = np.ones(len(model.estimators_)) if model.weights is None else np.array(model._weights_not_none, float)
    if (weights < 0).any() or not weights.any():
        raise UnsupportedModelError(f"The weights {weights.tolist()} are not supported: none may be negative.")
    is_hard = getattr(model, "voting", "soft") == "hard"
    members = [_member(model, member, _TREES + _FORESTS) for member in model.estimators_]
    if is_hard:
        if any(isinstance(member, _FORESTS) for member in members):
            raise UnsupportedModelError(
                'Hard voting over forests is not supported: a forest\'s vote is no sum of leaves. Set voting="soft".'
            )
        trees = [cart_tree(member, w * votes(leaf_values(member))) for member, w in zip(members, weights, strict=True)]
        return cart_source(model, trees, _decision(trees, True, True), None, None)
    trees = [tree for member, weight in zip(members, weights, strict=True) for tree in _shares(model, member, weight)]
    repeatable = len(trees) == len(members)
    decision = _decision(trees, repeatable and bool((weights == 1).all()), repeatable)
    return average_source(model, trees, float(weights.sum()), decision)


def read_adaboost(model: Any) -> Source:
    """The leaves add up to its `decision_function`."""
    n_classes, trees = len(model.classes_), []
    if n_classes == 1:
        raise UnsupportedModelError(f"A {type(model).__name__} that was fitted on one class is not supported.")
    for member, weight in zip(
        model.estimators_, model.estimator_weights_ / model.estimator_weights_.sum(), strict=False
    ):
        tree = _member(model, member, _TREES)
        is_label = tree.classes_[leaf_values(tree).argmax(axis=1), None] == model.classes_
        scores = np.where(is_label, weight, -weight / (n_classes - 1))
        trees.append(cart_tree(tree, 2 * scores[:, 1], 1) if n_classes == 2 else cart_tree(tree, scores))
    decision = Decision([0.0] * n_classes, blur=_INEXACT)
    return cart_source(model, trees, decision, Link((sigmoid(np.float64),)), model.decision_function)


def read_isolation_forest(model: Any) -> Source:
    """A row is an inlier, 1, if its paths are long enough, and otherwise an outlier, -1."""
    trees = []
    for t, member in enumerate(model.estimators_):
        tree = cart_tree(member, model._decision_path_lengths[t] + model._average_path_length_per_tree[t] - 1.0, 0)
        is_subsampled = model._max_features != model.n_features_in_
        trees.append(on_columns(tree, model.estimators_features_[t]) if is_subsampled else tree)
    if not (usual := len(trees) * float(_average_path_length([model._max_samples])[0])):
        raise UnsupportedModelError("An IsolationForest whose trees have one sample each is not supported.")
    source = cart_source(model, trees, Decision([0.0], repeatable=False), None, None)
    link = Link((over(usual), rounded(_normality, np.float64)))
    margins = replace(source.predict, method=_PathLengths(model, usual))  # type: ignore[type-var]
    return cut(replace(source, classes=(-1, 1), score=None, margins=margins), link, [model.offset_])


def _normality(relative_length: np.ndarray) -> np.ndarray:
    return -np.exp2(-relative_length)


class _PathLengths:
    def __init__(self, model: Any, usual: float) -> None:
        self.model, self.usual = model, usual

    def __call__(self, rows: Any) -> np.ndarray:
        return -np.log2(-self.model.score_samples(rows)) * self.usual


def _member(model: Any, member: Any, kinds: Sequence[type]) -> Any:
    """A member that is one of `kinds`. imbalanced-learn puts samplers in front, which predicting skips."""
    if (steps := pipeline_steps(member)) and all(step in (None, "passthrough") for step in steps[:-1]):
        member = steps[-1]
    look_up(dict.fromkeys(kinds), member, f"{type(member).__name__} in this {type(model).__name__}")
    expect_known_settings(member)
    if getattr(member, "is_categorical_", None) is not None:
        raise UnsupportedModelError(f"categorical_features is not supported in a member of {type(model).__name__}.")
    return member


def _shares(model: Any, member: Any, weight: float) -> list[Tree]:
    """Trees that add up to a member's weighted value or probabilities. Its classes are positions in the model's."""
    own, trees = getattr(member, "estimators_", [member]), []
    for tree in own:
        scores = leaf_values(tree) * (weight / len(own))
        if is_classifier(model):
            scores = scores @ (member.classes_[:, None] == np.arange(len(model.classes_)))
        trees.append(cart_tree(tree, scores))
    return trees


def _decision(trees: list[Tree], is_plain_sum: bool, repeatable: bool) -> Decision:
    return Decision([0.0] * trees[0].scores.shape[1], blur=0.0 if is_plain_sum else _INEXACT, repeatable=repeatable)

"""Gradient boosting, plain and on histograms."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn._loss.link import HalfLogitLink, IdentityLink, LogitLink, LogLink
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor

from anchorex_adapters.sklearn.categories import CodeSets, behind_own_encoder
from anchorex_adapters.sklearn.estimators import bare_source, expect_known_fields
from anchorex_adapters.sklearn.forests import cart_source, cart_tree
from anchorex_plugin.ir.errors import UnsupportedModelError
from anchorex_plugin.ir.links import Link, exponential, sigmoid, times
from anchorex_plugin.ir.source import Decision, Source, Tree
from anchorex_plugin.ir.table import Quirks

_LINKS = {
    IdentityLink: Link(),
    LogLink: Link((exponential(np.float64),)),
    LogitLink: Link((sigmoid(np.float64),)),
    HalfLogitLink: Link((times(2.0), sigmoid(np.float64))),
}
_NODE_FIELDS = frozenset(
    ("value", "feature_idx", "num_threshold", "missing_go_to_left", "left", "right", "is_leaf", "is_categorical")
) | {"bitset_idx", "count", "gain", "depth", "bin_threshold"}


def read_gradient_boosting(model: Any) -> Source:
    start = model.init_
    if start != "zero" and (type(start) not in (DummyClassifier, DummyRegressor) or start.strategy == "stratified"):
        raise UnsupportedModelError(f"init={start!r} is not supported: its scores can differ from row to row.")
    base = model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))[0].tolist()
    binary = len(base) == 1 and is_classifier(model)
    trees = [
        cart_tree(member, model.learning_rate * member.tree_.value[:, 0, 0], k + binary)
        for stage in model.estimators_
        for k, member in enumerate(stage)
    ]
    decision = Decision([0.0, *base], ties="last") if binary else Decision(base)
    return cart_source(model, trees, decision, _link(model), getattr(model, "decision_function", model.predict))


def read_histogram_boosting(model: Any) -> Source:
    if is_classifier(model) and len(model.classes_) == 1:
        raise UnsupportedModelError(f"A {type(model).__name__} that was fitted on one class is not supported.")
    base = model._baseline_prediction[0].tolist()
    binary, code_sets = len(base) == 1 and is_classifier(model), CodeSets()
    trees = [
        _histogram_tree(member, k + binary, code_sets) for stage in model._predictors for k, member in enumerate(stage)
    ]
    source = bare_source(model, trees, Decision([0.0] * binary + base), _link(model), model._raw_predict)
    source = replace(source, quirks=Quirks(absent="refused"))
    return source if model._preprocessor is None else behind_own_encoder(source, model, code_sets)


def _link(model: Any) -> Link | None:
    link = _LINKS.get(type(model._loss.link))
    if link is None and not is_classifier(model):
        raise UnsupportedModelError(f"The loss {model.loss!r} is not supported: its link function is not known.")
    return link


def _histogram_tree(predictor: Any, target: int, code_sets: CodeSets) -> Tree:
    nodes = predictor.nodes
    expect_known_fields(nodes, _NODE_FIELDS)
    is_leaf = nodes["is_leaf"].astype(bool)
    by_code = nodes["is_categorical"].astype(bool) & ~is_leaf
    bitsets = predictor.raw_left_cat_bitsets[nodes["bitset_idx"][by_code]].astype("<u4")
    override = np.full(len(nodes), -1)
    override[by_code] = [code_sets.number(bitset) for bitset in bitsets]
    return Tree(
        left=np.where(is_leaf, -1, nodes["left"].astype(np.intp)),
        right=nodes["right"],
        column=nodes["feature_idx"],
        threshold=np.where(by_code, -np.inf, nodes["num_threshold"]),
        missing_left=nodes["missing_go_to_left"].astype(bool),
        scores=nodes["value"],
        target=target,
        override=override,
    )

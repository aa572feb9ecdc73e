"""Gradient boosting, plain and on histograms."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier

from anchorex_adapters.sklearn.estimators import bare_source
from anchorex_adapters.sklearn.forests import cart_source, cart_tree
from anchorex_adapters.sklearn.pipelines import put_behind
from anchorex_plugin.ir.errors import UnsupportedModelError
from anchorex_plugin.ir.source import Decision, Override, Source, Tree
from anchorex_plugin.ir.table import Quirks


def read_gradient_boosting(model: Any) -> Source:
    start = model.init_
    if start != "zero" and (type(start) is not DummyClassifier or start.strategy == "stratified"):
        raise UnsupportedModelError(f"init={start!r} is not supported: its scores can differ from row to row.")
    base = model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))[0].tolist()
    binary = len(base) == 1
    trees = [
        cart_tree(member, model.learning_rate * member.tree_.value[:, 0, 0], k + binary)
        for stage in model.estimators_
        for k, member in enumerate(stage)
    ]
    return cart_source(model, trees, Decision([0.0, *base], ties="last") if binary else Decision(base))


def read_histogram_boosting(model: Any) -> Source:
    if len(model.classes_) == 1:
        raise UnsupportedModelError(f"A {type(model).__name__} that was fitted on one class is not supported.")
    base = model._baseline_prediction[0].tolist()
    binary = len(base) == 1
    code_sets: dict[bytes, int] = {}
    trees = [
        _histogram_tree(member, k + binary, code_sets) for stage in model._predictors for k, member in enumerate(stage)
    ]
    source = bare_source(model, trees, Decision([0.0] * binary + base))
    source = replace(source, overrides=list(map(_codes_go_left, code_sets)), quirks=Quirks(absent="refused"))
    # With categories, an encoder of its own turns them into codes and moves them to the front.
    if model._preprocessor is None:
        return source
    return put_behind([model._preprocessor], source, model, model)


def _histogram_tree(predictor: Any, target: int, code_sets: dict[bytes, int]) -> Tree:
    nodes = predictor.nodes
    is_leaf = nodes["is_leaf"].astype(bool)
    by_code = nodes["is_categorical"].astype(bool) & ~is_leaf
    bitsets = predictor.raw_left_cat_bitsets[nodes["bitset_idx"][by_code]].astype("<u4")
    override = np.full(len(nodes), -1)
    override[by_code] = [code_sets.setdefault(bitset.tobytes(), len(code_sets)) for bitset in bitsets]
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


def _codes_go_left(bitset: bytes) -> Override:
    codes = np.flatnonzero(np.unpackbits(np.frombuffer(bitset, np.uint8), bitorder="little")).tolist()
    return Override(tuple((code, code) for code in codes), left=True)

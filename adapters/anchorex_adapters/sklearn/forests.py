"""Single trees and the forests that average them."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils import get_tags

from anchorex_adapters.sklearn.estimators import bare_source
from anchorex_plugin.ir.errors import UnsupportedModelError
from anchorex_plugin.ir.floats import FLOAT32_LIMIT, through_float32
from anchorex_plugin.ir.source import Decision, Source, Tree


def read_tree(model: Any) -> Source:
    """Nothing is added up, so each leaf votes for its own label and no tie is left."""
    fractions = leaf_fractions(model)
    votes = np.arange(fractions.shape[1]) == fractions.argmax(axis=1)[:, None]
    return cart_source(model, [cart_tree(model, votes.astype(float))], Decision([0.0] * fractions.shape[1]))


def read_forest(model: Any) -> Source:
    trees = [cart_tree(member, leaf_fractions(member)) for member in model.estimators_]
    # Threads add the trees up in whichever order they finish. With n_jobs=None, a `parallel_config` can ask for them.
    repeatable = model.n_jobs in (None, 1) and effective_n_jobs(model.n_jobs) == 1
    return cart_source(model, trees, Decision([0.0] * len(model.classes_), repeatable=repeatable))


def cart_tree(member: Any, scores: np.ndarray, target: int | None = None) -> Tree:
    """A tree of `sklearn.tree`, which casts its input to float32."""
    nodes = member.tree_
    threshold, missing_left = through_float32(nodes.threshold), nodes.missing_go_to_left.astype(bool)
    return Tree(nodes.children_left, nodes.children_right, nodes.feature, threshold, missing_left, scores, target)


def cart_source(model: Any, trees: list[Tree], decision: Decision) -> Source:
    """A model made of such trees."""
    accepts_missing = get_tags(model).input_tags.allow_nan
    return replace(bare_source(model, trees, decision), accepts_missing=accepts_missing, limit=FLOAT32_LIMIT)


def leaf_fractions(member: Any) -> np.ndarray:
    """Nodes by classes: what `predict_proba` gives."""
    if member.n_outputs_ > 1:
        raise UnsupportedModelError(f"A model with {member.n_outputs_} outputs is not supported: fit one per output.")
    return member.tree_.value[:, 0]

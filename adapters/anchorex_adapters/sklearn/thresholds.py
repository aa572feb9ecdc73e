"""Wrappers that give the positive label where a score reaches a threshold."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from scipy.special import logit
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.tree import DecisionTreeClassifier

from anchorex_adapters.sklearn.forests import leaf_fractions
from anchorex_plugin.ir.errors import UnsupportedModelError
from anchorex_plugin.ir.source import Source


def move_threshold(source: Source, core: Any, wrapper: Any) -> Source:
    """Give the source of `core` the wrapper's decision rule."""
    if len(source.classes) != 2:
        raise UnsupportedModelError(f"{type(wrapper).__name__} needs two classes, not {len(source.classes)}.")
    if isinstance(wrapper, TunedThresholdClassifierCV):
        threshold, label = wrapper.best_threshold_, wrapper._curve_scorer._get_pos_label()
    else:
        threshold, label = wrapper.threshold, wrapper.pos_label
    if label is not None and label not in source.classes:
        raise UnsupportedModelError(f"pos_label={label!r} is not among the classes {list(source.classes)}.")
    positive = 1 if label is None else source.classes.index(label)
    on_margin = wrapper.response_method == "decision_function"
    scorer = getattr(core, "decision_function" if on_margin else "predict_proba", None)
    if getattr(scorer, "__module__", "").partition(".")[0] not in ("sklearn", "xgboost", "lightgbm"):
        raise UnsupportedModelError(f"{type(core).__name__} lacks or overrides the method that the threshold reads.")
    threshold = (0.0 if on_margin else 0.5) if threshold == "auto" else float(threshold)

    if isinstance(core, DecisionTreeClassifier):
        reached = leaf_fractions(core)[:, positive] >= threshold
        votes = np.eye(2)[np.where(reached, positive, 1 - positive)]
        return replace(source, trees=[replace(source.trees[0], scores=votes)])
    if isinstance(core, RandomForestClassifier | ExtraTreesClassifier):
        return _cut_votes(source, threshold, positive)
    slope = _sigmoid_slope(core, source)
    cut, blur = (threshold, 0.0) if on_margin else np.divide(_log_odds(threshold, source.decision.precision), slope)
    first, second = source.decision.base
    base = [first + (cut if positive else -cut), second]
    decision = replace(source.decision, base=base, ties=_ties_to(positive), blur=source.decision.blur + blur)
    return replace(source, decision=decision)


def _cut_votes(source: Source, threshold: float, positive: int) -> Source:
    """The positive class keeps its votes, and the other gets a fixed number: the quorum."""
    n_trees = len(source.trees)
    quorum = n_trees * min(max(threshold, -1.0), 2.0)
    # A quorum that is a round number but for rounding, as 0.07 of 100 trees is, lets exact ties stay exact.
    if abs((rounded := round(quorum * 1024) / 1024) - quorum) <= 2 * np.spacing(quorum):
        quorum = rounded
    is_positive = np.arange(2) == positive
    ties = _ties_to(positive if quorum / n_trees >= threshold else 1 - positive)
    return replace(
        source,
        trees=[replace(tree, scores=tree.scores * is_positive) for tree in source.trees],
        decision=replace(source.decision, base=(quorum * ~is_positive).tolist(), ties=ties),
    )


def _ties_to(winner: int) -> Literal["first", "last"]:
    return "last" if winner else "first"


def _log_odds(probability: float, precision: type[np.floating]) -> tuple[float, float]:
    """Where a sigmoid reaches the probability, and how far its rounding can move that point."""
    error = 4 * float(np.finfo(precision).eps)
    if not error < probability < 1 - error:
        raise UnsupportedModelError(f"The threshold {probability} is not supported: a sigmoid saturates there.")
    return logit(probability), logit(probability + error) - logit(probability - error)


def _sigmoid_slope(core: Any, source: Source) -> float:
    """The factor by which a booster multiplies its margin on the way into the sigmoid."""
    if isinstance(core, GradientBoostingClassifier | HistGradientBoostingClassifier):
        return 2.0 if core.loss == "exponential" else 1.0
    if hasattr(core, "get_booster") and core.objective in ("binary:logistic", "reg:logistic"):
        return 1.0
    if hasattr(core, "booster_"):
        header = core.booster_.model_to_string(num_iteration=1).partition("\nTree=")[0]
        if objective := re.search(r"^objective=(?:binary sigmoid:(\S+)|cross_entropy)$", header, re.MULTILINE):
            return float(objective[1] or 1) / (len(source.trees) if "\naverage_output" in header else 1)
    raise UnsupportedModelError(
        f"A threshold around this {type(core).__name__} is not supported: its probability is not a sigmoid of a margin."
    )

"""Wrappers that give the positive label where a score reaches a threshold."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.model_selection import TunedThresholdClassifierCV

from anchorex_plugin.ir.bands import cut, margin_only
from anchorex_plugin.ir.errors import UnsupportedModelError
from anchorex_plugin.ir.links import Link, plus, times
from anchorex_plugin.ir.source import Source


def threshold_reads_margin(wrapper: Any) -> bool:
    return wrapper.response_method == "decision_function"


def move_threshold(source: Source, wrapper: Any) -> Source:
    """Give the source of the wrapped estimator the wrapper's decision rule."""
    if len(source.classes) != 2:
        raise UnsupportedModelError(f"{type(wrapper).__name__} needs two classes, not {len(source.classes)}.")
    if isinstance(wrapper, TunedThresholdClassifierCV):
        threshold, label = wrapper.best_threshold_, wrapper._curve_scorer._get_pos_label()
    else:
        threshold, label = wrapper.threshold, wrapper.pos_label
    if label is not None and label not in source.classes:
        raise UnsupportedModelError(f"pos_label={label!r} is not among the classes {list(source.classes)}.")
    on_margin, margin = threshold_reads_margin(wrapper), margin_only(source)
    threshold = (0.0 if on_margin else 0.5) if threshold == "auto" else float(threshold)
    link = Link() if on_margin else margin.link
    assert link is not None
    if label is None or label == source.classes[1]:
        return cut(margin, link, [threshold])
    return cut(margin, link.then(times(-1.0)) if on_margin else _first_probability(source, link), [threshold])


def _first_probability(source: Source, link: Link) -> Link:
    """It is 1 less the second class's, but a forest adds it up on its own: exactly, if its leaves are round shares."""
    shares = [tree.scores[tree.left == -1] for tree in source.trees if tree.target is None]
    is_round = all((own.sum(axis=1) == 1).all() and not (own % 2.0**-20).any() for own in shares)
    if shares and is_round and source.trees[0].margin is None and not source.decision.blur:
        return Link((times(-1.0), plus(len(shares)), *link.steps))
    rounding = (4 + len(shares)) * float(np.finfo(source.decision.precision).eps)
    return link.then(times(-1.0), replace(plus(1.0), absolute=rounding))

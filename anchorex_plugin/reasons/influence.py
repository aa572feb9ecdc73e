"""Which features change the model's label, and in which direction. It asks the model, so it suits any."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_PAIRS = 3000

Labeller = Callable[[np.ndarray], np.ndarray]
"""The model's classes for rows given as *donors*: per feature, the position of the reference whose value it takes."""


class Influence(NamedTuple):
    """Classes by features: how often a change in that feature alone was seen to give the class."""

    changes: np.ndarray
    rises: np.ndarray
    falls: np.ndarray

    @property
    def shares(self) -> np.ndarray:
        return self.changes / np.maximum(self.changes.sum(axis=1, keepdims=True), 1)


def measure_influence(
    points: np.ndarray, rows: np.ndarray, classes: np.ndarray, n_classes: int, label: Labeller, rng: np.random.Generator
) -> Influence:
    """Turn rows into rows of another class, feature by feature, and bisect for a step that changes the label.

    `rows` are donors. Each count has a real pair of predictions behind it, so a feature that the model ignores gets
    none, and nor does a direction that a monotone model never takes.
    """
    n_features = points.shape[1]
    chance = 1 / np.bincount(classes)[classes]
    pairs = rng.choice(len(rows), (2 * _PAIRS, 2), p=chance / chance.sum())
    pairs = pairs[classes[pairs[:, 0]] != classes[pairs[:, 1]]][:_PAIRS].T
    (start, end), (start_class, end_class) = rows[pairs], classes[pairs]
    turn = rng.permuted(np.broadcast_to(np.arange(n_features, dtype=np.int32), start.shape), axis=1)
    before, after = np.zeros(len(start), np.intp), np.full(len(start), n_features)
    while len(wide := np.flatnonzero(after - before > 1)):
        middle = (before[wide] + after[wide]) // 2
        found = label(np.where(turn[wide] < middle[:, None], end[wide], start[wide]))
        same = found == start_class[wide]
        before[wide[same]], after[wide[~same]], end_class[wide[~same]] = middle[same], middle[~same], found[~same]
    pair, feature = np.nonzero(turn == before[:, None])
    old, new = points[start[pair, feature], feature], points[end[pair, feature], feature]
    influence = Influence(*np.zeros((3, n_classes, n_features)))
    for given, now, was in (end_class, new, old), (start_class, old, new):
        for counts, seen in zip(influence, (1, now > was, now < was), strict=True):
            np.add.at(counts, (given, feature), seen)
    return influence

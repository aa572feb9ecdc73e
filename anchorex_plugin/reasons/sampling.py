"""The rows that the search sees: some references, and *crossbreeds* of them, which the model labels.

A model has often memorised its training rows, and a rare class has few. Crossbreeds are as many as needed, and are
labelled as new rows would be.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from anchorex_plugin.ir.features import Feature, Number
from anchorex_plugin.reasons.influence import Influence, Labeller, measure_influence

_MOST_REAL, _MOST_NEAR, _N_FAR = 5000, 32_000, 3000
_WEIGHT_REAL, _WEIGHT_NEAR, _WEIGHT_FAR = 0.15, 0.77, 0.08
_NEIGHBOURS = 35
_LEVELS_COMPARED = 30
_VALUES_PER_CALL = 1 << 22


class Sample(NamedTuple):
    donors: np.ndarray
    """Rows by features: the reference that gives each value. The first `n_real` rows are references."""
    classes: np.ndarray
    weights: np.ndarray
    """They add up to `n_real`."""
    n_real: int
    influence: Influence


def draw_sample(
    features: Sequence[Feature],
    points: np.ndarray,
    classes: np.ndarray,
    searched: np.ndarray,
    n_classes: int,
    label: Labeller,
    rng: np.random.Generator,
) -> Sample:
    """Only the references `searched`, which are in random order, have any part in it."""

    def label_all(donors: np.ndarray) -> np.ndarray:
        return np.concatenate([label(part) for part in np.array_split(donors, 1 + donors.size // _VALUES_PER_CALL)])

    rows, weights = _thin(searched.astype(np.int32), classes)
    real = np.broadcast_to(rows[:, None], (len(rows), len(features)))

    # Far crossbreeds break the ties between features, so that one cannot stand in for another that the model uses.
    parents, far_weights = _parents(_N_FAR, classes[rows], weights)
    taken = rng.random(real[parents].shape, np.float32) < rng.random((_N_FAR, 1))
    far = np.where(taken, rng.choice(rows, taken.shape, p=weights), real[parents])
    far_classes = label_all(far)
    starts, start_classes = np.r_[real[parents], far], np.r_[classes[rows[parents]], far_classes]
    influence = measure_influence(points, starts, start_classes, n_classes, label_all, rng)

    # Near ones take each value from a neighbour of their parent, so they lie where real rows do.
    # The fewer those are, the more they are needed.
    parents, near_weights = _parents(max(_MOST_NEAR - 4 * len(rows), _N_FAR), classes[rows], weights)
    neighbours = rows[_neighbours(features, points[rows], influence.shares.sum(axis=0), rng)]
    near = neighbours[
        parents[:, None], rng.integers(neighbours.shape[1], size=(len(parents), len(features)), dtype=np.int8)
    ]
    return Sample(
        np.r_[real, far, near],
        np.r_[classes[rows], far_classes, label_all(near)],
        np.r_[_WEIGHT_REAL * weights, _WEIGHT_FAR * far_weights, _WEIGHT_NEAR * near_weights] * len(rows),
        len(rows),
        influence,
    )


def _thin(rows: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Drop rows of the frequent classes until few enough are left. The weights, which add up to 1, make up for it."""
    sizes = np.bincount(classes[rows])
    most = _MOST_REAL // np.count_nonzero(sizes) + 1
    kept = np.concatenate([rows[classes[rows] == c][:most] for c in np.flatnonzero(sizes)])
    return kept, np.maximum(sizes / most, 1)[classes[kept]] / len(rows)


def _parents(count: int, classes: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As many from each class, and weights that restore the classes' shares."""
    chance = 1 / np.bincount(classes)[classes]
    parents = np.searchsorted(np.cumsum(chance), (np.arange(count) + 0.5) * chance.sum() / count)
    restored = weights[parents] / chance[parents]
    return parents, restored / restored.sum()


def _neighbours(
    features: Sequence[Feature], points: np.ndarray, importance: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Each point's nearest points, itself included, by the ranks and levels of the features that matter."""
    from sklearn.neighbors import NearestNeighbors

    axes = [np.zeros((len(points), 1))]
    for f in np.flatnonzero(importance).tolist():
        values = pd.Series(points[:, f])
        if isinstance(features[f], Number):
            ranks = values.rank(na_option="top").to_numpy()[:, None]
            axis = ranks / (ranks.std() or 1)
        else:
            axis = 1.4 * (points[:, [f]] == values.value_counts().index[:_LEVELS_COMPARED].to_numpy())
        axes.append(axis * np.sqrt(importance[f]))
    # Whole numbers, and one more axis to break ties, give the same neighbours on any processor and any threads.
    places = np.hstack(axes)
    places = np.round((places - places.min(axis=0)) * 256 / (np.ptp(places, axis=0).max() or 1)) * 2**13
    index = NearestNeighbors(n_neighbors=min(_NEIGHBOURS + 1, len(points)), algorithm="brute")
    index.fit(np.c_[places, rng.permutation(len(places))])
    return index.kneighbors(np.c_[places, np.zeros(len(places))], return_distance=False)

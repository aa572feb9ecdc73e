"""What a model's predictions and scores mean."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real

import numpy as np

from anchorex_plugin.ir.table import Level


@dataclass(frozen=True)
class Output:
    """The classes that results predict, and the score behind them."""

    classes: tuple[Level, ...] = ()
    cutoffs: tuple[float, ...] = ()
    """With these, the classes are bands of the score, from the lowest up. A score at a cut-off is in the upper one."""
    score_name: str = "score"
    model_classes: tuple[Level, ...] = ()
    """The model's own labels, where `classes` stands for them one for one."""

    def band(self, prediction: Level) -> tuple[float, float] | None:
        """The scores that give a prediction: from the first, and under the second. None without cut-offs."""
        if not self.cutoffs:
            return None
        ends, at = (-np.inf, *self.cutoffs, np.inf), self.classes.index(prediction)
        return ends[at], ends[at + 1]

    def read(self, labels: np.ndarray) -> np.ndarray:
        """True labels as classes: the model's own are renamed, and values of the score fall into their bands."""
        if self.cutoffs and not self.model_classes and all(isinstance(label, Real) for label in labels):
            bands = np.digitize(labels.astype(float), self.cutoffs)
            # Labels that are all classes, and as values would all be in one band, are predictions.
            if not (set(labels) <= set(self.classes) and len(set(labels)) > len(set(bands)) == 1):
                return np.fromiter(self.classes, object)[bands]
        renamed = dict(zip(self.model_classes, self.classes, strict=False))
        if not renamed.keys() >= set(labels):
            return labels
        return np.fromiter((renamed[label] for label in labels), object, len(labels))

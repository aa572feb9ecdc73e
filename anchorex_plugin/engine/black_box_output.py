"""What a black box's predictions mean: labels, or a score to cut into bands."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from anchorex_plugin.engine.black_box import BlackBox
from anchorex_plugin.engine.decisions import make_output
from anchorex_plugin.ir.bands import one_score, read_class_names, read_cutoffs
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.quartiles import rounded_quartiles
from anchorex_plugin.ir.table import Table
from anchorex_plugin.reading import plain

_MOST_LABELS, _MOST_WHOLE_LABELS = 1000, 100


class Classifier:
    """Fractions, or very many whole numbers, are a regressor's values. Several columns are class probabilities."""

    def __init__(self, box: BlackBox, cutoffs: Any, class_names: Any) -> None:
        self._box, model = box, box.model
        predictions = box.call("predict", box.references.table)
        own = tuple(map(plain, getattr(model, "classes_", ())))
        if predictions.ndim == 2:
            own = own or tuple(range(predictions.shape[1]))
        elif not own and not _are_values(predictions, cutoffs):
            own = tuple(sorted(map(plain, pd.unique(predictions)), key=lambda x: (isinstance(x, str), x)))
        if len(own) > _MOST_LABELS:
            raise InputError(f"{box.description} gives {len(own):,} labels. Reasons take at most {_MOST_LABELS:,}.")
        has_probabilities = predictions.ndim == 1 and hasattr(model, "predict_proba")
        self._scorer = "predict_proba" if has_probabilities else "predict" if predictions.ndim == 2 or not own else None
        if own and cutoffs is not None and (len(own) != 2 or self._scorer is None):
            why = f"has {len(own)} classes" if self._scorer else "gives no probabilities"
            raise InputError(f"cutoffs cut a value, or the probability of one of two classes. {box.description} {why}.")
        if cutoffs is None and not own:
            cutoffs = rounded_quartiles(predictions)
        self._cutoffs, self._own = () if cutoffs is None else read_cutoffs(cutoffs, bool(own)), pd.Index(own, object)
        keeps_classes = bool(own) and len(self._cutoffs) < 2
        classes = own if keeps_classes else tuple(range(len(self._cutoffs) + 1))
        if class_names is not None:
            classes = read_class_names(class_names, len(classes), bool(self._cutoffs))
        self.output = make_output(own, classes, self._cutoffs)
        is_cut = self._cutoffs and self._scorer != "predict"
        self.reference_classes = self.classify(box.references.table) if is_cut else self._classes(predictions)

    def classify(self, table: Table) -> np.ndarray:
        """Positions among the classes. A label that is not among them comes after the last."""
        if not len(table):
            return np.empty(0, np.intp)
        return self._classes(self._box.call((self._cutoffs and self._scorer) or "predict", table))

    def score(self, table: Table, classes: np.ndarray) -> np.ndarray | None:
        if self._scorer is None or not len(table):
            return None
        return one_score(self._box.call(self._scorer, table), classes)

    def _classes(self, predictions: np.ndarray) -> np.ndarray:
        if self._cutoffs:
            return np.digitize(one_score(predictions), self._cutoffs)
        if predictions.ndim == 2:
            return predictions.argmax(axis=1)
        codes, labels = pd.factorize(predictions)
        return (self._own.get_indexer(pd.Index(labels.tolist(), object)) % (len(self._own) + 1))[codes]


def _are_values(predictions: np.ndarray, cutoffs: Any) -> bool:
    if predictions.dtype.kind not in "iuf":
        return False
    return cutoffs is not None or (predictions % 1 != 0).any() or len(np.unique(predictions)) > _MOST_WHOLE_LABELS

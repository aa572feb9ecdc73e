"""How a rule, a reason or a summary does on other data."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from anchorex_plugin.export.phrases import counted, name_text
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.table import Level
from anchorex_plugin.results.output import Output


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Coverage, and agreement with the labels given: the true ones, or the model's."""

    prediction: Level
    """None for a summary, whose rows each have their own."""
    n_rows: int
    n_covered: int
    n_correct: int | None
    """Covered rows whose true label is the prediction; None without labels."""

    @property
    def coverage(self) -> float:
        return self.n_covered / self.n_rows if self.n_rows else 0.0

    @property
    def accuracy(self) -> float | None:
        """The share of covered rows that truly have the predicted label; None without labels or covered rows."""
        return self.n_correct / self.n_covered if self.n_correct is not None and self.n_covered else None

    def __str__(self) -> str:
        covers = f"Covers {self.n_covered:,} of {counted(self.n_rows, 'row')} ({self.coverage:.1%})"
        if self.accuracy is None:
            return f"{covers}."
        label = "as predicted" if self.prediction is None else name_text(self.prediction)
        return f"{covers}, with {self.n_correct:,} ({self.accuracy:.1%}) labelled {label}."

    def __repr__(self) -> str:
        return f"<Evaluation: {self}>"


def evaluate(covered: np.ndarray, prediction: Level | np.ndarray, y: Any, output: Output) -> Evaluation:
    """`prediction` is one for all rows, or an array with one for each."""
    n_correct = None
    if isinstance(prediction, np.ndarray):
        predicted, prediction = prediction[covered], None
    else:
        predicted = np.fromiter([prediction], object)
    if y is not None:
        n_correct = int((_read_labels(y, len(covered), predicted[:1], output)[covered] == predicted).sum())
    return Evaluation(prediction, len(covered), int(covered.sum()), n_correct)


def _read_labels(y: Any, n_rows: int, predictions: np.ndarray, output: Output) -> np.ndarray:
    labels = np.asarray(y, object).ravel()
    if len(labels) != n_rows:
        raise InputError(f"Got {counted(len(labels), 'label')} for {counted(n_rows, 'row')}.")
    if pd.isna(labels).any():
        raise InputError("Some labels are missing. Leave those rows out.")
    labels = output.read(labels)
    # Text against numbers would silently score zero.
    for label, prediction in product(set(labels), predictions):
        if isinstance(label, Number | np.bool_) != isinstance(prediction, Number | np.bool_):
            raise InputError(f"The label {label!r} is of another type than the model's, such as {prediction!r}.")
    return labels

"""What a generator returns, and the data that generators train on."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pytest

LEVELS = ["a", "b b", "NA", "it's", "007"]


@dataclass
class Case:
    """`model` goes to the explainer; `predict` is the library's own, on rows in the container and dtypes of `X`."""

    model: Any
    predict: Callable[[Any], np.ndarray]
    X: Any
    y: np.ndarray
    options: dict = field(default_factory=dict)
    """Keyword arguments for the explainer, such as the `cutoffs` that `predict` applies."""
    score: Callable[[Any], np.ndarray] | None = None
    """The library's value or probability, where `predict` cuts it."""


def need(module):
    """Import an exporter or another optional library, or skip the test. An exporter may lag behind its libraries."""
    return pytest.importorskip(module, exc_type=ImportError)


def random_frame(rng, *, text=0, missing=False, n_classes=None, dtype=np.float64, n_rows=80):
    """Two or three numeric columns with few distinct values, `text` columns of levels, and noisy labels 0 to n-1."""
    columns = {}
    for j in range(rng.integers(2, 4)):
        values = np.append(rng.normal(size=rng.integers(2, 6)) * 10.0 ** rng.integers(-2, 4), [0, 1])
        columns[f"n{j}"] = rng.choice(values.round() if rng.random() < 0.3 else values, n_rows).astype(dtype)
    for j in range(text):
        columns[f"t{j}"] = rng.choice(LEVELS[: rng.integers(2, 6)], n_rows)
    frame = pd.DataFrame(columns)
    effects = [rng.normal(size=n_rows)[pd.factorize(frame[name])[0]] for name in frame]
    ranks = (sum(effects) + rng.normal(size=n_rows) * rng.choice([0.1, 1])).argsort().argsort()
    if missing:
        frame = frame.mask((rng.random(frame.shape) < 0.15) & (rng.random(frame.shape[1]) < 0.7))
    return frame, ranks * (n_classes or rng.integers(2, 4)) // n_rows

"""Scores that are fetched from the real model when they are first read."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np


class DeferredScores:
    """Stands in for an array of scores, with NaN for none. It pickles as that array."""

    def __init__(self, fetch: Callable[[], Any]) -> None:
        self._scores: Any = fetch

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if callable(fetch := self._scores):
            self._scores = fetch()
        return np.array(self._scores, dtype, copy=copy)

    def __getitem__(self, rows: Any) -> DeferredScores:
        return DeferredScores(lambda: np.asarray(self)[rows])

    def __reduce__(self) -> Any:
        return np.asarray, (np.asarray(self),)


class ScoreField:
    """A dataclass field that reads as a float or None, whether it was given one or a deferred score."""

    def __get__(self, result: Any, _: type | None = None) -> float | None:
        given = None if result is None else vars(result)["score"]
        return None if given is None or np.isnan(score := float(np.asarray(given))) else score

    def __set__(self, result: Any, score: Any) -> None:
        vars(result)["score"] = score

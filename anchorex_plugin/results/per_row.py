"""A result per row, where many rows share one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

import numpy as np

from anchorex_plugin.results.conjunction import Conjunction
from anchorex_plugin.results.scores import DeferredScores

Result = TypeVar("Result", bound=Conjunction)


class PerRow(Sequence[Result]):
    """Row `i` has `distinct[which[i]]`, with its own point and score. That object is made when it is asked for.

    Without `points`, the distinct results are the rows' own already.
    """

    def __init__(
        self,
        distinct: Sequence[Result],
        which: np.ndarray | None = None,
        points: np.ndarray | None = None,
        scores: np.ndarray | DeferredScores | None = None,
    ) -> None:
        used, self.which = np.unique(np.arange(len(distinct)) if which is None else which, return_inverse=True)
        self.distinct = tuple(distinct[i] for i in used)
        self._points, self._scores = points, scores
        # Results compare by identity, so a row gives the same object for as long as anyone holds it, in any selection.
        self._keys = np.arange(len(self.which))
        self._made: WeakValueDictionary[int, Result] = WeakValueDictionary()

    def __reduce__(self) -> Any:
        return PerRow, (self.distinct, self.which, self._points, self._scores)

    def __len__(self) -> int:
        return len(self.which)

    def __iter__(self) -> Iterator[Result]:
        return map(self._result, range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        return self._result(key) if isinstance(key, int | np.integer) else tuple(self.take(key))

    def __repr__(self) -> str:
        return f"({', '.join([*map(repr, self[:10]), *['...'] * (len(self) > 10)])})"

    def _result(self, row: int | np.integer) -> Result:
        shared = self.distinct[self.which[row]]
        if self._points is None:
            return shared
        made = shared.for_row(self._points[row], None if self._scores is None else self._scores[row])
        return self._made.setdefault(int(self._keys[row]), made)

    def take(self, rows: Any) -> PerRow[Result]:
        """The rows that a slice, a mask or some positions select, without the results of any other."""
        points, scores = (None if values is None else values[rows] for values in (self._points, self._scores))
        part = PerRow(self.distinct, self.which[rows], cast("np.ndarray | None", points), scores)
        part._keys, part._made = self._keys[rows], self._made
        return part

    def restated(self, restate: Callable[[Result, int], Result], features: list[int]) -> PerRow[Result]:
        """Each result as `restate` gives it for its first row, over only the features at these positions."""
        points = None if self._points is None else self._points[:, features]
        return PerRow(list(map(restate, self.distinct, self.first_rows)), self.which, points, self._scores)

    def spread(self, values: Any, dtype: Any = None) -> np.ndarray:
        """A value per row, from one per distinct result."""
        return np.asarray(values, dtype)[self.which]

    @property
    def first_rows(self) -> np.ndarray:
        """For each distinct result, the first row that has it."""
        return np.unique(self.which, return_index=True)[1]

    @property
    def scores(self) -> np.ndarray:
        """NaN where a row has none."""
        if self._points is None:
            return self.spread([result.score for result in self.distinct], float)
        return np.full(len(self), np.nan) if self._scores is None else np.asarray(self._scores)

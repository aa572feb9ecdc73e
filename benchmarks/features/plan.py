"""The options that every section gets."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from math import ceil
from pathlib import Path

from benchmarks.cases import Case, Data, fit, load


@dataclass(frozen=True)
class Plan:
    folder: Path | None
    name: str
    seed: int
    scale: float

    def size(self, full: int) -> int:
        return ceil(full * self.scale)

    @cached_property
    def data(self) -> Data:
        """The large data set."""
        return next(load([self.name], self.folder, self.seed))

    def default(self, kind: str) -> Case:
        """At full scale, a default ensemble on the large data set."""
        return fit(kind, self.data, self.seed, n_estimators=self.size(100))

"""The kinds of feature that a rule can speak of.

A *point* has one float64 per feature: a number itself, a level's position, NaN for missing, or `UNKNOWN`.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from anchorex_plugin.ir.table import Level, Table

UNKNOWN = -1.0
NO_LEVEL = "(no level)"
"""The one level of a category whose model stores no names. It gives way to those of the references."""


@dataclass(frozen=True)
class Number:
    """A numeric column, with the closed range of its values."""

    name: Hashable
    column: int
    kind: Literal["real", "integer", "bool"] = "real"
    low: float = -np.inf
    high: float = np.inf
    declared: bool = False
    """The user gave the range. Otherwise it is only what the model accepts."""

    @property
    def columns(self) -> tuple[int, ...]:
        return (self.column,)


@dataclass(frozen=True)
class Category:
    """A column of levels."""

    name: Hashable
    column: int
    levels: tuple[Level, ...]
    none_is_missing: bool = True
    """False where the model tells None from NaN, as scikit-learn's encoders can. None is then a level."""

    @property
    def columns(self) -> tuple[int, ...]:
        return (self.column,)

    def is_missing(self, value: Level) -> bool:
        if value is None or value is pd.NA:
            return self.none_is_missing
        return value != value

    def read(self, table: Table) -> np.ndarray:
        codes, values = table.coded[self.column]
        position = {level: i for i, level in enumerate(self.levels)}
        return np.array([np.nan if self.is_missing(v) else position.get(v, UNKNOWN) for v in values], float)[codes]


@dataclass(frozen=True)
class OneHot:
    """Columns of 0 and 1 that spell one category: level `i` sets column `i`, and one more level may set none."""

    name: Hashable
    columns: tuple[int, ...]
    levels: tuple[Level, ...]

    def read(self, table: Table) -> np.ndarray:
        block = table.numbers[:, list(self.columns)]
        for i, column in enumerate(self.columns):
            if column in table.coded:
                codes, values = table.coded[column]
                block[:, i] = np.array([value if value in {0, 1} else np.nan for value in values])[codes]
        ones = (block == 1).sum(axis=1)
        level = np.where(ones == 1, (block == 1).argmax(axis=1), len(self.columns))
        valid = ((block == 0) | (block == 1)).all(axis=1) & (ones <= 1) & (level < len(self.levels))
        return np.where(valid, level, UNKNOWN)


Feature = Number | Category | OneHot

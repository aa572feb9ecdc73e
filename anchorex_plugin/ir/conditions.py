"""Statements about one feature, in raw names and units."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal as OneOf

import numpy as np

from anchorex_plugin.ir.table import Level


@dataclass(frozen=True)
class Interval:
    """`low <= feature <= high` exactly, in float64, or missing if `missing`. With `low > high`, no number passes."""

    feature: Hashable
    low: float = -np.inf
    high: float = np.inf
    missing: bool = False


@dataclass(frozen=True)
class Levels:
    """The feature is one of `levels`, or missing if `missing`."""

    feature: Hashable
    levels: tuple[Level, ...]
    missing: bool = False


Condition = Interval | Levels


@dataclass(frozen=True)
class Clause:
    """At least one of the conditions holds. Intervals here have one bound at most."""

    conditions: tuple[Condition, ...]
    text: str
    """The constraint that it comes from, as the user wrote it."""


@dataclass(frozen=True)
class Atom:
    """One of a model's Boolean conditions: `feature <= value`, `feature is value` or `feature is missing`."""

    feature: Hashable
    test: OneOf["<=", "is", "is missing"]
    value: Level = None

    def __str__(self) -> str:
        return str(Literal(self, True))


@dataclass(frozen=True)
class Literal:
    """An atom or its negation. Both sides of a threshold admit a missing value."""

    condition: Atom
    positive: bool

    def __str__(self) -> str:
        atom = self.condition
        test = atom.test if self.positive else {"<=": ">", "is": "is not", "is missing": "is not missing"}[atom.test]
        return f"{atom.feature} {test}" + ("" if atom.test == "is missing" else f" {atom.value}")

"""The layout of a saved explanation.

A field with a default may be added here, or to a dataclass used here: earlier files load with that default, so it must
say what they meant. Any other change needs a new `VERSION`.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal

from anchorex_plugin.ir.conditions import Condition
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.table import InputFormat, Level
from anchorex_plugin.results.answers import Contrast
from anchorex_plugin.results.rule import Evidence

FORMAT = "anchorex-rules"
VERSION = 1


@dataclass(frozen=True)
class Numbers:
    name: Hashable
    values: tuple[float, ...]


@dataclass(frozen=True)
class Values:
    """A column of levels, or one that the model ignores."""

    name: Hashable
    values: tuple[Any, ...]


@dataclass(frozen=True)
class Printed:
    """The short bounds shown for an interval."""

    feature: Hashable
    low: float
    high: float


@dataclass(frozen=True)
class SavedRule:
    prediction: Level
    conditions: tuple[Condition, ...]
    printed: tuple[Printed, ...]
    domain: int
    anchors: tuple[int, ...]
    conflicts: tuple[int, ...]
    n_references: int
    n_same_label: int
    k_bound: int
    minimal: bool
    exists: bool | None
    evidence: Evidence | None
    objective: Literal["anchored", "shortest"]
    shortest: bool
    avoid: tuple[Hashable, ...]
    stats: dict[str, Any]
    """Nothing is proven by these, so a later release may add some within a version."""


COPIED = ("prediction", "conditions", "n_same_label", "k_bound", "minimal", "exists", "objective", "shortest", "avoid")
"""The fields that a `Rule` and a `SavedRule` hold alike."""


@dataclass(frozen=True)
class SavedSummary:
    n: int
    positions: tuple[int, ...]
    added: tuple[int, ...]
    optimal: bool


@dataclass(frozen=True)
class Document:
    format: str
    version: int
    model: str
    fingerprint: str
    rules: tuple[SavedRule, ...]
    domains: tuple[Domain, ...]
    index: tuple[Any, ...]
    index_names: tuple[Any, ...]
    columns: tuple[Numbers | Values, ...]
    form: InputFormat
    contrasts: tuple[Contrast, ...] | None
    summary: SavedSummary | None

"""The schema of a saved file. It names no live class, so that those can change while the format stays.

A field with a default may be added: earlier files load with that default, so it must say what they meant. Any other
change needs a new `VERSION`, and a step in `migration.py`.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal

from anchorex_plugin.export.codec import Floats, Integers

FORMAT = "anchorex-rules"
VERSION = 2

INPUT_TRAITS: dict[str, Any] = {
    **dict.fromkeys(["form_matters", "sparse_nan", "ascii_levels", "by_position", "rounds_objects"], bool),
    **dict.fromkeys(["largest_array_integer", "largest_frame_integer"], int),
    **dict.fromkeys(["by_value", "none_refused", "wide_integers", "strict_bools"], tuple[int, ...]),
    "category_typed": tuple[int, ...] | None,
    "absent": Literal["zero", "missing", "refused"],
    "dense_zero": float | None,
    "assumes": tuple[str, ...],
}
"""What a domain may say of how its model reads containers and dtypes, with the type of each."""


@dataclass(frozen=True)
class Interval:
    feature: Hashable
    low: float
    high: float
    missing: bool


@dataclass(frozen=True)
class Levels:
    feature: Hashable
    levels: tuple[Hashable, ...]
    missing: bool


@dataclass(frozen=True)
class Number:
    name: Hashable
    column: int
    kind: Literal["real", "integer", "bool"]
    low: float
    high: float
    declared: bool


@dataclass(frozen=True)
class Category:
    name: Hashable
    column: int
    levels: tuple[Hashable, ...]
    none_is_missing: bool


@dataclass(frozen=True)
class OneHot:
    name: Hashable
    columns: tuple[int, ...]
    levels: tuple[Hashable, ...]


@dataclass(frozen=True)
class Clause:
    conditions: tuple[Interval | Levels, ...]
    text: str


@dataclass(frozen=True)
class Form:
    sparse: bool
    dtypes: tuple[str, ...] | None


@dataclass(frozen=True)
class Domain:
    features: tuple[Number | Category | OneHot, ...]
    missing: frozenset[Hashable]
    clauses: tuple[Clause, ...]
    named: bool
    input: dict[str, object]
    """Those of `INPUT_TRAITS` in which the model is unusual."""
    form: Form


@dataclass(frozen=True)
class Output:
    classes: tuple[Hashable, ...]
    cutoffs: tuple[float, ...]
    score_name: str
    model_classes: tuple[Hashable, ...]


@dataclass(frozen=True)
class Printed:
    """The short bounds shown for an interval."""

    feature: Hashable
    low: float
    high: float


@dataclass(frozen=True)
class Evidence:
    kind: Literal["counterexample", "reference", "tie", "timeout"]
    row: dict[Hashable, Any] | None
    label: Hashable
    reference: int | None


@dataclass(frozen=True)
class Rule:
    prediction: Hashable
    conditions: tuple[Interval | Levels, ...]
    printed: tuple[Printed, ...]
    domain: int
    anchors: int
    conflicts: int
    """Positions in `reference_sets`."""
    n_references: int
    n_same_label: int
    k_bound: int
    minimal: bool
    exists: bool | None
    evidence: Evidence | None
    objective: Literal["anchored", "shortest"]
    shortest: bool
    avoid: tuple[Hashable, ...]
    unneeded: tuple[Hashable, ...] = ()


@dataclass(frozen=True)
class Reason:
    prediction: Hashable
    conditions: tuple[Interval | Levels, ...]
    domain: int
    n_judged: int
    n_agreeing: int
    precision_bound: float
    coverage: float
    goal: float
    base_rate: float
    avoid: tuple[Hashable, ...]


@dataclass(frozen=True)
class Searches:
    """By search: the position of the rule and of the reason that it found, or -1, and what the rule cost."""

    rule: Integers
    reason: Integers
    stats: dict[str, Floats]
    """Nothing is proven by these, so a later release may add some within a version."""


@dataclass(frozen=True)
class Rows:
    """By explained row."""

    index: tuple[Any, ...]
    index_names: tuple[Any, ...]
    search: Integers
    scores: Floats | None
    form: Form


@dataclass(frozen=True)
class Numbers:
    name: Hashable
    values: Floats


@dataclass(frozen=True)
class Coded:
    name: Hashable
    values: tuple[Any, ...]
    codes: Integers


@dataclass(frozen=True)
class Ignored:
    """A column that the model does not read. It keeps the others in their places."""

    name: Hashable


@dataclass(frozen=True)
class Contrast:
    exists: bool | None
    features: tuple[Hashable, ...]
    changed: dict[Hashable, Any] | None
    """The new value of each column that changes."""
    label: Hashable
    minimal: bool
    avoid: tuple[Hashable, ...]
    distance: float | None
    optimal: bool
    to: Hashable
    only: tuple[Hashable, ...] | None
    allow: dict[Hashable, str]


@dataclass(frozen=True)
class RuleSummary:
    n: int
    positions: tuple[int, ...]
    added: tuple[int, ...]
    n_rows: int
    optimal: bool


@dataclass(frozen=True)
class ReasonSummary:
    n: int
    positions: tuple[int, ...]
    added: tuple[int, ...]
    n_rows: int
    agreeing: tuple[int, ...]
    on_references: bool


@dataclass(frozen=True)
class Document:
    format: str
    version: int
    kind: Literal["rule", "reason"]
    model: str
    fingerprint: str
    output: Output
    reasons: tuple[Reason, ...]
    rules: tuple[Rule, ...]
    domains: tuple[Domain, ...]
    reference_sets: tuple[Integers, ...]
    searches: Searches
    rows: Rows
    columns: tuple[Numbers | Coded | Ignored, ...]
    contrasts: tuple[Contrast, ...] | None
    summary: RuleSummary | ReasonSummary | None

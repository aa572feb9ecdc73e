"""The answers to `explainer.check` and `explainer.contrast`."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal

from anchorex_plugin.ir.table import Level


@dataclass(frozen=True)
class Verdict:
    """Whether a rule forces its prediction."""

    holds: bool | None
    prediction: Level
    counterexample: dict[Hashable, Any] | None = None
    """A row that the rule covers and to which the real model gives `label`."""
    label: Level = None
    undecided: Literal["timeout", "tie"] | None = None


@dataclass(frozen=True)
class Contrast:
    """What would have to change for a row to get another label."""

    prediction: Level
    original: dict[Hashable, Any]
    exists: bool | None
    """False if no change outside `avoid` gives another label; None if that was not decided."""
    features: tuple[Hashable, ...] = ()
    row: dict[Hashable, Any] | None = None
    """The original with `features` changed, to which the real model gives `label`."""
    label: Level = None
    minimal: bool = False
    """Proven that no proper subset of `features` is enough."""
    avoid: tuple[Hashable, ...] = ()


class Contrasts(tuple[Contrast, ...]):
    """One contrast per row."""

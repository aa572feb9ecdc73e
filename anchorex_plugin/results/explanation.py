"""The rules for a batch of rows."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from anchorex_plugin.ir.table import Table
from anchorex_plugin.results.answers import Contrasts
from anchorex_plugin.results.rule import Rule


@dataclass(frozen=True, eq=False, repr=False)
class AnchoredExplanation:
    """One rule per explained row."""

    rules: tuple[Rule, ...]
    table: Table
    index: Sequence[Hashable]
    model: str
    """A description of the model."""
    fingerprint: str
    contrasts: Contrasts | None = None
    """Set by `with_contrasts`, to be saved and reported with the rules."""

    def __len__(self) -> int:
        return len(self.rules)

    def __iter__(self) -> Iterator[Rule]:
        return iter(self.rules)

    def __getitem__(self, key: Any) -> Any:
        return self.rules[key]

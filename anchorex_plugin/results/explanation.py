"""The rules for a batch of rows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from anchorex_plugin.export.phrases import counted
from anchorex_plugin.export.printing import one_line
from anchorex_plugin.results.collection import Collection
from anchorex_plugin.results.rule import Rule
from anchorex_plugin.results.summary import RuleSummary, summarise_rules

_FRAME_COLUMNS = "prediction rule n_features k k_bound optimal minimal shortest exists conflicts seconds"


class AnchoredExplanation(Collection[Rule]):
    """One rule per explained row."""

    noun = "rule"

    @property
    def rules(self) -> Sequence[Rule]:
        return self.results

    def summary(self, n: int = 5) -> RuleSummary:
        """At most `n` of the rules, chosen to cover most of the explained rows together."""
        return summarise_rules(self.per_row, self.table, n)

    def to_frame(self) -> pd.DataFrame:
        """One row per rule, under the explained rows' index."""
        records = [
            (
                *(rule.prediction, one_line(rule), len(rule.conditions), rule.k, rule.k_bound, rule.optimal),
                *(rule.minimal, rule.shortest, rule.exists, len(rule.conflicts), rule.stats.seconds),
            )
            for rule in self
        ]
        return self._frame(records, _FRAME_COLUMNS.split())

    @property
    def overview(self) -> str:
        rules = self.per_row
        figures = [(bool(rule.exists), len(rule.conditions), rule.k, rule.optimal) for rule in rules.distinct]
        exists, sizes, anchors, optimal = rules.spread(figures, int).reshape(-1, 4).T
        found, parts = exists > 0, [counted(len(self), "row")]
        if not found.all():
            parts.append(f"{(~found).sum():,} without a rule")
        if found.any():
            parts.append(f"median features per rule {np.median(sizes[found]):g}")
        if found.any() and self[0].n_references:
            parts += [f"median anchors {np.median(anchors[found]):g}", f"{optimal.sum():,} proven most anchored"]
        return ", ".join(parts)

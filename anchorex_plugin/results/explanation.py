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
        figures = [
            (rule.exists is True, rule.exists is None, rule.stats.timed_out, len(rule.conditions), rule.k)
            for rule in rules.distinct
        ]
        exists, undecided, timed_out, sizes, anchors = rules.spread(figures, int).reshape(-1, 5).T
        found, measured = exists > 0, bool(len(self) and self[0].n_references)
        counts = {
            "with a proven rule": found,
            "proven to have none": ~found & (undecided == 0),
            "undecided": undecided,
            "with a rule cut short by the time limit": found & (timed_out > 0),
            "with a rule that covers no reference": found & (anchors == 0) & measured,
        }
        parts = [counted(len(self), "row"), *(f"{rows.sum():,} {text}" for text, rows in counts.items() if rows.any())]
        if found.any():
            parts.append(f"median features per rule {np.median(sizes[found]):g}")
            parts += [f"median references covered {np.median(anchors[found]):g}"] * measured
        return ", ".join(parts)

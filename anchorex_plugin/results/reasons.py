"""The reasons for a batch of rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from anchorex_plugin.export.phrases import condition_text, counted
from anchorex_plugin.export.printing import one_line
from anchorex_plugin.export.reason_text import percent, status
from anchorex_plugin.results.collection import Collection
from anchorex_plugin.results.reason import Reason
from anchorex_plugin.results.summary import ReasonSummary, summarise_reasons

_MEASURES = ("precision", "precision_bound", "n_judged", "coverage")


class Reasons(Collection[Reason]):
    """One reason per explained row."""

    noun = "reason"

    @property
    def reasons(self) -> Sequence[Reason]:
        return self.results

    def summary(self, n: int = 5) -> ReasonSummary:
        """An ordered list of at most `n` of the reasons, chosen to stand in for the model on the references."""
        return summarise_reasons(self.per_row, self.table, n)

    def to_frame(self) -> pd.DataFrame:
        """One row per reason, under the explained rows' index, with a column per condition, the strongest first."""
        per_row = self.per_row
        width = max((len(reason.conditions) for reason in per_row.distinct), default=0)
        records = [
            (
                *(reason.prediction, one_line(reason), len(reason.conditions)),
                *(condition_text(condition, reason.domain, brief=True) for condition in reason.conditions),
                *[None] * (width - len(reason.conditions)),
                *(getattr(reason, name) for name in _MEASURES),
            )
            for reason in per_row.distinct
        ]
        conditions = [f"condition_{i + 1}" for i in range(width)]
        columns = ["prediction", "reason", "n_features", *conditions, *_MEASURES, "proof"]
        proofs = (one_line(own.proof) if own.proof is not None and own.proof.exists else None for own in self)
        return self._frame([(*records[i], proof) for i, proof in zip(per_row.which, proofs, strict=True)], columns)

    @property
    def overview(self) -> str:
        reasons = self.per_row
        sizes = reasons.spread([len(reason.conditions) for reason in reasons.distinct])
        precisions = reasons.spread([reason.precision for reason in reasons.distinct], float)
        statuses = Counter(reasons.spread(list(map(status, reasons.distinct))).tolist())
        parts = [counted(len(self), "row")]
        if len(self):
            parts.append(f"median features per reason {np.median(sizes):g}")
        if not np.isnan(precisions).all():
            parts.append(f"median precision {percent(np.nanmedian(precisions))}")
        if short := statuses["falls short"] + statuses["none found"]:
            parts.append(f"{short:,} short of the precision asked for")
        if unsure := statuses["too few to tell"]:
            parts.append(f"{unsure:,} judged on too few references")
        return ", ".join(parts)

"""The rules for a batch of rows."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, overload

import numpy as np
import pandas as pd

from anchorex_plugin.export.files import PathLike, deliver
from anchorex_plugin.export.html import render
from anchorex_plugin.export.loading import load
from anchorex_plugin.export.phrases import changes, counted, name_text
from anchorex_plugin.export.printing import one_line
from anchorex_plugin.export.saving import dump
from anchorex_plugin.ir.errors import InputError, require
from anchorex_plugin.ir.table import Table
from anchorex_plugin.results.answers import Contrasts
from anchorex_plugin.results.rule import Rule
from anchorex_plugin.results.summary import Summary, summarise

_FRAME_COLUMNS = "prediction rule n_features k k_bound optimal minimal shortest exists conflicts seconds"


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
    attached_summary: Summary | None = None
    """Set by `with_summary`, likewise."""

    def __len__(self) -> int:
        return len(self.rules)

    def __iter__(self) -> Iterator[Rule]:
        return iter(self.rules)

    @overload
    def __getitem__(self, key: int | np.integer) -> Rule: ...
    @overload
    def __getitem__(self, key: slice | Sequence[int] | np.ndarray | pd.Series) -> AnchoredExplanation: ...
    def __getitem__(self, key: Any) -> Rule | AnchoredExplanation:
        """One rule by position, or the rows that a slice, a mask or some positions select."""
        if isinstance(key, int | np.integer):
            return self.rules[key]
        selector = key if isinstance(key, slice) else np.asarray(key)
        if isinstance(selector, np.ndarray) and not selector.size:
            selector = selector.astype(np.intp)
        elif isinstance(selector, np.ndarray) and (selector.ndim != 1 or selector.dtype.kind not in "biu"):
            raise InputError(f"Select rules by a position, a slice, a mask or a list of positions, not by {key!r}.")
        rows = np.arange(len(self))[selector]
        contrasts = None if self.contrasts is None else Contrasts(self.contrasts[i] for i in rows)
        rules = tuple(self.rules[i] for i in rows)
        table, index = self.table.take(rows), self._pandas_index[rows]
        return replace(self, rules=rules, table=table, index=index, contrasts=contrasts, attached_summary=None)

    @property
    def _pandas_index(self) -> pd.Index:
        return self.index if isinstance(self.index, pd.Index) else pd.Index(self.index)

    @property
    def feature_names(self) -> list[Hashable]:
        """The raw columns, in the model's order."""
        return list(self.table.names)

    @property
    def data(self) -> np.ndarray:
        """The explained rows: rows by raw columns, as objects if a column holds text."""
        return self.table.to_numpy().copy()

    @property
    def values(self) -> np.ndarray:
        """Rows by raw columns: 1 where the rule uses the column, else 0. A one-hot group marks all of its columns."""
        values = np.zeros(self.table.numbers.shape)
        for marks, rule in zip(values, self.rules, strict=True):
            marks[[j for name in rule.features for j in rule.domain[name].columns]] = 1
        return values

    def with_contrasts(self, contrasts: Contrasts) -> AnchoredExplanation:
        """The same rules with `explainer.contrast`'s answers for the same rows, to save or report them together."""
        if len(contrasts) != len(self):
            raise InputError(f"Got {counted(len(contrasts), 'contrast')} for {counted(len(self), 'explained row')}.")
        for i, (rule, contrast) in enumerate(zip(self.rules, contrasts, strict=True)):
            if contrast.prediction != rule.prediction or changes(rule.row, contrast.original):
                raise InputError(f"The contrast at position {i} is for another row or model than the rule there.")
        return replace(self, contrasts=Contrasts(contrasts))

    def summary(self, n: int = 5) -> Summary:
        """At most `n` of the rules, chosen to cover most of the explained rows together."""
        return summarise(self.rules, self.table, n)

    def with_summary(self, n: int = 5) -> AnchoredExplanation:
        """The same rules with `summary(n)`, to print, save or report them together."""
        return replace(self, attached_summary=self.summary(n))

    @overload
    def to_json(self, path: None = None) -> str: ...
    @overload
    def to_json(self, path: PathLike) -> None: ...
    def to_json(self, path: PathLike | None = None) -> str | None:
        """The rules, their domains and the explained rows, without the references: as text, or written to `path`."""
        return deliver(dump(self), path)

    @classmethod
    def from_json(cls, source: PathLike) -> AnchoredExplanation:
        """Read what `to_json` wrote, from its text or a path. Needs no model, and so does not repeat the proofs."""
        return cls(**load(source))

    @overload
    def to_html(self, path: None = None) -> str: ...
    @overload
    def to_html(self, path: PathLike) -> None: ...
    def to_html(self, path: PathLike | None = None) -> str | None:
        """A self-contained report that shows anchors as rows: as text, or written to `path`."""
        summary = self.summary() if self.attached_summary is None and len(self) > 1 else self.attached_summary
        return deliver(render("report.html", explanation=self, summary=summary), path)

    def to_frame(self) -> pd.DataFrame:
        """One row per rule, under the explained rows' index."""
        records = [
            (
                *(rule.prediction, one_line(rule), len(rule.conditions), rule.k, rule.k_bound, rule.optimal),
                *(rule.minimal, rule.shortest, rule.exists, len(rule.conflicts), rule.stats.seconds),
            )
            for rule in self.rules
        ]
        return pd.DataFrame(records, index=self._pandas_index, columns=_FRAME_COLUMNS.split())

    def to_shap(self) -> Any:
        """A `shap.Explanation` for shap's plots. Its values mark membership in the rule: they add up to nothing."""
        return require("shap").Explanation(
            self.values, data=self.data, feature_names=[str(name) for name in self.feature_names]
        )

    def __str__(self) -> str:
        blocks = [f"Row {name_text(label)}\n{rule}" for label, rule in zip(self.index, self.rules, strict=True)]
        if self.contrasts is not None:
            blocks = [f"{block}\n{contrast}" for block, contrast in zip(blocks, self.contrasts, strict=True)]
        if self.attached_summary is not None:
            blocks.append(str(self.attached_summary))
        return "\n\n".join(blocks) or "No rows were explained."

    def __repr__(self) -> str:
        return f"<AnchoredExplanation of {self.model}: {self.overview}>"

    def _repr_html_(self) -> str:
        return render("explanation.html", explanation=self)

    @property
    def overview(self) -> str:
        """The batch in one line."""
        found = [rule for rule in self.rules if rule.exists]
        parts = [counted(len(self), "row")]
        if len(found) < len(self):
            parts.append(f"{len(self) - len(found):,} without a rule")
        if found:
            parts.append(f"median features per rule {np.median([len(rule.conditions) for rule in found]):g}")
        if any(rule.digest.n_references for rule in found[:1]):
            parts.append(f"median anchors {np.median([rule.k for rule in found]):g}")
            parts.append(f"{sum(rule.optimal for rule in found):,} proven most anchored")
        return ", ".join(parts)

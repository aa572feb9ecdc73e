"""Rules or reasons as JSON."""

from __future__ import annotations

import json
from collections.abc import Hashable, Iterator, Sequence
from hashlib import sha256
from typing import Any, Literal

import numpy as np
import pandas as pd

from anchorex_plugin.export import document as saved
from anchorex_plugin.export.codec import encode
from anchorex_plugin.export.phrases import changes
from anchorex_plugin.export.saved_tables import save_columns, save_domain, save_parts, to_entry
from anchorex_plugin.ir.conditions import Interval
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.stats import Stats
from anchorex_plugin.ir.table import Table
from anchorex_plugin.results import loading
from anchorex_plugin.results.answers import Contrast
from anchorex_plugin.results.conjunction import Conjunction, by_domain
from anchorex_plugin.results.output import Output
from anchorex_plugin.results.per_row import PerRow
from anchorex_plugin.results.reason import Reason
from anchorex_plugin.results.rule import Rule
from anchorex_plugin.results.summary import Summary


def dump(
    kind: Literal["rule", "reason"],
    results: PerRow,
    table: Table,
    index: pd.Index,
    model: str,
    fingerprint: str,
    contrasts: Sequence[Contrast] | None,
    summary: Summary | None,
) -> str:
    """Text that `load` is known to accept."""
    found = [(own.proof, own) if isinstance(own, Reason) else (own, None) for own in results.distinct]
    pools, scores = _Pools([part for pair in found for part in pair if part is not None]), results.scores
    searches = saved.Searches(
        np.array([-1 if rule is None else pools.add_rule(rule) for rule, _ in found], int),
        np.array([-1 if reason is None else pools.add_reason(reason) for _, reason in found], int),
        {name: np.array([getattr(r.stats, name) if r else 0 for r, _ in found], float) for name in vars(Stats())},
    )
    form = to_entry(table.form, saved.Form)
    summary_schema: Any = saved.RuleSummary if kind == "rule" else saved.ReasonSummary
    document = saved.Document(
        *(saved.FORMAT, saved.VERSION, kind, model, fingerprint),
        output=to_entry(results[0].output if results else Output(), saved.Output),
        reasons=tuple(pools.reasons.entries),
        rules=tuple(pools.rules.entries),
        domains=tuple(map(save_domain, pools.domains)),
        reference_sets=tuple(pools.sets.entries),
        searches=searches,
        rows=saved.Rows(
            tuple(index), tuple(index.names), results.which, None if np.isnan(scores).all() else scores, form
        ),
        columns=save_columns(table, pools.read),
        contrasts=None if contrasts is None else tuple(pools.save_contrast(contrast) for contrast in contrasts),
        summary=None if summary is None else to_entry(summary, summary_schema),
    )
    data = encode(document, saved.Document)
    try:
        loading.restore(data)
    except loading.DAMAGE as error:
        raise InputError(f"These {kind}s cannot be saved, as they could not be read back: {error}.") from error
    text = "".join(_lay_out(data))
    if len(text) > loading.MAX_BYTES:
        raise InputError(f"The JSON would be over {loading.MAX_BYTES >> 20} MiB, the limit. Save the rows in slices.")
    return text


def _lay_out(data: dict[str, Any]) -> Iterator[str]:
    """A line per rule, domain and column, so that saved files diff well."""
    for i, (key, value) in enumerate(data.items()):
        yield f'{"," if i else "{"}\n"{key}": '
        if isinstance(value, list) and value:
            for j, item in enumerate(value):
                yield f"{',' if j else '['}\n {json.dumps(item, allow_nan=False)}"
            yield "\n]"
        else:
            yield json.dumps(value, allow_nan=False)
    yield "\n}\n"


class _Pool:
    """Entries in order of first use, each once."""

    def __init__(self) -> None:
        self.entries: list[Any] = []
        self._positions: dict[Hashable, int] = {}

    def add(self, entry: Any, key: Hashable) -> int:
        if (position := self._positions.setdefault(key, len(self.entries))) == len(self.entries):
            self.entries.append(entry)
        return position


class _Pools:
    """What several results can have in common."""

    def __init__(self, results: Sequence[Conjunction]) -> None:
        self.rules, self.reasons, self.sets = _Pool(), _Pool(), _Pool()
        groups = by_domain(results)
        self.domains = [domain for domain, _ in groups]
        self._domain_of = {id(results[i]): number for number, (_, members) in enumerate(groups) for i in members}
        self.read = {own.names[j] for own in self.domains for feature in own.features for j in feature.columns}
        """The columns that the model reads. Any other could name a person, so none of its values is saved."""

    def add_reason(self, reason: Reason) -> int:
        entry = to_entry(reason, saved.Reason, **self._shared(reason))
        return self.reasons.add(entry, entry)

    def add_rule(self, rule: Rule) -> int:
        pairs = zip(rule.digest.rounded, rule.conditions, strict=True)
        shown = [short for short, exact in pairs if isinstance(short, Interval) and short != exact]
        evidence = rule.evidence and to_entry(rule.evidence, saved.Evidence, row=self._only_read(rule.evidence.row))
        entry = to_entry(
            rule,
            saved.Rule,
            **self._shared(rule),
            printed=tuple(to_entry(short, saved.Printed) for short in shown),
            anchors=self._add_set(rule.anchors),
            conflicts=self._add_set(rule.conflicts),
            evidence=evidence,
        )
        return self.rules.add(entry, entry if evidence is None else repr(entry))

    def save_contrast(self, contrast: Contrast) -> saved.Contrast:
        row = contrast.row
        changed = None if row is None else {name: row[name] for name in changes(contrast.original, row)}
        return to_entry(contrast, saved.Contrast, changed=self._only_read(changed))

    def _shared(self, result: Conjunction) -> dict[str, Any]:
        return {"conditions": save_parts(result.conditions), "domain": self._domain_of[id(result)]}

    def _add_set(self, positions: np.ndarray) -> int:
        return self.sets.add(positions, sha256(positions.astype(np.int32).tobytes()).digest())

    def _only_read(self, row: dict[Hashable, Any] | None) -> dict[Hashable, Any] | None:
        return row and {name: value for name, value in row.items() if name in self.read}

"""An explanation as JSON."""

from __future__ import annotations

import json
from dataclasses import asdict, replace
from typing import Any

from anchorex_plugin.export.codec import encode
from anchorex_plugin.ir.conditions import Interval
from anchorex_plugin.ir.table import Table
from anchorex_plugin.results.conjunction import by_domain
from anchorex_plugin.results.document import (
    COPIED,
    FORMAT,
    VERSION,
    Document,
    Numbers,
    Printed,
    SavedRule,
    SavedSummary,
    Values,
)
from anchorex_plugin.results.rule import Rule


def dump(explanation: Any) -> str:
    groups, table, summary = by_domain(explanation.rules), explanation.table, explanation.attached_summary
    domain_of = {i: number for number, (_, members) in enumerate(groups) for i in members}
    document = Document(
        FORMAT,
        VERSION,
        explanation.model,
        explanation.fingerprint,
        rules=tuple(_save_rule(rule, domain_of[i]) for i, rule in enumerate(explanation)),
        domains=tuple(domain for domain, _ in groups),
        index=tuple(explanation.index),
        index_names=tuple(getattr(explanation.index, "names", [None])),
        columns=tuple(_save_column(table, j) for j in range(len(table.names))),
        form=table.form,
        contrasts=explanation.contrasts,
        summary=None if summary is None else SavedSummary(summary.n, summary.positions, summary.added, summary.optimal),
    )
    entries = (f'"{key}": {_lay_out(value)}' for key, value in encode(document, Document).items())
    return "{\n" + ",\n".join(entries) + "\n}\n"


def _lay_out(value: Any) -> str:
    """A line per rule, domain and column, so that saved files diff well."""
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[\n " + ",\n ".join(json.dumps(item, allow_nan=False) for item in value) + "\n]"
    return json.dumps(value, allow_nan=False)


def _save_rule(rule: Rule, domain: int) -> SavedRule:
    evidence = rule.evidence
    if evidence is not None and evidence.row is not None:
        # It may be a reference, whose other columns could name a person.
        evidence = replace(evidence, row={name: evidence.row[name] for name in rule.row if name in evidence.row})
    shown = [short for short, exact in zip(rule.rounded, rule.conditions, strict=True) if short != exact]
    return SavedRule(
        **{name: getattr(rule, name) for name in COPIED},
        printed=tuple(Printed(short.feature, short.low, short.high) for short in shown if isinstance(short, Interval)),
        domain=domain,
        anchors=tuple(rule.anchors),
        conflicts=tuple(rule.conflicts),
        n_references=rule.digest.n_references,
        evidence=evidence,
        stats=asdict(rule.stats),
    )


def _save_column(table: Table, j: int) -> Numbers | Values:
    if j not in table.coded:
        return Numbers(table.names[j], tuple(table.numbers[:, j].tolist()))
    codes, values = table.coded[j]
    return Values(table.names[j], tuple(values[code] for code in codes))

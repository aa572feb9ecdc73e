"""A batch of rules or reasons as one page for a reviewer."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from anchorex_plugin.export.html import render
from anchorex_plugin.export.phrases import counted, listed, name_text, names_text, value_text
from anchorex_plugin.export.printing import LONGEST_GIVEN, band_text, given_text
from anchorex_plugin.ir.features import Category

MOST_CARDS = 5_000


def report(results: Any, n_examples: int, about: Mapping[str, str] | None = None) -> str:
    """`about` adds to what the results tell of themselves."""
    summary = results.summary() if results.attached_summary is None and len(results) > 1 else results.attached_summary
    rules = [own if own.noun == "rule" else own.proof for own in results.per_row.distinct]
    domains = {id(rule.domain): rule.domain for rule in rules if rule is not None}
    givens = {key: given_text(domain, whole=True) for key, domain in domains.items()}
    notes = list(dict.fromkeys(text for text in givens.values() if len(text) > LONGEST_GIVEN))
    return render(
        "report.html",
        results=results,
        about=_facts(results, next(filter(None, rules), None)) | dict(about or {}),
        summary=summary,
        n_examples=n_examples,
        n_cards=MOST_CARDS,
        warnings=_warnings(results),
        notes=notes,
        givens={key: notes.index(text) + 1 if text in notes else text for key, text in givens.items()},
        has_rules=bool(domains),
    )


def _warnings(results: Any) -> dict[int, str]:
    """By position, for the rows with a level that the model does not know."""
    found: dict[int, str] = {}
    for feature in results[0].domain.features if len(results) else ():
        if isinstance(feature, Category) and (known := results.known_levels.get(feature.column)):
            codes, values = results.table.coded[feature.column]
            is_new = np.array([not feature.is_missing(value) and value not in known for value in values], bool)
            for i in np.flatnonzero(is_new[codes]).tolist():
                text = f"The model does not know the level {value_text(values[codes[i]])} of {name_text(feature.name)}."
                found[i] = f"{found.get(i, '')} {text}".strip()
    return found


def _facts(results: Any, rule: Any) -> dict[str, str]:
    output, references = results.output, results.references
    counts = Counter(result.prediction for result in results)
    facts = {
        "Model": results.model + f", fingerprint {results.fingerprint}" * bool(results.fingerprint),
        "Classes": "\n".join(f"{name_text(x)}: {band_text(output, x)}" for x in output.classes if output.cutoffs),
        "Decisions": listed([f"{name_text(label)} for {counted(n, 'row')}" for label, n in counts.most_common()], 12),
        "Not mentioned": names_text(results[0].avoid, most=None) if len(results) else "",
        "Contrasts": results.contrasts and results.contrasts.overview,
    }
    if references is not None:
        # A reason is always measured against the model, whatever labels its proof's references carry.
        labelled = references if rule is None or rule.references is None else rule.references
        own = labelled.predicted or rule is None
        labels = "labelled by the model itself, not by true outcomes" if own else "with the labels that were given"
        measure = ". Reasons are measured against the model" * (results.noun == "reason" and not own)
        facts["References"] = f"{counted(len(references.table), 'row')}, {labels}{measure}"
    elif rule is not None:
        facts["References"] = counted(rule.n_references, "row") if rule.n_references else "none"
    return {name: text for name, text in facts.items() if text}

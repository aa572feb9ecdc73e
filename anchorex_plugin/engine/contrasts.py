"""The question "what would give this row another label?", and its answers as results."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from anchorex_plugin import search
from anchorex_plugin.engine.questions import Question, Questions
from anchorex_plugin.engine.witness import nearest_points, witnesses
from anchorex_plugin.ir.table import Table
from anchorex_plugin.results.answers import Contrast, Contrasts

Answer = tuple[search.Finding, bool]


def find_contrast(searcher: search.Searcher, question: Question) -> Answer:
    return search.find_contrast(searcher, question.task)


def to_contrasts(questions: Questions[Question], answers: Mapping[int, Answer]) -> Contrasts:
    found: dict[int, Contrast] = {}
    for question, rows in questions.askers():
        answer = answers.get(question.search, (search.Finding("tie"), False))
        found.update(zip(rows, _contrasts(question, answer, questions.rows.table.take(rows)), strict=True))
    return Contrasts(found[i] for i in range(len(found)))


def _contrasts(question: Question, answer: Answer, originals: Table) -> list[Contrast]:
    """For rows that are equal but for the columns that the model ignores."""
    (finding, minimal), model, domain, label = answer, question.prepared.model, question.domain, question.task.label
    facts = [(model.classes[label], domain.record(originals, i)) for i in range(len(originals))]
    if finding.kind != "clear":
        return [Contrast(*own, False if finding.kind == "none" else None, avoid=question.avoided) for own in facts]
    assert finding.region is not None
    point = nearest_points(model, finding.region, question.point[None])
    changed = np.flatnonzero(~np.isclose(point[0], question.point, rtol=0, atol=0, equal_nan=True))
    features = tuple(domain.features[f].name for f in changed)
    found = witnesses(model, domain, point.repeat(len(originals), axis=0), label, originals)
    return [
        Contrast(*own, True, features, other.row, other.label, minimal, question.avoided)
        for own, other in zip(facts, found, strict=True)
    ]

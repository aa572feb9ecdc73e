"""Reasons for a model that was read into the IR, and the proofs inside them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from anchorex_plugin.engine.batch import answer
from anchorex_plugin.engine.cache import ModelCache
from anchorex_plugin.engine.domains import Schema
from anchorex_plugin.engine.questions import Questions
from anchorex_plugin.engine.reasons import Predicted, Subject
from anchorex_plugin.engine.rules import find_rule, to_rules
from anchorex_plugin.ir.conditions import Condition
from anchorex_plugin.ir.forest import distinct_rows
from anchorex_plugin.reading import Rows
from anchorex_plugin.reasons.finder import ReasonFinder
from anchorex_plugin.results.per_row import PerRow
from anchorex_plugin.results.reasons import Reasons
from anchorex_plugin.search import Solution


def tree_subject(cache: ModelCache, schema: Schema) -> Subject:
    """The references are labelled by the model, whatever labels the user gave."""

    def build() -> Subject:
        assert cache.references is not None
        prepared, classes, source = cache.prepared(schema), cache.predicted(), cache.source
        domain, points = prepared.domain, prepared.points

        def label(donors: np.ndarray) -> np.ndarray:
            return prepared.model.ask(domain.decode(np.take_along_axis(points, donors, axis=0)))

        finder = ReasonFinder(domain, points, classes, len(source.classes), label)
        references = replace(cache.references, labels=np.fromiter(source.classes, object)[classes], predicted=True)
        return Subject(
            finder, domain, references, cache.output, source.description, cache.builder.fingerprint, cache.scores
        )

    return cache.domains.remember(("reasons", schema), build)


def predicted_by_trees(questions: Questions) -> Predicted:
    domains = {id(question.domain): question.domain for question in questions.distinct}
    number = {key: i for i, key in enumerate(domains)}
    facts = np.array([(q.task.label, number[id(q.domain)]) for q in questions.distinct], np.intp).reshape(-1, 2)
    classes, which = facts[questions.which].T
    return Predicted(questions.rows, questions.points, classes, list(domains.values()), which)


def conditions_per_row(reasons: Reasons) -> list[tuple[Condition, ...]]:
    per_row = reasons.per_row
    return [per_row.distinct[i].conditions for i in per_row.which.tolist()]


def prove_reasons(
    cache: ModelCache,
    reasons: Reasons,
    questions: Questions,
    keep: Callable[[Reasons], None],
    n_jobs: int | None,
    progress: bool | str,
) -> Reasons:
    """`questions` ask for each row's rule inside its reason."""

    def phrase(answered: Questions, solutions: Mapping[int, Solution]) -> Reasons:
        finished = reasons if len(answered.which) == len(reasons) else reasons[np.asarray(answered.rows.index)]
        own = finished.per_row
        proofs = to_rules(cache, answered, solutions, own.scores)
        first, which = distinct_rows((own.which, proofs.which))
        distinct = [replace(own[i], proof=proofs[i]) for i in first.tolist()]
        return replace(finished, results=PerRow(distinct, which, answered.points, own.scores))

    numbered = questions._replace(rows=Rows(questions.rows.table, range(len(reasons))))
    return answer(numbered, find_rule, phrase, keep, n_jobs, progress)

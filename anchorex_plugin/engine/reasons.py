"""The question "what short reason does this row have?", and its answers as results."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from anchorex_plugin.engine.batch import answer
from anchorex_plugin.engine.questions import Questions, features_named
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.forest import distinct_rows
from anchorex_plugin.ir.table import Table
from anchorex_plugin.reading import Rows
from anchorex_plugin.reasons.finder import ReasonFinder
from anchorex_plugin.reasons.searcher import Choice, ReasonSearcher
from anchorex_plugin.results.conjunction import References
from anchorex_plugin.results.output import Output
from anchorex_plugin.results.per_row import PerRow
from anchorex_plugin.results.reason import Reason
from anchorex_plugin.results.reasons import Reasons
from anchorex_plugin.results.scores import DeferredScores


class Subject(NamedTuple):
    """A model and its references, as far as reasons need them."""

    finder: ReasonFinder
    domain: Domain
    references: References
    output: Output
    description: str
    fingerprint: str
    score: Callable[[Table, np.ndarray], np.ndarray | DeferredScores | None]
    """Given rows and their classes."""


class Predicted(NamedTuple):
    """Rows to explain. Row `i` is `points[i]` in `domains[which[i]]`, and the model gives it `classes[i]`."""

    rows: Rows
    points: np.ndarray
    classes: np.ndarray
    domains: Sequence[Domain]
    which: np.ndarray


@dataclass(frozen=True, eq=False)
class _Request:
    finder: ReasonFinder
    max_features: int
    precision: float
    avoid: tuple[Hashable, ...]

    @contextmanager
    def searcher(self) -> Iterator[ReasonSearcher]:
        yield self.finder.searcher(self.max_features, self.precision, self.avoid)


class _Question(NamedTuple):
    """Rows with the same label and bins share a search."""

    search: int
    prepared: _Request
    origin: np.ndarray
    label: int
    domain: Domain
    is_held: bool
    stable: bool = True


def expect_reason_options(max_features: Any, precision: Any) -> None:
    if not (isinstance(max_features, Integral) and int(max_features) >= 1):
        raise InputError(f"max_features must be a whole number from 1 up, not {max_features!r}.")
    if not (isinstance(precision, Real) and 0 < float(precision) <= 1):
        raise InputError(f"precision must be a share above 0 and at most 1, such as 0.95, not {precision!r}.")


def find_reasons(
    subject: Subject,
    predicted: Predicted,
    max_features: int,
    precision: float,
    avoid: Any,
    keep: Callable[[Reasons], None],
    n_jobs: int | None,
    progress: bool | str,
) -> Reasons:
    finder, (rows, points, classes, domains, in_domain) = subject.finder, predicted
    points = points.reshape(len(classes), len(subject.domain.features))
    avoided = tuple(subject.domain.features[f].name for f in features_named(avoid, subject.domain))
    request = _Request(finder, int(max_features), float(precision), avoided)
    origins, held = finder.locate(points, subject.domain), finder.is_held(points, subject.domain)
    searches = distinct_rows((classes, *origins))[1]
    first, which = distinct_rows((searches, in_domain, held))
    distinct = [
        _Question(int(searches[i]), request, origins[:, i], int(classes[i]), domains[in_domain[i]], bool(held[i]))
        for i in first.tolist()
    ]

    def phrase(questions: Questions, choices: Mapping[int, Choice]) -> Reasons:
        return _to_reasons(subject, questions, choices, request.precision, avoided)

    return answer(Questions(rows, distinct, which, points), _search, phrase, keep, n_jobs, progress)


def _search(searcher: ReasonSearcher, question: _Question) -> Choice:
    return searcher.find(question.origin, question.label)


def _to_reasons(
    subject: Subject, questions: Questions, choices: Mapping[int, Choice], goal: float, avoid: tuple[Hashable, ...]
) -> Reasons:
    finder, rows = subject.finder, questions.rows
    reasons: list[Reason] = []
    numbers: dict[tuple, int] = {}
    numbered = []
    for question, row in zip(questions.distinct, np.unique(questions.which, return_index=True)[1], strict=True):
        choice, label, domain = choices[question.search], question.label, question.domain
        numbered.append(numbers.setdefault((choice, label, id(domain), question.is_held), len(reasons)))
        if numbered[-1] == len(reasons):
            reasons.append(
                Reason(
                    subject.output.classes[label],
                    finder.conditions(choice, domain),
                    domain,
                    questions.points[row],
                    **finder.measure(choice, label, question.is_held)._asdict(),
                    goal=goal,
                    avoid=avoid,
                    output=subject.output,
                    references=subject.references,
                )
            )
    classes = np.array([question.label for question in questions.distinct], np.intp)[questions.which]
    which, scores = np.array(numbered, np.intp)[questions.which], subject.score(rows.table, classes)
    per_row = PerRow(reasons, which, questions.points, scores)
    return Reasons(per_row, rows.table, rows.index, subject.description, subject.fingerprint)

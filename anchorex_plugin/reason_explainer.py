"""Reasons for any model."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from anchorex_plugin.engine.black_box import BlackBox
from anchorex_plugin.engine.black_box_output import Classifier
from anchorex_plugin.engine.identifiers import narrowed
from anchorex_plugin.engine.reasons import Predicted, Subject, expect_reason_options, find_reasons
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.features import UNKNOWN, Category, Feature
from anchorex_plugin.ir.table import Coded, Level, Table
from anchorex_plugin.reading import read_rows
from anchorex_plugin.reasons.finder import ReasonFinder, expect_enough
from anchorex_plugin.results.conjunction import References
from anchorex_plugin.results.reasons import Reasons


class ReasonExplainer:
    """Gives short, measured reasons for any model. It proves nothing.

    `model` has `predict`, or is a function of rows like `references`. It may return labels, values or probabilities.
    `cutoffs` and `class_names` are as in `AnchoredExplainer`.
    """

    def __init__(
        self,
        model: Any,
        references: Any = None,
        *,
        feature_names: Sequence[Hashable] | None = None,
        cutoffs: float | Sequence[float] | None = None,
        class_names: Sequence[Level] | None = None,
    ) -> None:
        if references is None:
            expect_enough(0)
        box = BlackBox(model, references, feature_names)
        table, domain = box.references.table, box.domain
        expect_enough(len(table))
        self._classifier = classifier = Classifier(box, cutoffs, class_names)
        classes, n_classes = classifier.reference_classes, len(classifier.output.classes)

        def label(donors: np.ndarray) -> np.ndarray:
            return classifier.classify(_mix(table, donors))

        # One more class stands for any label that no reference gets.
        finder = ReasonFinder(domain, domain.encode(table), classes, n_classes + 1, label)
        self.references = References(
            table, np.fromiter(classifier.output.classes, object)[classes], box.references.index, predicted=True
        )
        # Results keep only the columns that matter, so that a saved one holds no names or account numbers.
        self._domain, domain = domain, narrowed(domain, [domain.position[x.name] for x in finder.influential])
        self._subject = Subject(
            finder, domain, self.references, classifier.output, box.description, "", classifier.score
        )
        self.interrupted: Reasons | None = None
        """After Ctrl-C or an error during the latest call, the reasons that it had finished."""

    def __repr__(self) -> str:
        return f"<ReasonExplainer of {self._subject.description}, {len(self.references.table)} references>"

    @property
    def cutoffs(self) -> tuple[float, ...]:
        """Those that were given, or a regressor's default ones."""
        return self._subject.output.cutoffs

    def __call__(
        self,
        X: Any,
        *,
        max_features: int = 4,
        precision: float = 0.95,
        avoid: Iterable[Hashable] = (),
        n_jobs: int | None = None,
        progress: bool | Literal["auto"] = "auto",
    ) -> Reasons:
        """A reason for each row of `X`, as from `AnchoredExplainer.reasons`."""
        self.interrupted = None
        expect_reason_options(max_features, precision)
        rows = read_rows(X, self._domain)
        classes = self._classifier.classify(rows.table)
        for row in np.flatnonzero(classes == len(self._subject.output.classes))[:1]:
            raise InputError(f"The model gives row {rows.index[row]!r} a label that it gives no reference. Add some.")
        points, domains, which = _place(rows.table, self._subject.domain)
        predicted = Predicted(rows, points, classes, domains, which)
        return find_reasons(self._subject, predicted, max_features, precision, avoid, self._keep, n_jobs, progress)

    def _keep(self, finished: Reasons) -> None:
        self.interrupted = finished


def _mix(table: Table, donors: np.ndarray) -> Table:
    coded = {j: Coded(column.codes[donors[:, j]], column.values) for j, column in table.coded.items()}
    return replace(table, numbers=np.take_along_axis(table.numbers, donors, axis=0), coded=coded)


def _place(table: Table, domain: Domain) -> tuple[np.ndarray, list[Domain], np.ndarray]:
    """The rows as points, their domains, and which is whose. A row's domain also has its own unseen levels."""
    points, which = domain.encode(table), np.zeros(len(table), np.intp)
    unseen = (points == UNKNOWN) & np.array([isinstance(feature, Category) for feature in domain.features], bool)
    numbers: dict[tuple[Feature, ...], int] = {domain.features: 0}
    for row in np.flatnonzero(unseen.any(axis=1)):
        features = list(domain.features)
        for f in np.flatnonzero(unseen[row]):
            known = features[f]
            assert isinstance(known, Category)
            codes, values = table.coded[known.column]
            points[row, f], features[f] = len(known.levels), replace(known, levels=(*known.levels, values[codes[row]]))
        which[row] = numbers.setdefault(tuple(features), len(numbers))
    return points, [replace(domain, features=features) for features in numbers], which

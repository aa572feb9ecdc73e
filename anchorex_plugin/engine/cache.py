"""The cache of prepared models. Which one explains a row depends on that row, never on the rest of its batch."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from anchorex_plugin.engine.admission import as_points, expect_admitted
from anchorex_plugin.engine.domains import Schema
from anchorex_plugin.engine.identifiers import identifiers, levelled
from anchorex_plugin.engine.inputs import Inputs
from anchorex_plugin.engine.labels import classes_of, positions_of
from anchorex_plugin.engine.prepared import PreparedModel
from anchorex_plugin.engine.pruning import pruned
from anchorex_plugin.engine.refitting import RefitGuard
from anchorex_plugin.engine.unseen import StandIns, unseen_levels
from anchorex_plugin.ir.bands import real_scores
from anchorex_plugin.ir.builder import Builder
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import InputError, ModelError
from anchorex_plugin.ir.features import Category
from anchorex_plugin.ir.fidelity import check_fidelity
from anchorex_plugin.ir.forest import distinct_rows
from anchorex_plugin.ir.model import Model
from anchorex_plugin.ir.probing import with_level
from anchorex_plugin.ir.quiet import quietly
from anchorex_plugin.ir.table import Coded, Level, Table
from anchorex_plugin.reading import Rows
from anchorex_plugin.results.output import Output
from anchorex_plugin.results.rule import References
from anchorex_plugin.results.scores import DeferredScores

_ROWS_PER_CALL = 1 << 14


class Extension(NamedTuple):
    """What some rows need beyond the references' domain."""

    missing: bool = False
    """Every feature may be missing where the model allows it."""
    unseen: bool = False
    """Every category has a stand-in for unseen levels."""
    fractions: tuple[int, ...] = ()
    """Features that are not of their column's integer or bool type."""
    stand_ins: tuple[tuple[int, Level], ...] = ()
    """Those that are not their category's usual one."""


class Group(NamedTuple):
    """Rows of a batch that share a prepared model."""

    prepared: PreparedModel
    positions: np.ndarray
    points: np.ndarray


class _Built(NamedTuple):
    prepared: PreparedModel
    model: Model
    """With all of its splits."""
    accepted: Domain
    """The domain before the theory."""


class ModelCache:
    """Prepares the model for each domain that rows call for, and remembers the recent ones."""

    def __init__(
        self, builder: Builder, guard: RefitGuard, inputs: Inputs, output: Output, labels: Any, method: str
    ) -> None:
        self.builder, self.source, self.inputs, self.output = builder, builder.source, inputs, output
        self.guard, self.method = guard, method
        self.domains, rows = inputs.domains, inputs.references
        self.references: References | None = None
        self._predicted: np.ndarray | None = None
        if rows is None and labels is not None:
            raise InputError("There are labels, but no references for them.")
        self.classes = (
            self.predicted() if labels is None or rows is None else classes_of(labels, output, len(rows.table))
        )
        if rows is not None:
            names = np.array(self.source.classes, object)[self.classes]
            self.references = References(rows.table, names, rows.index, predicted=labels is None)
        is_lone_tree = len(self.source.trees) == 1 and np.array_equal(self.classes, self.predicted())
        self._for_search = pruned(builder) if is_lone_tree else builder
        if not inputs.awaits_names():
            self.prepared()

    def predicted(self) -> np.ndarray:
        """The real model's classes for the references, whatever labels the user gave."""
        if self._predicted is None:
            rows, labels = self.inputs.references, []
            if rows is not None and len(rows.table):
                with quietly(self.source):
                    labels = np.ravel(self.source.predict(rows.table)).tolist()
            self._predicted = positions_of(labels, self.source.classes)
        return self._predicted

    def scores(self, table: Table, classes: np.ndarray) -> np.ndarray | DeferredScores | None:
        """The real model's. For one row, the call can cost more than the search, so it waits until it is needed."""
        if self.source.score is None or not len(table):
            return None

        def fetch() -> np.ndarray:
            # In parts, as a pipeline's one-hot columns take many times the memory of the rows.
            parts = (slice(start, start + _ROWS_PER_CALL) for start in range(0, len(table), _ROWS_PER_CALL))
            with quietly(self.source):
                return np.concatenate([np.asarray(real_scores(self.source, table.take(x), classes[x])) for x in parts])

        def fetch_if_unchanged() -> np.ndarray:
            try:
                self.guard.expect_unchanged()
            except ModelError:
                return np.full(1, np.nan)
            return fetch()

        return DeferredScores(fetch_if_unchanged) if len(table) == 1 else fetch()

    def prepared(self, schema: Schema | None = None) -> PreparedModel:
        """The model for rows like the references, by default in their container."""
        return self._prepared(schema or self.inputs.schema, Extension()).prepared

    @property
    def model(self) -> Model:
        return self._prepared(self.inputs.schema, Extension()).model

    def groups(self, rows: Rows, schema: Schema) -> list[Group]:
        """Sort rows by the domain that they need, and refuse any that the model or the theory rejects."""
        table, extensions = self._extensions(rows.table, schema)
        groups = []
        for extension, positions in extensions:
            prepared, _, accepted = self._prepared(schema, extension)
            part = Rows(table, rows.index).take(positions)
            points = expect_admitted(prepared.domain, part.table, part.index, "Row", accepted)
            groups.append(Group(prepared, positions, points))
        return groups

    def identifiers(self, schema: Schema) -> frozenset[Hashable]:
        return identifiers(self.builder, self.inputs, schema)

    def levelled_groups(self, rows: Rows, schema: Schema) -> list[Group]:
        """For rules and reasons, in which rows must not differ from the references by an identifier."""
        names, groups = self.identifiers(schema), self.groups(rows, schema)
        return [group._replace(points=levelled(names, group.prepared.domain, group.points)) for group in groups]

    def classify(self, rows: Rows, schema: Schema) -> np.ndarray:
        """Classes from the IR. Only near-ties are left to the real model."""
        classes = np.zeros(len(rows.table), np.intp)
        for prepared, positions, points in self.groups(rows, schema):
            classes[positions] = prepared.classify(points)[0]
        return classes

    def _stand_ins(self, schema: Schema) -> StandIns:
        def build() -> StandIns:
            known, theory = self.inputs.known(schema), self.inputs.theory
            return StandIns(self.builder, known, set() if theory is None else theory.coded(known))

        return self.domains.remember(("stand-ins", schema), build)

    def _prepared(self, schema: Schema, extension: Extension) -> _Built:
        def build() -> _Built:
            accepted, (domain, points) = self.inputs.known(schema), self.inputs.reference_points(schema)
            levels = (self._stand_ins(schema).usual if extension.unseen else {}) | dict(extension.stand_ins)
            if levels or extension.fractions:
                widest = self.domains.widest(schema.names, schema.form).features
                features = (widest[f] if f in extension.fractions else x for f, x in enumerate(accepted.features))
                accepted = replace(accepted, features=tuple(features))
                for f, level in levels.items():
                    accepted = with_level(accepted, f, level)
                domain = self.inputs.restricted(accepted)
            missing = frozenset(domain.features[f].name for f in np.flatnonzero(np.isnan(points).any(axis=0)))
            missing |= domain.missing.intersection(() if self.inputs.theory is None else self.inputs.theory.missing)
            model = self.builder.build(domain if extension.missing else replace(domain, missing=missing))
            check_fidelity(model, points, extension == Extension())
            points = levelled(self.identifiers(schema), domain, points)
            searched = model if self._for_search is self.builder else self._for_search.build(model.theory)
            stand_ins = {x.name: levels[f] for f in levels if (x := accepted.features[f]).name in domain.position}
            return _Built(
                PreparedModel(searched, self.method, points, self.classes, missing, stand_ins), model, accepted
            )

        return self.domains.remember(("prepared", schema, extension), build)

    def _extensions(self, table: Table, schema: Schema) -> tuple[Table, list[tuple[Extension, np.ndarray]]]:
        """The table with stand-ins for its unseen levels, and the rows that need each extension."""
        known, usual = self.inputs.known(schema), self.prepared(schema).missing
        points = as_points(known, table)
        gaps = np.isnan(points)
        odd = ~known.fits(points) & ~gaps
        missing = (gaps & [feature.name not in usual for feature in known.features]).any(axis=1)
        unseen, fractions, codes, stand_ins = np.zeros(len(table), bool), {}, {}, {}
        for f in np.flatnonzero(odd.any(axis=0)).tolist():
            if not isinstance(feature := known.features[f], Category):
                fractions[f] = odd[:, f]
                continue
            shared, column = self._stand_ins(schema), table.coded[feature.column]
            found = shared.of(f, unseen_levels(table, feature))
            values = [found.get(value, value) for value in column.values]
            table = replace(table, coded={**table.coded, feature.column: Coded(column.codes, values)})
            stand_ins[f] = list(set(found.values()) - ({shared.usual[f]} if f in shared.usual else set()))
            number = {level: i for i, level in enumerate(stand_ins[f])}
            codes[f] = np.array([number.get(value, -1) for value in values])[column.codes]
            unseen |= odd[:, f]
        first, group = distinct_rows((missing, unseen, *fractions.values(), *codes.values()))
        extensions = []
        for row in np.sort(first).tolist():
            own = tuple((f, stand_ins[f][codes[f][row]]) for f in codes if codes[f][row] >= 0)
            extension = Extension(missing[row], unseen[row], tuple(f for f in fractions if fractions[f][row]), own)
            extensions.append((extension, np.flatnonzero(group == group[row])))
        return table, extensions

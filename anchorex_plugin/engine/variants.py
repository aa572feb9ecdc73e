"""Which domain a row is explained in. It depends on the explainer and on that row, never on the rest of a batch."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from anchorex_plugin.engine.admission import expect_admitted
from anchorex_plugin.engine.domains import Domains, Shape, levels_at
from anchorex_plugin.engine.labels import classes_of
from anchorex_plugin.engine.stage import Stage
from anchorex_plugin.ir.builder import Builder
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.features import Number
from anchorex_plugin.ir.fidelity import check_fidelity
from anchorex_plugin.ir.table import InputFormat, Level
from anchorex_plugin.reading import Rows, as_spelled, column_names, find_columns, plain, read_rows, spellings
from anchorex_plugin.results.rule import References

if TYPE_CHECKING:
    from anchorex_plugin.theory.constraints import Theory


class Oddities(NamedTuple):
    """How a row differs from the references."""

    fractions: tuple[int, ...] = ()
    """Features that are not of their column's integer or bool type."""
    levels: tuple[tuple[int, Level], ...] = ()
    missing: bool = False


class Group(NamedTuple):
    """Rows of a batch that share a stage, and the features that may be missing whatever the row holds."""

    stage: Stage
    positions: np.ndarray
    points: np.ndarray
    missing: frozenset


class Variants:
    """Builds the model's IR for each domain that rows call for, and remembers the recent ones."""

    def __init__(
        self,
        builder: Builder,
        references: Any,
        labels: Any,
        names: Sequence[Hashable] | None,
        theory: Theory | None,
        method: str,
    ) -> None:
        self.builder, self.source, self.theory, self.method = builder, builder.source, theory, method
        self.domains = Domains(self.source)
        self.references: References | None = None
        self.names, self.shape = self._declared_names(names), Shape(None)
        self.classes = np.empty(0, np.intp)
        if references is None:
            if labels is not None:
                raise InputError("There are labels, but no references for them.")
            self.shape = Shape(self.names or self._names_in_theory())
            if not self._awaits_names():
                self.stage(self.shape)
            return
        rows, self.shape = self.read(references)
        self.names = self.shape.names
        self.references = References(rows.table, np.empty(0, object), rows.index)
        if labels is None:
            self._reference_points(self.shape, Oddities())  # so that a bad row gets our error, not the library's
            labels = np.ravel(self.source.predict(rows.table)).tolist() if len(rows.table) else []
        self.classes = classes_of(labels, self.source.classes, len(rows.table))
        self.references = replace(self.references, labels=np.array(self.source.classes, object)[self.classes])
        self.stage(self.shape)

    def _declared_names(self, names: Sequence[Hashable] | None) -> tuple[Hashable, ...] | None:
        if names is None:
            return None
        names, own = tuple(map(plain, names)), self.source.names
        if len(set(names)) != len(self.source.inputs) or len(names) != len(set(names)):
            raise InputError(f"feature_names must hold {len(self.source.inputs)} distinct names, not {list(names)}.")
        if own is not None and find_columns(own, names) != list(range(len(own))):
            raise InputError(f"feature_names differ from the names that the model was fitted with: {list(own)}.")
        return names

    def _names_in_theory(self) -> tuple[Hashable, ...] | None:
        """The model's names as the theory spells them: a booster or an exporter may have changed the frame's."""
        own = self.source.names
        return own if own is None or self.theory is None else as_spelled(own, self.theory.names)

    def _awaits_names(self) -> bool:
        """Whether only a frame can show what the theory means: the model has no names, or respelled a prefix."""
        if self.theory is None or self.shape.names is None:
            return self.theory is not None
        prefixes = (name for name, columns in self.theory.one_hot.items() if columns is None)
        return self.names is None and any(len(spellings(prefix)) > 1 for prefix in prefixes)

    def read(self, data: Any) -> tuple[Rows, Shape]:
        """Column types come from the references if there are any, and otherwise from these rows."""
        names, given = self.names or self.shape.names or self.source.names, column_names(data)
        if self.references is None and self.names is None and given is not None:
            names = as_spelled(self.source.names, given) if self.source.names else given
            if len(names) != len(self.source.inputs):
                raise InputError(f"The model takes {len(self.source.inputs)} columns, but the rows have {len(names)}.")
        elif names is None and given is not None and len(set(given)) == len(given) == len(self.source.inputs):
            names = given
        shape = self.shape._replace(names=names, form=InputFormat())
        rows = read_rows(data, self.domains.typed(shape))
        if self.references is None:
            numeric = self.domains.typed(shape).numeric_columns
            categories = tuple(item for item in rows.categories.items() if item[0] in numeric)
            shape = shape._replace(kinds=tuple(rows.kinds.items()), categories=categories)
            rows = read_rows(data, self.domains.typed(shape)) if categories else rows
        return rows, shape._replace(form=rows.table.form if self.source.quirks.form_matters else InputFormat())

    def _reference_points(self, shape: Shape, oddities: Oddities) -> tuple[Domain, Domain, np.ndarray]:
        accepted = self.domains.known(shape, self.references)
        widest = self.domains.widest(shape.names, shape.form).features
        features = tuple(widest[f] if f in oddities.fractions else x for f, x in enumerate(accepted.features))
        accepted = replace(accepted, features=features)
        for f, level in oddities.levels:
            accepted = self.domains.with_levels(accepted, f, [level])
        domain = accepted if self.theory is None else self.theory.restrict(accepted)
        if self.references is None:
            return accepted, domain, np.empty((0, len(domain.features)))
        points = expect_admitted(domain, self.references.table, self.references.index, "Reference", accepted)
        return accepted, domain, points

    def stage(self, shape: Shape, oddities: Oddities | None = None) -> tuple[Stage, Domain, frozenset]:
        """Also gives the domain before the theory, and the features that may be missing in any row."""
        oddities = oddities or Oddities()

        def build() -> tuple[Stage, Domain, frozenset]:
            accepted, domain, points = self._reference_points(shape, oddities)
            missing = frozenset(domain.features[f].name for f in np.flatnonzero(np.isnan(points).any(axis=0)))
            missing |= domain.missing.intersection(() if self.theory is None else self.theory.missing)
            model = self.builder.build(domain if oddities.missing else replace(domain, missing=missing))
            check_fidelity(model, points)
            return Stage(model, self.method, points, self.classes), accepted, missing

        return self.domains.remember(("stage", shape, oddities), build)

    def groups(self, rows: Rows, shape: Shape) -> list[Group]:
        """Sort rows by the domain that they need, and refuse any that the model or the theory rejects."""
        table, known = rows.table, self.domains.known(shape, self.references)
        points, usual = known.encode(table), self.stage(shape)[2]
        odd = ~known.fits(points)
        new_gaps = (np.isnan(points) & [feature.name not in usual for feature in known.features]).any(axis=1)
        keys = {Oddities(): np.flatnonzero(~odd.any(axis=1) & ~new_gaps).tolist()}
        for row in np.flatnonzero(odd.any(axis=1) | new_gaps).tolist():
            strange = [f for f in np.flatnonzero(odd[row]).tolist() if not np.isnan(points[row, f])]
            fractions = tuple(f for f in strange if isinstance(known.features[f], Number))
            levels = tuple((f, x) for f in strange if f not in fractions for x in levels_at(table, known, f, [row]))
            keys.setdefault(Oddities(fractions, levels, bool(new_gaps[row])), []).append(row)
        groups = []
        for oddities, positions in keys.items():
            if positions:
                stage, accepted, missing = self.stage(shape, oddities)
                index = [rows.index[i] for i in positions] if len(positions) < len(table) else rows.index
                points = expect_admitted(stage.domain, table.take(positions), index, "Row", accepted)
                groups.append(Group(stage, np.array(positions), points, missing))
        return groups

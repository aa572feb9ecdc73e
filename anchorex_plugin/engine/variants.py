"""Which domain a row is explained in. It depends on the explainer and on that row, never on the rest of a batch."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from anchorex_plugin.engine.admission import expect_admitted
from anchorex_plugin.engine.stage import Stage
from anchorex_plugin.ir.builder import Builder
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.features import UNKNOWN, Category, Number
from anchorex_plugin.ir.fidelity import check_fidelity
from anchorex_plugin.ir.floats import EXACT_INTEGERS
from anchorex_plugin.ir.probing import accepts_levels, widest_domain, with_level
from anchorex_plugin.ir.table import Form, Level, Table
from anchorex_plugin.reading import Rows, column_names, find_columns, plain, read_rows
from anchorex_plugin.results.rule import References

if TYPE_CHECKING:
    from anchorex_plugin.ir.theory import Theory

_MOST_REMEMBERED = 48
_building = threading.RLock()


class Shape(NamedTuple):
    """What a container says about its columns."""

    names: tuple[Hashable, ...] | None
    form: Form = Form()
    kinds: tuple[tuple[int, str], ...] = ()
    categories: tuple[tuple[int, tuple[Level, ...]], ...] = ()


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
        self._remembered: OrderedDict[Hashable, Any] = OrderedDict()
        self.references: References | None = None
        self.names, self.shape = self._declared_names(names), Shape(None)
        self.classes = np.empty(0, np.intp)
        if references is None:
            if labels is not None:
                raise InputError("There are labels, but no references for them.")
            self.shape = Shape(self.names or self.source.names)
            if theory is None or self.shape.names:
                self.stage(self.shape)
            return
        rows, self.shape = self.read(references)
        self.names = self.shape.names
        self.references = References(rows.table, np.empty(0, object), rows.index)
        self._reference_classes(labels)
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

    def _reference_classes(self, labels: Any) -> None:
        assert self.references is not None
        table, classes = self.references.table, self.source.classes
        if labels is None:
            self._reference_points(self.shape, Oddities())
            given = np.ravel(self.source.predict(table)).tolist() if len(table) else []
        else:
            array = np.asarray(labels, object)
            if array.shape not in ((len(table),), (len(table), 1)):
                raise InputError(f"There are {len(table)} references, but the labels have shape {array.shape}.")
            given = array.ravel().tolist()
        position = {label: i for i, label in enumerate(classes)}
        if strangers := [plain(label) for label in dict.fromkeys(given) if label not in position]:
            raise InputError(f"The model does not know the labels {strangers[:5]}. Its classes are {list(classes)}.")
        self.classes = np.array([position[label] for label in given], np.intp)
        self.references = replace(self.references, labels=np.array(classes, object)[self.classes])

    def remember(self, key: Hashable, build: Callable[[], Any]) -> Any:
        with _building:
            if key not in self._remembered:
                self._remembered[key] = build()
            self._remembered.move_to_end(key)
            if len(self._remembered) > _MOST_REMEMBERED:
                self._remembered.popitem(last=False)
            return self._remembered[key]

    def widest(self, names: tuple[Hashable, ...] | None, form: Form) -> Domain:
        return self.remember(("widest", names, form), lambda: widest_domain(self.source, names, form))

    def read(self, data: Any) -> tuple[Rows, Shape]:
        """Column types come from the references if there are any, and otherwise from these rows."""
        names, given = self.names or self.source.names, column_names(data)
        if self.references is None and self.names is None and given is not None:
            spelled = zip(names, find_columns(names, given), strict=True) if names else None
            names = given if spelled is None else tuple(name if j is None else given[j] for name, j in spelled)
            if len(names) != len(self.source.inputs):
                raise InputError(f"The model takes {len(self.source.inputs)} columns, but the rows have {len(names)}.")
        elif names is None and given is not None and len(set(given)) == len(given) == len(self.source.inputs):
            names = given
        shape = self.shape._replace(names=names, form=Form())
        rows = read_rows(data, self._typed(shape))
        if self.references is None:
            numeric = self._typed(shape).numeric_columns
            categories = tuple(item for item in rows.categories.items() if item[0] in numeric)
            shape = shape._replace(kinds=tuple(rows.kinds.items()), categories=categories)
            rows = read_rows(data, self._typed(shape)) if categories else rows
        return rows, shape._replace(form=rows.table.form if self.source.quirks.form_matters else Form())

    def _typed(self, shape: Shape) -> Domain:
        def build() -> Domain:
            domain, kinds, categories = self.widest(shape.names, shape.form), dict(shape.kinds), dict(shape.categories)
            features = list(domain.features)
            for i, feature in enumerate(features):
                if self.source.inputs[feature.columns[0]].kind == "bool":
                    continue
                if isinstance(feature, Number) and feature.column in categories:
                    features[i] = Category(feature.name, feature.column, _as_numbers(categories[feature.column]))
                elif isinstance(feature, Number) and feature.column in kinds and feature.kind != "bool":
                    low, high = (0.0, 1.0) if kinds[feature.column] == "bool" else (-EXACT_INTEGERS, EXACT_INTEGERS)
                    ends = {
                        "low": max(low, float(np.ceil(feature.low))),
                        "high": min(high, float(np.floor(feature.high))),
                    }
                    features[i] = replace(feature, kind=kinds[feature.column], **ends)  # type: ignore[arg-type]
            return replace(domain, features=tuple(features))

        return self.remember(("typed", shape), build)

    def _known(self, shape: Shape) -> Domain:
        """The typed domain with the references' levels."""

        def build() -> Domain:
            domain = self._typed(shape)
            if self.references is not None:
                table = self.references.table
                for f in np.flatnonzero(_unknown(domain, domain.encode(table)).any(axis=0)):
                    domain = self._with_levels(domain, f, _levels_at(table, domain, f, slice(None)))
            return domain

        return self.remember(("known", shape), build)

    def _with_levels(self, domain: Domain, f: int, levels: Sequence[Level]) -> Domain:
        """Add the levels that the model takes. The others are reported when their row is admitted."""
        levels = [level for level in levels if level is not pd.NA]
        if not accepts_levels(self.source, domain, f, levels):
            taken = takewhile(lambda level: accepts_levels(self.source, domain, f, [level]), levels)
            levels = list(taken)
        return with_level(domain, f, *levels)

    def _reference_points(self, shape: Shape, oddities: Oddities) -> tuple[Domain, Domain, np.ndarray]:
        accepted = self._known(shape)
        widest = self.widest(shape.names, shape.form).features
        features = tuple(widest[f] if f in oddities.fractions else x for f, x in enumerate(accepted.features))
        accepted = replace(accepted, features=features)
        for f, level in oddities.levels:
            accepted = self._with_levels(accepted, f, [level])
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

        return self.remember(("stage", shape, oddities), build)

    def groups(self, rows: Rows, shape: Shape) -> list[Group]:
        """Sort rows by the domain that they need, and refuse any that the model or the theory rejects."""
        table, known = rows.table, self._known(shape)
        points, usual = known.encode(table), self.stage(shape)[2]
        odd = ~known.fits(points)
        new_gaps = (np.isnan(points) & [feature.name not in usual for feature in known.features]).any(axis=1)
        keys = {Oddities(): np.flatnonzero(~odd.any(axis=1) & ~new_gaps).tolist()}
        for row in np.flatnonzero(odd.any(axis=1) | new_gaps).tolist():
            strange = [f for f in np.flatnonzero(odd[row]).tolist() if not np.isnan(points[row, f])]
            fractions = tuple(f for f in strange if isinstance(known.features[f], Number))
            levels = tuple((f, x) for f in strange if f not in fractions for x in _levels_at(table, known, f, [row]))
            keys.setdefault(Oddities(fractions, levels, bool(new_gaps[row])), []).append(row)
        groups = []
        for oddities, positions in keys.items():
            if positions:
                stage, accepted, missing = self.stage(shape, oddities)
                index = [rows.index[i] for i in positions] if len(positions) < len(table) else rows.index
                points = expect_admitted(stage.domain, table.take(positions), index, "Row", accepted)
                groups.append(Group(stage, np.array(positions), points, missing))
        return groups


def _unknown(domain: Domain, points: np.ndarray) -> np.ndarray:
    return (points == UNKNOWN) & [isinstance(feature, Category) for feature in domain.features]


def _levels_at(table: Table, domain: Domain, f: int, rows: Any) -> list[Level]:
    """The levels that some rows hold in a category and the domain lacks."""
    feature = domain.features[f]
    assert isinstance(feature, Category)
    codes, values = table.coded[feature.column]
    known, held = set(feature.levels), (values[code] for code in pd.unique(codes[rows]))
    return [value for value in held if not feature.is_missing(value) and value not in known]


def _as_numbers(levels: tuple[Level, ...]) -> tuple[Level, ...]:
    return tuple(level for level in levels if isinstance(level, int | float) and np.isfinite(level))

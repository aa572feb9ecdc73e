"""Conditions, domains and tables in the saved schema, and back. Whatever comes back is consistent."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import fields
from typing import Any, TypeVar

import numpy as np

from anchorex_plugin.export import document as saved
from anchorex_plugin.export.codec import decode, encode
from anchorex_plugin.ir.conditions import Clause, Condition, Interval, Levels
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.features import Category, Number, OneHot
from anchorex_plugin.ir.table import Coded, InputFormat, Quirks, Table

T = TypeVar("T")

_DTYPES = {np.dtype(code).name for code in np.typecodes["AllInteger"] + np.typecodes["Float"] + "?O"}
_SAVED_AS: dict[type, type] = {
    Interval: saved.Interval,
    Levels: saved.Levels,
    Number: saved.Number,
    Category: saved.Category,
    OneHot: saved.OneHot,
}
_LOADED_AS = {entry: live for live, entry in _SAVED_AS.items()}


def to_entry(live: Any, schema: type[T], **others: Any) -> T:
    """An entry of the schema. Its fields come from the members of the same name, unless they are given."""
    return schema(
        **{name: getattr(live, name) for name in vars(schema)["__match_args__"] if name not in others}, **others
    )


def from_entry(entry: Any, live: type[T], **others: Any) -> T:
    """Undo `to_entry`."""
    wanted = {field.name for field in fields(live)}  # type: ignore[arg-type]
    return live(**{name: value for name, value in vars(entry).items() if name in wanted} | others)


def expect(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def within(positions: Any, n: int, first: int = 0) -> bool:
    return not len(positions) or bool(first <= np.min(positions) and np.max(positions) < n)


def distinct(items: Iterable[Any]) -> bool:
    values = list(items)
    return len(set(values)) == len(values)


def save_parts(parts: Iterable[Any]) -> tuple[Any, ...]:
    """Conditions or features."""
    return tuple(to_entry(part, _SAVED_AS[type(part)]) for part in parts)


def _load_parts(entries: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(from_entry(entry, _LOADED_AS[type(entry)]) for entry in entries)


def load_conditions(entries: Iterable[Any], domain: Domain) -> tuple[Condition, ...]:
    conditions = _load_parts(entries)
    for condition in conditions:
        expect(condition.feature in domain.position, f"{condition.feature!r} is not a feature")
        feature = domain[condition.feature]
        if isinstance(condition, Interval):
            fits = isinstance(feature, Number) and not np.isnan([condition.low, condition.high]).any()
        else:
            fits = not isinstance(feature, Number) and set(condition.levels) <= set(feature.levels)
        expect(fits, f"a condition does not fit the feature {feature.name!r}")
    return conditions


def save_domain(domain: Domain) -> saved.Domain:
    usual = vars(Quirks())
    traits = {name: value for name, value in vars(domain.quirks).items() if value != usual[name]}
    return to_entry(
        domain,
        saved.Domain,
        features=save_parts(domain.features),
        clauses=tuple(saved.Clause(save_parts(clause.conditions), clause.text) for clause in domain.clauses),
        input={name: encode(value, saved.INPUT_TRAITS[name]) for name, value in traits.items()},
        form=to_entry(domain.form, saved.Form),
    )


def load_domain(entry: saved.Domain, table: Table) -> Domain:
    width, features = len(table.names), _load_parts(entry.features)
    quirks = Quirks(**{name: decode(value, saved.INPUT_TRAITS[name], name) for name, value in entry.input.items()})
    columns = [j for feature in features for j in feature.columns]
    expect(width and distinct(table.names) and distinct(f.name for f in features), "a name appears twice")
    expect(distinct(columns), "two features share a column")
    expect(within([*columns, *(quirks.category_typed or ())], width), "a column is out of range")
    expect(entry.missing <= {feature.name for feature in features}, "an unknown feature may be missing")
    for feature in features:
        sound = feature.low <= feature.high if isinstance(feature, Number) else distinct(feature.levels)
        if isinstance(feature, OneHot):
            sound = sound and bool(feature.columns) and len(feature.levels) - len(feature.columns) in (0, 1)
        stored_aright = isinstance(feature, OneHot) or (feature.column in table.coded) == isinstance(feature, Category)
        expect(sound and stored_aright, f"the feature {feature.name!r} is malformed")
    bare = Domain(table.names, features)
    clauses = tuple(Clause(load_conditions(clause.conditions, bare), clause.text) for clause in entry.clauses)
    return Domain(table.names, features, entry.missing, clauses, entry.named, quirks, _load_form(entry.form, width))


def _load_form(entry: saved.Form, width: int) -> InputFormat:
    expect(entry.dtypes is None or (len(entry.dtypes) == width and set(entry.dtypes) <= _DTYPES), "bad column dtypes")
    return from_entry(entry, InputFormat)


def save_columns(table: Table, wanted: Collection[Hashable]) -> tuple[Any, ...]:
    """Only the wanted columns have values, and only those that occur in these rows."""

    def save(j: int, name: Hashable) -> Any:
        if name not in wanted:
            return saved.Ignored(name)
        if j not in table.coded:
            return saved.Numbers(name, table.numbers[:, j])
        used, codes = np.unique(table.coded[j].codes, return_inverse=True)
        return saved.Coded(name, tuple(table.coded[j].values[code] for code in used), codes)

    return tuple(save(j, name) for j, name in enumerate(table.names))


def load_table(columns: Sequence[Any], n_rows: int, form: saved.Form) -> Table:
    numbers, coded = np.full((n_rows, len(columns)), np.nan, order="F"), {}
    for j, column in enumerate(columns):
        if isinstance(column, saved.Numbers):
            expect(len(column.values) == n_rows, "the index and a column differ in length")
            numbers[:, j] = column.values
        elif isinstance(column, saved.Coded):
            expect(len(column.codes) == n_rows and within(column.codes, len(column.values)), "a column has bad codes")
            coded[j] = Coded(column.codes.astype(np.intp), column.values)
    return Table(tuple(column.name for column in columns), numbers, coded, _load_form(form, len(columns)))

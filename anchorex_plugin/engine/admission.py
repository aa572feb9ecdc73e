"""Rows as points of a domain, and errors for those that lie outside it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np

from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import InputError, TheoryError
from anchorex_plugin.ir.features import Category, Number, OneHot
from anchorex_plugin.ir.table import Table


def as_points(domain: Domain, table: Table) -> np.ndarray:
    """A table of nothing but numbers needs no copy."""
    is_plain = sum(isinstance(feature, Number) for feature in domain.features) == len(domain.names)
    return table.numbers if is_plain else domain.encode(table)


def expect_admitted(domain: Domain, table: Table, index: Sequence[Hashable], noun: str, accepted: Domain) -> np.ndarray:
    """The rows as points. `accepted` is the domain before the user's theory narrowed it."""
    points = as_points(domain, table)
    if domain.admits(points).all():
        return points
    index = list(index)  # which gives plain numbers where an index would give numpy's
    for checked, error in (accepted, InputError), (domain, TheoryError):
        values = checked.encode(table)
        for row, f in np.argwhere(~checked.fits(values))[:1]:
            raise error(f"{noun} {index[row]!r} {_fault(checked, table, row, f, error is TheoryError)}.")
    broken = [domain.count_true(clause.conditions, points) == 0 for clause in domain.clauses]
    row, clause = np.argwhere(np.transpose(broken))[0]
    raise TheoryError(f"{noun} {index[row]!r} breaks the theory's constraint: {domain.clauses[clause].text}.")


def _fault(domain: Domain, table: Table, row: int, f: int, by_theory: bool) -> str:
    feature, record = domain.features[f], table.record(row)
    if isinstance(feature, OneHot):
        values = {domain.names[j]: record[table.names[j]] for j in feature.columns}
        ones = {name: value for name, value in values.items() if value not in {0}}
        return f"breaks the theory's one-hot group {feature.name!r}: its columns other than 0 are {ones}"
    value = record[table.names[feature.column]]
    subject = (
        f"has {value!r} in {feature.name!r}" if isinstance(feature, Category) else f"has {value} in {feature.name!r}"
    )
    if value != value if not isinstance(feature, Category) else feature.is_missing(value):
        advice = "Leave such rows out, or use ReasonExplainer"
        refusal = "theory rejects" if by_theory else f"model rejects or fills in from other columns. {advice}"
        return f"has a missing value in {feature.name!r}, which the {refusal}"
    if isinstance(feature, Category):
        return f"{subject}, a level that the model does not know and cannot take"
    if feature.low <= value <= feature.high:
        return f"{subject}, which the {'theory' if by_theory else 'model'} takes to hold integers"
    if by_theory:
        return f"{subject}, outside the theory's range from {feature.low:g} to {feature.high:g}"
    size = "an infinite value" if np.isinf(value) else f"outside {feature.low:g} to {feature.high:g}"
    return f"{subject}, {size}, which the model rejects"

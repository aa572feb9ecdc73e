"""What a user knows about rows beyond the model."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from anchorex_plugin.ir.conditions import Clause
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import TheoryError
from anchorex_plugin.ir.features import Category, Feature, Number, OneHot
from anchorex_plugin.ir.floats import EXACT_INTEGERS
from anchorex_plugin.ir.table import Level
from anchorex_plugin.reading import read_range
from anchorex_plugin.theory.clauses import contradiction, expect_few, find_feature, holds_text, to_clauses
from anchorex_plugin.theory.statements import Statement, as_statement, feature

__all__ = ["Theory", "feature"]


class Theory:
    """Constraints that every real row meets. Rules are proven for such rows, and cover no others.

    `ranges` gives closed ranges, with None for an open end. `integers` hold whole numbers. `missing` may be missing
    in any row. `one_hot` maps a category's name to its columns of 0 and 1, or lists prefixes as `pandas.get_dummies`
    writes them. `drop_first` lets every group be all zeros, or maps some groups to the level that this stands for.
    `clauses` are statements such as `(feature("age") < 18).implies(feature("marital") != "married")`.
    """

    def __init__(
        self,
        *,
        ranges: Mapping[Hashable, tuple[float | None, float | None]] | None = None,
        integers: Iterable[Hashable] = (),
        missing: Iterable[Hashable] = (),
        one_hot: Mapping[Hashable, Iterable[Hashable]] | Iterable[str] = (),
        drop_first: bool | Mapping[Hashable, Level] = False,
        clauses: Iterable[Statement] | Statement = (),
    ) -> None:
        self.ranges = {name: _closed_range(name, ends) for name, ends in dict(ranges or {}).items()}
        self.integers, self.missing = _listed(integers), _listed(missing)
        self.one_hot: dict[Hashable, tuple[Hashable, ...] | None] = dict.fromkeys(_listed(one_hot))
        if isinstance(one_hot, Mapping):
            self.one_hot = {name: _listed(columns) for name, columns in one_hot.items()}
        self.drop_first = dict.fromkeys(self.one_hot, "(other)") if drop_first is True else dict(drop_first or {})
        if strangers := [name for name in self.drop_first if name not in self.one_hot]:
            raise TheoryError(f"drop_first mentions {strangers[0]!r}, which is not among the one-hot groups.")
        self.clauses = tuple(map(as_statement, _listed(clauses)))

    def __repr__(self) -> str:
        return f"Theory({', '.join(f'{part}={value!r}' for part, value in vars(self).items() if value)})"

    @property
    def names(self) -> tuple[Hashable, ...]:
        """The columns and one-hot groups that it mentions."""
        members = (column for columns in self.one_hot.values() for column in columns or ())
        stated = (name for statement in self.clauses for name, *_ in statement.comparisons())
        return tuple(dict.fromkeys([*self.ranges, *self.integers, *self.missing, *self.one_hot, *members, *stated]))

    def values_named(self, name: Hashable) -> list[Level]:
        """What its statements compare a feature with."""
        stated = (comparison for statement in self.clauses for comparison in statement.comparisons())
        return list(dict.fromkeys(value for subject, *values in stated if subject == name for value in values))

    def coded(self, domain: Domain) -> set[Hashable]:
        """The categories of numeric codes that it speaks of. Unlike text, it can tell unseen codes apart."""
        stated = {*self.names, *domain.position.keys() - self._with_groups(domain).position.keys()}
        return {x.name for x in domain.features if isinstance(x, Category) and not holds_text(x.levels)} & stated

    def lacking_codes(self, domain: Domain) -> list[tuple[Hashable, Level]]:
        """A model lists only the codes that it splits on. If no row of those meets the theory, others that might."""
        lacking = []
        for name in sorted(self.coded(domain), key=domain.position.__getitem__):
            values: list[Any] = [*self.values_named(name), *self.ranges.get(name, ())]
            numbers = [x for x in values if not isinstance(x, str) and np.isfinite(x)]
            codes = (int(x) + step for x in numbers for step in (0, 1, -1))
            lacking += [(name, code) for code in codes if code not in domain[name].levels]  # type: ignore[union-attr]
        with suppress(TheoryError):
            if not lacking or self.restrict(domain):
                return []
        return list(dict.fromkeys(lacking))

    def restrict(self, domain: Domain) -> Domain:
        """The part of a domain in which the theory holds."""
        unread = set(domain.names) - domain.position.keys()
        domain = self._with_groups(domain)
        features, statements = list(domain.features), list(self.clauses)
        for name in dict.fromkeys([*self.integers, *self.ranges]):
            if name in unread:
                continue
            if isinstance(subject := find_feature(domain, name), Number):
                features[domain.position[name]] = self._narrow(subject)
            elif name in self.ranges:
                low, high = self.ranges[name]
                statements += [~(feature(name) < low)] if low > -np.inf else []
                statements += [~(feature(name) > high)] if high < np.inf else []
        for name in self.missing:
            if name not in unread and find_feature(domain, name).name not in domain.missing:
                raise TheoryError(f"The theory lets {name!r} be missing, which the model or a one-hot group rules out.")
        clauses = list(domain.clauses)
        for statement in statements:
            clauses += [Clause(conditions, statement.text) for conditions in to_clauses(statement, domain)]
            expect_few(len(clauses))
        domain = replace(domain, features=tuple(features), clauses=tuple(clauses))
        if clash := contradiction(domain):
            raise TheoryError(f"The theory is contradictory: no row meets {'; '.join(clash)}.")
        return domain

    def _narrow(self, number: Number) -> Number:
        low, high = self.ranges.get(number.name, (-np.inf, np.inf))
        kind = "integer" if number.kind == "real" and number.name in self.integers else number.kind
        least, most = max(low, number.low), min(high, number.high)
        if kind != "real":
            least, most = max(float(np.ceil(least)), -EXACT_INTEGERS), min(float(np.floor(most)), EXACT_INTEGERS)
        if least > most:
            raise TheoryError(
                f"The theory is contradictory: {number.name!r} can take no {kind} value from {low:g} to {high:g}."
            )
        return replace(number, kind=kind, low=least + 0.0, high=most + 0.0, declared=number.name in self.ranges)

    def _with_groups(self, domain: Domain) -> Domain:
        owner: dict[Hashable, Feature] = {}
        for name, listed in self.one_hot.items():
            members = [find_feature(domain, column) for column in listed or self._prefixed(domain, name)]
            levels: list[Level] = [str(member.name).removeprefix(f"{name}_") for member in members]
            levels += [self.drop_first[name]] if name in self.drop_first else []
            if name in domain.names:
                raise TheoryError(f"The one-hot group {name!r} has the name of a column. Give it another.")
            if not members or len(set(levels)) < max(2, len(levels)):
                raise TheoryError(f"The one-hot group {name!r} needs two or more distinct levels, but has {levels}.")
            group = OneHot(name, tuple(member.columns[0] for member in members), tuple(levels))
            for member in members:
                if not isinstance(member, Number) and not {0, 1} <= set(member.levels):
                    raise TheoryError(f"{member.name!r} cannot be one-hot: its levels are {list(member.levels[:20])}.")
                if owner.setdefault(member.name, group) is not group:
                    raise TheoryError(f"The column {member.name!r} is in two one-hot groups.")
        features = {(new := owner.get(old.name, old)).name: new for old in domain.features}
        return replace(domain, features=tuple(features.values()), missing=domain.missing.difference(owner))

    def _prefixed(self, domain: Domain, prefix: Hashable) -> list[Hashable]:
        longer = tuple(f"{other}_" for other in self.one_hot if str(other).startswith(f"{prefix}_"))
        found = [f for f in domain.features if str(f.name).startswith(f"{prefix}_")]
        found = [f for f in found if not str(f.name).startswith(longer)]
        # Beside bool dummies, a column of another type, such as education_num, only shares their prefix.
        return [f.name for f in [f for f in found if isinstance(f, Number) and f.kind == "bool"] or found]


def _listed(items: Any) -> tuple[Any, ...]:
    return (items,) if isinstance(items, str) or not isinstance(items, Iterable) else tuple(items)


def _closed_range(name: Hashable, ends: Any) -> tuple[float, float]:
    span = read_range(name, ends, TheoryError)
    if span.low > span.high:
        raise TheoryError(
            f"The theory is contradictory: the range of {name!r} runs from {span.low:g} down to {span.high:g}."
        )
    return span.low, span.high

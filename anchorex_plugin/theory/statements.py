"""Statements about features, as users write them in a theory, and their translation into clauses.

As in pandas, a comparison with a missing value is false, and `!=` and `~` are exact opposites of what they negate.
"""

from __future__ import annotations

import operator
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from itertools import pairwise, product
from math import isfinite, prod
from typing import Any

import numpy as np

from anchorex_plugin.ir.conditions import Condition, Interval, Levels
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import TheoryError
from anchorex_plugin.ir.features import Feature, Number, OneHot
from anchorex_plugin.ir.floats import above, below

MAX_CLAUSES = 4000
"""The kernels add a penalty per broken clause to an int64, which has room for this many."""

Clauses = list[tuple[Condition, ...]]
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}


@dataclass(frozen=True, repr=False)
class Statement:
    """Something that is true or false of a row. Combine statements with `&`, `|`, `~` and `implies`."""

    text: str
    operation: str
    """"and", "or" or "not" over statements; or "in", "missing" or an order, over a name and then values."""
    operands: tuple[Any, ...]

    def __repr__(self) -> str:
        return self.text

    def __bool__(self) -> bool:
        raise TheoryError(f"`{self}` has no truth value. Write &, | and ~ between bracketed comparisons, or between().")

    def __and__(self, other: Statement) -> Statement:
        return self._join("and", other)

    def __or__(self, other: Statement) -> Statement:
        return self._join("or", other)

    def __invert__(self) -> Statement:
        return Statement(f"not ({self})", "not", (self,))

    def implies(self, other: Statement) -> Statement:
        """Where this holds, so does `other`."""
        return Statement(f"{self._bracketed()} implies {as_statement(other)._bracketed()}", "or", (~self, other))

    def _join(self, word: str, other: Statement) -> Statement:
        # Chains are kept flat, so that a long one needs no deep recursion.
        sides = [(s, s.operation == word and " implies " not in s.text) for s in (self, as_statement(other))]
        text = f" {word} ".join(side.text if flat else side._bracketed() for side, flat in sides)
        return Statement(
            text, word, tuple(part for side, flat in sides for part in (side.operands if flat else [side]))
        )

    def _bracketed(self) -> str:
        return f"({self})" if self.operation in ("and", "or") else self.text

    @property
    def names(self) -> set[Hashable]:
        """The features that it mentions."""
        if self.operation in ("and", "or", "not"):
            return {name for operand in self.operands for name in operand.names}
        return {self.operands[0]}

    def clauses(self, domain: Domain, negated: bool = False) -> Clauses:
        """The statement, or its negation, in conjunctive normal form."""
        if self.operation == "not":
            return self.operands[0].clauses(domain, not negated)
        if self.operation not in ("and", "or"):
            name, *values = self.operands
            subject = find_feature(domain, name)
            if isinstance(subject, Number):
                return _number_clauses(name, self.operation, values, negated)
            return [(_level_condition(domain, subject, name, self.operation, values, negated),)]
        parts = [operand.clauses(domain, negated) for operand in self.operands]
        if (self.operation == "and") != negated:
            return [clause for part in parts for clause in part]
        expect_few(prod(map(len, parts)))
        return [tuple(dict.fromkeys(c for clause in choice for c in clause)) for choice in product(*parts)]


class feature:
    """A column or a one-hot group, to compare with a value: `feature("age") < 18`."""

    def __init__(self, name: Hashable) -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"feature({self.name!r})"

    def __lt__(self, value: float) -> Statement:
        return self._compare("<", "<", value)

    def __le__(self, value: float) -> Statement:
        return self._compare("<=", "<=", value)

    def __gt__(self, value: float) -> Statement:
        return self._compare(">", ">", value)

    def __ge__(self, value: float) -> Statement:
        return self._compare(">=", ">=", value)

    def __eq__(self, value: object) -> Statement:  # type: ignore[override]
        return self._compare("==", "in", value)

    def __ne__(self, value: object) -> Statement:  # type: ignore[override]
        return Statement(f"{self.name} != {_constant(value)!r}", "not", (self == value,))

    def isin(self, values: Iterable[Hashable]) -> Statement:
        """The value is one of these."""
        listed = [] if isinstance(values, str) else [_constant(value) for value in values]
        if not listed:
            raise TheoryError(f"isin takes a collection of one value or more, not {values!r}.")
        return Statement(f"{self.name} in {listed}", "in", (self.name, *listed))

    def between(self, low: float, high: float) -> Statement:
        """The value lies in this range, ends included."""
        return Statement(f"{low} <= {self.name} <= {high}", "and", (self >= low, self <= high))

    def is_missing(self) -> Statement:
        return Statement(f"{self.name} is missing", "missing", (self.name,))

    def _compare(self, sign: str, operation: str, value: Any) -> Statement:
        value = _constant(value)
        return Statement(f"{self.name} {sign} {value!r}", operation, (self.name, value))


def as_statement(value: Any) -> Statement:
    if not isinstance(value, Statement):
        raise TheoryError(f"Expected a comparison, such as feature('age') < 18, not {value!r}.")
    return value


def expect_few(n_clauses: int) -> None:
    if n_clauses > MAX_CLAUSES:
        raise TheoryError(f"The theory comes to {n_clauses:,} clauses or more; the limit is {MAX_CLAUSES:,}.")


def find_feature(domain: Domain, name: Hashable) -> Feature:
    """The feature with this name, or the one-hot group that holds this column."""
    if name in domain.position:
        return domain[name]
    if name not in domain.names:
        known = ", ".join(map(repr, domain.names[:20])) + ", ..." * (len(domain.names) > 20)
        raise TheoryError(f"The theory mentions {name!r}, which is not among the columns: {known}.")
    for group in domain.features:
        if domain.names.index(name) in group.columns:
            return group
    raise TheoryError(f"The theory mentions {name!r}, which the model never reads.")


def _constant(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if not (isinstance(value, str) or (isinstance(value, int | float) and isfinite(value))):
        raise TheoryError(f"Compare a feature with a finite number or a level, or use is_missing(); not {value!r}.")
    return value


def _number_clauses(name: Hashable, operation: str, values: list[Any], negated: bool) -> Clauses:
    if text := [value for value in values if isinstance(value, str)]:
        raise TheoryError(f"The theory compares {name!r}, which holds numbers, with {text[0]!r}.")

    def bound(sign: str, value: float) -> Interval:
        end = float({"<": below, ">": above}.get(sign, float)(value))  # type: ignore[operator]
        return Interval(name, -np.inf, end, negated) if "<" in sign else Interval(name, end, np.inf, negated)

    if operation == "missing":
        return [(Interval(name) if negated else Interval(name, np.inf, -np.inf, True),)]
    if operation in _ORDERS:
        return [(bound(_OPPOSITES[operation] if negated else operation, values[0]),)]
    values = sorted(set(values))
    if negated:
        return [(bound("<", value), bound(">", value)) for value in values]
    gaps = [(bound("<=", lower), bound(">=", upper)) for lower, upper in pairwise(values)]
    return [(bound(">=", values[0]),), *gaps, (bound("<=", values[-1]),)]


def _level_condition(
    domain: Domain, subject: Any, name: Hashable, operation: str, values: list[Any], negated: bool
) -> Levels:
    held = subject.levels
    if isinstance(subject, OneHot) and name != subject.name:
        held = [int(i == subject.columns.index(domain.names.index(name))) for i in range(len(held))]
    # A model lists only the numeric codes that it splits on, so only text can be told to be misspelt.
    is_text = any(isinstance(level, str) for level in held)
    if operation in _ORDERS:
        if is_text or isinstance(values[0], str):
            raise TheoryError(f"The levels of {name!r} have no order. Use ==, != or isin.")
        passes = [level is not None and _ORDERS[operation](level, values[0]) for level in held]
    else:
        if strangers := [value for value in values if value not in held and (is_text or isinstance(value, str))]:
            raise TheoryError(f"{strangers[0]!r} is not a level of {name!r}, which has {list(held[:20])}.")
        passes = [level in values or (level is None and operation == "missing") for level in held]
    levels = tuple(level for level, passed in zip(subject.levels, passes, strict=True) if passed != negated)
    return Levels(subject.name, levels, (operation == "missing") != negated)

"""Statements about features, as users write them in a theory.

As in pandas, a comparison with a missing value is false, and `!=` and `~` are exact opposites of what they negate.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from math import isfinite
from typing import Any

import numpy as np

from anchorex_plugin.ir.errors import TheoryError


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

    def comparisons(self) -> Iterator[tuple[Any, ...]]:
        """Each one's feature, followed by the values that it is compared with."""
        if self.operation in ("and", "or", "not"):
            return (comparison for operand in self.operands for comparison in operand.comparisons())
        return iter([self.operands])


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


def _constant(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if not (isinstance(value, str) or (isinstance(value, int | float) and isfinite(value))):
        raise TheoryError(f"Compare a feature with a finite number or a level, or use is_missing(); not {value!r}.")
    return value

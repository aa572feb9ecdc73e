"""Predicates in standard SQL that are safe on SQLite, DuckDB and PostgreSQL."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from decimal import Decimal
from fractions import Fraction

from anchorex_plugin.export.predicate import Test, chain
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.floats import EXACT_INTEGERS, FLOAT32_LIMIT
from anchorex_plugin.ir.table import Level

_LARGEST_SHIFT = 62
"""A greater power of two is no 64-bit integer."""
_MARGINS = range(4, 9)
"""By how many floats a bound may move inward. An engine can misread the last bit or two of a long decimal."""
_LARGEST = 1e308
"""No spelling of infinity works on all engines."""


class Sql:
    """Nothing is negated, so a comparison with NULL can only make a row fail.

    A bound is cast to a double: otherwise DuckDB rounds it to a FLOAT column's type, and SQLite compares it with a TEXT
    column as text. There is always an upper bound, since NaN, and in SQLite any other text, is above every number.
    """

    AND = "\n AND "
    OR = " OR "

    def quote(self, names: Sequence[Hashable]) -> list[str]:
        seen: dict[bytes, Hashable] = {}
        for name in names:
            if (twin := seen.setdefault(str(name).encode(errors="surrogatepass").lower(), name)) != name:
                raise InputError(f"SQLite and DuckDB cannot tell the column {name!r} from {twin!r}. Rename one.")
        return [_quote(str(name), '"') for name in names]

    def between(self, column: str, low: float, high: float) -> str:
        first, last = -_at_most(-low), _at_most(high)
        if first > last:
            return "1 = 0"
        if low == -math.inf:
            return f"{column} <= {_double(_decimal(last))}"
        return f"{column} BETWEEN {_double(_decimal(first))} AND {_double(_decimal(last))}"

    def whole(self, column: str) -> str:
        return f"{column} = {_double(f'ROUND({column})')}"

    def among(self, column: str, levels: Sequence[Level]) -> str:
        if not set(levels) <= {0, 1}:
            return f"{column} IN ({', '.join(map(_literal, levels))})"
        # A quoted digit takes its column's type, Boolean or numeric. The cast is for SQLite's columns of no type.
        digits = ", ".join("'1'" if level else "'0'" for level in levels)
        return f"({column} IN ({digits}) OR CAST({column} AS TEXT) IN ({digits}))"

    def missing(self, column: str, numeric: bool = False) -> str:
        return f"({column} IS NULL OR {_double(column)} = 'NaN')" if numeric else f"{column} IS NULL"

    def gaps(self, column: str, wanted: set[str], known: set[str]) -> Test:
        # NULL stands for them all, so it passes only if they all do.
        return wanted == known and self.missing(column)

    def total(self, columns: Sequence[str]) -> str:
        return chain([f"CASE WHEN {self.among(column, (1,))} THEN 1 ELSE 0 END" for column in columns], " + ")

    def finish(self, test: Test, any_column: str) -> str:
        return test if isinstance(test, str) else f"1 = {test:d}"


def _quote(text: str, mark: str) -> str:
    if "\0" in text:
        raise InputError(f"{text!r} holds a NUL character, which SQL cannot spell.")
    return mark + text.replace(mark, mark * 2) + mark


def _literal(level: Level) -> str:
    if isinstance(level, str):
        return _quote(level, "'")
    if isinstance(level, int | float):
        # Even a FLOAT column holds a small integer exactly.
        return str(int(level)) if abs(level) <= 2**24 and level % 1 == 0 else _exactly(level)
    raise InputError(f"The level {level!r} is neither text nor a number, so it has no spelling in SQL.")


def _double(expression: str) -> str:
    return f"CAST({expression} AS DOUBLE PRECISION)"


def _decimal(value: float) -> str:
    return repr(float(value) + 0.0).removesuffix(".0").replace("e+", "e")


def _reads_exactly(value: float) -> bool:
    """Whether every engine reads the shortest decimal as this float: it takes one division, and no close rounding."""
    if abs(value) > EXACT_INTEGERS:
        return False
    decimal = Decimal(_decimal(value))
    _, digits, exponent = decimal.as_tuple()
    error = abs(Fraction(decimal) - Fraction(value))
    return value % 1 == 0 or (len(digits) <= 15 and int(exponent) >= -22 and error < 0.49 * math.ulp(value))


def _at_most(bound: float) -> float:
    """A float whose decimal no engine reads as more than the bound, and as near to it as that allows."""
    if bound > _LARGEST:
        return _LARGEST
    if bound == FLOAT32_LIMIT:
        return 3.4028235e38
    if _reads_exactly(bound) or math.isinf(bound):
        return bound
    if abs(bound) < 1e-290:  # SQLite reads such numbers coarsely
        return 0.0 if bound > 0 else -1e-289
    return min((bound - n * math.ulp(bound) for n in _MARGINS), key=lambda value: len(repr(value)))


def _exactly(value: float) -> str:
    """A level, which no margin can stand in for. Scaling by a power of two is exact."""
    if isinstance(value, int) or _reads_exactly(value):
        return _double(_decimal(value)) if abs(value) <= EXACT_INTEGERS else str(value)
    if math.isinf(value):
        raise InputError("An infinite level has no spelling in SQL.")
    numerator, denominator = value.as_integer_ratio()
    power = denominator if denominator > 1 else numerator & -numerator
    whole_steps, rest = divmod(power.bit_length() - 1, _LARGEST_SHIFT)
    factors = [str(2**shift) for shift in [_LARGEST_SHIFT] * whole_steps + [rest] if shift]
    mantissa, operator = (numerator, " / ") if denominator > 1 else (numerator // power, " * ")
    return f"/* {value!r} */ " + operator.join([_double(str(mantissa)), *factors])

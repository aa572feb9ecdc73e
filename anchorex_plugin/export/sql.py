"""Predicates in standard SQL."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from decimal import Decimal

from anchorex_plugin.export.predicate import Test, chain
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.table import Level

_LARGEST_SHIFT = 62
"""A greater power of two is no 64-bit integer."""


class Sql:
    """Nothing is negated, so a comparison with NULL can only make a row fail."""

    AND = "\n AND "
    OR = " OR "

    def quote(self, names: Sequence[Hashable]) -> list[str]:
        return [_quote(str(name), '"') for name in names]

    def between(self, column: str, low: float, high: float) -> str:
        if low == high:
            return f"{column} = {_number(low)}"
        if high == math.inf:
            # SQLite sorts text above every number, and reads the quoted name of an absent column as text.
            is_number = f"{column} = {column} + 0"
            return f"({column} >= {_number(low)} AND {is_number})" if low > -math.inf else is_number
        if low == -math.inf:
            return f"{column} <= {_number(high)}"
        return f"{column} BETWEEN {_number(low)} AND {_number(high)}"

    def whole(self, column: str) -> str:
        return f"{column} = ROUND({column})"

    def among(self, column: str, levels: Sequence[Level]) -> str:
        return f"{column} IN ({', '.join(map(_literal, levels))})"

    def missing(self, column: str) -> str:
        return f"{column} IS NULL"

    def gaps(self, column: str, wanted: set[str], known: set[str]) -> Test:
        # NULL stands for them all, so it passes only if they all do.
        return wanted == known and self.missing(column)

    def total(self, columns: Sequence[str]) -> str:
        return chain(columns, " + ")

    def finish(self, test: Test, any_column: str) -> str:
        return test if isinstance(test, str) else f"1 = {test:d}"


def _quote(text: str, mark: str) -> str:
    if "\0" in text:
        raise InputError(f"{text!r} holds a NUL character, which SQL cannot spell.")
    return mark + text.replace(mark, mark * 2) + mark


def _literal(level: Level) -> str:
    if isinstance(level, str):
        return _quote(level, "'")
    if isinstance(level, int):
        return f"{level:d}"
    if isinstance(level, float):
        return _number(level)
    raise InputError(f"The level {level!r} is neither text nor a number, so it has no spelling in SQL.")


def _number(value: float) -> str:
    """Exactly this float. SQLite can misread the last bit of a decimal, but scaling by a power of two is exact."""
    value = float(value)
    if math.isinf(value):
        return "9e999" if value > 0 else "-9e999"
    if value.is_integer() and abs(value) < 2**63:
        return str(int(value))
    if len(Decimal(value).as_tuple().digits) <= 15:
        return repr(value)
    numerator, denominator = value.as_integer_ratio()
    power = denominator if denominator > 1 else numerator & -numerator
    whole_steps, rest = divmod(power.bit_length() - 1, _LARGEST_SHIFT)
    factors = [str(2**shift) for shift in [_LARGEST_SHIFT] * whole_steps + [rest] if shift]
    mantissa, operator = (numerator, " / ") if denominator > 1 else (numerator // power, " * ")
    return f"/* {value!r} */ " + operator.join([f"CAST({mantissa} AS DOUBLE PRECISION)", *factors])

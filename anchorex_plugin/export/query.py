"""Predicates for `DataFrame.query`."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from functools import lru_cache
from keyword import iskeyword

import pandas as pd

from anchorex_plugin.export.predicate import Test, chain
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.table import Level

_MOST_NUMEXPR_OPERANDS = 30
_RENAME = "Use `covers` or `to_sql`, or give the column another name."


class Query:
    """Tests are method calls on float64 columns: with operators, pandas rounds a bound to a float32 column's type."""

    AND = " & "
    OR = " | "

    def quote(self, names: Sequence[Hashable]) -> list[str]:
        quoted = [_quote(name) for name in names]
        seen: dict[str, Hashable] = {}
        for name, text in zip(names, quoted, strict=True):
            if (twin := seen.setdefault(text.replace(" ", "_"), name)) != name:
                raise InputError(f"DataFrame.query cannot tell the column {name!r} from {twin!r}. {_RENAME}")
        return quoted

    def between(self, column: str, low: float, high: float) -> str:
        numbers = f"{column}.astype('float64')"
        if high == math.inf:
            return f"{numbers}.ge({_literal(low)})" if low > -math.inf else f"{numbers}.notna()"
        if low == -math.inf:
            return f"{numbers}.le({_literal(high)})"
        return f"{numbers}.between({_literal(low)}, {_literal(high)})"

    def whole(self, column: str) -> str:
        return f"{column}.astype('float64').mod(1).eq(0)"

    def among(self, column: str, levels: Sequence[Level]) -> str:
        # As objects, 1, 1.0 and True are one level whatever the column's dtype.
        values = column if all(isinstance(level, str) for level in levels) else f"{column}.astype('object')"
        return f"{values}.isin([{', '.join(map(_literal, levels))}])"

    def missing(self, column: str, numeric: bool = False) -> str:
        return f"{column}.isna()"

    def gaps(self, column: str, wanted: set[str], known: set[str]) -> Test:
        # A nullable numeric column's NA reaches the model as NaN. A query has no `if`, hence the list.
        na = f"['<NA>', 'nan'].pop('biuf'.count({column}.dtype.kind))"
        spelling = f"{column}.map('{{}}'.format, na_action=None).astype('object').replace('<NA>', {na})"
        return chain([self.missing(column), self.among(spelling, sorted(wanted))], self.AND)

    def total(self, columns: Sequence[str]) -> str:
        first, *rest = (f"{column}.astype('float64')" for column in columns)
        return f"{first}.add({chain(rest, ' + ')})" if rest else first

    def finish(self, test: Test, any_column: str) -> str:
        nothing = f"{any_column}.isna().isin([])"
        if not isinstance(test, str):
            return f"~{nothing}" if test else nothing
        # pandas keeps a method's arguments from numexpr, which takes only so many operands.
        n_operands = 1 + test.count(self.AND) + test.count(self.OR)
        return test if n_operands <= _MOST_NUMEXPR_OPERANDS else f"{nothing}.__or__({test})"


@lru_cache(maxsize=4096, typed=True)
def _quote(name: Hashable) -> str:
    """Which names pandas can read varies with its version, so ask it."""
    text = str(name)
    quoted = text if text.isidentifier() and not iskeyword(text) else f"`{text.replace('`', '``')}`"
    probe = f"{quoted}.astype('float64').notna()"
    try:
        readable = text.isprintable() and pd.DataFrame({name: [0]}).eval(probe, engine="python").all()
    except Exception:  # its parser fails with errors of many types
        readable = False
    if not readable:
        raise InputError(f"DataFrame.query cannot refer to a column named {name!r}. {_RENAME}")
    return quoted


def _literal(level: Level) -> str:
    if isinstance(level, str):
        # pandas scans for quotes and backticks before Python does, and is misled by escaped ones.
        return "'" + "".join(f"\\x{ord(c):02x}" if c in "'\"`\\" else repr(c)[1:-1] for c in level) + "'"
    if isinstance(level, float):
        return repr(float(level)).replace("inf", "1e999")
    if isinstance(level, int):
        return repr(level)
    raise InputError(f"The level {level!r} is neither text nor a number, so it has no spelling in a query.")

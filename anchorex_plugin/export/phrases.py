"""Values, names and conditions as short text."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from anchorex_plugin.ir.conditions import Condition, Interval, Levels
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.features import NO_LEVEL, Number

MOST_NAMED = 4

# Control characters, line breaks, lone surrogates, and the marks that would turn the text after them around.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_OPERATOR = re.compile(r"[<>=≤≥≠{}]|\s(is|or|AND|OR)\s|^not\s|\sin$")


def name_text(name: Hashable) -> str:
    """A name or a label as it was typed, quoted only if it could not be read otherwise."""
    text = str(name)
    return text if text and text == text.strip() and not _UNPRINTABLE.search(text) else _quoted(text)


def feature_text(name: Hashable) -> str:
    """A name beside a test, set apart if it could be taken for a part of one."""
    return _quoted(str(name)) if _OPERATOR.search(str(name)) else name_text(name)


def _quoted(text: str) -> str:
    mark = '"' if "'" in text else "'"
    return mark + _UNPRINTABLE.sub(lambda found: repr(found[0])[1:-1], text).replace(mark, mark * 2) + mark


def value_text(value: Any) -> str:
    """A number or a level, exactly."""
    if isinstance(value, str) and value == NO_LEVEL:
        return "(an unseen level)"
    if isinstance(value, str):
        return _quoted(value) if value == "missing" or "," in value else feature_text(value)
    if value is pd.NA or value != value:
        return "missing"
    return str(value + 0).removesuffix(".0") if isinstance(value, float | np.floating) else name_text(value)


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def listed(items: Sequence[str], most: int | None = MOST_NAMED) -> str:
    """`a, b and c`, or `a, b, c and 12 more`."""
    if most is not None and len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def names_text(names: Iterable[Hashable], most: int | None = MOST_NAMED) -> str:
    return listed([name_text(name) for name in names], most)


def row_text(row: Mapping[Hashable, Any], most: int | None = 12) -> str:
    return listed([f"{feature_text(name)} = {value_text(value)}" for name, value in row.items()], most)


def changes(before: Mapping[Hashable, Any], after: Mapping[Hashable, Any]) -> dict[Hashable, tuple[str, str]]:
    """The columns of `before` in which two rows differ, with both values as text."""
    pairs = {name: (value, after[name]) for name, value in before.items() if name in after}
    return {name: (value_text(old), value_text(new)) for name, (old, new) in pairs.items() if not _same(old, new)}


def move_text(old: Any, new: Any) -> str:
    """A new value. One that has passed a short number by a float32's last digit is "just over" or "just under" it."""
    if isinstance(new, float | np.floating) and isinstance(old, Real) and np.isfinite(new) and new % 1:
        new = float(new)
        by_zero = abs(new) <= 1e-9 and not 0 < abs(float(old)) < 1e-6
        short = 0.0 if by_zero else float(f"{new:.6g}")
        # Beside a large number, such as a timestamp, a float32's last digit can be more than the whole move.
        gap = abs(short - new)
        is_near = 0 < gap <= 2.5e-7 * abs(new) and (short == old or gap <= abs(new - float(old)) / 100)
        if (by_zero or is_near) and (float(old) <= short < new or new < short <= float(old)):
            return f"just {'over' if new > short else 'under'} {value_text(short)}"
    return value_text(new)


def changes_text(changed: Mapping[Hashable, tuple[str, str]]) -> str:
    return listed([f"{feature_text(name)} from {old} to {new}" for name, (old, new) in changed.items()], most=None)


def condition_text(condition: Condition, domain: Domain, *, brief: bool = False) -> str:
    """A condition as it is given. For short numbers, pass one of `Rule.rounded`.

    `brief` leaves it unsaid that "is not A" admits no missing value, which only a proof has to spell out.
    """
    name = feature_text(condition.feature)
    if isinstance(condition, Interval):
        passes_none, passes_all = condition.low > condition.high, (condition.low, condition.high) == (-np.inf, np.inf)
    else:
        others = other_levels(condition, domain)
        passes_none, passes_all = not condition.levels, not others
    if passes_none:
        return f"{name} is missing" if condition.missing else f"{name} has no possible value"
    if passes_all:
        return f"{name} is anything" if condition.missing else f"{name} is not missing"
    if isinstance(condition, Interval):
        return _interval_text(name, condition, domain) + " or missing" * condition.missing
    if len(condition.levels) <= len(others):
        return f"{name} {_set_text(condition.levels, 'is', 'in')}" + " or missing" * condition.missing
    # "Not A or missing" would read as "neither", and a bare "not A" as admitting a missing value.
    if condition.missing:
        return f"{name} is missing or {_set_text(others, 'not', 'not in')}"
    return f"{name} {_set_text(others, 'is not', 'not in')}" + " and not missing" * (
        condition.feature in domain.missing and not brief
    )


def _interval_text(name: str, interval: Interval, domain: Domain) -> str:
    feature, low, high = domain[interval.feature], interval.low, interval.high
    if isinstance(feature, Number) and feature.kind == "bool" and (low > 0) != (high < 1):
        return f"{name} is {low > 0}"
    if low == high:
        return f"{name} = {value_text(low)}"
    if high == np.inf:
        return f"{name} >= {value_text(low)}"
    return f"{value_text(low)} <= " * bool(low > -np.inf) + f"{name} <= {value_text(high)}"


def other_levels(condition: Levels, domain: Domain) -> list[Hashable]:
    """The known levels that a condition excludes."""
    feature, wanted = domain[condition.feature], set(condition.levels)
    assert not isinstance(feature, Number)
    return [level for level in feature.levels if level not in wanted]


def _set_text(levels: Sequence[Hashable], one: str, many: str) -> str:
    text = ", ".join(map(value_text, levels))
    return f"{one} {text}" if len(levels) == 1 else f"{many} {{{text}}}"


def _same(a: Any, b: Any) -> bool:
    if a is b or not pd.api.types.is_scalar(a):  # only a column that the model ignores holds a list
        return True
    return value_text(a) == value_text(b) if pd.isna(a) or pd.isna(b) else bool(a == b)

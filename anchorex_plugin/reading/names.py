"""Which of the given columns is which of the model's."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import InputError


def plain(value: Any) -> Any:
    """A numpy scalar as a Python one."""
    return value.item() if isinstance(value, np.generic) else value


def is_records(data: Any) -> bool:
    """Whether the rows are a list of dicts."""
    return isinstance(data, list | tuple) and bool(data) and all(isinstance(row, Mapping) for row in data)


def column_names(data: Any) -> tuple[Hashable, ...] | None:
    """The names that a frame, a Series, a dict or a list of dicts gives its columns."""
    if is_records(data):
        return column_names(data[0])
    if isinstance(data, pd.Series):
        return None if isinstance(data.index, pd.RangeIndex) else tuple(map(plain, data.index))
    if not isinstance(data, pd.DataFrame) and hasattr(type(data), "columns") and not hasattr(data, "get_column"):
        raise InputError(f"Cannot read a {type(data).__name__}. Convert it to a pandas or polars DataFrame.")
    names = data if isinstance(data, Mapping) else getattr(data, "columns", None)
    return None if names is None else tuple(map(plain, names))


def spellings(name: Hashable) -> set[str]:
    """How a model may have stored a name: as text, or as XGBoost, LightGBM or skl2onnx writes it."""
    text = str(name)
    joined = " ".join(map(str, name)) if isinstance(name, tuple) else text
    return {text, joined, text.replace(" ", "_"), re.sub(r"^(?=[0-9])|[^\w+]", "_", text)}


def find_columns(wanted: Sequence[Hashable], given: Sequence[Hashable]) -> list[int | None]:
    """Where each name is: as it stands, or else in the one spare column that is a respelling of it, or it of that."""
    exact, taken = {name: j for j, name in enumerate(given)}, set(wanted)
    lacking = [name for name in wanted if name not in exact]
    pairs = _alike(lacking, [name for name in exact if name not in taken]) if lacking else []
    respelled, owner = dict(pairs), {column: name for name, column in pairs}
    for name, column in pairs:
        if respelled[name] != column:
            raise InputError(f"Both {column!r} and {respelled[name]!r} could be the column {name!r}. Rename one.")
        if owner[column] != name:
            raise InputError(f"The column {column!r} could be either {name!r} or {owner[column]!r}. Rename it.")
    found = [exact.get(respelled.get(name, name)) for name in wanted]
    counts = Counter(given)
    if repeated := [given[j] for j in found if j is not None and counts[given[j]] > 1]:
        raise InputError(f"The column {repeated[0]!r} appears more than once.")
    return found


def as_spelled(names: Sequence[Hashable], given: Sequence[Hashable]) -> tuple[Hashable, ...]:
    """The names, each in the spelling that `given` has for it, if any."""
    return tuple(name if j is None else given[j] for name, j in zip(names, find_columns(names, given), strict=True))


def _alike(names: Sequence[Hashable], others: Sequence[Hashable]) -> list[tuple[Hashable, Hashable]]:
    """The pairs in which one is a spelling of the other. "a-b" and "a.b" only share a spelling, and are no pair."""
    by_spelling = defaultdict(list)
    for other in others:
        for spelling in spellings(other):
            by_spelling[spelling].append(other)
    return [
        (name, other)
        for name in names
        for spelling in sorted(spellings(name))
        for other in by_spelling[spelling]
        if spelling in (str(name), str(other))
    ]


def match_columns(names: tuple[Hashable, ...], domain: Domain) -> Sequence[int | None]:
    if not domain.named:
        expect_width(len(names), domain)
        return range(len(names))
    positions = find_columns(domain.names, names)
    if absent := [domain.names[j] for f in domain.features for j in f.columns if positions[j] is None]:
        more = f" and {len(absent) - 8} more" if len(absent) > 8 else ""
        raise InputError(f"The rows lack columns that the model needs: {', '.join(map(repr, absent[:8]))}{more}.")
    return positions


def expect_width(width: int, domain: Domain) -> None:
    if width != len(domain.names):
        raise InputError(f"The model takes {len(domain.names)} columns, but the rows have {width}.")

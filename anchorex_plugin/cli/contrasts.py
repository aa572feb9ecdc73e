"""The options that limit a contrast, as arguments of `explainer.contrast`."""

from __future__ import annotations

import csv
from collections.abc import Hashable, Sequence
from typing import Any

from anchorex_plugin.cli.columns import resolve
from anchorex_plugin.export.phrases import names_text, value_text
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.features import Number
from anchorex_plugin.ir.table import Level


def read_level(option: str, typed: str, levels: Sequence[Level]) -> Level:
    """The level or class that is printed as `typed`."""
    for level in levels:
        if typed.strip() in (str(level).strip(), value_text(level)):
            return level
    raise InputError(f"{option} names {typed!r}, which is not one of {names_text(levels, most=20)}.")


def read_allowed(typed: Sequence[str], domain: Domain) -> dict[Hashable, Any]:
    """Each is NAME=up, NAME=down, NAME=LOW..HIGH or NAME=LEVEL,LEVEL."""
    allowed: dict[Hashable, Any] = {}
    for text in typed:
        # A name or a level may hold the sign too.
        cuts = [i for i, sign in enumerate(text) if sign == "="]
        if not cuts:
            raise InputError(f"--allow takes NAME=up, NAME=down, NAME=LOW..HIGH or NAME=LEVEL,LEVEL, not {text!r}.")
        cut = next((i for i in cuts if text[:i].strip() in domain.position), cuts[0])
        (name,), moves = resolve("--allow", [text[:cut].strip()], list(domain.position)), text[cut + 1 :].strip()
        if name in allowed:
            raise InputError(f"--allow names {name!r} twice.")
        feature = domain[name]
        if isinstance(feature, Number):
            allowed[name] = moves if moves in ("up", "down") else _read_range(name, moves)
        else:
            levels = next(csv.reader([moves], skipinitialspace=True))
            allowed[name] = {read_level("--allow", level, feature.levels) for level in levels}
    return allowed


def _read_range(name: Hashable, text: str) -> tuple[float | None, float | None]:
    try:
        low, high = (float(end) if end.strip() else None for end in text.split(".."))
    except ValueError as error:
        raise InputError(f"--allow takes up, down or LOW..HIGH for the number {name!r}, not {text!r}.") from error
    return low, high

"""The values shown with a result: the explained row's and, if asked for, those of the nearest references it covers."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from anchorex_plugin.export.phrases import value_text
from anchorex_plugin.export.views import ResultView
from anchorex_plugin.ir.features import Feature, Number


class Example(NamedTuple):
    role: str
    """"anchor", "conflict" or, under a reason, "reference"."""
    name: Hashable
    """Its entry in the references' index."""
    label: Hashable
    cells: list[str]


def cells(rule: ResultView, point: np.ndarray) -> list[str]:
    """A point's values of the rule's features."""
    return [_cell(rule.domain[name], point.item(rule.domain.position[name])) for name in rule.features]


def examples(rule: Any, most: int) -> list[Example]:
    """Only the rule's features are shown, so a report holds no more of the references than its argument needs."""
    at = [rule.domain.position[name] for name in rule.features]
    rows: list[Example] = []
    if (references := rule.references) is None or not most or not at:
        return rows
    if rule.noun == "rule":
        groups = {"conflict": rule.conflicts, "anchor": rule.anchors}
    else:
        groups = {"reference": np.flatnonzero(rule.meets(rule.domain.encode(references.table)))}
    for role, positions in groups.items():
        points = rule.domain.encode(references.table.take(positions))
        # Conflicts come first, as they are the surprise, but leave the anchors half of the room.
        room = max(most // 2, most - rule.k) if role == "conflict" else most - len(rows)
        for i in _nearest_first(points[:, at], rule.point[at], rule, at)[:room]:
            rows.append(
                Example(role, references.index[positions[i]], references.labels[positions[i]], cells(rule, points[i]))
            )
    return rows


def _nearest_first(values: np.ndarray, centre: np.ndarray, rule: ResultView, at: list[int]) -> np.ndarray:
    """A number's distance is a share of the widest; another level, or a gap on one side only, counts 1."""
    is_number = np.array([isinstance(rule.domain.features[i], Number) for i in at], bool)
    differs = (values != centre) & ~(np.isnan(values) & np.isnan(centre))
    with np.errstate(all="ignore"):
        gaps = np.abs(values - centre)
        shares = np.nan_to_num(gaps / np.fmax.reduce(gaps, axis=0, initial=0), nan=1)
    return np.argsort((differs * np.where(is_number, shares, 1)).sum(axis=1), kind="stable")


def _cell(feature: Feature, value: float) -> str:
    if np.isnan(value):
        return "missing"
    if not isinstance(feature, Number):
        return value_text(feature.levels[int(value)])
    if feature.kind == "bool":
        return str(bool(value))
    # A float32's own shortest digits: 0.1, not 0.10000000149011612.
    with np.errstate(over="ignore"):
        narrow = np.float32(value)
    return value_text(float(str(narrow)) if float(narrow) == value and not value.is_integer() else value)

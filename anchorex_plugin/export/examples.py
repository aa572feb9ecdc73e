"""The rows shown under a rule: the explained one, its anchors and its conflicts."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from anchorex_plugin.export.phrases import value_text
from anchorex_plugin.ir.features import Feature, Number

if TYPE_CHECKING:
    from anchorex_plugin.results.rule import Rule

MOST_SHOWN = 10


class Example(NamedTuple):
    role: str
    """"explained", "anchor" or "conflict"."""
    name: Hashable
    """A reference's entry in the references' index."""
    label: Hashable
    cells: list[str]


def examples(rule: Rule) -> list[Example]:
    """Only the rule's features are shown, so a report holds no more of the references than its argument needs."""
    at = [rule.domain.position[name] for name in rule.features]

    def cells(point: np.ndarray) -> list[str]:
        return [_cell(rule.domain.features[i], point.item(i)) for i in at]

    rows = [Example("explained", None, rule.prediction, cells(rule.point))]
    if (references := rule.references) is None:
        return rows
    for role, positions in ("anchor", rule.anchors), ("conflict", rule.conflicts):
        points = rule.domain.encode(references.table.take(positions))
        for i in _nearest_first(points[:, at], rule.point[at], rule, at)[:MOST_SHOWN]:
            rows.append(
                Example(role, references.index[positions[i]], references.labels[positions[i]], cells(points[i]))
            )
    return rows


def _nearest_first(values: np.ndarray, centre: np.ndarray, rule: Rule, at: list[int]) -> np.ndarray:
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

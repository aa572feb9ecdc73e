"""Concrete rows out of the regions that a checker finds, confirmed by the real model."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from anchorex_plugin.export.rounding import round_inward
from anchorex_plugin.ir.conditions import Condition, Interval
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import UnsupportedModelError
from anchorex_plugin.ir.floats import FLOAT64_MAX
from anchorex_plugin.ir.model import Model
from anchorex_plugin.ir.table import Level, Table


class Witness(NamedTuple):
    point: np.ndarray
    row: dict[Hashable, Any]
    label: Level


def nearest_points(model: Model, region: np.ndarray, near: np.ndarray, within: Sequence[Condition] = ()) -> np.ndarray:
    """Points of a region that meet the conditions, keep what they can of `near`, and otherwise have short numbers."""
    grid, points = model.grid, near.copy()
    ranges = {condition.feature: condition for condition in within if isinstance(condition, Interval)}
    for f, feature in enumerate(model.theory.features):
        cells, limits = grid.cells_in(region, f, is_region=True), ranges.get(feature.name, Interval(feature.name))
        lows, highs = np.maximum(grid.lows[f][cells], limits.low), np.minimum(grid.highs[f][cells], limits.high)
        for i, value in enumerate(near[:, f].tolist()):
            points[i, f] = _nearest_value(value, lows, highs)
    return points


def _nearest_value(value: float, lows: np.ndarray, highs: np.ndarray) -> float:
    """In some cells, the missing one last."""
    if np.isnan(lows[0]) or (np.isnan(value) and np.isnan(lows[-1])):
        return np.nan
    value = 0.0 if np.isnan(value) else value
    if ((lows <= value) & (value <= highs)).any():
        return value
    with np.errstate(all="ignore"):
        i = np.nanargmin(np.fmax(lows - value, value - highs))
    cell = Interval(None, float(lows[i]), float(highs[i]))
    if value < cell.low:
        return round_inward(cell, np.array([min(cell.high, FLOAT64_MAX)])).low
    return round_inward(cell, np.array([max(cell.low, -FLOAT64_MAX)])).high


def witnesses(
    model: Model,
    domain: Domain,
    points: np.ndarray,
    unlike: int | None,
    originals: Table | None = None,
    wanted: int | None = None,
) -> list[Witness]:
    """The points as rows, with the real model's labels, which must not be class `unlike`, and must be any `wanted`.

    The columns that the model ignores are taken from `originals`.
    """
    table, found = domain.decode(points), []
    used = {domain.names[j] for feature in domain.features for j in feature.columns}
    for i, label in enumerate(model.ask(table)):
        row = domain.record(table, i)
        if label == unlike or wanted not in (None, label):
            raise UnsupportedModelError(f"{model.source.description} does not predict as its trees say at {row}.")
        if originals is not None:
            row |= {name: value for name, value in originals.record(i).items() if name not in used}
        found.append(Witness(points[i], row, model.classes[label]))
    return found

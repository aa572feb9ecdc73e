"""Concrete rows out of the regions that a checker finds, confirmed by the real model."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from anchorex_plugin.export.rounding import round_inward
from anchorex_plugin.ir.conditions import Condition, Interval
from anchorex_plugin.ir.errors import UnsupportedModelError
from anchorex_plugin.ir.floats import FLOAT64_MAX
from anchorex_plugin.ir.model import Model
from anchorex_plugin.ir.table import Level, Table


class Witness(NamedTuple):
    point: np.ndarray
    row: dict[Hashable, Any]
    label: Level


def nearest_point(model: Model, region: np.ndarray, near: np.ndarray, within: Sequence[Condition] = ()) -> np.ndarray:
    """A point of a region that meets the conditions, keeps what it can of `near`, and otherwise has short numbers."""
    grid, point = model.grid, near.copy()
    ranges = {condition.feature: condition for condition in within if isinstance(condition, Interval)}
    for f, feature in enumerate(model.theory.features):
        cells, limits = grid.cells_in(region, f, is_region=True), ranges.get(feature.name, Interval(feature.name))
        lows, highs = np.maximum(grid.lows[f][cells], limits.low), np.minimum(grid.highs[f][cells], limits.high)
        if np.isnan(lows[0]) or (np.isnan(near[f]) and np.isnan(lows[-1])):
            point[f] = np.nan
            continue
        value = 0.0 if np.isnan(near[f]) else near[f]
        with np.errstate(all="ignore"):
            i = np.nanargmin(np.fmax(np.fmax(lows - value, value - highs), np.where(np.isnan(lows), np.nan, 0)))
        cell = Interval(feature.name, float(lows[i]), float(highs[i]))
        if value < cell.low:
            value = round_inward(cell, np.array([min(cell.high, FLOAT64_MAX)])).low
        elif value > cell.high:
            value = round_inward(cell, np.array([max(cell.low, -FLOAT64_MAX)])).high
        point[f] = value
    return point


def witness(model: Model, point: np.ndarray, unlike: int | None, original: Table | None = None) -> Witness:
    """The point as a row, with the real model's label, which must not be class `unlike`."""
    domain = model.theory
    table = domain.decode(point[None])
    (label,) = model.ask(table)
    row = domain.record(table, 0)
    if label == unlike:
        raise UnsupportedModelError(f"{model.source.description} does not predict as its trees say at {row}.")
    if original is not None:
        used = {domain.names[j] for feature in domain.features for j in feature.columns}
        row |= {name: value for name, value in original.record(0).items() if name not in used}
    return Witness(point, row, model.classes[label])

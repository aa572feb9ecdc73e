"""The steps of category_encoders and feature-engine. They change some columns of a frame, and pass on the others."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from anchorex_adapters.sklearn.followers import look_up_levels, variant
from anchorex_adapters.sklearn.tracing import Column, Trace, scaled
from anchorex_plugin.ir.errors import UnsupportedModelError


def encode_cols(trace: Trace, step: Any, columns: list[Column]) -> list[Column]:
    """An encoder of category_encoders."""
    if getattr(step, "composite_members_", None) or callable(step.handle_unknown) or callable(step.handle_missing):
        raise UnsupportedModelError(
            f"{type(step).__name__} is not supported with composite_cols, which mix columns, or with a function for "
            "unknown or missing levels."
        )
    trace.takes_any_order()
    tables, levels = _by_column(step.mapping), _by_column((getattr(step, "ordinal_encoder", None) or step).mapping)
    outputs: list[tuple[Any, Column]] = []
    for name, column in zip(step.feature_names_in_, columns, strict=True):
        if name in step.cols:
            column = look_up_levels(trace, step, column, levels[name].index)
        spreads = isinstance(step.mapping, list) and isinstance(tables.get(name), pd.DataFrame)
        outputs += [(own, column) for own in (tables[name].columns if spreads else [name])]
    outputs = [(name, column) for name, column in outputs if not (step.drop_invariant and name in step.invariant_cols)]
    if [name for name, _ in outputs] != list(step.feature_names_out_):
        raise UnsupportedModelError(f"This {type(step).__name__} is not supported: it makes columns of unknown origin.")
    return [column for _, column in outputs]


def _by_column(mapping: Any) -> dict[Any, Any]:
    return {entry["col"]: entry["mapping"] for entry in mapping} if isinstance(mapping, list) else mapping or {}


def variables(step: Any, columns: list[Column]) -> list[int]:
    """The positions of the columns that a step of feature-engine changes."""
    position = {name: j for j, name in enumerate(step.feature_names_in_)}
    return [position[name] for name in step.variables_]


def _variables(trace: Trace, step: Any, columns: list[Column]) -> dict[int, Any]:
    own = dict(zip(variables(step, columns), step.variables_, strict=True))
    trace.mark((columns[j] for j in own), step)
    return own


def encode_variables(trace: Trace, step: Any, columns: list[Column]) -> list[Column]:
    own = _variables(trace, step, columns)
    return [
        look_up_levels(trace, step, c, step.encoder_dict_[own[j]]) if j in own else c for j, c in enumerate(columns)
    ]


def spread_variables(trace: Trace, step: Any, columns: list[Column]) -> list[Column]:
    own, columns = _variables(trace, step, columns), encode_variables(trace, step, columns)
    trace.forgets_levels |= bool(step.drop_last or step.drop_last_binary or step.top_categories)
    dummies = [columns[j] for j, name in own.items() for _ in step.encoder_dict_[name]]
    return [column for j, column in enumerate(columns) if j not in own] + dummies


def group_rare(trace: Trace, step: Any, columns: list[Column]) -> list[Column]:
    """The frequent levels stay as they are, so an encoder after it still reads raw values."""
    encode_variables(trace, step, columns)
    own = variables(step, columns)
    trace.as_objects.update(columns[j].raw for j in own if columns[j].holds == "raw values")
    trace.forgets_levels = True
    made_up = step.replace_with
    return [replace(c, fillers=(*c.fillers, made_up)) if j in own else c for j, c in enumerate(columns)]


def fill(trace: Trace, step: Any, columns: list[Column]) -> list[Column]:
    columns = list(columns)
    for j, name in _variables(trace, step, columns).items():
        value = step.imputer_dict_[name]
        made_up = (value,) if getattr(step, "imputation_method", None) == "missing" else ()
        columns[j] = replace(columns[j], missing=value, fillers=columns[j].fillers + made_up)
        if not isinstance(value, str):
            _may_widen(trace, step)
    return columns


def add_indicators(trace: Trace, step: Any, columns: list[Column]) -> list[Column]:
    return columns + [Column(columns[j].raw, "flags", missing=1) for j in variables(step, columns)]


def drop(trace: Trace, step: Any, columns: list[Column]) -> list[Column]:
    return [c for name, c in zip(step.feature_names_in_, columns, strict=True) if name not in step.features_to_drop_]


def cap(trace: Trace, step: Any, columns: list[Column]) -> list[Column]:
    own = _variables(trace, step, columns)
    _may_widen(trace, step)
    columns = [scaled(column) if j in own else column for j, column in enumerate(columns)]
    n_indicators = 1 + (step.tail == "both") if getattr(step, "add_indicators", False) else 0
    return columns + [replace(columns[j], is_float=True) for j in own for _ in range(n_indicators)]


def _may_widen(trace: Trace, step: Any) -> None:
    trace.rounds = True
    trace.needs_float64 = f"whether {type(step).__name__} widens a column depends on the other rows"


def cut(trace: Trace, step: Any, columns: list[Column]) -> list[Column]:
    edges = {j: step.binner_dict_[name] for j, name in _variables(trace, step, columns).items()}
    trace.computes(step, [columns[j] for j in edges])
    if getattr(step, "bin_output", None) == "prediction":
        trees = {j: search.best_estimator_.tree_ for j, search in edges.items()}
        inner = {j: np.unique(tree.threshold[tree.feature == 0]) for j, tree in trees.items()}
        return trace.binned(_TreeBins(inner), columns, {j: len(own) + 1 for j, own in inner.items()})
    trace.bounded(columns, {j: (own[0], own[-1]) for j, own in edges.items()})
    numbering = variant(step, return_boundaries=False, return_object=False, bin_output="bin_number")
    return trace.binned(numbering, columns, {j: len(own) - 1 for j, own in edges.items()})


@dataclass(frozen=True)
class _TreeBins:
    """Numbers the leaves of one-column trees from left to right."""

    thresholds: dict[int, np.ndarray]

    def transform(self, rows: Any) -> np.ndarray:
        frame = pd.DataFrame(rows)
        numbers = np.zeros(frame.shape)
        for j, thresholds in self.thresholds.items():
            numbers[:, j] = thresholds.searchsorted(frame.iloc[:, j].to_numpy(np.float32))
        return numbers

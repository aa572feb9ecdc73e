"""From the `learner` of an XGBoost model document to a `Source`."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from anchorex_adapters._boosters import MAX_CLASSES, MAX_COLUMNS, Columns, expect, expect_size
from anchorex_adapters.xgboost.trees import TreeReader
from anchorex_plugin.ir.errors import UnsupportedModelError
from anchorex_plugin.ir.source import Decision, Source, Tree
from anchorex_plugin.ir.table import Quirks

_EPSILON = float(np.finfo(np.float32).eps)
_LOGISTIC = ("binary:logistic", "reg:logistic")
# Per objective, the margin that class 1 must exceed and how near to a tie rounded probabilities can be equal.
_OBJECTIVES = {
    **dict.fromkeys(_LOGISTIC, (0.0, 2 * _EPSILON)),
    "binary:logitraw": (0.5, 0.0),
    "binary:hinge": (0.0, 0.0),
    "multi:softprob": (0.0, 4 * _EPSILON),
    "multi:softmax": (0.0, 0.0),
}
_LEVEL_DTYPES = {9: "i1", 10: "u1", 11: "i2", 12: "u2", 13: "i4", 14: "u4", 15: "i8", 16: "u8"}


@dataclass(frozen=True)
class Usage:
    """What the caller of `predict` adds to the stored model."""

    description: str
    predict: Callable[[Any], np.ndarray]
    rounds: int | None = None
    missing: float = np.nan
    limit: float = np.inf


def tree_model(learner: dict[str, Any]) -> dict[str, Any]:
    """The part of a learner that holds its trees."""
    booster = learner["gradient_booster"]
    if booster["name"] not in ("gbtree", "dart"):
        raise UnsupportedModelError(f"XGBoost's {booster['name']} booster is not supported: it has no trees.")
    return booster.get("gbtree", booster)["model"]


def count_outputs(learner: dict[str, Any]) -> int:
    """The number of margins: 1 for a binary model. Refuses a learner that does not choose one class."""
    objective, parameters = learner["objective"]["name"], learner["learner_model_param"]
    if objective not in _OBJECTIVES:
        raise UnsupportedModelError(
            f"XGBoost's objective {objective} is not supported: regressors, rankers and custom objectives give no "
            f"class. The supported ones are {', '.join(_OBJECTIVES)}."
        )
    n_outputs = max(1, int(parameters["num_class"]))
    if int(parameters.get("num_target", 1)) != 1 or objective.startswith("multi:") != (n_outputs > 1):
        raise UnsupportedModelError(
            "A multi-label XGBoost model is not supported: a row must get one class of several."
        )
    expect_size(n_outputs, MAX_CLASSES, "classes")
    expect_size(int(parameters["num_feature"]), MAX_COLUMNS, "columns")
    return n_outputs


def read_learner(learner: dict[str, Any], usage: Usage) -> Source:
    model, n_outputs = tree_model(learner), count_outputs(learner)
    weights = np.array(learner["gradient_booster"].get("weight_drop", ()), np.float32).tolist()
    n_trees = len(model["trees"])
    if usage.rounds is not None:
        expect(0 < usage.rounds < len(model["iteration_indptr"]), "its best iteration is not among its rounds")
        n_trees = model["iteration_indptr"][usage.rounds]
    reader = TreeReader(usage.missing)
    trees = [
        reader.read(model["trees"][t], int(model["tree_info"][t]) + (n_outputs == 1), weights[t] if weights else 1.0)
        for t in range(n_trees)
    ]
    columns = _columns(learner, usage.missing)
    expect(all(0 <= j < columns.count for j in reader.codes), "a feature index is out of range")
    # Splits list only the codes that go right. One more stands for those that go left.
    codes = {j: known | {min(set(range(len(known) + 1)) - known)} for j, known in reader.codes.items()}
    return Source(
        description=usage.description,
        classes=tuple(range(max(2, n_outputs))),
        inputs=columns.inputs(codes),
        trees=trees,
        decision=_decision(learner, n_outputs, trees, weights[:n_trees]),
        predict=partial(columns.ask, usage.predict),
        names=columns.names,
        overrides=reader.overrides,
        transform=columns.to_codes if columns.levels else None,
        limit=usage.limit,
        quirks=Quirks(
            absent="missing", category_typed=tuple(columns.levels), ascii_levels=True, by_position=columns.names is None
        ),
    )


def _decision(learner: dict[str, Any], n_outputs: int, trees: list[Tree], dart_weights: list[float]) -> Decision:
    objective = learner["objective"]["name"]
    cutoff, blur = _OBJECTIVES[objective]
    base = np.broadcast_to(np.array(json.loads(learner["learner_model_param"]["base_score"]), np.float32), n_outputs)
    if objective in _LOGISTIC:
        base = -np.log(1 / np.clip(base, np.float32(1e-6), 1 - np.float32(1e-6)) - 1, dtype=np.float64)
    if dart_weights:
        # In-place prediction adds the base to each leaf, takes it off and multiplies; a DMatrix only multiplies.
        leaves = sum(np.abs(tree.scores[tree.left == -1]).max(initial=0) for tree in trees)
        blur += float(_EPSILON * (np.abs(base).max() * np.abs(dart_weights).sum() + 3 * leaves))
    return Decision([cutoff] * (n_outputs == 1) + base.tolist(), np.float32, blur=blur, repeatable=not dart_weights)


def _columns(learner: dict[str, Any], missing: float) -> Columns:
    names = tuple(learner.get("feature_names", ())) or None
    encoders = tree_model(learner).get("cats", {}).get("enc", ())
    levels = {j: _levels(e, names[j] if names else j) for j, e in enumerate(encoders) if len(e["values"])}
    if levels and missing >= 0 and float(missing).is_integer():
        raise UnsupportedModelError(
            f"XGBoost with missing={missing} and category columns is not supported: whichever level has that code "
            "in a frame counts as missing. Mark missing values with NaN or a negative number."
        )
    return Columns(int(learner["learner_model_param"]["num_feature"]), names, levels, closed=True)


def _levels(encoder: dict[str, Any], column: str | int) -> pd.Index:
    if "offsets" not in encoder:
        return pd.Index(np.array(encoder["values"]).astype(_LEVEL_DTYPES[encoder["type"]]))
    text, offsets = np.array(encoder["values"]).astype(np.uint8).tobytes(), encoder["offsets"]
    if not text.isascii():
        raise UnsupportedModelError(
            f"The column {column!r} has non-ASCII levels. XGBoost cuts these at the wrong bytes, so that a row's label "
            "depends on the other levels in its frame. Give the levels ASCII names or integer codes, and refit."
        )
    return pd.Index([text[offsets[i] : offsets[i + 1]].decode() for i in range(len(offsets) - 1)])

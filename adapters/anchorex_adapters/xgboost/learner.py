"""From the `learner` of an XGBoost model document to a `Source`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from anchorex_adapters._boosters import MAX_CLASSES, MAX_COLUMNS, Calls, Columns, expect_size
from anchorex_adapters.xgboost.objectives import decide, expect_objective, read_link
from anchorex_adapters.xgboost.trees import TreeReader
from anchorex_plugin.ir.errors import UnsupportedModelError, expect, expect_known
from anchorex_plugin.ir.source import Source
from anchorex_plugin.ir.table import Quirks

# Every key that a model document of XGBoost 1.7 to 3.5 has, by the part that holds it.
_KEYS = {
    "learner": "attributes feature_names feature_types gradient_booster learner_model_param objective",
    "learner_model_param": "base_score boost_from_average num_class num_feature num_target",
    "gradient_booster": "gbtree model name weight_drop",
    "gbtree": "model name",
    "model": "cats gbtree_model_param iteration_indptr tree_info trees weight_drop",
    "gbtree_model_param": "num_parallel_tree num_trees size_leaf_vector",
    "cats": "enc feature_segments sorted_idx",
    "enc": "offsets type utf8_bytes values",
    "trees": "base_weights categories categories_nodes categories_segments categories_sizes default_left id "
    "leaf_weights left_children loss_changes parents right_children split_conditions split_indices split_type "
    "sum_hessian tree_param",
    "tree_param": "num_deleted num_feature num_nodes size_leaf_vector",
}
_KNOWN_KEYS = {part: frozenset(keys.split()) for part, keys in _KEYS.items()}
_LEVEL_DTYPES = {9: "i1", 10: "u1", 11: "i2", 12: "u2", 13: "i4", 14: "u4", 15: "i8", 16: "u8"}


@dataclass(frozen=True)
class Usage:
    """What the caller of `predict` adds to the stored model."""

    description: str
    calls: Calls
    is_regressor: bool
    rounds: int | None = None
    missing: float = np.nan
    limit: float = np.inf


def tree_model(learner: dict[str, Any]) -> dict[str, Any]:
    """The part of a learner that holds its trees."""
    booster = learner["gradient_booster"]
    if booster["name"] not in ("gbtree", "dart"):
        raise UnsupportedModelError(f"XGBoost's {booster['name']} booster is not supported: it has no trees.")
    return booster.get("gbtree", booster)["model"]


def dart_weights(learner: dict[str, Any]) -> Any:
    """Each tree's weight, or None if the trees have none. From XGBoost 3.4 the weights sit beside the trees."""
    return learner["gradient_booster"].get("weight_drop", tree_model(learner).get("weight_drop"))


def stored_values(encoder: dict[str, Any]) -> Any:
    """A column's levels as numbers, or the bytes of their text."""
    return encoder["utf8_bytes" if "utf8_bytes" in encoder else "values"]


def expect_known_keys(part: dict[str, Any], name: str = "learner") -> None:
    expect_known(part, _KNOWN_KEYS[name], f"The XGBoost model's `{name}`")
    for key in part.keys() & _KNOWN_KEYS.keys():
        for inner in [part[key]] if isinstance(part[key], dict) else part[key]:
            expect_known_keys(inner, key)


def count_outputs(learner: dict[str, Any], is_regressor: bool) -> int:
    """The number of margins: 1 for a binary model. Refuses a learner that does not give one class or one value."""
    objective, parameters = learner["objective"]["name"], learner["learner_model_param"]
    expect_objective(objective, is_regressor)
    n_outputs = max(1, int(parameters["num_class"]))
    if int(parameters.get("num_target", 1)) != 1 or objective.startswith("multi:") != (n_outputs > 1):
        raise UnsupportedModelError(
            "A multi-label or multi-output XGBoost model is not supported: a row must get one class or one value."
        )
    expect_size(n_outputs, MAX_CLASSES, "classes")
    expect_size(int(parameters["num_feature"]), MAX_COLUMNS, "columns")
    return n_outputs


def read_learner(learner: dict[str, Any], usage: Usage) -> Source:
    model, n_outputs = tree_model(learner), count_outputs(learner, usage.is_regressor)
    expect_known_keys(learner)
    weights = [] if (stored := dart_weights(learner)) is None else np.array(stored, np.float32).tolist()
    is_binary = n_outputs == 1 and not usage.is_regressor
    n_trees = len(model["trees"])
    if usage.rounds is not None:
        expect(0 < usage.rounds < len(model["iteration_indptr"]), "its best iteration is not among its rounds")
        n_trees = model["iteration_indptr"][usage.rounds]
    reader = TreeReader(usage.missing)
    trees = [
        reader.read(model["trees"][t], int(model["tree_info"][t]) + is_binary, weights[t] if weights else 1.0)
        for t in range(n_trees)
    ]
    columns = _columns(learner, usage.missing)
    expect(all(0 <= j < columns.count for j in reader.codes), "a feature index is out of range")
    # Splits list only the codes that go right. One more stands for those that go left.
    codes = {j: known | {min(set(range(len(known) + 1)) - known)} for j, known in reader.codes.items()}
    source = Source(
        description=usage.description,
        classes=() if usage.is_regressor else tuple(range(n_outputs + is_binary)),
        inputs=columns.inputs(codes),
        trees=trees,
        decision=decide(learner, n_outputs, usage.is_regressor, trees, weights[:n_trees]),
        predict=usage.calls.predict,
        link=read_link(learner["objective"]["name"], usage.is_regressor),
        names=columns.names,
        overrides=reader.overrides,
        transform=columns.to_codes if columns.levels else None,
        limit=usage.limit,
        quirks=Quirks(
            absent="missing", category_typed=tuple(columns.levels), ascii_levels=True, by_position=columns.names is None
        ),
    )
    return usage.calls.bind(source, columns.container)


def _columns(learner: dict[str, Any], missing: float) -> Columns:
    names = tuple(learner.get("feature_names", ())) or None
    encoders = tree_model(learner).get("cats", {}).get("enc", ())
    levels = {j: _levels(e, names[j] if names else j) for j, e in enumerate(encoders) if len(stored_values(e))}
    if levels and missing >= 0 and float(missing).is_integer():
        raise UnsupportedModelError(
            f"XGBoost with missing={missing} and category columns is not supported: whichever level has that code "
            "in a frame counts as missing. Mark missing values with NaN or a negative number."
        )
    return Columns(int(learner["learner_model_param"]["num_feature"]), names, levels, closed=True)


def _levels(encoder: dict[str, Any], column: str | int) -> pd.Index:
    if "offsets" not in encoder:
        return pd.Index(np.array(encoder["values"]).astype(_LEVEL_DTYPES[encoder["type"]]))
    text, offsets = np.array(stored_values(encoder)).astype(np.uint8).tobytes(), encoder["offsets"]
    if not text.isascii():
        raise UnsupportedModelError(
            f"The column {column!r} has non-ASCII levels. Some releases of XGBoost cut these at the wrong bytes, so "
            "that a row's label depends on the other levels in its frame. Give the levels ASCII names or integer "
            "codes, and refit."
        )
    return pd.Index([text[offsets[i] : offsets[i + 1]].decode() for i in range(len(offsets) - 1)])

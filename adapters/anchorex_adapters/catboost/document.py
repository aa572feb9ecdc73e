"""CatBoost's JSON export, checked for whatever this adapter does not know."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from anchorex_adapters._boosters import MAX_COLUMNS, expect_size
from anchorex_plugin.ir.errors import UnsupportedModelError, expect, expect_known

_KEYS = {"ctr_data", "features_info", "model_info", "oblivious_trees", "trees", "scale_and_bias"}
_FEATURES = {"float_features", "categorical_features", "ctrs", "cat_features_hash"}
_COLUMN = {"feature_id", "feature_name", "feature_index", "flat_feature_index"}
_NUMBER = {*_COLUMN, "borders", "has_nans", "nan_value_treatment"}
_COUNTER = {"borders", "ctr_type", "elements", "identifier", "target_border_idx"}
_COUNTER |= {"prior_numerator", "prior_denomerator", "scale", "shift"}
_ELEMENT = {"combination_element", "float_feature_index", "border", "cat_feature_index", "value"}
_SPLIT = {"split_index", "split_type", "border", "float_feature_index", "ctr_target_border_idx"}
_SPLIT |= {"cat_feature_index", "value"}
_COUNTER_TYPES = {"Borders", "Buckets", "Counter", "FeatureFreq", "BinarizedTargetMeanValue", "FloatTargetMeanValue"}
_DEEPEST = 16


class Above(NamedTuple):
    """The number, as a float32, exceeds the border."""

    column: int
    border: float


class Equals(NamedTuple):
    """The level has this hash."""

    column: int
    hash: int


class Hash(NamedTuple):
    """The hash of the level, as a part of a counter's key."""

    column: int


class CounterAbove(NamedTuple):
    counter: int
    border: float


class Fork(NamedTuple):
    """A tree. A child is another fork, or the position of a leaf."""

    split: Any
    false: Fork | int
    true: Fork | int


@dataclass(frozen=True, eq=False)
class Counter:
    """A statistic of the training rows that share a key, which is a hash of its elements."""

    elements: tuple[Above | Equals | Hash, ...]
    keys: np.ndarray
    values: np.ndarray
    """The float32 value for each key, and last for any other."""
    borders: list[float]


class Document:
    def __init__(self, content: dict[str, Any]) -> None:
        info = content["features_info"]
        if {"text_features", "embedding_features", "estimated_features"} & info.keys():
            raise UnsupportedModelError("CatBoost's text and embedding features are not supported.")
        expect_known(content, _KEYS, "The CatBoost model")
        expect_known(info, _FEATURES, "The CatBoost model's features_info")
        self._numbers, self._categories = info.get("float_features", []), info.get("categorical_features", [])
        self._read_columns()

        counters, tables = info.get("ctrs", []), content.get("ctr_data") or {}
        if counters:
            _expect_one_table_each(content["model_info"])
        self.counters = [self._counter(entry, tables[entry["identifier"]]) for entry in counters]
        self.splits: list[tuple[str, Above | Equals | CounterAbove]] = [
            *(
                ("FloatFeature", self._above(own["feature_index"], x))
                for own in self._numbers
                for x in own["borders"] or ()
            ),
            *(
                ("OneHotFeature", Equals(own["flat_feature_index"], x))
                for own in self._categories
                for x in own.get("values") or ()
            ),
            *(("OnlineCtr", CounterAbove(i, x)) for i, own in enumerate(self.counters) for x in own.borders),
        ]
        self.scale, bias = content["scale_and_bias"]
        self.bias: list[float] = np.atleast_1d(bias).astype(float).tolist() or [0.0]
        self.trees = [self._symmetric(tree) for tree in content.get("oblivious_trees") or ()]
        """Each one's forks, and its leaves by outputs."""
        for tree in content.get("trees") or ():
            leaves: list[Any] = []
            self.trees.append(
                (self._nested(tree, leaves), np.array(leaves, float).reshape(len(leaves), len(self.bias)))
            )

    def _read_columns(self) -> None:
        for group, known in (self._numbers, _NUMBER), (self._categories, {*_COLUMN, "values", "string_values"}):
            expect([own["feature_index"] for own in group] == list(range(len(group))), "its features are out of order")
            expect_known({key for own in group for key in own}, known, "A feature of the CatBoost model")
        columns = sorted(self._numbers + self._categories, key=lambda own: own["flat_feature_index"])
        expect_size(len(columns), MAX_COLUMNS, "columns")
        expect([own["flat_feature_index"] for own in columns] == list(range(len(columns))), "a column is left out")
        names = tuple(own.get("feature_id") for own in columns)
        self.width = len(names)
        self.names = names if all(names) and names != tuple(map(str, range(len(names)))) else None
        self.categories = [own["flat_feature_index"] for own in self._categories]
        treatments = {own["flat_feature_index"]: own["nan_value_treatment"] for own in self._numbers}
        expect_known(treatments.values(), {"AsIs", "AsFalse", "AsTrue"}, "The CatBoost model's nan_value_treatment")
        self.nan_is_highest = {
            own["flat_feature_index"]
            for own in self._numbers
            if own["has_nans"] and own["nan_value_treatment"] == "AsTrue"
        }

    def _above(self, index: int, border: float) -> Above:
        return Above(_at(self._numbers, index)["flat_feature_index"], _float32(border))

    def _element(self, entry: dict[str, Any]) -> Above | Equals | Hash:
        kind = entry["combination_element"]
        expect_known(entry, _ELEMENT, "A CatBoost counter")
        expect_known([kind], {"float_feature", "cat_feature_value", "cat_feature_exact_value"}, "A CatBoost counter")
        if kind == "float_feature":
            return self._above(entry["float_feature_index"], entry["border"])
        column = _at(self.categories, entry["cat_feature_index"])
        return Hash(column) if kind == "cat_feature_value" else Equals(column, entry["value"])

    def _counter(self, entry: dict[str, Any], table: dict[str, Any]) -> Counter:
        expect_known(entry, _COUNTER, "A CatBoost counter")
        expect_known([kind := entry["ctr_type"]], _COUNTER_TYPES, "A CatBoost counter")
        expect_known(table, {"hash_map", "hash_stride", "counter_denominator"}, "A CatBoost counter's table")
        rows = np.array(table["hash_map"], object).reshape(-1, table["hash_stride"])
        keys = np.array([int(key) for key in rows[:, 0]], np.uint64)
        order = np.argsort(keys)
        order = order[keys[order] != np.iinfo(np.uint64).max]  # it marks an empty slot
        counts = np.vstack([rows[order, 1:].astype(float), np.zeros(rows.shape[1] - 1)])
        which = entry["target_border_idx"]
        expect(0 <= which < counts.shape[1], "a counter names a class that it lacks")
        if kind in ("Counter", "FeatureFreq"):
            count, total = counts[:, 0], table["counter_denominator"]
        elif kind.endswith("MeanValue"):
            count, total = counts.T
        else:
            count = counts[:, which] if kind == "Buckets" else counts[:, which + 1 :].sum(axis=1)
            total = counts.sum(axis=1)
        settings = (entry[key] for key in ("prior_numerator", "prior_denomerator", "shift", "scale"))
        prior, weight, shift, scale = map(np.float32, settings)
        with np.errstate(all="ignore"):
            values = ((np.float32(count) + prior) / (np.float32(total) + weight) + shift) * scale
        elements = tuple(map(self._element, entry["elements"]))
        return Counter(elements, keys[order], np.asarray(values), list(map(_float32, entry["borders"])))

    def _split(self, entry: dict[str, Any]) -> Above | Equals | CounterAbove:
        expect_known(entry, _SPLIT, "A CatBoost split")
        kind, split = _at(self.splits, entry["split_index"])
        stated = entry["value"] if kind == "OneHotFeature" else _float32(entry["border"])
        expect(kind == entry["split_type"] and split[1] == stated, "a split does not match its index")
        return split

    def _symmetric(self, tree: dict[str, Any]) -> tuple[Fork | int, np.ndarray]:
        expect_known(tree, {"splits", "leaf_values", "leaf_weights"}, "A CatBoost tree")
        splits = [self._split(entry) for entry in tree["splits"] or ()]
        expect(len(splits) <= _DEEPEST, "a tree is too deep")
        expect(len(tree["leaf_values"]) == len(self.bias) << len(splits), "a tree's leaves do not match its depth")
        # Split i sets bit i of the leaf's position. Every level has one split, so any order of them will do.
        level: list[Any] = list(range(1 << len(splits)))
        order = sorted(range(len(splits)), key=lambda i: -self._n_keys(splits[i]))
        level = [sum((leaf >> place & 1) << i for place, i in enumerate(order)) for leaf in level]
        for i in order:
            level = [Fork(splits[i], *pair) for pair in zip(level[::2], level[1::2], strict=True)]
        return level[0], np.array(tree["leaf_values"], float).reshape(-1, len(self.bias))

    def _n_keys(self, split: Above | Equals | CounterAbove) -> int:
        return len(self.counters[split.counter].keys) if isinstance(split, CounterAbove) else 0

    def _nested(self, node: dict[str, Any], leaves: list[Any]) -> Fork | int:
        expect_known(node, {"split", "left", "right", "value", "weight"}, "A CatBoost node")
        if "split" in node:
            return Fork(
                self._split(node["split"]), self._nested(node["left"], leaves), self._nested(node["right"], leaves)
            )
        leaves.append(node["value"])
        return len(leaves) - 1


def export(model: Any, pool: Any = None) -> dict[str, Any]:
    """CatBoost writes its JSON only to a file."""
    with TemporaryDirectory() as folder:
        model.save_model(path := Path(folder, "model.json"), format="json", pool=pool)
        return json.loads(path.read_bytes())


def _expect_one_table_each(info: dict[str, Any]) -> None:
    """The export names a table by its columns and type alone, and so loses one of two that share those."""
    if any(re.match(r"model\d+:", key) for key in info):
        raise UnsupportedModelError(
            "A sum of CatBoost models with counters is not supported: its export is incomplete."
        )
    settings = info.get("params", {}).get("cat_feature_params", {})
    groups = [settings.get("simple_ctrs", []), settings.get("combinations_ctrs", [])]
    for group in *groups, *settings.get("per_feature_ctrs", {}).values():
        types = [own["ctr_type"] for own in group if "target_binarization" in own]
        if len(set(types)) < len(types):
            raise UnsupportedModelError(
                "A CatBoost model that lists one ctr_type twice is not supported: its export is incomplete. "
                "Give one entry several priors."
            )


def _float32(value: float) -> float:
    return float(np.float32(value))


def _at(entries: list[Any], index: int) -> Any:
    expect(0 <= index < len(entries), "an index is out of range")
    return entries[index]

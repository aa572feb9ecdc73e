"""LightGBM's text format, which alone keeps every threshold: `dump_model` rounds infinite ones."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from anchorex_adapters._boosters import MAX_CLASSES, MAX_COLUMNS, expect_size
from anchorex_plugin.ir.errors import UnsupportedModelError, expect, expect_known

_VERSIONS = ("v2", "v3", "v4")
_OBJECTIVE = re.compile(
    r"(?:binary|multiclassova num_class:\d+) sigmoid:(?P<sigmoid>[-+.e\d]+)|multiclass num_class:\d+"
    r"|(?:regression|regression_l1|huber|fair|quantile|mape)(?: sqrt)?|poisson|gamma|tweedie|cross_entropy(?:_lambda)?",
    re.ASCII,
)
# Python reads more spellings of a number than LightGBM does.
_NUMBERS = re.compile(r"[-+.0-9einfa ]*")
_SPLIT_KEYS = ("split_feature", "threshold", "decision_type", "left_child", "right_child")
_TREE_KEYS = ("num_leaves", "num_cat", *_SPLIT_KEYS, "leaf_value", "cat_boundaries", "cat_threshold")
_HEADER_KEYS = ("version", "num_class", "num_tree_per_iteration", "max_feature_idx", "objective", "feature_names")
_STATISTICS = "split_gain leaf_weight leaf_count internal_value internal_weight internal_count shrinkage"
_KNOWN_IN_TREE = {*_TREE_KEYS, *_STATISTICS.split(), "is_linear"}
_KNOWN_IN_HEADER = {
    *_HEADER_KEYS,
    "label_index",
    "feature_infos",
    "tree_sizes",
    "average_output",
    "monotone_constraints",
}

Block = dict[str, str]


@dataclass(frozen=True)
class Document:
    header: Block
    trees: list[Block]
    objective: str
    sigmoid: float
    n_outputs: int
    """The number of margins: 1 for a binary model."""
    names: list[str]
    ranges: list[str]
    """Per column, what training saw: `[low:high]`, category codes joined by colons, or `none`."""
    declared: set[int]
    """The columns that training was told to split as categories."""
    levels: list[list[Any]]
    """The levels of each column of pandas' category dtype. The format does not say which columns those are."""


def parse(text: str) -> Document:
    text = text.replace("\r\n", "\n")
    end = re.search(r"\n(?:end of trees|feature[ _]importances:)\n", text)
    body, tail = (text[: end.start()], text[end.end() - 1 :]) if end else (text, "")
    header, *trees = map(_block, body.split("\nTree="))
    if header.setdefault("version", "v2") not in _VERSIONS:
        raise UnsupportedModelError(f"LightGBM's format {header['version']} is not supported; {_VERSIONS[-1]} is.")
    is_early = header["version"] == "v2" and "\nparameters:" not in tail
    expect(end and (is_early or "\nend of parameters\n" in tail), "its text is cut short")
    if "tree_sizes" in header or not is_early:
        expect(len(trees) == len(header["tree_sizes"].split()), "its counts of trees disagree")
    objective = header.get("objective", "custom")
    if not (match := _OBJECTIVE.fullmatch(objective)):
        raise UnsupportedModelError(
            f"LightGBM's objective {objective} is not supported. Its built-in objectives for classification and "
            "regression are, and rankers and custom objectives are not."
        )
    if any(tree.get("is_linear", "0") != "0" for tree in trees):
        raise UnsupportedModelError("LightGBM's linear_tree is not supported: its leaves are not constant.")
    expect_known(header, _KNOWN_IN_HEADER, "The LightGBM model")
    expect_known(set().union(*trees), _KNOWN_IN_TREE, "A tree of the LightGBM model")

    n_outputs, sigmoid = count(header, "num_class"), float(match["sigmoid"] or 1)
    expect_size(n_outputs, MAX_CLASSES, "classes")
    stated = int(objective.split()[1].partition(":")[2]) if objective.startswith("multi") else 1
    expect(0 < n_outputs == stated == count(header, "num_tree_per_iteration"), "its counts of classes disagree")
    expect(len(trees) % n_outputs == 0, "its last round lacks trees")
    expect(0 < sigmoid < np.inf, "its sigmoid is not a positive number")
    names, ranges = header["feature_names"].split(" "), header["feature_infos"].split(" ")
    expect(len(names) == len(ranges) == count(header, "max_feature_idx") + 1, "its counts of columns disagree")
    expect_size(len(names), MAX_COLUMNS, "columns")

    listed = re.search(r"^\[categorical_feature: ([\d,]+)\]$", tail, re.MULTILINE)
    declared = set(map(int, listed[1].split(","))) if listed else set()
    trailer = tail.rpartition("\nend of parameters\n")[2].strip()
    has_levels = "pandas_categorical" in trailer if is_early else trailer
    levels = json.loads(trailer.rpartition("pandas_categorical:")[2]) if has_levels else None
    return Document(header, trees, objective.split()[0], sigmoid, n_outputs, names, ranges, declared, levels or [])


def numbers(block: Block, key: str, dtype: type, length: int) -> np.ndarray:
    text = block.get(key, "")
    expect(_NUMBERS.fullmatch(text), f"its `{key}` is not made of numbers")
    values: np.ndarray = np.array(text.split(), dtype)
    expect(len(values) == length, f"its `{key}` has the wrong length")
    return values


def count(block: Block, key: str) -> int:
    return int(numbers(block, key, np.uint32, 1)[0])


def essentials(document: Document) -> str:
    """The text with only the lines that prediction reads, all of which are checked. LightGBM trusts the others too."""
    lines = ["tree", "label_index=0", *(f"{key}={document.header[key]}" for key in _HEADER_KEYS)]
    lines += ["feature_infos=" + " ".join(["none"] * len(document.names))]
    lines += ["average_output"] * ("average_output" in document.header)
    for number, tree in enumerate(document.trees):
        lines += ["", f"Tree={number}", *(f"{key}={tree[key]}" for key in _TREE_KEYS if key in tree)]
    return "\n".join([*lines, "", "end of trees", "", f"pandas_categorical:{json.dumps(document.levels)}", ""])


def _block(text: str) -> Block:
    """The lines after the first, which is a title."""
    expect("\r" not in text and "\0" not in text, "its text holds control characters")
    return {key: value for key, _, value in (line.partition("=") for line in text.split("\n")[1:] if line)}

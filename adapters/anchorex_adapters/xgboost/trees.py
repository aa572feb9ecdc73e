"""XGBoost's trees: `float32(x) < threshold` goes left, listed categories go right."""

from __future__ import annotations

from collections import defaultdict
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from anchorex_adapters._boosters import runs
from anchorex_plugin.ir.errors import UnsupportedModelError
from anchorex_plugin.ir.floats import above, below, through_float32
from anchorex_plugin.ir.source import Override, Tree


class TreeReader:
    """Converts trees, and gathers the overrides and category codes that they use."""

    def __init__(self, missing: float) -> None:
        self.overrides: list[Override] = []
        self.codes: dict[int, set[int]] = defaultdict(set)
        self._numbers: dict[tuple[tuple[int, ...], bool], int] = {}
        self._marker: tuple[float, float] | None = None
        if not np.isnan(missing):
            low = -np.inf if np.float32(missing) == -np.inf else float(above(_last_under(missing)))
            self._marker = low, float(through_float32(np.float32(missing)))
            self.overrides += [Override((self._marker,), left=False), Override((self._marker,), left=True)]

    def read(self, tree: dict[str, Any], target: int, weight: float) -> Tree:
        left, right = np.array(tree["left_children"], np.int64), np.array(tree["right_children"], np.int64)
        column, condition = np.array(tree["split_indices"], np.int64), np.array(tree["split_conditions"], np.float32)
        if np.max(tree.get("split_type", 0), initial=0) > 1:
            raise UnsupportedModelError("The XGBoost model has a type of split that anchorex does not know.")
        vectors = _leaf_vectors(tree, np.where(left == -1, right, 0))
        scores = (condition if vectors is None else vectors).astype(np.float64) * weight

        # No value is under minus infinity, which only a mirrored split can say with `<=`.
        mirrored = (condition == -np.inf) & (left != -1)
        left, right = np.where(mirrored, right, left), np.where(mirrored, left, right)
        threshold = np.where(mirrored, np.inf, _last_under(condition))
        missing_left = np.array(tree["default_left"], bool) ^ mirrored
        override = missing_left.astype(np.int32) if self._marker else np.full(len(left), -1, np.int32)

        listed = np.array(tree.get("categories", ()), np.int64).tolist()
        spans = (map(int, tree.get(f"categories_{part}", ())) for part in ("nodes", "segments", "sizes"))
        for node, start, size in zip(*spans, strict=True):
            if left[node] != -1:  # a pruned split keeps its categories
                codes = tuple(listed[start : start + size])
                self.codes[int(column[node])].update(codes)
                threshold[node], override[node] = np.inf, self._send_right(codes, bool(missing_left[node]))
        return Tree(left, right, column, threshold, missing_left, scores, target if vectors is None else None, override)

    def _send_right(self, codes: tuple[int, ...], missing_left: bool) -> int:
        key = codes, missing_left
        if key not in self._numbers:
            # A fraction is truncated to its code, but no negative number is.
            ranges = [(_code_edge(start)[1], _code_edge(stop)[0]) for start, stop in runs(codes)]
            if self._marker:
                ranges = _without(ranges, *self._marker) if missing_left else [*ranges, self._marker]
            self._numbers[key] = len(self.overrides)
            self.overrides.append(Override(tuple(ranges), left=False))
        return self._numbers[key]


def _last_under(bound: ArrayLike) -> np.ndarray:
    """The largest float64 `x` for which `float32(x) < bound`."""
    with np.errstate(over="ignore"):
        return through_float32(np.nextafter(np.asarray(bound, np.float32), np.float32(-np.inf)))


@lru_cache(maxsize=1 << 16)
def _code_edge(code: int) -> tuple[float, float]:
    """The last float64 under a category's code as a float32, and the next one."""
    return float(_last_under(code)), float(above(_last_under(code)))


def _without(ranges: list[tuple[float, float]], start: float, end: float) -> list[tuple[float, float]]:
    before = [(low, min(high, float(below(start)))) for low, high in ranges if low < start]
    return before + [(max(low, float(above(end))), high) for low, high in ranges if high > end]


def _leaf_vectors(tree: dict[str, Any], leaf_rows: np.ndarray) -> np.ndarray | None:
    width = int(tree["tree_param"]["size_leaf_vector"])
    if width <= 1:
        return None
    if "leaf_weights" not in tree:
        raise UnsupportedModelError("Vector leaves from before XGBoost 3.2 are not supported, and crash later ones.")
    return np.array(tree["leaf_weights"], np.float32).reshape(-1, width)[leaf_rows]

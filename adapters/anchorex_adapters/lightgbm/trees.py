"""LightGBM's trees: `x <= threshold` and listed categories go left, after tiny values have become zero."""

from __future__ import annotations

import math
from collections import defaultdict

import numpy as np

from anchorex_adapters._boosters import runs
from anchorex_adapters.lightgbm.text import Block, count, numbers
from anchorex_plugin.ir.errors import expect
from anchorex_plugin.ir.floats import below
from anchorex_plugin.ir.source import Override, Tree

ZERO_BAND = float(np.float32(1e-35))
"""Magnitudes up to this one are read as zero."""
_CATEGORICAL, _DEFAULT_LEFT = 1, 2
_NOTHING_MISSING, _ZERO_MISSING, _NAN_MISSING = range(3)


class TreeReader:
    """Converts trees, and gathers the overrides and category codes that they use."""

    def __init__(self) -> None:
        self.overrides = [Override(((-ZERO_BAND, ZERO_BAND),), left) for left in (False, True)]
        self.codes: dict[int, set[int]] = defaultdict(set)
        self._sets: dict[bytes, tuple[int, list[int]]] = {}

    def read(self, tree: Block, target: int) -> Tree:
        n_leaves = count(tree, "num_leaves")
        n_splits = n_leaves - 1
        leaf_scores = numbers(tree, "leaf_value", np.float64, n_leaves)
        column = numbers(tree, "split_feature", np.int32, n_splits)
        threshold = numbers(tree, "threshold", np.float64, n_splits)
        flags = numbers(tree, "decision_type", np.int8, n_splits)
        children = np.array([numbers(tree, key, np.int32, n_splits) for key in ("left_child", "right_child")])
        expect(((children >= -n_leaves) & (children < n_splits)).all(), "a node points to a child that does not exist")
        left, right = np.where(children < 0, n_splits + ~children, children)

        missing_type = flags >> 2
        expect(((missing_type >= 0) & (missing_type <= _NAN_MISSING)).all(), "a split is of an unknown type")
        missing_left = np.where(missing_type == _NOTHING_MISSING, threshold >= 0, flags & _DEFAULT_LEFT > 0)
        override = np.where(missing_type == _ZERO_MISSING, missing_left, -1)
        band_edge = np.where(threshold < 0, below(-ZERO_BAND), ZERO_BAND)
        cut = np.where(np.abs(threshold) <= ZERO_BAND, band_edge, threshold)

        # These splits are mirrored, since `<=` can send every unlisted value left but not right.
        nodes, bitsets = np.flatnonzero(flags & _CATEGORICAL), _bitsets(tree)
        expect(np.isin(threshold[nodes], np.arange(len(bitsets))).all(), "a set of categories is out of range")
        left[nodes], right[nodes], cut[nodes], missing_left[nodes] = right[nodes], left[nodes], np.inf, True
        for node in nodes:
            override[node], codes = self._send_right(bitsets[int(threshold[node])])
            self.codes[int(column[node])].update(codes)

        def with_leaves(values: np.ndarray, at_leaf: int) -> np.ndarray:
            return np.concatenate([values, np.full(n_leaves, at_leaf, values.dtype)])

        return Tree(
            left=with_leaves(left, -1),
            right=with_leaves(right, -1),
            column=with_leaves(column, 0),
            threshold=with_leaves(cut, 0),
            missing_left=with_leaves(missing_left, False),
            scores=np.concatenate([np.zeros(n_splits), leaf_scores]),
            target=target,
            override=with_leaves(override, -1),
        )

    def _send_right(self, bitset: np.ndarray) -> tuple[int, list[int]]:
        if (key := bitset.tobytes()) not in self._sets:
            bits = np.unpackbits(bitset.astype("<u4").view(np.uint8), bitorder="little")
            codes = np.flatnonzero(bits).tolist()
            # Fractions are truncated towards zero, so code 0 starts just over -1.
            ranges = ((start or math.nextafter(-1, 0), math.nextafter(stop, 0)) for start, stop in runs(codes))
            self._sets[key] = len(self.overrides), codes
            self.overrides.append(Override(tuple(ranges), left=False))
        return self._sets[key]


def _bitsets(tree: Block) -> list[np.ndarray]:
    if not (n_sets := count(tree, "num_cat")):
        return []
    ends = numbers(tree, "cat_boundaries", np.int32, n_sets + 1)
    expect(ends[0] == 0 and (ends[1:] >= ends[:-1]).all(), "a set of categories is out of range")
    return np.split(numbers(tree, "cat_threshold", np.uint32, ends[-1]), ends[1:-1])

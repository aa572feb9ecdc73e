"""The sums of a forest's leaves for many rows of model columns, with the rows that reach a node as one bitset."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from anchorex_plugin.ir.folding import within
from anchorex_plugin.ir.forest import Forest
from anchorex_plugin.ir.source import Source

_NODE_WORDS_PER_CHUNK = 1 << 21


def leaf_sums(forest: Forest, source: Source, columns: np.ndarray) -> np.ndarray:
    """Rows by scores, without the base."""
    step = 64 * max(1, _NODE_WORDS_PER_CHUNK // len(forest.split))
    chunks = (columns[start : start + step] for start in range(0, len(columns), step))
    return np.vstack([_sums(forest, source, chunk) for chunk in chunks])


def _sums(forest: Forest, source: Source, columns: np.ndarray) -> np.ndarray:
    n_trees, goes_left = len(forest.target), _rows_that_go_left(forest, source, columns)
    level, start, leaves = np.full((n_trees, goes_left.shape[1]), ~np.uint64(0)), 0, []
    while len(level):
        split = forest.split[start : (start := start + len(level))]
        leaves.append(level[split < 0])
        left = level[split >= 0] & goes_left[split[split >= 0]]
        level = np.stack([left, level[split >= 0] ^ left], axis=1).reshape(-1, level.shape[1])

    # A row is in one leaf of each tree, so each bit of that leaf's number in its tree is a union of leaves.
    order = np.argsort(forest.leaf_tree, kind="stable")
    reached, firsts = np.vstack(leaves)[order], np.searchsorted(forest.leaf_tree[order], np.arange(n_trees))
    numbers = np.arange(len(order)) - firsts[forest.leaf_tree[order]]
    found = np.zeros((n_trees, len(columns)), np.min_scalar_type(numbers.max()))
    for bit in range(int(numbers.max()).bit_length()):
        unions = np.bitwise_or.reduceat(reached * (numbers[:, None] >> bit & 1).astype(np.uint64), firsts)
        found |= np.unpackbits(unions.view(np.uint8), axis=1, count=len(columns)).astype(found.dtype) << bit
    sums = np.zeros((len(columns), len(source.decision.base)))
    for target, scores, own in zip(forest.target, np.split(forest.scores[order], firsts[1:]), found, strict=True):
        sums[:, slice(None) if target < 0 else slice(target, target + 1)] += scores.take(own, axis=0)
    return sums


def _rows_that_go_left(forest: Forest, source: Source, columns: np.ndarray) -> np.ndarray:
    splits, rows = forest.splits, np.arange(len(columns))
    left = np.zeros((len(splits.column), -(-len(columns) // 64)), np.uint64)
    row_bits = (np.uint8(128) >> (rows & 7)).astype(np.uint8)

    def packed(flags: np.ndarray) -> np.ndarray:
        return np.packbits(np.pad(flags, (0, -len(flags) % 64))).view(np.uint64)

    for start, end in pairwise([*np.unique(splits.column, return_index=True)[1], len(left)]):
        values, own, override = columns[:, splits.column[start]], left[start:end], splits.override[start:end]
        # A column's splits are sorted by threshold, so a row goes left at one of them and at all that follow.
        first = splits.threshold[start:end].searchsorted(values)
        some = first < len(own)
        np.bitwise_or.at(own.view(np.uint8), (first[some], rows[some] >> 3), row_bits[some])
        np.bitwise_or.accumulate(own, out=own)
        own[splits.missing_left[start:end]] |= packed(np.isnan(values))
        distinct, place = np.unique(values, return_inverse=True) if override.max() >= 0 else (values, rows)
        for number in np.unique(override[override >= 0]).tolist():
            listed, where = packed(within(distinct, source.overrides[number])[place]), override == number
            own[where] = own[where] | listed if source.overrides[number].left else own[where] & ~listed
    return left

"""A lone tree without the splits that change no label. It has fewer cells, so more rows ask the same question."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from anchorex_plugin.ir.builder import Builder


def pruned(builder: Builder) -> Builder:
    """It has the same best rules, unless a reference with another label lies between two leaves that are merged."""
    (tree,) = builder.source.trees
    left, scores = np.array(tree.left), np.array(tree.scores).reshape(len(tree.left), -1)
    while True:
        forks = np.flatnonzero(left >= 0)
        # A node that cannot be reached may point anywhere.
        first, second = (np.clip(np.take(side, forks), 0, len(left) - 1) for side in (left, tree.right))
        idle = (left[first] < 0) & (left[second] < 0) & (scores[first] == scores[second]).all(axis=1)
        if not idle.any():
            break
        left[forks[idle]], scores[forks[idle]] = -1, scores[first[idle]]
    if np.array_equal(left, tree.left):
        return builder
    return Builder(
        replace(builder.source, trees=[replace(tree, left=left, scores=scores.reshape(np.shape(tree.scores)))])
    )

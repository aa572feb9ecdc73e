"""ONNX's node modes as the IR's splits."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from anchorex_adapters.onnx.chains import Shape
from anchorex_adapters.onnx.nodes import Mode, Nodes
from anchorex_adapters.onnx.votes import Tally
from anchorex_plugin.ir.errors import UnsupportedModelError, expect
from anchorex_plugin.ir.floats import above, below, through_float32
from anchorex_plugin.ir.source import Override, Tree


def build_trees(
    nodes: Nodes, shape: Shape, tally: Tally, precision: type[np.floating]
) -> tuple[list[Tree], list[Override]]:
    """The trees, and their sets of categories. Any input but float64 is compared as a float32."""
    mode, leaf = nodes.mode, nodes.mode == Mode.LEAF
    value = np.where(leaf, 0, nodes.value)
    expect(not np.isnan(value).any(), "a threshold is NaN")
    if not np.isin(mode[value == -np.inf], (Mode.LEQ, Mode.GT)).all():
        raise UnsupportedModelError("Only BRANCH_LEQ and BRANCH_GT nodes may compare with minus infinity.")
    rounded = through_float32 if precision is np.float32 else np.asarray
    threshold = rounded(np.where(np.isin(mode, (Mode.LT, Mode.GTE)), below(value), value))

    # Equal values go right, and all others left.
    matching = np.flatnonzero(np.isin(mode, (Mode.EQ, Mode.NEQ)))
    lows, highs = above(rounded(below(value[matching]))), threshold[matching]
    ranges = defaultdict(set)
    for head, low, high in zip(shape.head[matching].tolist(), lows.tolist(), highs.tolist(), strict=True):
        ranges[head].add((low, high))
    sets: dict[frozenset[tuple[float, float]], int] = {}
    override = np.full(len(mode), -1)
    override[list(ranges)] = [sets.setdefault(frozenset(members), len(sets)) for members in ranges.values()]
    threshold[matching] = np.inf

    true_left = np.isin(mode, (Mode.LEQ, Mode.LT, Mode.NEQ))
    missing_left = (shape.missing_true | (mode == Mode.NEQ)) == true_left
    kept = np.flatnonzero(shape.head == np.arange(len(mode)))
    order = kept[np.argsort(2 * shape.tree[kept] + (nodes.roots[shape.tree[kept]] != kept), kind="stable")]
    starts = np.searchsorted(shape.tree[order], np.arange(len(nodes.roots)))
    place = np.zeros(len(mode), np.intp)
    place[order] = np.arange(len(order)) - starts[shape.tree[order]]
    left = np.where(leaf, -1, place[np.where(true_left, nodes.true, shape.false)])
    right = np.where(leaf, -1, place[np.where(true_left, shape.false, nodes.true)])
    trees = [
        Tree(
            left=left[part],
            right=right[part],
            column=nodes.column[part],
            threshold=threshold[part],
            missing_left=missing_left[part],
            scores=tally.scores[part],
            target=None if tally.targets is None else int(tally.targets[t]),
            override=override[part],
            margin=None if tally.margin is None else tally.margin[part],
        )
        for t, part in enumerate(np.split(order, starts[1:]))
    ]
    return trees, [Override(tuple(sorted(members)), left=False) for members in sets]

"""A source's trees, validated and laid out in flat arrays."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from anchorex_plugin.ir.errors import UnsupportedModelError, expect
from anchorex_plugin.ir.source import Source

MAX_NODES = 50_000_000


class Splits(NamedTuple):
    """Distinct tests on model columns, sorted by column."""

    column: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    override: np.ndarray


@dataclass(frozen=True)
class Forest:
    """Nodes level by level across all trees: node `t` is the root of tree `t`, and siblings are adjacent."""

    split: np.ndarray
    """A position in `splits`, or -1 at a leaf."""
    child: np.ndarray
    """The left child; at a leaf, its row of `scores`."""
    splits: Splits
    scores: np.ndarray
    """Leaves by scores, or a single column if the trees have targets."""
    leaf_tree: np.ndarray
    target: np.ndarray
    """Each tree's score, or -1 if it scores them all."""


def flatten(source: Source) -> Forest:
    """Refuse damaged trees here, so that no kernel has to."""
    trees, cuts = source.trees, source.decision.cuts
    n_scores = len(source.classes) if cuts is None and source.classes else 1
    sizes = np.array([len(tree.left) for tree in trees], np.intp)
    if sizes.sum() > MAX_NODES:
        raise UnsupportedModelError(f"The model has {sizes.sum():,} nodes; the limit is {MAX_NODES:,}.")
    target = np.array([-1 if tree.target is None else tree.target for tree in trees], np.int32)
    width = n_scores if (target < 0).all() else 1
    expect(bool(sizes.all()), "a tree has no nodes")
    expect((target < 0).all() or ((target >= 0) & (target < n_scores)).all(), "a tree scores an unknown class")
    expect(len(source.decision.base) == n_scores, "its base scores do not match its classes")
    expect(np.isfinite(source.decision.base).all(), "a base score is not finite")
    if cuts is not None:
        expect(len(cuts) + 1 == len(source.classes), "its cuts do not match its classes")
        expect((np.r_[-np.inf, cuts] <= np.r_[cuts, np.inf]).all(), "its cuts do not rise")

    def gather(name: str, dtype: type, per_node: int = 1) -> np.ndarray:
        whole, start = np.full(sizes.sum() * per_node, -1, dtype), 0
        for tree, size in zip(trees, sizes * per_node, strict=True):
            if (part := getattr(tree, name)) is not None:
                expect(np.size(part) == size, f"a tree's `{name}` has the wrong length")
                # An index that is out of range must stay so in 32 bits.
                part = np.clip(np.asarray(part, np.int64), -2, 2**31 - 1) if dtype is np.int32 else part
                whole[start : start + size] = np.ravel(part)
            start += size
        return whole

    tree_of = np.repeat(np.arange(len(trees), dtype=np.int32), sizes)
    order, is_leaf = _breadth_first(gather("left", np.int32), gather("right", np.int32), tree_of, sizes)
    forks, leaves = order[~is_leaf], order[is_leaf]
    scores = gather("scores", np.float64, width).reshape(-1, width)[leaves]
    tests = Splits(
        gather("column", np.int32)[forks],
        gather("threshold", np.float64)[forks],
        gather("missing_left", bool)[forks],
        gather("override", np.int32)[forks],
    )
    n_columns = len(source.inputs if source.feeds is None else source.feeds)
    expect(np.isfinite(scores).all(), "a leaf is not a finite number")
    expect(not np.isnan(tests.threshold).any(), "a threshold is NaN")
    expect(((tests.column >= 0) & (tests.column < n_columns)).all(), "a feature index is out of range")
    expect((tests.override < len(source.overrides)).all(), "a set of categories is out of range")

    first, number = distinct_rows(tests)
    split = np.full(len(order), -1, np.int32)
    split[~is_leaf] = number
    child = np.empty(len(order), np.int32)
    child[is_leaf], child[~is_leaf] = np.arange(len(leaves)), np.arange(len(trees), len(order), 2)
    return Forest(split, child, Splits(*(part[first] for part in tests)), scores, tree_of[leaves], target)


def distinct_rows(columns: tuple[np.ndarray, ...]) -> tuple[np.ndarray, np.ndarray]:
    """One position for each distinct row of the columns, in sorted order, and each row's number among those."""
    order = np.lexsort(columns[::-1])
    new = np.ones(len(order), bool)
    new[1:] = np.any([column[order[1:]] != column[order[:-1]] for column in columns], axis=0)
    number = np.empty(len(order), np.int32)
    number[order] = np.cumsum(new) - 1
    return order[new], number


def _breadth_first(
    left: np.ndarray, right: np.ndarray, tree_of: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The reachable nodes level by level, and which of them are leaves."""
    roots = (np.cumsum(sizes) - sizes).astype(np.int32)
    levels, visits = [roots], np.zeros(len(left), np.int32)
    visits[roots] = 1
    while len(forks := levels[-1][left[levels[-1]] != -1]):
        children, tree = np.column_stack([left[forks], right[forks]]), tree_of[forks, None]
        expect(((children >= 0) & (children < sizes[tree])).all(), "a node points to a child that does not exist")
        levels.append((children + roots[tree]).ravel())
        np.add.at(visits, levels[-1], np.int32(1))
        expect((visits[levels[-1]] == 1).all(), "its nodes form a cycle or share a child")
    order = np.concatenate(levels)
    return order, left[order] == -1

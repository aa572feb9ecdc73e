"""SHAP values for any supported model: its trees go to shap in the plain form that shap takes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from anchorex_plugin.comparison.given import feeds_of, sum_columns, towards_classes
from anchorex_plugin.ir.errors import InputError, require
from anchorex_plugin.ir.folding import goes_left
from anchorex_plugin.ir.forest import Forest, Splits, flatten
from anchorex_plugin.ir.probing import Prober
from anchorex_plugin.ir.source import Source
from anchorex_plugin.ir.table import Table
from anchorex_plugin.results.rule import References

BACKGROUND_ROWS = 100
MOST_NODES = 2**15 - 1
"""shap numbers a tree's nodes in 16 bits, and overruns its memory on a larger one."""


class Recoded(NamedTuple):
    """Rows and splits in small integers, which survive shap's cast to float32. A value up to the cut goes left."""

    rows: np.ndarray
    origin: np.ndarray
    """The model column behind each column of `rows`."""
    split_column: np.ndarray
    split_cut: np.ndarray


def compute_values(prober: Prober, table: Table, classes: np.ndarray, references: References | None) -> np.ndarray:
    """Rows by raw columns: interventional SHAP values for each row's predicted class."""
    source, pool = prober.source, references.table if references is not None and len(references.table) else table
    if pool is table and len(table) < 2:
        raise InputError("SHAP values need background rows. Give the explainer references, or pass shap_values.")
    sample = require("shap").sample(np.arange(len(pool)), BACKGROUND_ROWS)
    rows, background = prober.run(table), prober.run(pool.take(sample))
    if source.formula is not None:
        values = towards_classes(_formula_values(source, table, rows, background), classes, 2)
    elif source.decision.cuts is not None:
        values = _tree_values(source, rows, background, np.zeros_like(classes))
        values = towards_classes(values, classes, len(source.classes))
    else:
        values = _tree_values(source, rows, background, classes)
    return sum_columns(values, feeds_of(source), len(table.names))


def _formula_values(source: Source, table: Table, rows: np.ndarray, background: np.ndarray) -> np.ndarray:
    def is_second_class(numbers: np.ndarray) -> np.ndarray:
        return (np.ravel(source.predict(Table(table.names, numbers))) == source.classes[-1]).astype(float)

    return require("shap").Explainer(is_second_class, background, seed=0)(rows, silent=True).values


def _tree_values(source: Source, rows: np.ndarray, background: np.ndarray, classes: np.ndarray) -> np.ndarray:
    forest, values = flatten(source), np.zeros(rows.shape)
    recoded = _recode(source, forest.splits, np.vstack([rows, background]))
    explained, background = np.split(recoded.rows, [len(rows)])
    for label in np.unique(classes):
        # With two classes, one of them may score nothing, so the output is the lead over the other.
        n_scores = len(source.decision.base)
        weights = np.where(np.arange(n_scores) == label, 1.0, -1.0 * (n_scores == 2))
        if trees := list(_plain_trees(forest, recoded, weights)):
            explainer = require("shap").TreeExplainer({"trees": trees}, background)
            found = explainer.shap_values(explained[classes == label])
            values[classes == label] = sum_columns(found, recoded.origin, rows.shape[1])
    return values


def _recode(source: Source, splits: Splits, rows: np.ndarray) -> Recoded:
    """A column becomes its rank among its thresholds. A split that is no threshold gets a column of its own."""
    columns: list[np.ndarray] = []
    origin: list[int] = []
    split_column, split_cut = np.zeros(len(splits.column), np.intp), np.zeros(len(splits.column))
    for column in np.unique(splits.column):
        at, values = np.flatnonzero(splits.column == column), rows[:, column]
        left = goes_left(source, Splits(*(part[at] for part in splits)), values)
        as_missing = np.isnan(values) | (left == splits.missing_left[at, None]).all(axis=0)
        ordered = ~np.isnan(values) & (left == (values <= splits.threshold[at, None])).all(axis=0)
        if (ordered | as_missing).all():
            thresholds, split_cut[at] = np.unique(splits.threshold[at], return_inverse=True)
            split_column[at] = len(columns)
            columns.append(np.where(ordered, thresholds.searchsorted(values), np.nan))
        else:
            sides, side_of = np.unique(~left, axis=0, return_inverse=True)
            split_column[at] = len(columns) + side_of.ravel()
            columns.extend(sides)
        origin += [column] * (len(columns) - len(origin))
    matrix = np.array(columns, float).reshape(-1, len(rows)).T
    return Recoded(np.ascontiguousarray(matrix), np.array(origin, np.intp), split_column, split_cut + 0.5)


def _plain_trees(forest: Forest, recoded: Recoded, weights: np.ndarray) -> Iterator[dict[str, Any]]:
    """The trees that can move the weighted sum of class scores."""
    for root, target in enumerate(forest.target):
        if forest.split[root] < 0 or (target >= 0 and not weights[target]):
            continue
        for nodes, pruned in _pieces(forest, root, root, []):
            split = forest.split[nodes]
            is_fork, is_leaf, scores = (split >= 0) & ~pruned, (split < 0) & ~pruned, np.zeros((len(nodes), 1))
            leaves = forest.scores[forest.child[nodes[is_leaf]]]
            scores[is_leaf, 0] = leaves @ (weights[[target]] if target >= 0 else weights)
            left = np.where(is_fork, 2 * np.cumsum(is_fork) - 1, -1)
            right = left + is_fork
            yield {
                "children_left": left,
                "children_right": right,
                "children_default": np.where(forest.splits.missing_left[split], left, right),
                "features": np.where(is_fork, recoded.split_column[split], -1),
                "thresholds": recoded.split_cut[split],
                "values": scores,
                "node_sample_weight": np.ones(len(nodes)),
            }


def _pieces(forest: Forest, root: int, top: int, pruned: list[int]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Trees that add up to the branch at `top`: nodes level by level, and which of them are cut off to score zero."""
    levels = [np.array([root])]
    while len(forks := levels[-1][(forest.split[levels[-1]] >= 0) & ~np.isin(levels[-1], pruned)]):
        levels.append((forest.child[forks, None] + [0, 1]).ravel())
    nodes, left = np.concatenate(levels), forest.child[top]
    if len(nodes) <= MOST_NODES:
        yield nodes, np.isin(nodes, pruned)
    else:
        yield from _pieces(forest, root, left, [*pruned, left + 1])
        yield from _pieces(forest, root, left + 1, [*pruned, left])

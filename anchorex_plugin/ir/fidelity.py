"""The guard against a misread model: the trees must give the real model's scores, and the IR its labels."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from anchorex_plugin.ir.bands import real_scores
from anchorex_plugin.ir.branch_probes import branch_points, edge_points
from anchorex_plugin.ir.errors import AnchorexError, UnsupportedModelError
from anchorex_plugin.ir.model import Model
from anchorex_plugin.ir.probing import Prober
from anchorex_plugin.ir.quiet import quietly
from anchorex_plugin.ir.routes import misrouted_splits
from anchorex_plugin.ir.sums import leaf_sums
from anchorex_plugin.ir.table import Table

_N_PROBES = 200
"""Of each kind, for labels: random edges, references, and mixtures of the two."""
_N_LINK_PROBES = 128
_MAX_VALUES = 1 << 21
_MAX_WALKS = 1 << 21
"""Rows times trees, for scores."""
_MAX_NODE_ROWS = 1 << 30
_EPSILON = float(np.finfo(np.float64).eps)


def check_fidelity(model: Model, references: np.ndarray | None = None, thorough: bool = True) -> None:
    """Compare on reference points and at and beside thresholds; if `thorough`, on each side of every split that fits.

    Near-ties may differ in their labels, and scores by the library's rounding.
    """
    domain, forest, rng = model.theory, model.forest, np.random.default_rng(0)
    most = max(8, _MAX_VALUES // max(1, len(domain.names)))
    points = edge_points(model.grid, rng, min(_N_PROBES, most))
    if references is not None and len(references):
        # Probes near real rows reach the parts of the trees that matter.
        mixed = np.where(rng.random(points.shape) < 0.25, points, rng.choice(references, len(points)))
        points = np.vstack([points, mixed, references[rng.permutation(len(references))[: len(points)]]])
    ours, clear = model.classify(model.grid.locate(points))
    clear &= ~model.grid.undecided(points).any(axis=1)
    table = domain.decode(points)
    _expect_none(model, table, clear & (ours != _answer(model, model.ask, table)), "labels")
    if not thorough or not len(forest.target):
        return
    points = points[rng.permutation(len(points))[:_N_LINK_PROBES]]
    if all(tree.walk for tree in model.source.trees):
        if (is_wrong := misrouted_splits(model.source, rng)).any():
            raise _misread(model, f"it sends rows the other way at {is_wrong.sum()} of {len(is_wrong)} splits")
    else:
        room = min(most, _MAX_WALKS // len(forest.target), _MAX_NODE_ROWS // len(forest.split))
        points = np.vstack([points, branch_points(model, rng, max(room, 8))])
    _check_scores(model, domain.decode(points))


def _check_scores(model: Model, table: Table) -> None:
    source, scoring = model.source, model.scoring
    columns = _answer(model, Prober(source, model.theory).run, table)
    totals = leaf_sums(model.forest, source, columns) + source.decision.base
    link = source.link if source.score is not None and source.trees[0].margin is None else None
    # Where the library has walked each tree, one call shows that they are added up rightly.
    if source.margins is not None and not (link and source.trees[0].walk):
        theirs = np.reshape(_answer(model, source.margins, table), (len(table), -1))
        ours = totals[:, -theirs.shape[1] :]
        _expect_none(model, table, ~(np.abs(ours - theirs) <= _rounding(model, ours)).all(axis=1), "scores")
        table, totals = table.take(slice(_N_LINK_PROBES)), totals[:_N_LINK_PROBES]
    if link is not None:
        margins = totals[:, -1]
        low, high = link.bounds(margins - _rounding(model, margins), margins + _rounding(model, margins))
        scores = _answer(model, lambda rows: real_scores(source, rows), table)
        _expect_none(model, table, ~((low <= scores) & (scores <= high)), "scores")
    elif source.margins is None:
        # With labels alone to go by, a row counts if no rounding can change its label.
        sums = np.rint(totals * scoring.scale).astype(np.int64) - scoring.base
        doubt = len(model.forest.target) * int(scoring.charge.max())
        ours, clear = scoring.decide(sums, np.full(len(sums), doubt))
        _expect_none(model, table, clear & (ours != _answer(model, model.ask, table)), "labels")


def _rounding(model: Model, totals: np.ndarray) -> np.ndarray:
    """What a proof allows for, and a little more for a total that the library gives only through a mean."""
    scoring = model.scoring
    return (scoring.allowance + scoring.charge.max()) / scoring.scale + 8 * _EPSILON * np.abs(totals)


def _answer(model: Model, call: Callable[[Table], Any], table: Table) -> np.ndarray:
    try:
        with quietly(model.source):
            return np.asarray(call(table))
    except AnchorexError:
        raise
    except Exception as error:
        raise UnsupportedModelError(f"{model.source.description} fails on rows that it should take: {error}") from error


def _expect_none(model: Model, table: Table, is_wrong: np.ndarray, verb: str) -> None:
    if len(wrong := np.flatnonzero(is_wrong)):
        row = table.take(wrong[:1]).to_pandas().iloc[0, :20].to_dict()
        raise _misread(model, f"it {verb} {len(wrong)} of {len(table)} test rows otherwise, such as {row}")


def _misread(model: Model, how: str) -> UnsupportedModelError:
    return UnsupportedModelError(
        f"{model.source.description} does not predict as its trees say, so no rule can be proven: {how}."
    )

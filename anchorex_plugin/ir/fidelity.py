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
from anchorex_plugin.ir.sums import leaf_sums
from anchorex_plugin.ir.table import Table

_N_PROBES = 200
"""Of each kind, for labels: random edges, references, and mixtures of the two."""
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
    if thorough and len(forest.target):
        if model.source.link is not None and model.source.score is not None:
            _check_link(model, table.take(slice(None, None, 4)))
        room = min(most, _MAX_WALKS // len(forest.target), _MAX_NODE_ROWS // len(forest.split))
        _check_sums(model, domain.decode(branch_points(model, rng, max(room, 8))))


def _check_sums(model: Model, table: Table) -> None:
    source, scoring, totals = model.source, model.scoring, _totals(model, table)
    if source.margins is not None:
        theirs = np.reshape(_answer(model, source.margins, table), (len(table), -1))
        ours = totals[:, -theirs.shape[1] :]
        _expect_none(model, table, ~(np.abs(ours - theirs) <= _rounding(model, ours)).all(axis=1), "scores")
    elif source.link is not None and source.score is not None and source.trees[0].margin is None:
        _check_link(model, table)
    else:
        # With labels alone to go by, a row counts if no rounding can change its label.
        sums = np.rint(totals * scoring.scale).astype(np.int64) - scoring.base
        doubt = len(model.forest.target) * int(scoring.charge.max())
        ours, clear = scoring.decide(sums, np.full(len(sums), doubt))
        _expect_none(model, table, clear & (ours != _answer(model, model.ask, table)), "labels")


def _check_link(model: Model, table: Table) -> None:
    source = model.source
    assert source.link is not None
    if source.trees[0].margin is None:
        margins = _totals(model, table)[:, -1]
        low, high = source.link.bounds(margins - _rounding(model, margins), margins + _rounding(model, margins))
        scores = _answer(model, lambda rows: real_scores(source, rows), table)
        _expect_none(model, table, ~((low <= scores) & (scores <= high)), "scores")


def _totals(model: Model, table: Table) -> np.ndarray:
    columns = _answer(model, Prober(model.source, model.theory).run, table)
    return leaf_sums(model.forest, model.source, columns) + model.source.decision.base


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
        raise UnsupportedModelError(
            f"{model.source.description} does not predict as its trees say, so no rule can be proven: it {verb} "
            f"{len(wrong)} of {len(table)} test rows otherwise, such as {row}."
        )

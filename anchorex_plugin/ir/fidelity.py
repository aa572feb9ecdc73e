"""The guard against a misread model: the IR must give the real model's labels."""

from __future__ import annotations

import numpy as np

from anchorex_plugin.ir.errors import AnchorexError, UnsupportedModelError
from anchorex_plugin.ir.model import Model

_MAX_REFERENCES = 2000
_N_PROBES = 400
_MAX_VALUES = 1 << 21


def check_fidelity(model: Model, references: np.ndarray | None = None, thorough: bool = True) -> None:
    """Compare labels on reference points and on probes at and beside thresholds. Near-ties may differ."""
    domain, rng = model.theory, np.random.default_rng(0)
    most = max(8, _MAX_VALUES // max(1, len(domain.names)))
    points = _edge_points(model, rng, min(_N_PROBES, most))
    if references is not None and len(references):
        # Probes near real rows reach the parts of the trees that matter.
        mixed = np.where(rng.random(points.shape) < 0.25, points, rng.choice(references, len(points)))
        points = np.vstack([points, mixed, references[rng.permutation(len(references))[: min(_MAX_REFERENCES, most)]]])
    ours, clear = model.classify(model.grid.locate(points))
    table = domain.decode(points)
    try:
        theirs = model.ask(table)
    except AnchorexError:
        raise
    except Exception as error:
        raise UnsupportedModelError(f"{model.source.description} fails on rows that it should take: {error}") from error
    if len(wrong := np.flatnonzero(clear & (ours != theirs))):
        row = table.take(wrong[:1]).to_pandas().iloc[0, :20].to_dict()
        raise UnsupportedModelError(
            f"{model.source.description} does not predict as its trees say, so no rule can be proven: it labels "
            f"{len(wrong)} of {len(points)} test rows otherwise, such as {row}."
        )


def _edge_points(model: Model, rng: np.random.Generator, count: int) -> np.ndarray:
    grid = model.grid
    points = np.empty((count, len(grid.n_cells)))
    for f, n_cells in enumerate(grid.n_cells):
        ends = np.concatenate([grid.lows[f][1:], grid.highs[f][: max(grid.n_ordered[f] - 1, 0)], grid.values(f)[:1]])
        points[:, f] = ends[rng.integers(len(ends), size=count)] if n_cells > 1 else ends[0]
    return points

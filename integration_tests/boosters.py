"""Comparing the IR of a booster with the library's own labels."""

import numpy as np
import pandas as pd
from scipy import sparse

from anchorex_plugin import read_model
from anchorex_plugin.ir.builder import Builder
from anchorex_plugin.ir.probing import accepts_levels, with_level
from anchorex_plugin.reading import read_rows


def labels_of(model, X, unseen=None):
    """The labels by the trees alone, and which are clear of a near-tie. `unseen` gives columns more levels."""
    ir = read_model(model)
    for j, levels in (unseen or {}).items():
        assert accepts_levels(ir.source, ir.theory, j, levels)
        ir = Builder(ir.source).build(with_level(ir.theory, j, *levels))
    points = ir.theory.encode(read_rows(X, ir.theory).table)
    assert ir.theory.admits(points).all()
    classes, clear = ir.classify(ir.grid.locate(points))
    return np.array(ir.classes)[classes], clear


def assert_agrees(model, predict, X, unseen=None):
    ours, clear = labels_of(model, X, unseen)
    assert clear.all()
    np.testing.assert_array_equal(ours, predict(X))


def assert_case_agrees(case, rng):
    """On the case's rows, and on rows whose numbers are missing or at and beside the edges of cells."""
    ir = read_model(case.model)
    is_frame = isinstance(case.X, pd.DataFrame)
    probes = pd.DataFrame(case.X.toarray() if sparse.issparse(case.X) else case.X).sample(
        400, replace=True, random_state=rng
    )
    for j, name in enumerate(probes):
        if ir.grid.n_ordered[j]:
            edges = np.append(ir.grid.highs[j][: ir.grid.n_ordered[j] - 1], 0.0)
            values = np.concatenate([edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf), [np.nan]])
            probes[name] = rng.choice(values[~(np.abs(values) > 1e38)], len(probes))
    unseen = {}
    for j, raw in enumerate(ir.source.inputs):
        if raw.kind == "category" and not is_frame and (others := set(probes[j].dropna()) - set(raw.levels)):
            unseen[j] = sorted(others | set(case.X[:, j][~np.isnan(case.X[:, j])].tolist()) - set(raw.levels))
    for X in case.X, probes if is_frame else probes.to_numpy():
        ours, clear = labels_of(case.model, X, unseen)
        np.testing.assert_array_equal(ours[clear], case.predict(X)[clear])
    return clear.mean()


def beside(*values):
    """A column of the values and their neighbours in float32 and float64, with the midpoints between those."""
    wide = np.array(values, float)
    narrow = wide.astype(np.float32)
    neighbours = [np.nextafter(narrow, np.float32(end)).astype(float) for end in (-np.inf, np.inf)]
    centres = np.concatenate([wide, narrow, *neighbours, *((narrow + other) / 2 for other in neighbours)])
    return np.concatenate([centres, np.nextafter(centres, -np.inf), np.nextafter(centres, np.inf), [np.nan]])[:, None]

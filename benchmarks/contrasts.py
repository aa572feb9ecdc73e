"""Contrasts beside treecf's exact search, on default XGBoost models. Needs `pip install treecf`.

Both get one row per call and the same time limit. treecf gets our scales, the columns' standard deviations, and
`sparsity_weight=100`. Every column is read as real numbers, since treecf would move a whole number by a fraction.
Both answers are measured from their rows, in float32 as XGBoost reads them.
"""

from __future__ import annotations

import argparse
import warnings
from statistics import fmean, geometric_mean

import numpy as np
import treecf

from anchorex_plugin import AnchoredExplainer
from benchmarks.cases import Data, estimator, load
from benchmarks.measuring import count_of, duration, parser_for, print_header, print_row, ratio, timed

USUAL_SETS = ["wdbc", "biodegradation", "spambase"]


def size(row: np.ndarray, changed: np.ndarray, scales: np.ndarray) -> tuple[int, float]:
    """The number of changed features, and the distance."""
    moves = np.abs(changed.astype(np.float32) - row)[changed != row] / scales[changed != row]
    return len(moves), round(moves.sum(), 9)


def report(data: Data, options: argparse.Namespace) -> None:
    train, rows = data.train.to_numpy(float), data.rows(options.rows).to_numpy(float)
    model = estimator("XGBoost", options.seed).fit(train, data.labels)
    scales = np.where(train.std(axis=0) > 0, train.std(axis=0), 1)
    explainer, rival = AnchoredExplainer(model, train), treecf.Explainer(model, normalizers=scales)

    def run(row: np.ndarray, label: int) -> tuple:
        seconds, (ours,) = timed(explainer.contrast, row, time_limit=options.limit)
        target = treecf.Target.raw(op="<=" if label else ">=", value=0.0)
        settings = {"backend": "exact", "sparsity_weight": 100, "time_budget_s": options.limit, "seed": options.seed}
        their_seconds, theirs = timed(rival.explain, row, target, **settings)
        changed = np.array(list(ours.row.values())) if ours.exists else None, getattr(theirs, "x_cf", None)
        sizes = [
            size(row, other, scales) if other is not None and model.predict(other[None]) != label else (np.inf, np.inf)
            for other in changed
        ]
        return *sizes, ours.optimal, theirs.proof == "optimal", seconds, their_seconds

    labels = model.predict(rows)
    run(rows[0], labels[0])  # both leave some set-up to their first row
    ours, theirs, proven, their_proven, *seconds = zip(*map(run, rows, labels), strict=True)
    means = [geometric_mean(own) for own in seconds]
    print_row(
        *(data.name, *(f"{fmean(n for n, _ in sizes):.2f}" for sizes in (ours, theirs))),
        count_of(a < b for a, b in zip(ours, theirs, strict=True)),
        count_of(a > b for a, b in zip(ours, theirs, strict=True)),
        *(count_of(proven), count_of(their_proven), *map(duration, means), ratio(*means)),
    )


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("names", nargs="*", help=f"numeric data sets; with --data, by default {', '.join(USUAL_SETS)}")
    parser.add_argument("--rows", type=int, default=30)
    parser.add_argument("--limit", type=float, default=2, help="seconds per row")
    options = parser.parse_args()
    warnings.simplefilter("ignore", treecf.TreecfWarning)
    print_header(
        "Contrasts: mean features, and geometric mean time per row",
        *("data set", "features", "features, treecf", "smaller than treecf's", "larger than treecf's"),
        *("proven", "proven, treecf", "time", "time, treecf", "time / treecf's"),
    )
    for data in load(options.names or (USUAL_SETS if options.data else ["wdbc"]), options.data, options.seed):
        report(data, options)


if __name__ == "__main__":
    main()

"""Features per rule: by default, with objective="shortest", and when bounds are dropped in column order.

The column-order baseline starts from the hull of the default rule's anchors, so it has at least the same k. It keeps a
bound whose check runs out of time, which counts against it; the table says how often that happened. Coverage is the
mean share of the other held-out rows that a rule covers.
"""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from statistics import fmean, median
from typing import NamedTuple

import numpy as np
import pandas as pd

from anchorex_plugin import AnchoredExplanation, Rule
from anchorex_plugin.engine.questions import Question
from benchmarks.cases import Case, fit, load, warm_up
from benchmarks.measuring import count_of, parser_for, print_header, print_row, ratio

KINDS = ["forest", "XGBoost"]
USUAL_SETS = ["german", "wdbc", "adult"]
MOST_REFERENCES = 1000


class Baseline(NamedTuple):
    box: np.ndarray
    n_features: int
    outcomes: list[str]


def drop_in_column_order(question: Question, rule: Rule, seconds_per_check: float) -> Baseline:
    """Drop each bound or excluded level of the anchors' hull in turn, if the box stays proven and free of foes."""
    prepared, task = question.prepared, question.task
    grid, outer = prepared.model.grid, task.outer
    cells = grid.locate(prepared.points)
    is_foe = prepared.classes != task.label
    is_foe[rule.conflicts] = False
    box, foes, outcomes = grid.hull(np.vstack([task.origin, cells[rule.anchors]])), cells[is_foe], []
    with prepared.searcher() as searcher:
        for slot in np.argsort(grid.slot_feature, kind="stable"):
            if box[slot] >= outer[slot]:
                continue
            trial = box.copy()
            trial[slot] = outer[slot]
            if not grid.contains(trial, foes).all(axis=1).any():
                searcher.start(task._replace(time_limit=seconds_per_check))
                outcomes.append(searcher.find_counterexample(trial).kind)
                box = trial if outcomes[-1] == "none" else box
    return Baseline(box, len(set(grid.slot_feature[box < outer])), outcomes)


def coverage(rules: AnchoredExplanation, held_out: pd.DataFrame) -> str:
    """Rule `i` explains held-out row `i`, which it covers by construction."""
    shares = [np.delete(rule.covers(held_out), i % len(held_out)).mean() for i, rule in enumerate(rules)]
    return f"{fmean(shares):.1%}"


def median_and_mean(lengths: Sequence[int]) -> str:
    return f"{median(lengths):g} ({fmean(lengths):.1f})"


def report(kind: str, case: Case, options: argparse.Namespace) -> None:
    data, rows = case.data, case.data.rows(options.rows)
    n_references = min(len(data.train) // 10, MOST_REFERENCES) if options.references is None else options.references
    explainer = case.explainer(n_references)
    default = explainer(rows, time_limit=options.limit, progress=False)
    shortest = explainer(rows, time_limit=options.limit, objective="shortest", progress=False)
    posed = explainer._pose(rows, (), None)
    questions = [posed.distinct[i] for i in posed.which]
    found = [i for i in range(len(rows)) if default[i].exists and shortest[i].exists]
    baselines = [drop_in_column_order(questions[i], default[i], options.check_limit) for i in found]
    in_order = [baseline.n_features for baseline in baselines]
    by_default, fewest = ([len(rules[i].features) for i in found] for rules in (default, shortest))
    print_row(
        *(data.name, kind, len(explainer.references.table), *map(median_and_mean, (in_order, by_default, fewest))),
        ratio(median(by_default), median(in_order)),
        *(coverage(rules, data.held_out) for rules in (default, shortest)),
        count_of(rule.minimal for rule in default),
        count_of(rule.shortest for rule in shortest),
        count_of(outcome == "timeout" for baseline in baselines for outcome in baseline.outcomes),
    )


def parse_arguments() -> argparse.Namespace:
    parser = parser_for(__doc__)
    parser.add_argument("names", nargs="*", help=f"data sets; with --data, by default {', '.join(USUAL_SETS)}")
    parser.add_argument("--models", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--references", type=int, help=f"by default 10%% of the training rows, up to {MOST_REFERENCES}")
    parser.add_argument("--rows", type=int, default=10)
    parser.add_argument("--limit", type=float, default=2, help="seconds per row")
    parser.add_argument("--check-limit", type=float, default=0.25, help="seconds for each check of the baseline")
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    warm_up()
    print_header(
        "Features per rule: median (mean)",
        *("data set", "model", "references", "column order", "default", "shortest", "default / column order"),
        *("coverage, default", "coverage, shortest", "proven minimal", "proven shortest", "baseline checks undecided"),
    )
    for data in load(options.names or (USUAL_SETS if options.data else ()), options.data, options.seed):
        for kind in options.models:
            report(kind, fit(kind, data, options.seed), options)


if __name__ == "__main__":
    main()

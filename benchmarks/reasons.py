"""Reasons, judged on rows that neither the model nor the explainer saw, beside proven rules and SHAP values.

The model is fitted on 60% of a table, which are also the references. Coverage is the share of the other rows with the
same prediction that is covered. shap's time is that of its interventional TreeExplainer with 100 background rows.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import shap
from sklearn.pipeline import Pipeline

from benchmarks.cases import KINDS, Case, estimator, fit, load, one_hot, warm_up
from benchmarks.measuring import duration, parser_for, print_header, print_row, timed

BACKGROUND_ROWS = 100


def time_shap(kind: str, case: Case, n_rows: int, seed: int) -> float:
    """Seconds per row, without the set-up."""
    data, encoder = case.data, one_hot().fit(case.data.train)
    train, rows = encoder.transform(data.train), encoder.transform(data.rows(n_rows))
    model = case.model[-1] if isinstance(case.model, Pipeline) else case.model
    if kind != "forest" and data.text_columns:
        # shap's interventional mode does not follow native categorical splits.
        model = estimator(kind, seed).fit(train, data.labels)
    if kind == "XGBoost":
        model = model.get_booster()  # shap refuses a classifier that merely allows categories
    explainer = shap.TreeExplainer(model, train[:BACKGROUND_ROWS], feature_perturbation="interventional")
    return timed(explainer.shap_values, rows, check_additivity=False)[0] / n_rows


def judge(results: Iterable[Any], unseen: Any, labels: np.ndarray) -> np.ndarray:
    """The mean number of features, precision and coverage."""
    figures = []
    for result in results:
        covered, same = result.covers(unseen), labels == result.prediction
        precision = same[covered].mean() if covered.any() else np.nan
        figures.append((len(result.features), precision, (covered & same).sum() / max(same.sum(), 1)))
    return np.ma.masked_invalid(figures).mean(axis=0).filled(np.nan)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("names", nargs="*", help="data sets; by default all")
    parser.add_argument("--model", choices=KINDS, default="LightGBM")
    parser.add_argument("--rows", type=int, default=20)
    options = parser.parse_args()
    warm_up()
    columns = "features", "precision", "coverage", "time", "shap's time", "a rule's features", "a rule's coverage"
    print_header(f"Reasons for a default {options.model} model", "data set", *columns)
    for data in load(options.names, options.data, options.seed, share=0.6):
        case = fit(options.model, data, options.seed)
        explainer, rows = case.explainer(), case.rows_of_each_label(options.rows)
        unseen = case.data.held_out.drop(rows.index)
        explainer.reasons(rows[:1], prove=False)
        seconds, reasons = timed(explainer.reasons, rows, prove=False, progress=False)
        labels, rules = case.model.predict(unseen), explainer(rows, progress=False)
        (size, precision, coverage), (rule_size, _, rule_coverage) = (
            judge(x, unseen, labels) for x in (reasons, rules)
        )
        times = seconds / len(rows), time_shap(options.model, case, len(rows), options.seed)
        figures = f"{size:.1f}", f"{precision:.0%}", f"{coverage:.0%}", *map(duration, times)
        print_row(data.name, *figures, f"{rule_size:.1f}", f"{rule_coverage:.0%}")


if __name__ == "__main__":
    main()

"""Default settings on default models, beside shap's interventional TreeExplainer.

The second table says how much a forest's rules gain from a long search. Rows that were proven optimal cannot gain, so
only others are run again. If `--reruns` leaves some out, the share for all rows is an estimate: it takes them to gain
as the rerun rows did. Each rerun can take the whole long limit.
"""

from __future__ import annotations

import argparse
from statistics import median

import shap
from sklearn.pipeline import Pipeline

from anchorex_plugin import AnchoredExplainer, AnchoredExplanation
from benchmarks.cases import Case, estimator, fit, load, one_hot, warm_up
from benchmarks.measuring import count_of, duration, parser_for, print_header, print_row, ratio, timed

KINDS = ["forest", "XGBoost", "LightGBM"]
BACKGROUND_ROWS = 100


def time_shap(kind: str, case: Case, n_rows: int, seed: int) -> tuple[float, str]:
    """Seconds per row without the set-up, and the model that was timed."""
    data, encoder = case.data, one_hot().fit(case.data.train)
    train, rows = encoder.transform(data.train), encoder.transform(data.rows(n_rows))
    model, subject = case.model[-1] if isinstance(case.model, Pipeline) else case.model, "the same model"
    if kind != "forest" and data.text_columns:
        # shap's interventional mode does not follow native categorical splits.
        model, subject = estimator(kind, seed).fit(train, data.labels), "a refit on one-hot columns"
    if kind == "XGBoost":
        model = model.get_booster()  # shap refuses a classifier that merely allows categories
    explainer = shap.TreeExplainer(model, train[:BACKGROUND_ROWS], feature_perturbation="interventional")
    return timed(explainer.shap_values, rows, check_additivity=False)[0] / n_rows, subject


def report_defaults(
    kind: str, case: Case, options: argparse.Namespace
) -> tuple[AnchoredExplainer, AnchoredExplanation]:
    set_up, explainer = timed(case.explainer, options.references)
    seconds, rules = timed(explainer, case.data.rows(options.rows), time_limit=options.limit, progress=False)
    typical, mean = median(rule.stats.seconds for rule in rules), seconds / len(rules)
    shap_seconds, subject = time_shap(kind, case, options.rows, options.seed)
    print_row(
        *(case.data.name, kind, len(explainer.references.table), duration(set_up)),
        *(count_of(rule.optimal for rule in rules), duration(typical), duration(mean)),
        *(duration(shap_seconds), ratio(typical, shap_seconds), ratio(mean, shap_seconds), subject),
    )
    return explainer, rules


def report_long_search(
    case: Case, explainer: AnchoredExplainer, rules: AnchoredExplanation, options: argparse.Namespace
) -> None:
    unproven = [i for i, rule in enumerate(rules) if not rule.optimal]
    again, total = unproven[: options.reruns], sum(rule.k for rule in rules)
    before = sum(rules[i].k for i in again)
    rows = case.data.rows(len(rules))
    after = sum(explainer(rows.iloc[[i]], time_limit=options.long_limit)[0].k for i in again)
    if again == unproven:
        share = ratio(total, total + after - before)
    elif before:
        gain = (after / before - 1) * sum(rules[i].k for i in unproven)
        share = f"{ratio(total, total + gain)} (estimate)"
    else:
        share = "-"
    bound = sum(rule.k_bound for rule in rules)
    print_row(case.data.name, total, bound, f"{len(again)} of {len(unproven)}", before, after, share)


def parse_arguments() -> argparse.Namespace:
    parser = parser_for(__doc__)
    parser.add_argument("names", nargs="*", help="data sets; by default all")
    parser.add_argument("--models", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--references", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=20)
    parser.add_argument("--limit", type=float, default=2, help="seconds per row")
    parser.add_argument("--long-limit", type=float, default=60, help="seconds per rerun row")
    parser.add_argument("--reruns", type=int, default=1, help="the most rows to rerun per data set")
    return parser.parse_args()


def main() -> None:
    options, forests = parse_arguments(), []
    warm_up()
    print_header(
        f"Default settings, {options.limit:g} s per row",
        *("data set", "model", "references", "set-up", "proven optimal", "median per row", "mean per row"),
        *("shap per row", "median / shap", "mean / shap", "shap timed on"),
    )
    for data in load(options.names, options.data, options.seed):
        for kind in options.models:
            case = fit(kind, data, options.seed)
            explained = report_defaults(kind, case, options)
            if kind == "forest":
                forests.append((case, *explained))
    short, long = f"{options.limit:g} s", f"{options.long_limit:g} s"
    if forests:
        print_header(
            f"Forests in {short} and in {long}",
            *("data set", f"total k in {short}", "its proven bound", "unproven rows rerun"),
            *(f"their k in {short}", f"their k in {long}", f"total k, {short} / {long}"),
        )
    for forest in forests:
        report_long_search(*forest, options)


if __name__ == "__main__":
    main()

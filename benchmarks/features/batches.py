"""The time for a batch: through ONNX, on two threads, and where the search itself is trivial."""

from __future__ import annotations

from dataclasses import replace
from statistics import median
from typing import Any

import numpy as np
import onnx

from benchmarks.cases import Case, estimator, fit
from benchmarks.features.plan import Plan
from benchmarks.measuring import count_of, duration, print_header, print_row, ratio, timed


def export(kind: str, model: Any, rows: np.ndarray) -> onnx.ModelProto:
    # An exporter can lag behind its library, and only this benchmark needs one.
    if kind == "forest":
        import skl2onnx

        return skl2onnx.to_onnx(model, rows[:1])
    import onnxmltools
    from onnxmltools.convert.common.data_types import FloatTensorType

    return onnxmltools.convert_xgboost(model, initial_types=[("X", FloatTensorType([None, rows.shape[1]]))])


def onnx_against_source(plan: Plan) -> None:
    """On few rows and only the numeric columns, since rows that reach the time limit would hide any difference."""
    print_header(
        f"An ONNX export against its source, on the numeric columns of {plan.name}",
        *("model", "source", "ONNX", "ONNX / source", "total k, source", "total k, ONNX", "timed out, of both"),
    )
    data, n_train = plan.data, 1000
    numeric = data.train.columns.drop(data.text_columns)
    data = replace(
        data, train=data.train[numeric][:n_train], labels=data.labels[:n_train], held_out=data.held_out[numeric]
    )
    data = data.cast(np.float32)
    train, rows = data.train.to_numpy(), data.rows(plan.size(20))
    for kind in ("forest", "XGBoost"):
        model = estimator(kind, plan.seed, n_estimators=plan.size(100)).fit(train, data.labels)
        explainers = [Case(form, data).explainer(plan.size(200)) for form in (model, export(kind, model, train))]
        (source, rules), (exported, twins) = (timed(explainer, rows, progress=False) for explainer in explainers)
        print_row(
            *(kind, duration(source), duration(exported), ratio(exported, source)),
            *(sum(rule.k for rule in found) for found in (rules, twins)),
            count_of(rule.stats.timed_out for rule in (*rules, *twins)),
        )


def threads(plan: Plan) -> None:
    print_header(f"Threads, for XGBoost on {plan.name}", "rows", "one thread", "two threads", "speed-up", "timed out")
    case = plan.default("XGBoost")
    explainer, few = case.explainer(plan.size(1000)), case.data.rows(plan.size(8))
    rows = few.iloc[np.arange(plan.size(256)) % len(few)]  # every chunk of the batch then costs the same
    explainer(few, n_jobs=2, progress=False)
    (one, rules), (two, _) = (timed(explainer, rows, n_jobs=n_jobs, progress=False) for n_jobs in (1, 2))
    print_row(
        len(rows), duration(one), duration(two), ratio(one, two), count_of(rule.stats.timed_out for rule in rules)
    )


def single_trees(plan: Plan) -> None:
    """The whole time for an easy row bounds Python's overhead from above, as part of the search is Python too."""
    print_header(
        f"Single trees on {plan.name}, per row",
        *("tree", "references", "rows", "median search", "mean of the whole call", "of that, outside the search"),
    )
    for name, depth, n_references, n_rows in (("depth 3", 3, 100, 10_000), ("fully grown", None, 3000, 200)):
        case = fit("tree", plan.data, plan.seed, max_depth=depth)
        explainer = case.explainer(plan.size(n_references))
        seconds, rules = timed(explainer, case.data.rows(plan.size(n_rows)), progress=False)
        searches = [rule.stats.seconds for rule in rules]
        per_row = median(searches), seconds / len(rules), (seconds - sum(searches)) / len(rules)
        print_row(name, len(explainer.references.table), len(rules), *map(duration, per_row))

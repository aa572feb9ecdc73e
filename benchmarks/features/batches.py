"""The time for a batch: through ONNX, on two threads, and of very many rows."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import onnx

from anchorex_plugin import AnchoredExplanation
from benchmarks.cases import Case, estimator, fit, generate, split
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
    explainer, rows = case.explainer(plan.size(1000)), case.data.rows(plan.size(256))
    explainer(rows[:8], n_jobs=2, progress=False)
    (one, rules), (two, _) = (timed(explainer, rows, n_jobs=n_jobs, progress=False) for n_jobs in (1, 2))
    print_row(
        len(rows), duration(one), duration(two), ratio(one, two), count_of(rule.stats.timed_out for rule in rules)
    )


def large_batches(plan: Plan) -> None:
    print_header("Large batches of distinct rows, on generated data", "what", "rows", "time")
    data = split("generated", generate(plan.size(10_000) + 100), plan.seed)
    rows = generate(plan.size(100_000), seed=1).iloc[:, :-1]
    seconds, rules = timed(fit("tree", data, plan.seed, max_depth=5).explainer(), rows, progress=False)
    print_row("rules for a tree of depth 5", len(rows), duration(seconds))
    seconds, saved = timed(rules.to_json)
    print_row("saving them", len(rows), duration(seconds))
    print_row("loading them", len(rows), duration(timed(AnchoredExplanation.from_json, saved)[0]))
    case = fit("LightGBM", data, plan.seed, n_estimators=plan.size(100))
    rows = rows[: plan.size(10_000)].astype(case.data.train.dtypes)
    seconds, _ = timed(case.explainer().reasons, rows, prove=False, progress=False)
    print_row("reasons for a default LightGBM model", len(rows), duration(seconds))

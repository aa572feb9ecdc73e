"""The questions, exports, plots and commands, on a small XGBoost model and on a default one."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from anchorex_plugin import AnchoredExplanation, plots
from benchmarks.cases import Case, fit, generate, split
from benchmarks.features.plan import Plan
from benchmarks.measuring import duration, print_header, print_row, run_python, timed

Timings = Iterator[tuple[str, int, float]]
"""What was done, for how many rows or rules, and in how many seconds."""


class Workload(NamedTuple):
    case: Case
    n_references: int
    n_rows: int
    n_hard_rows: int
    """For the questions that take much longer than an explanation."""
    n_bulk_rows: int
    """For those that need no search."""

    def __str__(self) -> str:
        return f"{self.case.model.n_estimators} trees on {self.case.data.name}, {self.n_references:,} references"


def small_workload(plan: Plan) -> Workload:
    data = split("generated", generate(1000), plan.seed)
    case = fit("XGBoost", data, plan.seed, n_estimators=plan.size(10), max_depth=3)
    return Workload(case, 100, *map(plan.size, (10, 10, 1000)))


def large_workload(plan: Plan) -> Workload:
    return Workload(plan.default("XGBoost"), 1000, *map(plan.size, (100, 10, 1_000_000)))


def draw(plot: Callable[..., Any], subject: Any) -> None:
    figure = Figure()
    plot(subject, ax=figure.subplots(), show=False)
    figure.savefig(BytesIO(), format="png")


def time_library(work: Workload) -> Timings:
    rows, hard, bulk = map(work.case.data.rows, (work.n_rows, work.n_hard_rows, work.n_bulk_rows))
    seconds, explainer = timed(work.case.explainer, work.n_references)
    yield "set-up", work.n_references, seconds
    seconds, rules = timed(explainer, rows, progress=False)
    yield "explain", len(rows), seconds
    seconds, comparison = timed(explainer.compare, rules[: len(hard)])
    yield "compare, with its SHAP values", len(hard), seconds
    seconds, saved = timed(rules.to_json)
    yield "to_json", len(rows), seconds
    to_predict = bulk[: max(len(bulk) // 10, 1)]
    calls: dict[str, tuple[int, Callable[[], Any]]] = {
        "from_json": (len(rows), lambda: AnchoredExplanation.from_json(saved)),
        "reasons, with their set-up": (len(rows), lambda: explainer.reasons(rows, prove=False, progress=False)),
        "reasons and proofs": (len(rows), lambda: explainer.reasons(rows, progress=False)),
        "bounds": (len(hard), lambda: [explainer.bounds(rule) for rule in rules[: len(hard)]]),
        "shortest": (len(hard), lambda: explainer(hard, objective="shortest", progress=False)),
        "contrast": (len(rows), lambda: explainer.contrast(rows, progress=False)),
        "check": (len(rows), lambda: [explainer.check(rule) for rule in rules]),
        "predict": (len(to_predict), lambda: explainer.predict(to_predict)),
        "covers": (len(bulk), lambda: rules[0].covers(bulk)),
        "summary": (len(rows), rules.summary),
        "text": (len(rows), lambda: str(rules)),
        "to_frame": (len(rows), rules.to_frame),
        "to_shap": (len(rows), rules.to_shap),
        "to_sql": (len(rows), lambda: [rule.to_sql() for rule in rules]),
        "to_query": (len(rows), lambda: [rule.to_query() for rule in rules]),
        "to_html, the report": (len(rows), rules.to_html),
        "plots.rule, to PNG": (1, lambda: draw(plots.rule, rules[0])),
        "plots.summary, to PNG": (len(rows), lambda: draw(plots.summary, rules)),
        "plots.compare, to PNG": (len(hard), lambda: draw(plots.compare, comparison)),
    }
    for name, (count, call) in calls.items():
        yield name, count, timed(call)[0]


def time_commands(work: Workload) -> Timings:
    data, n = work.case.data, work.n_references
    with TemporaryDirectory() as folder:
        model, rows, references, rules = (Path(folder, name) for name in ("m.json", "x.csv", "r.csv", "rules.json"))
        work.case.model.save_model(model)
        data.rows(work.n_rows).to_csv(rows, index=False)
        data.train[:n].assign(true_class=data.labels[:n]).to_csv(references, index=False)
        commands = {
            "explain": [rows, "--references", references, "--label", "true_class", "--output", rules],
            "reasons": [rows, "--references", references, "--output", Path(folder, "report.html")],
            "verify": [rules],
        }
        for name, arguments in commands.items():
            yield (
                f"anchorex {name}",
                work.n_rows,
                timed(run_python, "-m", "anchorex_plugin", name, model, *arguments)[0],
            )


def side_by_side(title: str, measure: Callable[[Workload], Timings], plan: Plan) -> None:
    small, large = small_workload(plan), large_workload(plan)
    print_header(f"{title}. Small: {small}. Large: {large}", "feature", "rows", "small", "rows", "large")
    for (name, few, quick), (_, many, slow) in zip(measure(small), measure(large), strict=True):
        print_row(name, few, duration(quick), many, duration(slow))


def library(plan: Plan) -> None:
    list(time_library(small_workload(plan)))  # the first use imports shap and loads fonts and templates
    side_by_side("The library, on XGBoost", time_library, plan)


def command_line(plan: Plan) -> None:
    side_by_side("The command line with its start-up, on XGBoost", time_commands, plan)

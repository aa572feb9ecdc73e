"""Time and peak memory, each case in a new process that fits its own model."""

from __future__ import annotations

import re
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from benchmarks.cases import Case, fit, generate, split, warm_up
from benchmarks.features.plan import Plan
from benchmarks.measuring import count_of, duration, print_header, print_row, timed

COLUMNS = "set-up", "per rule", "total k", "proven optimal", "reasons, in all", "peak memory over the model"


def megabytes(field: str) -> float:
    """From Linux's own account, since `getrusage` carries the parent's peak over to a new process."""
    return int(re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def measure(case: Case, n_references: int, n_rows: int) -> list[str]:
    """The memory over the model includes numba and the compiled search, which load after it is first read."""
    before = megabytes("VmRSS")
    warm_up()
    set_up, explainer = timed(case.explainer, max(n_references, 30))
    seconds, rules = timed(explainer, case.data.rows(n_rows), progress=False)
    found = duration(seconds / n_rows), f"{sum(rule.k for rule in rules):,}", count_of(rule.optimal for rule in rules)
    reasons = timed(explainer.reasons, case.data.rows(n_rows), prove=False, progress=False)[0]
    return [duration(set_up), *found, duration(reasons), f"{megabytes('VmHWM') - before:.0f} MB"]


def measure_generated(plan: Plan, n_trees: int, n_references: int, n_rows: int) -> list[str]:
    data = split("generated", generate(max(plan.size(120_000), 100)), plan.seed)
    return measure(fit("XGBoost", data, plan.seed, n_estimators=n_trees, max_depth=4), n_references, n_rows)


def measure_forest(plan: Plan) -> list[str]:
    return measure(plan.default("forest"), plan.size(1000), plan.size(40))


def in_new_process(function: Callable[..., list[str]], *arguments: Any) -> list[str]:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def tenfold(plan: Plan) -> None:
    print_header("Scaling, for XGBoost of depth 4 on generated data", "trees", "references", "rows", *COLUMNS)
    for full in (
        (20, 1000, 10),
        (200, 1000, 10),
        (20, 10_000, 10),
        (20, 100_000, 10),
        (20, 1000, 100),
        (20, 1000, 1000),
    ):
        sizes = list(map(plan.size, full))
        print_row(*sizes, *in_new_process(measure_generated, plan, *sizes))


def default_forest(plan: Plan) -> None:
    print_header(f"A default forest with {plan.size(1000):,} references", "data set", *COLUMNS)
    print_row(plan.name, *in_new_process(measure_forest, plan))

"""Start-up, as the wall time of a whole new process."""

from __future__ import annotations

import os
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.features.plan import Plan
from benchmarks.measuring import duration, print_header, print_row, run_python, timed

FIT = """
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
X, y = load_iris(return_X_y=True)
model = RandomForestClassifier(10, random_state=0).fit(X, y)
"""
EXPLAIN = f"""{FIT}
from anchorex_plugin import AnchoredExplainer
print(AnchoredExplainer(model, X, y)(X[:1]))
"""


def compiled(plan: Plan) -> None:
    n_runs = plan.size(3)
    print_header("Start-up once compiled", "a new process that runs", f"median of {n_runs}")
    programs = {
        "`import anchorex_plugin`": ["-c", "import anchorex_plugin"],
        "`anchorex --help`": ["-m", "anchorex_plugin", "--help"],
        "scikit-learn alone, fitting 10 trees": ["-c", FIT],
        "the same and a first explanation": ["-c", EXPLAIN],
    }
    for name, arguments in programs.items():
        print_row(name, duration(median(timed(run_python, *arguments)[0] for _ in range(n_runs))))


def first_ever(_: Plan) -> None:
    print_header("The first-ever explanation", "with an empty cache", "the next time", "compilation")
    with TemporaryDirectory() as cache:
        env = os.environ | {"NUMBA_CACHE_DIR": cache}
        first, second = (timed(run_python, "-c", EXPLAIN, env=env)[0] for _ in range(2))
    print_row(duration(first), duration(second), duration(first - second))

"""Small model files with their CSV files, and a way to run the command on them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner
from sklearn.ensemble import RandomForestClassifier

from anchorex_plugin.cli import main

from .cli_onnx import runtime_outputs, save_forest

REGIONS = ["NA", "007", "Île, sud", "EU"]


@dataclass
class Files:
    model: Path
    rows: Path
    references: Path
    X: pd.DataFrame
    y: pd.Series

    @property
    def explain(self):
        return "explain", self.model, self.rows, "--references", self.references, "--label", "target"

    def predict(self, X):
        return runtime_outputs(self.model, X)[0]


def anchorex(*arguments, **options):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)


def refusal(*arguments):
    """The one line with which the command turns down a mistake."""
    result = anchorex(*arguments)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1), result.output
    return result.stderr


def loans(n=200):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"age": rng.integers(18, 70, n) * 1.0, "debt": rng.normal(0, 9, n).round(2), "region": rng.choice(REGIONS, n)}
    )
    score = (X.age > 40) * 1 + (X.debt < 1.5) + X.region.isin(["NA", "007"])
    return X, (score >= 2).astype(int).rename("target")


def write_tables(model, X, y):
    files = Files(model, model.with_name("rows.csv"), model.with_name("ref.csv"), X, y)
    X[:6].to_csv(files.rows, index=False)
    X.join(y)[6:60].to_csv(files.references, index=False)
    return files


def small_forest():
    return RandomForestClassifier(5, max_depth=4, random_state=0)


def named_onnx(folder, labels=("no", "yes")):
    """A pipeline with an input per column."""
    X, y = loans()
    y = y.map(dict(enumerate(labels)))
    matrix = np.column_stack([*(X.region == region for region in sorted(REGIONS)), X.age, X.debt])
    save_forest(folder / "model.onnx", small_forest().fit(matrix, y), sorted(REGIONS))
    return write_tables(folder / "model.onnx", X, y)


def unnamed_onnx(folder, flipped=False):
    """A forest with one matrix as its input."""
    X, y = loans()
    X = X.assign(region=X.region.isin(["NA", "007"]) * 1.0)
    forest = small_forest().fit(X.to_numpy(), 1 - y if flipped else y)
    save_forest(folder / "model.onnx", forest)
    return write_tables(folder / "model.onnx", X, y)

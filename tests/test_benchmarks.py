"""The benchmark scripts, run at tiny sizes, and the baseline that one of them builds."""

import runpy
import sys
from importlib import import_module
from itertools import islice

import numpy as np
import pytest

from anchorex_plugin import AnchoredExplainer

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")


@pytest.fixture(autouse=True)
def restore_threads(monkeypatch):
    """Importing the benchmarks sets this for good, so the tests import them only once it will be put back."""
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Runs a script on a folder with one data set, and returns each table as a list of rows by column name."""
    import_module("benchmarks.cases").generate(150).to_csv(tmp_path / "toy.csv", index=False)

    def tables(script, arguments):
        monkeypatch.setattr(sys, "argv", [script, *arguments.split(), "--data", str(tmp_path)])
        runpy.run_module(f"benchmarks.{script}", run_name="__main__")
        found = []
        for block in capsys.readouterr().out.split("\n## ")[1:]:
            header, _, *rows = (line[2:-2].split(" | ") for line in block.splitlines() if line.startswith("|"))
            found.append([dict(zip(header, row, strict=True)) for row in rows])
        return found

    return tables


def test_defaults(run):
    ((row,),) = run("defaults", "--rows 2 --references 20 --limit 10 --models XGBoost LightGBM")
    assert (row["references"], row["XGBoost"][-8:], row["LightGBM"][-8:]) == ("20", "(2 of 2)", "(2 of 2)")


def test_reasons(run):
    ((row,),) = run("reasons", "--rows 4")
    assert 1 <= float(row["features"]) <= 4
    assert int(row["precision"][:-1]) > 60


def test_methods(run):
    ((row,),) = run("methods", "--rows 1 --limit 0.5")
    assert int(row["sat: total k"]) <= int(row["box: total k"])


def test_brevity(run):
    ((row,),) = run("brevity", "toy --models XGBoost --rows 3 --limit 10 --check-limit 10")
    assert (row["references"], row["proven shortest"]) == ("13", "3 of 3")
    in_order, default, shortest = (float(row[name].split()[0]) for name in ("column order", "default", "shortest"))
    assert 0 < shortest <= min(default, in_order)


def test_the_column_order_baseline_is_a_rule_with_the_same_anchors():
    cases, brevity = import_module("benchmarks.cases"), import_module("benchmarks.brevity")
    case = cases.fit("forest", cases.split("toy", cases.generate(300), 0), 0, n_estimators=5, max_depth=4)
    explainer, rows, others = case.explainer(40), case.data.rows(8), cases.generate(5000, 1).iloc[:, :-1]
    labels, posed = case.model.predict(others), explainer._pose(rows, (), None)
    points = explainer._pose(others, (), None).points
    for i, rule in zip(posed.which, explainer(rows, time_limit=None), strict=True):
        question = posed.distinct[i]
        baseline, grid = brevity.drop_in_column_order(question, rule, 10), question.prepared.model.grid
        held = grid.contains(baseline.box, grid.locate(question.prepared.points)).all(axis=1)
        assert held.sum() == rule.k + len(rule.conflicts)
        assert set(labels[grid.contains(baseline.box, grid.locate(points)).all(axis=1)]) == {rule.prediction}
        assert baseline.n_features < len(rows.columns)


def test_the_onnx_forest_is_the_forest():
    (_, forest), (_, exported) = islice(import_module("benchmarks.features.reading").models(3, 20, 0), 2)
    rows = np.random.default_rng(1).random((200, forest.n_features_in_), np.float32)
    clear = abs(forest.predict_proba(rows)[:, 1] - 0.5) > 1e-4
    assert (AnchoredExplainer(exported).predict(rows[clear]) == forest.predict(rows[clear])).all()


@needs_linux
def test_features(run, monkeypatch):
    # A new process for each case would take most of a minute.
    monkeypatch.setattr("benchmarks.features.scaling.in_new_process", lambda function, *given: function(*given))
    tables = run("features", "reading pipelines operations onnx threads batches scaling --set toy --scale 0.002")
    assert list(map(len, tables)) == [4, 2, 23, 2, 1, 4, 6]
    assert all(row["total k, source"] == row["total k, ONNX"] for row in tables[3])


@needs_linux
def test_features_in_new_processes(run):
    commands, starts, (memory,) = run("features", "cli startup memory --set toy --scale 0.002")
    assert (len(commands), len(starts)) == (3, 4)
    assert 0 < int(memory["peak memory over the model"].split()[0]) < 1000

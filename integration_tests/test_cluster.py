"""Batches on threads, on a Dask cluster, and under Ctrl-C."""

import pickle
import signal
import threading
import time

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from sklearn.datasets import load_digits, load_wine
from sklearn.ensemble import RandomForestClassifier

from anchorex_plugin import AnchoredExplainer
from anchorex_plugin.engine.batch import Batch

from .random_models import lightgbm, onnx, sklearn, xgboost

KINDS = {
    f"{module.__name__.rpartition('.')[2]}-{name}": kind
    for module in (sklearn, xgboost, lightgbm, onnx)
    for name, kind in module.KINDS.items()
}


def contents(explanation):
    return [(rule.prediction, rule.conditions, rule.anchors.tolist(), rule.k_bound) for rule in explanation]


@pytest.fixture(scope="module")
def wine():
    """An explainer, rows that need two domains, and their rules from a serial run."""
    X, y = load_wine(return_X_y=True, as_frame=True)
    explainer = AnchoredExplainer(RandomForestClassifier(9, max_depth=3, random_state=0).fit(X, y), X, y)
    rows = X[::5].copy()
    rows.iloc[::4, 0] = np.nan
    return explainer, rows, contents(explainer(rows, time_limit=None))


def test_threads_give_the_same_rules(wine):
    explainer, rows, serial = wine
    assert contents(explainer(rows, time_limit=None, n_jobs=3)) == serial


def test_dask_cluster_gives_the_same_rules(wine):
    explainer, rows, serial = wine
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **quiet) as cluster,
        Client(cluster) as client,
    ):
        with joblib.parallel_config(backend="dask"):
            assert contents(explainer(rows, time_limit=None)) == serial
        assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.mark.parametrize("kind", KINDS)
def test_explainer_pickles_before_and_after_use(kind):
    case = KINDS[kind](np.random.default_rng(0))
    explainer, rows = AnchoredExplainer(case.model, case.X, case.y), case.X[:4]
    fresh = pickle.dumps(explainer)
    explanation = explainer(rows, time_limit=None)
    for rule in filter(lambda rule: rule.exists, explanation):
        assert explainer.check(rule).holds is not False
    for saved in fresh, pickle.dumps(explainer):
        assert contents(pickle.loads(saved)(rows, time_limit=None)) == contents(explanation)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_keeps_the_finished_rows(n_jobs, monkeypatch):
    X, y = load_digits(return_X_y=True)
    model = RandomForestClassifier(30, max_depth=6, random_state=0).fit(X, y)
    explainer, record, sent = AnchoredExplainer(model, X[:300], y[:300]), Batch._record, []

    def press():
        sent.append(time.perf_counter())
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    timer = threading.Timer(0.05, press)

    def record_then_press(batch, answers):
        record(batch, answers)
        if 2 in answers and timer.ident is None:
            timer.start()

    monkeypatch.setattr(Batch, "_record", record_then_press)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            explainer(X, time_limit=0.2, n_jobs=n_jobs)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert time.perf_counter() - sent[0] < 3
    kept = explainer.interrupted
    assert 3 <= len(kept) < 100
    assert "explainer.interrupted" in caught.value.__notes__[0]
    for position, rule in zip(kept.index, kept, strict=True):
        assert rule.prediction == model.predict(X[[position]])[0]
        assert rule.covers(X[[position]]).all() == bool(rule.exists)
    monkeypatch.undo()
    assert len(explainer(X[:2], time_limit=0.1, n_jobs=n_jobs)) == 2

"""Batches on threads, on a Dask cluster, and under Ctrl-C."""

import multiprocessing
import pickle
import signal
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from sklearn.datasets import load_digits, load_wine
from sklearn.ensemble import RandomForestClassifier

from anchorex_plugin import AnchoredExplainer, InputError
from anchorex_plugin import explainer as explainer_module
from anchorex_plugin.engine import batch
from anchorex_plugin.engine.batch import Batch
from anchorex_plugin.engine.prepared import PreparedModel
from anchorex_plugin.ir.quiet import quietly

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


def test_the_multiprocessing_backend_gives_the_same_rules(wine):
    explainer, rows, serial = wine
    with joblib.parallel_config(backend="multiprocessing"):
        assert contents(explainer(rows, time_limit=None, n_jobs=2)) == serial


def test_the_configured_number_of_threads_is_used(wine, monkeypatch):
    (explainer, rows, serial), work = wine, Batch._work
    both_work, threads = threading.Barrier(2, timeout=20), set()

    def meet_then_work(batch, questions):
        if threading.get_ident() not in threads:
            threads.add(threading.get_ident())
            both_work.wait()
        return work(batch, questions)

    monkeypatch.setattr(Batch, "_work", meet_then_work)
    with joblib.parallel_config(n_jobs=2):
        assert contents(explainer(rows, time_limit=None)) == serial


@pytest.mark.parametrize(("question", "step"), [("__call__", "find_rule"), ("contrast", "find_contrast")])
def test_interrupted_holds_the_finished_rows_of_the_latest_call(wine, monkeypatch, question, step):
    (explainer, rows, _), solve = wine, getattr(explainer_module, step)
    ask, rows = getattr(explainer, question), rows.iloc[[1, 10, 1, 22, 10, 30]]
    whole, allowed = [str(result) for result in ask(rows, time_limit=None)], iter(range(2))

    def solve_twice(*arguments):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        return solve(*arguments)

    monkeypatch.setattr(explainer_module, step, solve_twice)
    with pytest.raises(KeyboardInterrupt):
        ask(rows, time_limit=None)
    assert [str(result) for result in explainer.interrupted] == [whole[i] for i in (0, 1, 2, 4)]
    for bad_rows, error in (rows, KeyboardInterrupt), (rows.iloc[:, :3], InputError):
        explainer.interrupted = "stale"
        with pytest.raises(error):
            ask(bad_rows)
        assert explainer.interrupted is None


def test_the_bar_starts_once_the_kernels_are_there_and_counts_rows(wine, monkeypatch):
    (explainer, rows, _), events, new_searcher = wine, [], PreparedModel._new_searcher
    explainer = pickle.loads(pickle.dumps(explainer))

    class Bar(batch.tqdm):
        def __init__(self, **options):
            events.append(self)
            super().__init__(**options)

    monkeypatch.setattr(batch, "tqdm", Bar)
    monkeypatch.setattr(PreparedModel, "_new_searcher", lambda own: (new_searcher(own), events.append("loaded"))[0])
    explainer(rows.iloc[[1, 1, 1, 30]], progress=True)
    loaded, bar = events
    assert (loaded, bar.n, bar.total) == ("loaded", 4, 4)


def test_overlapping_threads_leave_the_warning_filters_alone():
    """The first thread to come is the first to leave, which is the order that `catch_warnings` gets wrong."""
    before, came, left = list(warnings.filters), threading.Event(), threading.Event()

    def second():
        with quietly(), warnings.catch_warnings():
            came.set()
            left.wait(20)
            warnings.warn("a library's", stacklevel=1)

    with ThreadPoolExecutor(1) as pool:
        with quietly():
            done = pool.submit(second)
            came.wait(20)
        left.set()
        done.result()
    assert warnings.filters == before


@pytest.mark.filterwarnings("ignore:This process.*multi-threaded")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_slow_model_holds_up_neither_other_explainers_nor_a_forked_child(wine):
    (explainer, rows, _), stuck, release = wine, threading.Event(), threading.Event()
    source, parent = explainer.source, multiprocessing.current_process()

    def predict(table):
        if multiprocessing.current_process() is parent:
            stuck.set()
            release.wait(60)
        return source.predict(table)

    def in_child():
        assert len(AnchoredExplainer(slow).predict(rows)) == len(rows)
        assert ("ignore", None, Warning, None, 0) not in warnings.filters

    slow = replace(source, predict=predict)
    with ThreadPoolExecutor(2) as pool:
        try:
            pool.submit(AnchoredExplainer, slow)
            assert stuck.wait(20)
            pool.submit(AnchoredExplainer, source).result(20)
            child = multiprocessing.get_context("fork").Process(target=in_child)
            child.start()
            child.join(20)
            status = child.exitcode
            child.kill()
        finally:
            release.set()
    assert status == 0

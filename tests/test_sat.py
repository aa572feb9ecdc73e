"""The paper's algorithm against brute force and the compiled search."""

import os
import pickle
import signal
import threading
import time
from dataclasses import replace
from itertools import combinations, count

import numpy as np
import pytest
from pysat.formula import CNF
from sklearn.datasets import load_breast_cancer, make_classification
from sklearn.ensemble import RandomForestClassifier

from anchorex_plugin import AnchoredExplainer, BooleanClassifier, Theory, feature
from anchorex_plugin.ir.source import Decision
from anchorex_plugin.native.host import Runtime
from anchorex_plugin.sat import oracle as sat_oracle
from anchorex_plugin.sat.encoding import has_cnf

from .brute_force import seeds
from .random_ir import constrained_problem, fitted_problem, pick, source_of, truth_of, written_problem


def as_voting(problem, rng):
    """The same splits, with each leaf voting for a random class."""
    old = problem.model
    votes = np.eye(len(old.classes))
    trees = [replace(t, target=None, scores=rng.choice(votes, len(t.left))) for t in old.trees]
    base = rng.integers(-2, 3, len(votes)) / 2 * (rng.random() < 0.3)
    source = source_of(trees, old.inputs, Decision(base, ties=pick(rng, "first", "last")), old.overrides)
    labels = np.where(rng.random(len(problem.labels)) < 0.1, problem.labels, source.predict(problem.references))
    return replace(problem, model=source, predict=truth_of(source), labels=labels, exact=True)


def judge(problem, **options):
    rules = problem.explainer(method="sat")(problem.rows, time_limit=None, **options)
    for rule, twin in zip(rules, problem.explainer()(problem.rows, time_limit=None, **options), strict=True):
        if rule.exists or rule.evidence.kind != "tie":
            problem.oracle(rule).expect_best(rule, options.get("k"))
        assert rule.exists == twin.exists
        if rule.optimal and twin.optimal and not (rule.stats.near_ties or twin.stats.near_ties):
            assert rule.k == twin.k
    return rules


@pytest.mark.parametrize("make", [written_problem, constrained_problem])
@pytest.mark.parametrize("seed", seeds(50))
def test_voting_forests_in_cnf(seed, make):
    rng = np.random.default_rng([50, seed])
    problem = as_voting(make(rng), rng)
    assert has_cnf(problem.explainer().model)
    judge(problem)


@pytest.mark.parametrize("make", [fitted_problem, written_problem, constrained_problem])
@pytest.mark.parametrize("seed", seeds(20))
def test_weighted_ensembles(seed, make):
    judge(make(np.random.default_rng([51, seed])))


@pytest.mark.parametrize("seed", seeds(20))
def test_other_questions(seed):
    rng = np.random.default_rng([52, seed])
    problem = as_voting(constrained_problem(rng), rng)
    for options in {"k": seed % 5}, {"objective": "shortest"}, {"avoid": problem.names[:1]}:
        judge(problem, **options)
    explainer = problem.explainer(method="sat")
    for rule, contrast in zip(explainer(problem.rows), explainer.contrast(problem.rows), strict=True):
        oracle = problem.oracle(rule)
        assert explainer.check(rule).holds
        assert contrast.exists == oracle.can_change(problem.names) == oracle.can_change(contrast.features)
        assert not any(oracle.can_change(set(contrast.features) - {name}) for name in contrast.features)


@pytest.mark.parametrize("seed", seeds(30))
def test_a_single_tree_needs_no_checker(seed):
    rng = np.random.default_rng([53, seed])
    problem = fitted_problem(rng, single=True) if seed % 2 else as_voting(written_problem(rng, n_trees=1), rng)
    rules = [*judge(problem), *judge(problem, k=1 + seed % 6)]
    if (
        problem.model.class_weight is None and len(problem.model.classes_) == 2
        if seed % 2
        else not problem.model.overrides
    ):
        assert {rule.stats.checker_calls for rule in rules} == {0}


@pytest.fixture(scope="module")
def cancer():
    X, y = load_breast_cancer(return_X_y=True)
    return RandomForestClassifier(15, random_state=0).fit(X[:, :6], y), X[:, :6], y


@pytest.mark.parametrize("k", [None, 12])
def test_a_real_tree_gets_the_same_k_by_maxsat(cancer, k):
    forest, X, y = cancer
    tree = forest.estimators_[0]
    box, sat = (
        AnchoredExplainer(tree, X[:200], y[:200], method=m)(X[-12:], k=k, time_limit=None) for m in ("box", "sat")
    )
    assert [min(rule.k, k or 200) for rule in sat] == [min(rule.k, k or 200) for rule in box]
    assert {rule.stats.checker_calls for rule in sat} == {0}


def test_a_clause_across_features_ends_the_shortcut(cancer):
    forest, X, y = cancer
    theory = Theory(clauses=[(feature("x0") < 12).implies(feature("x3") < 500)])
    rules = [
        AnchoredExplainer(forest.estimators_[0], X[:99], y[:99], theory=theory, method=m)(X[-1])[0]
        for m in ("box", "sat")
    ]
    assert rules[0].k == rules[1].k
    assert all(rule.optimal and rule.stats.checker_calls for rule in rules)


@pytest.mark.parametrize("seed", seeds(10))
def test_a_kept_solver_does_not_steer_which_features_are_freed(seed):
    X, y = make_classification(150, 8, n_informative=5, random_state=seed)
    forest = RandomForestClassifier(7, random_state=0).fit(X, y)
    forwards, backwards = (
        AnchoredExplainer(forest, X[:12], y[:12], method="sat")(rows, time_limit=None)
        for rows in (X[100:110], X[109:99:-1])
    )
    assert [rule.conditions for rule in forwards] == [rule.conditions for rule in backwards][::-1]


@pytest.mark.parametrize("options", [{}, {"k": 3}, {"objective": "shortest"}])
def test_rules_do_not_depend_on_earlier_rows(cancer, options):
    forest, X, y = cancer
    explainer, rows = AnchoredExplainer(forest, X[::20], y[::20], method="sat"), X[-8:]
    assert has_cnf(explainer.model)
    forwards = explainer(rows, time_limit=None, **options)
    backwards = pickle.loads(pickle.dumps(explainer))(rows[::-1], time_limit=None, n_jobs=2, **options)
    assert [rule.conditions for rule in forwards] == [rule.conditions for rule in backwards][::-1]


@pytest.mark.parametrize("seed", seeds(6))
def test_stopping_at_any_reading_of_the_clock(seed, monkeypatch):
    rng = np.random.default_rng([54, seed])
    problem = as_voting(written_problem(rng, n_trees=pick(rng, 1, 9)), rng)
    explainer = problem.explainer(method="sat")
    monkeypatch.setattr(time, "perf_counter", count().__next__)
    for ticks in range(0, 150, 7):
        for rule in explainer(problem.rows, time_limit=ticks):
            problem.oracle(rule).expect_honest(rule)


def pigeonhole(method, holes=13):
    """A formula that is false everywhere, which takes a SAT solver hours to prove; and a row."""
    seats = (np.arange((holes + 1) * holes).reshape(-1, holes) + 1).tolist()
    clauses = seats + [[-x, -y] for hole in zip(*seats, strict=True) for x, y in combinations(hole, 2)]
    explainer = AnchoredExplainer(BooleanClassifier(CNF(from_clauses=clauses)), method=method)
    row = np.zeros(np.size(seats))
    explainer(row, time_limit=0)
    return explainer, row


@pytest.mark.parametrize("method", ["box", "sat"])
def test_a_hard_proof_stops_at_the_time_limit(method):
    explainer, row = pigeonhole(method)
    started = time.perf_counter()
    assert explainer.check({}, 0, time_limit=0.2).holds is None
    (rule,) = explainer(row, time_limit=0.2)
    assert time.perf_counter() - started < 2
    assert rule.stats.timed_out
    assert rule.covers(row).all()


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
def test_ctrl_c_stops_a_hard_proof():
    explainer, _ = pigeonhole("sat")
    started = time.perf_counter()
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        explainer.check({}, 0, time_limit=20)
    assert time.perf_counter() - started < 5
    assert explainer.check({1: 0, 2: 0, **dict.fromkeys(range(3, 14), 0)}, 0).holds


@pytest.mark.parametrize("budget", [2**38, 2**40, 2**60])
def test_budgets_fit_a_32_bit_long(budget, monkeypatch):
    """Seven pigeons in six holes outlast the first, short attempt, whose budget must not linger."""
    solver, passed, holes = sat_oracle.Oracle(Runtime()), [], np.arange(1, 43).reshape(7, 6)
    solver.queue(holes.tolist())
    solver.queue([-a, -b] for hole in holes.T.tolist() for a in hole for b in hole if a < b)
    set_budget = solver.prop_budget
    monkeypatch.setattr(solver, "prop_budget", lambda n: (passed.append(n), set_budget(n)))
    monkeypatch.setattr(sat_oracle, "_WORK_UNWATCHED", 1)
    assert solver.solve(budget=budget) is False
    assert len(passed) == 2
    assert max(passed) < 2**31

"""Shortest rules and avoided features against brute force."""

import numpy as np
import pytest
from joblib import parallel_config

from .brute_force import seeds
from .random_ir import constrained_problem, fitted_problem, pick, written_problem


def any_problem(rng):
    return pick(rng, written_problem, constrained_problem, fitted_problem)(rng)


def some_names(rng, problem):
    return [str(name) for name in rng.permutation(problem.names)[: pick(rng, 1, 1, 2)]]


def as_point(row, problem):
    return np.array([row[name] for name in problem.names], float)


def changed(point, other, problem):
    return {name for name, a, b in zip(problem.names, point, other, strict=True) if not np.array_equal(a, b, True)}


@pytest.mark.parametrize("seed", seeds(50))
def test_shortest_rules(seed):
    rng = np.random.default_rng([20, seed])
    problem = any_problem(rng)
    avoid = some_names(rng, problem) if seed % 3 == 0 else ()
    for rule in problem.explainer()(problem.rows, objective="shortest", avoid=avoid, time_limit=None):
        problem.oracle(rule).expect_best(rule)


@pytest.mark.parametrize("seed", seeds(70))
def test_a_rule_without_avoided_features_or_the_evidence(seed):
    rng = np.random.default_rng([21, seed])
    problem = any_problem(rng)
    avoid = some_names(rng, problem)
    for rule in problem.explainer()(problem.rows, avoid=avoid, time_limit=None):
        oracle, evidence = problem.oracle(rule), rule.evidence
        oracle.expect_best(rule)
        assert rule.avoid == tuple(avoid)
        if rule.exists:
            continue
        assert not rule.covers(problem.rows).any()
        if evidence.kind == "tie":
            assert not problem.exact
            continue
        point = as_point(evidence.row, problem)
        assert evidence.label != rule.prediction
        assert evidence.kind == "counterexample"
        assert changed(point, rule.point, problem) <= set(avoid)
        assert problem.model.predict(point[None])[0] == evidence.label


def essence(explanation):
    return [(r.prediction, r.conditions, r.domain, r.anchors.tolist(), r.k_bound, r.minimal) for r in explanation]


@pytest.mark.parametrize("seed", seeds(15))
def test_a_rule_depends_on_its_row_alone(seed):
    problem = any_problem(np.random.default_rng([23, seed]))
    rows, options = np.vstack([problem.rows, problem.references]), {"time_limit": None}
    explainer, expected = problem.explainer(), essence(problem.explainer()(rows, **options))
    assert essence(explainer(rows[::-1], **options))[::-1] == expected
    assert essence(explainer(rows, n_jobs=3, **options)) == expected
    assert [essence(explainer(row, **options))[0] for row in rows[:4]] == expected[:4]
    contrasts = [str(contrast) for contrast in explainer.contrast(rows, **options)]
    assert [str(contrast) for contrast in explainer.contrast(rows[::-1], n_jobs=2, **options)][::-1] == contrasts


def test_worker_processes_give_the_same_rules():
    problem = fitted_problem(np.random.default_rng(24))
    with parallel_config("loky"):
        rules = problem.explainer()(problem.rows, n_jobs=2, time_limit=None)
    assert essence(rules) == essence(problem.explainer()(problem.rows, time_limit=None))

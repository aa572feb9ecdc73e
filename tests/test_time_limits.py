"""Whenever the clock stops a search, the rule is proven and its flags are honest."""

import time
from itertools import count

import numpy as np
import pytest

from .brute_force import seeds
from .random_ir import Problem, cuts_of, random_rows, random_source, truth_of, written_problem


def larger_problem(rng):
    source, _ = random_source(rng, 6, 40, 4, leaves="dyadic", n_classes=2)
    references = random_rows(rng, source, 14, 0.1 * (np.arange(6) < 2))
    return Problem(source, truth_of(source), cuts_of(source), references[:2], references, source.predict(references))


def ways_to_ask(problem):
    return {}, {"objective": "shortest"}, {"avoid": problem.names[:1]}, {"k": 2}


@pytest.mark.parametrize("seed", seeds(20))
def test_no_time_at_all(seed):
    problem = written_problem(np.random.default_rng([40, seed]))
    for options in ways_to_ask(problem):
        for rule in problem.explainer()(problem.rows, time_limit=0, **options):
            problem.oracle(rule).expect_honest(rule)
            assert rule.exists or "avoid" in options or rule.evidence.kind == "tie"


@pytest.mark.parametrize("seed", seeds(6))
def test_stopping_at_any_reading_of_the_clock(seed, monkeypatch):
    problem = larger_problem(np.random.default_rng([41, seed]))
    explainer, stopped = problem.explainer(), set()
    monkeypatch.setattr(time, "perf_counter", count().__next__)
    for options in ways_to_ask(problem):
        for ticks in (0, 1, 2, 3, 5, 7, 10, 14, 20, 30, 10**6):
            for rule in explainer(problem.rows, time_limit=ticks, **options):
                oracle = problem.oracle(rule)
                oracle.expect_honest(rule)
                if rule.exists and not rule.stats.timed_out:
                    oracle.expect_best(rule, options.get("k"))
                    stopped.add(False)
                stopped.add(rule.stats.timed_out or rule.evidence is not None)
    assert stopped == {False, True}


@pytest.mark.parametrize("seed", seeds(6))
def test_questions_that_run_out_of_time_claim_nothing_false(seed, monkeypatch):
    problem = larger_problem(np.random.default_rng([42, seed]))
    explainer = problem.explainer()
    rule = explainer(problem.rows[0], time_limit=None)[0]
    oracle = problem.oracle(rule)
    monkeypatch.setattr(time, "perf_counter", count().__next__)
    for ticks in (0, 1, 2, 4, 8):
        (contrast,) = explainer.contrast(problem.rows[0], time_limit=ticks)
        assert contrast.exists in (None, oracle.can_change(problem.names))
        for name in contrast.features if contrast.minimal else ():
            assert not oracle.can_change(set(contrast.features) - {name})
        assert explainer.check({}, rule.prediction, time_limit=ticks).holds in (None, not oracle.others.any())
        assert not rule.exists or explainer.check(rule, time_limit=ticks).holds in (None, True)

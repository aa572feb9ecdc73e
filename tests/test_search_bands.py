"""Classes that are bands of one score, against brute force."""

from dataclasses import replace

import numpy as np
import pytest

from anchorex_plugin.ir.builder import Builder
from anchorex_plugin.ir.errors import ModelError
from anchorex_plugin.ir.probing import widest_domain
from anchorex_plugin.ir.source import Decision, Input

from .brute_force import seeds
from .random_ir import banded_source, constrained_problem, random_rows, source_of, tree_of, written_problem
from .test_search import explain_and_judge


def classify(source, rows):
    model = Builder(source).build(widest_domain(source))
    return model.classify(model.grid.locate(rows))


def stump(left, right, **decision):
    return source_of([tree_of((0, 0, False, -1, left, right), 0)], [Input()], Decision([0.0], **decision))


@pytest.mark.parametrize("seed", seeds(60))
def test_a_clear_band_is_the_models(seed):
    rng = np.random.default_rng([60, seed])
    source, leaves = banded_source(rng, 4, rng.integers(1, 9), 3)
    rows = random_rows(rng, source, 200, 0)
    labels, clear = classify(source, rows)
    assert (labels == source.predict(rows))[clear].all()
    assert clear.all() or leaves not in ("votes", "dyadic") or not source.decision.repeatable


@pytest.mark.parametrize(
    ("source", "labels", "clear"),
    [
        (stump(1.0, 2.0, cuts=[1, 2]), [1, 2], [True, True]),
        (stump(1.0, 2.0, cuts=[-np.inf, 1.05, np.inf], blur=0.1), [1, 2], [False, True]),
        (stump(1.0, 2.0, cuts=[-1e308, 1.95, 1e308], blur=0.1), [1, 2], [True, False]),
        (stump(0.0, 2.0**900, cuts=[5e-324]), [0, 1], [True, True]),
    ],
)
def test_cuts_at_beside_and_far_from_a_score(source, labels, clear):
    assert [part.tolist() for part in classify(source, np.array([[0.0], [1.0]]))] == [labels, clear]


@pytest.mark.parametrize("cuts", [[2, 1], [1, np.nan], [1]])
def test_bad_cuts_are_refused(cuts):
    source = stump(1.0, 2.0, cuts=[1, 2])
    with pytest.raises(ModelError, match="its cuts"):
        Builder(replace(source, decision=replace(source.decision, cuts=cuts)))


@pytest.mark.parametrize("seed", seeds(60))
def test_rules_for_bands(seed):
    make = constrained_problem if seed % 3 == 0 else written_problem
    explain_and_judge(make(np.random.default_rng([61, seed]), make_source=banded_source))


@pytest.mark.parametrize("seed", seeds(20))
def test_bands_of_a_single_tree_need_no_checker(seed):
    problem = written_problem(np.random.default_rng([62, seed]), n_trees=1, make_source=banded_source)
    rules = explain_and_judge(problem)
    if problem.exact and not problem.model.overrides:
        assert {rule.stats.checker_calls for rule in rules} == {0}


@pytest.mark.parametrize("seed", seeds(20))
def test_bands_by_the_papers_method(seed):
    problem = written_problem(np.random.default_rng([63, seed]), make_source=banded_source)
    for rule in problem.explainer(method="sat")(problem.rows, time_limit=None):
        problem.oracle(rule).expect_best(rule)


@pytest.mark.parametrize("seed", seeds(20))
def test_contrasts_leave_the_band(seed):
    problem = written_problem(np.random.default_rng([64, seed]), make_source=banded_source)
    explainer = problem.explainer()
    for rule, contrast in zip(explainer(problem.rows), explainer.contrast(problem.rows, time_limit=None), strict=True):
        oracle = problem.oracle(rule)
        assert contrast.exists == oracle.can_change(problem.names) or (contrast.exists is None and not problem.exact)
        assert not contrast.exists or oracle.can_change(contrast.features)
        for name in contrast.features if contrast.minimal else ():
            assert not oracle.can_change(set(contrast.features) - {name})

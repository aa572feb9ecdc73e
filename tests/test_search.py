"""Most anchored rules against brute force."""

import numpy as np
import pytest

from anchorex_plugin.ir.builder import Builder
from anchorex_plugin.ir.probing import widest_domain
from anchorex_plugin.sat.searcher import searcher_for
from anchorex_plugin.search import SearchData, Searcher, Task

from .brute_force import Oracle, seeds
from .random_ir import (
    TIE,
    Problem,
    constrained_problem,
    cuts_of,
    fitted_problem,
    random_rows,
    random_source,
    truth_of,
    written_problem,
)


def explain_and_judge(problem, **options):
    rules = problem.explainer()(problem.rows, time_limit=None, **options)
    for rule, row, label in zip(rules, problem.rows, problem.predict(problem.rows), strict=True):
        np.testing.assert_array_equal(rule.point, row)
        if not rule.exists:
            assert rule.evidence.kind == "tie"
            assert not problem.model.decision.repeatable
            assert not rule.covers(problem.rows).any()
            continue
        assert rule.prediction == label
        seen = np.vstack([row] if problem.references is None else [row, problem.references])
        assert rule.domain.missing == {problem.names[j] for j in np.flatnonzero(np.isnan(seen).any(axis=0))}
        assert not (problem.exact and rule.stats.near_ties)
        problem.oracle(rule).expect_best(rule, **options)
        assert rule.covers(seen).nonzero()[0].tolist() == [0, *sorted([*rule.anchors + 1, *rule.conflicts + 1])]
    return rules


@pytest.mark.parametrize("seed", seeds(40))
def test_forests(seed):
    explain_and_judge(fitted_problem(np.random.default_rng([1, seed])))


@pytest.mark.parametrize("seed", seeds(150))
def test_written_models(seed):
    explain_and_judge(written_problem(np.random.default_rng([2, seed])))


@pytest.mark.parametrize("seed", seeds(80))
def test_written_models_under_a_theory(seed):
    explain_and_judge(constrained_problem(np.random.default_rng([7, seed])))


@pytest.mark.parametrize("seed", seeds(9))
def test_hundreds_of_references(seed):
    rng = np.random.default_rng([8, seed])
    source, _ = random_source(rng, 3 + seed % 3, 12, 3, n_cuts=4 - seed % 3, n_classes=2, leaves="dyadic")
    references = random_rows(rng, source, rng.integers(130, 400), 0.05 * (seed % 2))
    labels = source.predict(references) ^ (rng.random(len(references)) < 0.02)
    explain_and_judge(Problem(source, truth_of(source), cuts_of(source), references[:2], references, labels))


@pytest.mark.parametrize("seed", seeds(20))
def test_a_fitted_tree_needs_no_checker(seed):
    problem = fitted_problem(np.random.default_rng([3, seed]), single=True)
    rules = explain_and_judge(problem)
    if problem.model.class_weight is None and len(problem.model.classes_) == 2:
        assert [rule.stats.checker_calls for rule in rules] == [0] * len(rules)


@pytest.mark.parametrize("seed", seeds(40))
def test_a_written_tree_needs_no_checker(seed):
    problem = written_problem(np.random.default_rng([4, seed]), n_trees=1)
    explain_and_judge(problem)
    for rule in problem.explainer()(problem.rows) if problem.exact and not problem.model.overrides else ():
        assert rule.stats.checker_calls == 0


@pytest.mark.parametrize("seed", seeds(30))
def test_without_references_rules_are_minimal(seed):
    rules = explain_and_judge(written_problem(np.random.default_rng([5, seed])).without_references())
    assert {(rule.k, rule.k_bound) for rule in rules} == {(0, 0)}


@pytest.mark.parametrize("seed", seeds(30))
def test_k_anchored_rules(seed):
    explain_and_judge(written_problem(np.random.default_rng([6, seed])), k=seed % 5, widen=seed % 2 == 0)


def test_the_random_models_hold_the_hard_cases():
    found = set()
    for seed in range(40):
        problem = written_problem(np.random.default_rng([2, seed]))
        explainer = problem.explainer()
        for rule, label in zip(explainer(problem.rows, time_limit=None), problem.predict(problem.rows), strict=True):
            cases = {
                "conflict": len(rule.conflicts),
                "tie": label == TIE,
                "pinned": explainer.model.grid.is_pinned.any(),
                "missing": np.isnan(rule.point).any() and rule.k > 1,
                "choice": 2 < rule.k < rule.n_same_label and len(rule.features) > 1,
            }
            found |= {name for name, met in cases.items() if met}
    assert found == set(cases)


@pytest.mark.parametrize("seed", seeds(40))
def test_a_rule_inside_a_box_and_among_some_references(seed):
    rng = np.random.default_rng([9, seed])
    while not (problem := written_problem(rng, n_trees=1 if seed % 4 == 0 else None)).exact:
        pass
    model = Builder(problem.model).build(widest_domain(problem.model))
    grid, world = model.grid, problem.world(model.theory)
    points = np.vstack([problem.rows[-1], problem.references])
    points = points[~(np.isnan(points) & ~model.theory.may_miss).any(axis=1)]
    cells, labels = grid.locate(points), problem.model.predict(points)
    outer = grid.hull(cells[: rng.integers(1, 8)])
    among = grid.contains(outer, cells).all(axis=1) & (rng.random(len(cells)) < 0.8)
    oracle, data = Oracle(world, points[0], labels[0], points[among], labels[among]), SearchData(model, cells, labels)
    for searcher in Searcher(data), searcher_for(data, "sat"):
        solution = searcher.solve(Task(cells[0], labels[0], outer, among=among))
        box = [np.isin(np.arange(size), grid.cells_in(solution.box, f)) for f, size in enumerate(world.shape)]
        assert (solution.box <= outer).all()
        assert oracle.is_valid(box)
        assert solution.anchors.tolist() == np.flatnonzero(among)[oracle.anchors(box)].tolist()
        assert len(solution.anchors) == solution.k_bound == oracle.most_anchors()

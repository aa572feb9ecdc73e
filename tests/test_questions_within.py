"""The most anchored rule inside some conditions, as a reason's proof is, against brute force."""

from functools import partial

import numpy as np
import pytest

from anchorex_plugin import InputError
from anchorex_plugin.engine.batch import answer
from anchorex_plugin.engine.rules import find_rule, to_explanation
from anchorex_plugin.ir.conditions import Interval, Levels
from anchorex_plugin.ir.features import Number

from .brute_force import Oracle, meets, seeds
from .random_ir import constrained_problem, pick, random_rows, written_problem


def rules_within(explainer, rows, within, avoid=(), n_jobs=1):
    questions = explainer._pose(rows, avoid, None, within=within)
    return answer(questions, find_rule, partial(to_explanation, explainer._cache), explainer._keep, n_jobs, False)


def conditions_around(rng, rule, names):
    """Met by the rule's row, with bounds that are mostly no thresholds of the model."""
    conditions = []
    for name in names:
        feature, value = rule.domain[name], rule.point[rule.domain.position[name]]
        missing, value = bool(np.isnan(value) or rng.random() < 0.3), np.nan_to_num(value)
        if isinstance(feature, Number):
            low, high = (pick(rng, 0, 0.1, 0.3, 0.6, 1.1, np.inf, np.inf) for _ in "lh")
            conditions.append(Interval(name, value - low, value + high, missing))
        else:
            conditions.append(
                Levels(name, tuple(x for x in feature.levels if x == value or rng.random() < 0.6), missing)
            )
    return tuple(conditions)


@pytest.mark.parametrize("seed", seeds(60))
def test_rules_inside_conditions(seed):
    rng = np.random.default_rng([40, seed])
    problem = pick(rng, written_problem, written_problem, constrained_problem)(rng)
    explainer, names = problem.explainer(method=pick(rng, "box", "box", "sat")), rng.permutation(problem.names).tolist()
    avoid, rows = names[2:3] if seed % 3 == 0 else [], problem.rows.repeat(2, axis=0)
    within = [conditions_around(rng, rule, names[: rng.integers(3)]) for rule in explainer(rows, time_limit=0)]
    probes = np.vstack([problem.references, random_rows(rng, problem.model, 300, 0.1)])
    for i, rule in enumerate(rules_within(explainer, rows, within, avoid, pick(rng, 1, 2))):
        world, inside = problem.world(rule.domain), rule.domain.count_true(within[i], probes) == len(within[i])
        among = np.flatnonzero(inside[: len(problem.references)])
        oracle = Oracle(world, rule.point, rule.prediction, problem.references[among], problem.labels[among], avoid)
        most, covered = oracle.most_anchors(avoid), rule.covers(probes)
        if not rule.exists:
            assert most is None or rule.evidence.kind == "tie"
            continue
        assert rule.covers(rows)[i]
        assert not (covered & ~inside).any()
        assert not set(rule.features) & set(avoid)
        assert not meets(world.box(rule.conditions), oracle.others)
        agrees, held = problem.labels == rule.prediction, covered[: len(problem.references)]
        assert rule.anchors.tolist() == np.flatnonzero(held & agrees).tolist()
        assert rule.conflicts.tolist() == np.flatnonzero(held & ~agrees).tolist() == among[oracle.conflicts].tolist()
        assert rule.k == rule.k_bound
        assert rule.k == most or rule.stats.near_ties


def test_a_row_must_meet_its_conditions():
    problem = written_problem(np.random.default_rng(0))
    nothing = Interval("x0", 1, 0) if problem.model.inputs[0].kind != "category" else Levels("x0", ())
    with pytest.raises(InputError, match="Row 0 does not meet"):
        rules_within(problem.explainer(), problem.rows[:1], [(nothing,)])

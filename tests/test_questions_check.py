"""`explainer.check` against brute force."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier

from anchorex_plugin import AnchoredExplainer, AnchoredExplanation, InputError
from anchorex_plugin.ir.conditions import Interval, Levels
from anchorex_plugin.ir.features import Number

from .brute_force import meets, seeds
from .random_ir import constrained_problem, fitted_problem, forest_cuts, pick, written_problem


def expect_right(verdict, problem, domain, conditions):
    world = problem.world(domain)
    holds = not meets(world.box(conditions), world.others(verdict.prediction))
    if verdict.holds is None:
        assert (verdict.undecided, problem.exact) == ("tie", False)
        return
    assert verdict.holds == holds
    if not holds:
        point = np.array([[verdict.counterexample[name] for name in problem.names]], float)
        assert problem.model.predict(point)[0] == verdict.label != verdict.prediction
        assert domain.admits(point)[0]
        assert domain.count_true(conditions, point)[0] == len(conditions)


def random_claim(rng, domain):
    mapping, conditions = {}, []
    for feature in (feature for feature in domain.features if rng.random() < 0.8):
        if isinstance(feature, Number):
            ends = sorted(rng.choice(np.arange(-1, 6) / 4 if feature.kind == "real" else [0, 1], 2).tolist())
            low, high = mapping[feature.name] = tuple(pick(rng, end, end, None) for end in ends)
            conditions.append(Interval(feature.name, -np.inf if low is None else low, np.inf if high is None else high))
        else:
            mapping[feature.name] = set(rng.choice(feature.levels, 2).tolist())
            conditions.append(Levels(feature.name, tuple(mapping[feature.name])))
    return mapping, conditions


@pytest.mark.parametrize("seed", seeds(40))
def test_mappings(seed):
    rng = np.random.default_rng([30, seed])
    problem = written_problem(rng)
    explainer = problem.explainer()
    for prediction in (None, None, None, 0, 1):
        mapping, conditions = random_claim(rng, explainer.model.theory)
        verdict = explainer.check(mapping, prediction)
        assert prediction in (None, verdict.prediction)
        expect_right(verdict, problem, explainer.model.theory, conditions)


@pytest.mark.parametrize("seed", seeds(30))
def test_saved_rules_hold_and_weakened_ones_are_judged(seed):
    problem = (written_problem, constrained_problem)[seed % 2](np.random.default_rng([31, seed]))
    saved = problem.explainer()(problem.rows).to_json()
    explainer = problem.without_references().explainer()
    for rule in (rule for rule in AnchoredExplanation.from_json(saved) if rule.exists):
        assert explainer.check(rule).holds or not problem.exact
        for claim in rule, replace(rule, conditions=rule.conditions[1:]):
            expect_right(explainer.check(claim), problem, rule.domain, claim.conditions)


@pytest.mark.parametrize("seed", seeds(20))
def test_rules_on_a_retrained_model(seed):
    problem = fitted_problem(np.random.default_rng([32, seed]))
    X = np.vstack([problem.references, problem.rows] * 3)
    model = clone(problem.model).set_params(random_state=1).fit(X, problem.predict(X))
    retrained = replace(problem, model=model, predict=model.predict, cuts=forest_cuts(model)).without_references()
    for rule in problem.explainer()(problem.rows):
        expect_right(retrained.explainer().check(rule), retrained, rule.domain, rule.conditions)


@pytest.fixture(scope="module")
def adults():
    X = pd.DataFrame({"age": [10, 17, 18, 40], "size": [1.5, np.nan, 1.5, 1.5]})
    return AnchoredExplainer(DecisionTreeClassifier(random_state=0).fit(X, ["no", "no", "yes", "yes"]), X)


def test_ranges_are_closed(adults):
    assert adults.check({"age": (18, None)}, "yes").holds
    assert adults.check({"age": (17.1, None)}, "yes").holds
    assert adults.check({"age": (17, None)}, "yes").counterexample["age"] == 17
    assert adults.check({"age": 17, "size": {np.nan}}).prediction == "no"
    assert adults.check({}).holds is False


@pytest.mark.parametrize(
    ("claim", "prediction", "cause"),
    [
        ({"height": (1, 2)}, None, "'height'"),
        ({"age": (1, 2, 3)}, None, r"\(low, high\)"),
        ({"age": (np.nan, 3)}, None, r"\(low, high\)"),
        ({"age": "old"}, None, "is a number"),
        ({"age": (30, 20)}, None, "covers no row"),
        ({"age": (20.2, 20.8)}, None, "covers no row"),
        ({"age": (20, 30)}, "maybe", "no class 'maybe'"),
        ("age > 3", None, "not str"),
    ],
)
def test_a_bad_claim_is_named(adults, claim, prediction, cause):
    with pytest.raises(InputError, match=cause):
        adults.check(claim, prediction)

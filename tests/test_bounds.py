"""`explainer.bounds` against brute force."""

import pickle
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from anchorex_plugin import AnchoredExplainer, InputError, Theory, UnsupportedModelError, feature
from anchorex_plugin.ir.links import Link, exponential, sigmoid, times
from anchorex_plugin.ir.registry import read_source
from anchorex_plugin.prover import extremes

from .brute_force import seeds
from .random_ir import banded_source, constrained_problem, pick, total_scores, written_problem
from .test_questions_check import random_claim

LINKS = [
    (Link(), lambda margins: margins),
    (Link((exponential(np.float32),)), np.exp),
    (Link((times(-3.0, np.float32), sigmoid(np.float32))), lambda margins: 1 / (1 + np.exp(3 * margins))),
]


def score_of(source, function, rows):
    rows = rows if isinstance(rows, np.ndarray) else rows.to_numpy().astype(float)
    return function(total_scores(source.trees, source.overrides, source.decision, rows)[:, 0])


def scored_source(rng, *sizes):
    source, leaves = banded_source(rng, *sizes)
    link, function = pick(rng, *LINKS)
    return replace(source, link=link, score=partial(score_of, source, function)), leaves


def scored_problem(seed, **options):
    rng = np.random.default_rng([40, seed])
    problem = (written_problem, constrained_problem)[seed % 2](rng, make_source=scored_source, **options)
    return rng, replace(problem, predict=problem.model.score)


def scores_in(world, conditions):
    box = np.ix_(*world.box(conditions))
    return world.labels[box][world.allowed[box]]


def expect_right(problem, ask, domain, conditions, finished=True):
    scores = scores_in(problem.world(domain), conditions)
    if not len(scores):
        with pytest.raises(InputError, match="covers no row"):
            ask(time_limit=None)
        return
    bounds = ask()
    assert bounds.low <= scores.min() <= scores.max() <= bounds.high
    assert bounds.exact or not finished
    for row, bound, best in (bounds.low_row, bounds.low, scores.min()), (bounds.high_row, bounds.high, scores.max()):
        if row is not None or bounds.exact:
            point = np.array([[row[name] for name in problem.names]], float)
            assert domain.admits(point)[0]
            assert domain.count_true(conditions, point)[0] == len(conditions)
        if bounds.exact:
            assert problem.predict(point)[0] == pytest.approx(best, rel=1e-4, abs=1e-5)
            assert bound == pytest.approx(best, rel=1e-3, abs=2e-4)


@pytest.mark.parametrize("seed", seeds(40))
def test_mappings_and_rules(seed):
    rng, problem = scored_problem(seed, n_trees=12 * (seed % 3))
    explainer = problem.explainer()
    domain = explainer.model.theory
    for mapping, conditions in ({}, []), random_claim(rng, domain), random_claim(rng, domain):
        expect_right(problem, partial(explainer.bounds, mapping), domain, conditions)
    for rule in (rule for rule in explainer(problem.rows[:1]) if rule.exists):
        expect_right(problem, partial(explainer.bounds, rule), rule.domain, rule.conditions)


@pytest.mark.parametrize("seed", seeds(20))
def test_with_no_time_in_short_turns_and_by_the_looser_proofs_alone(seed, monkeypatch):
    rng, problem = scored_problem(seed, n_trees=12)
    explainer = problem.explainer()
    domain = explainer.model.theory
    mapping, conditions = random_claim(rng, domain)
    expect_right(problem, partial(explainer.bounds, mapping, time_limit=0), domain, conditions, finished=False)
    for setting in "_WORK_PER_TURN", "_EXACT_SHARE":
        monkeypatch.setattr(extremes, setting, 0)
        expect_right(problem, partial(explainer.bounds, mapping), domain, conditions)


@pytest.fixture(scope="module")
def forest():
    """Large enough that its proofs branch, pause and resume, and small enough to try every row."""
    rng = np.random.default_rng(0)
    X = rng.integers(0, 4, (600, 8))
    model = RandomForestRegressor(40, max_depth=7, max_features=2, random_state=0).fit(X, rng.normal(size=600))
    return AnchoredExplainer(model, cutoffs=0), model.predict(np.indices([4] * 8).reshape(8, -1).T)


@pytest.mark.parametrize("work", [1, 100_000, 1 << 40])
def test_a_proof_in_many_turns(forest, work, monkeypatch):
    explainer, scores = forest
    monkeypatch.setattr(extremes, "_WORK_PER_TURN", work)
    bounds = explainer.bounds({}, time_limit=None)
    assert bounds.exact
    assert (bounds.low, bounds.high) == pytest.approx((scores.min(), scores.max()), abs=1e-9)


def test_a_box_with_too_many_leaves_for_the_masks(forest, monkeypatch):
    explainer, scores = forest
    monkeypatch.setattr("anchorex_plugin.prover.problem._MOST_OFFERS", 0)
    bounds = AnchoredExplainer(explainer.source).bounds({}, time_limit=None)
    assert (bounds.low, bounds.high) == pytest.approx((scores.min(), scores.max()), abs=1e-9)


@pytest.mark.parametrize("time_limit", [0, 0.001, 0.01])
def test_bounds_are_loose_and_true_at_the_time_limit(forest, time_limit):
    explainer, scores = forest
    bounds = explainer.bounds({}, time_limit=time_limit)
    assert -3 < bounds.low <= scores.min() <= scores.max() <= bounds.high < 3
    assert not bounds.exact or bounds.high - bounds.low < np.ptp(scores) + 1e-9
    assert time_limit or "may be narrower" in str(bounds)


@pytest.fixture(scope="module")
def flats():
    """A price that is far higher where the floor is missing."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"area": rng.integers(20, 120, 900), "floor": rng.choice([1.0, 2, 3], 900)})
    X["town"] = rng.choice(["Ely", "Rye"], 900)
    fitted_on = X.assign(floor=X.floor.mask(X.index < 100))
    price = 100 * (X.area >= 70) + 5 * (X.town == "Ely") + 1000 * fitted_on.floor.isna() * (X.area >= 70)
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["town"]), remainder="passthrough")
    return make_pipeline(encoder, HistGradientBoostingRegressor(learning_rate=0.5)).fit(fitted_on, price), X


def test_a_reason_covers_missing_values_and_rows_that_break_the_theory(flats):
    model, X = flats
    theory = Theory(clauses=[(feature("area") < 70) | (feature("town") == "Rye")])
    X = X[(X.area < 70) | (X.town == "Rye")]
    explainer = AnchoredExplainer(model, X, cutoffs=50, theory=theory)
    (reason,) = explainer.reasons(X[X.area > 100][:1])
    assert reason.features == ("area",)
    bounds, of_proof = explainer.bounds(reason), explainer.bounds(reason.proof)
    rows = pd.DataFrame([bounds.low_row, bounds.high_row])
    assert reason.covers(rows).all()
    assert tuple(model.predict(rows)) == bounds.reached == pytest.approx((bounds.low, bounds.high))
    assert (bounds.high, of_proof.high) == pytest.approx((1105, 100), abs=1)
    assert "no missing values" in str(of_proof)
    assert "no missing values" not in str(bounds)


def test_a_reason_covers_levels_that_the_model_never_saw():
    X = pd.DataFrame({"size": np.tile([0.0, 1], 300), "town": np.repeat(["Ely", "Rye", "Wem"], 200)})
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["town"]), remainder="passthrough")
    model = make_pipeline(encoder, DecisionTreeRegressor(random_state=0)).fit(X, X["size"])
    hot = np.column_stack([np.repeat(np.eye(4)[:, :3], 2, axis=0), np.tile([0, 1], 4)])
    model[-1].fit(hot, [0, 10, 0, 10, 0, 10, 0, 99])
    explainer = AnchoredExplainer(model, X, cutoffs=5)
    (reason,) = explainer.reasons(X[1:2], prove=False)
    assert explainer.bounds(reason).high == 99
    assert explainer.bounds({"size": 1}).high == 10


def test_cutoffs_and_references_change_nothing(flats):
    model, X = flats
    explainers = AnchoredExplainer(model, X), AnchoredExplainer(model, cutoffs=[-1e9, 3])
    first, second = (explainer.bounds({"area": (None, 60), "floor": (1, 3)}) for explainer in explainers)
    assert (first.low, first.high) == (second.low, second.high) == pytest.approx((0, 5), abs=0.5)


def test_an_explainer_pickles_after_bounds(flats):
    explainer = AnchoredExplainer(*flats)
    bounds = explainer.bounds({"town": "Ely"})
    assert pickle.loads(pickle.dumps(explainer)).bounds({"town": "Ely"}) == bounds == explainer.bounds({"town": "Ely"})


def test_a_lone_tree_is_bounded_by_its_probabilities_and_not_its_votes():
    X = pd.DataFrame({"a": np.repeat([0, 1, 2], 4)})
    model = DecisionTreeClassifier().fit(X, list("nnnn" + "nnny" + "nyyy"))
    bounds = AnchoredExplainer(model, X).bounds({"a": (None, 1)})
    assert (bounds.low, bounds.high, bounds.high_row) == (0, 0.25, {"a": 1})
    assert str(bounds).startswith("The probability of y is from 0 to 0.25 for every covered input (proven).")


def test_a_failed_check_on_data_says_how_far_the_score_can_go(flats):
    model, X = flats
    explainer = AnchoredExplainer(model, X, cutoffs=[30, 90])
    overshoots = [explainer.check({}, band, data=X).overshoot for band in range(3)]
    assert overshoots == pytest.approx([75, 30, 90], abs=1)
    assert explainer.check({"area": (70, None)}, data=X).overshoot is None


def test_refusals(flats):
    model, X = flats
    theory = Theory(clauses=[(feature("area") < 70) | (feature("town") == "Rye")])
    explainer = AnchoredExplainer(model, cutoffs=50, theory=theory)
    for rule, cause in [
        ({"area": (90, 80)}, "no row that the model accepts"),
        ({"area": (80, 90), "town": "Ely"}, "no row that the theory allows"),
        ({"rooms": 3}, "'rooms'"),
        ("area > 3", "not str"),
    ]:
        with pytest.raises(InputError, match=cause):
            explainer.bounds(rule)
    with pytest.raises(InputError, match="has 3 classes"):
        AnchoredExplainer(RandomForestClassifier(2).fit(X[["area"]], X.floor)).bounds({})


def test_a_model_that_scores_otherwise_than_its_trees_is_refused():
    X = pd.DataFrame({"a": np.repeat([0, 1, 2], 4)})
    source = read_source(DecisionTreeClassifier().fit(X, list("nnnn" + "nnny" + "nyyy")))
    with pytest.raises(UnsupportedModelError, match="does not predict as its trees say"):
        AnchoredExplainer(replace(source, score=lambda table: source.score(table) ** 2), X).bounds({})

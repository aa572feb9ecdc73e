"""Contrasts against brute force: the fewest features, then the least distance, within what is allowed."""

import time
from functools import partial, reduce
from itertools import count

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from pysat.formula import CNF
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from anchorex_plugin import AnchoredExplainer, BooleanClassifier, InputError, Theory
from anchorex_plugin.ir.features import Number
from anchorex_plugin.ir.source import Decision, Input
from anchorex_plugin.search.contrast import searcher

from .brute_force import seeds
from .random_ir import (
    NAMES,
    Problem,
    banded_source,
    constrained_problem,
    fitted_problem,
    pick,
    random_source,
    source_of,
    tree_of,
    written_problem,
)


def larger_problem(rng):
    return written_problem(rng, make_source=lambda rng, n, *_: random_source(rng, n, 25, 4, n_cuts=5))


def formula_problem(rng):
    n = int(rng.integers(3, 9))
    clauses = [(rng.choice(n, 3, replace=False) + 1) * rng.choice([-1, 1], 3) for _ in range(rng.integers(1, 4 * n))]

    def predict(X):
        return np.all([((X[:, abs(clause) - 1] == 1) == (clause > 0)).any(axis=1) for clause in clauses], axis=0) * 1

    model = BooleanClassifier(CNF(from_clauses=np.array(clauses).tolist()), NAMES[:n])
    rows = rng.integers(0, 2, (8, n)) + 0.0
    return Problem(model, predict, [[0.0]] * n, rows[:4], rows[4:], predict(rows[4:]), exact=True)


PROBLEMS = written_problem, constrained_problem, fitted_problem, partial(written_problem, make_source=banded_source)


def random_options(rng, problem, explainer):
    names, domain, allow = problem.names, explainer.model.theory, {}
    for name in names:
        if name in domain.position and rng.random() < 0.3:
            low, high = np.sort(rng.choice(np.nan_to_num(problem.references[:, names.index(name)]), 2) + rng.random(2))
            ranges = "up", "down", (low, high), (None, high), (low, None)
            is_number = isinstance(domain[name], Number)
            allow[name] = pick(rng, *ranges) if is_number else {x for x in domain[name].levels if rng.random() < 0.6}
    some = [[name for name in names if rng.random() < share] for share in (0.7, 0.2)]
    return {
        "to": pick(rng, None, pick(rng, *explainer.source.classes)),
        "only": pick(rng, None, None, some[0]),
        "allow": pick(rng, None, allow),
        "avoid": pick(rng, (), some[1]),
    }


def costs_along(axis, value, column, options):
    """For each of the oracle's cells, whether moving there changes the feature, and how far that is."""
    name, lows, highs = axis.feature.name, axis.lows, axis.highs
    stays = np.arange(axis.size) == axis.locate(np.array([value]))[0]
    allowed = np.full(axis.size, name not in options["avoid"] and (options["only"] is None or name in options["only"]))
    if isinstance(limit := (options["allow"] or {}).get(name), str):
        allowed &= lows > value if limit == "up" else highs < value
    elif isinstance(limit, set):
        allowed &= np.isin(lows, list(limit))
    elif limit is not None:
        lows = np.maximum(lows, -np.inf if limit[0] is None else limit[0])
        highs = np.minimum(highs, np.inf if limit[1] is None else limit[1])
        lows, highs = (lows, highs) if axis.feature.kind == "real" else (np.ceil(lows), np.floor(highs))
        allowed &= lows <= highs
    distances = np.ones(axis.size)
    if isinstance(axis.feature, Number) and axis.feature.kind != "bool":
        distances = np.nan_to_num(np.maximum(lows - value, value - highs) / np.nanstd(column), nan=1)
    return ~stays * 1, np.where(stays, 0, np.where(allowed, distances, np.inf))


def expect_honest(problem, rule, contrast, options, finished=True):
    world, to = problem.world(rule.domain), options["to"]
    references = problem.references
    # Where a column has no spread, the scale is the model's business, so only the number of features is compared.
    measured = [isinstance(x, Number) and x.kind != "bool" for x in rule.domain.features]
    spread = [
        len(set(column[~np.isnan(column)])) > 1 or not m for column, m in zip(references.T, measured, strict=True)
    ]
    columns = [column if len(set(column[~np.isnan(column)])) > 1 else [0.0, 2.0] for column in references.T]
    counts, distances = zip(*map(partial(costs_along, options=options), world.axes, rule.point, columns), strict=True)
    counts, distances = reduce(np.add.outer, counts), reduce(np.add.outer, distances)
    wanted = (world.labels != rule.prediction) if to is None else (world.labels == to)
    wanted = wanted & world.allowed & np.isfinite(distances)
    assert contrast.prediction == rule.prediction
    assert contrast.exists in (None, wanted.any())
    if finished and problem.exact:
        assert contrast.optimal or contrast.exists is False
    if not contrast.exists:
        return
    point = np.array([contrast.row[name] for name in problem.names], float)
    cell = tuple(world.locate(point[None])[0])
    changed = [name for name, a, b in zip(problem.names, point, rule.point, strict=True) if not np.array_equal(a, b, 1)]
    assert problem.model.predict(point[None])[0] == contrast.label
    assert wanted[cell]
    assert rule.domain.admits(point[None])[0]
    assert list(contrast.features) == changed
    for name, limit in (options["allow"] or {}).items():
        if isinstance(limit, tuple) and name in changed:
            assert np.clip(contrast.row[name], *limit) == contrast.row[name]
    if contrast.minimal:
        assert len(changed) == counts[wanted].min()
    if all(spread):
        moves = np.where(measured, np.nan_to_num(abs(point - rule.point) / [np.nanstd(x) for x in columns], nan=1), 1)
        assert contrast.distance == pytest.approx(moves[np.isin(problem.names, changed)].sum(), abs=1e-5)
    if contrast.optimal:
        assert contrast.minimal
        least = distances[wanted & (counts == len(changed))].min()
        assert contrast.distance == pytest.approx(least, abs=1e-9) or not all(spread)


def cases(rng, problem, **settings):
    explainer = problem.explainer(**settings)
    rules = explainer(problem.rows, time_limit=0)
    options = random_options(rng, problem, explainer) if len(problem.references) else NO_OPTIONS
    return explainer, rules, options


NO_OPTIONS = {"to": None, "only": None, "allow": None, "avoid": ()}


@pytest.mark.parametrize("seed", seeds(90))
def test_the_fewest_features_and_then_the_least_distance(seed, monkeypatch):
    rng = np.random.default_rng([70, seed])
    problem = pick(rng, *PROBLEMS, larger_problem)(rng)
    # With little work for the quick searches, small models take the paths of large ones.
    monkeypatch.setattr(searcher, "_QUICK_WORK", pick(rng, 0, 1000, 10**7))
    explainer, rules, options = cases(rng, problem, method=pick(rng, "box", "box", "sat"))
    for asked in NO_OPTIONS, options:
        for rule, contrast in zip(rules, explainer.contrast(problem.rows, **asked, time_limit=None), strict=True):
            expect_honest(problem, rule, contrast, asked)


@pytest.mark.parametrize("seed", seeds(20))
def test_formulas(seed):
    rng = np.random.default_rng([71, seed])
    problem = formula_problem(rng)
    explainer, rules, options = cases(rng, problem)
    for asked in NO_OPTIONS, options:
        for rule, contrast in zip(rules, explainer.contrast(problem.rows, **asked, time_limit=None), strict=True):
            expect_honest(problem, rule, contrast, asked)
            assert contrast.optimal or contrast.exists is False


@pytest.mark.parametrize("seed", seeds(10))
def test_a_search_that_is_cut_short_claims_nothing_false(seed, monkeypatch):
    rng = np.random.default_rng([72, seed])
    problem = larger_problem(rng)
    explainer, rules, options = cases(rng, problem)
    monkeypatch.setattr(searcher, "_QUICK_WORK", pick(rng, 0, 10**4))
    monkeypatch.setattr(time, "perf_counter", count().__next__)
    for ticks in range(10):
        for rule, contrast in zip(rules, explainer.contrast(problem.rows, **options, time_limit=ticks), strict=True):
            expect_honest(problem, rule, contrast, options, finished=False)


def majority(n):
    """Label 1 takes more than half of n features above 0."""
    trees = [tree_of((j, 0.5, False, -1, [1.0, 0.0], [0.0, 1.0])) for j in range(n)]
    return source_of(trees, [Input("integer")] * n, Decision((0, 0)))


def test_the_time_limit_leaves_the_best_contrast_so_far(monkeypatch):
    explainer, row = AnchoredExplainer(model := majority(9)), np.zeros((1, 9))
    monkeypatch.setattr(time, "perf_counter", count().__next__)
    found = [explainer.contrast(row, time_limit=ticks)[0] for ticks in range(20)]
    assert list(dict.fromkeys((c.exists, c.optimal) for c in found)) == [(None, False), (True, False), (True, True)]
    assert all(model.predict(np.array([list(c.row.values())], float)) == 1 for c in found if c.exists)
    assert (len(found[-1].features), found[-1].distance) == (5, 5)


def test_a_near_tie_goes_by_the_real_model():
    # 0.1 + 0.2 beats 0.3 in floating point, and 0.15 + 0.15 does not.
    leaves = [0, 0.0], [0, 0.15], [0, 0.1], [0, 0.2]
    trees = [tree_of((0, 0.5, False, -1, leaves[0], (0, 2.5, False, -1, leaves[1], far))) for far in leaves[2:]]
    trees.insert(0, tree_of([0.3, 0]))
    (found,) = AnchoredExplainer(source_of(trees, [Input("integer")], Decision((0, 0)))).contrast([[0]])
    assert (found.row, found.optimal) == ({"x0": 3}, True)
    unstable = source_of(trees, [Input("integer")], Decision((0, 0), ties="unstable", repeatable=False))
    assert AnchoredExplainer(unstable).contrast([[0]])[0].exists is None


@pytest.mark.parametrize(("value", "nearest"), [(10.0, 4.5), (14.0, 17.50000096), (21.0, 19.5)])
def test_a_number_moves_as_little_as_it_can(value, nearest):
    X = np.arange(40.0)[:, None]
    model = DecisionTreeClassifier().fit(X, np.isin(X[:, 0], [0, 1, 4, 18, 19, 30, 31, 32, 39]))
    (contrast,) = AnchoredExplainer(model).contrast([[value]])
    assert contrast.row == {"x0": nearest}
    # Without references, the scale is the spread of the thresholds.
    thresholds = model.tree_.threshold[model.tree_.feature >= 0]
    assert contrast.distance == pytest.approx(abs(nearest - value) / thresholds.std(), abs=1e-6)


@pytest.mark.parametrize("threshold", [0.0, 1e-35, 0.1235, 17.5, -3.3, 123456.789])
@pytest.mark.parametrize("side", [-1, 1])
def test_a_new_value_survives_a_cast_to_float32(threshold, side):
    model = source_of([tree_of((0, threshold, False, -1, [1.0, 0], [0, 1.0]))], [Input()], Decision((0, 0)))
    rows = threshold + side * np.array([[1.0], [1000]])
    contrast = AnchoredExplainer(model, rows).contrast(rows[:1])[0]
    assert contrast.row["x0"] == pytest.approx(threshold, rel=2e-7, abs=1e-5)
    assert model.predict(np.float32([[contrast.row["x0"]]]).astype(float)) == contrast.label


@pytest.fixture(scope="module")
def loans():
    X = pd.DataFrame(
        [(age, home, owes) for age in range(20, 60) for home in ("own", "parents", "rent") for owes in (False, True)],
        columns=["age", "home", "owes"],
    )
    y = np.where(X.owes, "refer", np.where((X.age >= 40) | (X.home == "parents"), "accept", "decline"))
    steps = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["home"]), remainder="passthrough")
    explainer = AnchoredExplainer(make_pipeline(steps, DecisionTreeClassifier()).fit(X, y), X)
    return explainer, pd.DataFrame({"age": [25], "home": ["rent"], "owes": [False]})


@pytest.mark.parametrize(
    ("options", "changes"),
    [
        ({"to": "accept"}, {"home": "parents"}),
        ({"to": "refer"}, {"owes": True}),
        ({"to": "decline"}, {}),
        ({"only": "age"}, {"age": 40}),
        ({"to": "accept", "allow": {"home": {"own", "rent"}}}, {"age": 40}),
        ({"only": iter(["age"]), "allow": {"age": (44.5, None)}}, {"age": 45}),
        ({"avoid": ["home"], "allow": {"age": "down", "owes": {False}}}, None),
        ({"only": []}, None),
    ],
)
def test_limits(loans, options, changes):
    explainer, row = loans
    (contrast,) = explainer.contrast(row, **options)
    assert contrast.row == (None if changes is None else contrast.original | changes)
    assert contrast.exists is contrast.optimal is (changes is not None)


def test_a_contrast_records_what_was_asked_in_any_process(loans):
    explainer, row = loans
    allow = {"age": (18, 45), "home": ["rent", "own"]}
    with parallel_config("loky"):
        (contrast,) = explainer.contrast(row, to="accept", only=["age", "home"], allow=allow, n_jobs=2)
    assert (contrast.to, contrast.only) == ("accept", ("age", "home"))
    assert contrast.allow == {"age": "18 to 45", "home": "own or rent"}
    assert contrast.distance == pytest.approx(15 / np.arange(40).std())


def test_an_unseen_level_can_be_kept_or_left_but_not_taken(loans):
    explainer, row = loans
    rows = pd.concat([row.assign(home="boat"), row.assign(home="tent"), row])
    assert [c.row["home"] for c in explainer.contrast(rows, only=["age"])] == ["boat", "tent", "rent"]
    assert [c.row["home"] for c in explainer.contrast(rows, only=["home"])] == ["parents"] * 3


def test_a_one_hot_group_is_one_feature():
    X = pd.DataFrame(np.eye(3, dtype=int), columns=["a", "b", "c"])
    theory = Theory(one_hot={"letter": ["a", "b", "c"]})
    explainer = AnchoredExplainer(DecisionTreeClassifier().fit(X, [0, 1, 2]), X, theory=theory)
    (contrast,) = explainer.contrast(X[:1], only=["a"], allow={"letter": {"c"}})
    assert (contrast.features, contrast.row, contrast.distance) == (("letter",), {"a": 0, "b": 0, "c": 1}, 1)
    with pytest.raises(InputError, match="'a' is one column of 'letter'"):
        explainer.contrast(X[:1], allow={"a": "up"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"to": "approve"}, r"to must be one of the model's classes, \['accept', 'decline', 'refer'\], not 'approve'"),
        ({"to": ["accept"]}, "to must be one of"),
        ({"only": ["agee"]}, "only names 'agee', but the features are"),
        ({"only": [["age"]]}, r"only names \['age'\]"),
        ({"allow": ["age"]}, "allow must map features"),
        ({"allow": {"agee": "up"}}, "allow names 'agee'"),
        ({"allow": {"age": "higher"}}, "'age' is a number, so allow it 'up', 'down' or a range"),
        ({"allow": {"age": {30, 40}}}, "'age' is a number"),
        ({"allow": {"age": (40, 30)}}, "range allowed for 'age' is empty"),
        ({"allow": {"age": (1, 2, 3)}}, "must be a pair of numbers"),
        ({"allow": {"home": "up"}}, "'home' has no level 'up'"),
        ({"allow": {"home": {"boat"}}}, "'home' has no level 'boat'"),
    ],
)
def test_bad_options_name_their_cause(loans, options, message):
    explainer, row = loans
    with pytest.raises(InputError, match=message):
        explainer.contrast(row, **options)

"""Theories, against pandas and against the model's own predictions."""

import operator
import pickle
from functools import reduce
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from anchorex_plugin import AnchoredExplainer, AnchoredExplanation, Theory, TheoryError, feature
from anchorex_plugin.ir.conditions import Levels
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.features import Category, Number
from anchorex_plugin.reading import read_points

from .brute_force import seeds
from .random_ir import pick

JOBS = ("clerk", "cook", "pilot")
DOMAIN = Domain(
    ("age", "gain", "job", "note"),
    (Number("age", 0), Number("gain", 1), Category("job", 2, JOBS)),
    frozenset({"age", "job"}),
)
ROWS = pd.DataFrame(product([*np.arange(-1, 8) / 2, np.nan], range(4), [*JOBS, np.nan]), columns=DOMAIN.names[:3])
age, gain, job = feature("age"), feature("gain"), feature("job")


def random_statement(rng, depth):
    """A statement, and the same expression on the columns of `ROWS`."""
    if depth:
        (left, x), (right, y) = (random_statement(rng, rng.integers(depth)) for _ in range(2))
        return pick(rng, (left & right, x & y), (left | right, x | y), (~left, ~x), (left.implies(right), ~x | y))
    name = pick(rng, "age", "gain", "job")
    values = rng.choice(JOBS if name == "job" else 4, 2)
    tests = [lambda x: x == values[0], lambda x: x != values[0], lambda x: x.isin(values)]
    if name != "job":
        order = pick(rng, operator.lt, operator.le, operator.gt, operator.ge)
        tests += [lambda x: order(x, values[0]), lambda x: order(values[0].item(), x), lambda x: x.between(*values)]
    test = pick(rng, *tests)
    return (
        (feature(name).is_missing(), ROWS[name].isna())
        if rng.random() < 0.1
        else (test(feature(name)), test(ROWS[name]))
    )


@pytest.mark.parametrize("seed", seeds(100))
def test_statements_mean_what_they_do_in_pandas(seed):
    statement, expected = random_statement(np.random.default_rng([70, seed]), 3)
    try:
        domain = pickle.loads(pickle.dumps(Theory(clauses=[statement]))).restrict(DOMAIN)
    except TheoryError:
        assert not expected.any()
    else:
        assert domain.admits(read_points(ROWS, domain)).tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"clauses": [age > 3, gain > 0, (age > 2).implies(job == "cook"), job == "pilot"]},
            "meets age > 3; age > 2 implies job == 'cook'; job == 'pilot'.$",
        ),
        ({"clauses": [age > 130], "ranges": {"age": (0, 120)}}, "age > 130; 0 <= age <= 120"),
        ({"clauses": [age > 1, age < 2], "integers": "age"}, "age is integer"),
        ({"clauses": [gain.is_missing()]}, "contradictory.*gain is missing"),
        ({"ranges": {"age": (0.2, 0.8)}, "integers": ["age"]}, "no integer value from 0.2 to 0.8"),
        ({"ranges": {"age": (5, 1)}}, "contradictory"),
        ({"ranges": {"age": 5}}, "pair of numbers"),
        ({"ranges": {"job": (0, 1)}}, "no order"),
        ({"integers": ["aeg"]}, "'aeg', which is not among the columns"),
        ({"missing": ["gain"]}, "lets 'gain' be missing"),
        ({"clauses": [job != "coook"]}, "'coook' is not a level"),
        ({"clauses": [age == "old"]}, "holds numbers"),
        ({"clauses": [feature("note") == 1]}, "never reads"),
        ({"clauses": ["age < 18"]}, "Expected a comparison"),
        ({"clauses": [reduce(operator.or_, [(age > i) & (gain < i) for i in range(40)])]}, "limit is 4,000"),
        ({"clauses": [age != i for i in range(4001)]}, "limit is 4,000"),
        ({"one_hot": ["colour"]}, "two or more"),
        ({"one_hot": {"age": ["age", "gain"]}}, "name of a column"),
        ({"one_hot": {"g": ["age", "job"]}}, "cannot be one-hot"),
        ({"one_hot": {"g": ["age", "gain"], "h": ["age", "gain"]}}, "two one-hot groups"),
        ({"drop_first": {"g": "x"}}, "not among the one-hot groups"),
    ],
)
def test_a_faulty_theory_is_refused_with_its_cause(options, message):
    with pytest.raises(TheoryError, match=message):
        Theory(**options).restrict(DOMAIN)


@pytest.mark.parametrize(
    "write", [lambda: 1 < age < 2, lambda: age < 1 or gain < 1, lambda: age == np.nan, lambda: job.isin("cook")]
)
def test_a_slip_in_writing_is_refused(write):
    with pytest.raises(TheoryError):
        write()


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.integers(0, 60, 300) + 0.0, "marital": rng.choice(["a", "married", "z"], 300)})
    frame = frame[(frame.age >= 18) | (frame.marital != "married")].reset_index(drop=True)
    return frame, frame.marital == "married"


@pytest.mark.parametrize("method", ["box", "sat"])
def test_a_clause_shortens_a_rule_and_limits_what_it_covers(people, method):
    frame, married = people
    X = pd.get_dummies(frame)
    model = DecisionTreeClassifier(random_state=0).fit(X, married)
    clause = (age < 18).implies(feature("marital") != "married")
    theory = Theory(ranges={"age": (0, 120)}, integers=["age"], one_hot=["marital"], clauses=[clause])
    child = X[X.age < 18][:1]
    assert AnchoredExplainer(model, method=method)(child, avoid=["marital_married"])[0].exists is False
    explainer = pickle.loads(pickle.dumps(AnchoredExplainer(model, X, married, theory=theory, method=method)))
    explanation = explainer(child, avoid=["marital"])
    wed = child.assign(marital_a=False, marital_married=True, marital_z=False)
    others = pd.concat([child, wed, child.assign(age=2.5), child.assign(age=-1.0), child.assign(marital_married=True)])
    for rule in explanation[0], AnchoredExplanation.from_json(explanation.to_json())[0]:
        assert (rule.features, rule.k) == (("age",), (X.age < 18).sum())
        assert rule.covers(others).tolist() == [True, False, False, False, False]
    messages = ["age < 18 implies marital != 'married'", "integers", "range from 0 to 120", "one-hot group 'marital'"]
    for i, message in enumerate(messages, 1):
        row = others.iloc[[i]].set_axis(["zoe"])
        with pytest.raises(TheoryError, match=f"Row 'zoe'.*{message}"):
            explainer(row)
        with pytest.raises(TheoryError, match=f"Reference 'zoe'.*{message}"):
            AnchoredExplainer(model, row, theory=theory)


@pytest.mark.parametrize("drop_first", [False, {"marital": "a"}])
@pytest.mark.parametrize("dtype", [bool, int, float, "category", "encoded"])
def test_one_hot_columns_become_one_category(people, dtype, drop_first):
    frame, married = people
    X = pd.get_dummies(frame.marital, prefix="marital", drop_first=bool(drop_first), dtype=int)
    model = RandomForestClassifier(5, random_state=0)
    if dtype == "encoded":
        model = make_pipeline(make_column_transformer((OneHotEncoder(), list(X)), remainder="passthrough"), model)
    X = X.astype(int if dtype == "encoded" else dtype).assign(age=frame.age)
    model.fit(X, married)
    theory = Theory(
        one_hot=["marital"], drop_first=drop_first, clauses=[(age < 18).implies(feature("marital_married") == 0)]
    )
    for references in X, None:
        explanation = AnchoredExplainer(model, references, theory=theory)(X[:6])
        for rule in *explanation, *AnchoredExplanation.from_json(explanation.to_json()):
            covered = rule.covers(X)
            assert covered.any()
            assert (model.predict(X[covered]) == rule.prediction).all()
            assert set(rule.features) <= {"marital", "age"}
            assert not rule.prediction or Levels("marital", ("married",)) in rule.conditions
            assert rule.domain["marital"].levels in (("a", "married", "z"), ("married", "z", "a"))


def test_a_prefix_takes_only_its_own_columns():
    kinds = {"job_years": "real", "job_a": "bool", "job_b": "bool", "job_site_x": "bool", "job_site_y": "bool"}
    domain = Domain(tuple(kinds), tuple(Number(name, j, kind, 0, 1) for j, (name, kind) in enumerate(kinds.items())))
    features = Theory(one_hot=["job", "job_site"]).restrict(domain).features
    assert {f.name: f.columns for f in features} == {"job_years": (0,), "job": (1, 2), "job_site": (3, 4)}


def test_declared_missing_values_are_part_of_the_proof(people):
    frame, married = people
    X = pd.get_dummies(frame)
    model = DecisionTreeClassifier(random_state=0).fit(X, married)
    for missing in [], ["age"]:
        (rule,) = AnchoredExplainer(model, X, theory=Theory(missing=missing))(X[:1])
        assert rule.covers(X[:1].assign(age=np.nan)).tolist() == [bool(missing)]


def test_a_column_that_the_model_ignores_may_be_declared(people):
    frame, married = people
    X = frame.assign(spare=1.0)
    model = make_pipeline(make_column_transformer(("passthrough", ["age"])), DecisionTreeClassifier()).fit(X, married)
    theory = Theory(ranges={"spare": (0, 1)}, integers=["spare"], missing=["spare"])
    explanation = AnchoredExplainer(model, X, theory=theory)(X[:1])
    assert AnchoredExplanation.from_json(explanation.to_json())[0].covers(X[:1]).all()

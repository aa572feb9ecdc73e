"""Formulas as models, against their truth tables and brute force."""

import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from pysat.formula import CNF, ITE, PYSAT_FALSE, PYSAT_TRUE, And, Atom, CNFPlus, Equals, Implies, Neg, Or, XOr

from anchorex_plugin import (
    AnchoredExplainer,
    AnchoredExplanation,
    BooleanClassifier,
    InputError,
    ModelError,
    Theory,
    feature,
)

from .brute_force import seeds
from .random_constraints import Constraints
from .random_ir import NAMES, Problem, pick

CONNECTIVES = [
    (And, 2, lambda x, y: x & y),
    (Or, 3, lambda x, y, z: x | y | z),
    (Neg, 1, lambda x: ~x),
    (Implies, 2, lambda x, y: ~x | y),
    (Equals, 3, lambda x, y, z: (x == y) & (y == z)),
    (XOr, 3, lambda x, y, z: x ^ y ^ z),
    (ITE, 3, np.where),
]
a, b, c = map(Atom, "abc")


def random_formula(rng, n, depth):
    """A formula, and the same as a function of a matrix."""
    if depth == 0:
        j = rng.integers(n)
        return Atom(NAMES[j]), lambda X: X[:, j] > 0
    connective, arity, function = pick(rng, *CONNECTIVES)
    formulas, parts = zip(*(random_formula(rng, n, rng.integers(depth)) for _ in range(arity)), strict=True)
    return connective(*formulas), lambda X: function(*(part(X) for part in parts))


@pytest.mark.parametrize("seed", seeds(40))
def test_random_formulas_under_random_theories(seed):
    rng = np.random.default_rng([60, seed])
    n = int(rng.integers(2, 7))
    formula, truth = random_formula(rng, n, 5)
    model, X = BooleanClassifier(formula, NAMES[:n]), rng.permutation(list(product([0.0, 1.0], repeat=n)))
    assert model.predict(X).tolist() == truth(X).tolist()
    constraints = Constraints(rng, dict(zip(NAMES, X.T, strict=False)), NAMES[:n])

    def allowed(points):
        return constraints.allow(dict(zip(NAMES, points.T, strict=False)))

    X = X[allowed(X)]
    labels = (truth(X) ^ (rng.random(len(X)) < 0.1)).astype(int)[:16]
    problem = Problem(model, truth, [[0]] * n, X[-4:], X[:16], labels, True, constraints.theory, allowed)
    for method, options in product(["box", "sat"], [{}, {"objective": "shortest"}]):
        for rule in problem.explainer(method=method)(problem.rows, time_limit=None, **options):
            problem.oracle(rule).expect_best(rule)


def test_rows_come_in_any_container():
    model = BooleanClassifier(a & ~c | b & c)
    frame = pd.DataFrame({"c": [False, True], "b": [False, False], "a": [True, True]})
    for rows in frame, frame.astype(int), frame.astype(int).astype("category"), [[1, 0, 0], [1, 0, 1]]:
        assert model.predict(rows).tolist() == [1, 0]
        for explainer in AnchoredExplainer(model), AnchoredExplainer(model, rows, feature_names="abc"):
            explanation = pickle.loads(pickle.dumps(explainer))(rows)
            assert [set(rule.features) for rule in explanation] == [{"a", "c"}, {"b", "c"}]
            assert AnchoredExplanation.from_json(explanation.to_json())[0].covers(rows).tolist() == [True, False]
    assert pickle.loads(pickle.dumps(model)).predict({"a": 0, "b": 1, "c": 1}).tolist() == [1]
    assert [condition.feature for condition in model.conditions] == ["a", "b", "c"]


def test_variables():
    assert BooleanClassifier(Atom("x10") | Atom("x2")).theory.names == ("x2", "x10")
    assert BooleanClassifier(a & ~b, [b, "z", a]).predict([[0, 0, 1], [1, 0, 1]]).tolist() == [1, 0]
    cnf = CNF(from_clauses=[[1, -3], [3]])
    assert BooleanClassifier(cnf).theory.names == (1, 2, 3)
    assert set(AnchoredExplainer(BooleanClassifier(cnf, "pqr"))([1, 0, 1])[0].features) == {"p", "r"}


@pytest.mark.parametrize(("formula", "label"), [(PYSAT_TRUE, 1), (a & PYSAT_FALSE, 0), (a | ~a, 1)])
def test_a_constant_formula_needs_no_condition(formula, label):
    (rule,) = AnchoredExplainer(BooleanClassifier(formula, ["a"]), [[0], [1]], method="sat")([1])
    assert (rule.prediction, rule.features, rule.k) == (label, (), 2)


@pytest.mark.parametrize("method", ["box", "sat"])
def test_a_theory_shortens_the_rule(method):
    model = BooleanClassifier(a & b)
    explainer = AnchoredExplainer(
        model, theory=Theory(clauses=(feature("a") == 1).implies(feature("b") == 1)), method=method
    )
    assert explainer([1, 1])[0].features == ("a",)
    explainer = AnchoredExplainer(
        BooleanClassifier(~a & ~b, "abc"), theory=Theory(one_hot={"g": ["a", "b", "c"]}), method=method
    )
    assert explainer([0, 0, 1])[0].conditions[0].levels == ("c",)


def test_refusals():
    counting = CNFPlus()
    counting.append([[1, 2], 1], is_atmost=True)
    for arguments, message in [
        (["a & b"], "pysat.formula"),
        ([counting], "cardinality"),
        ([a & b, ["a"]], r"mentions \['b'\]"),
        ([a, ["a", "a"]], "distinct"),
    ]:
        with pytest.raises(ModelError, match=message):
            BooleanClassifier(*arguments)
    for value in 2, 0.5, np.nan:
        for ask in BooleanClassifier(a & b).predict, AnchoredExplainer(BooleanClassifier(a & b)):
            with pytest.raises(InputError, match="'b'"):
                ask([1, value])

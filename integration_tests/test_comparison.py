"""`explainer.compare` against shap, the models' own predictions and enumeration."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import shap
from pysat.formula import Atom
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from anchorex_plugin import AnchoredExplainer, AnchoredExplanation, BooleanClassifier, InputError, Theory
from anchorex_plugin.comparison import computed
from anchorex_plugin.comparison.given import read_values
from anchorex_plugin.ir.links import Link
from anchorex_plugin.ir.probing import Prober
from anchorex_plugin.ir.registry import read_source
from anchorex_plugin.results.answers import Verdict
from anchorex_plugin.results.reasons import Reasons
from tests.handmade import make_reason

from .test_cluster import KINDS

VALUES = {"n": [0, 1, 2, 3], "<script>": ["a", "b", "c"], "m": [0, 1, 2], "o": [0, 1]}


def matrix(comparison, names):
    return np.array([[row.attributions[name] for name in names] for row in comparison])


@pytest.fixture(scope="module")
def grid():
    """A pipeline trained on every possible row, so that enumeration decides what a proof should."""
    X = pd.DataFrame(itertools.product(*VALUES.values()), columns=list(VALUES))
    score = X.n + 2 * (X["<script>"] == "b") - X.m * X.o + np.random.default_rng(0).normal(size=len(X)) / 2
    columns = make_column_transformer((OneHotEncoder(), ["<script>"]), remainder=StandardScaler())
    model = make_pipeline(columns, GradientBoostingClassifier(n_estimators=12, random_state=0))
    model.fit(X, np.where(score > 1.5, "yes", "no"))
    explainer = AnchoredExplainer(model, X)
    return model, X, explainer, explainer(X[::3])


@pytest.fixture(scope="module")
def iris():
    X, y = load_iris(return_X_y=True, as_frame=True)
    model = RandomForestClassifier(7, max_depth=3, random_state=0).fit(X, y)
    explainer = AnchoredExplainer(model, X, y)
    return X, explainer, explainer(X[::25]), shap.TreeExplainer(model)(X[::25])


def test_verdicts_and_fewest_match_enumeration(grid):
    model, X, explainer, explanation = grid
    noise = np.random.default_rng(0).normal(size=(24, 4))  # a poor ranking, so that some tops fail
    comparison, labels = explainer.compare(explanation, noise, time_limit=None), model.predict(X)
    for row, (_, values) in zip(comparison, X[::3].iterrows(), strict=True):
        ranked, prediction, top = list(row.attributions), row.rule.prediction, list(row.top)
        forced = [(labels[(X[ranked[:n]] == values[ranked[:n]]).all(axis=1)] == prediction).all() for n in range(5)]
        assert [row.forced_by(n) for n in range(5)] == forced
        assert (row.fewest, row.verdict.holds) == (forced.index(True), forced[len(row.rule.features)])
        assert {*row.shared, *row.only_in_rule} == set(row.rule.features)
        assert {*row.shared, *row.only_in_top} == set(top)
        if not row.verdict.holds:
            other = pd.DataFrame([row.verdict.counterexample])
            assert model.predict(other)[0] == row.verdict.label != prediction
            assert other.loc[0, top].tolist() == values[top].tolist()
    frame = comparison.to_frame()
    assert set(frame.top_forces) == {True, False}
    assert frame.index.equals(X[::3].index)
    assert comparison.summary().not_forced.tolist() == [(frame.fewest > n).sum() for n in range(1, 5)]
    assert f"for {(frame.fewest > 3).sum()} of 24 rows" in str(comparison).splitlines()[0]
    for html in comparison._repr_html_(), comparison[0]._repr_html_():
        assert "&lt;script&gt;" in html
        assert "<script>" not in html


def test_encoded_columns_are_summed_and_signed(grid):
    model, X, explainer, explanation = grid
    given = shap.TreeExplainer(model[-1], model[0].transform(X))(model[0].transform(X[::3]))
    v, sign = given.values, np.where(model.predict(X[::3]) == "yes", 1, -1)[:, None]
    expected = np.column_stack([v[:, 3], v[:, :3].sum(axis=1), v[:, 4], v[:, 5]]) * sign
    for values in given, v, np.stack([-v, v], axis=-1), [-v, v], v[..., None], expected * sign, None:
        np.testing.assert_allclose(matrix(explainer.compare(explanation, values), X), expected, atol=1e-5)


def test_each_row_takes_its_own_class(iris):
    X, explainer, explanation, given = iris
    expected = np.array([given.values[i, :, rule.prediction] for i, rule in enumerate(explanation)])
    loaded = AnchoredExplanation.from_json(explanation.to_json())
    for values in given, given.values, list(given.values.transpose(2, 0, 1)), given[:, [3, 1, 0, 2]]:
        np.testing.assert_array_equal(matrix(explainer.compare(loaded, values), X), expected)
    np.testing.assert_array_equal(matrix(explainer.compare(explanation[[4]], given[4]), X), expected[[4]])


@pytest.mark.parametrize("kind", KINDS)
def test_computed_values_add_up_to_the_scores(kind):
    case = KINDS[kind](np.random.default_rng(2))
    explainer = AnchoredExplainer(case.model, case.X, case.y)
    model, table = explainer.model, explainer.references.table
    leaves = model.forest.scores[model.leaves(model.grid.locate(model.theory.encode(table)))]
    targets = model.forest.target[:, None]
    scores = (leaves * ((targets == np.arange(len(model.classes))) | (targets < 0))).sum(axis=1)
    if model.source.decision.cuts is not None:  # its one score speaks for the upper class
        scores = scores[:, ::-1]
    scores = scores - scores[:, ::-1] if len(model.classes) == 2 else scores
    gains = scores - scores[shap.sample(np.arange(len(table)), 100)].mean(axis=0)
    for row, gain in zip(explainer.compare(explainer(case.X[:6])), gains, strict=False):
        expected = gain[model.classes.index(row.rule.prediction)]
        assert sum(row.attributions.values()) == pytest.approx(expected, abs=1e-4 * (1 + np.abs(scores).max()))


def test_a_formula_gets_its_shapley_values():
    X = pd.DataFrame(itertools.product([0, 1], repeat=3), columns=list("abc"))
    explainer = AnchoredExplainer(BooleanClassifier(Atom("a") & Atom("b"), list("abc")), X)
    false, true = explainer.compare(explainer(X.loc[[2, 7]]))
    assert true.attributions == pytest.approx({"a": 3 / 8, "b": 3 / 8, "c": 0})
    assert false.attributions == pytest.approx({"a": 3 / 8, "b": -1 / 8, "c": 0})
    assert (false.fewest, true.fewest) == (1, 2)


def test_a_large_tree_is_passed_in_pieces(grid, monkeypatch):
    _, X, explainer, explanation = grid
    whole = matrix(explainer.compare(explanation), X)
    monkeypatch.setattr(computed, "MOST_NODES", 7)
    np.testing.assert_allclose(matrix(explainer.compare(explanation), X), whole, atol=1e-5)


def test_a_one_hot_group_is_one_feature(grid):
    model, X, _, _ = grid
    dummies = pd.get_dummies(X.rename(columns={"<script>": "t"}), dtype=int)
    tree = DecisionTreeClassifier(random_state=0).fit(dummies, model.predict(X) == "yes")
    explainer = AnchoredExplainer(tree, dummies, theory=Theory(one_hot=["t"]))
    (row,) = explainer.compare(explainer(dummies[-1:]), np.arange(6.0))
    sign = 1 if row.rule.prediction else -1
    assert row.attributions == {"n": 0, "m": sign, "o": 2 * sign, "t": 12 * sign}


def test_reordered_columns_are_never_guessed():
    X, y = load_iris(return_X_y=True, as_frame=True)
    columns = make_column_transformer((StandardScaler(), list(X.columns[::-1])))
    model = make_pipeline(columns, GradientBoostingClassifier(n_estimators=3)).fit(X, y > 0)
    explainer = AnchoredExplainer(model, X)
    explanation, given = explainer(X[-3:]), shap.TreeExplainer(model[-1])(model[0].transform(X[-3:]))
    for values in given, pd.DataFrame(given.values, columns=X.columns[::-1]):
        np.testing.assert_array_equal(matrix(explainer.compare(explanation, values), X), given.values[:, ::-1])
    with pytest.raises(InputError, match="either order"):
        explainer.compare(explanation, given.values)


def test_a_row_without_a_rule_is_still_compared(iris):
    X, explainer, _, _ = iris
    comparison = explainer.compare(explainer(X[:2], avoid=list(X)))
    assert (len(comparison[0].top), comparison[0].shared) == (3, ())
    assert comparison.to_frame().overlap.isna().all()
    assert "NO RULE" in str(comparison[0])
    assert explainer.compare(explainer(X)[:0]).to_frame().empty


def test_a_timeout_is_neither_a_proof_nor_a_failure(iris, monkeypatch):
    _, explainer, explanation, given = iris
    exact, check = explainer.compare(explanation, given), explainer.check

    def slow(rule, **options):
        verdict = check(rule, **options)
        return Verdict(None, rule.prediction, undecided="timeout") if len(rule.conditions) in (2, 3) else verdict

    monkeypatch.setattr(explainer, "check", slow)
    comparison = explainer.compare(explanation, given)
    for row, truth in zip(comparison, exact, strict=True):
        assert row.fewest_at_least <= truth.fewest <= row.fewest_at_most
        assert row.fewest in (None, truth.fewest)
    assert comparison.to_frame().fewest.isna().any()
    assert "undecided" in str(comparison)


def test_bad_input(iris):
    X, explainer, explanation, given = iris
    for message, arguments in {
        "has 6 rows": (explanation, given[:3]),
        "3 columns": (explanation, given.values[:, :3]),
        "an output for each": (explanation, given.values[..., 0]),
        "NaN": (explanation, given.values * np.nan),
        "array of numbers": (explanation, "values"),
        "For one row": (explanation[0],),
        "another model": (replace(explanation, fingerprint="0"),),
    }.items():
        with pytest.raises(InputError, match=message):
            explainer.compare(*arguments)
    bare = AnchoredExplainer(DecisionTreeClassifier().fit(X, X.index > 50))
    with pytest.raises(InputError, match="background"):
        bare.compare(bare(X[:1]))
    assert any(bare.compare(bare(X[::50]))[0].attributions.values())


def test_reasons_are_compared_as_rules_of_their_length_are(grid):
    _, X, explainer, explanation = grid
    made = (
        make_reason(rule.conditions[:1], rule.domain, X[::3].iloc[[i]], prediction=rule.prediction)
        for i, rule in enumerate(explanation)
    )
    reasons = Reasons(tuple(made), explanation.table, explanation.index, explanation.model, explanation.fingerprint)
    for row, twin in zip(comparison := explainer.compare(reasons), explainer.compare(explanation), strict=True):
        assert (row.top, row.fewest, row.verdict.holds) == (twin.top[:1], twin.fewest, twin.forced_by(1))
    assert "rule" not in (str(comparison) + str(comparison[0])).lower()


def test_attributions_to_a_score_point_towards_the_rows_band():
    X = np.random.default_rng(0).random((80, 3)).astype(np.float32)
    model = GradientBoostingClassifier(n_estimators=15, max_depth=2, random_state=0).fit(X, X[:, 0] + X[:, 1] > 1)
    # Its margin, taken as a regressor's value.
    source = replace(read_source(model), classes=(), link=Link(), score=lambda t: model.decision_function(t.numbers))
    explainer = AnchoredExplainer(source, X, cutoffs=[-1.2, 1.2])
    own = shap.TreeExplainer(model, X).shap_values(X[:15])
    bands = np.digitize(model.decision_function(X[:15]), [-1.2, 1.2])
    signs = np.choose(bands, [-1, np.sign(own.sum(axis=1)), 1])
    assert set(bands) == {0, 1, 2}
    prober, references = Prober(explainer.source, explainer.model.theory), explainer.references
    rows = references.table.take(slice(15))
    for found in computed.compute_values(prober, rows, bands, references), read_values(own, prober, rows, bands):
        np.testing.assert_allclose(found, own * signs[:, None], atol=1e-5)

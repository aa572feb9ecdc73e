"""`explainer.check` on real pipelines, with its counterexamples fed back to the model and the rule."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from anchorex_plugin import AnchoredExplainer, InputError, Theory, feature
from anchorex_plugin.ir.conditions import Interval
from anchorex_plugin.results.reason import Reason


def scaled_stump(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(3, 7, (30, 2)), columns=["a", "b"])
    return make_pipeline(StandardScaler(), DecisionTreeClassifier()).fit(X, X.a > 4), X


def test_a_rule_that_takes_any_dtype_is_checked_in_float32_too():
    outcomes = set()
    for seed in range(30):
        pipeline, X = scaled_stump(seed)
        row, explainer = X[X.a <= 4][:1], AnchoredExplainer(pipeline)
        exact_in_float64 = explainer(row)[0].conditions
        rule = AnchoredExplainer(DecisionTreeClassifier().fit(X, X.a > 4))(row)[0]
        rule = replace(rule, conditions=exact_in_float64)
        edge = np.float32(rule.conditions[0].high)
        probes = pd.DataFrame({"a": edge + np.arange(-9, 9) * np.spacing(edge), "b": 0}, dtype=np.float32)
        verdict = explainer.check(rule)
        assert verdict.holds == (not pipeline.predict(probes[rule.covers(probes)]).any())
        if verdict.holds:
            assert "Given: no missing values; dense float64 or integer, or dense float32 input." in str(verdict)
        else:
            found = pd.DataFrame([verdict.counterexample])
            assert rule.covers(found).all()
            assert pipeline.predict(found).all()
        outcomes.add(verdict.holds)
    assert outcomes == {False, True}


def test_a_float32_rule_stays_one_on_a_model_with_reordered_columns():
    pipeline, X = scaled_stump(0)
    rule = AnchoredExplainer(pipeline)(X[X.a <= 4][:1].astype(np.float32))[0]
    reordered = make_pipeline(StandardScaler(), DecisionTreeClassifier()).fit(X[["b", "a"]], X.a > 4)
    explainer = AnchoredExplainer(reordered)
    assert explainer.check(rule).forms == (rule.domain.form,)
    assert type(explainer.check(replace(rule, conditions=(Interval("a"),))).counterexample["a"]) is np.float32


def test_a_counterexample_has_real_values_in_ignored_columns():
    X = pd.DataFrame({"age": [10, 30], "town": ["Ely", "Rye"], "size": [1.5, 2.5]})
    model = make_pipeline(make_column_transformer(("passthrough", ["age"])), DecisionTreeClassifier()).fit(X, [0, 1])
    explainer = AnchoredExplainer(model, X)
    assert explainer.check({}, 0).counterexample == {"age": 21, "town": "Ely", "size": 1.5}
    claim = {"town": {"Rye"}, "size": (None, 1)}
    assert explainer.check(claim, 0).counterexample == {"age": 21, "town": "Rye", "size": 1}


def test_columns_without_names_may_be_given_by_position():
    X = np.array([[0.0, 1], [0, 2]])
    explainer = AnchoredExplainer(DecisionTreeClassifier().fit(X, [0, 1]), X)
    assert explainer.check({1: (2, None)}, 1).holds
    assert [explainer(X[0], avoid=[j])[0].exists for j in np.arange(2)] == [True, False]
    with pytest.raises(InputError, match="Cannot avoid 2"):
        explainer(X, avoid=[2])


def test_sets_may_be_any_collection_and_counterexamples_resemble_references():
    X = pd.DataFrame({"age": [10, 30, 30], "job": ["a", "b", "c"], "pay": [700.0, 800, 900]})
    steps = make_column_transformer((OneHotEncoder(), ["job"]), remainder="passthrough")
    explainer = AnchoredExplainer(make_pipeline(steps, DecisionTreeClassifier()).fit(X, [0, 1, 0]), X)
    assert explainer.check({"job": X.job[X.job != "b"].unique()}, 0).holds
    verdict = explainer.check({"job": X.job, "age": range(25, 35)}, 0)
    assert verdict.counterexample == {"age": 30, "job": "b", "pay": 800}


def incomes():
    rng = np.random.default_rng(0)
    return pd.DataFrame({"income": rng.integers(0, 100, 300), "score": rng.choice([0.0, 1, 2, np.nan], 300)})


def test_a_verdict_on_a_mapping_states_what_it_assumed():
    X = incomes()
    model = DecisionTreeClassifier().fit(X, (X.income > 50) & X.score.notna())
    verdict = AnchoredExplainer(model).check({"income": (80, None)}, True, data=X)
    assert verdict.holds
    assert not verdict.domain.missing
    assert "no missing values" in str(verdict)
    assert (verdict.n_covered, verdict.n_violations) == (((X.income >= 80) & X.score.notna()).sum(), 0)
    verdict = AnchoredExplainer(model, X).check({"income": (80, None)}, True, data=X)
    assert (verdict.holds, verdict.n_violations) == (False, ((X.income >= 80) & X.score.isna()).sum())


@pytest.mark.parametrize("cut", [40, 50, 60])
def test_real_rows_are_counted_after_retraining(cut):
    X = incomes()
    rule = AnchoredExplainer(DecisionTreeClassifier().fit(X, X.income > 50), X)(X[X.income > 90][:1])[0]
    explainer = AnchoredExplainer(DecisionTreeClassifier().fit(X[["score", "income"]], X.income > cut))
    verdict = explainer.check(rule, data=X)
    assert (verdict.holds, verdict.n_rows, verdict.n_covered) == (cut <= 50, len(X), (X.income > 50).sum())
    assert verdict.n_violations == X.income.between(51, cut).sum()
    assert explainer.check(rule, data=X[:0]).n_covered == 0
    assert explainer.check(rule).n_covered is None


def test_a_reason_is_measured_again_and_its_proof_is_checked():
    X = incomes()
    explainer = AnchoredExplainer(DecisionTreeClassifier().fit(X, X.income > 50), X)
    proof = explainer(X[X.income > 90][:1])[0]
    reason = Reason(True, (Interval("income", 45),), proof.domain, proof.point, 10, 9, 0.6, 1.0, 0.9, 0.5)
    for claim, holds in (reason, False), (replace(reason, proof=proof), True):
        verdict = explainer.check(claim, data=X)
        assert (verdict.holds, verdict.of_reason, verdict.n_covered) == (holds, holds, (X.income >= 45).sum())
        assert verdict.n_violations == X.income.between(45, 50).sum()


def test_a_contrast_keeps_to_the_theory_in_the_rows_own_dtype():
    """Between the split and the theory's bound lie float64 numbers, but no float32."""
    rows = np.float32([[np.nextafter(np.float32(13), np.float32(0))], [13]] * 10)
    model = make_pipeline(StandardScaler(with_mean=False, with_std=False), DecisionTreeClassifier())
    model.fit(rows, [0, 1] * 10)
    explainer = AnchoredExplainer(model, rows[::2], theory=Theory(clauses=[feature("x0") < 13]))
    assert explainer.contrast(rows[:1])[0].exists is False

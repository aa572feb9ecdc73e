"""A column of names that a model takes as a category, and warnings about levels that it does not know."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from anchorex_plugin import AnchoredExplainer


def people(n, prefix):
    rng = np.random.default_rng(n)
    X = pd.DataFrame({"name": [f"{prefix}{i}" for i in range(n)], "age": rng.integers(18, 80, n)})
    X = X.assign(home=rng.choice(["own", "rent"], n)).astype({"name": "category", "home": "category"})
    return X, (X.age + 20 * (X.home == "own") + rng.normal(0, 10, n) > 60).to_numpy()


(X, Y), (NEW, _) = people(300, "Secret"), people(100, "Newcomer")


def tree(columns=("home", "name"), unknown="ignore", **options):
    encoder = make_column_transformer((OneHotEncoder(handle_unknown=unknown), list(columns)), ("passthrough", ["age"]))
    return make_pipeline(encoder, DecisionTreeClassifier(random_state=0, **options)).fit(X, Y)


@pytest.mark.parametrize("labels", [None, Y], ids=["predicted", "true"])
@pytest.mark.parametrize("library", ["sklearn", "lightgbm"])
def test_unread_names_are_in_no_output_and_keep_out_no_row(library, labels):
    booster = lightgbm.LGBMClassifier(n_estimators=5, verbose=-1)
    model = tree(min_samples_leaf=30) if library == "sklearn" else booster.fit(X, Y)
    explainer, rows, predicted = AnchoredExplainer(model, X, labels), X[:6], model.predict(NEW)
    for results in explainer(rows), explainer(rows, time_limit=0), explainer.reasons(rows):
        results = results.with_contrasts(explainer.contrast(rows))
        assert "Secret" not in results.to_json() + results.to_html(examples=3) + str(results)
        assert results.data[:, 0].tolist() == rows.name.tolist()
        for i, own in enumerate(type(results).from_json(results.to_json())):
            rule = getattr(own, "proof", own)
            assert "Secret" not in rule.to_sql()
            assert rule.covers(rows.assign(name="Newcomer"))[i]
            assert (predicted[rule.covers(NEW)] == rule.prediction).all()
            assert rule.k == (rule.covers(X) & (explainer.references.labels == rule.prediction)).sum()
    verdict = explainer.check({"age": (30, None)}, data=NEW)
    assert (verdict.holds, verdict.n_covered, "Secret" in str(verdict)) == (False, (NEW.age >= 30).sum(), False)


def test_evidence_keeps_the_rows_own_name():
    (rule,) = AnchoredExplainer(tree(min_samples_leaf=30), X)(X[7:8], avoid=["age", "home"])
    assert rule.evidence.row["name"] == "Secret7"


@pytest.mark.parametrize("options", [{}, {"unknown": "error", "min_samples_leaf": 30}], ids=["read", "refused"])
def test_names_that_the_model_reads_or_refuses_stay_in_the_domain(options):
    (rule,) = AnchoredExplainer(tree(**options), X)(X[:1])
    assert rule.covers(X)[0]
    assert not rule.covers(X.assign(name="Newcomer")).any()


def test_a_made_up_counterexample_prints_nobodys_name():
    verdict = AnchoredExplainer(tree(["home"], max_depth=3), X).check({"age": (30, None)})
    assert "name" in verdict.counterexample
    assert "Secret" not in str(verdict)


def test_a_report_warns_of_an_unknown_level_on_its_rows_card():
    explainer = AnchoredExplainer(tree(min_samples_leaf=30), X)
    rows = NEW[:3].assign(home=["own", "rent", "boat"])
    for results in explainer(rows), explainer.reasons(rows, prove=False):
        cards = results[1:].to_html().split('<section class="card"')[1:]
        assert [card.count("does not know the level") for card in cards] == [0, 1]
        assert "the level boat of home" in cards[1]

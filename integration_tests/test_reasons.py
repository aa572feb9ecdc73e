"""Reasons for real tree models, and the proofs inside them."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from anchorex_plugin import AnchoredExplainer, InputError, ReasonExplainer, Reasons, Rule, UnsupportedModelError
from anchorex_plugin.engine import tree_reasons


def table(n, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"income": rng.gamma(4, 500, n), "debt": rng.gamma(2, 400, n), "age": rng.integers(18, 80, n)})
    X["home"] = pd.Categorical(rng.choice(["owned", "rented", "other"], n), ["owned", "rented", "other"])
    y = X.income - 1.5 * X.debt + 600 * (X.home == "owned") + rng.normal(0, 300, n) < 400
    X.loc[rng.random(n) < 0.05, "income"] = np.nan
    return X, y.to_numpy(int)


X, Y = table(1500, 0)
NEW, _ = table(5000, 1)
ENCODER = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["home"]), remainder="passthrough")
MODELS = {
    "lightgbm": lightgbm.LGBMClassifier(n_estimators=20, verbose=-1),
    "xgboost": xgboost.XGBClassifier(n_estimators=15, max_depth=3, enable_categorical=True),
    "forest": make_pipeline(ENCODER, RandomForestClassifier(10, max_depth=5, random_state=0)),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_proof_lies_inside_the_reason_and_is_true(name):
    model = MODELS[name].fit(X, Y)
    explainer, labels = AnchoredExplainer(model, X), model.predict(NEW)
    reasons = explainer.reasons(NEW[:25], time_limit=None)
    for i, (reason, rule) in enumerate(zip(reasons, explainer(NEW[:25], time_limit=None), strict=True)):
        covered, proof = reason.covers(NEW), reason.proof
        assert isinstance(proof, Rule)
        assert reason.prediction == proof.prediction == labels[i]
        assert proof.covers(NEW)[i]
        assert (covered & (labels == proof.prediction))[proof.covers(NEW)].all()
        assert proof.anchors.tolist() == np.flatnonzero(proof.covers(X)).tolist()
        assert reason.covers(X)[rule.anchors].sum() <= proof.k <= rule.k
        assert reason.score == pytest.approx(model.predict_proba(NEW[i : i + 1])[0, 1])
    loaded = Reasons.from_json(reasons.to_json())
    assert [str(x) + str(x.proof) for x in loaded] == [str(x) + str(x.proof) for x in reasons]


def test_the_users_labels_change_no_reason():
    model = MODELS["lightgbm"].fit(X, Y)
    plain, labelled = (AnchoredExplainer(model, X, y).reasons(NEW[:20], prove=False) for y in (None, 1 - Y))
    assert list(map(str, plain)) == list(map(str, labelled))
    assert plain[0].proof is None
    assert len(AnchoredExplainer(model, X).reasons(NEW[:0])) == 0


def test_monotone_constraints_are_kept():
    """The second constraint is against the data."""
    model = lightgbm.LGBMClassifier(verbose=-1, monotone_constraints=[-1, -1, 1, 0]).fit(X, Y)
    for reason in AnchoredExplainer(model, X).reasons(NEW[:100], prove=False):
        for condition in (x for x in reason.conditions if x.feature != "home" and not x.missing):
            rises = (condition.feature == "age") == reason.prediction
            assert (condition.high if rises else -condition.low) == np.inf


def test_avoid_holds_for_the_reason_and_its_proof():
    for reason in AnchoredExplainer(MODELS["xgboost"].fit(X, Y), X).reasons(NEW[:10], avoid=iter(["home"])):
        assert reason.avoid == reason.proof.avoid == ("home",)
        assert "home" not in reason.features + reason.proof.features


def test_a_level_that_the_model_never_saw():
    row = NEW[:1].assign(home="boat")
    (reason,) = AnchoredExplainer(MODELS["forest"].fit(X, Y), X).reasons(row)
    assert reason.covers(row)[0] == reason.proof.covers(row)[0] == 1


def test_ten_reasons_stand_in_for_the_model():
    model = MODELS["lightgbm"].fit(X, Y)
    summary = AnchoredExplainer(model, X).reasons(X[:300], prove=False).summary(10)
    covered = summary.covers(NEW)
    assert covered.mean() > 0.85
    assert (summary.predict(NEW) == model.predict(NEW))[covered].mean() > 0.94


def test_an_interruption_keeps_the_proven_rows(monkeypatch):
    explainer, calls, find_rule = AnchoredExplainer(MODELS["xgboost"].fit(X, Y), X), [], tree_reasons.find_rule
    whole = explainer.reasons(NEW[100:120])

    def interrupt_the_fourth(*arguments):
        calls.append(arguments)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return find_rule(*arguments)

    monkeypatch.setattr(tree_reasons, "find_rule", interrupt_the_fourth)
    with pytest.raises(KeyboardInterrupt):
        explainer.reasons(NEW[100:120])
    assert 3 <= len(explainer.interrupted) < 20
    assert list(map(str, explainer.interrupted)) == [str(whole[i - 100]) for i in explainer.interrupted.index]


def test_without_references_the_error_says_what_is_needed():
    with pytest.raises(InputError, match="at least 30 rows"):
        AnchoredExplainer(MODELS["xgboost"].fit(X, Y)).reasons(X[:1])


def test_a_refused_model_gets_reasons_all_the_same():
    rows = X[["debt", "age"]]
    model = make_pipeline(PCA(), LogisticRegression()).fit(rows, Y)
    with pytest.raises(UnsupportedModelError, match="ReasonExplainer"):
        AnchoredExplainer(model, rows)
    reasons = ReasonExplainer(model, rows, cutoffs=0.2, class_names=["accept", "decline"])(rows[:50])
    assert [reason.prediction == "decline" for reason in reasons] == list(model.predict_proba(rows[:50])[:, 1] >= 0.2)
    assert {reason.features[0] for reason in reasons} == {"debt"}

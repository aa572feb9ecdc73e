"""Cut-offs, class names and scores on the explainer, judged by the library's own outputs."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor, RandomForestClassifier

from anchorex_plugin import AnchoredExplainer, InputError
from anchorex_plugin.ir.quartiles import rounded_quartiles

X = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)), columns=list("abc"))
PRICE = 1000 + 300 * X.a + 100 * X.b + 50 * X.c
SOLD = np.where(PRICE > 1100, "yes", "no")


@pytest.fixture(scope="module")
def regressor():
    return GradientBoostingRegressor(n_estimators=8, learning_rate=0.4, random_state=0).fit(X, PRICE)


@pytest.fixture(scope="module")
def classifier():
    return GradientBoostingClassifier(n_estimators=8, learning_rate=0.4, random_state=0).fit(X, SOLD)


def test_a_regressor_is_cut_at_the_quartiles_of_its_predictions(regressor):
    explainer, values = AnchoredExplainer(regressor, X), regressor.predict(X)
    bands = np.digitize(values, explainer.cutoffs)
    assert np.abs(np.bincount(bands) / len(X) - 0.25).max() < 0.06
    assert explainer.predict(X).tolist() == bands.tolist()
    for i, rule in enumerate(explainer(X[:10])):
        assert (rule.prediction, rule.score) == (bands[i], values[i])
        assert set(bands[rule.covers(X)]) == {bands[i]}
    for references in None, X[:0]:
        with pytest.raises(InputError, match="Pass cutoffs"):
            AnchoredExplainer(regressor, references)


def test_numeric_labels_fall_into_the_bands(regressor):
    options = {"cutoffs": [900, 1200], "class_names": ["low", "mid", "high"]}
    explainer = AnchoredExplainer(regressor, X, PRICE, **options)
    assert (
        explainer.references.labels.tolist()
        == np.take(options["class_names"], np.digitize(PRICE, [900, 1200])).tolist()
    )
    with pytest.raises(InputError, match="Reference 2 has the missing label"):
        AnchoredExplainer(regressor, X, PRICE.mask(X.index == 2), **options)


@pytest.mark.parametrize("cutoffs", [None, 0.2])
def test_true_labels_serve_under_class_names(classifier, cutoffs):
    explainer = AnchoredExplainer(classifier, X, SOLD, cutoffs=cutoffs, class_names=["keep", "sell"])
    chances = classifier.predict_proba(X)[:, 1]
    assert explainer.references.labels.tolist() == np.where(SOLD == "yes", "sell", "keep").tolist()
    assert explainer.predict(X).tolist() == np.where(chances >= (cutoffs or 0.5), "sell", "keep").tolist()
    assert [rule.score for rule in explainer(X[:5])] == chances[:5].tolist()


def test_a_batch_asks_for_its_scores_once():
    model, calls = RandomForestClassifier(3, max_depth=2, random_state=0).fit(X, np.digitize(PRICE, [900, 1200])), []
    source = AnchoredExplainer(model).source
    explainer = AnchoredExplainer(replace(source, score=lambda table: calls.append(1) or source.score(table)))
    calls.clear()
    assert [rule.score for rule in explainer(X)] == model.predict_proba(X).max(axis=1).tolist()
    assert len(calls) == 1


def test_a_band_is_not_checked_under_other_cutoffs(regressor, classifier):
    rule = AnchoredExplainer(regressor, X, cutoffs=900)(X[:1])[0]
    with pytest.raises(InputError, match=r"cut-offs \[900.0\], but this explainer has \[1000.0\]"):
        AnchoredExplainer(regressor, cutoffs=1000).check(rule)
    assert AnchoredExplainer(regressor, cutoffs=900, class_names=["low", "high"]).check(rule).holds
    rule = AnchoredExplainer(classifier, X)(X[SOLD == "yes"][:1])[0]
    verdict = AnchoredExplainer(classifier, cutoffs=0.2, class_names=["keep", "sell"]).check(rule)
    assert (verdict.holds, verdict.prediction) == (True, "sell")


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        (np.linspace(0, 1234, 1000), (310, 620, 930)),
        (1e6 + 0.3 + np.arange(1000.0), (1000250, 1000500, 1000750)),
        (-np.linspace(0, 0.01234, 1000), (-0.0093, -0.0062, -0.0031)),
        (np.repeat([0.123, 4.567], [90, 10]), (4.5,)),
        (np.repeat([1.01, 1.02, 1.03], 10), (1.019, 1.029)),
        (np.repeat([-5.0, 0, 5], [10, 60, 30]), (-2.5, 4.9)),
        ([7.0], (6.9,)),
    ],
)
def test_rounded_quartiles(scores, expected):
    assert rounded_quartiles(scores) == expected

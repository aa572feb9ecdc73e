"""Cut-offs, links and calibration, against the libraries' own scores."""

import pickle

import numpy as np
import pytest
from lightgbm import LGBMRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    AdaBoostRegressor,
    BaggingClassifier,
    GradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

from anchorex_plugin import AnchoredExplainer, InputError, UnsupportedModelError, read_model
from anchorex_plugin.ir.bands import describe_bands

from .random_models.scores import LIGHTGBM_OBJECTIVES, XGBOOST_OBJECTIVES

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 2))
SHARES = 1 / (1 + np.exp(-X.sum(axis=1) - RNG.normal(size=200)))
Y = np.where(SHARES > 0.5, "yes", "no")


def by_trees(model, **options):
    """The labels by the IR alone, and which of them are clear of a near-tie."""
    ir = read_model(pickle.loads(pickle.dumps(read_model(model, **options).source)))
    classes, clear = ir.classify(ir.grid.locate(X))
    return np.array(ir.classes)[classes], clear


@pytest.mark.parametrize(
    "model",
    [
        *(XGBRegressor(n_estimators=5, objective=name, quantile_alpha=0.3, verbosity=0) for name in XGBOOST_OBJECTIVES),
        *(LGBMRegressor(n_estimators=5, objective=name, n_jobs=1, verbose=-1) for name in LIGHTGBM_OBJECTIVES),
        LGBMRegressor(n_estimators=5, reg_sqrt=True, n_jobs=1, verbose=-1),
    ],
    ids=lambda model: f"{type(model).__name__}-{model.objective}",
)
def test_only_scores_at_a_cutoff_are_in_doubt(model):
    scores = model.fit(X, SHARES).predict(X).astype(float)
    cutoffs = np.unique(np.sort(scores)[[40, 160]])
    labels, clear = by_trees(model, cutoffs=cutoffs)
    assert clear[~np.isclose(scores[:, None], cutoffs, rtol=1e-4).any(axis=1)].all()
    np.testing.assert_array_equal(labels[clear], np.digitize(scores, cutoffs)[clear])


def test_a_whole_score_at_a_cutoff_is_in_the_upper_band_exactly():
    model = RandomForestRegressor(4, random_state=0).fit(X, (SHARES * 4).round())
    labels, clear = by_trees(model, cutoffs=[1, 2.5], class_names=["low", "mid", "high"])
    assert clear.all()
    assert {1, 2.5} <= set(model.predict(X))
    np.testing.assert_array_equal(labels, np.array(["low", "mid", "high"])[np.digitize(model.predict(X), [1, 2.5])])


def test_cutoffs_that_no_score_reaches_leave_bands_empty():
    model = XGBRegressor(n_estimators=2, objective="count:poisson").fit(X, SHARES)
    labels, clear = by_trees(model, cutoffs=[-5, -1, 1e300])
    assert (set(labels), clear.all()) == ({2}, True)


def test_one_cutoff_keeps_a_classifiers_classes_and_names_replace_them():
    model = DecisionTreeClassifier(max_depth=3).fit(X, Y)
    over = model.predict_proba(X)[:, 1] >= 0.15
    assert (over != (model.predict(X) == "yes")).any()
    np.testing.assert_array_equal(by_trees(model, cutoffs=0.15)[0], np.where(over, "yes", "no"))
    np.testing.assert_array_equal(by_trees(model, class_names=[7, 3])[0], np.where(model.predict(X) == "yes", 3, 7))


def test_bands_in_words():
    assert describe_bands([120, 250.5]) == ("below 120", "120 to 250.5", "250.5 or more")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"cutoffs": [0.5, 0.2]}, "must rise"),
        ({"cutoffs": [0.2, 0.2]}, "must rise"),
        ({"cutoffs": 20}, "from 0 to 1"),
        ({"cutoffs": []}, "finite number"),
        ({"cutoffs": np.nan}, "finite number"),
        ({"cutoffs": "high"}, "must be a number"),
        ({"cutoffs": [0.2, 0.5], "class_names": ["a", "b"]}, "2 names, but the cut-offs make 3 bands"),
        ({"class_names": ["a"]}, "the model has 2 classes"),
        ({"class_names": ["a", "a"]}, "distinct"),
        ({"class_names": "ab"}, "list of names"),
    ],
)
def test_bad_cutoffs_and_names(options, cause):
    with pytest.raises(InputError, match=cause):
        read_model(DecisionTreeClassifier(max_depth=1).fit(X, Y), **options)


def test_cutoffs_need_one_score_and_a_regressor_needs_cutoffs():
    with pytest.raises(InputError, match="has 3 classes"):
        read_model(DecisionTreeClassifier().fit(X, np.arange(200) % 3), cutoffs=0.5)
    with pytest.raises(InputError, match="Pass cutoffs"):
        read_model(DecisionTreeRegressor().fit(X, SHARES))


@pytest.mark.parametrize("core", [GradientBoostingClassifier(n_estimators=5), XGBClassifier(n_estimators=5)])
def test_an_isotonic_plateau_at_a_cutoff_is_in_the_upper_band(core):
    model = CalibratedClassifierCV(core, method="isotonic", ensemble=False, cv=2).fit(X, SHARES > 0.5)
    scores = model.predict_proba(X)[:, 1]
    levels, counts = np.unique(scores[(scores > 0) & (scores < 1)], return_counts=True)
    labels, clear = by_trees(model, cutoffs=(plateau := levels[counts.argmax()]))
    assert clear[scores == plateau].mean() > 0.5 or isinstance(core, XGBClassifier)  # whose curve is float32
    np.testing.assert_array_equal(labels[clear], (scores >= plateau)[clear])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_temperature_on_text_labels(n_classes):
    labels = np.array(["low", "high", "mid"])[X[:, 0].argsort().argsort() * n_classes // len(X)]
    model = CalibratedClassifierCV(RandomForestClassifier(5, random_state=0), method="temperature", ensemble=False)
    model.fit(X, labels)
    np.testing.assert_array_equal(AnchoredExplainer(model, X).predict(X), model.predict(X))


def test_a_calibration_that_reverses_the_model():
    core = GradientBoostingClassifier(n_estimators=5).fit(X, SHARES < 0.5)
    model = CalibratedClassifierCV(FrozenEstimator(core)).fit(X, SHARES > 0.5)
    assert (model.predict(X) != core.predict(X)).mean() > 0.8
    np.testing.assert_array_equal(by_trees(model)[0], model.predict(X))
    np.testing.assert_array_equal(by_trees(model, cutoffs=0.3)[0], model.predict_proba(X)[:, 1] >= 0.3)


def test_a_threshold_where_a_sigmoid_saturates():
    model = FixedThresholdClassifier(GradientBoostingClassifier(n_estimators=9, learning_rate=9.0), threshold=1.0)
    labels = AnchoredExplainer(model.fit(X, Y), X).predict(X)
    assert set(labels) == {"yes", "no"}
    np.testing.assert_array_equal(labels, model.predict(X))


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (CalibratedClassifierCV(DecisionTreeClassifier()), "averages 5 .*ensemble=False.*FrozenEstimator"),
        (CalibratedClassifierCV(RandomForestClassifier(2), ensemble=False), "calibration of 3 classes"),
        (VotingClassifier([("forest", RandomForestClassifier(2))]), 'voting="soft"'),
        (BaggingClassifier(LogisticRegression(), 2), "LogisticRegression in this Bagging"),
        (AdaBoostRegressor(n_estimators=2), "AdaBoostRegressor .*XGBoost, LightGBM and CatBoost"),
    ],
)
def test_what_is_no_sum_of_leaves_is_refused_with_a_way_on(model, cause):
    with pytest.raises(UnsupportedModelError, match=f"{cause}.*ReasonExplainer"):
        read_model(model.fit(X, np.arange(200) % 3))

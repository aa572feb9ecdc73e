"""An explainer never speaks for a model that has been fitted again."""

import pickle

import lightgbm
import numpy as np
import pytest
import xgboost
from lightgbm import LGBMClassifier
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from anchorex_plugin import AnchoredExplainer, ModelError

X = np.random.default_rng(0).normal(size=(80, 2))
y = (X[:, 0] > 0).astype(int)
MODELS = {
    "tree": DecisionTreeClassifier,
    "forest": lambda: RandomForestClassifier(5, random_state=0),
    "boosting": lambda: GradientBoostingClassifier(n_estimators=5),
    "histogram": lambda: HistGradientBoostingClassifier(max_iter=5),
    "pipeline": lambda: make_pipeline(StandardScaler(), DecisionTreeClassifier()),
    "search": lambda: GridSearchCV(DecisionTreeClassifier(), {"max_depth": [1]}, cv=2),
    "xgboost": lambda: XGBClassifier(n_estimators=5),
    "lightgbm": lambda: LGBMClassifier(n_estimators=5, verbose=-1),
}


@pytest.mark.parametrize("kind", MODELS)
def test_every_question_is_refused_after_a_refit(kind):
    model = MODELS[kind]().fit(X, y)
    explainer = AnchoredExplainer(model, X, y)
    rule = explainer(X[:1])[0]
    model.fit(X, 1 - y)
    for ask in explainer, explainer.predict, explainer.contrast, lambda _: explainer.check(rule):
        with pytest.raises(ModelError, match="fitted or changed since"):
            ask(X[:1])


def test_a_refitted_step_and_a_warm_start_are_noticed():
    pipeline, forest = MODELS["pipeline"]().fit(X, y), MODELS["forest"]().fit(X, y)
    explainers = AnchoredExplainer(pipeline), AnchoredExplainer(forest)
    pipeline[0].fit(X + 1)
    forest.set_params(warm_start=True, n_estimators=9).fit(X, 1 - y)
    for explainer in explainers:
        with pytest.raises(ModelError, match="fitted or changed since"):
            explainer(X[:1])


def test_a_change_that_leaves_the_model_the_same_is_let_through():
    model = MODELS["forest"]().fit(X, y)
    explainer = AnchoredExplainer(model, X, y)
    model.fit(X, y).set_params(max_depth=1)
    assert (pickle.loads(pickle.dumps(explainer)).predict(X) == model.predict(X)).all()


def test_a_booster_that_is_updated_in_place_is_noticed():
    matrix = xgboost.DMatrix(X, y)
    first = xgboost.train({"objective": "binary:logistic"}, matrix, 2)
    options = {"objective": "binary", "verbose": -1}
    second = lightgbm.train(options, lightgbm.Dataset(X, y), 2, keep_training_booster=True)
    for booster, update in (first, lambda: first.update(matrix, 2)), (second, second.update):
        explainer = AnchoredExplainer(booster, X)
        assert explainer(X[:1])[0].exists
        assert pickle.loads(pickle.dumps(explainer))(X[:1])[0].exists
        update()
        for stale in explainer, pickle.loads(pickle.dumps(explainer)):
            with pytest.raises(ModelError, match="fitted or changed since"):
                stale(X[:1])


def test_a_refit_is_judged_under_the_cutoffs_and_names():
    model = MODELS["boosting"]().set_params(random_state=0).fit(X, y)
    explainer = AnchoredExplainer(model, X, cutoffs=[0.4, 0.6], class_names=["low", "mid", "high"])
    model.fit(X, y)
    assert set(explainer.predict(X)) == {"low", "high"}
    model.fit(X, 1 - y)
    with pytest.raises(ModelError, match="fitted or changed since"):
        explainer.predict(X)


def test_one_rows_score_is_fetched_when_read_and_never_from_another_fit():
    rows = np.random.default_rng(0).random((60, 2))
    model = RandomForestClassifier(3, max_depth=2, random_state=0).fit(rows, rows.sum(axis=1) > 1)
    explainer, expected = AnchoredExplainer(model, rows), model.predict_proba(rows)[:, 1]
    read, unread, batch = explainer(rows[:1])[0], explainer(rows[:1]), explainer(rows[:2])
    copied, copier = pickle.loads(pickle.dumps((explainer.reasons(rows[1:2])[0], explainer)))
    assert read.score == copier.reasons(rows[:1], prove=False)[0].score == expected[0]
    model.fit(rows, rows[:, 0] > 0.8)
    assert (read.score, batch[1].score, copied.score, copied.proof.score) == (expected[0], *[expected[1]] * 3)
    assert unread[0].score is None
    assert "score" not in unread.to_frame()

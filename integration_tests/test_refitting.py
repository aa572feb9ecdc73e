"""An explainer never speaks for a model that has been fitted again."""

import pickle

import numpy as np
import pytest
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

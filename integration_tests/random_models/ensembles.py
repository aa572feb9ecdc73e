"""Random bagging, voting, AdaBoost and isolation forests, imbalanced-learn's ensembles, and categorical trees."""

from functools import partial

import pytest
from sklearn import ensemble
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from .case import Case, need, random_frame
from .sklearn import bare, column_pipeline, fitted, forest, gradient_boosting, pick, relabel, scaler, tree


def _sampling(rng):
    return {"max_features": pick(rng, 1.0, 0.7), "n_jobs": pick(rng, 1, None), "random_state": 0}


def bagging(rng):
    options = {"bootstrap_features": pick(rng, True, False), "max_samples": pick(rng, 1.0, 0.3)}
    return ensemble.BaggingClassifier(
        pick(rng, tree, tree, forest)(rng), pick(rng, 1, 3, 4), **options, **_sampling(rng)
    )


def adaboost(rng):
    member = DecisionTreeClassifier(max_depth=pick(rng, 1, 3))
    return ensemble.AdaBoostClassifier(member, n_estimators=pick(rng, 1, 4, 6), random_state=0)


def voting(rng):
    kind = pick(rng, "hard", "soft")
    members = [(name, tree(rng) if kind == "hard" else pick(rng, tree, forest)(rng)) for name in "abc"]
    members.insert(rng.integers(4), ("d", pick(rng, "drop", tree(rng))))
    return ensemble.VotingClassifier(members, voting=kind, weights=pick(rng, None, [1, 2, 1, 2], [0.3, 0.1, 0.2, 1]))


def regressor(rng):
    members = [
        DecisionTreeRegressor(max_depth=3, random_state=0),
        ensemble.ExtraTreesRegressor(3, max_depth=2, random_state=0),
    ]
    if rng.random() < 0.5:
        return ensemble.BaggingRegressor(pick(rng, *members), 3, **_sampling(rng))
    return ensemble.VotingRegressor(list(zip("ab", members, strict=True)), weights=pick(rng, None, [0.3, 2]))


def isolation_forest(rng):
    X, _ = random_frame(rng, missing=rng.random() < 0.5)
    options = {"contamination": pick(rng, "auto", 0.1, 0.4), "max_samples": pick(rng, 8, 30)}
    model = ensemble.IsolationForest(n_estimators=pick(rng, 1, 4), **options, **_sampling(rng))
    model = pick(rng, model, make_pipeline(scaler(rng), model))
    case = fitted(model, X, None)
    return Case(model, case.predict, X, case.predict(X))


def imbalanced(rng):
    kinds, shared = need("imblearn.ensemble"), {"n_estimators": 3, "random_state": 0}
    sampler = need("imblearn.under_sampling").RandomUnderSampler(random_state=0)
    return pick(
        rng,
        kinds.BalancedRandomForestClassifier(max_depth=3, **shared),
        kinds.BalancedBaggingClassifier(tree(rng), **shared),
        kinds.RUSBoostClassifier(DecisionTreeClassifier(max_depth=3), **shared),
        need("imblearn.pipeline").make_pipeline(scaler(rng), sampler, forest(rng)),
    )


def categorical_trees(rng):
    """Best splits hold a set of codes, and random ones the seed of a hash."""
    model = pick(rng, tree, forest)(rng)
    if "categorical_features" not in model.get_params():
        pytest.skip("scikit-learn's trees take categories from 1.10")
    X, y = random_frame(rng, text=2, missing=rng.random() < 0.5, n_classes=2)
    X = X[rng.permutation(X.columns)].astype({"t0": "category", "t1": "category"})
    model.set_params(categorical_features=pick(rng, "from_dtype", ["t0", "t1", "n1"]))
    return fitted(model, X, relabel(rng, y))


def pipeline(rng):
    """Its steps leave no value missing, which AdaBoost needs."""
    model, X, y = column_pipeline(gradient_boosting, rng)
    model.steps[-1] = "ensemble", pick(rng, bagging, voting, adaboost)(rng)
    return fitted(model, X, y)


KINDS = {
    "ensembles_bagging": partial(bare, bagging),
    "ensembles_voting": partial(bare, voting),
    "ensembles_adaboost": partial(bare, adaboost, missing=False),
    "ensembles_isolation_forest": isolation_forest,
    "ensembles_imbalanced": partial(bare, imbalanced, missing=False),
    "ensembles_categorical_trees": categorical_trees,
    "ensembles_pipeline": pipeline,
}

"""A misread model is refused. `python -m integration_tests.test_fidelity` counts that on full-size models."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

from anchorex_plugin import AnchoredExplainer, UnsupportedModelError
from anchorex_plugin.ir.bands import with_bands
from anchorex_plugin.ir.floats import above
from anchorex_plugin.ir.links import Link
from anchorex_plugin.ir.registry import read_source

from .random_models.onnx import export

MODELS = {
    "forest": (ensemble.RandomForestClassifier, load_breast_cancer),
    "forest of three classes": (ensemble.RandomForestClassifier, load_wine),
    "gradient boosting": (ensemble.GradientBoostingClassifier, load_breast_cancer),
    "histogram boosting": (ensemble.HistGradientBoostingClassifier, load_breast_cancer),
    "xgboost": (XGBClassifier, load_breast_cancer),
    "xgboost regressor": (XGBRegressor, load_diabetes),
    "lightgbm": (lambda: LGBMClassifier(n_jobs=1, verbose=-1), load_breast_cancer),
    "lightgbm of three classes": (lambda: LGBMClassifier(n_jobs=1, verbose=-1), load_wine),
    "lightgbm regressor": (lambda: LGBMRegressor(n_jobs=1, verbose=-1), load_diabetes),
    "pipeline": (lambda: make_pipeline(StandardScaler(), XGBClassifier()), load_breast_cancer),
    "onnx": (ensemble.RandomForestClassifier, load_breast_cancer),
}


def fitted(name, rng, n_trees=100):
    """A source, and references without a missing value."""
    make, load = MODELS[name]
    X, y = load(return_X_y=True)
    rows, model = rng.permutation(len(X))[: len(X) * 4 // 5], make()
    sizes = {key: n_trees for key in model.get_params() if key.endswith(("n_estimators", "max_iter"))}
    seeds = {key: int(rng.integers(999)) for key in model.get_params() if key.endswith("random_state")}
    model.set_params(**sizes, **seeds).fit(X := X[rows].astype(np.float32 if name == "onnx" else float), y[rows])
    source = read_source(export(model, X) if name == "onnx" else model)
    return with_bands(source, None if source.classes else 150), X


def splits_that_matter(tree, on_missing):
    """Splits with leaves that differ below them, and that a missing value can reach if `on_missing`."""

    def visit(node, barred):
        if tree.left[node] == -1:
            return {np.asarray(tree.scores[node]).tobytes()}
        column, leaves = tree.column[node], set()
        for child, is_left in (tree.left[node], True), (tree.right[node], False):
            leaves |= visit(child, barred if is_left == tree.missing_left[node] else barred | {column})
        if len(leaves) > 1 and not (on_missing and column in barred):
            found.append(node)
        return leaves

    found = []
    visit(0, set())
    return found


def weight(tree, _):
    return replace(tree, scores=tree.scores * 0.9)


def threshold(tree, node):
    """By a millionth. Behind a scaler, no raw number may fall between two adjacent floats."""
    moved = above(tree.threshold + np.abs(tree.threshold) * 1e-6)
    return replace(tree, threshold=np.where(np.arange(len(tree.left)) == node, moved, tree.threshold))


def missing_direction(tree, node):
    return replace(tree, missing_left=tree.missing_left ^ (np.arange(len(tree.left)) == node))


def is_refused(source, X, misread, rng):
    nodes = []
    while not nodes:
        t = rng.integers(len(source.trees))
        nodes = splits_that_matter(source.trees[t], misread is missing_direction)
    trees = [*source.trees[:t], misread(source.trees[t], rng.choice(nodes)), *source.trees[t + 1 :]]
    try:
        AnchoredExplainer(replace(source, trees=trees), X)
    except UnsupportedModelError as error:
        return "does not predict as its trees say" in str(error)
    return False


def count_refusals(name, n_models, n_trees=100):
    counts = Counter()
    for seed in range(n_models):
        source, X = fitted(name, rng := np.random.default_rng(seed), n_trees)
        for misread in (weight, threshold, missing_direction)[: 2 + source.accepts_missing]:
            counts[misread.__name__] += is_refused(source, X, misread, rng)
    return counts


@pytest.mark.parametrize("name", MODELS)
def test_one_misread_node_or_weight_is_refused(name):
    source, X = fitted(name, np.random.default_rng(0), 15)
    AnchoredExplainer(source, X)
    assert set(count_refusals(name, 1, 15).values()) == {1}


@pytest.mark.parametrize("misread", [threshold, missing_direction])
def test_a_misread_node_of_a_large_forest_is_refused(misread):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1500, 6)), rng.integers(2, size=1500)
    X[rng.random(X.shape) < 0.05] = np.nan
    source = read_source(ensemble.BaggingClassifier(n_estimators=60, max_features=4, random_state=0).fit(X, y))
    AnchoredExplainer(source, X[:50])
    assert all(is_refused(source, X[:50], misread, rng) for _ in range(8))


def test_a_misread_link_is_refused():
    X, y = load_diabetes(return_X_y=True)
    model = make_pipeline(SimpleImputer(), XGBRegressor(n_estimators=3, objective="count:poisson")).fit(X, y)
    with pytest.raises(UnsupportedModelError, match="scores"):
        AnchoredExplainer(replace(read_source(model), link=Link()), cutoffs=1e6)


if __name__ == "__main__":
    for name in MODELS:
        print(f"{name}: of 100 models, refused {dict(count_refusals(name, 100))}", flush=True)

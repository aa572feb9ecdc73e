"""Awkward but ordinary inputs, judged by the library's own `predict`."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from anchorex_plugin import AnchoredExplainer, AnchoredExplanation, InputError

from .random_models.onnx import export, runtime_predict

MODELS = {
    "tree": lambda: DecisionTreeClassifier(random_state=0),
    "forest": lambda: RandomForestClassifier(5, random_state=0),
    "histogram": lambda: HistGradientBoostingClassifier(max_iter=4, min_samples_leaf=2, learning_rate=0.5),
    "xgboost": lambda: XGBClassifier(n_estimators=4, enable_categorical=True, min_child_weight=0, n_jobs=1),
    "lightgbm": lambda: LGBMClassifier(n_estimators=4, learning_rate=0.5, min_child_samples=2, n_jobs=1, verbose=-1),
}
every_model = pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)


def data(n_rows=60):
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 6, (n_rows, 3)), columns=list("abc"), dtype=float)
    return X, ((X["a"] + X["b"] > 5) ^ (X["c"] == 0)).to_numpy(int)


def one_hot(columns, model):
    return make_pipeline(make_column_transformer((OneHotEncoder(), columns), remainder="passthrough"), model)


def explained(model, X, y=None, references=None):
    """The first rows' rules, after judging them and their saved form on all of `X`."""
    explainer, labels = AnchoredExplainer(model, X if references is None else references, y), model.predict(X)
    assert explainer.predict(X).tolist() == labels.tolist()
    explanation = explainer(X[:5], time_limit=None)
    for rules in explanation, AnchoredExplanation.from_json(explanation.to_json()):
        for i, rule in enumerate(rules):
            assert rule.optimal
            assert rule.covers(X)[i]
            assert set(labels[rule.covers(X)]) == {rule.prediction}
    assert all(str(rule.prediction) in text for rule in explanation for text in (str(rule), explanation.to_html()))
    assert all(explainer.check(rule).holds for rule in explanation)
    return explanation


@every_model
def test_a_model_with_no_split(make):
    X, y = np.ones((30, 2)), np.arange(30) // 20
    model = make().fit(X, y)
    rule = explained(model, X, y)[0]
    assert (rule.conditions, rule.k, rule.conflicts.tolist()) == ((), 20, list(range(20, 30)))
    assert AnchoredExplainer(model).contrast(X[0])[0].exists is False


@pytest.mark.parametrize("name", ["tree", "forest"])
def test_a_model_of_one_class(name):
    X, _ = data()
    rule = explained(MODELS[name]().fit(X, ["only"] * len(X)), X)[0]
    assert (rule.prediction, rule.conditions, rule.k) == ("only", (), len(X))


@every_model
def test_a_constant_and_an_empty_column(make):
    X, y = data()
    X = X.assign(same=7.0) if make is MODELS["histogram"] else X.assign(same=7.0, empty=np.nan)
    assert not explained(make().fit(X, y), X, y).values[:, 3:].any()


@every_model
def test_a_class_with_no_references(make):
    X, y = data()
    rules = explained(make().fit(X, y), X, y[y == 0], X[y == 0])
    assert {(rule.k, rule.n_same_label) for rule in rules if rule.prediction == 1} == {(0, 0)}


def test_duplicate_and_contradictory_references():
    X, y = data()
    model = MODELS["tree"]().fit(X, y)
    once, twice = explained(model, X, y), explained(model, X, np.tile(y, 2), pd.concat([X, X]))
    assert [2 * rule.k for rule in once] == [rule.k for rule in twice]
    for i, rule in enumerate(explained(model, X, np.append(y, 1 - y), pd.concat([X, X]))):
        assert i + len(X) in rule.conflicts
        assert rule.conflicts.tolist() == (rule.anchors + len(X)).tolist()


@every_model
def test_zero_rows_and_zero_references(make):
    X, y = data()
    model = make().fit(X, y)
    explainer = AnchoredExplainer(model, X, y)
    for rows in X[:0], X.to_numpy()[:0], []:
        explanation = explainer(rows, n_jobs=2)
        assert (len(explanation), explanation.values.shape, len(explanation.to_frame())) == (0, (0, 3), 0)
        assert len(AnchoredExplanation.from_json(explanation.to_json())) == 0
        assert (
            len(explainer.predict(rows)) == len(explainer.contrast(rows)) == len(explainer(X[:1])[0].covers(rows)) == 0
        )
    assert {rule.k for labels in (None, []) for rule in explained(model, X, labels, X[:0])} == {0}


@every_model
@pytest.mark.parametrize("backend", [None, "numpy_nullable", "pyarrow"])
def test_bool_nullable_and_arrow_columns(make, backend):
    X, y = data()
    X = X.assign(a=X["a"].astype("int8"), b=X["b"] / 4, c=X["c"] == 0)
    model = make().fit(X, y)
    if backend:
        X = X.convert_dtypes(dtype_backend=backend)
        X.loc[[1, 7], "a"] = X.loc[[2, 8], "b"] = X.loc[[3, 9], "c"] = pd.NA
    explainer, numbers = AnchoredExplainer(model, X, y), X.astype("Float64").astype(float)
    for i, rule in enumerate(explainer(X[:5])):
        assert [feature.kind for feature in rule.domain.features] == ["integer", "real", "bool"]
        assert rule.covers(X)[i]
        assert rule.covers(X).tolist() == rule.covers(numbers).tolist()
        assert set(model.predict(numbers[rule.covers(X)])) == {rule.prediction}
        assert not rule.covers(numbers.assign(a=2.5)).any()


@pytest.mark.parametrize("dtype", [object, "str", "string", "category", "large_string[pyarrow]"])
def test_names_and_levels_beyond_ascii(dtype):
    X, y = data()
    X = pd.DataFrame({"âge": X["a"], "收入": X["b"], "città 🏠": np.where(X["c"] == 0, "Łódź", "東京")})
    X, labels = X.astype({"città 🏠": dtype}), np.array(["não", "是"])[y]
    text = str(explained(one_hot(["città 🏠"], MODELS["forest"]()).fit(X, labels), X, labels))
    assert all(word in text for word in ("âge", "收入", "città 🏠", "東京"))


@pytest.mark.parametrize("name", ["forest", "xgboost", "lightgbm"])
def test_500_levels(name):
    X, y = data(1500)
    X["town"] = pd.Categorical([f"town {i % 500}" for i in range(len(X))])
    y = y & (X["town"].cat.codes.to_numpy() % 3 > 0)
    small = {"max_depth": 5} | ({"min_data_per_group": 2, "cat_smooth": 1} if name == "lightgbm" else {})
    model = MODELS[name]().set_params(**small)
    rules = explained((one_hot(["town"], model) if name == "forest" else model).fit(X, y), X, y[:40], X[:40])
    assert any("town" in rule.features for rule in rules)
    assert max(len(str(rule)) for rule in rules) < 5000


@every_model
@pytest.mark.parametrize("names", [[0, 1, 2], [2, 0, 1], [10, 20, 30]])
def test_integer_column_names(make, names):
    X, y = data()
    X.columns = names
    model = make().fit(X, y)
    rules = explained(model, X, y)
    assert rules.feature_names == names
    assert rules[0].covers(X.to_numpy()).tolist() == rules[0].covers(X).tolist()
    assert AnchoredExplainer(model, X, y)(X.iloc[0], avoid=[names[0]])[0].avoid == (names[0],)
    assert AnchoredExplainer(model, X, y)(X.iloc[0])[0].conditions == rules[0].conditions
    assert_kept_or_refused(rules, model, X[names[::-1]])


@every_model
@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
def test_a_model_fitted_without_names_takes_frames_by_position(make, scaled):
    X, y = data()
    model = (make_pipeline(StandardScaler(), make()) if scaled else make()).fit(X.to_numpy(), y)
    assert_kept_or_refused(explained(model, X, y), model, X[["c", "a", "b"]])


def assert_kept_or_refused(rules, model, rows):
    """Wherever both the library and `covers` take the rows."""
    for rule in rules:
        try:
            labels = model.predict(rows)[rule.covers(rows)]
        except ValueError:
            continue
        assert set(labels) <= {rule.prediction}


@every_model
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_integers_that_float32_cannot_tell_apart(make):
    X = pd.DataFrame({"id": 2**24 + np.random.default_rng(0).permutation(60), "other": 1})
    y = (X["id"] // 7 % 2).to_numpy()
    model = make().fit(X, y)
    assert_kept_or_refused(explained(model, X), model, X.to_numpy())


@every_model
@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix, sparse.csr_array])
@pytest.mark.filterwarnings("ignore:Converting data to scipy sparse matrix")
def test_sparse_rows(make, layout):
    X, y = data()
    model, rows = make().fit(X.to_numpy(), y), layout(X.to_numpy())
    if make is MODELS["histogram"]:
        with pytest.raises(InputError, match="Pass dense rows"):
            AnchoredExplainer(model, rows, y)
    else:
        assert_kept_or_refused(explained(model, rows, y), model, X.to_numpy())


@pytest.mark.parametrize("n_trees", [1, 2])
def test_a_tree_2000_deep(n_trees):
    X, y = np.arange(2001.0)[:, None], np.arange(2001) % 2
    model = (RandomForestClassifier(n_trees, bootstrap=False) if n_trees > 1 else DecisionTreeClassifier()).fit(X, y)
    assert getattr(model, "estimators_", [model])[0].get_depth() == 2000
    for rule in AnchoredExplainer(model, X, y)(X[[0, 1000, 2000]], time_limit=None):
        assert rule.covers(X).sum() == rule.k == rule.k_bound == 1


def test_one_explainer_shared_by_threads():
    X, y = data()
    model = MODELS["forest"]().fit(X, y)
    rows = X.mask(np.random.default_rng(1).random(X.shape) < 0.1)
    expected, shared = AnchoredExplainer(model, X, y)(rows, time_limit=None), AnchoredExplainer(model, X, y)

    def ask(i):
        rule = shared(rows.iloc[i], time_limit=None)[0]
        return rule.conditions, shared.check(rule).holds, shared.contrast(rows.iloc[i])[0].label

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(ask, range(len(rows)))) == [(r.conditions, True, 1 - r.prediction) for r in expected]


@pytest.mark.parametrize("name", ["xgboost", "lightgbm"])
def test_a_number_that_reaches_a_booster_may_not_have_the_category_dtype(name):
    X, y = data()
    X = X.assign(a=X["a"].astype(int) * 10, c=X["c"].astype(str))
    columns = make_column_transformer((OneHotEncoder(sparse_output=False), ["c"]), remainder="passthrough")
    model = make_pipeline(columns.set_output(transform="pandas"), MODELS[name]()).fit(X, y)
    rule = explained(model, X.astype({"c": "category"}), y)[0]
    with pytest.raises(InputError, match="'a' has the category dtype"):
        rule.covers(X.astype({"a": "category"}))


@pytest.mark.parametrize("convert", [lambda X: X.astype("Float32"), lambda X: X.astype({"a": "Int8"}), pl.from_pandas])
def test_float32_that_a_scaler_may_widen_is_refused(convert):
    X, y = data()
    X = X.astype(np.float32)
    model = make_pipeline(StandardScaler(), MODELS["forest"]()).fit(X, y)
    with pytest.raises(InputError, match="rounds float32"):
        explained(model, X, y)[0].covers(convert(X))


def test_rules_are_checked_on_the_exported_model():
    X, y = data()
    X = X.to_numpy(np.float32)
    model, other = MODELS["forest"]().fit(X, y), export(MODELS["forest"]().fit(X, 1 - y), X)
    for rule in explained(model, X, y):
        assert AnchoredExplainer(export(model, X)).check(rule).holds
        verdict = AnchoredExplainer(other).check(rule)
        row = np.array([list(verdict.counterexample.values())])
        assert rule.covers(row)[0]
        assert runtime_predict(other)(row)[0] == verdict.label != rule.prediction

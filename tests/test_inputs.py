"""Bad input gets an error that names the cause."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression

from anchorex_plugin import AnchoredExplainer, AnchorexError, InputError, ModelError, UnsupportedModelError
from anchorex_plugin.reading import find_columns

X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=["age", "pay", "debt"])
y = np.where(X["age"] > X["pay"], "yes", "no")
forest = RandomForestClassifier(5, random_state=0).fit(X, y)


@pytest.mark.parametrize(
    ("model", "error", "cause"),
    [
        (RandomForestClassifier(), ModelError, "RandomForestClassifier is not fitted"),
        (RandomForestClassifier, UnsupportedModelError, "not supported"),
        (LogisticRegression().fit(X, y), UnsupportedModelError, "LogisticRegression"),
        (LinearRegression().fit(X, X["age"]), UnsupportedModelError, "LinearRegression"),
        (RandomForestClassifier(2).fit(X, np.column_stack([y, y])), UnsupportedModelError, "output"),
        (forest.predict, UnsupportedModelError, "method is not supported"),
        (None, UnsupportedModelError, "NoneType"),
        ("nowhere.onnx", FileNotFoundError, "nowhere.onnx"),
    ],
)
def test_bad_models(model, error, cause):
    with pytest.raises(error, match=cause) as raised:
        AnchoredExplainer(model, X, y)
    assert isinstance(raised.value, AnchorexError)


BAD_ROWS = [
    (X.drop(columns="pay"), "lack columns.*'pay'"),
    (X.rename(columns={"debt": "Debt"}), "lack columns.*'debt'"),
    (pd.concat([X, X["age"]], axis=1), "'age' appears more than once"),
    (X.to_numpy()[:, :2], "takes 3 columns, but the rows have 2"),
    (np.zeros((2, 2, 3)), "3-D"),
    ([[1, 2, 3], [1, 2]], "differ in length"),
    (pl.from_pandas(X).lazy(), "Cannot read a LazyFrame"),
    (pa.Table.from_pandas(X), "Cannot read a Table"),
    ("rows.csv", "0-D str"),
    (X.assign(pay="high"), "numbers in 'pay'"),
    (X.assign(pay=pd.Timestamp("2020-01-01")), "numbers in 'pay'"),
    (X.assign(pay=1j), "numbers in 'pay'"),
    (X.to_numpy() * 1j, "numbers in 'age'"),
    (X.assign(debt=np.inf), "inf in 'debt', an infinite value"),
    (X.assign(debt=-1e39), "'debt', outside"),
    (X.assign(debt=2**60), "'debt' holds integers beyond"),
    (X.assign(debt=10**400), "'debt'"),
    ({"age": 1, "pay": 2}, "lack columns.*'debt'"),
    ([{"age": 1, "pay": 2, "debt": 3}, {"age": 1, "pay": 2}], "Row 1 lacks 'debt'"),
    ([{"age": 1, "pay": [2, 3], "debt": 3}], "numbers in 'pay'"),
    ({"age": [1, 2], "pay": [2], "debt": [3]}, "length"),
    (sparse.csr_matrix(([1.0, 2.0], [0, 0], [0, 2]), (1, 3)), "stores an entry twice"),
    (X.astype(pd.SparseDtype(float, np.nan)), "'age' has a sparse dtype"),
    (sparse.csr_matrix((4000, 100_000)), "takes 3 columns, but the rows have 100000"),
    (sparse.csr_matrix([[np.nan, 1, 2]]), "sparse matrix that stores NaN"),
]


@pytest.mark.parametrize(("rows", "cause"), BAD_ROWS)
def test_bad_rows(rows, cause):
    explainer = AnchoredExplainer(forest, X, y)
    for call in explainer, explainer.predict, explainer.contrast, lambda rows: AnchoredExplainer(forest, rows):
        with pytest.raises(InputError, match=cause):
            call(rows)


@pytest.mark.skipif(np.longdouble().itemsize == 8, reason="no float is wider than float64 here")
def test_floats_wider_than_float64():
    for rows in X.astype(np.longdouble), X.to_numpy(np.longdouble):
        with pytest.raises(InputError, match="Pass float64"):
            AnchoredExplainer(forest)(rows)


def test_the_row_with_a_missing_value_that_the_model_rejects_is_named():
    explainer = AnchoredExplainer(GradientBoostingClassifier(n_estimators=2).fit(X, y), X, y)
    rows = X[:3].set_axis(["ann", "bo", "cy"]).assign(pay=[1, np.nan, 1])
    with pytest.raises(InputError, match="Row 'bo' has a missing value in 'pay'"):
        explainer(rows)
    assert not explainer(rows[:1])[0].covers(rows)[1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"references": X, "labels": y[1:]}, r"40 references, but the labels have shape \(39,\)"),
        ({"references": X, "labels": y == "yes"}, r"does not know the labels.*\['no', 'yes'\]"),
        ({"references": X, "labels": [None, *y[1:]]}, r"missing label None"),
        ({"references": X, "labels": pd.Series([None, *y[1:]], dtype="string")}, "missing label <NA>"),
        ({"references": X, "labels": pd.get_dummies(y)}, r"shape \(40, 2\)"),
        ({"references": X, "labels": "age"}, "labels have shape"),
        ({"references": X[:2], "labels": [["no"], ["no", "yes"]]}, r"reference 0 has \['no'\]"),
        ({"references": X[:2], "labels": [np.zeros((2, 2)), np.zeros((2, 3))]}, "ragged"),
        ({"labels": y}, "no references"),
        ({"feature_names": ["a", "b"]}, "3 distinct names"),
        ({"feature_names": ["pay", "age", "debt"]}, "differ from the names"),
        ({"method": "guess"}, "'box' or 'sat'"),
        ({"theory": {"age": (0, 1)}}, "Theory"),
    ],
)
def test_bad_arguments(arguments, cause):
    with pytest.raises(InputError, match=cause):
        AnchoredExplainer(forest, **arguments)


@pytest.mark.parametrize(
    ("option", "value"),
    [
        *(("k", value) for value in (-1, 1.5, "3")),
        *(("time_limit", value) for value in (-1, np.nan, "2s")),
        *(("n_jobs", value) for value in (0, "all")),
        ("objective", "longest"),
        ("avoid", ["sex"]),
        ("avoid", [["age"]]),
        *(("progress", value) for value in ("never", [True], 0.5)),
    ],
)
def test_bad_options(option, value):
    with pytest.raises(InputError, match=option):
        AnchoredExplainer(forest, X, y)(X[:2], **{option: value})


def test_options_in_the_types_that_numpy_and_pandas_give():
    explainer = AnchoredExplainer(forest, X, y)
    for avoid in X.columns[1:], X.columns[1:].to_numpy(), pd.Series(["pay", "debt"]), iter(["pay", "debt"]):
        assert explainer(X[:1], avoid=avoid, k=np.int64(1), time_limit=np.float32(1))[0].avoid == ("pay", "debt")
    assert explainer(X[:1], k=10**30, time_limit=np.inf)[0].optimal


def test_columns_are_matched_by_name():
    explainer = AnchoredExplainer(forest, X[["debt", "age", "pay"]].assign(note="x"), y)
    expected = AnchoredExplainer(forest, X, y)(X[:1])[0]
    for rows in X.iloc[:1, ::-1], X.iloc[0, ::-1], dict(X.iloc[0, ::-1]), X.to_numpy()[0], X.iloc[0].tolist():
        assert explainer(rows)[0].conditions == expected.conditions


def test_a_column_does_not_stand_in_for_one_with_a_like_name():
    rows = X.set_axis(["net pay", "net_pay", "debt"], axis=1)
    rule = AnchoredExplainer(RandomForestClassifier(2).fit(rows, y))(rows[:1])[0]
    for name in rows.columns:
        with pytest.raises(InputError, match=f"lack columns.*'{name}'"):
            rule.covers(rows.drop(columns=name))


def test_names_match_only_their_own_respellings():
    assert find_columns(["a_b", "_2nd", "c_d-e", "f_g"], ["f g", "c d-e", "2nd", "a-b"]) == [3, 2, 1, 0]
    assert find_columns(["a b", "a_b"], ["a_b", "a b"]) == [1, 0]
    assert find_columns(["a b", "a_b"], ["a_b"]) == [None, 0]
    assert find_columns(["a-b"], ["a.b"]) == [None]
    for wanted, given in (["a_b"], ["a b", "a-b"]), (["a b", "a-b"], ["a_b"]):
        with pytest.raises(InputError, match="could be"):
            find_columns(wanted, given)


def test_a_list_of_dicts():
    records = X.to_dict("records")
    records[1] = dict(reversed(records[1].items()))
    records[2]["pay"] = None
    explanation = AnchoredExplainer(forest, records, y)(records[:4])
    frame = pd.DataFrame(records)
    assert [rule.prediction for rule in explanation] == forest.predict(frame[:4]).tolist()
    assert explanation[0].covers(records).tolist() == explanation[0].covers(frame).tolist()


def test_a_rule_gives_its_row_in_the_types_that_it_came_in():
    rows = X.assign(age=(X["age"] * 10).astype(int), debt=X["debt"] > 0)
    row = AnchoredExplainer(RandomForestClassifier(2).fit(rows, y))(rows[:1])[0].row
    assert row == rows.to_dict("records")[0]
    assert list(map(type, row.values())) == [int, float, bool]

"""Preprocessing is probed in many columns at once. Each column must still get its own answer."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from anchorex_plugin import AnchoredExplainer, InputError, read_model
from anchorex_plugin.ir.probing import Prober

ENCODERS = [
    OneHotEncoder(),
    OneHotEncoder(handle_unknown="ignore"),
    make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder()),
    make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")),
]


def wide_pipeline(n_each, encoders, scaler):
    """Text and numbers in turn. The text columns take the encoders in turn."""
    rng, columns = np.random.default_rng(0), {}
    for j in range(n_each):
        columns[f"t{j}"], columns[f"n{j}"] = pd.Series(rng.choice(list("abc"), 300), dtype=object), rng.random(300)
    X = pd.DataFrame(columns)
    steps = [(encoder, list(X)[2 * i :: 2 * len(encoders)]) for i, encoder in enumerate(encoders)]
    model = make_pipeline(make_column_transformer(*steps, remainder=scaler), DecisionTreeClassifier(random_state=0))
    return model.fit(X, rng.integers(3, size=300)), X


@pytest.mark.parametrize("gap", [None, np.nan])
def test_each_column_takes_or_refuses_a_gap_as_the_pipeline_does(gap):
    model, X = wide_pipeline(12, ENCODERS, StandardScaler())
    explainer, n_refused = AnchoredExplainer(model), 0
    for name in X.columns[::2]:
        rows = X.assign(**{name: pd.Series([gap] * len(X), dtype=object)})
        try:
            labels = model.predict(rows)
        except ValueError:
            n_refused += 1
            with pytest.raises(InputError, match=name):
                explainer.predict(rows)
        else:
            np.testing.assert_array_equal(explainer.predict(rows), labels)
    assert n_refused == (6 if gap is None else 3)


@pytest.mark.parametrize("encoder", ENCODERS)
def test_more_columns_take_no_more_runs_of_the_pipeline(encoder, monkeypatch):
    run, n_runs = Prober.run, []

    def counted(prober, table):
        n_runs[-1] += 1
        return run(prober, table)

    monkeypatch.setattr(Prober, "run", counted)
    for n_each in 4, 40:
        n_runs.append(0)
        read_model(wide_pipeline(n_each, [encoder], StandardScaler())[0])
    assert 0 < n_runs[1] <= n_runs[0] < 40


def test_none_is_refused_as_a_missing_value_where_only_the_trees_reject_it():
    _, X = wide_pipeline(2, ENCODERS[:1], "passthrough")
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    steps = make_column_transformer((encoder, ["t0", "t1"]), remainder="passthrough")
    model = make_pipeline(steps, GradientBoostingClassifier(n_estimators=3)).fit(X, X.n0 > 0.5)
    with pytest.raises(InputError, match="missing value"):
        AnchoredExplainer(model)(X[:1].assign(t1=pd.Series([None], dtype=object)))


def test_rows_of_another_form_are_refused_by_the_column_that_differs():
    X = pd.DataFrame(np.random.default_rng(0).random((50, 3), np.float32), columns=list("abc"))
    model = make_pipeline(StandardScaler(), DecisionTreeClassifier()).fit(X, X.a > 0.5)
    (rule,) = AnchoredExplainer(model)(X[:1].astype({"a": float}))
    with pytest.raises(InputError, match="'a' as float32"):
        rule.covers(X.astype({"b": float}))

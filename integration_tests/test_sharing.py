"""Rows that ask the same question, and unseen levels that the model treats alike."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from anchorex_plugin import AnchoredExplainer, AnchoredExplanation, InputError, Theory, TheoryError, feature
from anchorex_plugin import explainer as explainer_module
from anchorex_plugin.ir.builder import Builder
from anchorex_plugin.ir.features import NO_LEVEL
from anchorex_plugin.ir.source import Input


def count_calls(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: calls.append(1) or function(*arguments))
    return calls


def essence(rule):
    return rule.prediction, rule.conditions, rule.domain, rule.anchors.tolist(), rule.evidence, str(rule)


def test_rows_in_the_same_cells_share_a_search_and_keep_their_own_values(monkeypatch):
    X = np.random.default_rng(0).normal(size=(20_000, 4))
    model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, X[:, 0] + X[:, 1] > 0)
    explainer, searches = AnchoredExplainer(model, X[:200]), count_calls(monkeypatch, explainer_module, "find_rule")
    explanation, tree = explainer(X), model.tree_
    forks = np.flatnonzero(tree.children_left >= 0)
    assert len(searches) < len(np.unique(X[:, tree.feature[forks]] <= tree.threshold[forks], axis=0)) < 30
    assert len(explanation.rules.distinct) == len({rule.conditions for rule in explanation.rules.distinct})
    assert explanation.to_frame().prediction.tolist() == model.predict(X).tolist()
    assert len(explainer.model.conditions) == len({*zip(tree.feature[forks], tree.threshold[forks], strict=True)})
    for i in range(0, len(X), 999):
        assert list(explanation[i].row.values()) == X[i].tolist()
        assert essence(explanation[i]) == essence(explainer(X[i])[0])


def test_rows_without_a_rule_get_their_own_evidence():
    X = pd.DataFrame({"sex": [0, 1] * 4, "pay": np.arange(8.0)})
    explainer = AnchoredExplainer(DecisionTreeClassifier().fit(X, X.sex), X)
    flipped = X.assign(sex=1 - X.sex).to_dict("records")
    assert [rule.evidence.row for rule in explainer(X, avoid=["sex"])] == flipped
    assert [contrast.row for contrast in explainer.contrast(pd.concat([X, X]))] == flipped * 2


def towns(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    columns = {"town": rng.choice(list("abcd"), n_rows), "job": rng.choice(list("xyz"), n_rows)}
    return pd.DataFrame(columns, dtype=object).assign(code=rng.integers(0, 6, n_rows), pay=rng.normal(size=n_rows))


def fitted(kind):
    """A model, its training rows, and a function that makes rows ready for it."""
    X = towns(300)
    y = X.town.isin(["a", "c"]).astype(int) + (X.job == "x") + X.code.isin([1, 4]) + X.pay > 1
    if kind == "lightgbm":

        def prepare(rows):
            return rows.astype({"town": "category", "job": "category"})

        model = LGBMClassifier(n_estimators=6, num_leaves=5, min_data_per_group=5, learning_rate=0.5, verbose=-1)
        return model.fit(prepare(X), y, categorical_feature=["town", "job", "code"]), prepare(X), prepare
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    if kind == "ordinal":
        encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    steps = make_column_transformer((encoder, ["town", "job", "code"]), remainder="passthrough")
    return make_pipeline(steps, RandomForestClassifier(5, max_depth=4, random_state=0)).fit(X, y), X, pd.DataFrame


@pytest.mark.parametrize("kind", ["one-hot", "ordinal", "lightgbm"])
@pytest.mark.parametrize("theory", [None, Theory(clauses=[(feature("town") != "a") | ~(feature("pay") > 9)])])
def test_unseen_levels_and_missing_values_cost_no_model_each(kind, theory, monkeypatch):
    (model, X, prepare), rng, rows = fitted(kind), np.random.default_rng(1), towns(60, 1)
    numbers = np.arange(len(rows))
    for name, unseen in (
        ("town", [f"t{i}" for i in numbers]),
        ("job", [f"j{i}" for i in numbers]),
        ("code", 6 + numbers),
    ):
        rows[name] = rows[name].mask(rng.random(len(rows)) < 0.4, unseen)
    rows = rows.assign(pay=rows.pay.mask(rng.random(len(rows)) < 0.2))
    explainer, builds = AnchoredExplainer(model, X, theory=theory), count_calls(monkeypatch, Builder, "build")
    explanation = explainer(prepare(rows), time_limit=None)
    alone = [explainer(prepare(rows[i : i + 1]), time_limit=None)[0] for i in numbers[::-1]][::-1]
    assert len(builds) <= 3
    assert list(map(essence, explanation)) == list(map(essence, alone))
    assert [rule.prediction for rule in explanation] == model.predict(prepare(rows)).tolist()
    probes = prepare(pd.DataFrame({name: rows[name].sample(5000, replace=True).to_numpy() for name in rows}))
    labels = model.predict(probes)
    for i, rule in enumerate(AnchoredExplanation.from_json(explanation.to_json())):
        assert rule.optimal
        assert rule.covers(prepare(rows))[i]
        assert set(labels[rule.covers(probes)]) <= {rule.prediction}
        assert all(set(rule.domain[name].levels) == {*X[name], rows[name][i]} for name in ("town", "job", "code"))
    for i, contrast in enumerate(explainer.contrast(prepare(rows), avoid=["town"])):
        if contrast.exists:
            assert contrast.row["town"] == rows.town[i]
            assert model.predict(prepare(pd.DataFrame([contrast.row])))[0] == contrast.label != contrast.prediction


def test_unseen_levels_that_the_trees_tell_apart_stay_apart():
    X = pd.DataFrame({"size": pd.Categorical([10, 20, 30, 40] * 5)})
    model = DecisionTreeClassifier().fit(X, X["size"].isin([20, 30]))
    rows = pd.DataFrame({"size": pd.Categorical([5, 22, 50, 14, 33, 41])})
    explanation = AnchoredExplainer(model).predict(rows), AnchoredExplainer(model, X)(rows)
    assert explanation[0].tolist() == [rule.prediction for rule in explanation[1]] == model.predict(rows).tolist()


def test_a_level_that_the_model_rejects_is_named():
    X = towns(20)[["town"]]
    explainer = AnchoredExplainer(make_pipeline(OneHotEncoder(), DecisionTreeClassifier()).fit(X, X.town == "a"), X)
    with pytest.raises(InputError, match="Row 7 has 'Ely' in 'town'"):
        explainer(pd.DataFrame({"town": ["a", "Ely", "Rye"]}, index=[5, 7, 9]))


def test_a_theory_tells_unseen_codes_apart_and_may_need_one():
    model, X, prepare = fitted("lightgbm")
    rows = prepare(towns(2).assign(code=[7, 8]))
    explainer = AnchoredExplainer(model, X, theory=Theory(clauses=[feature("code") != 8]))
    assert explainer(rows[:1])[0].exists
    with pytest.raises(TheoryError, match="Row 1 breaks"):
        explainer(rows)
    for clause in feature("code").isin([7, 8]), feature("code") > 6:
        rules = AnchoredExplainer(model, theory=Theory(clauses=[clause]))(rows)
        assert [rule.prediction for rule in rules] == model.predict(rows).tolist()
    with pytest.raises(TheoryError, match="contradictory"):
        AnchoredExplainer(model, theory=Theory(clauses=[feature("code") == 7, feature("code") == 8]))


def test_steps_that_work_in_place_change_no_row():
    X = np.where(np.eye(20, 2), np.nan, np.random.default_rng(0).normal(5, 2, (20, 2)))
    steps = SimpleImputer(copy=False), StandardScaler(copy=False), DecisionTreeClassifier(random_state=0)
    explainer = AnchoredExplainer(make_pipeline(*steps).fit(X.copy(), X[:, 0] > 5), X)
    explanation = explainer(X)
    for table in explanation.table, explainer.references.table:
        np.testing.assert_array_equal(table.numbers, X)


def test_a_row_between_two_cells_gets_the_models_label_and_is_no_anchor():
    X = np.linspace(-1e-3, 1e-3, 40)[:, None]
    model = make_pipeline(FunctionTransformer(np.exp), DecisionTreeClassifier()).fit(X, X[:, 0] > 1e-4)
    grid = AnchoredExplainer(model).model.grid
    rows = np.linspace(grid.highs[0][0], grid.lows[0][1], 12)[:, None]
    explainer, labels = AnchoredExplainer(model, rows), model.predict(rows).tolist()
    explanation = explainer(rows)
    assert explainer.predict(rows).tolist() == [rule.prediction for rule in explanation] == labels
    assert [rule.exists for rule in explanation] == [True, *[False] * 10, True]
    for i in 0, 11:
        assert explanation[i].anchors.tolist() == np.flatnonzero(explanation[i].covers(rows)).tolist() == [i]
        assert not len(explanation[i].conflicts)


def test_a_model_that_stores_no_levels_takes_those_of_the_references_the_theory_and_a_mapping():
    X = towns(40)[["town"]]
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), DecisionTreeClassifier()).fit(X, X.town == "a")
    source = replace(AnchoredExplainer(model).source, inputs=(Input("category", (NO_LEVEL,)),))
    explainer = AnchoredExplainer(source, X[X.town == "b"], theory=Theory(clauses=[feature("town") != "c"]))
    assert explainer.model.theory["town"].levels == ("b", "c")
    assert explainer.check({"town": {"b", "d"}}, False).holds
    assert explainer.check({"town": {"a", "b"}}, False).counterexample == {"town": "a"}


@pytest.mark.parametrize("seed", range(6))
def test_a_lone_trees_implicants_give_the_rules_that_a_search_per_row_gives(seed, monkeypatch):
    X, rows = towns(400, seed), towns(300, seed + 10)
    y = np.digitize(X.town.isin(["a", "c"]) + (X.job == "x") * X.code / 2 + X.pay, [0.5, 1.5][: 1 + seed % 2])
    X.loc[: 40 * (seed % 3) - 1, "pay"] = np.nan
    rows.loc[:30, "pay"], rows.loc[20:50, "town"], rows.loc[45:60, "code"] = np.nan, "new", np.nan
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["town", "job"]), remainder="passthrough"
    )
    model = make_pipeline(encoder, DecisionTreeClassifier(max_depth=5, random_state=0)).fit(X, y)
    explainer, searches = AnchoredExplainer(model, X), count_calls(monkeypatch, explainer_module, "find_rule")
    rules, n_searches, labels = explainer(rows), len(searches), model.predict(rows)
    narrow = explainer(rows, widen=False)
    assert n_searches < len(searches) - n_searches
    assert [rule.k for rule in rules] == [rule.k for rule in narrow]
    assert [rule.k for rule in rules] == [rule.k for rule in explainer(rows, time_limit=0)]
    for i in range(0, len(rows), 7):
        covered = rules[i].covers(rows)
        assert (covered[i], rules[i].optimal, rules[i].minimal, set(labels[covered])) == (True, True, True, {labels[i]})
        assert essence(rules[i]) == essence(explainer(rows[i : i + 1])[0])


def test_a_row_whose_only_level_is_missing_has_a_score():
    X = pd.DataFrame({"town": pd.Categorical(["a", "b", np.nan] * 40), "pay": np.arange(120.0)})
    steps = make_column_transformer((StandardScaler(), ["pay"]), remainder="passthrough").set_output(transform="pandas")
    model = make_pipeline(steps, HistGradientBoostingClassifier(max_iter=5)).fit(X, X.town.isna())
    assert AnchoredExplainer(model, X)(X[2:3])[0].score == model.predict_proba(X)[2, 1]

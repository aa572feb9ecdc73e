"""CatBoost's models against its own `predict`."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

from anchorex_adapters.catboost import counters, trees
from anchorex_adapters.catboost.document import export
from anchorex_plugin import (
    AnchoredExplainer,
    InputError,
    ModelError,
    Theory,
    UnsupportedModelError,
    feature,
    read_model,
)

from .random_models.catboost import QUIET

catboost = pytest.importorskip("catboost")

LEVELS = {"job": ["cook", "pilot", "nurse", "Ärztin", ""], "city": [3, 10, -7, 2**40], "plan": ["a", "b"]}
LEVELS |= {"owner": [False, True], "size": ["s", "m", "l"]}


def rows(count, seed, more=()):
    rng = np.random.default_rng(seed)
    columns = {name: rng.choice(np.array([*levels, *more], object), count) for name, levels in LEVELS.items()}
    numbers = {
        "age": rng.integers(18, 80, count) / 2,
        "debt": np.where(rng.random(count) < 0.1, np.nan, rng.random(count)),
    }
    return pd.DataFrame(numbers | columns).infer_objects()


X, OTHERS = rows(600, 0), rows(3000, 1, ["new"])
amount = ((X.job == "cook") ^ (X.city == 3) ^ (X.age > 25)) + (X.owner ^ (X["size"] == "m")) * (X.plan == "a") * 1.0
amount += X.debt.fillna(2) * 0.4


def fitted(kind=catboost.CatBoostClassifier, target=amount > 0.9, **options):
    return kind(**QUIET | {"iterations": 12, "depth": 4, "cat_features": list(LEVELS)} | options).fit(X, target)


@pytest.fixture(scope="module")
def combining():
    model = fitted(iterations=220, nan_mode="Max")
    parts = {
        tuple(sorted({x["combination_element"] for x in c["elements"]})) for c in export(model)["features_info"]["ctrs"]
    }
    assert {("cat_feature_value", "float_feature"), ("cat_feature_exact_value", "cat_feature_value")} <= parts
    return model


def test_counters_that_combine_levels_and_thresholds(combining):
    explainer = AnchoredExplainer(combining, OTHERS)
    np.testing.assert_array_equal(explainer.predict(OTHERS), combining.predict(OTHERS))
    probes = pd.concat([OTHERS[:3], rows(20_000, 2, ["new"])])
    for rule in explainer(OTHERS[:3], time_limit=0.5):
        assert set(combining.predict(probes[rule.covers(probes)])) == {rule.prediction}


@pytest.mark.parametrize(
    ("module", "limit"), [(trees, "MAX_FORKS"), (counters, "MAX_COMBINATIONS"), (counters, "MAX_COMBINATIONS_IN_ALL")]
)
def test_a_model_past_a_limit_names_the_setting(combining, module, limit, monkeypatch):
    monkeypatch.setattr(module, limit, 10)
    with pytest.raises(UnsupportedModelError, match="max_ctr_complexity=1"):
        read_model(combining)


@pytest.mark.parametrize("form", ["cbm", "json"])
@pytest.mark.parametrize("loss", ["RMSE", "Poisson", "Quantile:alpha=0.8"])
def test_a_regressor_as_an_object_and_as_a_file(loss, form, tmp_path):
    model = fitted(catboost.CatBoostRegressor, amount, loss_function=loss)
    model.save_model(path := tmp_path / f"model.{form}", form)
    cutoffs = np.quantile(model.predict(X), [0.3, 0.7]) + 1e-9
    for given in model, path:
        bands = AnchoredExplainer(given, OTHERS, cutoffs=cutoffs, class_names=[0, 1, 2]).predict(OTHERS)
        np.testing.assert_array_equal(bands, np.digitize(model.predict(OTHERS), cutoffs))


def test_levels_come_from_the_references_and_the_row():
    (rule,) = AnchoredExplainer(fitted(), X[X.job == "cook"])(X[:1].assign(job="pilot"))
    assert rule.domain["job"].levels == ("cook", "pilot")
    assert "a level is known if" in str(rule)


def test_without_references_a_theory_leaves_room_for_levels_that_it_does_not_name():
    is_cook = feature("job") == "cook"
    theory = Theory(clauses=[is_cook.implies(feature("age") < 0), is_cook.implies(feature("age") > 0)])
    model, row = fitted(), X[X.job == "pilot"][:1]
    assert AnchoredExplainer(model, theory=theory)(row)[0].prediction == model.predict(row)[0]


def test_integer_codes_from_an_encoder_stay_levels_beside_floats():
    columns = make_column_transformer((OrdinalEncoder(dtype=int), ["job"]), remainder="passthrough")
    classifier = catboost.CatBoostClassifier(12, cat_features=[0], **QUIET)
    model = make_pipeline(columns.set_output(transform="pandas"), classifier).fit(
        own := X[["job", "age"]], amount > 0.9
    )
    np.testing.assert_array_equal(AnchoredExplainer(model, own).predict(own), model.predict(own))


def test_a_cutoff_on_the_probability():
    model = fitted()
    labels = AnchoredExplainer(model, OTHERS, cutoffs=0.4).predict(OTHERS)
    np.testing.assert_array_equal(labels, model.predict_proba(OTHERS)[:, 1] >= 0.4)


def test_the_base_class_with_a_classifying_loss():
    model = catboost.CatBoost(QUIET | {"iterations": 5, "loss_function": "Logloss", "class_names": [7, 2]})
    model.fit(X, np.where(amount > 0.9, 7, 2), cat_features=list(LEVELS))
    np.testing.assert_array_equal(AnchoredExplainer(model, X).predict(X), model.predict(X, prediction_type="Class"))


@pytest.mark.parametrize("level", [np.nan, None, 2.5])
def test_a_level_that_catboost_rejects_is_refused(level):
    with pytest.raises(InputError, match="job"):
        AnchoredExplainer(fitted(), X)(X[:1].assign(job=pd.Series([level], dtype=object)))


def test_an_explainer_pickles():
    model = fitted()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(AnchoredExplainer(model, X))).predict(X), model.predict(X))


def test_a_model_that_is_changed_in_place_is_noticed():
    explainer = AnchoredExplainer(model := fitted(), X)
    model.set_probability_threshold(0.9)
    with pytest.raises(ModelError, match="changed"):
        explainer(X[:1])


REFUSED = {
    "several outputs": lambda: fitted(catboost.CatBoostRegressor, amount, loss_function="RMSEWithUncertainty"),
    "MultiLogloss": lambda: fitted(target=np.column_stack([amount > 0.9, X.owner]) * 1, loss_function="MultiLogloss"),
    "5 classes": lambda: fitted(target=amount.astype(int), loss_function="MultiClass", classes_count=5),
    "ctr_type twice": lambda: fitted(simple_ctr=["Borders", "Borders:TargetBorderCount=1:Prior=2"]),
    "sum of CatBoost models": lambda: catboost.sum_models([fitted(), fitted(depth=2)]),
    "CatBoostRanker": catboost.CatBoostRanker,
    "embedding_features": lambda: catboost.CatBoostClassifier(2, embedding_features=["e"], **QUIET).fit(
        pd.DataFrame({"e": list(X[["age", "age"]].to_numpy())}), X.owner
    ),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_the_error_names_what_is_unsupported(reason):
    with pytest.raises(UnsupportedModelError, match=reason):
        read_model(REFUSED[reason]())


def test_an_unfitted_model_is_an_error():
    with pytest.raises(ModelError, match="not fitted"):
        read_model(catboost.CatBoostClassifier())


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda model: model["oblivious_trees"][0]["splits"][0].update(split_index=10**6), "damaged"),
        (lambda model: model["oblivious_trees"][0]["leaf_values"].pop(), "damaged"),
        (lambda model: model["ctr_data"].clear(), "damaged"),
        (lambda model: model["oblivious_trees"][0].update(weight=2), "'weight', which"),
        (lambda model: model["features_info"]["ctrs"][0].update(ctr_type="Median"), "'Median', which"),
        (lambda model: model["features_info"]["ctrs"][0]["elements"][0].update(salt=1), "'salt', which"),
    ],
)
def test_a_damaged_or_newer_json_file(damage, message, tmp_path):
    damage(content := export(fitted()))
    (path := tmp_path / "model.json").write_text(json.dumps(content))
    with pytest.raises(ModelError, match=message):
        read_model(path)


@pytest.mark.parametrize("form", ["cbm", "json"])
def test_a_file_that_is_cut_short(form, tmp_path):
    fitted().save_model(path := tmp_path / f"model.{form}", form)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(ModelError, match="damaged"):
        read_model(path)

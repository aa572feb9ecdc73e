"""The XGBoost adapter against XGBoost's own labels."""

import json
import pickle
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy import sparse

from anchorex_plugin import InputError, ModelError, UnsupportedModelError, read_model
from anchorex_plugin.ir.probing import accepts_levels
from anchorex_plugin.reading import read_rows

from .boosters import assert_agrees, assert_case_agrees, beside, labels_of
from .random_models.xgboost import KINDS

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 3))
NOISE = RNG.integers(2, size=200)
Y = (X[:, 0] + X[:, 1] > 0).astype(int)


def fit(rows=X, labels=Y, **options):
    return xgboost.XGBClassifier(**{"n_estimators": 4, "max_depth": 3, "n_jobs": 1} | options).fit(rows, labels)


def stump(threshold=0.1, leaves=(-1.0, 1.0), missing_left=True, objective="binary:logistic", base=0.5):
    """A classifier whose one split and leaves are exactly these."""
    document = json.loads(
        fit(X[:, :1], n_estimators=1, max_depth=1, objective=objective, base_score=0.5).get_booster().save_raw("json")
    )
    document["learner"]["learner_model_param"]["base_score"] = f"[{base}]"
    tree = document["learner"]["gradient_booster"]["model"]["trees"][0]
    tree["split_conditions"], tree["default_left"][0] = [threshold, *leaves], int(missing_left)
    model = xgboost.XGBClassifier()
    model.load_model(bytearray(json.dumps(document).encode()))
    return model


def with_levels(levels, **options):
    """A model whose label is 1 at every other level, and its frame."""
    codes = np.arange(200) % len(levels)
    frame = pd.DataFrame({"x": X[:, 0], "c": pd.Categorical.from_codes(codes, levels)})
    return fit(frame, codes % 2, enable_categorical=True, **options), frame


@pytest.mark.parametrize("kind", KINDS)
def test_random_models_agree_on_rows_and_probes(kind):
    generators = map(np.random.default_rng, range(6))
    assert np.mean([assert_case_agrees(KINDS[kind](rng), rng) for rng in generators]) > 0.8


@pytest.mark.parametrize("threshold", [0.1, -7.3, 0.0, 1e-45, 16777217.0, 3e38, np.inf, -np.inf])
@pytest.mark.parametrize("missing_left", [False, True])
def test_a_split_is_strict_and_in_float32(threshold, missing_left):
    model = stump(threshold, missing_left=missing_left)
    extremes = [[np.inf], [-np.inf], [1e300], [-1e300], [3.4028235e38], [-3.4028235e38]]
    assert_agrees(model, model.predict, np.vstack([beside(threshold if np.isfinite(threshold) else 0), extremes]))


@pytest.mark.parametrize(
    ("objective", "base", "leaves"),
    [
        ("binary:logitraw", 0.0, (0.5, 0.75)),
        ("binary:logitraw", 0.25, (0.25, 0.5)),
        ("binary:hinge", 0.5, (-0.5, -0.25)),
        ("binary:logistic", 0.2, (1.386, 1.387)),
        ("reg:logistic", 0.5, (-1e-6, 1e-6)),
        ("binary:logistic", 1e-9, (13.81, 13.82)),
        ("binary:logistic", 1.0, (-13.81, -13.7)),
    ],
)
def test_each_objective_has_its_own_cutoff_and_base(objective, base, leaves):
    model, rows = stump(leaves=leaves, objective=objective, base=base), np.array([[-1.0], [1.0]])
    assert model.predict(rows).tolist() == [0, 1]
    assert_agrees(model, model.predict, rows)


def test_a_margin_that_the_sigmoid_rounds_away_is_a_near_tie():
    model, rows = stump(leaves=(8e-8, 3e-7)), np.array([[-1.0], [1.0]])
    assert model.predict(rows).tolist() == [0, 1]
    assert labels_of(model, rows)[1].tolist() == [False, True]


def test_softprob_rounds_a_lead_that_softmax_keeps():
    for objective, label in ("multi:softprob", 0), ("multi:softmax", 1):
        model = fit(labels=Y + NOISE, n_estimators=1, objective=objective, gamma=1e9)
        document = json.loads(model.get_booster().save_raw("json"))
        document["learner"]["learner_model_param"]["base_score"] = "[0,0,0]"
        for tree, leaf in zip(document["learner"]["gradient_booster"]["model"]["trees"], [0.0, 1e-8, 0.0], strict=True):
            tree["split_conditions"] = [leaf]
        model.load_model(bytearray(json.dumps(document).encode()))
        assert model.predict(X[:1]) == label
        assert labels_of(model, X[:1])[1] == label


@pytest.mark.parametrize("suffix", ["json", "ubj"])
def test_only_the_wrapper_and_its_files_stop_at_the_best_iteration(tmp_path, suffix):
    model = xgboost.XGBClassifier(n_estimators=30, early_stopping_rounds=20, n_jobs=1)
    booster = model.fit(X, NOISE, eval_set=[(X, Y)], verbose=False).get_booster()

    def all_rounds(rows):
        return booster.predict(xgboost.DMatrix(rows)) > 0.5

    assert (all_rounds(X) != model.predict(X)).any()
    for saver, predict in (model, model.predict), (booster, all_rounds):
        saver.save_model(tmp_path / f"model.{suffix}")
        assert_agrees(saver, predict, X)
        assert_agrees(tmp_path / f"model.{suffix}", predict, X)


def test_pruned_nodes_are_ignored(tmp_path):
    model = fit(labels=NOISE, tree_method="exact", max_depth=6, gamma=2)
    model.save_model(path := tmp_path / "model.json")
    assert path.read_text().count('"num_deleted":"0"') < 4
    assert_agrees(path, model.predict, X)


@pytest.mark.parametrize("marker", [0.0, 0.7, -999, np.inf, -np.inf])
@pytest.mark.parametrize("missing_left", [False, True])
def test_the_missing_marker_is_matched_in_float32(marker, missing_left):
    model = stump(missing_left=missing_left).set_params(missing=marker)
    rows = np.vstack([beside(marker if np.isfinite(marker) else 0), [[np.inf], [-np.inf], [1e300], [-1e300]]])
    assert_agrees(model, model.predict, rows)


def test_sparse_gaps_are_missing_and_stored_zeros_are_not():
    model = stump(missing_left=False)
    rows = sparse.csr_matrix(([0.0], ([0], [0])), shape=(2, 1))
    assert model.predict(rows).tolist() == [0, 1]
    for container in rows, rows.tocsc():
        assert_agrees(model, model.predict, container)


def test_a_booster_takes_no_infinity():
    theory = read_model(stump().get_booster()).theory
    assert theory.admits(np.array([[np.inf], [1e300], [3e38]])).tolist() == [False, False, True]


@pytest.mark.parametrize("marker", [np.nan, 1.0, 2.5, -1.0])
@pytest.mark.parametrize("missing_label", [0, 1])
def test_bare_codes_are_truncated_and_others_go_left(marker, missing_label):
    codes = np.resize([0, 1, 2, 3, 4, np.nan], 200)
    labels = np.where(np.isnan(codes), missing_label, np.isin(codes, [0, 1, 2]))
    model = fit(codes[:, None], labels, feature_types=["c"], enable_categorical=True).set_params(missing=marker)
    rows = beside(-1, -0.5, 0, 1, 2, 2.5, 3, 4, 5, 99, 2**24)
    known = read_model(model).source.inputs[0].levels
    assert_agrees(model, model.predict, rows, unseen={0: sorted(set(rows[:-1, 0].tolist()) - set(known))})


@pytest.mark.parametrize(
    "levels",
    [
        ["z", "a b", "", "m"],
        np.array([30, -2, 7, 2**40]),
        np.array([200, 3, 7, 9], "u1"),
        np.array([4, -3, 7, 9], "i4"),
    ],
)
def test_frames_are_recoded_by_value(levels, tmp_path):
    model, frame = with_levels(levels)
    model.save_model(tmp_path / "model.json")
    rows = frame.assign(c=frame["c"].cat.set_categories(levels[:0:-1].copy()))
    assert_agrees(model, model.predict, rows)
    assert_agrees(tmp_path / "model.json", model.predict, rows)


def test_an_unseen_level_is_outside_the_domain():
    model, frame = with_levels(["a", "c", "e"])
    rows = frame[:2].assign(c=pd.Categorical(["b", "c"]))
    with suppress(xgboost.core.XGBoostError):  # later releases reject it
        assert model.predict(rows).tolist() == [1, 1]  # XGBoost reads "b" as "c"
    ir = read_model(model)
    assert ir.theory.admits(ir.theory.encode(read_rows(rows, ir.theory).table)).tolist() == [False, True]
    assert not accepts_levels(ir.source, ir.theory, 1, ["b"])


def test_levels_that_are_a_reversed_view_are_refused():
    model, frame = with_levels(np.array([30, -2, 7, 5]))
    reversed_levels = frame["c"].cat.categories[::-1]
    with pytest.raises(InputError, match="reversed or strided"):
        labels_of(model, frame.assign(c=frame["c"].cat.reorder_categories(reversed_levels)))
    assert_agrees(model, model.predict, frame.assign(c=frame["c"].cat.reorder_categories(list(reversed_levels))))


def test_an_unused_non_ascii_level_that_shifts_the_others_is_refused():
    model, frame = with_levels(["b", "c", "d"])
    rows = frame.assign(c=frame["c"].cat.set_categories(["aé", "b", "c", "d"]))
    with suppress(xgboost.core.XGBoostError):  # later releases reject it
        assert (model.predict(rows) != model.predict(frame)).any()
    with pytest.raises(InputError, match="non-ASCII"):
        labels_of(model, rows)


def test_rows_whose_codes_would_be_read_are_refused():
    model, frame = with_levels([10, 20, 30])
    for rows in frame.astype({"c": int}), frame.astype({"x": "category"}), frame.to_numpy(float):
        with pytest.raises(InputError, match="codes"):
            labels_of(model, rows)


def test_a_model_without_splits_or_with_one_class():
    for model in fit(gamma=1e9, labels=Y | NOISE), fit(labels=0 * Y), fit(n_estimators=0, base_score=0.7):
        assert_agrees(model, model.predict, X)


def test_a_source_pickles_and_the_model_is_untouched():
    model, frame = with_levels(["a", "b", "c"])
    before = model.get_booster().save_raw()
    for original in model, model.get_booster():
        assert_agrees(pickle.loads(pickle.dumps(read_model(original).source)), model.predict, frame)
    assert model.get_booster().save_raw() == before


class Inverted(xgboost.XGBClassifier):
    def predict(self, X):
        return 1 - super().predict(X)


def train(**parameters):
    return xgboost.train(parameters, xgboost.DMatrix(X, Y), 2)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: xgboost.XGBRegressor(n_estimators=1, objective="binary:hinge").fit(X, Y), "hinge .* in a regressor"),
        (lambda: xgboost.XGBRanker(n_estimators=1).fit(X, Y, qid=0 * Y), "XGBRanker"),
        (lambda: train(objective="rank:pairwise"), "rank:pairwise"),
        (lambda: train(objective="reg:quantileerror", quantile_alpha=[0.1, 0.9]), "multi-output"),
        (lambda: fit(booster="gblinear", max_depth=None), "gblinear"),
        (lambda: fit(objective=lambda y, margin: (margin - y, np.ones(len(y)))), "custom objective"),
        (lambda: fit(labels=np.column_stack([Y, NOISE])), "multi-label"),
        (lambda: fit(objective="multi:softprob", num_class=2), "multi-label"),
        (lambda: with_levels(["é", "z"])[0], "'c' has non-ASCII"),
        (lambda: with_levels(["a", "z"], missing=0)[0], "missing=0"),
        (lambda: Inverted(n_estimators=1).fit(X, Y), "overrides `predict`"),
    ],
)
def test_refusals_name_the_cause(make, cause):
    model = make()
    with pytest.raises(UnsupportedModelError, match=cause):
        read_model(model)


@pytest.mark.parametrize("make", [xgboost.XGBClassifier, xgboost.Booster])
def test_unfitted(make):
    with pytest.raises(ModelError, match="not fitted"):
        read_model(make())

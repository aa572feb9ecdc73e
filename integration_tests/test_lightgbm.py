"""The LightGBM adapter against LightGBM's own labels."""

import pickle
import re

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from anchorex_adapters.lightgbm import read_file
from anchorex_adapters.lightgbm.trees import ZERO_BAND
from anchorex_plugin import InputError, ModelError, UnsupportedModelError, read_model

from .boosters import assert_agrees, assert_case_agrees, beside, labels_of
from .random_models.lightgbm import KINDS

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 3))
NOISE = RNG.integers(2, size=200)
Y = (X[:, 0] + X[:, 1] > 0).astype(int)
CODES = np.arange(200) % 4
FRAME = pd.DataFrame({"x 1": X[:, 0], "c": pd.Categorical.from_codes(CODES, ["z", "é", "a", "m"])})


def fit(rows=X, labels=Y, categorical_feature="auto", **options):
    small = {"n_estimators": 4, "num_leaves": 4, "min_data_per_group": 2, "n_jobs": 1, "verbose": -1}
    return lightgbm.LGBMClassifier(**small | options).fit(rows, labels, categorical_feature=categorical_feature)


def edited(text, **lines):
    """Model text in which the first line with each key has another value."""
    for key, value in lines.items():
        text = re.sub(f"(?m)^{key}=.*$", f"{key}={value}", text, count=1)
    return text


def load(text):
    return lightgbm.Booster(model_str=re.sub("tree_sizes=.*\n", "", text))


def stump(**lines):
    text = fit(X[:, :1], n_estimators=1, num_leaves=2).booster_.model_to_string()
    return load(edited(text, **{"threshold": 0, "leaf_value": "-1 1"} | lines))


def above_half(booster):
    return lambda rows: booster.predict(rows) > 0.5


@pytest.mark.parametrize("kind", KINDS)
def test_random_models_agree_on_rows_and_probes(kind):
    generators = map(np.random.default_rng, range(6))
    assert np.mean([assert_case_agrees(KINDS[kind](rng), rng) for rng in generators]) > 0.8


@pytest.mark.parametrize("threshold", [0.1, -0.1, 0.0, ZERO_BAND, -ZERO_BAND, 1e-40, -1e-40, np.inf])
@pytest.mark.parametrize("missing_type", range(3))
@pytest.mark.parametrize("default_left", range(2))
def test_missing_types_and_the_zero_band(threshold, missing_type, default_left):
    booster = stump(threshold=threshold, decision_type=4 * missing_type + 2 * default_left)
    rows = np.vstack([beside(0.1, -0.1, 0, ZERO_BAND, -ZERO_BAND, 1e-40, -1e-40), [[np.inf], [-np.inf], [1e301]]])
    assert_agrees(booster, above_half(booster), rows)


def test_sparse_gaps_are_zeros():
    booster = stump(threshold=0.5, decision_type=8)
    rows = sparse.csr_matrix([[0.0], [np.nan]])
    assert above_half(booster)(rows).tolist() == [False, True]
    assert_agrees(booster, above_half(booster), rows)


def test_large_integers_are_exact_in_a_frame_and_refused_in_an_array():
    booster, rows = stump(threshold=2**24 + 0.5), np.array([[2**24], [2**24 + 1]])
    assert not above_half(booster)(rows).any()
    assert_agrees(booster, above_half(booster), pd.DataFrame(rows))
    with pytest.raises(InputError, match="rounds"):
        labels_of(booster, rows)


@pytest.mark.parametrize(("sigmoid", "tiny", "enough"), [(1, 1e-16, 2e-15), (1e-6, 1e-10, 2e-9)])
def test_a_margin_that_the_sigmoid_rounds_away_is_a_near_tie(sigmoid, tiny, enough):
    booster = stump(leaf_value=f"{tiny} {enough}", objective=f"binary sigmoid:{sigmoid}")
    rows = np.array([[-1.0], [1.0]])
    assert above_half(booster)(rows).tolist() == [False, True]
    assert labels_of(booster, rows)[1].tolist() == [False, True]


def constant_margins(margins, objective):
    text = fit(labels=Y + NOISE, n_estimators=1, num_leaves=2, objective=objective).booster_.model_to_string()
    margins = iter(margins)
    return load(re.sub("(?m)^leaf_value=.*$", lambda _: "leaf_value={0} {0}".format(next(margins)), text))


@pytest.mark.parametrize(
    ("objective", "margins", "is_clear"),
    [
        ("multiclassova", (38, 45, 0), False),
        ("multiclassova", (30, 30.0001, 0), False),
        ("multiclassova", (5, 45, 0), True),
        ("multiclassova", (5, 5.000001, 0), True),
        ("multiclass", (38, 45, 0), True),
        ("multiclass", (0, 1e-17, 0), False),
    ],
)
def test_probabilities_that_round_to_a_tie_are_near_ties(objective, margins, is_clear):
    booster = constant_margins(margins, objective)
    assert booster.predict(X[:1]).argmax() == is_clear
    assert labels_of(booster, X[:1]) == (1, is_clear)


def test_prediction_stops_at_the_best_iteration():
    booster = fit(labels=NOISE, n_estimators=20).booster_
    booster.best_iteration = 2
    assert (above_half(booster)(X) != (booster.predict(X, num_iteration=-1) > 0.5)).any()
    assert_agrees(booster, above_half(booster), X)


@pytest.mark.parametrize("chosen", [[0, 1], [2, 40]])
def test_bare_codes_are_truncated_and_others_go_right(chosen):
    codes = np.resize([0, 1, 2, 3, 40], 200)
    model = fit(codes[:, None], np.isin(codes, chosen), categorical_feature=[0], learning_rate=1)
    rows = beside(-1, -0.5, 0, 1, 2, 3, 4, 40, 41, 99, 1e12)
    assert_agrees(model, model.predict, rows, unseen={0: sorted(set(rows[:-1, 0].tolist()) - set(codes.tolist()))})


def test_frames_are_recoded_by_value_and_unseen_levels_are_missing():
    model = fit(FRAME, CODES % 2)
    rows = FRAME.assign(c=pd.Categorical(np.resize(["é", "new", "z", None, "m"], 200)))
    assert_agrees(model, model.predict, rows, unseen={1: ["new"]})


@pytest.mark.parametrize("listed", ["auto", ["c"], ["c", "o"], ["c", "o", "n"]])
def test_category_columns_are_found_among_ordered_constant_and_integer_ones(listed):
    ordered = pd.Categorical.from_codes(np.arange(200) % 3, [30, 10, 20], ordered=True)
    frame = FRAME.assign(n=np.arange(200) % 7, o=ordered, constant=1.0)
    model = fit(frame, (CODES + ordered.codes) % 2, categorical_feature=listed, num_leaves=12, min_child_samples=2)
    assert read_model(model).source.quirks.category_typed == (1, 3)
    assert_agrees(model, model.predict, frame)


def test_rows_whose_codes_would_be_read_are_refused():
    with pytest.raises(InputError, match="codes"):
        labels_of(fit(), pd.DataFrame(X).astype({0: "category"}))
    with pytest.raises(InputError, match="codes"):
        labels_of(fit(FRAME), FRAME.assign(c=CODES))


def test_reordered_columns_are_refused():
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    model, rows = fit(frame), frame[["c", "b", "a"]]
    assert (model.predict(rows) != model.predict(frame)).any()
    with pytest.raises(InputError, match="position"):
        labels_of(model, rows)


@pytest.mark.parametrize("container", [sparse.csr_matrix, pl.DataFrame])
def test_the_edge_of_the_zero_band_is_refused_where_it_is_not_zero(container):
    booster, rows = stump(threshold=-ZERO_BAND), np.array([[-ZERO_BAND]])
    assert above_half(booster)(rows) != above_half(booster)(container(rows))
    with pytest.raises(InputError):
        labels_of(booster, container(rows))


def test_a_booster_rounds_an_array_of_objects():
    booster, rows = stump(threshold=0.1), np.array([[0.1]])
    assert above_half(booster)(rows) != above_half(booster)(rows.astype(object))
    with pytest.raises(InputError, match="float32"):
        labels_of(booster, rows.astype(object))


def test_made_up_names_are_no_names():
    assert read_model(fit()).source.names is None
    assert read_model(fit(FRAME)).source.names == ("x_1", "c")


def test_a_model_without_splits_or_with_one_class():
    for model in fit(0 * X, Y | NOISE), fit(labels=["only"] * 200):
        assert_agrees(model, model.predict, X)


def test_a_source_pickles(tmp_path):
    model = fit(FRAME, CODES % 2)
    model.booster_.save_model(path := tmp_path / "model")
    for original in model, model.booster_, path:
        assert_agrees(pickle.loads(pickle.dumps(read_model(original).source)), model.predict, FRAME)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: lightgbm.LGBMRanker(n_estimators=1, verbose=-1).fit(X, Y, group=[200]), "LGBMRanker"),
        (lambda: lightgbm.LGBMRanker(n_estimators=1, verbose=-1).fit(X, Y, group=[200]).booster_, "lambdarank"),
        (lambda: fit(objective="regression"), "regression"),
        (lambda: fit(objective=lambda y, margin: (margin - y, np.ones(len(y)))), "objective custom"),
        (lambda: fit(linear_tree=True), "linear_tree"),
        (lambda: fit(pred_early_stop=True), "pred_early_stop"),
        (lambda: fit(pd.DataFrame({"n": CODES, "o": pd.Categorical(CODES, ordered=True)})), "category dtype"),
        (lambda: constant_margins((-900, -800, -850), "multiclassova"), "every probability is 0"),
    ],
)
def test_refusals_name_the_cause(make, cause):
    model = make()
    with pytest.raises(UnsupportedModelError, match=cause):
        read_model(model)


def test_unfitted():
    with pytest.raises(ModelError, match="not fitted"):
        read_model(lightgbm.LGBMClassifier())


@pytest.fixture(scope="module")
def text():
    return fit(FRAME, (CODES % 2) | (X[:, 0] > 0.5), num_leaves=3).booster_.model_to_string()


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ({"left_child": "1 0"}, "cycle"),
        ({"left_child": "2 -1"}, "child that does not exist"),
        ({"left_child": "-9 -1"}, "child that does not exist"),
        ({"left_child": "0_1 -1"}, "not made of numbers"),
        ({"split_feature": "1 2"}, "feature index"),
        ({"leaf_value": "0 nan 1"}, "not a finite number"),
        ({"threshold": "0 nan"}, "NaN"),
        ({"threshold": "5 0"}, "set of categories"),
        ({"cat_boundaries": "0 2000000000"}, "wrong length"),
        ({"num_leaves": 2_000_000_000}, "wrong length"),
        ({"num_leaves": -1}, "damaged"),
        ({"num_class": 0}, "counts of classes"),
        ({"max_feature_idx": 0}, "counts of columns"),
        ({"tree_sizes": 1}, "counts of trees"),
        ({"version": "v5"}, "format v5"),
    ],
)
def test_damage_is_named(text, tmp_path, lines, cause):
    (path := tmp_path / "model.txt").write_text(edited(text, **lines), "utf-8")
    with pytest.raises(ModelError, match=cause):
        read_model(path)


def test_a_file_cut_anywhere_is_refused(text, tmp_path):
    path = tmp_path / "model.txt"
    for size in [*range(5, text.index("end of parameters"), 41), len(text) - 5]:
        path.write_text(text[:size], "utf-8")
        with pytest.raises(ModelError, match="cut short"):
            read_file(path)


def test_windows_line_ends_are_read(text, tmp_path):
    (path := tmp_path / "model.txt").write_text(text, "utf-8", newline="\r\n")
    assert_agrees(path, above_half(load(text)), FRAME)

"""XGBoost files that are damaged or unusual."""

import json
from functools import reduce
from operator import getitem

import numpy as np
import pytest
import xgboost

from anchorex_adapters.xgboost import read_file
from anchorex_plugin import ModelError, read_model

from .boosters import assert_agrees
from .test_xgboost import NOISE, X, Y, fit, with_levels

MODEL = ("learner", "gradient_booster", "model")
TREE = (*MODEL, "trees", 0)


@pytest.fixture(scope="module")
def booster():
    return with_levels(["a", "b", "c", "d"])[0].get_booster()


@pytest.mark.parametrize(
    ("place", "value", "cause"),
    [
        ((*TREE, "left_children", 0), 0, "children"),
        ((*TREE, "left_children", 0), 10**6, "child that does not exist"),
        ((*TREE, "right_children", -1), 0, "leaf has a child"),
        ((*TREE, "parents", 1), 10**6, "parent that does not exist"),
        ((*TREE, "split_indices", 0), 2, "feature index"),
        ((*TREE, "split_conditions", -1), np.nan, "not a finite number"),
        ((*TREE, "default_left"), [], "differ in length"),
        ((*TREE, "categories", 0), -1, "category code"),
        ((*TREE, "categories_sizes", 0), 10**9, "set of categories"),
        ((*TREE, "categories_nodes"), [], "lacks its categories"),
        ((*TREE, "tree_param", "num_nodes"), "2000000000", "differ in length"),
        ((*TREE, "id"), 1, "out of order"),
        ((*MODEL, "tree_info", 0), 7, "unknown class"),
        ((*MODEL, "iteration_indptr", 1), 99, "rounds"),
        ((*MODEL, "cats", "sorted_idx", 0), 99, "stored categories"),
        ((*MODEL, "cats", "enc", 1, "offsets", 1), 99, "stored categories"),
        ((*MODEL, "trees"), None, "damaged"),
        (("learner", "learner_model_param", "base_score"), "[NaN]", "base score"),
        (("learner", "learner_model_param", "num_feature"), "4000000000", "limit"),
        (("version",), [99, 0, 0], "newer"),
    ],
)
def test_damage_is_named(booster, tmp_path, place, value, cause):
    document = json.loads(booster.save_raw("json"))
    reduce(getitem, place[:-1], document)[place[-1]] = value
    (path := tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(ModelError, match=cause):
        read_model(path)


def test_a_cycle_is_refused(booster, tmp_path):
    document = json.loads(booster.save_raw("json"))
    tree = reduce(getitem, TREE, document)
    tree["left_children"][1], tree["right_children"][1] = 0, 1
    (path := tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(ModelError, match="cycle"):
        read_model(path)


@pytest.mark.parametrize("suffix", ["json", "ubj"])
def test_a_file_cut_anywhere_is_refused(booster, tmp_path, suffix):
    content, path = booster.save_raw(suffix), tmp_path / f"model.{suffix}"
    for size in range(12, len(content), 37):
        path.write_bytes(content[:size])
        with pytest.raises(ModelError, match="cut short"):
            read_file(path)


@pytest.mark.parametrize("value", [b"[#L\x7f" + b"\xff" * 7, b"[$d#L" + b"\xff" * 8, b"[" * 100_000], ids=range(3))
def test_absurd_lengths_and_depths_are_refused(tmp_path, value):
    (path := tmp_path / "model.ubj").write_bytes(b"{L" + (7).to_bytes(8) + b"learner" + value)
    with pytest.raises(ModelError, match="damaged"):
        read_file(path)


def test_a_file_is_known_by_its_content(tmp_path):
    model, frame = with_levels(["a", "b"])
    booster = model.get_booster()
    (tmp_path / "binary").write_bytes(booster.save_raw("ubj"))
    (tmp_path / "indented").write_text(json.dumps(json.loads(booster.save_raw("json")), indent=2))
    (tmp_path / "other.json").write_text('{"rules": []}')
    assert_agrees(tmp_path / "binary", model.predict, frame)
    assert_agrees(tmp_path / "indented", model.predict, frame)
    assert read_file(tmp_path / "other.json") is None


def test_a_regressor_stays_one_whatever_its_objective(tmp_path):
    xgboost.XGBRegressor(n_estimators=1, objective="binary:logistic").fit(X, Y).save_model(path := tmp_path / "m.json")
    with pytest.raises(ValueError, match=r"is a regressor.*Pass cutoffs"):
        read_model(path)


@pytest.mark.parametrize("key", ["leaf_weights", "base_weights", "sum_hessian", "loss_changes"])
def test_vector_leaves_that_would_crash_xgboost_are_refused(tmp_path, key):
    document = json.loads(fit(labels=Y + NOISE, multi_strategy="multi_output_tree").get_booster().save_raw("json"))
    del reduce(getitem, TREE, document)[key]
    (path := tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(ModelError, match="damaged"):
        read_model(path)

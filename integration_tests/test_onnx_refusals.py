"""ONNX models that cannot be proven, and damaged ones."""

import contextlib

import numpy as np
import onnx
import pytest
from onnx import helper
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from sklearn.tree import DecisionTreeClassifier

from anchorex_adapters.onnx.chains import MAX_DEPTH
from anchorex_plugin import read_model
from anchorex_plugin.ir.errors import ModelError, UnsupportedModelError

from .random_models.onnx import KINDS, classifier_node, ensemble_node, export, make_model
from .test_onnx import NO, YES, agreed_labels, bare, column, stump


@pytest.mark.parametrize(
    ("estimator", "named"),
    [
        (make_pipeline(PCA(), DecisionTreeClassifier()), "MatMul"),
        (make_pipeline(Normalizer(), DecisionTreeClassifier()), "Normalizer"),
        (BaggingClassifier(n_estimators=2), "one ensemble"),
        (LogisticRegression(), "LinearClassifier"),
    ],
)
def test_exports_that_cannot_be_proven(estimator, named):
    X = np.random.default_rng(0).normal(size=(20, 2)).astype(np.float32)
    with pytest.raises(UnsupportedModelError, match=named):
        read_model(export(estimator.fit(X, np.arange(20) % 2), X))


@pytest.mark.parametrize(
    ("operator", "inputs", "options", "reason"),
    [
        ("Mul", ["X", "X"], {}, "order"),
        ("Div", ["two", "X"], {}, "order"),
        ("Cast", ["X"], {"to": 7}, "order"),
        ("Imputer", ["X"], {"domain": "ai.onnx.ml", "imputed_value_floats": [5.0]}, "order"),
        ("Add", ["X", "Y"], {}, "combines"),
        ("Concat", ["X", "Y"], {"axis": 0}, "mixes rows"),
    ],
)
def test_steps_in_front_that_cannot_be_proven(operator, inputs, options, reason):
    nodes = [helper.make_node(operator, inputs, ["Z"], "odd", **options), classifier_node([stump()], [0, 1], "Z")]
    with pytest.raises(UnsupportedModelError, match=f"{operator} node 'odd'.*{reason}"):
        read_model(make_model(nodes, {"X": ("f", 1), "Y": ("f", 1)}, two=np.float32(2)))


def test_a_label_must_come_straight_from_the_trees():
    argmax = helper.make_node("ArgMax", ["scores"], ["best"], axis=1)
    with pytest.raises(UnsupportedModelError, match="ArgMax"):
        read_model(make_model([classifier_node([stump()], [0, 1]), argmax], {"X": ("f", 1)}, outputs=["best"]))
    with pytest.raises(UnsupportedModelError, match="no label"):
        read_model(make_model([ensemble_node([stump()], 2)], {"X": ("f", 1)}, outputs=["scores"], ml_opset=5))


def equal(value, true, false, missing_true=0):
    return stump(true, false, "BRANCH_EQ", value, missing_true)


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (bare([stump()], base_values=[0.1, 0.2]), "two base values"),
        (bare([stump({1: 1}, {1: 0})]), "class 0 alone"),
        (bare([stump({0: 1, 1: 0}, {0: 0, 1: 1})], [5, 7]), "returns 0 and 1"),
        (bare([stump({1: -1}, {2: 1})], [0, 1, 2]), "no weight"),
        (bare([stump()], [3]), "fewer than two"),
        (bare([equal(1, {0: 0, 1: 1}, equal(2, {0: 0, 2: 1}, YES))], [0, 1, 2]), "merges"),
        (bare([equal(1, YES, equal(2, YES, NO, missing_true=1))]), "merges"),
    ],
)
def test_irregular_classifiers(model, reason):
    with pytest.raises(UnsupportedModelError, match=reason):
        read_model(model)


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"nodes_truenodeids": [0, 0, 0]}, "cycle"),
        ({"nodes_truenodeids": [9, 0, 0]}, "does not exist"),
        ({"nodes_truenodeids": [-1, 0, 0]}, "out of range"),
        ({"nodes_featureids": [1, 0, 0]}, "feature index"),
        ({"nodes_featureids": [-1, 0, 0]}, "feature index"),
        ({"nodes_values": [np.nan, 0.0, 0.0]}, "NaN"),
        ({"nodes_values": [0.0]}, "length"),
        ({"nodes_nodeids": [0, 1, 1]}, "share an id"),
        ({"nodes_modes": ["LEAF"] * 3}, "cannot be reached"),
        ({"nodes_modes": ["BRANCH", "LEAF", "LEAF"]}, "unknown mode"),
        ({"class_weights": [np.nan, 0.0]}, "finite"),
        ({"class_ids": [0, 2]}, "class id"),
    ],
)
def test_damaged_trees(changes, fault):
    with pytest.raises(ModelError, match=fault):
        read_model(bare([stump()], **changes))


def test_newer_formats():
    newer_ir, newer_opset = bare([stump()]), bare([stump()])
    newer_ir.ir_version = newer_opset.opset_import[1].version = 99
    for model in newer_ir, newer_opset:
        with pytest.raises(ModelError, match="cannot load"):
            read_model(model)


def test_external_data_is_not_loaded(tmp_path):
    nodes = [helper.make_node("Add", ["X", "c"], ["Z"]), classifier_node([stump()], [0, 1], "Z")]
    model = make_model(nodes, {"X": ("f", 1)}, c=np.float32([1]))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    with pytest.raises(UnsupportedModelError, match="other files"):
        read_model(tmp_path / "m.onnx")


def ladder(depth):
    n = 2 * depth + 1
    leaves = [*range(1, n, 2), n - 1]
    return bare(
        [stump()],
        nodes_treeids=[0] * n,
        nodes_nodeids=range(n),
        nodes_featureids=[0] * n,
        nodes_missing_value_tracks_true=[0] * n,
        nodes_modes=["BRANCH_LEQ", "LEAF"] * depth + ["LEAF"],
        nodes_values=[i / 2 for i in range(n)],
        nodes_truenodeids=range(1, n + 1),
        nodes_falsenodeids=range(2, n + 2),
        class_treeids=[0] * len(leaves),
        class_ids=[0] * len(leaves),
        class_nodeids=leaves,
        class_weights=[i % 2 * 1.0 for i in range(len(leaves))],
    )


def test_depth_is_limited():
    assert agreed_labels(ladder(MAX_DEPTH), column(1998.0, 1999.0)) == [0, 1]
    with pytest.raises(UnsupportedModelError, match="deeper"):
        read_model(ladder(MAX_DEPTH + 1))


@pytest.mark.parametrize("kind", ["column_pipeline", "written_ensemble"])
def test_truncated_files_are_refused_and_altered_ones_raise_nothing_else(kind, tmp_path):
    rng, path = np.random.default_rng(1), tmp_path / "m.onnx"
    data = KINDS[kind](rng).model.SerializeToString()
    for size in range(0, len(data) - 50, 37):
        path.write_bytes(data[:size])
        with pytest.raises(ModelError):
            read_model(path)
    for position in rng.integers(len(data), size=150):
        path.write_bytes(data[:position] + rng.bytes(1) + data[position + 1 :])
        with contextlib.suppress(ModelError):
            read_model(path)

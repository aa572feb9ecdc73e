"""Each adapter's read, with the building of the IR and its check against the library's own predictions."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
import pandas as pd
from onnx import TensorProto, helper
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from anchorex_plugin import read_model
from benchmarks.cases import estimator
from benchmarks.features.plan import Plan
from benchmarks.measuring import duration, print_header, print_row, timed

N_COLUMNS = 10


def forest_to_onnx(forest: Any) -> onnx.ModelProto:
    """A two-class forest as one TreeEnsembleClassifier. skl2onnx takes far longer over a million nodes."""
    trees = [member.tree_ for member in forest.estimators_]

    def joined(field: str) -> np.ndarray:
        return np.concatenate([getattr(tree, field) for tree in trees])

    tree_ids = np.repeat(np.arange(len(trees)), [tree.node_count for tree in trees])
    node_ids = np.concatenate([np.arange(tree.node_count) for tree in trees])
    is_leaf = joined("children_left") < 0
    arrays = {
        "nodes_treeids": tree_ids,
        "nodes_nodeids": node_ids,
        "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_LEQ"),
        "nodes_featureids": joined("feature").clip(0),
        "nodes_values": joined("threshold"),
        "nodes_truenodeids": joined("children_left").clip(0),
        "nodes_falsenodeids": joined("children_right").clip(0),
        "class_treeids": tree_ids[is_leaf],
        "class_nodeids": node_ids[is_leaf],
        "class_ids": np.zeros(is_leaf.sum(), int),
        "class_weights": joined("value")[is_leaf, 0, 1] / len(trees),
        "classlabels_int64s": forest.classes_,
    }
    attributes = {name: array.tolist() for name, array in arrays.items()}
    node = helper.make_node("TreeEnsembleClassifier", ["X"], ["label", "scores"], domain="ai.onnx.ml", **attributes)
    inputs = [helper.make_tensor_value_info("X", TensorProto.FLOAT, [None, N_COLUMNS])]
    outputs = [
        helper.make_tensor_value_info("label", TensorProto.INT64, [None]),
        helper.make_tensor_value_info("scores", TensorProto.FLOAT, [None, 2]),
    ]
    opsets = [helper.make_opsetid("", 15), helper.make_opsetid("ai.onnx.ml", 1)]
    return helper.make_model(helper.make_graph([node], "forest", inputs, outputs), opset_imports=opsets, ir_version=8)


def models(n_trees: int, n_leaves: int, seed: int) -> Iterator[tuple[str, Any]]:
    """Random labels and slow learning keep every tree growing to its full size on few rows."""
    rng = np.random.default_rng(seed)
    X, y = rng.random((6 * n_leaves, N_COLUMNS), np.float32), rng.integers(2, size=6 * n_leaves)
    forest = estimator("forest", seed, n_estimators=n_trees, max_leaf_nodes=n_leaves, max_features=1).fit(X, y)
    yield "scikit-learn", forest
    yield "ONNX", forest_to_onnx(forest)
    shared = {"n_estimators": n_trees, "learning_rate": 0.01, "max_bin": 64, "colsample_bytree": 0.3}
    yield (
        "XGBoost",
        estimator("XGBoost", seed, max_depth=0, max_leaves=n_leaves, min_child_weight=0, **shared).fit(X, y),
    )
    yield "LightGBM", estimator("LightGBM", seed, num_leaves=n_leaves, min_child_samples=1, **shared).fit(X, y)


def adapters(plan: Plan) -> None:
    print_header("Reading a model", "adapter", "trees", "nodes", "time", "trees", "nodes", "time")
    sizes = plan.size(10), plan.size(500)
    for (name, small), (_, large) in zip(
        models(sizes[0], 50, plan.seed), models(sizes[1], 1000, plan.seed), strict=True
    ):
        read_model(small)  # imports the adapter
        cells = []
        for n_trees, model in zip(sizes, (small, large), strict=True):
            seconds, ir = timed(read_model, model)
            cells += [n_trees, len(ir.forest.child), duration(seconds)]
        print_row(name, *cells)


def pipelines(plan: Plan) -> None:
    print_header("Reading a pipeline, half text and half numbers", "steps", "columns", "time", "columns", "time")
    rng = np.random.default_rng(plan.seed)
    for name, encoder, scaler in (
        ("one-hot, ignoring unknown levels", OneHotEncoder(handle_unknown="ignore"), "passthrough"),
        ("one-hot and scaling, by default", OneHotEncoder(), StandardScaler()),
    ):
        cells = []
        for n_each in plan.size(10), plan.size(100):
            text = pd.DataFrame(rng.choice(list("abcd"), (1000, n_each))).add_prefix("text")
            X = text.join(pd.DataFrame(rng.random(text.shape)).add_prefix("number"))
            steps = make_column_transformer((encoder, list(text)), remainder=scaler)
            forest = estimator("forest", plan.seed, n_estimators=10, max_depth=5)
            model = make_pipeline(steps, forest).fit(X, rng.integers(2, size=len(X)))
            cells += [2 * n_each, duration(timed(read_model, model)[0])]
        print_row(name, *cells)

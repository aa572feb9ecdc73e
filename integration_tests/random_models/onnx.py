"""Random ONNX models: real exports, and graphs written by hand for what no exporter emits."""

import warnings
from functools import partial

import numpy as np
import onnxruntime
import pandas as pd
from lightgbm import LGBMClassifier
from onnx import helper, numpy_helper
from sklearn import ensemble, preprocessing
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from .case import Case, need, random_frame

MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
DTYPES = {"tensor(float)": "f4", "tensor(double)": "f8", "tensor(int64)": "i8", "tensor(int32)": "i4"}
DTYPES |= {"tensor(bool)": bool, "tensor(string)": object}


def runtime_predict(model, output=0):
    """onnxruntime's labels, or another output, for the untouched model, fed as its users feed it."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    inputs = session.get_inputs()

    def predict(X):
        blocks = [X] if len(inputs) == 1 else [X.iloc[:, [j]] for j in range(len(inputs))]
        with np.errstate(over="ignore", invalid="ignore"):  # an ignored column is NaN, even an integer one
            feed = {i.name: np.asarray(block).astype(DTYPES[i.type]) for i, block in zip(inputs, blocks, strict=True)}
        return np.ravel(session.run([session.get_outputs()[output].name], feed)[0])

    return predict


def make_model(nodes, inputs, *, outputs=("label",), ml_opset=3, **constants):
    """`inputs` maps each name to a dtype and a width."""
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), [None, width])
        for name, (dtype, width) in inputs.items()
    ]
    tensors = [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "g", declared, list(map(helper.make_empty_tensor_value_info, outputs)), tensors)
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("ai.onnx.ml", ml_opset)]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets)


def ml_node(operator, inputs, outputs, **attributes):
    return helper.make_node(operator, inputs, outputs, domain="ai.onnx.ml", **attributes)


def classifier_node(trees, labels, source="X", double=False, **changes):
    """A tree is a leaf `{class: weight}` or `(mode, column, value, missing_true, true, false)`.

    A list as the value makes a chain of nodes that share their true child.
    """
    rows, weights = [], []

    def add(t, tree, start):
        position = len(rows)
        if isinstance(tree, dict):
            rows.append([t, position - start, "LEAF", 0, 0.0, 0, 0, 0])
            weights.extend((t, position - start, target, float(weight)) for target, weight in tree.items())
            return position - start
        mode, column, values, missing_true, true, false = tree
        chain = [
            [t, position - start + i, mode, int(column), float(value), int(missing_true), 0, position - start + i + 1]
            for i, value in enumerate(np.atleast_1d(values))
        ]
        rows.extend(chain)
        true_id, chain[-1][7] = add(t, true, start), add(t, false, start)
        for row in chain:
            row[6] = true_id
        return position - start

    for t, tree in enumerate(trees):
        add(t, tree, len(rows))
    names = ["treeids", "nodeids", "modes", "featureids", "values", "missing_value_tracks_true"]
    names += ["truenodeids", "falsenodeids"]
    attributes = {f"nodes_{name}": [row[i] for row in rows] for i, name in enumerate(names)}
    for i, name in enumerate(["treeids", "nodeids", "ids", "weights"]):
        attributes[f"class_{name}"] = [row[i] for row in weights]
    attributes["classlabels_strings" if isinstance(labels[0], str) else "classlabels_int64s"] = labels
    attributes |= changes
    for name in {"nodes_values", "class_weights", "base_values"} & attributes.keys() if double else ():
        attributes[f"{name}_as_tensor"] = numpy_helper.from_array(np.array(attributes.pop(name), float))
    return ml_node("TreeEnsembleClassifier", [source], ["label", "scores"], **attributes)


def regressor_node(trees, source="X", **changes):
    """Trees as for `classifier_node`, with weights for class 0."""
    listed = classifier_node(trees, [0]).attribute
    attributes = {own.name.replace("class_", "target_"): helper.get_attribute_value(own) for own in listed}
    del attributes["classlabels_int64s"]
    return ml_node("TreeEnsembleRegressor", [source], ["score"], n_targets=1, **attributes | changes)


def ensemble_node(trees, n_targets, dtype=np.float32, **changes):
    """Trees as for `classifier_node`, with one weight to a leaf. A list as the value makes a membership test."""
    rows, leaves, members = [], [], []

    def add(tree):
        if isinstance(tree, dict):
            leaves.extend(tree.items())
            return len(leaves) - 1, 1
        mode, column, value, missing_true, true, false = tree
        position, is_set = len(rows), isinstance(value, list)
        members.extend([*value, np.nan] if is_set else [])
        rows.append(row := [6 if is_set else MODES.index(mode), 0 if is_set else value, int(column), int(missing_true)])
        row += [*add(true), *add(false)]
        return position, 0

    roots = [add(tree)[0] for tree in trees]
    names = ["featureids", "missing_value_tracks_true", "truenodeids", "trueleafs", "falsenodeids", "falseleafs"]
    attributes = {f"nodes_{name}": [row[i] for row in rows] for i, name in enumerate(names, 2)}
    tensors = {
        "nodes_modes": np.array([row[0] for row in rows], np.uint8),
        "nodes_splits": np.array([row[1] for row in rows], dtype),
        "leaf_weights": np.array([weight for _, weight in leaves], dtype),
        "membership_values": np.array(members, dtype),
    }
    attributes |= {name: numpy_helper.from_array(values) for name, values in tensors.items() if len(values)}
    attributes |= {"tree_roots": roots, "leaf_targetids": [target for target, _ in leaves], "n_targets": n_targets}
    return ml_node("TreeEnsemble", ["X"], ["scores"], **attributes | changes)


def export(model, X, **options):
    with warnings.catch_warnings(action="ignore"):
        exported = need("skl2onnx").to_onnx(model, X[:1], options=options or None)
    if getattr(X, "dtype", None) == np.float64:
        # The exporter declares float64 scores, which onnxruntime does not produce.
        exported.graph.output[1].ClearField("type")
    return exported


def _case(model, X, y=None):
    predict = runtime_predict(model)
    return Case(model, predict, X, predict(X) if y is None else y)


def _pick(rng, *options):
    return options[rng.integers(len(options))]


def _labels(rng, y):
    return _pick(rng, np.arange(3), np.array([-4, 5, 7]), np.array(["no", "sí", "z z"]))[y]


def _estimator(rng):
    size, shared = int(rng.integers(1, 7)), {"max_depth": int(rng.integers(1, 4)), "random_state": rng.integers(999)}
    return _pick(
        rng,
        DecisionTreeClassifier(**shared),
        ensemble.RandomForestClassifier(size, **shared),
        ensemble.ExtraTreesClassifier(size, **shared),
        ensemble.GradientBoostingClassifier(n_estimators=size, learning_rate=0.7, **shared),
    )


def sklearn_export(rng):
    frame, y = random_frame(rng)
    X, y = frame.to_numpy().astype(_pick(rng, np.float32, np.float64, np.int64)), _labels(rng, y)
    return _case(export(_estimator(rng).fit(X, y), X, zipmap=_pick(rng, True, False)), X, y)


def _scaler(rng):
    scalers = preprocessing.StandardScaler(), preprocessing.RobustScaler(), preprocessing.MaxAbsScaler()
    return _pick(rng, *scalers, preprocessing.MinMaxScaler(clip=_pick(rng, True, False)))


def matrix_pipeline(rng):
    frame, y = random_frame(rng, missing=True, dtype=np.float32)
    X, y = frame.to_numpy(), _labels(rng, y)
    selector = SelectKBest(k=_pick(rng, 2, "all"))
    with warnings.catch_warnings(action="ignore"):
        pipeline = make_pipeline(SimpleImputer(), _scaler(rng), selector, _estimator(rng)).fit(X, y)
    return _case(export(pipeline, X), X, y)


def column_pipeline(rng):
    X, y = random_frame(rng, text=int(rng.integers(1, 3)), missing=True, dtype=np.float32)
    text, numbers = [name for name in X if name[0] == "t"], [name for name in X if name[0] == "n"]
    X["count"], X["unused"] = rng.integers(0, 3, len(X)) + y, rng.integers(0, 9, len(X))
    encoder = _pick(
        rng,
        preprocessing.OneHotEncoder(handle_unknown="ignore"),
        preprocessing.OneHotEncoder(drop="first"),
        preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2),
    )
    imputed = rng.random() < 0.5
    if imputed:
        encoder = make_pipeline(SimpleImputer(missing_values="nan", strategy="most_frequent"), encoder)
    columns = make_column_transformer(
        (encoder, text),
        (make_pipeline(SimpleImputer(), _scaler(rng)), numbers),
        (_pick(rng, preprocessing.OneHotEncoder(handle_unknown="ignore"), preprocessing.StandardScaler()), ["count"]),
        sparse_threshold=0,
    )
    training, y = X.fillna(dict.fromkeys(text, "nan")) if imputed else X, _labels(rng, y)
    model = export(make_pipeline(columns, _estimator(rng)).fit(training, y), training.fillna(dict.fromkeys(text, "")))
    return _case(model, X[[value.name for value in model.graph.input]], y)


def booster_export(library, rng):
    frame, y = random_frame(rng, text=1, missing=True, dtype=np.float32)
    codes = pd.factorize(frame.pop("t0"))[0]
    X = np.column_stack([frame, np.where(codes < 0, np.nan, codes * _pick(rng, 1, 20))]).astype(np.float32)
    native, n_numbers = rng.random() < 0.7, frame.shape[1]
    shared = {"n_estimators": int(rng.integers(1, 5)), "max_depth": int(rng.integers(1, 4)), "n_jobs": 1}
    shared |= {"learning_rate": 0.7, "max_cat_to_onehot": _pick(rng, 1, 9)}
    onnxmltools = need("onnxmltools")
    types = [("X", need("onnxmltools.convert.common.data_types").FloatTensorType([None, X.shape[1]]))]
    if library == "xgboost":
        kinds = ["q"] * n_numbers + ["c" if native else "q"]
        model = XGBClassifier(enable_categorical=True, feature_types=kinds, **shared).fit(X, y)
        return _case(onnxmltools.convert_xgboost(model, initial_types=types), X, y)
    model = LGBMClassifier(min_child_samples=3, min_data_per_group=2, cat_smooth=1, verbose=-1, **shared)
    model.fit(X, y, categorical_feature=[n_numbers] if native else "auto")
    return _case(onnxmltools.convert_lightgbm(model, initial_types=types, zipmap=_pick(rng, True, False)), X, y)


def written_rows(rng, dtype):
    """Two columns of numbers, and one of codes."""
    X = np.column_stack([rng.choice([-3, 0, 0.1, 1, 2, 2.5], (80, 2)), rng.choice([0, 1, 2, 3, 40, 70], 80)])
    return X.astype(dtype) if dtype is np.int64 else np.where(rng.random(X.shape) < 0.1, np.nan, X).astype(dtype)


def written_tree(rng, leaf, depth):
    if depth == 0:
        return leaf()
    children = [written_tree(rng, leaf, rng.integers(depth)) for _ in range(2)]
    if rng.random() < 0.3:
        codes = rng.choice([0, 1, 2, 3, 40], rng.integers(1, 4), replace=False).tolist()
        return "BRANCH_EQ", 2, codes, rng.integers(2), *children
    return _pick(rng, *MODES), rng.integers(2), rng.choice([-3, 0, 0.1, 1, 2.25]), rng.integers(2), *children


def written_classifier(rng):
    dtype, n_classes = _pick(rng, np.float32, np.float64, np.int64), int(rng.integers(2, 4))
    n_trees, signed = int(rng.integers(1, 5)), rng.random() < 0.6
    targets = range(3 if n_classes == 3 else 1)

    def leaf():
        return {target: rng.normal() if signed else rng.random() / n_trees for target in targets}

    node = classifier_node(
        [written_tree(rng, leaf, 3) for _ in range(n_trees)],
        _labels(rng, np.arange(n_classes)).tolist(),
        double=dtype is np.float64 and rng.random() < 0.5,
        post_transform=_pick(rng, "NONE", "LOGISTIC", "SOFTMAX"),
        **_pick(rng, {}, {"base_values": (rng.normal(size=len(targets)) / 9).tolist()}),
    )
    return _case(make_model([node], {"X": (dtype, 3)}), written_rows(rng, dtype))


def written_ensemble(rng):
    dtype, n_targets = _pick(rng, np.float32, np.float64), int(rng.integers(1, 4))
    trees = [
        written_tree(rng, lambda: {int(rng.integers(n_targets)): rng.normal()}, 3) for _ in range(rng.integers(1, 6))
    ]
    options = {"aggregate_function": _pick(rng, 0, 1), "post_transform": _pick(rng, 0, int(n_targets > 1))}
    nodes = [ensemble_node(trees, n_targets, dtype, **options)]
    if n_targets == 1:
        nodes += [helper.make_node("Greater", ["scores", "cut"], ["over"])]
        nodes += [helper.make_node("Cast", ["over"], ["position"], to=7)]
    else:
        options = {"axis": 1, "keepdims": _pick(rng, 0, 1), "select_last_index": _pick(rng, 0, 1)}
        nodes += [helper.make_node("ArgMax", ["scores"], ["position"], **options)]
    nodes += [helper.make_node("Gather", ["classes", "position"], ["label"])]
    model = make_model(nodes, {"X": (dtype, 3)}, ml_opset=5, cut=dtype(0.1), classes=_labels(rng, np.arange(3)))
    return _case(model, written_rows(rng, dtype))


KINDS = {
    "sklearn_export": sklearn_export,
    "matrix_pipeline": matrix_pipeline,
    "column_pipeline": column_pipeline,
    "xgboost_export": partial(booster_export, "xgboost"),
    "lightgbm_export": partial(booster_export, "lightgbm"),
    "written_classifier": written_classifier,
    "written_ensemble": written_ensemble,
}

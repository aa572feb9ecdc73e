"""A forest as an ONNX file, written by hand so that these tests need no exporter."""

import numpy as np
import onnxruntime
from onnx import TensorProto, helper


def _ml(operator, inputs, outputs, **attributes):
    return helper.make_node(operator, inputs, outputs, domain="ai.onnx.ml", **attributes)


def _classifier(forest):
    trees = [member.tree_ for member in forest.estimators_]
    nodes = [(t, tree, i) for t, tree in enumerate(trees) for i in range(tree.node_count)]
    leaves = [(t, tree, i) for t, tree, i in nodes if tree.children_left[i] < 0]
    labels = forest.classes_.tolist()
    return _ml(
        "TreeEnsembleClassifier",
        ["matrix"],
        ["label", "probabilities"],
        nodes_treeids=[t for t, _, _ in nodes],
        nodes_nodeids=[i for _, _, i in nodes],
        nodes_featureids=[max(int(tree.feature[i]), 0) for _, tree, i in nodes],
        nodes_modes=["LEAF" if tree.children_left[i] < 0 else "BRANCH_LEQ" for _, tree, i in nodes],
        nodes_values=[float(tree.threshold[i]) for _, tree, i in nodes],
        nodes_truenodeids=[max(int(tree.children_left[i]), 0) for _, tree, i in nodes],
        nodes_falsenodeids=[max(int(tree.children_right[i]), 0) for _, tree, i in nodes],
        class_treeids=[t for t, _, _ in leaves],
        class_nodeids=[i for _, _, i in leaves],
        class_ids=[0] * len(leaves),
        class_weights=[float(tree.value[i, 0, 1]) / len(trees) for _, tree, i in leaves],
        **{"classlabels_strings" if isinstance(labels[0], str) else "classlabels_int64s": labels},
    )


def save_forest(path, forest, regions=None):
    """With `regions`, the inputs are age, debt and region, and the forest takes the region one-hot, then the others."""
    inputs = [helper.make_tensor_value_info("matrix", TensorProto.FLOAT, [None, forest.n_features_in_])]
    nodes = []
    if regions is not None:
        types = {"age": TensorProto.FLOAT, "debt": TensorProto.FLOAT, "region": TensorProto.STRING}
        inputs = [helper.make_tensor_value_info(name, kind, [None, 1]) for name, kind in types.items()]
        nodes = [
            _ml("OneHotEncoder", ["region"], ["cube"], cats_strings=regions, zeros=1),
            helper.make_node("Reshape", ["cube", "shape"], ["hot"]),
            helper.make_node("Concat", ["hot", "age", "debt"], ["matrix"], axis=1),
        ]
    shape = [helper.make_tensor("shape", TensorProto.INT64, [2], [-1, len(regions)])] if regions else []
    outputs = [helper.make_empty_tensor_value_info(name) for name in ("label", "probabilities")]
    graph = helper.make_graph([*nodes, _classifier(forest)], "forest", inputs, outputs, shape)
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("ai.onnx.ml", 3)]
    path.write_bytes(helper.make_model(graph, ir_version=10, opset_imports=opsets).SerializeToString())


def runtime_outputs(path, X):
    """onnxruntime's labels and probabilities."""
    session = onnxruntime.InferenceSession(path)
    if len(session.get_inputs()) == 1:
        return session.run(None, {"matrix": np.asarray(X, "f4")})
    return session.run(None, {name: X[[name]].to_numpy(object if name == "region" else "f4") for name in X})

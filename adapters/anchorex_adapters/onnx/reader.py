"""From a `ModelProto` to a `Source`. Each part of the graph is checked before onnxruntime sees it."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import ModelProto

from anchorex_adapters.onnx.chains import read_shape
from anchorex_adapters.onnx.columns import column_names, read_inputs
from anchorex_adapters.onnx.graph import Graph, attributes, reading, unsupported
from anchorex_adapters.onnx.labels import read_tail
from anchorex_adapters.onnx.nodes import classifier_nodes, ensemble_nodes
from anchorex_adapters.onnx.runtime import Runner, Session, read_ports
from anchorex_adapters.onnx.tracing import Trace
from anchorex_adapters.onnx.trees import build_trees
from anchorex_adapters.onnx.votes import classifier_votes, ensemble_votes, tally
from anchorex_plugin.ir.errors import UnsupportedModelError
from anchorex_plugin.ir.source import Source
from anchorex_plugin.ir.table import Quirks

_PRECISION: dict[str, type[np.floating]] = {
    "tensor(double)": np.float64,
    **dict.fromkeys(("tensor(float)", "tensor(int64)", "tensor(int32)"), np.float32),
}


def read_proto(model: Any) -> Source:
    if not isinstance(model, ModelProto):
        raise UnsupportedModelError(f"{type(model).__name__} is not supported: pass a ModelProto or a .onnx path.")
    graph = Graph(model)
    ensemble, ports = graph.ensemble, read_ports(graph.inputs)
    trace = Trace(graph, ports)
    tail = read_tail(graph, trace)
    with reading(ensemble):
        options, is_classifier = attributes(ensemble), ensemble.op_type == "TreeEnsembleClassifier"
        nodes = classifier_nodes(options) if is_classifier else ensemble_nodes(options)
        shape = read_shape(nodes)
        if is_classifier:
            votes = classifier_votes(ensemble, options, nodes, shape)
        else:
            votes = ensemble_votes(ensemble, options, nodes, tail)
    inputs = read_inputs(ports, trace, nodes)

    declared = [port.declare() for port in ports]
    front = Session(graph.part(graph.front, declared, ensemble.input[0]))
    if (precision := _PRECISION.get(column_type := front.native.get_outputs()[0].type)) is None:
        raise unsupported(ensemble, f"its input is a {column_type}")
    scores, targets, decision = tally(votes, shape, precision)
    trees, overrides = build_trees(nodes, shape, scores, targets, precision)
    whole = Session(graph.part([*graph.front, ensemble, *tail.deciding, *tail.renaming], declared, tail.output))
    whole.native.get_outputs()  # a model that onnxruntime cannot load fails here, and not at the first row
    ignored = frozenset(j for j, raw in enumerate(inputs) if raw.kind == "ignored")
    runner = Runner(ports, ignored, nodes.member_columns, front, whole)
    # Thresholds already allow for a cast to float32, but not for an int32's range or a level cut to an integer.
    uncut = ports[0].dtype.kind == "f" or (ports[0].dtype == np.int64 and {raw.kind for raw in inputs} == {"integer"})
    bare = uncut and [port.name for port in ports] == list(ensemble.input) and not trace.computed
    names = column_names(ports)
    return Source(
        description=f"ONNX {ensemble.op_type}",
        classes=tail.rename(graph, votes.labels),
        inputs=inputs,
        trees=trees,
        decision=decision,
        predict=runner.predict,
        names=names,
        overrides=overrides,
        transform=None if bare else runner.transform,
        feeds=None if bare else trace.feeds.tolist(),
        accepts_missing=column_type in ("tensor(float)", "tensor(double)"),
        quirks=Quirks(by_position=names is None),
    )

"""From a `ModelProto` to a `Source`. Each part of the graph is checked before onnxruntime sees it."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from onnx import ModelProto

from anchorex_adapters.onnx.chains import read_shape
from anchorex_adapters.onnx.columns import column_names, read_inputs
from anchorex_adapters.onnx.graph import Graph, attributes, reading, unsupported
from anchorex_adapters.onnx.labels import read_tail
from anchorex_adapters.onnx.nodes import Mode, Nodes, read_nodes
from anchorex_adapters.onnx.outputs import own_margins, with_one_score, with_probabilities
from anchorex_adapters.onnx.runtime import Runner, Session, lacks_width, read_ports
from anchorex_adapters.onnx.scores import classifier_link, probability_chain
from anchorex_adapters.onnx.tracing import Trace
from anchorex_adapters.onnx.trees import build_trees
from anchorex_adapters.onnx.votes import classifier_votes, ensemble_votes, tally
from anchorex_plugin.ir.errors import UnsupportedModelError
from anchorex_plugin.ir.links import Link
from anchorex_plugin.ir.source import Source
from anchorex_plugin.ir.table import Quirks

_PRECISION: dict[str, type[np.floating]] = {
    "tensor(double)": np.float64,
    **dict.fromkeys(("tensor(float)", "tensor(int64)", "tensor(int32)"), np.float32),
}


def read_proto(model: Any, width: int = 0) -> Source:
    """`width` is the number of columns that rows have, for a graph that leaves it open."""
    if not isinstance(model, ModelProto):
        raise UnsupportedModelError(f"{type(model).__name__} is not supported: pass a ModelProto or a .onnx path.")
    graph = Graph(model)
    ensemble, is_classifier = graph.ensemble, graph.ensemble.op_type == "TreeEnsembleClassifier"
    with reading(ensemble):
        options = attributes(ensemble)
        nodes = read_nodes(ensemble.op_type, options)
    free_width = max(width, _least_width(graph, nodes)) if lacks_width(graph.inputs) else None
    ports = read_ports(graph.inputs, free_width)
    trace = Trace(graph, ports)
    tail = read_tail(graph, trace)
    with reading(ensemble):
        shape = read_shape(nodes)
        if is_classifier:
            votes, link = classifier_votes(ensemble, options, nodes, shape), Link()
        else:
            votes, link = ensemble_votes(ensemble, options, nodes, tail)
    inputs = read_inputs(ports, trace, nodes)

    declared = [port.declare() for port in ports]
    front = Session(graph.part(graph.front, declared, ensemble.input[0]))
    if (precision := _PRECISION.get(column_type := front.native.get_outputs()[0].type)) is None:
        raise unsupported(ensemble, f"its input is a {column_type}")
    # A TreeEnsembleRegressor returns float32 whatever it adds in.
    sums = tally(votes, shape, np.float32 if ensemble.op_type == "TreeEnsembleRegressor" else precision)
    trees, overrides = build_trees(nodes, shape, sums, precision)
    probability = None if tail.cut is None else probability_chain(graph, trace)
    behind = {id(node): node for node in (*tail.deciding, *tail.renaming, *(probability.nodes if probability else ()))}
    outputs = filter(None, [tail.output, *ensemble.output, probability.output if probability else ""])
    whole = Session(graph.part([*graph.front, ensemble, *behind.values()], declared, *outputs))
    whole.native.get_outputs()  # a model that onnxruntime cannot load fails here, and not at the first row
    ignored = frozenset(j for j, raw in enumerate(inputs) if raw.kind == "ignored")
    runner = Runner(ports, ignored, nodes.member_columns, front, whole)
    # Thresholds already allow for a cast to float32, but not for an int32's range or a level cut to an integer.
    uncut = ports[0].dtype.kind == "f" or (ports[0].dtype == np.int64 and {raw.kind for raw in inputs} == {"integer"})
    bare = uncut and [port.name for port in ports] == list(ensemble.input) and not trace.computed
    names = column_names(ports)
    source = Source(
        description=f"ONNX {ensemble.op_type}",
        classes=() if tail.score else tail.rename(graph, votes.labels),
        inputs=inputs,
        trees=trees,
        decision=sums.decision,
        predict=runner.predict,
        names=names,
        overrides=overrides,
        transform=None if bare else runner.transform,
        feeds=None if bare else trace.feeds.tolist(),
        accepts_missing=column_type in ("tensor(float)", "tensor(double)"),
        quirks=Quirks(by_position=names is None),
        widen=partial(read_proto, model) if free_width else None,
    )
    if tail.score:
        return with_one_score(source, graph, tail, runner, link, probability)
    if sums.margin is None:
        source = replace(source, margins=own_margins(graph, options, runner, votes, precision))
    is_binary = len(votes.labels) == 2
    if not is_classifier or (is_binary and nodes.weight_class.any()):
        return source
    return with_probabilities(
        source, graph, classifier_link(graph, trace, options, nodes.weight, is_binary), runner, votes
    )


def _least_width(graph: Graph, nodes: Nodes) -> int:
    """As many columns as the trees read, and as the steps in front of them have numbers for."""
    widths = [1, 1 + int(nodes.column[nodes.mode != Mode.LEAF].max(initial=0))]
    for node in graph.front:
        if node.op_type not in ("Identity", "Cast", "Scaler", "Imputer", "Binarizer", "Constant"):
            raise unsupported(node, "in front of it, the input must have a declared number of columns")
        widths += [len(attribute.floats) for attribute in node.attribute]
    return max(widths)

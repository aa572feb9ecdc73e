"""The way from the trees to a score that the graph returns or compares.

A single score may pass through operators that keep or reverse its order. A classifier's probabilities may only be
passed on.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto

from anchorex_adapters.onnx.graph import Graph, attributes, operator, reading, unsupported
from anchorex_adapters.onnx.tracing import Trace
from anchorex_plugin.ir.errors import UnsupportedModelError
from anchorex_plugin.ir.links import Link, Step, exponential, over, plus, sigmoid, times

# onnxruntime's sigmoid is a rational approximation, and its classifier takes small probabilities off 1.
_SIGMOID = replace(sigmoid(np.float32), absolute=2e-6, limits=(-np.inf, np.inf))
_UNARY = {"Exp": (exponential(np.float32),), "Sigmoid": (_SIGMOID,), "Neg": (times(-1.0),)}
_RESHAPES = ("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze")


@dataclass(frozen=True)
class Chain:
    """The nodes from the ensemble's single score to the value `output`, and what they do to it."""

    output: str
    nodes: tuple[NodeProto, ...] = ()
    steps: tuple[Step, ...] = ()


def read_chain(graph: Graph, trace: Trace, output: str) -> Chain:
    name, chain = output, Chain(output)
    while (node := graph.producer[name]) is not graph.ensemble:
        varying = [i for i, operand in enumerate(node.input) if operand in graph.from_trees]
        if len(varying) != 1:
            raise unsupported(node, "it must take one score from the trees, and constants")
        with reading(node):
            constants = [trace.constant(node, i) for i, own in enumerate(node.input) if own and i != varying[0]]
            steps = _steps(node, constants, score_first=varying == [0])
        name, chain = node.input[varying[0]], Chain(output, (node, *chain.nodes), (*steps, *chain.steps))
    return chain


def probability_chain(graph: Graph, trace: Trace) -> Chain | None:
    """The graph's only output that is a rising sigmoid of its score, as ML.NET's `Probability` is."""
    chains = []
    for output in graph.from_trees.intersection(graph.outputs):
        try:
            chains.append(read_chain(graph, trace, output))
        except UnsupportedModelError:  # the label, or an output that plays no part
            continue
    sigmoids = [chain for chain in chains if chain.steps[-1:] == (_SIGMOID,) and Link(chain.steps).rising]
    return sigmoids[0] if len(sigmoids) == 1 else None


def classifier_link(
    graph: Graph, trace: Trace, options: dict[str, Any], weights: np.ndarray, binary: bool
) -> Link | None:
    """If a classifier's scores are probabilities and the graph returns them as they are: the link, for two classes."""
    passed_on = set(graph.ensemble.output[1:]) - {""}
    for node in graph.behind:
        if passed_on.intersection(node.input):
            if not (operator(node) in ("Identity", "ZipMap") or _is_float_cast(node) or _times_one(graph, trace, node)):
                return None
            passed_on.update(node.output)
    transform, signed = options.get("post_transform", b"NONE"), bool((weights < 0).any())
    if not passed_on.intersection(graph.outputs):
        return None
    if transform == (b"LOGISTIC" if binary else b"SOFTMAX") and (signed or not binary):
        return Link((_SIGMOID,), is_probability=True)
    return Link(is_probability=True) if transform == b"NONE" and not signed else None


def _times_one(graph: Graph, trace: Trace, node: NodeProto) -> bool:
    is_product = operator(node) == "Mul" and len(node.input) == 2 and node.input[1] in graph.initializers
    with reading(node):
        return is_product and trace.constant(node, 1).ravel().tolist() == [1]


def _is_float_cast(node: NodeProto) -> bool:
    return operator(node) == "Cast" and attributes(node).get("to") in (TensorProto.FLOAT, TensorProto.DOUBLE)


def _steps(node: NodeProto, constants: list[np.ndarray], score_first: bool) -> tuple[Step, ...]:
    kind = operator(node)
    if kind in _RESHAPES and score_first:
        return ()
    if _is_float_cast(node):
        return (Step(_to_float32),) if attributes(node)["to"] == TensorProto.FLOAT else ()
    if kind in _UNARY:
        return _UNARY[kind]
    if kind in ("Add", "Sub", "Mul", "Div") and constants[0].size == 1 and np.isfinite(number := constants[0].item()):
        if kind == "Sub":
            return (plus(-number, np.float32),) if score_first else (times(-1.0), plus(number, np.float32))
        if kind == "Add":
            return (plus(number, np.float32),)
        if number and (score_first or kind == "Mul"):
            return (times(number, np.float32) if kind == "Mul" else over(number, np.float32),)
    raise unsupported(node, "it changes the scores in a way that is not known to keep their order")


def _to_float32(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32).astype(np.float64)

"""A graph's wiring, checked and divided at its tree ensemble."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import AttributeProto, ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from anchorex_plugin.ir.errors import AnchorexError, ModelError, UnsupportedModelError, expect

MAX_FILE_BYTES = 2**31 - 1
"""Protobuf's own limit."""

_ENSEMBLES = ("TreeEnsembleClassifier", "TreeEnsembleRegressor", "TreeEnsemble")


def load(path: Path) -> ModelProto:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ModelError(f"{path} is larger than the 2 GiB that an ONNX file can hold.")
    try:
        return onnx.load_model_from_string(path.read_bytes())
    except DecodeError as error:
        raise ModelError(f"{path} is damaged or is not an ONNX file: {error}") from error


def describe(node: NodeProto) -> str:
    return f"{node.op_type} node {node.name or next(iter(node.output), '')!r}"


def unsupported(node: NodeProto, reason: str) -> UnsupportedModelError:
    return UnsupportedModelError(f"The {describe(node)} is not supported: {reason}.")


@contextmanager
def reading(node: NodeProto) -> Iterator[None]:
    """Blame a node for operands or attributes that break its operator's specification."""
    try:
        yield
    except AnchorexError:
        raise
    except (LookupError, TypeError, ValueError) as error:
        raise ModelError(f"The ONNX model is damaged: its {describe(node)} is malformed ({error!r}).") from error


def operator(node: NodeProto) -> str:
    """The name of a standard operator, or the qualified name of a custom one."""
    return node.op_type if node.domain in ("", "ai.onnx", "ai.onnx.ml") else f"{node.domain}.{node.op_type}"


def attributes(node: NodeProto) -> dict[str, Any]:
    """A node's attributes. Tensors and lists of numbers are arrays; strings stay bytes."""
    return {attribute.name: _value(attribute) for attribute in node.attribute}


def _value(attribute: AttributeProto) -> Any:
    match attribute.type:
        case AttributeProto.INTS:
            return np.array(attribute.ints, np.int64)
        case AttributeProto.FLOATS:
            return np.array(attribute.floats, np.float32)
        case AttributeProto.TENSOR:
            return numpy_helper.to_array(attribute.t)
    return helper.get_attribute_value(attribute)


class Graph:
    """The nodes in `front` do not depend on the `ensemble`, and those `behind` it do. Both are in running order."""

    def __init__(self, model: ModelProto) -> None:
        self.model, graph = model, model.graph
        expect(len(graph.node) > 0, "it has no nodes")
        # Protobuf hands over a name that is not UTF-8 as bytes.
        names = [name for node in graph.node for name in (node.op_type, node.domain, *node.input, *node.output)]
        names += [value.name for value in (*graph.input, *graph.output)]
        expect(all(isinstance(name, str) for name in names), "a name is not text")
        tensors = [*graph.initializer, *(attribute.t for node in graph.node for attribute in node.attribute)]
        if any(tensor.data_location == TensorProto.EXTERNAL for tensor in tensors):
            raise UnsupportedModelError("The ONNX model keeps tensors in other files. Save it as a single file.")
        self.initializers = {tensor.name: tensor for tensor in graph.initializer}
        self.inputs = [value for value in graph.input if value.name not in self.initializers]
        self.outputs = [value.name for value in graph.output]
        nodes = self._sorted(graph.node)
        self.producer = {name: node for node in nodes for name in node.output}
        self.ensemble = _only_ensemble(nodes)
        self.front: list[NodeProto] = []
        self.behind: list[NodeProto] = []
        self.from_trees = set(self.ensemble.output) - {""}
        for node in nodes:
            if self.from_trees.intersection(node.input):
                self.behind.append(node)
                self.from_trees.update(filter(None, node.output))
            elif node is not self.ensemble:
                self.front.append(node)

    def _sorted(self, nodes: Sequence[NodeProto]) -> list[NodeProto]:
        made = [(name, i) for i, node in enumerate(nodes) for name in node.output if name]
        given = [*(tensor.name for tensor in self.model.graph.initializer), *(value.name for value in self.inputs)]
        maker, known = dict(made), {*given, *dict(made)}
        expect(len(known) == len(made) + len(given), "two values share a name")
        wanted = [*self.outputs, *(name for node in nodes for name in node.input if name)]
        absent = [name for name in wanted if name not in known]
        expect(not absent, f"nothing produces {absent[:3]}")
        needs = {i: [maker[name] for name in node.input if name in maker] for i, node in enumerate(nodes)}
        try:
            return [nodes[i] for i in TopologicalSorter(needs).static_order()]
        except CycleError as error:
            raise ModelError("The ONNX model is damaged: its operators form a cycle.") from error

    def part(self, nodes: Sequence[NodeProto], inputs: Iterable[ValueInfoProto], *outputs: str) -> bytes:
        """A serialised model of some of the nodes, so that onnxruntime runs none that has not been checked."""
        model = ModelProto(ir_version=self.model.ir_version, opset_import=self.model.opset_import)
        used = {name for node in nodes for name in node.input}
        model.graph.name = "part"
        model.graph.node.extend(nodes)
        model.graph.input.extend(inputs)
        model.graph.initializer.extend(tensor for name, tensor in self.initializers.items() if name in used)
        model.graph.output.extend(ValueInfoProto(name=name) for name in dict.fromkeys(outputs))
        return model.SerializeToString()


def _only_ensemble(nodes: list[NodeProto]) -> NodeProto:
    ensembles = [node for node in nodes if operator(node).startswith("TreeEnsemble")]
    if not ensembles:
        found = ", ".join(sorted({node.op_type for node in nodes})[:10])
        raise UnsupportedModelError(f"The ONNX model has no tree ensemble node, only {found}.")
    if len(ensembles) > 1:
        raise unsupported(ensembles[1], "a graph may hold one ensemble; bagging and AdaBoost exports hold several")
    if ensembles[0].op_type not in _ENSEMBLES:
        raise unsupported(ensembles[0], "it is not a standard ensemble")
    expect(len(ensembles[0].input) == 1 and len(ensembles[0].output) > 0, "its ensemble lacks an input or an output")
    return ensembles[0]

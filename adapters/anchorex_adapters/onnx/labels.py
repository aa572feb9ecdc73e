"""The way from the trees to the graph's label.

A TreeEnsembleClassifier has a label of its own. A TreeEnsemble's scores must go to ArgMax or, if there is one score, to
Greater with a constant. From there on, operators may only reshape or rename the label. Outputs that hold scores, such
as a ZipMap's, play no part.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from onnx import NodeProto

from anchorex_adapters.onnx.graph import Graph, attributes, operator, reading, unsupported
from anchorex_adapters.onnx.runtime import Port, Session
from anchorex_adapters.onnx.tracing import Trace
from anchorex_plugin.ir.errors import InputError, UnsupportedModelError
from anchorex_plugin.ir.table import Level

_DECIDERS = ("ArgMax", "Greater")
_LABEL_OPERAND = {
    **dict.fromkeys(("Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "LabelEncoder"), 0),
    **dict.fromkeys(("Gather", "ArrayFeatureExtractor"), 1),
}


@dataclass(frozen=True)
class Tail:
    """The nodes between the ensemble and the label."""

    output: str
    renaming: list[NodeProto]
    deciding: list[NodeProto]
    """Empty for a TreeEnsembleClassifier."""
    cut: float | None = None
    """The number that Greater compares with."""
    last_wins: bool = False
    row_shape: tuple[int, ...] = ()
    """The shape of one row's label, before renaming."""

    def rename(self, graph: Graph, labels: np.ndarray) -> tuple[Level, ...]:
        """What the graph returns for each label of the trees."""
        if not self.renaming:
            return tuple(labels.tolist())
        first = self.renaming[0]
        port = Port(first.input[_LABEL_OPERAND[first.op_type]], labels.dtype, self.row_shape, range(1))
        operands = {name for node in self.renaming for name in node.input}
        constants = [node for node in graph.front if operands.intersection(node.output)]
        session = Session(graph.part(constants + self.renaming, [port.declare()], self.output))
        try:
            renamed = session.run({port.name: labels.reshape(-1, *self.row_shape)}).ravel().tolist()
        except InputError as error:
            raise unsupported(self.renaming[-1], f"it fails on the labels of the trees ({error})") from error
        if not len(set(renamed)) == len(renamed) == len(labels):
            raise unsupported(self.renaming[-1], "it does not give each class one label of its own")
        return tuple(renamed)


def read_tail(graph: Graph, trace: Trace) -> Tail:
    output = name = _label_output(graph)
    renaming: list[NodeProto] = []
    while operator(node := graph.producer[name]) in _LABEL_OPERAND:
        renaming.insert(0, node)
        name = _only_operand(graph, trace, node, _LABEL_OPERAND[node.op_type])
    if graph.ensemble.op_type == "TreeEnsembleClassifier":
        if name != graph.ensemble.output[0]:
            raise unsupported(node, "the graph's label must be the classifier's own, at most renamed")
        return Tail(output, renaming, [])

    if operator(decider := node) not in _DECIDERS:
        raise unsupported(node, f"the label must come from {' or '.join(_DECIDERS)}")
    deciding = [decider]
    while (node := graph.producer[_only_operand(graph, trace, node, 0)]) is not graph.ensemble:
        if operator(node) != "Identity":
            raise unsupported(node, "it changes the scores before they become a label")
        deciding.insert(0, node)
    with reading(decider):
        if decider.op_type == "Greater":
            return Tail(output, renaming, deciding, cut=float(trace.constant(decider, 1).item()), row_shape=(1,))
        options = attributes(decider)
        if options.get("axis", 0) not in (1, -1):
            raise unsupported(decider, "it mixes rows")
        last_wins, row_shape = bool(options.get("select_last_index")), (1,) if options.get("keepdims", 1) else ()
        return Tail(output, renaming, deciding, last_wins=last_wins, row_shape=row_shape)


def _label_output(graph: Graph) -> str:
    decided = set(graph.ensemble.output[:1]) if graph.ensemble.op_type == "TreeEnsembleClassifier" else set()
    for node in graph.behind:
        if node.op_type in _DECIDERS or decided.intersection(node.input):
            decided.update(node.output)
    outputs = [name for name in graph.outputs if name in decided]
    if not outputs:
        raise unsupported(graph.ensemble, "the graph returns its scores but no label")
    if len(outputs) > 1:
        raise UnsupportedModelError(f"The ONNX model has several outputs that could be its label: {outputs}.")
    return outputs[0]


def _only_operand(graph: Graph, trace: Trace, node: NodeProto, position: int) -> str:
    """The operand that comes from the trees. All others must be constants."""
    with reading(node):
        for i, name in enumerate(node.input):
            if i != position and name:
                trace.constant(node, i)
        return node.input[position]

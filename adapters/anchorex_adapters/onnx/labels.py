"""The way from the trees to the graph's label.

A TreeEnsembleClassifier has a label of its own. Other ensembles' scores go to ArgMax or, if there is one score, to a
comparison with a constant. From there on, operators may only reshape or rename the label. A graph without a label is
a regressor.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from onnx import NodeProto

from anchorex_adapters.onnx.graph import Graph, attributes, operator, reading, unsupported
from anchorex_adapters.onnx.runtime import Port, Session
from anchorex_adapters.onnx.scores import Chain, read_chain
from anchorex_adapters.onnx.tracing import Trace
from anchorex_plugin.ir.errors import InputError, UnsupportedModelError, expect
from anchorex_plugin.ir.floats import above
from anchorex_plugin.ir.table import Level

_DECIDERS = ("ArgMax", "Greater", "GreaterOrEqual", "Binarizer")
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
    score: Chain | None = None
    """The way to a single score: the one that is compared, or a regressor's output."""
    cut: float | None = None
    """What that score must reach for the second label."""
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
    output, is_label = _output(graph)
    if not is_label:
        chain = read_chain(graph, trace, output)
        return Tail(output, [], list(chain.nodes), chain)
    name = output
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
    if decider.op_type != "ArgMax":
        chain = read_chain(graph, trace, _only_operand(graph, trace, decider, 0))
        with reading(decider):
            is_binarizer = decider.op_type == "Binarizer"
            level = float(
                attributes(decider).get("threshold", 0) if is_binarizer else trace.constant(decider, 1).item()
            )
        expect(np.isfinite(level), "a base value or cut-off is not a finite number")
        cut = level if decider.op_type == "GreaterOrEqual" else float(above(level))
        return Tail(output, renaming, [*chain.nodes, decider], chain, cut, row_shape=(1,))
    deciding = [decider]
    while (node := graph.producer[_only_operand(graph, trace, node, 0)]) is not graph.ensemble:
        if operator(node) != "Identity":
            raise unsupported(node, "it changes the scores before they become a label")
        deciding.insert(0, node)
    with reading(decider):
        options = attributes(decider)
        if options.get("axis", 0) not in (1, -1):
            raise unsupported(decider, "it mixes rows")
        last_wins, row_shape = bool(options.get("select_last_index")), (1,) if options.get("keepdims", 1) else ()
        return Tail(output, renaming, deciding, last_wins=last_wins, row_shape=row_shape)


def _output(graph: Graph) -> tuple[str, bool]:
    """The output to explain, and whether it is a label."""
    decided = set(graph.ensemble.output[:1]) if graph.ensemble.op_type == "TreeEnsembleClassifier" else set()
    for node in graph.behind:
        if node.op_type in _DECIDERS or decided.intersection(node.input):
            decided.update(node.output)
    outputs = [name for name in graph.outputs if name in decided]
    if not decided:
        outputs = [name for name in graph.outputs if name in graph.from_trees]
    if not outputs:
        raise unsupported(graph.ensemble, "the graph returns its scores but no label")
    if len(outputs) > 1:
        kind = "label" if decided else "prediction"
        raise UnsupportedModelError(f"The ONNX model has several outputs that could be its {kind}: {outputs}.")
    return outputs[0], bool(decided)


def _only_operand(graph: Graph, trace: Trace, node: NodeProto, position: int) -> str:
    """The operand that comes from the trees. All others must be constants."""
    with reading(node):
        for i, name in enumerate(node.input):
            if i != position and name:
                trace.constant(node, i)
        return node.input[position]

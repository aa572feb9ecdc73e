"""Following each raw column through the operators in front of the trees.

`_MOVES` select and arrange columns. `_MONOTONE` and `_ARBITRARY` operators compute each value from one raw column and
constants. A category may pass through either kind, a number only through monotone steps. An encoder makes a category
of the column that it reads, unless arithmetic came first.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from anchorex_adapters.onnx.graph import Graph, attributes, operator, reading, unsupported
from anchorex_adapters.onnx.runtime import MAX_COLUMNS, Port
from anchorex_plugin.ir.errors import expect
from anchorex_plugin.ir.table import Level

_MOVES = {"Identity", "Concat", "Gather", "ArrayFeatureExtractor", "Slice", "Reshape", "Flatten"}
_MONOTONE = {"Cast", "Imputer", "Scaler", "Binarizer", "Clip", "Add", "Sub", "Mul", "Div"}
_ENCODERS = {"OneHotEncoder", "LabelEncoder"}
_ARBITRARY = {"Where", "Equal", "IsNaN", "Not", "And", "Or", *_ENCODERS}
_EXACT_CASTS = {(kind, kind) for kind in (TensorProto.INT64, TensorProto.INT32, TensorProto.BOOL, TensorProto.STRING)}
_EXACT_CASTS |= {(TensorProto.INT32, TensorProto.INT64), (TensorProto.BOOL, TensorProto.INT64)}
_KEEP_LEVELS = {"Cast", "Imputer", "Where"}


class Trace:
    """What is known of the raw columns once the front of a graph has run.

    A tensor that depends on the rows is held as *tags*, in the shape that it has for a single row: twice the raw
    column behind each entry, plus one if the entry is no longer in that column's own units.
    """

    def __init__(self, graph: Graph, ports: Sequence[Port]) -> None:
        self.levels: dict[int, dict[Level, None]] = defaultdict(dict)
        """The values that encoders look for, in order."""
        self.not_monotone: dict[int, NodeProto] = {}
        self.computed: set[int] = set()
        """The raw columns that an operator reads, and so may reject."""
        self._tags = {port.name: 2 * np.array(port.columns).reshape(1, *port.shape) for port in ports}
        self._types = {port.name: helper.np_dtype_to_tensor_dtype(port.dtype) for port in ports}
        """The element types that are known: those of inputs, and of what is only moved or cast."""
        self._constants: dict[str, np.ndarray] = {}
        self._initializers = graph.initializers
        for node in graph.front:
            with reading(node):
                self._follow(node)
        tags = self._tags.get(graph.ensemble.input[0], np.empty(0, int))
        if tags.ndim != 2:
            raise unsupported(graph.ensemble, "its input is not a matrix of rows")
        self.feeds: np.ndarray = tags[0] // 2
        self.in_raw_units: np.ndarray = tags[0] % 2 == 0

    def constant(self, node: NodeProto, position: int) -> np.ndarray:
        """An operand that must not depend on the rows. One that operators compute is all NaN."""
        name = node.input[position]
        if name in self._initializers:
            return numpy_helper.to_array(self._initializers[name])
        if name not in self._constants:
            raise unsupported(node, f"its operand {name!r} is not a constant")
        return self._constants[name]

    def _follow(self, node: NodeProto) -> None:
        kind, options = operator(node), attributes(node)
        if kind not in {"Constant", "FeatureVectorizer", *_MOVES, *_MONOTONE, *_ARBITRARY}:
            raise unsupported(node, "it is not known to treat each column on its own and keep the order of numbers")
        (output,) = node.output
        if kind == "Constant":
            (value,) = options.values()
            self._constants[output] = np.asarray(value)
        elif any(name in self._tags for name in node.input):
            before = self._types.get(node.input[0], TensorProto.UNDEFINED)
            if kind == "FeatureVectorizer":
                self._tags[output] = self._vectorize(node, options)
            elif kind in _MOVES or (kind == "Cast" and (before, options["to"]) in _EXACT_CASTS):
                self._tags[output] = self._move(node, options)
            else:
                self._tags[output] = self._compute(node, options)
            if kind == "Cast" or kind in _MOVES:
                self._types[output] = options.get("to", before)
        elif kind in ("Identity", "Cast", "LabelEncoder"):
            value = self.constant(node, 0)
            self._constants[output] = value if kind == "Identity" else np.full(value.shape, np.nan)
        else:
            raise unsupported(node, "it computes on constants alone")

    def _move(self, node: NodeProto, options: dict[str, Any]) -> np.ndarray:
        if any(name not in self._tags for name in node.input[: None if node.op_type == "Concat" else 1]):
            raise unsupported(node, "it selects from a constant or joins one to the rows")
        tags = self._tags[node.input[0]]

        def across(axis: int) -> int:
            if range(tags.ndim)[axis] == 0:
                raise unsupported(node, "it mixes rows")
            return axis

        match node.op_type:
            case "Concat":
                parts = [self._tags[name] for name in node.input]
                _expect_narrow(node, sum(part.size for part in parts))
                return np.concatenate(parts, across(options["axis"]))
            case "Gather" | "ArrayFeatureExtractor":
                indices, gather = self.constant(node, 1), node.op_type == "Gather"
                axis = across(options.get("axis", 0) if gather else -1)
                expect(gather or (indices >= 0).all(), "a column index is negative")
                _expect_narrow(node, tags.size // max(1, tags.shape[axis]) * indices.size)
                return tags.take(indices if gather else indices.ravel(), axis)
            case "Slice":
                bounds = [self.constant(node, i).tolist() for i in range(1, len(node.input))]
                if len(bounds) != 3 or len(bounds[2]) != 1:
                    raise unsupported(node, "only a start, an end and one axis are read")
                (start,), (end,), (axis,) = bounds
                return tags.take(np.arange(tags.shape[across(axis)])[start:end], axis)
            case "Reshape":
                first, *rest = self.constant(node, 1).tolist()
                if first not in (-1, 0) or (first == -1 and prod(rest) != tags.size):
                    raise unsupported(node, "it mixes rows")
                return tags.reshape(1, *rest)
            case "Flatten":
                if options.get("axis", 1) != 1:
                    raise unsupported(node, "only axis 1 keeps rows apart")
                return tags.reshape(1, -1)
        return tags

    def _vectorize(self, node: NodeProto, options: dict[str, Any]) -> np.ndarray:
        """It joins its operands as float32, and would pad or cut one of another width than it states."""
        parts = [self._tags[name].reshape(1, -1) for name in node.input if name in self._tags]
        if [part.size for part in parts] != list(options["inputdimensions"]) or len(parts) < len(node.input):
            raise unsupported(node, "it must join whole inputs, and no constants")
        _expect_narrow(node, sum(part.size for part in parts))
        tags = np.concatenate(parts, axis=1)
        self.computed.update((tags[0] // 2).tolist())
        return tags

    def _compute(self, node: NodeProto, options: dict[str, Any]) -> np.ndarray:
        varying = [self._tags[name] for name in node.input if name in self._tags]
        constants = [self.constant(node, i) for i, name in enumerate(node.input) if name and name not in self._tags]
        shape = np.broadcast_shapes(*(operand.shape for operand in varying + constants))
        _expect_narrow(node, prod(shape))
        if shape[0] != 1 or any(operand.ndim != len(shape) for operand in varying):
            raise unsupported(node, "it mixes rows")
        tags = np.broadcast_to(varying[-1], shape)
        if any((operand // 2 != tags // 2).any() for operand in varying):
            raise unsupported(node, "it combines different columns")
        raws = np.unique(tags // 2).tolist()
        self.computed.update(raws)
        if node.op_type not in _MONOTONE or len(varying) > 1 or not self._is_monotone(node, options, constants):
            self.not_monotone = dict.fromkeys(raws, node) | self.not_monotone
        if node.op_type in _ENCODERS:
            keys = _keys(options)
            _expect_narrow(node, tags.size * len(keys))
            for raw in np.unique(tags[tags % 2 == 0] // 2).tolist():
                self.levels[raw].update(dict.fromkeys(keys))
            if node.op_type == "OneHotEncoder":
                tags = np.repeat(tags[..., None], len(keys), axis=-1)
        return tags if node.op_type in _KEEP_LEVELS else tags | 1

    def _is_monotone(self, node: NodeProto, options: dict[str, Any], constants: list[np.ndarray]) -> bool:
        """Integers wrap around, and a NaN that arithmetic makes of a number could be imputed unseen."""
        rows_first = node.input[0] in self._tags
        match node.op_type:
            case "Cast":
                return options["to"] in (TensorProto.FLOAT, TensorProto.DOUBLE)
            case "Imputer":
                return "imputed_value_floats" in options and np.isnan(options.get("replaced_value_float", 0))
            case "Scaler":
                return _finite(options["offset"]) and _finite(options["scale"]) and options["scale"].all()
            case "Add" | "Sub":
                return _finite(constants[0])
            case "Mul" | "Div":
                return _finite(constants[0]) and bool(constants[0].all()) and (rows_first or node.op_type == "Mul")
        return rows_first and not any(np.isnan(bound).any() for bound in constants)


def _finite(values: np.ndarray) -> bool:
    return bool(values.dtype.kind == "f" and np.isfinite(values).all())


def _keys(options: dict[str, Any]) -> list[Level]:
    names = ("cats_strings", "cats_int64s", "keys_strings", "keys_int64s", "keys_floats", "keys_tensor")
    (keys,) = (options[name] for name in names if name in options)
    return keys.tolist() if isinstance(keys, np.ndarray) else [key.decode() for key in keys]


def _expect_narrow(node: NodeProto, width: int) -> None:
    if width > MAX_COLUMNS:
        raise unsupported(node, f"it makes {width:,} columns, and the limit is {MAX_COLUMNS:,}")

"""The raw columns of a graph: their names, kinds and levels."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from anchorex_adapters.onnx.graph import unsupported
from anchorex_adapters.onnx.nodes import Mode, Nodes
from anchorex_adapters.onnx.runtime import Port
from anchorex_adapters.onnx.tracing import Trace
from anchorex_plugin.ir.errors import UnsupportedModelError, expect
from anchorex_plugin.ir.source import Input
from anchorex_plugin.ir.table import Level

_NUMBERS = {"f": Input("real"), "i": Input("integer"), "b": Input("bool")}


def column_names(ports: Sequence[Port]) -> tuple[str, ...] | None:
    """Inputs of one column each are named. Otherwise columns go by position, one input after another."""
    named = len(ports) > 1 and all(len(port.columns) == 1 for port in ports)
    return tuple(port.name for port in ports) if named else None


def read_inputs(ports: Sequence[Port], trace: Trace, nodes: Nodes) -> tuple[Input, ...]:
    """A column is a category if an encoder or a membership test reads it, or if the trees only test it for equality."""
    codes, used = _tested_codes(trace, nodes), trace.computed.union(trace.feeds.tolist())
    inputs = []
    for port in ports:
        for j in port.columns:
            if j not in used:
                inputs.append(Input("ignored"))
            elif levels := trace.levels.get(j) or codes.get(j):
                inputs.append(Input("category", _plain_levels(levels)))
            elif j in trace.not_monotone:
                raise unsupported(trace.not_monotone[j], f"it does not keep the order of the numbers in {port.name!r}")
            elif port.dtype == object:
                raise UnsupportedModelError(f"The text in {port.name!r} must go through an encoder.")
            else:
                inputs.append(_NUMBERS[port.dtype.kind])
    if any(inputs[j].kind != "category" for j in trace.feeds[nodes.member_columns]):
        raise UnsupportedModelError("A BRANCH_MEMBER node tests the result of arithmetic, which may be a fraction.")
    return tuple(inputs)


def _tested_codes(trace: Trace, nodes: Nodes) -> dict[int, list[Level]]:
    fork = nodes.mode != Mode.LEAF
    column, value = nodes.column[fork], nodes.value[fork]
    expect(((column >= 0) & (column < len(trace.feeds))).all(), "a feature index is out of range")
    raw = trace.feeds[column]
    matching = np.isin(nodes.mode[fork], (Mode.EQ, Mode.NEQ)) & trace.in_raw_units[column]
    coded = matching & (~np.isin(raw, raw[~matching]) | np.isin(column, nodes.member_columns))
    codes = defaultdict(list)
    for j, code in sorted(set(zip(raw[coded].tolist(), value[coded].tolist(), strict=True))):
        codes[j].append(code)
    return codes


def _plain_levels(keys: Iterable[Level]) -> tuple[Level, ...]:
    levels = [int(key) if isinstance(key, float) and key.is_integer() else key for key in keys]
    # "nan" is how a missing value arrives. None as a level keeps pandas' NA apart from NaN too.
    present = [level for level in levels if level == level and level != "nan"] or ["nan" if "nan" in levels else 0]
    return (*present, None) if "<NA>" in levels else tuple(present)

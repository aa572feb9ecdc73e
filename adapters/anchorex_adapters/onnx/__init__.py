"""ONNX models, with onnxruntime's output on the CPU as the truth.

The graph holds one tree ensemble: a classifier, or a regressor whose score it returns or makes a label of. `tracing`
lists what may stand in front of the trees, `labels` and `scores` what may stand behind them, and `runtime` how rows
are fed.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

from anchorex_plugin.ir.source import Source


def read(model: Any) -> Source:
    """Read a `ModelProto`."""
    from anchorex_adapters.onnx.reader import read_proto

    return read_proto(model)


def read_file(path: Path) -> Source | None:
    """Read a `.onnx` file. External data is never loaded."""
    if path.suffix.lower() != ".onnx":
        return None
    from anchorex_adapters.onnx.graph import load

    return read(load(path))

"""Finding the adapter for a model, through entry points and without importing the others."""

from __future__ import annotations

import os
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

from anchorex_plugin.ir.errors import MissingFileError, UnsupportedModelError
from anchorex_plugin.ir.source import Source


@cache
def _adapters() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group="anchorex.adapters")}


def read_source(model: Any) -> Source:
    """Hand a model to the adapter named after the package that defines its class, or a file to the one that knows it.

    An adapter is a module with `read(model) -> Source` and, if it takes files, `read_file(path) -> Source | None`.
    """
    if isinstance(source := getattr(model, "source", model), Source):
        return source
    if isinstance(model, str | os.PathLike):
        return _read_file(Path(model))
    for ancestor in type(model).__mro__:
        if adapter := _adapters().get(ancestor.__module__.partition(".")[0]):
            return adapter.load().read(model)
    raise UnsupportedModelError(
        f"{type(model).__name__} is not supported: there are adapters for {', '.join(sorted(_adapters()))}."
    )


def _read_file(path: Path) -> Source:
    if not path.is_file():
        raise MissingFileError(f"There is no model file at {path}.")
    for adapter in _adapters().values():
        read_file = getattr(adapter.load(), "read_file", None)
        if read_file and (source := read_file(path)):
            return source
    raise UnsupportedModelError(
        f"{path} is not an ONNX, XGBoost (.json, .ubj), LightGBM or CatBoost (.cbm, .json) model file. "
        "Pickles are never opened."
    )

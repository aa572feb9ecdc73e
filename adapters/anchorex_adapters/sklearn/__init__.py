"""The scikit-learn adapter. Importing it is cheap: scikit-learn itself loads with the first model."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from anchorex_plugin.ir.source import Source


def read(model: Any) -> Source:
    """Read a fitted classifier, pipeline or wrapper."""
    from anchorex_adapters.sklearn.dispatch import read_estimator

    source = read_estimator(model)
    by_position = source.quirks.by_position or source.names is None
    return replace(source, quirks=replace(source.quirks, by_position=by_position))

"""The scikit-learn adapter. Importing it is cheap: scikit-learn itself loads with the first model."""

from __future__ import annotations

from typing import Any

from anchorex_plugin.ir.source import Source


def read(model: Any) -> Source:
    """Read a fitted classifier, pipeline or wrapper."""
    from anchorex_adapters.sklearn.dispatch import read_estimator

    return read_estimator(model)

"""The scikit-learn adapter. Importing it is cheap: scikit-learn itself loads with the first model."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from math import inf
from typing import Any, Literal

from anchorex_plugin.ir.source import Source


def read(model: Any) -> Source:
    """Read a fitted estimator, pipeline or wrapper."""
    from anchorex_adapters.sklearn.dispatch import read_estimator

    source = read_estimator(model)
    by_position = source.quirks.by_position or source.names is None
    return replace(source, quirks=replace(source.quirks, by_position=by_position))


def declare_step(
    step: type | Callable[..., Any],
    kind: Literal["monotone", "encoder"],
    *,
    low: float = -inf,
    high: float = inf,
    levels: Callable[[Any], Iterable[Iterable[Hashable]]] | None = None,
) -> None:
    """Vouch for a transformer's class, or for a FunctionTransformer's function. Proofs rest on your word.

    The step must give one column for each that it takes, in order, and from that value alone.
    A "monotone" one keeps or reverses the order of numbers from `low` to `high`, to within a few floats of its result.
    An "encoder" may give anything for a level. `levels(fitted_step)` lists the levels that it knows, per column.
    """
    from anchorex_adapters.sklearn.steps import declare

    declare(step, kind, low, high, levels)

"""Noticing that the user's model was fitted again after the explainer read it."""

from __future__ import annotations

from collections.abc import Callable
from operator import is_
from typing import Any

from anchorex_plugin.ir.builder import Builder
from anchorex_plugin.ir.errors import ModelError
from anchorex_plugin.ir.registry import read_source
from anchorex_plugin.ir.source import Source


class RefitGuard:
    """Fitting replaces an estimator's attributes, which takes microseconds to see. Only then is it read again."""

    def __init__(self, model: Any, builder: Builder, decide: Callable[[Source], Source]) -> None:
        """`decide` makes the builder's source from the adapter's."""
        self._model, self._identity = model if hasattr(model, "fit") else None, _identity(builder)
        self._parts, self._decide = _parts(self._model), decide
        self._take_stamp = builder.source.stamp or tuple
        self._stamp = self._take_stamp()

    def __getstate__(self) -> dict[str, Any]:
        """Some parts are native handles, which do not pickle. A copy reads its estimator again on first use."""
        return vars(self) | {"_parts": _parts(None), "_stamp": self._take_stamp() == self._stamp}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy of a model may have another stamp, so the state says only whether the old one still held."""
        vars(self).update(state)
        self._stamp = self._take_stamp() if state["_stamp"] else object()

    def expect_unchanged(self) -> None:
        parts, changed = _parts(self._model), self._take_stamp() != self._stamp
        if not changed and not (len(parts) == len(self._parts) and all(map(is_, parts, self._parts))):
            changed = _identity(Builder(self._decide(read_source(self._model)))) != self._identity
        if changed:
            raise ModelError("The model has been fitted or changed since this explainer was made. Make a new one.")
        self._parts = parts


def _identity(builder: Builder) -> tuple[Any, ...]:
    decision = builder.source.decision
    return builder.fingerprint, decision.repeatable, decision.cuts


def _parts(value: Any) -> list[Any]:
    """Everything that an estimator holds, through the estimators inside it. An ensemble's last member will do."""
    if isinstance(value, list | tuple):
        members = value if len(value) <= 3 or isinstance(value[0], tuple) else value[-1:]
        return [part for member in members for part in _parts(member)]
    if hasattr(value, "fit") and not isinstance(value, type):
        return [part for attribute in vars(value).values() for part in _parts(attribute)]
    return [value]

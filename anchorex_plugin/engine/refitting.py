"""Noticing that the user's model was fitted again after the explainer read it."""

from __future__ import annotations

from typing import Any

from anchorex_plugin.ir.builder import Builder
from anchorex_plugin.ir.errors import ModelError
from anchorex_plugin.ir.registry import read_source


class RefitGuard:
    """Fitting replaces an estimator's attributes, which takes microseconds to see. Only then is it read again."""

    def __init__(self, model: Any, builder: Builder) -> None:
        self._model, self._identity = model if hasattr(model, "fit") else None, _identity(builder)
        self._parts = _parts(self._model)

    def expect_unchanged(self) -> None:
        parts = _parts(self._model)
        if len(parts) == len(self._parts) and all(map(_is_same, parts, self._parts)):
            return
        if _identity(Builder(read_source(self._model))) != self._identity:
            raise ModelError("The model has been fitted or changed since this explainer was made. Make a new one.")
        self._parts = parts


def _identity(builder: Builder) -> tuple[str, bool]:
    return builder.fingerprint, builder.source.decision.repeatable


def _is_same(new: Any, old: Any) -> bool:
    """Pickling keeps shared objects shared, but not numbers."""
    return new is old or (type(new) is type(old) and isinstance(new, int | float) and repr(new) == repr(old))


def _parts(value: Any) -> list[Any]:
    """Everything that an estimator holds, through the estimators inside it. An ensemble's last member will do."""
    if isinstance(value, list | tuple):
        members = value if len(value) <= 3 or isinstance(value[0], tuple) else value[-1:]
        return [part for member in members for part in _parts(member)]
    if hasattr(value, "fit") and not isinstance(value, type):
        return [part for attribute in vars(value).values() for part in _parts(attribute)]
    return [value]

"""Proven if-then explanations of tree models, anchored in rows that you trust."""

from importlib import import_module
from typing import Any

# Imported on first use, so that importing the package and `anchorex --help` stay quick.
_HOMES = {
    "AnchoredExplainer": "explainer",
    "AnchoredExplanation": "results.explanation",
    "AnchorexError": "ir.errors",
    "BooleanClassifier": "boolean",
    "Comparison": "comparison",
    "InputError": "ir.errors",
    "ModelError": "ir.errors",
    "Reason": "results.reason",
    "ReasonExplainer": "reason_explainer",
    "Reasons": "results.reasons",
    "Rule": "results.rule",
    "Theory": "theory.constraints",
    "TheoryError": "ir.errors",
    "UnsupportedModelError": "ir.errors",
    "feature": "theory.constraints",
    "read_model": "ir.builder",
}
__all__ = [*_HOMES, "plots"]


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module(f"{__name__}.plots")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

"""What each of XGBoost's objectives makes of the sum of the leaves."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from anchorex_plugin.ir.errors import UnsupportedModelError
from anchorex_plugin.ir.links import Link, exponential, sigmoid
from anchorex_plugin.ir.source import Decision, Tree

_EPSILON = float(np.finfo(np.float32).eps)
_LOGISTIC = ("binary:logistic", "reg:logistic")
_EXPONENTIAL = ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft")
_PLAIN = ("squarederror", "squaredlogerror", "pseudohubererror", "absoluteerror", "quantileerror", "expectileerror")
_REGRESSORS = (*(f"reg:{loss}" for loss in _PLAIN), *_EXPONENTIAL, *_LOGISTIC, "binary:logitraw")
# Per objective, the margin that class 1 must exceed and how near to a tie rounded probabilities can be equal.
_CLASSIFIERS = {
    **dict.fromkeys(_LOGISTIC, (0.0, 2 * _EPSILON)),
    "binary:logitraw": (0.5, 0.0),
    "binary:hinge": (0.0, 0.0),
    "multi:softprob": (0.0, 4 * _EPSILON),
    "multi:softmax": (0.0, 0.0),
}


def gives_classes(learner: dict[str, Any]) -> bool:
    """Whether a bare booster is a classifier."""
    return learner["objective"]["name"].startswith(("binary:", "multi:"))


def expect_objective(objective: str, is_regressor: bool) -> None:
    if objective not in (supported := _REGRESSORS if is_regressor else _CLASSIFIERS):
        raise UnsupportedModelError(
            f"XGBoost's objective {objective} is not supported in a {'regressor' if is_regressor else 'classifier'}. "
            f"These are: {', '.join(supported)}."
        )


def read_link(objective: str, is_regressor: bool) -> Link | None:
    if objective in _LOGISTIC:
        return Link((sigmoid(np.float32),), is_probability=not is_regressor)
    return Link((exponential(np.float32),) * (objective in _EXPONENTIAL)) if is_regressor else None


def decide(
    learner: dict[str, Any], n_outputs: int, is_regressor: bool, trees: list[Tree], dart_weights: list[float]
) -> Decision:
    objective = learner["objective"]["name"]
    cutoff, blur = (0.0, 0.0) if is_regressor else _CLASSIFIERS[objective]
    base = np.broadcast_to(np.array(json.loads(learner["learner_model_param"]["base_score"]), np.float32), n_outputs)
    if objective in _LOGISTIC:
        base = -np.log(1 / np.clip(base, np.float32(1e-6), 1 - np.float32(1e-6)) - 1, dtype=np.float64)
    elif objective in _EXPONENTIAL:
        with np.errstate(all="ignore"):
            base = np.log(base, dtype=np.float64)
    if dart_weights:
        # In-place prediction adds the base to each leaf, takes it off and multiplies; a DMatrix only multiplies.
        leaves = sum(np.abs(tree.scores[tree.left == -1]).max(initial=0) for tree in trees)
        blur += float(_EPSILON * (np.abs(base).max() * np.abs(dart_weights).sum() + 3 * leaves))
    is_binary = n_outputs == 1 and not is_regressor
    return Decision([cutoff] * is_binary + base.tolist(), np.float32, blur=blur, repeatable=not dart_weights)

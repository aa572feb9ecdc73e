"""`CalibratedClassifierCV` with one member: a longer link behind the same trees."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn import calibration

from anchorex_adapters.sklearn.estimators import expect_fitted
from anchorex_plugin.ir.bands import cut, margin_only
from anchorex_plugin.ir.errors import UnsupportedModelError
from anchorex_plugin.ir.floats import above
from anchorex_plugin.ir.links import Link, Precision, Step, plus, sigmoid, times
from anchorex_plugin.ir.source import Source

# From 1.10, scikit-learn prefers probabilities to margins, and hands its parametric curves their logits.
_TAKES_LOGITS = hasattr(calibration, "_ensure_logits")


def calibrated_estimator(wrapper: Any) -> Any:
    expect_fitted(wrapper)
    if (count := len(wrapper.calibrated_classifiers_)) > 1:
        raise UnsupportedModelError(
            f"This CalibratedClassifierCV averages {count} calibrated models, which is no sum of leaves. Fit it with "
            "ensemble=False, or around a FrozenEstimator."
        )
    return wrapper.calibrated_classifiers_[0].estimator


def calibration_reads_margin(wrapper: Any) -> bool:
    inner = calibrated_estimator(wrapper)
    return hasattr(inner, "decision_function") and not (_TAKES_LOGITS and hasattr(inner, "predict_proba"))


def calibrate(source: Source, wrapper: Any) -> Source:
    """Give the source of the wrapped estimator the wrapper's probability and label."""
    member, precision = wrapper.calibrated_classifiers_[0], source.decision.precision
    classes = tuple(wrapper.classes_.tolist())
    # For a temperature, scikit-learn numbers text labels before it fits the model.
    if member.method == "temperature" and source.classes == tuple(range(len(classes))):
        source = replace(source, classes=classes)
    if source.classes != classes or len(classes) < 2:
        raise UnsupportedModelError("The calibrated model does not have the classes of its CalibratedClassifierCV.")
    if len(source.classes) > 2:
        return _calibrate_several(source, member)
    on_margin, curve = calibration_reads_margin(wrapper), member.calibrators[0]
    source = margin_only(source)
    link = Link(is_probability=True) if on_margin else source.link
    assert link is not None
    if member.method == "isotonic":
        link = link.then(_Isotonic(curve.predict, knots=curve.X_thresholds_))
    elif member.method == "sigmoid":
        link = link.then(_logit(precision)) if _TAKES_LOGITS and not on_margin else link
        link = link.then(times(-float(curve.a_), precision), plus(-float(curve.b_), precision), sigmoid(precision))
    elif member.method == "temperature":
        # A softmax scales each class's logit, and only then takes their difference.
        beta, error = float(curve.beta_), 8 * float(np.finfo(precision).eps)
        scaling = replace(times(beta), relative=error, absolute=error * beta)
        link = link.then(times(2.0) if on_margin else _logit(precision), scaling, sigmoid(precision))
    else:
        raise UnsupportedModelError(f"Calibration with method={member.method!r} is not supported.")
    # Where the curve falls, the second class has the low margins; `margin_only` turns them round.
    source = margin_only(replace(source, link=link))
    assert source.link is not None
    return cut(source, source.link, [float(above(0.5))])


def _calibrate_several(source: Source, member: Any) -> Source:
    """A temperature keeps the order of the classes, except where rounding makes two probabilities equal."""
    decision = source.decision
    if member.method == "temperature" and source.margins is not None:
        # An average is a sum over the number of trees. No float32 model is one.
        scale = len(source.trees) if decision.precision is np.float64 else 1
        rounding = decision.blur + scale * float(np.finfo(decision.precision).eps)
        if (blur := 64 * (1 + 1 / float(member.calibrators[0].beta_)) * rounding) < 0.1:
            return replace(source, decision=replace(decision, blur=blur))
    raise UnsupportedModelError(
        f"This calibration of {len(source.classes)} classes is not supported: its label does not follow from the sums "
        'of the leaves. With more than two classes, an ensemble with method="temperature" is.'
    )


def _logit(precision: Precision) -> Step:
    eps = float(np.finfo(precision).eps)
    function = partial(_padded_logit, eps, 0.0) if _TAKES_LOGITS else partial(_padded_logit, 0.0, 1e-12)
    return Step(function, relative=8 * eps, absolute=8 * eps)


def _padded_logit(margin: float, padding: float, probabilities: np.ndarray) -> np.ndarray:
    clipped = np.clip(probabilities, margin, 1 - margin)
    return np.log(clipped + padding) - np.log(1 - clipped + padding)


@dataclass(frozen=True, eq=False)
class _Isotonic(Step):
    """The library's own curve. In float64 rounding can make it fall only at a knot, so a plateau is exact.

    In float32, scipy blends the two ends of a segment, and even a plateau wobbles by a few units in the last place.
    """

    knots: np.ndarray = field(default_factory=lambda: np.zeros(1))

    def bounds(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        knots = self.knots
        edges = np.sort(np.concatenate([np.nextafter(knots, -np.inf), knots, np.nextafter(knots, np.inf)]))
        ends = np.clip(np.array([low, high]), knots[0], knots[-1]).astype(knots.dtype)
        values = self.function(np.concatenate([edges, ends.ravel()])).astype(np.float64)
        at_edges, at_ends = values[: len(edges)], values[len(edges) :].reshape(ends.shape)
        least_after = np.minimum.accumulate(at_edges[::-1])[::-1][edges.searchsorted(ends[0])]
        most_before = np.maximum.accumulate(at_edges)[edges.searchsorted(ends[1], "right") - 1]
        wobble = 0.0 if knots.dtype == np.float64 else 8 * float(np.finfo(knots.dtype).eps)
        return np.minimum(at_ends[0], least_after) * (1 - wobble), np.maximum(at_ends[1], most_before) * (1 + wobble)

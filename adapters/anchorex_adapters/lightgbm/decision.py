"""What LightGBM makes of its margins, and how near to a tie its rounded probabilities can disagree with them."""

from __future__ import annotations

from functools import partial

import numpy as np

from anchorex_adapters.lightgbm.text import Document
from anchorex_plugin.ir.errors import UnsupportedModelError
from anchorex_plugin.ir.links import Link, exponential, over, rounded, sigmoid, times
from anchorex_plugin.ir.source import Decision, Tree

_RESOLUTION = 4 * float(np.finfo(np.float64).eps)
"""Two probabilities whose true ratio exceeds 1 by this much stay in order through `exp`, a sum and a division."""
_LARGEST_EXPONENT = 700


def gives_classes(document: Document) -> bool:
    """Whether a bare booster is a classifier."""
    return document.objective in ("binary", "cross_entropy", "multiclass", "multiclassova")


def read_link(document: Document, is_regressor: bool) -> Link | None:
    if document.n_outputs > 1:
        return None
    link = Link((over(_divisor(document)),), is_probability=not is_regressor)
    if document.objective in ("binary", "cross_entropy"):
        return link.then(times(document.sigmoid), sigmoid(np.float64))
    if document.objective in ("poisson", "gamma", "tweedie"):
        return link.then(exponential(np.float64))
    if document.objective == "cross_entropy_lambda":
        return link.then(rounded(partial(np.logaddexp, 0), np.float64, 0.0))
    return link.then(rounded(_signed_square, np.float64)) if document.header["objective"].endswith(" sqrt") else link


def _signed_square(margins: np.ndarray) -> np.ndarray:
    return margins * np.abs(margins)


def _divisor(document: Document) -> int:
    return max(1, len(document.trees) // document.n_outputs) if "average_output" in document.header else 1


def decide(document: Document, trees: list[Tree]) -> Decision:
    """The decision of a classifier."""
    slope = document.sigmoid / _divisor(document)
    gap = _one_versus_all_gap(document, trees, slope) if document.objective == "multiclassova" else _RESOLUTION
    return Decision([0.0] * max(2, document.n_outputs), blur=gap / slope)


def _one_versus_all_gap(document: Document, trees: list[Tree], slope: float) -> float:
    """Each class has its own sigmoid, and those flatten out: the higher two margins can be, the further apart they tie.

    With `d = a - b > 0`, their ratio exceeds 1 by `expm1(d) / (1 + exp(a))`, which is over `-expm1(-d) / (1 + exp(b))`.
    """
    ends = np.zeros((document.n_outputs, 2))
    for tree in trees:
        leaves = tree.scores[tree.left == -1]
        ends[tree.target] += slope * leaves.min(), slope * leaves.max()
    if ends[:, 0].max() < -_LARGEST_EXPONENT:
        raise UnsupportedModelError("This multiclassova model's margins can be so low that every probability is 0.")
    runner_up, highest = np.sort(ends[:, 1])[-2:]
    gap = np.logaddexp(0, np.log(_RESOLUTION) + np.logaddexp(0, highest))
    flatness = np.log(_RESOLUTION) + np.logaddexp(0, runner_up)
    return float(min(gap, -np.log1p(-np.exp(flatness))) if flatness < 0 else gap)

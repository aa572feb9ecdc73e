"""How near to a tie LightGBM's rounded probabilities can disagree with its margins."""

from __future__ import annotations

import numpy as np

from anchorex_adapters.lightgbm.text import Document
from anchorex_plugin.ir.errors import UnsupportedModelError
from anchorex_plugin.ir.source import Decision, Tree

_RESOLUTION = 4 * float(np.finfo(np.float64).eps)
"""Two probabilities whose true ratio exceeds 1 by this much stay in order through `exp`, a sum and a division."""
_LARGEST_EXPONENT = 700


def decide(document: Document, trees: list[Tree]) -> Decision:
    n_rounds = max(1, len(trees) // document.n_outputs)
    slope = document.sigmoid / (n_rounds if "average_output" in document.header else 1)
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

"""Leaf scores as integers, with the library's rounding charged against the proof."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from anchorex_plugin.ir.forest import Forest
from anchorex_plugin.ir.source import Decision

SCORE_BITS = 46
"""No class's total exceeds 2 to this power, which leaves an int64 room for the penalties of broken clauses."""


@dataclass(frozen=True)
class Scoring:
    """A leaf's *gain* for a rival is the rival's score minus the label's, plus the leaf's charge.

    The rival cannot win while the gains add up to less than `need`, and surely wins from `need + doubt` on.
    Between the two lies a *near-tie*, except that a sum of exactly `need` is a sure win where `exact_tie`.
    """

    scores: np.ndarray
    charge: np.ndarray
    base: np.ndarray
    allowance: int
    """The rounding that is charged once, and not leaf by leaf."""
    doubt: int
    first_wins: bool

    def wins_ties(self, label: np.ndarray | int) -> np.ndarray:
        """Whether each rival takes a tie from `label`."""
        rivals = np.arange(len(self.base))
        return rivals < label if self.first_wins else rivals > label

    def need(self, label: np.ndarray | int) -> np.ndarray:
        """The sum of gains at which each rival may take over from `label`."""
        return self.base[label] - self.base - self.allowance + ~self.wins_ties(label)

    def exact_tie(self, label: int) -> np.ndarray:
        return self.wins_ties(label) & (self.allowance == 0)


def scale_scores(forest: Forest, decision: Decision) -> Scoring:
    """Charge nothing where the library's sums are exact, so that ties follow its own rule."""
    base = np.asarray(decision.base, np.float64)
    largest = np.zeros(len(forest.target))
    np.maximum.at(largest, forest.leaf_tree, np.abs(forest.scores).max(axis=1, initial=0))
    n_terms = np.bincount(forest.target + 1).max(initial=0) + 1
    total = np.bincount(forest.target + 1, largest).max(initial=0) + np.abs(base).max() + decision.blur
    scale = 2.0 ** min(SCORE_BITS - int(np.frexp(total)[1]), 1000)
    scores, scaled_base = forest.scores * scale, base * scale

    # Two sums, each off by half an epsilon of the total per term; a few more terms cover shrinkage and averaging.
    rounding = (n_terms + 4) * float(np.finfo(decision.precision).eps) * total * 1.01
    error = int((rounding + decision.blur) * scale) + 2 * int(n_terms) + 2
    step = 2.0 ** (SCORE_BITS - (20 if decision.precision is np.float32 else 30))
    inexact = (scores % step != 0).any(axis=1)
    # A sum of multiples of `step` is exact in any order. Charging each other leaf in full is affordable in float64.
    by_leaf = (
        decision.blur == 0
        and decision.ties != "unstable"
        and not (scaled_base % step).any()
        and (decision.precision is np.float64 or not inexact.any())
    )
    return Scoring(
        scores=np.rint(scores).astype(np.int64),
        charge=inexact * np.int64(error * by_leaf),
        base=np.rint(scaled_base).astype(np.int64),
        allowance=0 if by_leaf else error,
        doubt=(2 * int(n_terms) * error * bool(inexact.any())) if by_leaf else 2 * error + 1,
        first_wins=decision.ties != "last",
    )

"""Leaf scores as integers, with the library's rounding charged against the proof."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from anchorex_plugin.ir.forest import Forest
from anchorex_plugin.ir.source import Decision

SCORE_BITS = 46
"""No class's total exceeds 2 to this power, which leaves an int64 room for the penalties of broken clauses."""
NO_SCORE = -1
OUT_OF_REACH = 1 << (SCORE_BITS + 1)
"""A level that no score comes near."""


class Target(NamedTuple):
    """A signed sum of leaves, and the `need` that it has to reach.

    A leaf's *gain* is what it adds to score `plus`, less what it adds to score `minus`, plus its charge. Either may be
    NO_SCORE. While the gains add up to less than `need`, the library's own sum falls short too; from `need + doubt` on
    it surely does not. Between the two lies a *near-tie*, except that exactly `need` is sure where `exact_tie`.
    """

    plus: int
    minus: int
    need: int
    doubt: int = 0
    exact_tie: bool = False


@dataclass(frozen=True)
class Scoring:
    """Scores, bases and levels are in units of `1 / scale`."""

    scores: np.ndarray
    charge: np.ndarray
    base: np.ndarray
    allowance: int
    """The rounding that is charged once, and not leaf by leaf."""
    doubt: int
    first_wins: bool
    cuts: np.ndarray | None
    scale: float

    def at_least(self, level: int) -> Target:
        """That a model's single score is at or above a level."""
        return Target(0, NO_SCORE, int(level - self.base[0]) - self.allowance, self.doubt, self.allowance == 0)

    def below(self, level: int) -> Target:
        """That a model's single score is under a level."""
        return Target(NO_SCORE, 0, int(self.base[0] - level) + 1 - self.allowance, self.doubt)

    def targets(self, label: int) -> list[Target]:
        """The ways to lose a label: to each rival class, or past each end of its band."""
        if self.cuts is not None:
            low, high = np.r_[-OUT_OF_REACH, self.cuts, OUT_OF_REACH][label : label + 2]
            return [self.below(low)] * int(low > -OUT_OF_REACH) + [self.at_least(high)] * int(high < OUT_OF_REACH)
        targets = []
        for rival, lead in enumerate((self.base[label] - self.base - self.allowance).tolist()):
            if rival != label:
                wins_ties = (rival < label) == self.first_wins
                targets.append(
                    Target(rival, label, lead + (not wins_ties), self.doubt, wins_ties and not self.allowance)
                )
        return targets

    def decide(self, sums: np.ndarray, charges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's class and whether it is clear of a near-tie, from its leaves' sum per score and their charges."""
        totals, clear = sums + self.base, np.empty(len(sums), bool)
        if self.cuts is not None:
            labels = self.cuts.searchsorted(totals[:, 0], side="right")
        else:
            labels = totals.argmax(axis=1) if self.first_wins else len(self.base) - 1 - totals[:, ::-1].argmax(axis=1)
        sums = np.column_stack([sums, np.zeros_like(charges)])  # the last column is NO_SCORE's
        for label in np.unique(labels).tolist():
            rows = labels == label
            plus, minus, need, *_ = np.array(self.targets(label), np.int64).reshape(-1, len(Target._fields)).T
            clear[rows] = (sums[rows][:, plus] - sums[rows][:, minus] + charges[rows, None] < need).all(axis=1)
        return labels, clear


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
        cuts=None if decision.cuts is None else _scale_cuts(np.asarray(decision.cuts, np.float64), scale),
        scale=scale,
    )


def _scale_cuts(cuts: np.ndarray, scale: float) -> np.ndarray:
    """The least integer at or above each cut. A positive one stays so even if scaling it underflows."""
    with np.errstate(over="ignore", under="ignore"):
        levels = np.ceil(cuts * scale)
    return np.clip(levels, np.where(cuts > 0, 1, -OUT_OF_REACH), OUT_OF_REACH).astype(np.int64)

"""Σ ∧ ¬f in CNF: some point that meets the theory goes to a rival class and not to the label."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from anchorex_plugin.ir.model import Model
from anchorex_plugin.sat.cells import Cells


def has_cnf(model: Model) -> bool:
    """Whether the model is a formula, or a forest whose leaves each cast one vote that is counted exactly."""
    if model.source.formula is not None:
        return True
    scoring = model.scoring
    inexact = scoring.allowance or scoring.charge.any()
    if inexact or scoring.cuts is not None or (model.forest.target >= 0).any() or not scoring.scores.any():
        return False
    return bool((np.sort(scoring.scores) == np.eye(len(model.classes), dtype=int)[-1] * scoring.scores.max()).all())


class Encoding:
    """A model for which `has_cnf` holds."""

    def __init__(self, model: Model) -> None:
        self.model, self.cells = model, Cells(model)
        formula = model.source.formula
        self._output = None if formula is None else self.cells.circuit.embed(formula, self.cells.columns_set())

    def upset(self, label: int, rival: int) -> Iterator[list[int]]:
        """The clauses that say that `rival` beats `label`."""
        yield from self.cells.clauses()
        if self._output is None:
            yield from self._outvoted(label, rival)
        else:
            yield [self._output if rival else -self._output]

    def _outvoted(self, label: int, rival: int) -> Iterator[list[int]]:
        """Count the trees that vote for the rival and, with other classes about, those that desert the label."""
        scoring, n_trees = self.model.scoring, len(self.model.forest.target)
        votes, fresh = scoring.scores.argmax(axis=1), count(self.cells.circuit.n_variables + 1)
        (need,) = (target.need for target in scoring.targets(label) if target.plus == rival)
        lead = -(-need // int(scoring.scores.max()))
        if len(self.model.classes) == 2:
            barring, needed = [votes == label], -(-(n_trees + lead) // 2)
        else:
            barring, needed = [votes == label, votes != rival], n_trees + lead
        points = []
        for barred in barring:
            for tree in range(n_trees):
                points.append(next(fresh))
                yield from self._paths(tree, barred, points[-1])
        yield from _at_least(points, needed, fresh)

    def _paths(self, tree: int, barred: np.ndarray, point: int) -> Iterator[list[int]]:
        """If `point` holds, no path to a barred leaf is taken."""
        forest, split_literal, of_literal = self.model.forest, self.model.split_literal, self.cells.of_literal
        stack = [(tree, [-point])]
        while stack:
            node, clause = stack.pop()
            split, left = forest.split.item(node), forest.child.item(node)
            if split >= 0:
                goes_left = of_literal.item(split_literal.item(split))
                stack += [(left, [*clause, -goes_left]), (left + 1, [*clause, goes_left])]
            elif barred[left]:
                yield clause


def _at_least(literals: list[int], needed: int, fresh: Iterator[int]) -> Iterator[list[int]]:
    """A totalizer, a clause at a time so that a large one can be interrupted. A tally's entry `i` means over `i`."""
    if needed <= 0 or needed > len(literals):
        yield from [[]] * (needed > 0)
        return
    tallies = [[literal] for literal in literals]
    while len(tallies) > 1:
        merged = []
        for left, right in zip(tallies[::2], tallies[1::2], strict=False):
            merged.append([next(fresh) for _ in range(min(len(left) + len(right), needed))])
            for i in range(len(left) + 1):
                for j in range(min(len(right) + 1, len(merged[-1]) - i)):
                    yield [-merged[-1][i + j], *left[i : i + 1], *right[j : j + 1]]
        tallies = tallies[2 * len(merged) :] + merged
    yield [tallies[0][needed - 1]]

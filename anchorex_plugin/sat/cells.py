"""The domain theory Σ in CNF: one point of a model's grid, and literals for what can be said of it."""

import numpy as np

from anchorex_plugin.ir.circuit import FALSE, TRUE
from anchorex_plugin.ir.features import OneHot
from anchorex_plugin.ir.model import Model
from anchorex_plugin.theory.encoding import PointEncoding


class Cells(PointEncoding):
    def __init__(self, model: Model) -> None:
        super().__init__(model.grid, range(len(model.grid.n_cells)))
        self.model = model
        members = np.array([self._test(test) for test in range(len(model.tests.cut))], np.int64)
        self.of_literal = np.column_stack([members, -members]).ravel()
        """The CNF literal for each of the model's literals."""
        self._constraints += [self.of_literal[clause].tolist() for clause in model.clauses]

        # Each slot's literals end with one that is never true, for a box that leaves the slot free.
        sizes = [len(literals) + 1 for literals in self._reaches]
        self._first = np.cumsum([0, *sizes])[:-1]
        self._flat = np.array([x for literals in self._reaches for x in (*literals, FALSE)], np.int64)
        self._limits = np.where(np.repeat(self.grid.is_pinned, sizes), TRUE, -self._flat)
        self._variables = np.abs(self._flat) - 1
        self._pinned = np.flatnonzero(self.grid.is_pinned)
        self._n_read = self.circuit.n_variables

    def limits(self, box: np.ndarray) -> np.ndarray:
        """Per slot, the literal that keeps the point in the box."""
        return self._limits[self._first + box]

    def region(self, assignment: list[int]) -> np.ndarray:
        """The cell that a solver's model stands for."""
        values = np.array(assignment[: self._n_read], np.int64)
        region = np.add.reduceat(values[self._variables] == self._flat, self._first)
        if len(self._pinned):
            features = self.grid.slot_feature[self._pinned[region[self._pinned] > 0]]
            region[2 * features] = region[2 * features + 1] = 0
        return region

    def columns_set(self) -> list[int]:
        """For each raw column of a Boolean model, the literal that says it holds 1."""
        literals = {}
        for f, feature in enumerate(self.grid.domain.features):
            for i, column in enumerate(feature.columns):
                ones = self.grid.values(f) == (i if isinstance(feature, OneHot) else 1)
                literals[column] = self.among(f, np.flatnonzero(ones).tolist())
        return [literals[column] for column in sorted(literals)]

    def _test(self, test: int) -> int:
        tests, grid, circuit = self.model.tests, self.grid, self.circuit
        f, cut = tests.feature[test], tests.cut[test]
        under = self._reaches[2 * f][-1 - cut] if cut >= 0 else FALSE
        flags = list(zip(range(*grid.first_loose[f : f + 2]), tests.flags[tests.first_flag[test] :], strict=False))
        holes = [-self._reaches[slot][0] for slot, flag in flags if not flag and grid.is_pinned[slot]]
        extras = [self._reaches[slot][0] for slot, flag in flags if flag]
        return circuit.any_of([circuit.all_of([under, *holes]), *extras])

"""One point of a grid in CNF."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

from anchorex_plugin.ir.circuit import FALSE, TRUE, Circuit
from anchorex_plugin.ir.grid import Grid


class PointEncoding:
    """Each slot of the features has a literal per value from 1 up: that the point's own box reaches that far."""

    def __init__(self, grid: Grid, features: Iterable[int]) -> None:
        self.grid, self.circuit = grid, Circuit()
        self._constraints: list[list[int]] = []
        self._reaches: list[list[int]] = [[] for _ in range(grid.n_slots)]
        for f in features:
            self._add_feature(f)

    def clauses(self) -> Iterator[list[int]]:
        yield from self.circuit.clauses()
        yield from self._constraints
        yield [TRUE, self.circuit.n_variables]  # so that a solver's models hold every variable

    def among(self, f: int, cells: Iterable[int]) -> int:
        """The literal that says that a feature lies in one of these cells."""
        return self.circuit.any_of(self._at(f, cell) for cell in cells)

    def _add_feature(self, f: int) -> None:
        circuit, n = self.circuit, int(self.grid.n_ordered[f])
        unordered = [circuit.new_input() for _ in range(self.grid.n_cells[f] - n)]
        earlier = FALSE
        for cell in unordered:
            self._constraints.append([-earlier, -cell])
            earlier = circuit.any_of([earlier, cell])
        if n:
            at_most = [*(circuit.new_input() for _ in range(n - 1)), -earlier]
            self._constraints += [[-lower, upper] for lower, upper in pairwise(at_most)]
            self._reaches[2 * f] = at_most[::-1]
            self._reaches[2 * f + 1] = [circuit.all_of([-earlier, -under]) for under in (FALSE, *at_most[:-1])]
        else:
            self._constraints.append(unordered)
        for slot, cell in enumerate(self.grid.loose_cells(f).tolist(), self.grid.first_loose[f]):
            self._reaches[slot] = [unordered[cell - n] if cell >= n else self._at(f, cell)]

    def _at(self, f: int, cell: int) -> int:
        n = self.grid.n_ordered[f]
        if cell >= n:
            return self._reaches[self.grid.first_loose[f] + cell - n][0]
        return self.circuit.all_of([self._reaches[2 * f][-1 - cell], self._reaches[2 * f + 1][cell]])

"""Boolean circuits of AND gates, over literals numbered as in DIMACS."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

TRUE, FALSE = 1, -1


@dataclass
class Circuit:
    """Variable 1 is the constant `TRUE`. Every other is an input or a gate, and comes after those that it reads."""

    n_variables: int = 1
    inputs: list[int] = field(default_factory=list)
    gates: dict[tuple[int, ...], int] = field(default_factory=dict)
    output: int = TRUE

    def new_input(self) -> int:
        self.n_variables += 1
        self.inputs.append(self.n_variables)
        return self.n_variables

    def all_of(self, literals: Iterable[int]) -> int:
        distinct = set(literals) - {TRUE}
        if FALSE in distinct or len(distinct) < 2:
            return FALSE if FALSE in distinct else next(iter(distinct), TRUE)
        if (key := tuple(sorted(distinct))) not in self.gates:
            self.n_variables += 1
            self.gates[key] = self.n_variables
        return self.gates[key]

    def any_of(self, literals: Iterable[int]) -> int:
        return -self.all_of(-literal for literal in literals)

    def choose(self, condition: int, then: int, otherwise: int) -> int:
        return self.any_of([self.all_of([condition, then]), self.all_of([-condition, otherwise])])

    def embed(self, other: Circuit, inputs: Sequence[int]) -> int:
        """Copy in another circuit, wired to these literals. Returns its output."""
        copy = {TRUE: TRUE, **dict(zip(other.inputs, inputs, strict=True))}
        for operands, gate in other.gates.items():
            copy[gate] = self.all_of(copy[x] if x > 0 else -copy[-x] for x in operands)
        return copy[other.output] if other.output > 0 else -copy[-other.output]

    def evaluate(self, rows: np.ndarray) -> np.ndarray:
        """The output for each row of input values."""
        values = np.ones((self.n_variables + 1, len(rows)), bool)
        values[self.inputs] = rows.T
        for operands, gate in self.gates.items():
            literals = np.array(operands)
            values[gate] = (values[np.abs(literals)] == (literals > 0)[:, None]).all(axis=0)
        return values[abs(self.output)] == (self.output > 0)

    def clauses(self) -> Iterator[list[int]]:
        """Tseitin's encoding of the gates."""
        yield [TRUE]
        for operands, gate in self.gates.items():
            yield [gate, *(-literal for literal in operands)]
            yield from ([-gate, literal] for literal in operands)

"""A propositional formula as the model."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np
from pysat.formula import CNF, ITE, And, Atom, Equals, Formula, Implies, Neg, Or

from anchorex_plugin.ir.builder import read_model
from anchorex_plugin.ir.circuit import FALSE, TRUE, Circuit
from anchorex_plugin.ir.conditions import Atom as Condition
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import InputError, ModelError, UnsupportedModelError
from anchorex_plugin.ir.model import Model
from anchorex_plugin.ir.source import Decision, Input, Source
from anchorex_plugin.ir.table import Table
from anchorex_plugin.reading import plain, read_points


class BooleanClassifier:
    """Predicts 1 where a `pysat.formula` formula or CNF is true, and 0 elsewhere.

    `variables` lists the columns in order, and may hold some that the formula does not mention. By default they are
    the formula's atoms in natural order. Where atoms are numbers, as in a CNF, atom `i` is the `i`-th variable.
    """

    def __init__(self, formula: Formula, variables: Iterable[Hashable] | None = None) -> None:
        parts = _bottom_up(formula)
        names, column = _columns({atom for part in parts for atom in _atoms(part)}, variables)
        # PySAT's formulas live in a registry of their process and do not pickle, so only a circuit is kept.
        circuit = _translate(parts, column, len(names))
        inputs, predict = (Input("bool"),) * len(names), partial(_predict, circuit)
        self.source = Source("BooleanClassifier", (0, 1), inputs, (), Decision((0, 0)), predict, names, formula=circuit)

    def __repr__(self) -> str:
        return f"<BooleanClassifier of {len(self.source.inputs)} variables>"

    @cached_property
    def _model(self) -> Model:
        return read_model(self.source)

    @property
    def conditions(self) -> tuple[Condition, ...]:
        """One for each variable."""
        return self._model.conditions

    @property
    def theory(self) -> Domain:
        return self._model.theory

    def predict(self, X: Any) -> np.ndarray:
        """The formula's value for each row of zeros and ones."""
        points = read_points(X, self.theory)
        for row, f in np.argwhere(~self.theory.fits(points))[:1]:
            raise InputError(f"Row {row} has {points[row, f]} in {self.theory.names[f]!r}, which must be 0 or 1.")
        return self.source.predict(self.theory.decode(points))


def _predict(circuit: Circuit, table: Table) -> np.ndarray:
    return circuit.evaluate(table.to_numpy() != 0).astype(np.int64)


def _operands(formula: Any) -> list[Formula]:
    if not isinstance(formula, Formula):
        raise UnsupportedModelError(f"BooleanClassifier takes formulas from pysat.formula, not {formula!r}.")
    if getattr(formula, "atmosts", None):
        raise UnsupportedModelError("Native cardinality constraints are not supported. Write them as clauses.")
    if isinstance(formula, Atom | CNF):
        return []
    if isinstance(formula, Neg):
        return [formula.subformula]
    if isinstance(formula, Implies):
        return [formula.left, formula.right]
    return [formula.cond, formula.cons1, formula.cons2] if isinstance(formula, ITE) else formula.subformulas


def _bottom_up(formula: Formula) -> list[Formula]:
    """Each distinct subformula, after its operands."""
    ordered: dict[int, Formula] = {}
    stack = [formula]
    while stack:
        if pending := [operand for operand in _operands(stack[-1]) if id(operand) not in ordered]:
            stack += pending
        else:
            part = stack.pop()
            ordered[id(part)] = part
    return list(ordered.values())


def _atoms(formula: Formula) -> list[Hashable]:
    if isinstance(formula, CNF):
        return [abs(literal) for clause in formula.clauses for literal in clause]
    return [formula.object] if isinstance(formula, Atom) and not isinstance(formula.object, bool) else []


def _columns(atoms: set[Any], variables: Iterable[Any] | None) -> tuple[tuple[Hashable, ...], dict[Hashable, int]]:
    """The variables' names, and each atom's position among them."""
    numbered = all(isinstance(atom, int) for atom in atoms)
    if variables is None:
        variables = range(1, max(atoms, default=0) + 1) if numbered else sorted(atoms, key=_natural_order)
    names = tuple(name.object if isinstance(name, Atom) else plain(name) for name in variables)
    if not names or len(set(names)) < len(names):
        raise ModelError(f"A BooleanClassifier needs one or more distinct variables, not {list(names)}.")
    by_number = numbered and not atoms <= set(names)
    column = {j + 1 if by_number else name: j for j, name in enumerate(names)}
    if strangers := sorted(atoms - column.keys(), key=_natural_order):
        raise ModelError(f"The formula mentions {strangers[:8]}, which `variables` lacks.")
    return names, column


def _natural_order(name: Hashable) -> list[Any]:
    return [(int(part), part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", str(name)))]


def _translate(parts: list[Formula], column: dict[Hashable, int], n_columns: int) -> Circuit:
    circuit = Circuit()
    inputs = [circuit.new_input() for _ in range(n_columns)]
    literal: dict[int, int] = {}
    for part in parts:
        operands = [literal[id(operand)] for operand in _operands(part)]
        if isinstance(part, Atom):
            output = inputs[column[part.object]] if _atoms(part) else TRUE if part.object else FALSE
        elif isinstance(part, CNF):
            clauses = [[inputs[column[abs(x)]] * (1 if x > 0 else -1) for x in clause] for clause in part.clauses]
            output = circuit.all_of(map(circuit.any_of, clauses))
        elif isinstance(part, Neg):
            output = -operands[0]
        elif isinstance(part, And):
            output = circuit.all_of(operands)
        elif isinstance(part, Or):
            output = circuit.any_of(operands)
        elif isinstance(part, Implies):
            output = circuit.any_of([-operands[0], operands[1]])
        elif isinstance(part, Equals):
            output = circuit.any_of([circuit.all_of(operands), -circuit.any_of(operands)])
        elif isinstance(part, ITE):
            output = circuit.choose(*operands)
        else:
            output = reduce(lambda odd, operand: circuit.choose(odd, -operand, operand), operands)
        circuit.output = literal[id(part)] = output
    return circuit

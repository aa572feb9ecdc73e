"""Statements as clauses over a domain's features, and whether any row meets them."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Hashable, Iterable
from functools import cache
from itertools import pairwise, product
from math import prod
from typing import Any

import numpy as np
from pysat.solvers import Solver

from anchorex_plugin.ir.conditions import Condition, Interval, Levels
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import TheoryError
from anchorex_plugin.ir.features import Feature, Number, OneHot
from anchorex_plugin.ir.floats import above, below
from anchorex_plugin.ir.grid import Grid
from anchorex_plugin.ir.table import Level
from anchorex_plugin.theory.encoding import PointEncoding
from anchorex_plugin.theory.statements import Statement

MAX_CLAUSES = 4000
"""The kernels add a penalty per broken clause to an int64, which has room for this many."""

Clauses = list[tuple[Condition, ...]]
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}


def to_clauses(statement: Statement, domain: Domain, negated: bool = False) -> Clauses:
    """The statement, or its negation, in conjunctive normal form."""
    if statement.operation == "not":
        return to_clauses(statement.operands[0], domain, not negated)
    if statement.operation not in ("and", "or"):
        name, *values = statement.operands
        subject = find_feature(domain, name)
        if isinstance(subject, Number):
            return _number_clauses(name, statement.operation, values, negated)
        return [(_level_condition(domain, subject, name, statement.operation, values, negated),)]
    parts = [to_clauses(operand, domain, negated) for operand in statement.operands]
    if (statement.operation == "and") != negated:
        return [clause for part in parts for clause in part]
    expect_few(prod(map(len, parts)))
    return [tuple(dict.fromkeys(c for clause in choice for c in clause)) for choice in product(*parts)]


def expect_few(n_clauses: int) -> None:
    if n_clauses > MAX_CLAUSES:
        raise TheoryError(f"The theory comes to {n_clauses:,} clauses or more; the limit is {MAX_CLAUSES:,}.")


def find_feature(domain: Domain, name: Hashable) -> Feature:
    """The feature with this name, or the one-hot group that holds this column."""
    if name in domain.position:
        return domain[name]
    if name not in domain.names:
        known = ", ".join(map(repr, domain.names[:20])) + ", ..." * (len(domain.names) > 20)
        raise TheoryError(f"The theory mentions {name!r}, which is not among the columns: {known}.")
    for group in domain.features:
        if domain.names.index(name) in group.columns:
            return group
    raise TheoryError(f"The theory mentions {name!r}, which the model never reads.")


def holds_text(levels: Iterable[Level]) -> bool:
    return any(isinstance(level, str) for level in levels)


def _number_clauses(name: Hashable, operation: str, values: list[Any], negated: bool) -> Clauses:
    if text := [value for value in values if isinstance(value, str)]:
        raise TheoryError(f"The theory compares {name!r}, which holds numbers, with {text[0]!r}.")

    def bound(sign: str, value: float) -> Interval:
        end = float({"<": below, ">": above}.get(sign, float)(value))  # type: ignore[operator]
        return Interval(name, -np.inf, end, negated) if "<" in sign else Interval(name, end, np.inf, negated)

    if operation == "missing":
        return [(Interval(name) if negated else Interval(name, np.inf, -np.inf, True),)]
    if operation in _ORDERS:
        return [(bound(_OPPOSITES[operation] if negated else operation, values[0]),)]
    values = sorted(set(values))
    if negated:
        return [(bound("<", value), bound(">", value)) for value in values]
    gaps = [(bound("<=", lower), bound(">=", upper)) for lower, upper in pairwise(values)]
    return [(bound(">=", values[0]),), *gaps, (bound("<=", values[-1]),)]


def _level_condition(
    domain: Domain, subject: Any, name: Hashable, operation: str, values: list[Any], negated: bool
) -> Levels:
    held = subject.levels
    if isinstance(subject, OneHot) and name != subject.name:
        held = [int(i == subject.columns.index(domain.names.index(name))) for i in range(len(held))]
    # A model lists only the numeric codes that it splits on, so only text can be told to be misspelt.
    is_text = holds_text(held)
    if operation in _ORDERS:
        if is_text or isinstance(values[0], str):
            raise TheoryError(f"The levels of {name!r} have no order. Use ==, != or isin.")
        passes = [level is not None and _ORDERS[operation](level, values[0]) for level in held]
    else:
        if strangers := [value for value in values if value not in held and (is_text or isinstance(value, str))]:
            raise TheoryError(f"{strangers[0]!r} is not a level of {name!r}, which has {list(held[:20])}.")
        passes = [level in values or (level is None and operation == "missing") for level in held]
    levels = tuple(level for level, passed in zip(subject.levels, passes, strict=True) if passed != negated)
    return Levels(subject.name, levels, (operation == "missing") != negated)


def contradiction(domain: Domain) -> list[str]:
    """Constraints that no row meets together, none of them to spare. Empty if the domain holds a row."""
    cuts: dict[Hashable, list[float]] = defaultdict(list)
    for condition in (condition for clause in domain.clauses for condition in clause.conditions):
        cuts[condition.feature] += [float(below(condition.low)), condition.high] if type(condition) is Interval else []
    grid = Grid(domain, [np.array(cuts.get(f.name, [])) for f in domain.features])
    point = PointEncoding(grid, map(domain.position.__getitem__, cuts))
    selectors = {text: point.circuit.new_input() for text in dict.fromkeys(clause.text for clause in domain.clauses)}

    @cache
    def literal(condition: Condition) -> int:
        f = domain.position[condition.feature]
        return point.among(f, np.flatnonzero(domain.holds(condition, grid.values(f))).tolist())

    stated = [[-selectors[clause.text], *map(literal, clause.conditions)] for clause in domain.clauses]
    with Solver("glucose4", [*stated, *point.clauses()]) as solver:
        if solver.solve(list(selectors.values())):
            return []
        core = sorted(set(solver.get_core()))
        for selector in list(core):
            if not solver.solve(rest := [other for other in core if other != selector]):
                core = rest
    texts = [text for text, selector in selectors.items() if selector in core]
    involved = {c.feature for clause in domain.clauses if clause.text in texts for c in clause.conditions}
    for number in domain.features:
        if isinstance(number, Number) and number.name in involved:
            texts += [f"{number.low:g} <= {number.name} <= {number.high:g}"] * number.declared
            texts += [f"{number.name} is {number.kind}"] * (number.kind != "real")
    return texts

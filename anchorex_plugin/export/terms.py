"""A rule's conditions as literals over the model's Boolean conditions."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from anchorex_plugin.export.phrases import other_levels
from anchorex_plugin.ir.conditions import Atom, Condition, Levels, Literal
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.floats import below


def literals(condition: Condition, domain: Domain) -> Iterator[Literal]:
    """The literals whose conjunction is the condition, within the domain."""
    name = condition.feature
    if isinstance(condition, Levels):
        yield from (Literal(Atom(name, "is", level), False) for level in other_levels(condition, domain))
    elif condition.low > condition.high:
        yield Literal(Atom(name, "is missing"), True)
    else:
        if condition.low > -np.inf:
            cut = condition.low - 1 if domain.whole[domain.position[name]] else below(condition.low)
            yield Literal(Atom(name, "<=", float(cut)), False)
        if condition.high < np.inf:
            yield Literal(Atom(name, "<=", condition.high), True)
    if name in domain.missing and not condition.missing:
        yield Literal(Atom(name, "is missing"), False)

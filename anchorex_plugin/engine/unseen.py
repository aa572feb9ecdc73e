"""Levels that neither the model nor the references know. Those that the trees treat alike share one *stand-in*.

The IR is built with the stand-in, and a result gets its row's own level back by renaming.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import count, takewhile
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from anchorex_plugin.ir.builder import Builder
from anchorex_plugin.ir.conditions import Condition, Levels
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.features import Category
from anchorex_plugin.ir.folding import within
from anchorex_plugin.ir.probing import Prober, accepts_levels, with_level
from anchorex_plugin.ir.source import Source
from anchorex_plugin.ir.table import Level, Table

Names = Mapping[Hashable, Level]


class StandIns:
    """The stand-ins of one domain's categories. Those in `apart` have a level's own value matter, as to a theory."""

    def __init__(self, builder: Builder, domain: Domain, apart: set[Hashable]) -> None:
        self.builder, self.domain, self.apart = builder, domain, apart
        categories = ((f, x) for f, x in enumerate(domain.features) if isinstance(x, Category) and x.name not in apart)
        self.usual = {f: level for f, x in categories for level in accepted(builder.source, domain, f, [made_up(x)])}
        """The stand-in that nearly all unseen levels get. It depends on no row, and so neither does the IR."""
        self._by_route: dict[tuple[int, Hashable], Level] = {}

    def of(self, f: int, levels: Sequence[Level]) -> dict[Level, Level]:
        """The stand-in for each of these levels that the model takes."""
        usual = [self.usual[f]] if f in self.usual else []
        levels = accepted(self.builder.source, self.domain, f, levels)
        if self.domain.features[f].name in self.apart or not levels:
            return {level: level for level in levels}
        levels = list(dict.fromkeys(usual + levels))
        routes = zip(levels, self._routes(f, levels), strict=True)
        return {level: self._by_route.setdefault((f, (level is None, route)), level) for level, route in routes}

    def _routes(self, f: int, levels: Sequence[Level]) -> list[bytes]:
        """Equal for levels that go the same way at every split."""
        source, splits = self.builder.source, self.builder.forest.splits
        prober = Prober(source, with_level(self.domain, f, *levels))
        columns = np.intersect1d(np.flatnonzero(prober.feature_of == f), splits.column)
        values = self.domain.limits[1, f] + 1 + np.arange(len(levels))
        outputs = prober.outputs(np.repeat(columns, len(levels)), np.tile(values, len(columns)))
        marks = [np.zeros(len(levels), np.intp)]
        for column, output in zip(columns, outputs.reshape(-1, len(levels)), strict=True):
            own = splits.column == column
            marks.append(np.where(np.isnan(output), -1, np.sort(splits.threshold[own]).searchsorted(output)))
            marks += [within(output, source.overrides[o]) for o in np.unique(splits.override[own]) if o >= 0]
        return [row.tobytes() for row in np.column_stack(marks)]


def made_up(feature: Category) -> Level:
    """A level that the category lacks."""
    numbers: list[Any] = [level for level in feature.levels if isinstance(level, Real)]
    names = ("(unseen)" + "*" * n for n in count())
    return max(numbers) + 1 if numbers else next(name for name in names if name not in feature.levels)


def accepted(source: Source, domain: Domain, f: int, levels: Sequence[Level]) -> list[Level]:
    """The levels up to the first that the model rejects, which is reported when its row is admitted."""
    levels = [level for level in levels if level is not pd.NA]
    if not levels or accepts_levels(source, domain, f, levels):
        return levels
    return list(takewhile(lambda level: len(levels) > 1 and accepts_levels(source, domain, f, [level]), levels))


def unseen_levels(table: Table, feature: Category) -> list[Level]:
    """The levels that rows hold and the category lacks, in the order of their first rows."""
    codes, values = table.coded[feature.column]
    known, held = set(feature.levels), (values[code] for code in pd.unique(codes))
    return [value for value in held if not feature.is_missing(value) and value not in known]


def rename(part: Any, old: Names, new: Names) -> Any:
    """A condition or a feature with each category's level in `old` replaced by that in `new`, or else dropped."""
    name = part.name if isinstance(part, Category) else part.feature if isinstance(part, Levels) else None
    if name is None or name not in old or old[name] not in part.levels:
        return part
    i = part.levels.index(old[name])
    return replace(part, levels=part.levels[:i] + ((new[name],) if name in new else ()) + part.levels[i + 1 :])


def rename_all(parts: Sequence[Condition], old: Names, new: Names) -> tuple[Condition, ...]:
    return tuple([rename(part, old, new) for part in parts] if old else parts)


def rename_domain(domain: Domain, old: Names, new: Names) -> Domain:
    if not old:
        return domain
    clauses = tuple(replace(clause, conditions=rename_all(clause.conditions, old, new)) for clause in domain.clauses)
    return replace(domain, features=tuple([rename(x, old, new) for x in domain.features]), clauses=clauses)

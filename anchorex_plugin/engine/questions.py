"""From rows to questions for the search. Rows that ask the same one share it."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
import pandas as pd
from pandas.api.types import is_hashable, is_list_like

from anchorex_plugin.engine.cache import Group
from anchorex_plugin.engine.prepared import PreparedModel
from anchorex_plugin.engine.unseen import rename_all, rename_domain
from anchorex_plugin.ir.conditions import Condition
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.forest import distinct_rows
from anchorex_plugin.ir.table import Level, Table
from anchorex_plugin.reading import Rows, plain
from anchorex_plugin.search import Task


class Question(NamedTuple):
    """A task, and what it takes to phrase the answer."""

    search: int
    """Questions that differ only in the names of unseen levels have the same number here, and one answer."""
    prepared: PreparedModel
    domain: Domain
    point: np.ndarray
    task: Task
    stable: bool
    """False where the label hangs on rounding that no proof can follow. There is then nothing to search."""
    unseen: Mapping[Hashable, Level]
    """The row's own levels behind the prepared model's stand-ins."""
    within: tuple[Condition, ...]

    @property
    def avoided(self) -> tuple[Hashable, ...]:
        return tuple(self.domain.features[f].name for f in self.task.avoid)


class Asked(Protocol):
    """What a batch needs of any kind of question. `prepared.searcher()` lends something that has `cancel_when`."""

    @property
    def search(self) -> int: ...
    @property
    def stable(self) -> bool: ...
    @property
    def prepared(self) -> Any: ...


Q = TypeVar("Q", bound=Asked)


class Questions(NamedTuple, Generic[Q]):
    """Row `i` asks `distinct[which[i]]`, and is `points[i]` in that question's domain."""

    rows: Rows
    distinct: list[Q]
    which: np.ndarray
    points: np.ndarray

    @property
    def searches(self) -> np.ndarray:
        """Each row's search."""
        return np.array([question.search for question in self.distinct], np.intp)[self.which]

    def take(self, positions: np.ndarray) -> Questions[Q]:
        kept, which = np.unique(self.which[positions], return_inverse=True)
        return Questions(self.rows.take(positions), [self.distinct[i] for i in kept], which, self.points[positions])

    def askers(self) -> Iterator[tuple[Q, np.ndarray]]:
        """Each question with its rows."""
        order, ends = np.argsort(self.which, kind="stable"), np.cumsum(np.bincount(self.which)).tolist()
        return ((q, order[start:end]) for q, start, end in zip(self.distinct, [0, *ends], ends, strict=False))


def pose(
    rows: Rows,
    groups: Sequence[Group],
    avoid: Any = (),
    *,
    within: Sequence[tuple[Condition, ...]] | None = None,
    by_value: bool = False,
    by_rule: bool = False,
    **options: Any,
) -> Questions[Question]:
    """Rows in the same cells ask the same question, or with `by_value` only equal rows. `options` go to the tasks.

    With `by_rule`, so do rows that are known to have the same most anchored and widest rule.
    `within` has conditions for each row, at most one per feature, which the row meets and its answer must keep to.
    """
    avoid = list(avoid) if isinstance(avoid, Iterator) else avoid
    distinct: list[Question] = []
    which = np.zeros(len(rows.table), np.intp)
    limits = which.copy() if within is None else pd.factorize(np.fromiter(within, object, len(within)))[0]
    for prepared, positions, points in groups:
        grid, avoided = prepared.model.grid, features_named(avoid, prepared.domain)
        cells, narrowed = grid.locate(points), cache(prepared.narrowed)
        keys: Any = points.T if by_value else (cells[:, f] for f in np.flatnonzero(grid.n_cells > 1))
        if implicants := prepared.implicants if by_rule and not avoided else None:
            best, last = implicants.best(cells), prepared.domain.limits[1]
            unusual = (f for f, x in enumerate(prepared.domain.features) if x.name not in prepared.missing)
            keys = [best, *(np.isnan(points[:, f]) for f in unusual if prepared.domain.may_miss[f])]
            keys += [points[:, f] == last[f] for f in map(prepared.domain.position.__getitem__, prepared.stand_ins)]
        alone = np.where(grid.undecided(points).any(axis=1), positions, -1)
        asked, search = _distinct(limits[positions], alone, *keys)
        cells, (classes, stable) = cells[asked], prepared.classify(points[asked])
        columns = [rows.table.coded[prepared.domain[name].columns[0]] for name in prepared.stand_ins]
        first, number = _distinct(search, *(column.codes[positions] for column in columns))
        which[positions], offset = len(distinct) + number, len(distinct)
        proving: dict[int, Task] = {}
        for i, row, s in zip(first.tolist(), positions[first].tolist(), search[first].tolist(), strict=True):
            point, conditions = points[i], () if within is None else within[row]
            gaps, unseen = _beyond_references(prepared, point, [column.values[column.codes[row]] for column in columns])
            domain, outer = narrowed(gaps, frozenset(unseen))
            domain = rename_domain(domain, {name: prepared.stand_ins[name] for name in unseen}, unseen)
            if conditions and domain.count_true(conditions, point[None])[0] < len(conditions):
                raise InputError(f"Row {rows.index[row]!r} does not meet the conditions that its rule must keep to.")
            if conditions:
                outer = np.minimum(outer, grid.box(rename_all(conditions, unseen, prepared.stand_ins)))
            task = Task(cells[s], int(classes[s]), outer, avoided, point=point, **options)
            if implicants and stable[s]:
                task = proving[s] = proving.get(s) or implicants.task(task, best[i])
            distinct.append(Question(offset + s, prepared, domain, point, task, stable[s], unseen, conditions))
    return Questions(rows, distinct, which, _all_points(rows.table, groups))


def _beyond_references(
    prepared: PreparedModel, point: np.ndarray, levels: list[Level]
) -> tuple[frozenset[Hashable], dict[Hashable, Level]]:
    """A row's missing features, and which of its `levels` in the categories with a stand-in are unseen."""
    domain = prepared.domain
    gaps = frozenset([domain.features[f].name for f in np.isnan(point).nonzero()[0]])
    own = zip(prepared.stand_ins, levels, strict=True)
    return gaps, {name: level for name, level in own if point[f := domain.position[name]] == domain.limits[1, f]}


def _distinct(*columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first of each set of equal rows, in order, and each row's number among those."""
    first, number = distinct_rows(columns)
    return np.sort(first), np.argsort(np.argsort(first))[number]


def _all_points(table: Table, groups: Sequence[Group]) -> np.ndarray:
    if len(groups) == 1:
        return groups[0].points
    points = np.empty((len(table), groups[0].points.shape[1] if groups else 0))
    for group in groups:
        points[group.positions] = group.points
    return points


def features_named(avoid: Any, domain: Domain) -> tuple[int, ...]:
    """A column of a one-hot group stands for the group. One that the model ignores needs no avoiding."""
    names = [] if avoid is None else [domain.name_for(plain(x)) for x in (avoid if is_list_like(avoid) else [avoid])]
    if not names:
        return ()
    owner = {domain.names[j]: f for f, feature in enumerate(domain.features) for j in feature.columns} | domain.position
    if unknown := [name for name in names if not is_hashable(name) or (name not in owner and name not in domain.names)]:
        raise InputError(f"Cannot avoid {unknown[0]!r}: the features are {list(domain.position)}.")
    return tuple(dict.fromkeys(owner[name] for name in names if name in owner))

"""The question "what would give this row another label?", and its answers as results."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from pandas.api.types import is_hashable

from anchorex_plugin.engine.allowance import Allowance
from anchorex_plugin.engine.distance import Distance
from anchorex_plugin.engine.prepared import PreparedModel
from anchorex_plugin.engine.questions import Question, Questions
from anchorex_plugin.engine.witness import witnesses
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.table import Level
from anchorex_plugin.reading import plain
from anchorex_plugin.results.answers import Contrast, Contrasts
from anchorex_plugin.results.output import Output
from anchorex_plugin.search.contrast import ContrastData, ContrastSearcher, ContrastSolution, ContrastTask, Solver

_distances: WeakKeyDictionary[PreparedModel, Distance] = WeakKeyDictionary()
_data: WeakKeyDictionary[PreparedModel, ContrastData] = WeakKeyDictionary()


class Setting:
    """What the rows of one prepared model share in a call."""

    def __init__(self, prepared: PreparedModel, to: Level, only: Any, allow: Any) -> None:
        self.prepared, self.model, classes = prepared, prepared.model, prepared.model.classes
        if to is not None and (not is_hashable(to) or plain(to) not in classes):
            raise InputError(f"to must be one of the model's classes, {list(classes)}, not {to!r}.")
        self.to = None if to is None else classes.index(plain(to))
        self.allowance = Allowance(self.model.grid, only, allow)
        if prepared not in _distances:
            _distances[prepared] = Distance(self.model.grid, prepared.points)
        self.distance = _distances[prepared]

    @contextmanager
    def searcher(self) -> Iterator[Solver]:
        if self.model.source.formula is not None:
            from anchorex_plugin.sat.contrast import FormulaContrasts

            yield FormulaContrasts(self.model)
            return
        if self.prepared not in _data:
            _data[self.prepared] = ContrastData(self.model)
        yield ContrastSearcher(_data[self.prepared])

    def task(self, question: Question) -> ContrastTask:
        grid, allowance, point, own = self.model.grid, self.allowance, question.point, question.task
        allowed, values = allowance.cells(point).copy(), point[allowance.features]
        # The row's domain can lack a missing value or a stand-in that others have.
        lacking = (own.outer == 0) & (grid.slot_cell >= 0) & ~grid.is_pinned
        allowed[(self.model.grid.first_cell[grid.slot_feature] + grid.slot_cell)[lacking]] = False
        if own.avoid:
            allowed &= ~np.isin(allowance.features, own.avoid)
        costs = self.distance.of(allowance.features, values, allowance.lows, allowance.highs)
        costs[~allowed], pivots = np.inf, own.origin
        costs[self.model.grid.first_cell + own.origin] = 0
        if (gaps := np.isnan(point)).any():
            pivots = np.where(gaps, grid.locate(self.distance.middles[None])[0], pivots)
        return ContrastTask(own.origin, own.label, self.to, costs, pivots, own.time_limit)

    def phrase(self, question: Question, solution: ContrastSolution) -> tuple[Contrast, np.ndarray]:
        """The contrast without its rows, and the changed point."""
        classes, allowance, old, new = self.model.classes, self.allowance, question.point, question.point.copy()
        label, to = classes[question.task.label], None if self.to is None else classes[self.to]
        contrast = Contrast(
            label, {}, solution.exists, avoid=question.avoided, to=to, only=allowance.only, allow=allowance.words
        )
        if solution.cells is None:
            return contrast, new
        changed = np.flatnonzero(solution.cells != question.task.origin)
        cells = (self.model.grid.first_cell + solution.cells)[changed]
        lows, highs = allowance.lows[cells], allowance.highs[cells]
        for f, low, high in zip(changed.tolist(), lows.tolist(), highs.tolist(), strict=True):
            new[f] = self.distance.nearest(f, old.item(f), low, high)
        return replace(
            contrast,
            features=tuple(question.domain.features[f].name for f in changed),
            label=label,
            distance=float(self.distance.of(changed, old[changed], lows, highs).sum()),
            minimal=solution.fewest,
            optimal=solution.optimal,
        ), new


class ContrastQuestion(NamedTuple):
    search: int
    stable: bool
    prepared: Setting
    asked: Question


def pose_contrasts(questions: Questions[Question], to: Level, only: Any, allow: Any) -> Questions[ContrastQuestion]:
    """From questions in which only equal rows share a search."""
    only = list(only) if isinstance(only, Iterator) else only
    settings = {x: Setting(x, to, only, allow) for x in dict.fromkeys(q.prepared for q in questions.distinct)}
    distinct = [ContrastQuestion(q.search, q.stable, settings[q.prepared], q) for q in questions.distinct]
    return Questions(questions.rows, distinct, questions.which, questions.points)


def find_contrast(solver: Solver, question: ContrastQuestion) -> ContrastSolution:
    setting, own = question.prepared, question.asked.task
    if own.label == setting.to:
        return ContrastSolution(True, own.origin, fewest=True, optimal=True)
    return solver.solve(setting.task(question.asked))


def to_contrasts(
    questions: Questions[ContrastQuestion], answers: Mapping[int, ContrastSolution], output: Output | None = None
) -> Contrasts:
    table, found, output = questions.rows.table, {}, output or Output()
    changed: dict[Hashable, list[tuple[int, ContrastQuestion, np.ndarray]]] = {}
    for question, rows in questions.askers():
        setting, asked = question.prepared, question.asked
        solution = answers.get(question.search, ContrastSolution(None))
        contrast, point = setting.phrase(asked, solution)
        for i in rows.tolist():
            original = asked.domain.record(table, i)
            found[i] = replace(contrast, original=original, row=original if solution.exists else None, output=output)
            if contrast.features:
                changed.setdefault((setting, asked.task.label, *asked.unseen.items()), []).append((i, question, point))
    # The real model confirms many rows in one call.
    for positions, (question, *_), points in (zip(*group, strict=True) for group in changed.values()):
        setting, asked, originals = question.prepared, question.asked, table.take(np.array(positions))
        others = witnesses(setting.model, asked.domain, np.array(points), asked.task.label, originals, setting.to)
        for i, other in zip(positions, others, strict=True):
            found[i] = replace(found[i], row=other.row, label=other.label)
    return Contrasts(found[i] for i in range(len(found)))

"""The question "which rule covers this row?", and its answers as results."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from anchorex_plugin.engine.cache import ModelCache
from anchorex_plugin.engine.questions import Question, Questions
from anchorex_plugin.engine.unseen import rename_all
from anchorex_plugin.engine.witness import nearest_points, witnesses
from anchorex_plugin.ir.conditions import Condition, Interval, Levels
from anchorex_plugin.ir.table import Table
from anchorex_plugin.results.explanation import AnchoredExplanation
from anchorex_plugin.results.per_row import PerRow
from anchorex_plugin.results.rule import Evidence, Rule
from anchorex_plugin.results.scores import DeferredScores
from anchorex_plugin.search import Finding, Searcher, Solution


def find_rule(searcher: Searcher, question: Question) -> Solution:
    """Under `within`, only the references that meet those conditions count."""
    task, within = question.task, question.within
    if within:
        task = task._replace(among=question.domain.count_true(within, question.prepared.points) == len(within))
    solution = searcher.solve(task)
    return solution._replace(anchors=question.prepared.shared(solution.anchors))


def to_explanation(
    cache: ModelCache, questions: Questions[Question], solutions: Mapping[int, Solution]
) -> AnchoredExplanation:
    table, index = questions.rows.table, questions.rows.index
    classes = np.array([question.task.label for question in questions.distinct], np.intp)[questions.which]
    per_row = to_rules(cache, questions, solutions, cache.scores(table, classes))
    return AnchoredExplanation(per_row, table, index, cache.source.description, cache.builder.fingerprint)


def to_rules(
    cache: ModelCache,
    questions: Questions[Question],
    solutions: Mapping[int, Solution],
    scores: np.ndarray | DeferredScores | None,
) -> PerRow[Rule]:
    table, points = questions.rows.table, questions.points
    rules: list[Rule] = []
    which = np.empty_like(questions.which)
    numbers: dict[Hashable, int] = {}
    for question, rows in questions.askers():
        solution = solutions.get(question.search)
        if solution is not None and solution.obstacle is None:
            which[rows] = number = numbers.setdefault(_essence(question, solution), len(rules))
            rules += [_to_rule(cache, question, solution)] if number == len(rules) else []
            continue
        rule, which[rows] = _to_rule(cache, question, solution), len(rules)
        if solution is None or solution.obstacle is None or solution.obstacle.region is None:
            rules.append(rule)
            continue
        which[rows] += np.arange(len(rows))
        found = _evidence(question, solution.obstacle, points[rows], table.take(rows))
        rules += [replace(rule, evidence=evidence, point=points[i]) for evidence, i in zip(found, rows, strict=True)]
    return PerRow(rules, which, points, scores)


def _essence(question: Question, solution: Solution) -> Hashable:
    """Equal for searches that have come to the same rule, of which the first then speaks for all."""
    found = solution.box.tobytes(), tuple(solution.features), id(solution.anchors), solution.conflicts.tobytes()
    proven = solution.k_bound, solution.minimal, solution.shortest, solution.stats.near_ties, solution.stats.timed_out
    return id(question.domain), question.task.label, question.within, found, proven


def _to_rule(cache: ModelCache, question: Question, solution: Solution | None) -> Rule:
    prepared, task, nobody = question.prepared, question.task, np.empty(0, np.intp)
    facts: dict[str, Any] = {
        "prediction": prepared.model.classes[task.label],
        "domain": question.domain,
        "point": question.point,
        "n_same_label": prepared.class_sizes[task.label],
        "objective": task.objective,
        "avoid": question.avoided,
        "references": cache.references,
        "output": cache.output,
        "conflicts": nobody,
        "in_reason": bool(question.within),
    }
    if solution is not None:
        facts |= {"conflicts": solution.conflicts, "stats": solution.stats}
    if solution is None or solution.obstacle is not None:
        timed_out = solution is not None and solution.obstacle.region is None  # type: ignore[union-attr]
        facts |= {"exists": None if timed_out else False, "evidence": Evidence("timeout" if timed_out else "tie")}
        return Rule(conditions=(), anchors=nobody, k_bound=facts["n_same_label"] * timed_out, minimal=False, **facts)
    conditions, anchors = _conditions(question, solution), solution.anchors
    if len(between := prepared.undecided):
        # The search put these references in one of the two cells beside them, which a bound may end short of.
        outside = between[question.domain.count_true(conditions, prepared.points[between]) < len(conditions)]
        anchors, facts["conflicts"] = np.setdiff1d(anchors, outside), np.setdiff1d(solution.conflicts, outside)
    return Rule(
        conditions=conditions,
        anchors=anchors,
        k_bound=solution.k_bound,
        minimal=solution.minimal,
        shortest=solution.shortest,
        unneeded=_unneeded(cache, question, solution),
        **facts,
    )


def _unneeded(cache: ModelCache, question: Question, solution: Solution) -> tuple[Hashable, ...]:
    """Features that could all be freed, but for references that the model labels as it does the row."""
    prepared, task, grid = question.prepared, question.task, question.prepared.model.grid
    seconds = None if task.time_limit is None else task.time_limit - solution.stats.seconds
    if cache.references is None or cache.references.predicted or (seconds is not None and seconds <= 0):
        return ()
    disputed = grid.locate(prepared.points[(cache.predicted() == task.label) & (prepared.classes != task.label)])
    outside = ~grid.contains(solution.box, disputed[grid.contains(task.outer, disputed).all(axis=1)])
    suspects = np.flatnonzero(outside[outside.sum(axis=1) == 1].any(axis=0))
    own = {condition.feature for condition in question.within}
    names = {f: name for f in suspects if (name := prepared.domain.features[f].name) not in own}
    if not names:
        return ()
    box, unneeded = solution.box, list[Hashable]()
    with prepared.searcher() as searcher:
        searcher.start(task._replace(time_limit=seconds))
        for f, name in names.items():
            freed = np.where(grid.slot_feature == f, task.outer, box)
            if searcher.find_counterexample(freed).kind == "none":
                box = freed
                unneeded.append(name)
    return tuple(unneeded)


def _conditions(question: Question, solution: Solution) -> tuple[Condition, ...]:
    """Those of `within` come first, each cut down to the box."""
    prepared, box = question.prepared, solution.box.tolist()
    features = dict.fromkeys([*(prepared.domain.position[x.feature] for x in question.within), *solution.features])
    stated = rename_all([prepared.model.grid.condition(box, f) for f in features], prepared.stand_ins, question.unseen)
    return (*map(_both, stated, question.within), *stated[len(question.within) :])


def _both(condition: Condition, limit: Condition) -> Condition:
    """The box lies within the limit's cells, so only a bound that falls inside a cell is left to apply."""
    if isinstance(condition, Levels):
        return condition
    assert isinstance(limit, Interval)
    return replace(condition, low=max(condition.low, limit.low), high=min(condition.high, limit.high))


def _evidence(question: Question, obstacle: Finding, points: np.ndarray, originals: Table) -> list[Evidence]:
    """For each row, one that differs from it only in avoided features."""
    model, clear = question.prepared.model, obstacle.kind == "clear"
    assert obstacle.region is not None
    near = nearest_points(model, obstacle.region, points, question.within)
    found = witnesses(model, question.domain, near, question.task.label if clear else None, originals)
    return [Evidence("counterexample", x.row, x.label) if clear else Evidence("tie", x.row) for x in found]

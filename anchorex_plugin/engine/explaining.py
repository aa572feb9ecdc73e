"""From rows to tasks for the search, and from its answers to rules and contrasts."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from pandas.api.types import is_hashable, is_list_like

from anchorex_plugin.engine.batch import Job
from anchorex_plugin.engine.stage import Stage
from anchorex_plugin.engine.variants import Group
from anchorex_plugin.engine.witness import nearest_point, witness
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.table import Table
from anchorex_plugin.reading import plain
from anchorex_plugin.results.answers import Contrast
from anchorex_plugin.results.rule import Evidence, References, Rule, Stats
from anchorex_plugin.search.task import Finding, Solution, Task


class Question(NamedTuple):
    """One row's task, and what it takes to phrase the answer."""

    stage: Stage
    domain: Domain
    point: np.ndarray
    task: Task
    stable: bool
    """False on a near-tie that the library does not always break the same way. There is then nothing to search."""

    @property
    def avoided(self) -> tuple[Hashable, ...]:
        return tuple(self.domain.features[f].name for f in self.task.avoid)


def pose(groups: Sequence[Group], avoid: Any, **options: Any) -> tuple[dict[int, Question], list[Job]]:
    """A question per row, by position, and the jobs that answer them."""
    questions, jobs = {}, []
    avoid = [] if avoid is None else [plain(name) for name in (avoid if is_list_like(avoid) else [avoid])]
    for stage, positions, points, missing in groups:
        avoided, names = _features_named(avoid, stage.domain), [feature.name for feature in stage.domain.features]
        cells, classes, stable = stage.classify(points)
        gaps, tasks = np.isnan(points), {}
        any_gap = gaps.any(axis=1)
        for i, (position, label) in enumerate(zip(positions.tolist(), classes.tolist(), strict=True)):
            domain, outer = stage.with_missing(
                missing | {names[f] for f in np.flatnonzero(gaps[i])} if any_gap[i] else missing
            )
            task = Task(cells[i], label, outer, avoided, point=points[i], **options)
            questions[position] = Question(stage, domain, points[i], task, stable[i])
            if stable[i]:
                tasks[position] = task
        jobs.append((stage, tasks))
    return dict(sorted(questions.items())), jobs


def _features_named(names: Sequence[Hashable], domain: Domain) -> tuple[int, ...]:
    """A column of a one-hot group stands for the group. One that the model ignores needs no avoiding."""
    if not names:
        return ()
    names = [domain.name_for(name) for name in names]
    owner = {domain.names[j]: f for f, feature in enumerate(domain.features) for j in feature.columns} | domain.position
    if unknown := [name for name in names if not is_hashable(name) or (name not in owner and name not in domain.names)]:
        raise InputError(f"Cannot avoid {unknown[0]!r}: the features are {list(domain.position)}.")
    return tuple(dict.fromkeys(owner[name] for name in names if name in owner))


def to_rule(
    question: Question, solution: Solution | None, references: References | None, table: Table, row: int
) -> Rule:
    stage, domain, point, task, _ = question
    model, nobody = stage.model, np.empty(0, np.intp)
    facts: dict[str, Any] = {
        "prediction": model.classes[task.label],
        "domain": domain,
        "point": point,
        "n_same_label": stage.class_sizes[task.label],
        "objective": task.objective,
        "avoid": question.avoided,
        "references": references,
    }
    if solution is not None:
        facts |= {"conflicts": solution.conflicts, "stats": Stats(*solution.effort)}
    if solution is None or solution.obstacle is not None:
        evidence = Evidence("tie") if solution is None else _evidence(question, solution, references, table.take([row]))
        exists = None if evidence.kind == "timeout" else False
        k_bound = facts["n_same_label"] if exists is None else 0
        facts = {"conflicts": nobody, "anchors": nobody} | facts
        return Rule(conditions=(), k_bound=k_bound, minimal=False, exists=exists, evidence=evidence, **facts)
    box = solution.box.tolist()
    return Rule(
        conditions=tuple([model.grid.condition(box, f) for f in solution.features]),
        anchors=solution.anchors,
        k_bound=solution.k_bound,
        minimal=solution.minimal,
        shortest=solution.shortest,
        **facts,
    )


def _evidence(question: Question, solution: Solution, references: References | None, original: Table) -> Evidence:
    """The model's own disagreement is the strongest evidence, then a reference's, then a tie."""
    stage, label = question.stage, question.task.label
    assert solution.obstacle is not None
    kind, region = solution.obstacle
    foes = stage.model.grid.contains(solution.box, stage.setting.cells).all(axis=1) & (stage.classes != label)
    foes[solution.conflicts] = False
    if kind != "clear" and references is not None and foes.any():
        foe = int(foes.argmax())
        return Evidence("reference", question.domain.record(references.table, foe), references.labels[foe], foe)
    if region is None:
        return Evidence("timeout")
    point = nearest_point(stage.model, region, question.point)
    found = witness(stage.model, point, label if kind == "clear" else None, original)
    return Evidence("counterexample", found.row, found.label) if kind == "clear" else Evidence("tie", found.row)


def to_contrast(question: Question, answer: tuple[Finding, bool] | None, original: Table) -> Contrast:
    stage, domain, point, task, _ = question
    facts = stage.model.classes[task.label], domain.record(original, 0)
    finding, minimal = answer or (Finding("tie"), False)
    if finding.kind != "clear":
        return Contrast(*facts, exists=False if finding.kind == "none" else None, avoid=question.avoided)
    assert finding.region is not None
    found = witness(stage.model, nearest_point(stage.model, finding.region, point), task.label, original)
    changed = np.flatnonzero(~np.isclose(found.point, point, rtol=0, atol=0, equal_nan=True))
    features = tuple(domain.features[f].name for f in changed)
    return Contrast(*facts, True, features, found.row, found.label, minimal, question.avoided)

"""Proving or refuting a rule that someone else wrote."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from anchorex_plugin.engine.claims import parse_mapping, restate, translate
from anchorex_plugin.engine.stage import Stage
from anchorex_plugin.engine.variants import Variants
from anchorex_plugin.engine.witness import nearest_point, witness
from anchorex_plugin.ir.conditions import Condition, Interval, Levels
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.features import Category, Number
from anchorex_plugin.ir.fidelity import check_fidelity
from anchorex_plugin.ir.table import Form, Level
from anchorex_plugin.reading import as_spelled, plain
from anchorex_plugin.results.answers import Verdict
from anchorex_plugin.results.rule import Rule
from anchorex_plugin.search.task import Task


def check_rule(variants: Variants, rule: Any, prediction: Level, time_limit: float | None) -> Verdict:
    if isinstance(rule, Rule):
        if not rule.exists:
            raise InputError("There is no rule to check: this result covers nothing.")
        conditions, claimed = rule.conditions, rule.domain
        prediction = rule.prediction if prediction is None else prediction
    elif isinstance(rule, Mapping):
        conditions, claimed = parse_mapping(rule, variants.stage(variants.shape)[0].domain)
    else:
        raise InputError(f"Expected a Rule or a mapping from features to ranges and sets, not {type(rule).__name__}.")
    stage = _stage_for(variants, claimed)
    model, domain = stage.model, stage.domain
    conditions = _restated(conditions, claimed, domain)
    box = model.grid.box(conditions)
    near = _carried_over(rule.point, claimed, domain) if isinstance(rule, Rule) else domain.origin
    if not all(len(model.grid.cells_in(box, domain.position[condition.feature])) for condition in conditions):
        raise InputError("The rule covers no row that the model accepts.")
    start = model.grid.locate(nearest_point(model, model.grid.region(box), near, conditions)[None])
    label = int(model.classify(start)[0][0]) if prediction is None else _class_of(plain(prediction), model.classes)
    with stage.searcher() as searcher:
        searcher.start(Task(start[0], label, box, time_limit=time_limit))
        kind, region = searcher.find_counterexample(box)
        if region is not None and prediction is None and not domain.admits(model.grid.point(start))[0]:
            # The first guess broke the theory, so its label meant nothing. The counterexample's does.
            found = witness(model, nearest_point(model, region, near, conditions), None)
            searcher.query.label = label = model.classes.index(found.label)
            kind, region = searcher.find_counterexample(box)
    if region is None or kind == "tie":
        undecided: Any = None if kind == "none" else kind
        return Verdict(None if undecided else True, model.classes[label], undecided=undecided)
    found = witness(model, nearest_point(model, region, near, conditions), label)
    return Verdict(False, model.classes[label], found.row, found.label)


def _stage_for(variants: Variants, claimed: Domain) -> Stage:
    source, key = variants.source, replace(claimed, missing=frozenset())

    def build() -> Stage:
        names = variants.names or source.names
        if names is None or not claimed.named:
            if len(claimed.names) != len(source.inputs):
                raise InputError(
                    f"The rule is about {len(claimed.names)} columns, the model about {len(source.inputs)}."
                )
            names = claimed.names
        names = as_spelled(names, claimed.names)
        form = claimed.form if len(claimed.names) == len(names) and names == claimed.names else Form()
        model = variants.builder.build(restate(claimed, variants.domains.widest(names, form), source))
        check_fidelity(model)
        return Stage(model, variants.method, np.empty((0, len(model.theory.features))), np.empty(0, np.intp))

    return variants.domains.remember(("claim", key), build)


def _restated(conditions: tuple[Condition, ...], claimed: Domain, domain: Domain) -> tuple[Condition, ...]:
    """The conditions on the model's features, with one for each feature that the rule takes to be present."""
    stated = {condition.feature: condition for condition in conditions}
    restated = []
    for feature in claimed.features:
        may_miss, own = feature.name in claimed.missing, feature.name in domain.position
        has_none = own and isinstance(domain[feature.name], Category)
        if own and (feature.name in stated or has_none or (feature.name in domain.missing and not may_miss)):
            free = Interval(feature.name) if isinstance(feature, Number) else Levels(feature.name, feature.levels)
            condition = stated.get(feature.name, replace(free, missing=True))
            condition = translate(replace(condition, missing=condition.missing and may_miss), claimed, domain)
            if isinstance(condition, Interval) and domain.whole[domain.position[feature.name]]:
                condition = replace(condition, low=float(np.ceil(condition.low)), high=float(np.floor(condition.high)))
            restated.append(condition)
    return tuple(restated)


def _carried_over(point: np.ndarray, claimed: Domain, domain: Domain) -> np.ndarray:
    """The explained row's values, wherever the other domain has them."""
    near = domain.origin.copy()
    for feature, held in zip(claimed.features, point.tolist(), strict=True):
        if feature.name in domain.position:
            f, own = domain.position[feature.name], domain[feature.name]
            value: Any = held if isinstance(feature, Number) or held != held else feature.levels[int(held)]
            if value != value or (isinstance(own, Number) and isinstance(feature, Number)):
                near[f] = np.floor(value) if domain.whole[f] else value
            elif not isinstance(own, Number) and value in own.levels:
                near[f] = own.levels.index(value)
    return near


def _class_of(prediction: Level, classes: tuple[Level, ...]) -> int:
    if prediction not in classes:
        raise InputError(f"The model has no class {prediction!r}. Its classes are {list(classes)}.")
    return classes.index(prediction)

"""Proving or refuting a rule that someone else wrote."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from anchorex_plugin.engine.claims import parse_mapping, restate, translate, value_meeting
from anchorex_plugin.engine.stage import Stage
from anchorex_plugin.engine.variants import Variants
from anchorex_plugin.engine.witness import nearest_point, witness
from anchorex_plugin.ir.conditions import Condition, Interval, Levels
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.features import Category, Number
from anchorex_plugin.ir.fidelity import check_fidelity
from anchorex_plugin.ir.table import InputFormat, Level
from anchorex_plugin.reading import as_spelled, find_columns, plain
from anchorex_plugin.results.answers import Verdict
from anchorex_plugin.results.rule import Rule
from anchorex_plugin.search.task import Task


def check_rule(variants: Variants, rule: Any, prediction: Level, time_limit: float | None) -> Verdict:
    if isinstance(rule, Rule):
        if not rule.exists:
            raise InputError("There is no rule to check: this result covers nothing.")
        conditions, claimed, near = rule.conditions, rule.domain, rule.point
        prediction = rule.prediction if prediction is None else prediction
    elif isinstance(rule, Mapping):
        usual = variants.stage(variants.shape)[0]
        conditions, claimed = parse_mapping(rule, usual.domain)
        # A counterexample is the more telling the more it looks like a real row.
        n_met = claimed.count_true(conditions, usual.points)
        near = usual.points[n_met.argmax()] if len(n_met) else claimed.origin
    else:
        raise InputError(f"Expected a Rule or a mapping from features to ranges and sets, not {type(rule).__name__}.")
    forms, verdicts = _forms(variants, claimed), []
    for form in forms:
        stage, seconds = _stage_for(variants, claimed, form), time_limit and time_limit / len(forms)
        start = _carried_over(near, claimed, stage.domain)
        verdict = _check_on(stage, _restated(conditions, claimed, stage.domain), start, prediction, seconds)
        if verdict is not None and verdict.counterexample is not None:
            ignored = _ignored_values(variants, stage.domain, rule if isinstance(rule, Mapping) else {})
            return replace(verdict, counterexample=verdict.counterexample | ignored)
        verdicts += [] if verdict is None else [verdict]
    if not verdicts:
        raise InputError("The rule covers no row that the model accepts.")
    verdict = next((verdict for verdict in verdicts if not verdict.holds), verdicts[0])
    return replace(verdict, forms=forms if variants.source.quirks.form_matters else ())


def _check_on(
    stage: Stage, conditions: tuple[Condition, ...], near: np.ndarray, prediction: Level, time_limit: float | None
) -> Verdict | None:
    """None if the conditions cover no row."""
    model, domain = stage.model, stage.domain
    box = model.grid.box(conditions)
    if not all(len(model.grid.cells_in(box, domain.position[condition.feature])) for condition in conditions):
        return None
    start, guess, _ = stage.classify(nearest_point(model, model.grid.region(box), near, conditions)[None])
    label = int(guess[0]) if prediction is None else _class_of(plain(prediction), model.classes)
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


def _ignored_values(variants: Variants, domain: Domain, mapping: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
    """For the columns that the model ignores: what the mapping asks for, or else what a reference holds."""
    references, used = variants.references, {domain.names[j] for f in domain.features for j in f.columns}
    values = references.table.record(0) if references is not None and len(references.table) else {}
    values |= {domain.name_for(plain(key)): value_meeting(wanted) for key, wanted in mapping.items()}
    return {name: plain(values[name]) for name in domain.names if name in values and name not in used}


def _names_for(variants: Variants, claimed: Domain) -> tuple[Hashable, ...]:
    source = variants.source
    names = variants.names or source.names
    if names is not None and claimed.named:
        return as_spelled(names, claimed.names)
    if len(claimed.names) != len(source.inputs):
        raise InputError(f"The rule is about {len(claimed.names)} columns, the model about {len(source.inputs)}.")
    return claimed.names


def _forms(variants: Variants, claimed: Domain) -> tuple[InputFormat, ...]:
    """The forms of input to check. A rule that is tied to none also covers those that this model rounds differently."""
    names, inputs = _names_for(variants, claimed), variants.source.inputs
    if not variants.source.quirks.form_matters:
        return (InputFormat(),)
    if not claimed.quirks.form_matters:
        narrow = InputFormat(dtypes=tuple("float32" if _survive_float32(raw.levels) else "float64" for raw in inputs))
        return tuple(dict.fromkeys([variants.shape.form, InputFormat(), narrow]))
    if (dtypes := claimed.form.dtypes) is None:
        return (claimed.form,)
    found = find_columns(names, claimed.names)
    return (replace(claimed.form, dtypes=tuple("float32" if j is None else dtypes[j] for j in found)),)


def _survive_float32(levels: Sequence[Level]) -> bool:
    return all(float(np.float32(level)) == level for level in levels if isinstance(level, int | float))


def _stage_for(variants: Variants, claimed: Domain, form: InputFormat) -> Stage:
    def build() -> Stage:
        widest = variants.domains.widest(_names_for(variants, claimed), form)
        model = variants.builder.build(restate(claimed, widest, variants.source))
        check_fidelity(model)
        return Stage(model, variants.method, np.empty((0, len(model.theory.features))), np.empty(0, np.intp))

    return variants.domains.remember(("claim", replace(claimed, missing=frozenset()), form), build)


def _in_float32(interval: Interval) -> Interval:
    """Only the float32 values, so that a counterexample is still covered once it has that dtype."""
    with np.errstate(over="ignore"):
        low, high = np.float32(interval.low), np.float32(interval.high)
        low = np.nextafter(low, np.float32(np.inf)) if float(low) < interval.low else low
        high = np.nextafter(high, np.float32(-np.inf)) if float(high) > interval.high else high
    return replace(interval, low=float(low), high=float(high))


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
            dtypes, column = domain.form.dtypes, domain[feature.name].columns[0]
            if isinstance(condition, Interval) and dtypes and dtypes[column] == "float32":
                condition = _in_float32(condition)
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

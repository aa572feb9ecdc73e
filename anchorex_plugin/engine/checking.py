"""Proving or refuting a rule that someone else wrote."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from anchorex_plugin.engine.cache import ModelCache
from anchorex_plugin.engine.claims import parse_mapping, restate, translate, value_meeting
from anchorex_plugin.engine.prepared import PreparedModel
from anchorex_plugin.engine.witness import nearest_points, witnesses
from anchorex_plugin.ir.conditions import Condition, Interval, Levels
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.features import Category, Number
from anchorex_plugin.ir.fidelity import check_fidelity
from anchorex_plugin.ir.table import InputFormat, Level
from anchorex_plugin.reading import as_spelled, find_columns, plain, read_points
from anchorex_plugin.results.answers import Verdict
from anchorex_plugin.results.conjunction import Conjunction
from anchorex_plugin.results.output import Output
from anchorex_plugin.results.reason import Reason
from anchorex_plugin.search import Task


def check_rule(cache: ModelCache, rule: Any, prediction: Level, data: Any, time_limit: float | None) -> Verdict:
    """A reason's proof is checked in its place, but the reason itself is measured on `data`."""
    if isinstance(rule, Conjunction):
        proof = rule.proof if isinstance(rule, Reason) and rule.proof and rule.proof.exists else rule
        if not proof.exists:
            raise InputError("There is no rule to check: this result covers nothing.")
        prediction = _own_prediction(rule, cache.output) if prediction is None else prediction
        verdict = _check(cache, proof.conditions, proof.domain, proof.point, prediction, time_limit, {})
        verdict = verdict if proof is rule else replace(verdict, of_reason=True)
        return verdict if data is None else _measured(cache, verdict, data, rule.covers(data))
    if not isinstance(rule, Mapping):
        raise InputError(
            f"Expected a Rule, a Reason or a mapping from features to ranges and sets, not {type(rule).__name__}."
        )
    usual = cache.prepared()
    conditions, claimed = parse_mapping(rule, usual.domain, cache.source)
    if claimed.features != usual.domain.features:
        # A clause lists the levels that meet it, so it must be made again for those that the mapping adds.
        known = cache.inputs.known(cache.inputs.schema)
        features = (
            claimed[x.name] if isinstance(x, Category) and x.name in claimed.position else x for x in known.features
        )
        claimed = replace(claimed, clauses=cache.inputs.restricted(replace(known, features=tuple(features))).clauses)
    # A counterexample is the more telling the more it looks like a real row.
    n_met = claimed.count_true(conditions, usual.points)
    near = usual.points[n_met.argmax()] if len(n_met) else claimed.origin
    verdict = _check(cache, conditions, claimed, near, prediction, time_limit, rule)
    if data is None:
        return verdict
    points = read_points(data, claimed)
    covered = claimed.admits(points) & (claimed.count_true(conditions, points) == len(conditions))
    return _measured(cache, verdict, data, covered)


def _own_prediction(rule: Conjunction, output: Output) -> Level:
    """A band's number or name means nothing under other cut-offs, unless the bands are a classifier's two classes."""
    theirs = rule.output
    if theirs.cutoffs != output.cutoffs and any(x.cutoffs and not x.model_classes for x in (theirs, output)):
        raise InputError(
            f"The rule is about the cut-offs {list(theirs.cutoffs)}, but this explainer has {list(output.cutoffs)}. "
            "Make it with the rule's cutoffs, or pass the prediction to check."
        )
    if rule.prediction not in theirs.classes:
        return rule.prediction
    # Either side may have named its classes.
    at = theirs.classes.index(rule.prediction)
    if not theirs.model_classes:
        return output.classes[at] if theirs.cutoffs else rule.prediction
    return dict(zip(output.model_classes, output.classes, strict=False)).get(theirs.model_classes[at], rule.prediction)


def _measured(cache: ModelCache, verdict: Verdict, data: Any, covered: np.ndarray) -> Verdict:
    rows, schema = cache.inputs.read(data)
    classes = cache.classify(rows.take(np.flatnonzero(covered)), schema)
    n_violations = int((classes != cache.source.classes.index(verdict.prediction)).sum())
    return replace(verdict, n_rows=len(covered), n_covered=len(classes), n_violations=n_violations)


def _check(
    cache: ModelCache,
    conditions: tuple[Condition, ...],
    claimed: Domain,
    near: np.ndarray,
    prediction: Level,
    time_limit: float | None,
    mapping: Mapping[Hashable, Any],
) -> Verdict:
    forms, verdicts = _forms(cache, claimed), []
    for form in forms:
        prepared, seconds = _prepared_for(cache, claimed, form), time_limit and time_limit / len(forms)
        start = _carried_over(near, claimed, prepared.domain)
        verdict = _check_on(prepared, _restated(conditions, claimed, prepared.domain), start, prediction, seconds)
        if verdict is not None and verdict.counterexample is not None:
            ignored = _ignored_values(cache, prepared.domain, mapping)
            return replace(verdict, counterexample=verdict.counterexample | ignored, domain=claimed)
        verdicts += [] if verdict is None else [verdict]
    if not verdicts:
        raise InputError("The rule covers no row that the model accepts.")
    verdict = next((verdict for verdict in verdicts if not verdict.holds), verdicts[0])
    return replace(verdict, domain=claimed, forms=forms if cache.source.quirks.form_matters else ())


def _check_on(
    prepared: PreparedModel,
    conditions: tuple[Condition, ...],
    near: np.ndarray,
    prediction: Level,
    time_limit: float | None,
) -> Verdict | None:
    """None if the conditions cover no row."""
    model, domain = prepared.model, prepared.domain
    box = model.grid.box(conditions)
    if not all(len(model.grid.cells_in(box, domain.position[condition.feature])) for condition in conditions):
        return None
    point = nearest_points(model, model.grid.region(box), near[None], conditions)
    start = model.grid.locate(point)
    label = int(prepared.classify(point)[0][0]) if prediction is None else _class_of(plain(prediction), model.classes)
    with prepared.searcher() as searcher:
        searcher.start(Task(start[0], label, box, time_limit=time_limit))
        kind, region = searcher.find_counterexample(box)
        if region is not None and prediction is None and not domain.admits(model.grid.point(start))[0]:
            # The first guess broke the theory, so its label meant nothing. The counterexample's does.
            label = int(prepared.classify(nearest_points(model, region, near[None], conditions))[0][0])
            kind, region = searcher.find_counterexample(box, label)
    if region is None or kind == "tie":
        undecided: Any = None if kind == "none" else kind
        return Verdict(None if undecided else True, model.classes[label], undecided=undecided)
    (found,) = witnesses(model, domain, nearest_points(model, region, near[None], conditions), label)
    return Verdict(False, model.classes[label], found.row, found.label)


def _ignored_values(cache: ModelCache, domain: Domain, mapping: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
    """For the columns that the model ignores: what the mapping asks for, or else what a reference holds."""
    references, used = cache.references, {domain.names[j] for f in domain.features for j in f.columns}
    values = references.table.record(0) if references is not None and len(references.table) else {}
    values |= {domain.name_for(plain(key)): value_meeting(wanted) for key, wanted in mapping.items()}
    return {name: plain(values[name]) for name in domain.names if name in values and name not in used}


def _names_for(cache: ModelCache, claimed: Domain) -> tuple[Hashable, ...]:
    source = cache.source
    names = cache.inputs.names or source.names
    if names is not None and claimed.named:
        return as_spelled(names, claimed.names)
    if len(claimed.names) != len(source.inputs):
        raise InputError(f"The rule is about {len(claimed.names)} columns, the model about {len(source.inputs)}.")
    return claimed.names


def _forms(cache: ModelCache, claimed: Domain) -> tuple[InputFormat, ...]:
    """The forms of input to check. A rule that is tied to none also covers those that this model rounds differently."""
    names, inputs = _names_for(cache, claimed), cache.source.inputs
    if not cache.source.quirks.form_matters:
        return (InputFormat(),)
    if not claimed.quirks.form_matters:
        narrow = InputFormat(dtypes=tuple("float32" if _survive_float32(raw.levels) else "float64" for raw in inputs))
        return tuple(dict.fromkeys([cache.inputs.schema.form, InputFormat(), narrow]))
    if (dtypes := claimed.form.dtypes) is None:
        return (claimed.form,)
    found = find_columns(names, claimed.names)
    return (replace(claimed.form, dtypes=tuple("float32" if j is None else dtypes[j] for j in found)),)


def _survive_float32(levels: Sequence[Level]) -> bool:
    return all(float(np.float32(level)) == level for level in levels if isinstance(level, int | float))


def _prepared_for(cache: ModelCache, claimed: Domain, form: InputFormat) -> PreparedModel:
    def build() -> PreparedModel:
        widest = cache.domains.widest(_names_for(cache, claimed), form)
        model = cache.builder.build(restate(claimed, widest, cache.source))
        check_fidelity(model, None, cache.inputs.awaits_names())
        return PreparedModel(model, cache.method, np.empty((0, len(model.theory.features))), np.empty(0, np.intp))

    return cache.domains.remember(("claim", replace(claimed, missing=frozenset()), form), build)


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

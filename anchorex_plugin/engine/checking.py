"""Proving or refuting a rule that someone else wrote."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from anchorex_plugin.engine.bounds import overshoot
from anchorex_plugin.engine.cache import ModelCache
from anchorex_plugin.engine.segments import Part, Segment, ignored_values, input_forms, parts_of, read_segment
from anchorex_plugin.engine.witness import nearest_points, witnesses
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.table import Level
from anchorex_plugin.reading import plain
from anchorex_plugin.results.answers import Verdict
from anchorex_plugin.results.conjunction import Conjunction
from anchorex_plugin.results.output import Output
from anchorex_plugin.results.reason import Reason
from anchorex_plugin.search import Task


def check_rule(cache: ModelCache, rule: Any, prediction: Level, data: Any, time_limit: float | None) -> Verdict:
    """A reason's proof is checked in its place, but the reason itself is measured on `data`."""
    proof = rule.proof if isinstance(rule, Reason) and rule.proof and rule.proof.exists else rule
    segment = read_segment(cache, proof)
    if prediction is None and isinstance(rule, Conjunction):
        prediction = _own_prediction(rule, cache.output)
    verdict, features = _check(cache, segment, prediction, time_limit), tuple(c.feature for c in segment.conditions)
    verdict = replace(verdict, of_reason=proof is not rule, features=features, output=cache.output)
    if data is None:
        return verdict
    if verdict.holds is False:
        verdict = replace(verdict, overshoot=overshoot(cache, segment, verdict.prediction, time_limit))
    return _measured(cache, verdict, data, rule.covers(data) if isinstance(rule, Conjunction) else segment.covers(data))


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


def _check(cache: ModelCache, segment: Segment, prediction: Level, time_limit: float | None) -> Verdict:
    parts, verdicts = parts_of(cache, segment), []
    for part in parts:
        verdict = _check_on(part, prediction, time_limit and time_limit / len(parts))
        if verdict.counterexample is not None:
            ignored = ignored_values(cache, part.prepared.domain, segment.mapping)
            asked = {segment.domain.name_for(plain(key)) for key in segment.mapping}
            named = () if cache.inputs.awaits_names() else cache.identifiers(cache.inputs.schema)
            borrowed = tuple(name for name in (*ignored, *named) if name not in asked)
            return replace(
                verdict, counterexample=verdict.counterexample | ignored, domain=segment.domain, borrowed=borrowed
            )
        verdicts.append(verdict)
    verdict = next((verdict for verdict in verdicts if not verdict.holds), verdicts[0])
    forms = input_forms(cache, segment.domain) if cache.source.quirks.form_matters else ()
    return replace(verdict, domain=segment.domain, forms=forms)


def _check_on(part: Part, prediction: Level, time_limit: float | None) -> Verdict:
    prepared, conditions, box, near = part
    model, domain = prepared.model, prepared.domain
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


def _class_of(prediction: Level, classes: tuple[Level, ...]) -> int:
    if prediction not in classes:
        raise InputError(f"The model has no class {prediction!r}. Its classes are {list(classes)}.")
    return classes.index(prediction)

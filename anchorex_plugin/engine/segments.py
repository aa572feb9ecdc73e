"""The rows that a rule, a reason or a mapping covers, as boxes of a model that it need not have come from."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from anchorex_plugin.engine.cache import ModelCache
from anchorex_plugin.engine.claims import parse_mapping, restate, translate, value_meeting
from anchorex_plugin.engine.identifiers import narrowed
from anchorex_plugin.engine.prepared import PreparedModel
from anchorex_plugin.engine.unseen import accepted, unseen_levels
from anchorex_plugin.ir.conditions import Condition, Interval, Levels
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.features import Category, Number
from anchorex_plugin.ir.fidelity import check_fidelity
from anchorex_plugin.ir.floats import inward
from anchorex_plugin.ir.probing import with_level
from anchorex_plugin.ir.table import InputFormat, Level
from anchorex_plugin.reading import as_spelled, find_columns, plain, read_points
from anchorex_plugin.results.conjunction import Conjunction


class Segment(NamedTuple):
    """The rows of `scope` that meet some conditions."""

    conditions: tuple[Condition, ...]
    scope: Domain
    domain: Domain
    near: np.ndarray
    """A point of `domain` that the rows shown should resemble."""
    mapping: Mapping[Hashable, Any]
    """As the user wrote it, with the columns that the model ignores."""

    def covers(self, data: Any) -> np.ndarray:
        points = read_points(data, self.scope)
        return self.scope.admits(points) & (self.scope.count_true(self.conditions, points) == len(self.conditions))


class Part(NamedTuple):
    """A segment in the terms of the model for one form of input."""

    prepared: PreparedModel
    conditions: tuple[Condition, ...]
    box: np.ndarray
    near: np.ndarray


def read_segment(cache: ModelCache, rule: Any) -> Segment:
    if isinstance(rule, Conjunction):
        if not rule.exists:
            raise InputError("There is no rule here: this result covers nothing.")
        return Segment(rule.conditions, rule.domain, rule.domain, rule.point, {})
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
    # A row that is shown is the more telling the more it looks like a real row.
    n_met = claimed.count_true(conditions, usual.points)
    near = usual.points[n_met.argmax()] if len(n_met) else claimed.origin
    unread = cache.identifiers(cache.inputs.schema) - {condition.feature for condition in conditions}
    kept = [f for f, feature in enumerate(claimed.features) if feature.name not in unread]
    claimed = narrowed(claimed, kept)
    return Segment(conditions, claimed, claimed, near[kept], rule)


def parts_of(cache: ModelCache, segment: Segment) -> list[Part]:
    """One for each form of input in which the conditions can be met. There is at least one."""
    claimed, parts = segment.scope, []
    for form in input_forms(cache, claimed):
        prepared = _prepared_for(cache, claimed, form)
        grid, domain = prepared.model.grid, prepared.domain
        conditions = _restated(segment.conditions, claimed, domain)
        box = grid.box(conditions)
        if np.bincount(grid.slot_feature, box).all():  # every feature has a cell
            parts.append(Part(prepared, conditions, box, _carried_over(segment.near, segment.domain, domain)))
    if not parts:
        raise InputError("The rule covers no row that the model accepts.")
    return parts


def ignored_values(cache: ModelCache, domain: Domain, mapping: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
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


def input_forms(cache: ModelCache, claimed: Domain) -> tuple[InputFormat, ...]:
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
        widest = _with_seen_levels(cache, cache.domains.widest(_names_for(cache, claimed), form))
        model = cache.builder.build(restate(claimed, widest, cache.source))
        check_fidelity(model, None, cache.inputs.awaits_names())
        return PreparedModel(model, cache.method, np.empty((0, len(model.theory.features))), np.empty(0, np.intp))

    return cache.domains.remember(("claim", replace(claimed, missing=frozenset()), form), build)


def _with_seen_levels(cache: ModelCache, domain: Domain) -> Domain:
    """A model that stores only hashes of its levels can tell apart some that it cannot name."""
    for f, feature in enumerate(domain.features):
        if isinstance(feature, Category) and cache.references is not None:
            levels = accepted(cache.source, domain, f, unseen_levels(cache.references.table, feature))
            domain = with_level(domain, f, *levels)
    return domain


def _in_float32(interval: Interval) -> Interval:
    """Only the float32 values, so that a counterexample is still covered once it has that dtype."""
    low, high = inward(interval.low, interval.high, np.dtype(np.float32))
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

"""A saved or hand-written rule, restated in the terms of a model that it may not have come from."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from anchorex_plugin.engine.unseen import accepted, made_up
from anchorex_plugin.ir.conditions import Condition, Interval, Levels
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.features import NO_LEVEL, Category, Feature, Number, OneHot
from anchorex_plugin.ir.probing import accepts_levels, with_level
from anchorex_plugin.ir.source import Source
from anchorex_plugin.ir.table import Level
from anchorex_plugin.reading import find_columns, plain, read_range

_MOST_ENUMERATED = 1000


def parse_mapping(
    mapping: Mapping[Hashable, Any], domain: Domain, source: Source
) -> tuple[tuple[Condition, ...], Domain]:
    """Conditions from closed ranges, sets and single values, and the domain with the values that they add."""
    conditions: list[Condition] = []
    features = list(domain.features)
    for key, wanted in mapping.items():
        if (name := domain.name_for(plain(key))) not in domain.position:
            if name in domain.names and not any(domain.names.index(name) in f.columns for f in features):
                continue
            raise InputError(f"The rule mentions {name!r}, but the features are {list(domain.position)}.")
        feature = domain[name]
        if isinstance(wanted, tuple | list) and isinstance(feature, Number):
            conditions.append(read_range(name, wanted))
            continue
        values = _listed(wanted)
        is_missing = feature.is_missing if isinstance(feature, Category) else pd.isna
        present = sorted((value for value in values if not is_missing(value)), key=repr)
        missing = len(present) < len(values)
        if isinstance(feature, Number):
            conditions.append(replace(_span(feature, present), missing=missing))
            continue
        unknown = [value for value in present if value not in feature.levels]
        if NO_LEVEL in source.inputs[feature.columns[0]].levels:
            domain = with_level(domain, domain.position[name], *unknown)
        elif unknown:
            raise InputError(f"{name!r} has no level {unknown[0]!r}. Its levels are {list(feature.levels)}.")
        conditions.append(Levels(name, tuple(present), missing))
    return tuple(conditions), replace(domain, missing=domain.missing | {c.feature for c in conditions if c.missing})


def value_meeting(wanted: Any) -> Any:
    """A value that meets a mapping's range, set or single value."""
    return min((value for value in _listed(wanted) if value is not None), key=repr, default=0)


def _listed(wanted: Any) -> list[Any]:
    return [plain(value) for value in (wanted if pd.api.types.is_list_like(wanted) else [wanted])]


def _span(feature: Number, values: list[Any]) -> Interval:
    if not values:
        return Interval(feature.name, np.inf, -np.inf)
    if not all(isinstance(value, Real) for value in values):
        raise InputError(f"{feature.name!r} is a number, so it cannot be {values!r}.")
    if len(values) > 1 and (feature.kind == "real" or max(values) - min(values) >= len(values)):
        raise InputError(f"{feature.name!r} is a number: give one value, or a range (low, high), not {values!r}.")
    return Interval(feature.name, float(min(values)), float(max(values)))


def restate(claimed: Domain, widest: Domain, source: Source) -> Domain:
    """The rows of a rule's domain that a model accepts, over that model's columns and with its missing values."""
    found = find_columns(claimed.names, widest.names)
    own = {feature.columns[0]: i for i, feature in enumerate(widest.features)}
    features: list[Feature] = []
    for feature in claimed.features:
        columns = [found[j] for j in feature.columns]
        if None in columns:
            raise InputError(f"The rule is about a column {feature.name!r}, which this model does not have.")
        if isinstance(feature, OneHot):
            if not all(j in own and isinstance(widest.features[own[j]], Number) for j in columns):
                raise InputError(f"This model does not take the one-hot group {feature.name!r} as numbers.")
            features.append(replace(feature, columns=tuple(columns)))  # type: ignore[arg-type]
        elif columns[0] in own:
            features.append(_shared(feature, own[columns[0]], widest, source))  # type: ignore[index]
    covered = {j for feature in features for j in feature.columns}
    features += [_with_any_level(widest, i, source) for j, i in own.items() if j not in covered]
    nullable = {widest[name].columns for name in widest.missing}
    missing = frozenset(f.name for f in features if f.columns in nullable and not isinstance(f, OneHot))
    domain = replace(widest, features=tuple(features), missing=missing)
    kept = [c for c in claimed.clauses if all(condition.feature in domain.position for condition in c.conditions)]
    clauses = (replace(c, conditions=tuple(translate(x, claimed, domain) for x in c.conditions)) for c in kept)
    return replace(domain, clauses=tuple(clauses))


def translate(condition: Condition, claimed: Domain, domain: Domain) -> Condition:
    """A condition on a feature that may have become a category, or one in which None is now a level."""
    before, feature = claimed[condition.feature], domain[condition.feature]
    if not isinstance(feature, Category):
        return condition
    if isinstance(condition, Interval):
        levels = tuple(level for level in feature.levels if condition.low <= level <= condition.high)  # type: ignore[operator]
        return Levels(condition.feature, levels, condition.missing)
    none_was_missing = isinstance(before, Category) and before.none_is_missing
    missing = condition.missing or (None in condition.levels and feature.none_is_missing)
    return Levels(condition.feature, condition.levels + (None,) * (condition.missing and none_was_missing), missing)


def _shared(feature: Number | Category, i: int, widest: Domain, source: Source) -> Feature:
    own = widest.features[i]
    assert not isinstance(own, OneHot)
    if isinstance(own, Number):
        if isinstance(feature, Category):
            numbers = (x for x in feature.levels if isinstance(x, Real) and own.low <= float(x) <= own.high)
            return _inhabited(Category(feature.name, own.column, tuple(numbers)))
        kind = own.kind if feature.kind == "real" else feature.kind
        low, high = max(feature.low, own.low), min(feature.high, own.high)
        low, high = (low, high) if kind == "real" else (float(np.ceil(low)), float(np.floor(high)))
        return replace(feature, column=own.column, kind=kind, low=low, high=high)
    levels: tuple[Level, ...]
    if isinstance(feature, Category):
        levels = feature.levels + (None,) * feature.none_is_missing
    elif feature.kind != "real" and feature.high - feature.low < _MOST_ENUMERATED:
        levels = tuple(range(int(feature.low), int(feature.high) + 1))
    else:
        raise InputError(f"The rule takes {feature.name!r} as any number, but this model takes it as a category.")
    levels = tuple(level for level in levels if not own.is_missing(level))
    taken = (level for level in levels if level in own.levels or accepts_levels(source, widest, i, [level]))
    return _inhabited(replace(own, name=feature.name, levels=tuple(taken)))


def _inhabited(feature: Category) -> Category:
    if not feature.levels:
        raise InputError(f"This model takes none of the rule's levels of {feature.name!r}.")
    return feature


def _with_any_level(widest: Domain, i: int, source: Source) -> Feature:
    """A rule says nothing of a column that is new to it, so it covers levels that the model has never seen."""
    feature = widest.features[i]
    if not isinstance(feature, Category):
        return feature
    return replace(feature, levels=(*feature.levels, *accepted(source, widest, i, [made_up(feature)])))

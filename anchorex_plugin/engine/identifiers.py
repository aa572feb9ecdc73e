"""Columns such as names, which a model takes as a category and never splits on.

A domain lists its categories' levels. With such a column in it, a result would hold every name in the training data,
and would cover nobody new. So results treat it as a column that the model ignores.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from anchorex_plugin.engine.domains import Schema
from anchorex_plugin.engine.inputs import Inputs
from anchorex_plugin.engine.unseen import accepted, made_up
from anchorex_plugin.ir.builder import Builder
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.features import Category
from anchorex_plugin.ir.probing import Prober
from anchorex_plugin.results.collection import Collection
from anchorex_plugin.results.reason import Reason
from anchorex_plugin.results.rule import Rule

_MOST_LEVELS = 20
C = TypeVar("C", bound=Collection)


def identifiers(builder: Builder, inputs: Inputs, schema: Schema) -> frozenset[Hashable]:
    """The categories of many levels that no split or clause reads, and in which the model accepts any value."""

    def build() -> frozenset[Hashable]:
        known = inputs.known(schema)
        read = Prober(builder.source, known).feature_of[builder.forest.splits.column]
        domain = inputs.reference_points(schema)[0]
        constrained = {condition.feature for clause in domain.clauses for condition in clause.conditions}
        return frozenset(
            x.name
            for f, x in enumerate(known.features)
            if isinstance(x, Category) and len(x.levels) > _MOST_LEVELS and f not in read
            if x.name in domain.missing - constrained and accepted(builder.source, known, f, [made_up(x)])
        )

    return inputs.domains.remember(("identifiers", schema), build)


def levelled(names: frozenset[Hashable], domain: Domain, points: np.ndarray) -> np.ndarray:
    """The points with one level in these features, so that no rule can tell rows apart by them."""
    return np.where([x.name in names for x in domain.features], 0.0, points) if names else points


def narrowed(domain: Domain, kept: list[int]) -> Domain:
    """The domain with only the features at these positions."""
    features = tuple(domain.features[f] for f in kept)
    return replace(domain, features=features, missing=domain.missing & {x.name for x in features})


def without(names: frozenset[Hashable], results: C) -> C:
    """The results for `levelled` rows, over domains that lack those features."""
    if not names or not len(results):
        return results
    kept = [f for f, x in enumerate(results[0].domain.features) if x.name not in names]
    shared: dict[Domain, Domain] = {}

    def reduced(result: Any, row: int) -> Any:
        domain = narrowed(result.domain, kept)
        conditions = tuple(x for x in result.conditions if x.feature not in names)
        result = replace(
            result, conditions=conditions, domain=shared.setdefault(domain, domain), point=result.point[kept]
        )
        if isinstance(result, Reason) and result.proof is not None:
            return replace(result, proof=reduced(result.proof, row))
        if isinstance(result, Rule) and (evidence := result.evidence) and evidence.row is not None:
            own = {name: value for name, value in results.table.record(row).items() if name in names}
            return replace(result, evidence=replace(evidence, row=evidence.row | own))
        return result

    return replace(results, results=results.per_row.restated(reduced, kept))

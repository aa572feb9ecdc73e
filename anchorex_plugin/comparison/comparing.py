"""Ranking a row's features by attribution, and proving how many of them it takes to force the prediction."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, Protocol

import numpy as np

from anchorex_plugin.comparison.computed import compute_values
from anchorex_plugin.comparison.given import read_values
from anchorex_plugin.comparison.result import USUAL_TOP, Comparison, RowComparison
from anchorex_plugin.ir.conditions import Condition, Interval, Levels
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.features import Number
from anchorex_plugin.ir.probing import Prober
from anchorex_plugin.ir.source import Source
from anchorex_plugin.results.answers import Verdict
from anchorex_plugin.results.collection import Collection
from anchorex_plugin.results.conjunction import Conjunction, References
from anchorex_plugin.results.rule import Rule


class Explainer(Protocol):
    """What a comparison asks of `AnchoredExplainer`, which imports this package."""

    fingerprint: str

    @property
    def source(self) -> Source: ...
    @property
    def references(self) -> References | None: ...
    def check(self, rule: Conjunction, *, time_limit: float | None) -> Verdict: ...


def compare(explainer: Explainer, explanation: Any, shap_values: Any, time_limit: float | None) -> Comparison:
    if not isinstance(explanation, Collection):
        hint = " For one row, pass `explanation[[i]]`." * isinstance(explanation, Conjunction)
        given = type(explanation).__name__
        raise InputError(f"Expected the result of `explainer(X)` or `explainer.reasons(X)`, not {given}.{hint}")
    if explanation.fingerprint != explainer.fingerprint:
        raise InputError(
            f"These {explanation.noun}s explain another model. Explain the rows with this explainer first."
        )
    if not len(explanation):
        return Comparison((), explanation.index)
    prober = Prober(explainer.source, explanation[0].domain)
    classes = np.array([explainer.source.classes.index(rule.prediction) for rule in explanation])
    if shap_values is None:
        values = compute_values(prober, explanation.table, classes, explainer.references)
    else:
        values = read_values(shap_values, prober, explanation.table, classes)
    rows = (_compare_row(explainer, *pair, time_limit) for pair in zip(explanation, values, strict=True))
    return Comparison(tuple(rows), explanation.index)


def _compare_row(explainer: Explainer, rule: Conjunction, values: np.ndarray, seconds: float | None) -> RowComparison:
    sums = {feature.name: float(values[list(feature.columns)].sum()) for feature in rule.domain.features}
    ranked = sorted(sums, key=lambda name: -sums[name])
    fixed = tuple(_as_in_row(rule, name) for name in ranked)
    most_checks = 1 + (len(ranked) + 1).bit_length()

    def check(n: int) -> Verdict:
        nobody = np.empty(0, np.intp)
        claim = Rule(
            rule.prediction, fixed[:n], rule.domain, rule.point, nobody, nobody, 0, 0, False, output=rule.output
        )
        return explainer.check(claim, time_limit=None if seconds is None else seconds / most_checks)

    n_top = len(rule.conditions) if rule.exists else min(USUAL_TOP, len(ranked))
    verdicts = _bisect(check, n_top, len(ranked))
    at_least = max((n + 1 for n, verdict in verdicts.items() if verdict.holds is False), default=0)
    at_most = min((n for n, verdict in verdicts.items() if verdict.holds), default=None)
    attributions = {name: sums[name] for name in ranked}
    return RowComparison(rule, attributions, tuple(ranked[:n_top]), verdicts[n_top], at_least, at_most)


def _bisect(check: Callable[[int], Verdict], first: int, last: int) -> dict[int, Verdict]:
    """Fixing more features never undoes a proof. After an undecided check, go on among the larger and easier ones."""
    verdicts, low, high, n = {}, 0, last + 1, first
    while low < high:
        verdicts[n] = check(n)
        low, high = (low, n) if verdicts[n].holds else (n + 1, high)
        n = (low + high) // 2
    return verdicts


def _as_in_row(rule: Conjunction, name: Hashable) -> Condition:
    feature, value = rule.domain[name], rule.point.item(rule.domain.position[name])
    if isinstance(feature, Number):
        return Interval(name, np.inf, -np.inf, missing=True) if np.isnan(value) else Interval(name, value, value)
    return Levels(name, (), missing=True) if np.isnan(value) else Levels(name, (feature.levels[int(value)],))

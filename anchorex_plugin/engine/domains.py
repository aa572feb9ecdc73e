"""The domains that a model accepts, from the widest to one that fits a container and the references."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from anchorex_plugin.engine.unseen import accepted, rename_domain, unseen_levels
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.features import NO_LEVEL, Category, Number
from anchorex_plugin.ir.floats import EXACT_INTEGERS
from anchorex_plugin.ir.probing import widest_domain, with_level
from anchorex_plugin.ir.source import Source
from anchorex_plugin.ir.table import InputFormat, Level, Table

if TYPE_CHECKING:
    from anchorex_plugin.theory.constraints import Theory

_MOST_REMEMBERED = 48
T = TypeVar("T")


class Schema(NamedTuple):
    """What a container says about its columns."""

    names: tuple[Hashable, ...] | None
    form: InputFormat = InputFormat()
    kinds: tuple[tuple[int, str], ...] = ()
    categories: tuple[tuple[int, tuple[Level, ...]], ...] = ()


class Domains:
    """Probes the model for domains, and remembers the recent ones along with whatever is built on them."""

    def __init__(self, source: Source, theory: Theory | None) -> None:
        self.source, self.theory = source, theory
        self._remembered: OrderedDict = OrderedDict()

    def remember(self, key: Hashable, build: Callable[[], T]) -> T:
        """Two threads may build the same thing. A lock would stall one, and a forked child could inherit it held."""
        value = self._remembered.get(key)
        if value is None:
            value = self._remembered.setdefault(key, build())
        with suppress(KeyError):
            self._remembered.move_to_end(key)
        if len(self._remembered) > _MOST_REMEMBERED:
            self._remembered.popitem(last=False)
        return value

    def widest(self, names: tuple[Hashable, ...] | None, form: InputFormat) -> Domain:
        return self.remember(("widest", names, form), lambda: widest_domain(self.source, names, form))

    def typed(self, schema: Schema) -> Domain:
        """The widest domain, narrowed by the columns' dtypes."""

        def build() -> Domain:
            domain = self.widest(schema.names, schema.form)
            features, kinds, categories = list(domain.features), dict(schema.kinds), dict(schema.categories)
            for i, feature in enumerate(features):
                if not isinstance(feature, Number) or self.source.inputs[feature.column].kind == "bool":
                    continue
                if feature.column in categories:
                    features[i] = Category(feature.name, feature.column, _as_numbers(categories[feature.column]))
                elif feature.column in kinds and feature.kind != "bool":
                    low, high = (0.0, 1.0) if kinds[feature.column] == "bool" else (-EXACT_INTEGERS, EXACT_INTEGERS)
                    low, high = max(low, float(np.ceil(feature.low))), min(high, float(np.floor(feature.high)))
                    features[i] = replace(feature, kind=kinds[feature.column], low=low, high=high)  # type: ignore[arg-type]
            return replace(domain, features=tuple(features))

        return self.remember(("typed", schema), build)

    def known(self, schema: Schema, references: Table | None) -> Domain:
        """The typed domain, with the levels of the references (the same in every call) and the theory's codes."""

        def build() -> Domain:
            domain = self.typed(schema)
            for f, feature in enumerate(domain.features):
                if isinstance(feature, Category):
                    levels = [] if references is None else unseen_levels(references, feature)
                    if self.theory is not None and NO_LEVEL in feature.levels:
                        levels += self.theory.values_named(feature.name)
                        if references is None:  # rows may hold other levels than the theory names
                            domain = with_level(domain, f, *accepted(self.source, domain, f, [*dict.fromkeys(levels)]))
                            continue
                    domain = self._with_levels(domain, f, list(dict.fromkeys(levels)))
            for name, code in () if self.theory is None else self.theory.lacking_codes(domain):
                domain = self._with_levels(domain, domain.position[name], [code])
            return domain

        return self.remember(("known", schema), build)

    def _with_levels(self, domain: Domain, f: int, levels: list[Level]) -> Domain:
        if not (levels := accepted(self.source, domain, f, levels)):
            return domain
        return rename_domain(with_level(domain, f, *levels), {domain.features[f].name: NO_LEVEL}, {})


def _as_numbers(levels: tuple[Level, ...]) -> tuple[Level, ...]:
    return tuple(level for level in levels if isinstance(level, int | float) and np.isfinite(level))

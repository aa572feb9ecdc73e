"""A model on one domain, with the references and the searchers that work on it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.model import Model
from anchorex_plugin.search.searcher import Searcher
from anchorex_plugin.search.setting import Setting


class Stage:
    """Threads may share a stage. It pickles without its kernels' memory."""

    def __init__(self, model: Model, method: str, points: np.ndarray, classes: np.ndarray) -> None:
        self.model, self.method, self.points, self.classes = model, method, points, classes
        self.domain = model.theory
        self.class_sizes = np.bincount(classes, minlength=len(model.classes)).tolist()
        self._idle: list[Searcher] = []
        self._narrowed: dict[frozenset, tuple[Domain, np.ndarray]] = {}

    def __reduce__(self) -> Any:
        return Stage, (self.model, self.method, self.points, self.classes)

    @cached_property
    def setting(self) -> Setting:
        return Setting(self.model, self.model.grid.locate(self.points), self.classes)

    @contextmanager
    def searcher(self) -> Iterator[Searcher]:
        """Lend a searcher. One that was interrupted is not used again."""
        try:
            searcher = self._idle.pop()
        except IndexError:
            searcher = self._new_searcher()
        yield searcher
        self._idle.append(searcher)

    def _new_searcher(self) -> Searcher:
        if self.method == "box" and self.model.source.formula is None:
            return Searcher(self.setting)
        from anchorex_plugin.sat.searcher import searcher_for

        return searcher_for(self.setting, self.method)

    def with_missing(self, missing: frozenset) -> tuple[Domain, np.ndarray]:
        """The domain in which only these features may be missing, and its box."""
        if missing not in self._narrowed:
            domain = replace(self.domain, missing=missing & self.domain.missing)
            self._narrowed[missing] = domain, self.model.grid.box(domain=domain)
        return self._narrowed[missing]

    def classify(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Cells, classes, and whether each class can be promised. The real model settles near-ties."""
        cells = self.model.grid.locate(points)
        classes, clear = self.model.classify(cells)
        if not clear.all():
            classes[~clear] = self.model.ask(self.domain.decode(points[~clear]))
        return cells, classes, clear | self.model.source.decision.repeatable

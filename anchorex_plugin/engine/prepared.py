"""A model's IR on one domain, with the references and the searchers that work on it."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from anchorex_plugin.engine.implicants import Implicants, find_implicants
from anchorex_plugin.engine.unseen import rename_domain
from anchorex_plugin.ir.conditions import Levels
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.model import Model
from anchorex_plugin.ir.table import Level
from anchorex_plugin.search import SearchData, Searcher


@dataclass(eq=False, repr=False)
class PreparedModel:
    """Threads may share one. It pickles without its kernels' memory, and loads no kernel until it lends a searcher."""

    model: Model
    method: str
    points: np.ndarray
    """The references."""
    classes: np.ndarray
    missing: frozenset[Hashable] = frozenset()
    """The features that may be missing whatever the explained row holds."""
    stand_ins: Mapping[Hashable, Level] = field(default_factory=dict)
    """The categories whose last level stands for unseen ones."""

    def __post_init__(self) -> None:
        self.domain = self.model.theory
        self.class_sizes = np.bincount(self.classes, minlength=len(self.model.classes)).tolist()
        self.undecided = np.flatnonzero(self.model.grid.undecided(self.points).any(axis=1))
        """The references that lie between two cells."""
        self._data: SearchData | None = None
        self._implicants: list[Implicants | None] = []
        self._idle: list[Searcher] = []
        self._anchors: WeakValueDictionary[bytes, np.ndarray] = WeakValueDictionary()

    def __reduce__(self) -> Any:
        return PreparedModel, (self.model, self.method, self.points, self.classes, self.missing, self.stand_ins)

    @property
    def data(self) -> SearchData:
        # Before Python 3.12, `cached_property` would hold one lock for all explainers.
        if self._data is None:
            self._data = SearchData(self.model, self.model.grid.locate(self.points), self.classes)
        return self._data

    @property
    def implicants(self) -> Implicants | None:
        """Where they give every row's best rule."""
        if not self._implicants:
            data, found = self.data, None
            is_plain = self.method == "box" and not len(self.undecided)
            if (
                is_plain
                and data.leaves is not None
                and np.array_equal(self.classes, self.model.classify(data.cells)[0])
            ):
                found = find_implicants(self.model, data.leaves, data.cells)
            self._implicants = [found]
        return self._implicants[0]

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
            return Searcher(self.data)
        from anchorex_plugin.sat.searcher import searcher_for

        return searcher_for(self.data, self.method)

    def shared(self, anchors: np.ndarray) -> np.ndarray:
        """One array for all the rules that have these anchors."""
        return self._anchors.setdefault(sha256(anchors.data).digest(), anchors)

    def narrowed(self, gaps: frozenset[Hashable], unseen: frozenset[Hashable]) -> tuple[Domain, np.ndarray]:
        """The domain, and its box, of a row that has missing values and unseen levels in these features alone."""
        kept = {name: level for name, level in self.stand_ins.items() if name in unseen}
        domain = self.domain
        if len(kept) < len(self.stand_ins) or (self.missing | gaps) != domain.missing:
            domain = replace(rename_domain(domain, self.stand_ins, kept), missing=self.missing | gaps)
        known = [Levels(name, domain[name].levels, True) for name in self.stand_ins]  # type: ignore[union-attr]
        return domain, self.model.grid.box(known, domain)

    def classify(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Classes from the IR, and whether each can be promised.

        The real model settles near-ties, and rows that lie between two cells.
        """
        classes, clear = self.model.classify(self.model.grid.locate(points))
        between = self.model.grid.undecided(points).any(axis=1)
        if (asked := ~clear | between).any():
            classes[asked] = self.model.ask(self.domain.decode(points[asked]))
        return classes, (clear | self.model.source.decision.repeatable) & ~between

"""The one way from an adapter's `Source` to the IR."""

from __future__ import annotations

import hashlib
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from anchorex_plugin.ir.bands import with_bands
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import ModelError
from anchorex_plugin.ir.fidelity import check_fidelity
from anchorex_plugin.ir.folding import fold
from anchorex_plugin.ir.forest import flatten
from anchorex_plugin.ir.model import Model
from anchorex_plugin.ir.probing import Prober, declared_domain, widest_domain
from anchorex_plugin.ir.registry import read_source
from anchorex_plugin.ir.scoring import scale_scores
from anchorex_plugin.ir.source import Source


class Builder:
    """Validates a source once, then builds its IR for any domain."""

    def __init__(self, source: Source) -> None:
        if not source.classes or len(set(source.classes)) < len(source.classes):
            raise ModelError(f"The model is damaged: its classes are {list(source.classes)}.")
        self.source = source
        self.forest = flatten(source)
        self.scoring = scale_scores(self.forest, source.decision)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the trees, the classes, and what the preprocessing does to a few rows."""
        source, forest, domain = self.source, self.forest, declared_domain(self.source)
        points = np.clip(np.arange(3.0)[:, None], *domain.limits)
        arrays = (
            forest.split,
            forest.child,
            *forest.splits,
            forest.scores,
            Prober(source, domain).run(domain.decode(points)),
        )
        digest = hashlib.sha256(
            repr((source.classes, np.asarray(source.decision.base).tolist(), source.overrides)).encode()
        )
        for array in arrays:
            digest.update(np.ascontiguousarray(array).data)
        digest.update(str(source.formula).encode())
        if source.decision.cuts is not None:
            digest.update(repr(source.cutoffs or list(source.decision.cuts)).encode())
        return digest.hexdigest()[:16]

    def build(self, domain: Domain) -> Model:
        forest = self.forest
        grid, tests, literals = fold(self.source, forest.splits, domain)
        ends = np.cumsum([len(forest.splits.column), *(len(clause.conditions) for clause in domain.clauses)])
        clauses = tuple(literals[start:end] for start, end in pairwise(ends))
        return Model(self.source, forest, self.scoring, grid, tests, literals[: ends[0]], clauses)


def read_model(model: Any, *, cutoffs: Any = None, class_names: Any = None) -> Model:
    """Read an estimator, a pipeline, a booster or a model file into the IR, and check it against the original."""
    source = with_bands(read_source(model), cutoffs, class_names)
    ir = Builder(source).build(widest_domain(source))
    check_fidelity(ir)
    return ir

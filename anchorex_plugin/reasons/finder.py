"""Reasons among one set of references: two thirds to search on, and a third held back to judge on."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from anchorex_plugin.ir.conditions import Condition
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.reasons.binning import make_bins
from anchorex_plugin.reasons.influence import Labeller
from anchorex_plugin.reasons.sampling import draw_sample
from anchorex_plugin.reasons.searcher import LEAST_INFLUENCE, Choice, ReasonSearcher, make_tables

LEAST_REFERENCES = 30
_RISK = 0.05


class Measures(NamedTuple):
    n_judged: int
    n_agreeing: int
    precision_bound: float
    coverage: float
    base_rate: float


def expect_enough(n_references: int) -> None:
    if n_references < LEAST_REFERENCES:
        raise InputError(
            f"Reasons are found and measured on references, and there are {n_references or 'none'}. Pass at least "
            f"{LEAST_REFERENCES} rows like those that the model sees, such as its training rows. A thousand serve well."
        )


class ReasonFinder:
    """`points` are the references, and `classes` the model's for them.

    Nothing that the search reads may depend on the held-back references, or the bound on precision would be false.
    """

    def __init__(
        self, domain: Domain, points: np.ndarray, classes: np.ndarray, n_classes: int, label: Labeller
    ) -> None:
        rng, features = np.random.default_rng(0), domain.features
        held, searched = np.split(rng.permutation(len(points)), [len(points) // 3])
        sample = draw_sample(features, points, classes, searched, n_classes, label, rng)
        self.influential = tuple(features[f] for f in np.flatnonzero(sample.influence.changes.any(axis=0)))
        """The features that were seen to change a label. A domain that is passed here later needs no others."""
        used = np.flatnonzero((sample.influence.shares > LEAST_INFLUENCE).any(axis=0))
        real = sample.donors[: sample.n_real, 0]
        self._bins = [make_bins(features[f], points[real, f], classes[real]) for f in used]
        binned = self.locate(points, domain)
        sampled = np.take_along_axis(binned, sample.donors[:, used].T, axis=1)
        self._tables = make_tables(sample, used, self._bins, np.ascontiguousarray(sampled)) if len(used) else None
        order, self._n_held = np.r_[held, searched], len(held)
        self._binned, self._classes = binned.take(order, axis=1), classes[order]
        self._class_sizes = np.bincount(classes, minlength=n_classes)
        self._held_rows = self._digests(points[held], domain).unique()

    def locate(self, points: np.ndarray, domain: Domain) -> np.ndarray:
        """The points' bins, for the features that a reason may name, by rows."""
        located = [bins.locate(points[:, domain.position[bins.feature.name]]) for bins in self._bins]
        return np.array(located, np.uint8).reshape(len(located), len(points))

    def is_held(self, points: np.ndarray, domain: Domain) -> np.ndarray:
        """Whether each point may be one of the held-back references."""
        return self._held_rows.get_indexer(self._digests(points, domain)) >= 0

    def searcher(self, max_features: int, precision: float, avoid: Sequence[Hashable]) -> ReasonSearcher:
        allowed = np.array([bins.feature.name not in avoid for bins in self._bins])
        return ReasonSearcher(self._tables, max_features, precision, allowed)

    def conditions(self, choice: Choice, domain: Domain) -> tuple[Condition, ...]:
        chosen = ((self._bins[j], np.frombuffer(flags, bool)) for j, flags in choice)
        return tuple(bins.condition(flags, domain[bins.feature.name]) for bins, flags in chosen)

    def measure(self, choice: Choice, label: int, is_held: bool) -> Measures:
        """The bound is Clopper and Pearson's. An explained row cannot judge its own reason, which was made for it."""
        covered = np.ones(len(self._classes), bool)
        for j, bins in choice:
            covered &= np.frombuffer(bins, bool).take(self._binned[j])
        agreeing, size = covered & (self._classes == label), int(self._class_sizes[label])
        n_judged, n_agreeing = (max(int(np.count_nonzero(x[: self._n_held])) - is_held, 0) for x in (covered, agreeing))
        bound = float(betaincinv(n_agreeing, n_judged - n_agreeing + 1, _RISK)) if n_agreeing else 0.0
        coverage = np.count_nonzero(agreeing) / max(size, 1)
        return Measures(n_judged, n_agreeing, bound, float(coverage), size / len(covered))

    def _digests(self, points: np.ndarray, domain: Domain) -> pd.Index:
        """A number per row. Should two rows collide, a bound is slightly lower than it could be."""
        digests = np.zeros(len(points), np.uint64)
        for feature in self.influential:
            values = points[:, domain.position[feature.name]]
            digests = digests * np.uint64(31) + pd.util.hash_array(np.where(np.isnan(values), np.nan, values + 0.0))
        return pd.Index(digests)

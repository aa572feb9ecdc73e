"""One thread's search for reasons."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from anchorex_plugin.native.bitsets import LANES
from anchorex_plugin.native.jit import FAULT
from anchorex_plugin.reasons.binning import MOST_BINS, Bins, NumberBins
from anchorex_plugin.reasons.kernels import beam
from anchorex_plugin.reasons.kernels.conditions import HAS_LEVELS, LOWER_BOUND, UPPER_BOUND, USABLE, Conditions
from anchorex_plugin.reasons.kernels.histograms import ROW_WEIGHT, BinnedSample
from anchorex_plugin.reasons.sampling import Sample

LEAST_INFLUENCE = 0.005
"""The share of a class's changes that a feature must account for to be named."""
_LEAST_DIRECTION = 0.15
"""The share of a feature's changes that must go one way for a bound to point that way."""
_CUT_IN_ERRORS = 3
"""A reason must do this much better than always guessing its label, or for a common label it would say nothing."""

Choice = tuple[tuple[int, bytes], ...]
"""A reason in bins: per condition, the strongest first, its binned feature and a flag for each bin."""


class SearchTables(NamedTuple):
    """What the kernels read, shared by all threads."""

    sample: dict[str, np.ndarray]
    digits: np.ndarray
    flags: np.ndarray
    shares: np.ndarray
    """Of each class in the sample."""


def make_tables(sample: Sample, used: np.ndarray, bins: Sequence[Bins], binned: np.ndarray) -> SearchTables:
    """`binned` has the sample's bins, for the features `used` by rows."""
    padding = -binned.shape[1] % (64 * LANES)
    cumulative = (own <= np.arange(b.n_bins, dtype=np.uint8)[:, None] for own, b in zip(binned, bins, strict=True))
    up_to = np.concatenate([np.packbits(np.pad(x, ((0, 0), (0, padding))), 1, "little") for x in cumulative])
    changes, rises, falls = (counts[:, used] for counts in sample.influence)
    flags = USABLE * (sample.influence.shares[:, used] > LEAST_INFLUENCE)
    flags += LOWER_BOUND * (rises > _LEAST_DIRECTION * changes) + UPPER_BOUND * (falls > _LEAST_DIRECTION * changes)
    digits = np.zeros((len(bins), MOST_BINS // 2))
    for j, own in enumerate(bins):
        if isinstance(own, NumberBins):
            digits[j, : len(own.digits)] = own.digits
        else:
            flags[:, j] += HAS_LEVELS
    arrays = {
        "by_row": np.ascontiguousarray(binned.T).view(np.int8),
        "by_feature": binned.view(np.int8),
        "weights": np.ceil(sample.weights * ROW_WEIGHT).astype(np.int32),
        "classes": sample.classes.astype(np.int32),
        "first_bin": np.cumsum([0, *(own.n_bins for own in bins)], dtype=np.int32),
        "up_to": up_to.view(np.int64),
        "all_rows": up_to[-1].view(np.int64),
    }
    shares = np.bincount(sample.classes, sample.weights, len(flags)) / sample.n_real
    return SearchTables(arrays, digits, flags.astype(np.int8), shares)


class ReasonSearcher:
    def __init__(self, tables: SearchTables | None, max_features: int, precision: float, allowed: np.ndarray) -> None:
        """Without tables, no feature was seen to change a label. `allowed` flags those that a reason may name."""
        self._beam: beam.Beam | None = None
        if tables is None:
            return
        beam.search.load()
        self._flags = tables.flags * allowed
        self._errors = np.clip(np.minimum(1 - precision, (1 - tables.shares) / _CUT_IN_ERRORS), 1e-4, None)
        self._n_bins = np.diff(tables.sample["first_bin"])
        self._conditions = Conditions(n_bins=self._n_bins, digits=tables.digits)
        self._conditions.allocate(MOST_BINS, "gains", "chosen")
        sample = BinnedSample(n_features=len(allowed), **tables.sample)
        self._beam = beam.make_beam(sample, self._conditions, min(max_features, len(allowed)))

    def cancel_when(self, _: Callable[[], bool]) -> None:
        """A search takes milliseconds, so it is never cut short."""

    def find(self, origin: np.ndarray, label: int) -> Choice:
        if self._beam is None:
            return ()
        fitting = self._beam.fitting
        self._conditions.origin, self._conditions.flags = origin.astype(np.int32), self._flags[label]
        self._beam.label, fitting.goal[0] = label, 1 / self._errors[label] - 1
        if (size := beam.search(self._beam)) == FAULT:
            raise RuntimeError("A kernel of the search for reasons failed. Please report this.")
        features, chosen = fitting.pool.features[:size].tolist(), fitting.pool.chosen.reshape(-1, MOST_BINS)
        order = np.argsort(-self._beam.strengths[:size], kind="stable").tolist()
        return tuple((features[i], chosen[i, : self._n_bins[features[i]]].tobytes()) for i in order)

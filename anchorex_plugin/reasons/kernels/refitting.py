"""Scoring a candidate, and refitting its conditions in turn.

The score is the logarithm of the agreeing weight, less a term for the errors and the cost of reading. Near a candidate
that is linear in the two weights, so each condition can be fitted exactly. *Strictness*, from 0 to 1, says how much
coverage a refit may give up for precision.
"""

import math

from anchorex_plugin.native.bitsets import intersect
from anchorex_plugin.native.jit import kernel, small_kernel
from anchorex_plugin.native.memory import Floats, Longs, State, row
from anchorex_plugin.reasons.binning import MOST_BINS
from anchorex_plugin.reasons.kernels.candidates import Candidates, copy_candidate, put_condition
from anchorex_plugin.reasons.kernels.conditions import Conditions, fit_condition
from anchorex_plugin.reasons.kernels.histograms import (
    HISTOGRAM_SIZE,
    ROW_WEIGHT,
    BinnedSample,
    find_rows,
    tally_feature,
)

BEST, TRIAL = 0, 1
"""The candidates that hold the best so far and the one being refitted."""
NO_SCORE = -1e300
LEAST_STRICT, MOST_STRICT = 0.25, 0.85
_FEATURE_COST = 0.07
_UNSEEN_ERRORS = 0.18 * ROW_WEIGHT
"""The disagreeing weight that any candidate is presumed to have, so that none wins by covering almost nothing."""
_MARGIN_WORTH = 0.45
"""A candidate that only just reaches the goal misses it on half of new samples. Having no errors is worth this."""
_SHORTFALL_COST = 4.0


class Fitting(State):
    sample: BinnedSample
    conditions: Conditions
    pool: Candidates
    label: int
    goal: Floats
    """One number: the odds of agreement to reach."""
    rows_of: Longs
    """Per condition of the candidate in hand, the rows that meet it."""
    rows: Longs
    histogram: Longs
    whole_histograms: Longs
    """Of the whole sample. They serve every row with this label."""


@small_kernel
def errors(fitting: Fitting, candidate: int) -> float:
    """As a multiple of those that the goal allows."""
    pool = fitting.pool
    return fitting.goal[0] * (pool.disagreeing[candidate] + _UNSEEN_ERRORS) / (pool.agreeing[candidate] + 1e-12)


@kernel
def score(fitting: Fitting, candidate: int, shortfall_cost: float) -> float:
    pool, excess = fitting.pool, errors(fitting, candidate)
    value = math.log(pool.agreeing[candidate] + 1e-12)
    for i in range(pool.sizes[candidate]):
        value -= _FEATURE_COST + pool.costs[candidate * pool.width + i]
    return value - _MARGIN_WORTH * min(excess, 1.0) - shortfall_cost * math.log(max(excess, 1.0))


@kernel
def keep_if_best(fitting: Fitting, candidate: int) -> None:
    pool, value = fitting.pool, score(fitting, candidate, _SHORTFALL_COST)
    if value > pool.scores[BEST] + 1e-9:
        copy_candidate(pool, BEST, candidate, -1)
        pool.scores[BEST] = value


@kernel
def take_in_hand(fitting: Fitting, candidate: int) -> None:
    pool = fitting.pool
    for i in range(pool.sizes[candidate]):
        at, rows = candidate * pool.width + i, row(fitting.rows_of, i, len(fitting.rows))
        find_rows(fitting.sample, pool.features[at], row(pool.chosen, at, MOST_BINS), rows)


@kernel
def select_rows(fitting: Fitting, size: int, without: int) -> None:
    """Set `rows` to those that meet the conditions in hand, but for one."""
    intersect(fitting.rows, fitting.sample.all_rows, fitting.sample.all_rows)
    for i in range(size):
        if i != without:
            intersect(fitting.rows, fitting.rows, row(fitting.rows_of, i, len(fitting.rows)))


@kernel
def fit(fitting: Fitting, candidate: int, position: int, feature: int, histogram: Longs, strictness: float) -> None:
    """Replace one condition. The histogram is of the rows that meet the others."""
    pool, conditions = fitting.pool, fitting.conditions
    penalty = strictness * fitting.goal[0] / max(errors(fitting, candidate), 1.0)
    cost = fit_condition(conditions, feature, histogram, penalty, (1 - strictness) * pool.agreeing[candidate] + 1e-12)
    put_condition(pool, candidate, position, feature, conditions.chosen, cost)
    agreeing = disagreeing = 0
    for b in range(conditions.n_bins[feature]):
        agreeing += conditions.chosen[b] * histogram[2 * b]
        disagreeing += conditions.chosen[b] * histogram[2 * b + 1]
    pool.agreeing[candidate], pool.disagreeing[candidate] = agreeing, disagreeing


@kernel
def refit(fitting: Fitting, candidate: int, strictness: float, n_rounds: int) -> None:
    """Refit at one strictness, then look for a better score by bisecting the strictness on a copy."""
    take_in_hand(fitting, candidate)
    low, high = LEAST_STRICT, MOST_STRICT
    _refit_each(fitting, candidate, strictness)
    copy_candidate(fitting.pool, TRIAL, candidate, -1)
    for _ in range(n_rounds):
        low, high = (strictness, high) if errors(fitting, TRIAL) > 1 else (low, strictness)
        strictness = (low + high) / 2
        _refit_each(fitting, TRIAL, strictness)


@kernel
def _refit_each(fitting: Fitting, candidate: int, strictness: float) -> None:
    pool = fitting.pool
    for i in range(pool.sizes[candidate]):
        feature = pool.features[candidate * pool.width + i]
        histogram = row(fitting.whole_histograms, feature, HISTOGRAM_SIZE)
        if pool.sizes[candidate] > 1:
            histogram = fitting.histogram
            select_rows(fitting, pool.sizes[candidate], i)
            tally_feature(fitting.sample, fitting.rows, fitting.label, feature, histogram)
        fit(fitting, candidate, i, feature, histogram, strictness)
        find_rows(fitting.sample, feature, fitting.conditions.chosen, row(fitting.rows_of, i, len(fitting.rows)))
        keep_if_best(fitting, candidate)

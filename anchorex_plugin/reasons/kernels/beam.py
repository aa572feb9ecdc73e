"""A beam search over sets of features, with one more at each level."""

from anchorex_plugin.native.jit import FAULT, Entry, kernel
from anchorex_plugin.native.memory import Floats, Longs, State, row
from anchorex_plugin.reasons.kernels.candidates import copy_candidate, has_feature, make_candidates
from anchorex_plugin.reasons.kernels.conditions import USABLE, Conditions
from anchorex_plugin.reasons.kernels.histograms import HISTOGRAM_SIZE, BinnedSample, tally_feature, tally_features
from anchorex_plugin.reasons.kernels.refitting import (
    BEST,
    MOST_STRICT,
    NO_SCORE,
    TRIAL,
    Fitting,
    errors,
    fit,
    keep_if_best,
    refit,
    score,
    select_rows,
    take_in_hand,
)

_N_PARENTS, _N_CHILDREN = 5, 11
_PARENTS = TRIAL + 1
_CHILDREN = _PARENTS + _N_PARENTS
_END = _CHILDREN + _N_CHILDREN
_FIRST_STRICTNESS, _SECOND_STRICTNESS = 0.55, 0.8


class Beam(State):
    fitting: Fitting
    label: int
    histograms: Longs
    strengths: Floats
    """Per condition of the result: the share of errors without it."""


def make_beam(sample: BinnedSample, conditions: Conditions, max_features: int) -> Beam:
    fitting = Fitting(sample=sample, conditions=conditions, pool=make_candidates(_END, max_features), label=-1)
    fitting.allocate(sample.n_features * HISTOGRAM_SIZE, "whole_histograms")
    fitting.allocate(1, "goal")
    fitting.allocate(max_features * len(sample.all_rows), "rows_of")
    fitting.allocate(len(sample.all_rows), "rows")
    fitting.allocate(HISTOGRAM_SIZE, "histogram")
    beam = Beam(fitting=fitting)
    beam.allocate(sample.n_features * HISTOGRAM_SIZE, "histograms")
    beam.allocate(max_features, "strengths")
    return beam


@Entry
def search(beam: Beam) -> int:
    """Leaves the reason in the candidate `BEST`, and returns its number of conditions."""
    try:
        return _search(beam)
    except Exception:
        return FAULT


@kernel
def _search(beam: Beam) -> int:
    fitting, pool = beam.fitting, beam.fitting.pool
    if fitting.label != beam.label:
        fitting.label = beam.label
        tally_features(fitting.sample, fitting.sample.all_rows, beam.label, fitting.whole_histograms)
    pool.scores[BEST] = NO_SCORE
    _grow(beam, _FIRST_STRICTNESS)
    if errors(fitting, BEST) > 1:
        # Where the goal is hard to reach, start again with narrower conditions, then try to exchange each feature.
        _grow(beam, _SECOND_STRICTNESS)
        n_parents = min(pool.sizes[BEST], _N_PARENTS)
        for i in range(n_parents):
            copy_candidate(pool, _PARENTS + i, BEST, i)
        _advance(beam, n_parents, _SECOND_STRICTNESS)
    copy_candidate(pool, _PARENTS, BEST, -1)
    refit(fitting, _PARENTS, _FIRST_STRICTNESS, 5)
    while _drop_a_condition(beam):
        pass
    return pool.sizes[BEST]


@kernel
def _grow(beam: Beam, strictness: float) -> None:
    pool = beam.fitting.pool
    pool.sizes[_PARENTS], n_parents = 0, 1
    for size in range(1, pool.width + 1):
        n_parents = _advance(beam, n_parents, strictness)
        if pool.sizes[BEST] < size and errors(beam.fitting, BEST) <= 1:
            break


@kernel
def _advance(beam: Beam, n_parents: int, strictness: float) -> int:
    """Replace the parents by their best children. Returns how many."""
    for child in range(_CHILDREN, _END):
        beam.fitting.pool.scores[child] = NO_SCORE
    for parent in range(_PARENTS, _PARENTS + n_parents):
        _extend(beam, parent, strictness)
    return _select_parents(beam.fitting, strictness)


@kernel
def _extend(beam: Beam, parent: int, strictness: float) -> None:
    """Try each further feature, and keep the best children."""
    fitting, pool = beam.fitting, beam.fitting.pool
    size, histograms = pool.sizes[parent], fitting.whole_histograms
    if size > 0:
        histograms = beam.histograms
        take_in_hand(fitting, parent)
        select_rows(fitting, size, -1)
        tally_features(fitting.sample, fitting.rows, fitting.label, histograms)
    _weigh(fitting, parent, histograms)
    copy_candidate(pool, TRIAL, parent, -1)
    pool.sizes[TRIAL] = size + 1
    for feature in range(fitting.sample.n_features):
        if fitting.conditions.flags[feature] & USABLE and not has_feature(pool, parent, feature):
            histogram = row(histograms, feature, HISTOGRAM_SIZE)
            pool.agreeing[TRIAL], pool.disagreeing[TRIAL] = pool.agreeing[parent], pool.disagreeing[parent]
            fit(fitting, TRIAL, size, feature, histogram, MOST_STRICT)
            fit(fitting, TRIAL, size, feature, histogram, strictness)
            pool.scores[TRIAL] = _promise(fitting, TRIAL, strictness)
            rival = _rival(fitting)
            helps = pool.agreeing[TRIAL] > 0 and pool.disagreeing[TRIAL] < 0.999 * pool.disagreeing[parent]
            if helps and pool.scores[TRIAL] > pool.scores[rival]:
                copy_candidate(pool, rival, TRIAL, -1)


@kernel
def _promise(fitting: Fitting, candidate: int, strictness: float) -> float:
    """A score for the beam. At a low strictness it forgives a shortfall, which later conditions may make up for."""
    return score(fitting, candidate, 1.33 * strictness / (1 - strictness))


@kernel
def _weigh(fitting: Fitting, candidate: int, histogram: Longs) -> None:
    """Take a candidate's weights from its histogram of the first feature."""
    pool = fitting.pool
    pool.agreeing[candidate] = pool.disagreeing[candidate] = 0.0
    for b in range(fitting.conditions.n_bins[0]):
        pool.agreeing[candidate] += histogram[2 * b]
        pool.disagreeing[candidate] += histogram[2 * b + 1]
    keep_if_best(fitting, candidate)


@kernel
def _rival(fitting: Fitting) -> int:
    """The child whose place the trial may take: the one with the same features, or else the worst."""
    pool, worst = fitting.pool, _CHILDREN
    for child in range(_CHILDREN, _END):
        same = pool.scores[child] > NO_SCORE
        for i in range(pool.sizes[TRIAL]):
            same = same and has_feature(pool, child, pool.features[TRIAL * pool.width + i])
        if same:
            return child
        if pool.scores[child] < pool.scores[worst]:
            worst = child
    return worst


@kernel
def _select_parents(fitting: Fitting, strictness: float) -> int:
    pool = fitting.pool
    for child in range(_CHILDREN, _END):
        if pool.scores[child] > NO_SCORE:
            refit(fitting, child, strictness, 2)
            pool.scores[child] = _promise(fitting, child, strictness)
    for n_selected in range(_N_PARENTS):
        best = _CHILDREN
        for child in range(_CHILDREN, _END):
            if pool.scores[child] > pool.scores[best]:
                best = child
        if pool.scores[best] == NO_SCORE:
            return n_selected
        copy_candidate(pool, _PARENTS + n_selected, best, -1)
        pool.scores[best] = NO_SCORE
    return _N_PARENTS


@kernel
def _drop_a_condition(beam: Beam) -> bool:
    """Measure the strength of each of the best's conditions. Stop at one without which the score is higher."""
    fitting, pool = beam.fitting, beam.fitting.pool
    size = pool.sizes[BEST]
    take_in_hand(fitting, BEST)
    for i in range(size):
        copy_candidate(pool, TRIAL, BEST, i)
        select_rows(fitting, size, i)
        tally_feature(fitting.sample, fitting.rows, fitting.label, 0, fitting.histogram)
        _weigh(fitting, TRIAL, fitting.histogram)
        if pool.sizes[BEST] < size:
            return True
        beam.strengths[i] = pool.disagreeing[TRIAL] / (pool.agreeing[TRIAL] + pool.disagreeing[TRIAL])
    return False

"""The proven lowest and highest score over a segment, with the rows that come nearest to them."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from anchorex_plugin.engine.cache import ModelCache
from anchorex_plugin.engine.segments import Part, Segment, ignored_values, input_forms, parts_of, read_segment
from anchorex_plugin.engine.witness import nearest_points
from anchorex_plugin.ir.bands import margin_only, real_scores
from anchorex_plugin.ir.builder import Builder
from anchorex_plugin.ir.errors import InputError, UnsupportedModelError
from anchorex_plugin.ir.model import Model
from anchorex_plugin.ir.quiet import quietly
from anchorex_plugin.ir.table import Level
from anchorex_plugin.prover.extremes import Extremes
from anchorex_plugin.results.answers import Bounds
from anchorex_plugin.results.reason import Reason

_SIGNS = -1, 1


class _End(NamedTuple):
    """One end of the range. Its scores are times its sign, so that more is more extreme."""

    bound: float
    reached_from: float
    """A score from here up is at the bound, but for rounding."""
    score: float
    row: dict[Hashable, Any] | None


def find_bounds(cache: ModelCache, rule: Any, time_limit: float | None) -> Bounds:
    segment = read_segment(cache, rule)
    # A reason looks neither at other features nor at the theory, so only the model limits the rows that it covers.
    return _bounds(cache, segment._replace(scope=rule.scope) if isinstance(rule, Reason) else segment, time_limit)


def overshoot(cache: ModelCache, segment: Segment, prediction: Level, time_limit: float | None) -> float | None:
    """The most by which the score in a segment can leave a prediction's band. None for a model without one score."""
    source = cache.inputs.source
    if source.link is None or source.score is None or len(source.classes) > 2:
        return None
    ends, at = (
        (-math.inf, *(cache.output.cutoffs or [_own_line(cache)]), math.inf),
        cache.source.classes.index(prediction),
    )
    bounds = _bounds(cache, segment, time_limit)
    return max(ends[at] - bounds.low, bounds.high - ends[at + 1], 0.0)


def _own_line(cache: ModelCache) -> float:
    """The probability at which a binary classifier changes its label."""
    link, decision, leaves = cache.source.link, cache.source.decision, cache.builder.forest.scores
    assert link is not None
    if leaves[:, :-1].any():  # the two classes share out each leaf
        return 0.5
    margin = decision.base[0] if decision.cuts is None else decision.cuts[0]
    return float(np.mean(link.bounds(margin, margin)))


def _bounds(cache: ModelCache, segment: Segment, time_limit: float | None) -> Bounds:
    builder, parts = _margin_builder(cache), parts_of(cache, segment)
    seconds, pairs = math.inf if time_limit is None else time_limit / len(parts), []
    for part in parts:
        pairs += [ends] if (ends := _ends(cache, builder, part, seconds)) else []
    if not pairs:
        raise InputError("The rule covers no row that the theory allows.")
    low, high = map(_most_extreme, zip(*pairs, strict=True))
    ignored = ignored_values(cache, parts[0].prepared.domain, segment.mapping)
    return Bounds(
        -low.bound + 0.0,
        high.bound + 0.0,
        low.row and low.row | ignored,
        high.row and high.row | ignored,
        all(end.score >= end.reached_from for end in (low, high)),
        segment.domain if segment.scope is segment.domain else parts[0].prepared.domain,
        cache.output.score_name,
        input_forms(cache, segment.scope) if cache.source.quirks.form_matters else (),
        reached=None if low.row is None or high.row is None else (-low.score + 0.0, high.score),
    )


def _margin_builder(cache: ModelCache) -> Builder:
    """For the model's one sum of leaves, with no cut-offs: the doubt around those would only widen the bounds."""

    def build() -> Builder:
        source = margin_only(cache.inputs.source)
        return Builder(replace(source, classes=(0,), decision=replace(source.decision, cuts=())))

    return cache.domains.remember(("margin",), build)


def _ends(cache: ModelCache, builder: Builder, part: Part, time_limit: float) -> list[_End]:
    """The low end and the high one, or none if the theory leaves no row."""
    domain = part.prepared.domain
    extremes = cache.domains.remember(("extremes", domain), lambda: Extremes(builder.build(domain)))
    model, box = extremes.model, extremes.model.grid.box(part.conditions)
    searches = extremes.find(box, time_limit)
    if any(search.is_settled and search.region is None for search in searches):
        return []
    regions = (model.grid.region(box) if search.region is None else search.region for search in searches)
    points = np.vstack([nearest_points(model, region, part.near[None], part.conditions) for region in regions])
    table, ends = domain.decode(points), []
    with quietly(cache.source):
        scores = real_scores(model.source, table)
    assert scores is not None
    for i, (sign, search, admitted) in enumerate(zip(_SIGNS, searches, domain.admits(points), strict=True)):
        score, row = sign * scores.item(i), domain.record(table, i)
        reached_from, bound = _scores_at(model, sign, search.ceiling)
        least = -math.inf if search.region is None else _scores_at(model, sign, search.found)[0]
        if admitted and not least <= score <= bound:
            raise UnsupportedModelError(f"{model.source.description} does not predict as its trees say at {row}.")
        ends.append(_End(bound, reached_from, *((score, row) if admitted else (-math.inf, None))))
    return ends


def _scores_at(model: Model, sign: int, gain: int) -> list[float]:
    """The least and the most that the library can make of leaves with this gain toward one end, times the sign."""
    scoring, link = model.scoring, model.source.link
    assert link is not None
    most = gain + sign * int(scoring.base[0]) + scoring.allowance
    margins = sorted(sign * total / scoring.scale for total in (most - scoring.doubt, most))
    return sorted(sign * float(score) for score in link.bounds(*margins))


def _most_extreme(ends: tuple[_End, ...]) -> _End:
    """Over the forms of input: the widest bound, with the best row."""
    widest, best = max(ends, key=lambda end: end.bound), max(ends, key=lambda end: end.score)
    return widest._replace(score=best.score, row=best.row)

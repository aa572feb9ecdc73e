"""Which decision is explained: the model's own, or the bands of its score."""

from __future__ import annotations

from typing import Any

from anchorex_plugin.ir.bands import real_scores, with_bands
from anchorex_plugin.ir.quartiles import rounded_quartiles
from anchorex_plugin.ir.quiet import quietly
from anchorex_plugin.ir.source import Source
from anchorex_plugin.ir.table import Level
from anchorex_plugin.reading import Rows
from anchorex_plugin.results.output import Output


def read_decision(source: Source, references: Rows | None, cutoffs: Any, class_names: Any) -> tuple[Source, Output]:
    """The source whose classes are the ones to explain, and how results speak of them."""
    if cutoffs is None and not source.classes and references is not None and len(references.table):
        with quietly(source):
            scores = real_scores(source, references.table)
        cutoffs = None if scores is None else rounded_quartiles(scores)
    named = with_bands(source, cutoffs, class_names)
    return named, make_output(source.classes, named.classes, named.cutoffs)


def make_output(own: tuple[Level, ...], classes: tuple[Level, ...], cutoffs: tuple[float, ...]) -> Output:
    """`own` are the model's own classes, of which a regressor has none."""
    names, kept = (classes, own) if len(cutoffs) < 2 else (own, ())
    score_name = "probability" if own else "predicted value"
    if len(own) == 2:
        score_name += f" of {'class ' * (not isinstance(names[1], str))}{names[1]}"
    return Output(classes, cutoffs, score_name, kept)

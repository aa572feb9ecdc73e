"""Which decision is explained: the model's own, or the bands of its score."""

from __future__ import annotations

from typing import Any

from anchorex_plugin.ir.bands import real_scores, with_bands
from anchorex_plugin.ir.quartiles import rounded_quartiles
from anchorex_plugin.ir.quiet import quietly
from anchorex_plugin.ir.source import Source
from anchorex_plugin.reading import Rows
from anchorex_plugin.results.output import Output


def read_decision(source: Source, references: Rows | None, cutoffs: Any, class_names: Any) -> tuple[Source, Output]:
    """The source whose classes are the ones to explain, and how results speak of them."""
    if cutoffs is None and not source.classes and references is not None and len(references.table):
        with quietly(source):
            scores = real_scores(source, references.table)
        cutoffs = None if scores is None else rounded_quartiles(scores)
    banded = with_bands(source, cutoffs)
    named, own = with_bands(banded, None, class_names), source.classes
    score_name = "predicted value" if not own else f"probability of {own[1]}" if len(own) == 2 else "probability"
    keeps_classes = bool(own) and len(banded.cutoffs) < 2
    return named, Output(named.classes, named.cutoffs, score_name, own if keeps_classes else ())

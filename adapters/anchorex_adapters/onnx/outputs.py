"""A source's score, link and margins, from the values that the graph computes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from onnx import NodeProto

from anchorex_adapters.onnx.graph import Graph, unsupported
from anchorex_adapters.onnx.labels import Tail
from anchorex_adapters.onnx.runtime import Runner, Session
from anchorex_adapters.onnx.scores import Chain
from anchorex_adapters.onnx.votes import Votes
from anchorex_plugin.ir.bands import cut
from anchorex_plugin.ir.links import Link, plus
from anchorex_plugin.ir.source import Source
from anchorex_plugin.ir.table import Table


def with_one_score(
    source: Source, graph: Graph, tail: Tail, runner: Runner, link: Link, probability: Chain | None
) -> Source:
    """A regressor, or a classifier that compares a regressor's score with a constant."""
    assert tail.score is not None
    compared = link.then(*tail.score.steps)
    source = replace(source, margins=None if link.steps else partial(runner.output, graph.ensemble.output[0]))
    if tail.cut is None:
        return replace(source, score=runner.predict, link=compared)
    if not compared.rising:
        raise unsupported(tail.deciding[-1], "the score that it compares must rise with the trees' sum")
    labels = np.array([0, 1], np.float32 if tail.deciding[-1].op_type == "Binarizer" else bool)
    source = cut(replace(source, classes=tail.rename(graph, labels)), compared, [tail.cut])
    if probability is None:
        return source
    score = partial(_both_probabilities, partial(runner.output, probability.output))
    return replace(source, score=score, link=Link((*link.steps, *probability.steps), is_probability=True))


def with_probabilities(source: Source, graph: Graph, link: Link | None, runner: Runner, votes: Votes) -> Source:
    if link is None:
        return source
    source = replace(source, score=partial(runner.output, graph.ensemble.output[1]))
    if len(source.classes) > 2:
        return source
    # The margin lacks the classifier's own cut, and its scores are float32 whatever it adds in.
    return replace(source, link=replace(link, steps=(plus(votes.cut, np.float32), *link.steps)))


def own_margins(
    graph: Graph, options: dict[str, Any], runner: Runner, votes: Votes, precision: type[np.floating]
) -> Callable[[Table], np.ndarray] | None:
    """The ensemble's own sums, which a copy of it gives without its `post_transform` and as a sum."""
    ensemble, is_classifier = graph.ensemble, graph.ensemble.op_type == "TreeEnsembleClassifier"
    if len(ensemble.output) <= is_classifier or not ensemble.output[-1]:
        return None
    if ensemble.op_type != "TreeEnsemble" and precision is np.float64:  # it returns them as float32
        return None
    if options.get("post_transform") not in (None, 0, b"NONE") or "aggregate_function" in options:
        plain = NodeProto(
            op_type=ensemble.op_type, domain=ensemble.domain, input=ensemble.input, output=ensemble.output
        )
        plain.attribute.extend(
            own for own in ensemble.attribute if own.name not in ("post_transform", "aggregate_function")
        )
        declared = [port.declare() for port in runner.ports]
        runner = replace(runner, whole=Session(graph.part([*graph.front, plain], declared, ensemble.output[-1])))
    scores = partial(runner.output, ensemble.output[-1])
    return partial(_second_score, scores, votes.cut) if is_classifier and len(votes.labels) == 2 else scores


def _second_score(scores: Callable[[Table], np.ndarray], own_cut: float, table: Table) -> np.ndarray:
    return scores(table)[:, 1].astype(np.float64) - own_cut


def _both_probabilities(second: Callable[[Table], np.ndarray], table: Table) -> np.ndarray:
    probabilities = second(table)
    return np.hstack([1 - probabilities, probabilities])

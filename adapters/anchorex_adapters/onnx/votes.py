"""How onnxruntime turns leaf weights into a label.

A classifier ignores its `post_transform`. With three labels or more, the highest score wins. With two, the second wins
if a single score exceeds a cut-off: 0.5 if only class 0 has weights and none is negative, and otherwise 0.
Threads add the trees in varying order, so a tie is unstable unless no order can change a sum.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from onnx import NodeProto

from anchorex_adapters.onnx.chains import Shape
from anchorex_adapters.onnx.graph import unsupported
from anchorex_adapters.onnx.labels import Tail
from anchorex_adapters.onnx.nodes import Mode, Nodes, floats
from anchorex_plugin.ir.errors import UnsupportedModelError, expect
from anchorex_plugin.ir.links import Link, over, plus
from anchorex_plugin.ir.source import Decision

MAX_SCORES = 500_000_000
"""Nodes times classes, where a tree scores several classes."""

_AVERAGE, _SUM = 0, 1
_NONE, _SOFTMAX = 0, 1
_NUMBERED = {b"AVERAGE": _AVERAGE, b"SUM": _SUM, b"NONE": _NONE, b"SOFTMAX": _SOFTMAX}
_DEFAULTS = {"n_targets": 1, "post_transform": _NONE, "aggregate_function": _SUM}
_SOFTMAX_BLUR = 1e-5


@dataclass(frozen=True)
class Votes:
    """The weights that count, and what they are compared with."""

    labels: np.ndarray
    leaf: np.ndarray
    target: np.ndarray
    weight: np.ndarray
    base: np.ndarray
    cut: float = 0.0
    """What the second of two classes must exceed."""
    ties: Literal["first", "last"] = "first"
    blur: float = 0.0


def classifier_votes(node: NodeProto, options: dict[str, Any], nodes: Nodes, shape: Shape) -> Votes:
    words = [label.decode() for label in options.get("classlabels_strings", ())]
    labels = np.array(words, object) if words else np.asarray(options["classlabels_int64s"], np.int64)
    if len(labels) < 2:
        raise unsupported(node, "with fewer than two labels, onnxruntime returns one that the model does not list")
    base = floats(options, "base_values")
    votes = _leaf_votes(nodes, labels)
    if len(labels) > 2:
        expect(len(base) in (0, len(labels)), "its base values do not match its classes")
        # A class without a weight loses even to negative scores.
        if not len(base) and len(_always_scored(votes, nodes, shape)) < len(labels):
            positive = _select(replace(votes, target=0 * votes.target), votes.weight > 0)
            if (votes.weight < 0).any() or not len(_always_scored(positive, nodes, shape)):
                raise unsupported(node, "on some rows a class gets no weight, which onnxruntime does not count as 0")
        return replace(votes, base=base) if len(base) else votes

    if len(base) > 1:
        raise unsupported(node, "with two labels and two base values, onnxruntime discards weights or base values")
    if not nodes.weight_class.any():
        cut = 0.0 if (nodes.weight < 0).any() else 0.5
        return replace(votes, target=votes.target + 1, base=np.array([0, base.sum()]), cut=cut)
    if nodes.weight_class.all() or 1 not in _always_scored(votes, nodes, shape):
        raise unsupported(node, "with two labels, weights must go to class 0 alone, or to both classes on every row")
    if not words and labels.tolist() != [0, 1]:
        raise unsupported(node, f"with weights for both classes, onnxruntime returns 0 and 1 for {labels.tolist()}")
    return _select(votes, votes.target == 1)


def ensemble_votes(node: NodeProto, options: dict[str, Any], nodes: Nodes, tail: Tail) -> tuple[Votes, Link]:
    """Also the link from the sum to a single score, as the node returns it."""
    n_targets, transform, aggregate = (options.get(name, default) for name, default in _DEFAULTS.items())
    transform, aggregate = _NUMBERED.get(transform, transform), _NUMBERED.get(aggregate, aggregate)
    base = floats(options, "base_values")
    expect(0 < n_targets <= len(nodes.weight) + 2**16, "its number of targets is out of range")
    if aggregate not in (_SUM, _AVERAGE):
        raise unsupported(node, "its aggregate_function must be SUM or AVERAGE")
    if transform != _NONE and (transform != _SOFTMAX or tail.score is not None):
        raise unsupported(node, "its post_transform must be NONE or, in front of ArgMax, SOFTMAX")
    divisor, votes = len(nodes.roots) if aggregate == _AVERAGE else 1, _leaf_votes(nodes, np.arange(n_targets))
    if tail.score is None:
        if len(base):
            raise unsupported(node, "it has base values in front of ArgMax")
        # Any blur at all makes the IR allow for the rounding of a division.
        blur = divisor * (_SOFTMAX_BLUR if transform == _SOFTMAX else 1e-30 * (divisor > 1))
        return replace(votes, blur=blur, ties="last" if tail.last_wins else "first"), Link()
    if n_targets > 1 and tail.cut is None:
        raise unsupported(node, f"the graph returns its {n_targets} scores but no label")
    if n_targets > 1:
        raise unsupported(tail.deciding[-1], "it must compare a single score")
    expect(len(base) <= 1 and np.isfinite(base).all(), "its base values are not one finite number")
    if divisor > 1:
        return votes, Link((over(divisor, np.float32), plus(float(base.sum()), np.float32)))
    return replace(votes, base=base.sum(keepdims=True)), Link()


class Tally(NamedTuple):
    scores: np.ndarray
    """Each node's."""
    targets: np.ndarray | None
    """Each tree's class, if it has just one."""
    decision: Decision
    margin: np.ndarray | None = None
    """As `Tree.margin`."""


def tally(votes: Votes, shape: Shape, precision: type[np.floating]) -> Tally:
    n_nodes, n_classes, tree = len(shape.tree), len(votes.labels), shape.tree[votes.leaf]
    expect(np.isfinite([*votes.base, votes.cut]).all(), "a base value or cut-off is not a finite number")
    largest = np.zeros(shape.tree.max() + 1)
    np.maximum.at(largest, tree, np.abs(votes.weight))
    total = largest.sum() + np.abs(votes.base).max() + abs(votes.cut)
    if total > float(np.finfo(precision).max) / 2:
        raise UnsupportedModelError("The weights of the ONNX model are so large that their sum can overflow.")
    cut = votes.cut * (np.arange(n_classes) == 1)
    targets = np.zeros(len(largest), np.intp)
    targets[tree] = votes.target
    lone = len(largest) == 1 and n_classes > 1 and not votes.blur
    by_target = not lone and (targets[tree] == votes.target).all()
    if not by_target and n_nodes * n_classes > MAX_SCORES:
        raise UnsupportedModelError(f"The model's nodes times its classes exceed the limit of {MAX_SCORES:,}.")
    scores = np.zeros(n_nodes if by_target else (n_nodes, n_classes))
    scores[votes.leaf if by_target else (votes.leaf, votes.target)] = votes.weight
    if lone:
        # Each leaf has one label, and a whole vote for it leaves no near-tie.
        sums = scores.astype(precision) + votes.base.astype(precision) + (cut[::-1] if votes.cut else 0)
        winner = sums.argmax(axis=1) if votes.ties == "first" else n_classes - 1 - sums[:, ::-1].argmax(axis=1)
        margin = (scores.astype(precision) + votes.base.astype(precision))[:, -1] - np.float64(votes.cut)
        return Tally(1.0 * (winner[:, None] == np.arange(n_classes)), None, Decision([0.0] * n_classes), margin)

    n_terms = np.bincount(targets).max() if by_target else len(largest)
    step = 2.0 ** max(int(np.frexp(total)[1]) - np.finfo(precision).nmant, -126)
    stable = bool(n_terms <= 2 or not (votes.weight % step).any())
    # The sum is rounded with the whole base, of which the decision sees only what is left after the cut.
    blur = votes.blur + float(np.finfo(precision).eps) * votes.cut * bool(votes.base.any())
    decision = Decision((votes.base - cut).tolist(), precision, votes.ties if stable else "unstable", blur, stable)
    return Tally(scores, targets if by_target else None, decision)


def _leaf_votes(nodes: Nodes, labels: np.ndarray) -> Votes:
    expect(((nodes.weight_class >= 0) & (nodes.weight_class < len(labels))).all(), "a class id is out of range")
    expect(np.isfinite(nodes.weight).all(), "a leaf is not a finite number")
    votes = Votes(labels, nodes.weight_node, nodes.weight_class, nodes.weight, np.zeros(len(labels)))
    votes = _select(votes, nodes.mode[votes.leaf] == Mode.LEAF)  # onnxruntime skips the weights of branches
    if not np.diff(np.sort(votes.leaf * len(labels) + votes.target)).all():
        raise UnsupportedModelError("A leaf of the ONNX model has two weights for the same class.")
    return votes


def _select(votes: Votes, kept: np.ndarray) -> Votes:
    return replace(votes, leaf=votes.leaf[kept], target=votes.target[kept], weight=votes.weight[kept])


def _always_scored(votes: Votes, nodes: Nodes, shape: Shape) -> np.ndarray:
    """The classes that get a weight from every leaf of some tree."""
    n_classes, n_leaves = len(votes.labels), np.bincount(shape.tree[nodes.mode == Mode.LEAF])
    entries = np.sort(votes.leaf * n_classes + votes.target)
    leaf, target = np.divmod(entries[np.diff(entries, prepend=-1) > 0], n_classes)
    pairs, counts = np.unique(shape.tree[leaf] * n_classes + target, return_counts=True)
    return np.unique(pairs[counts == n_leaves[pairs // n_classes]] % n_classes)

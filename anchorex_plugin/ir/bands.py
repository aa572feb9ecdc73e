"""Cutting a score into bands, which are then a model's classes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from pandas.api.types import is_hashable, is_list_like

from anchorex_plugin.ir.errors import InputError, UnsupportedModelError
from anchorex_plugin.ir.links import Link, times
from anchorex_plugin.ir.source import Source, Tree
from anchorex_plugin.ir.table import Level, Table


def with_bands(source: Source, cutoffs: Any = None, class_names: Iterable[Level] | None = None) -> Source:
    """The source whose classes are the bands `numpy.digitize(score, cutoffs)`, under the given names.

    One cut-off on a classifier keeps its two classes. Without cut-offs, the names are those of the model's own classes.
    """
    if cutoffs is not None:
        source = _banded(source, cutoffs)
    elif not source.classes and source.link is not None:
        raise InputError(
            f"{source.description} is a regressor, so its rules are about bands of its prediction. Pass cutoffs, such "
            "as cutoffs=[100, 250], or references, whose quartiles then serve."
        )
    if class_names is None:
        return source
    names = read_class_names(class_names, len(source.classes), bool(source.cutoffs))
    return replace(source, classes=names, predict=_Renamed(source.predict, source.classes, names))


def read_cutoffs(cutoffs: Any, is_probability: bool) -> tuple[float, ...]:
    """A user's cut-offs, checked."""
    try:
        levels = np.atleast_1d(np.asarray(cutoffs, np.float64))
    except (TypeError, ValueError) as error:
        raise InputError(f"cutoffs must be a number or a list of numbers, not {cutoffs!r}.") from error
    if levels.ndim > 1 or not len(levels) or not np.isfinite(levels).all():
        raise InputError(f"cutoffs must be a finite number or a list of finite numbers, not {cutoffs!r}.")
    if (np.diff(levels) <= 0).any():
        raise InputError(f"cutoffs must rise, but they are {levels.tolist()}.")
    if is_probability and not 0 <= levels[0] <= levels[-1] <= 1:
        raise InputError(f"cutoffs on a probability must lie from 0 to 1, but they are {levels.tolist()}.")
    return tuple(levels.tolist())


def read_class_names(class_names: Any, count: int, of_bands: bool) -> tuple[Level, ...]:
    """A user's names for `count` classes or bands, checked."""
    if not is_list_like(class_names, allow_sets=False) or isinstance(class_names, Mapping):
        raise InputError(f"class_names must be a list of names, in the order of the classes, not {class_names!r}.")
    names = tuple(name.item() if isinstance(name, np.generic) else name for name in class_names)
    if len(names) != count:
        reason = f"the cut-offs make {count} bands" if of_bands else f"the model has {count} classes"
        raise InputError(f"class_names has {len(names)} names, but {reason}.")
    if not all(is_hashable(name) and name is not None and name == name for name in names) or len(set(names)) < count:
        raise InputError(f"class_names must be distinct words or numbers, not {list(names)}.")
    return names


def describe_bands(cutoffs: Sequence[float]) -> tuple[str, ...]:
    """Each band in words. A score at a cut-off is in the upper band."""
    levels = [repr(float(cutoff)).removesuffix(".0") for cutoff in cutoffs]
    return f"below {levels[0]}", *(f"{low} to {high}" for low, high in pairwise(levels)), f"{levels[-1]} or more"


def real_scores(source: Source, table: Table, classes: np.ndarray | None = None) -> np.ndarray | None:
    """A score per row: the value, the second of two classes' probability or, of more, that of the row's class."""
    return None if source.score is None else one_score(source.score(table) if len(table) else (), classes)


def one_score(output: Any, classes: np.ndarray | None = None) -> np.ndarray:
    """As `real_scores`, from a model's values or its probabilities."""
    scores = np.asarray(output, np.float64)
    if scores.ndim == 1 or scores.shape[1] <= 2:
        return scores if scores.ndim == 1 else scores[:, -1]
    return scores.max(axis=1) if classes is None else scores[np.arange(len(scores)), classes]


def margin_only(source: Source) -> Source:
    """The source with the margin as its one sum, and a link that rises. Its classes stand until it is `cut`."""
    if len(source.classes) > 2 and source.decision.cuts is None:
        raise InputError(
            f"{source.description} has {len(source.classes)} classes. Only a regressor or a classifier with two "
            "classes has one score to cut or bound."
        )
    if source.link is None or source.score is None:
        raise UnsupportedModelError(
            f"{source.description} gives no probability that follows from one sum of leaves. Boosting needs its "
            "default objective for two classes, and voting needs to be soft."
        )
    sign, last = 1.0 if source.link.rising else -1.0, len(source.decision.base) - 1
    blur = source.decision.blur if source.decision.uncut_blur is None else source.decision.uncut_blur

    def margin_tree(tree: Tree) -> Tree:
        own = np.reshape(tree.scores, (len(tree.left), -1))[:, -1] if tree.margin is None else tree.margin
        return replace(tree, scores=sign * own, target=0, margin=None)

    return replace(
        source,
        trees=[margin_tree(tree) for tree in source.trees if tree.target in (None, last)],
        decision=replace(
            source.decision, base=[sign * source.decision.base[-1]], cuts=None, blur=blur, uncut_blur=None
        ),
        link=source.link if sign > 0 else replace(source.link, steps=(times(-1.0), *source.link.steps)),
        margins=source.margins and _LastMargin(source.margins, sign),
    )


def cut(source: Source, link: Link, cutoffs: Sequence[float]) -> Source:
    """Make a `margin_only` source decide by how many of the cut-offs its margin has passed through `link`."""
    decision = source.decision
    leaves = (np.nan_to_num(tree.scores[np.asarray(tree.left) == -1], posinf=0, neginf=0) for tree in source.trees)
    reach = abs(decision.base[0]) + sum(np.abs(scores).max(initial=0) for scores in leaves) + decision.blur
    maybe, surely = link.crossings(cutoffs, 2.0 ** np.frexp(reach * 1.1)[1])
    middle = maybe / 2 + surely / 2
    blur = float(np.max(np.maximum(surely - middle, middle - maybe))) * 1.01
    # A cut that is a round number but for rounding, as 0.07 of 100 trees is, lets exact ties stay exact.
    whole = np.ceil(middle * 1024) / 1024
    cuts = np.where(whole - middle <= 2 * np.spacing(np.abs(middle)), whole, middle)
    decision = replace(decision, cuts=cuts.tolist(), blur=decision.blur + blur, uncut_blur=decision.blur)
    return replace(source, decision=decision)


def _banded(source: Source, cutoffs: Any) -> Source:
    margin = margin_only(source)
    assert margin.link is not None
    levels = read_cutoffs(cutoffs, margin.link.is_probability)
    keeps_classes = margin.link.is_probability and len(levels) == 1 and len(source.classes) == 2
    classes = source.classes if keeps_classes else tuple(range(len(levels) + 1))
    return replace(
        cut(margin, margin.link, levels), classes=classes, cutoffs=levels, predict=_Band(source, levels, classes)
    )


@dataclass(frozen=True)
class _Band:
    source: Source
    cutoffs: tuple[float, ...]
    classes: tuple[Level, ...]

    def __call__(self, table: Table) -> np.ndarray:
        scores = real_scores(self.source, table)
        assert scores is not None
        return _as_array(self.classes)[np.digitize(scores, self.cutoffs)]


@dataclass(frozen=True)
class _Renamed:
    predict: Callable[[Table], np.ndarray]
    own: tuple[Level, ...]
    names: tuple[Level, ...]

    def __call__(self, table: Table) -> np.ndarray:
        position = {label: i for i, label in enumerate(self.own)}
        return _as_array(self.names)[[position[label] for label in np.ravel(self.predict(table)).tolist()]]


@dataclass(frozen=True)
class _LastMargin:
    margins: Callable[[Table], np.ndarray]
    sign: float

    def __call__(self, table: Table) -> np.ndarray:
        return self.sign * np.reshape(self.margins(table), (len(table), -1))[:, -1]


def _as_array(labels: tuple[Level, ...]) -> np.ndarray:
    return np.fromiter(labels, object, len(labels))

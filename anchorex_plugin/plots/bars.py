"""A bar per feature: attributions beside a rule, and features over many rules."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from anchorex_plugin.comparison import Comparison, RowComparison
from anchorex_plugin.export.phrases import counted
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.plots.canvas import BLUE, GREY, INK, SERIES, Canvas, short_name, short_premises
from anchorex_plugin.results.collection import Collection
from anchorex_plugin.results.summary import Summary

_ROW_INCHES, _UNDER_AXIS_LABEL = 0.34, 30
_HATCHES = ("", "////", "....", "xxxx", "\\\\\\\\")


def compare(comparison: Comparison | RowComparison, *, max_display: int = 20, ax: Any = None, show: bool = True) -> Any:
    """One row's attributions beside its rule or, for many rows, how often each method names each feature."""
    _expect_count(max_display)
    if isinstance(comparison, RowComparison):
        return _one_row(comparison, max_display, ax, show)
    if not isinstance(comparison, Comparison):
        raise InputError(f"Expected the result of `explainer.compare`, not {type(comparison).__name__}.")
    if len(comparison) == 1:
        return _one_row(comparison[0], max_display, ax, show)
    noun = comparison.noun
    uses = {
        f"in the {noun}": Counter(name for row in comparison for name in row.rule.features),
        "among as many top attributions": Counter(name for row in comparison if row.rule.exists for name in row.top),
    }
    n_rules = sum(bool(row.rule.exists) for row in comparison)
    title = f"Features named by {noun}s and by attributions, over {counted(n_rules, 'row')}"
    return _shares(list(uses.items()), n_rules, noun, title, False, max_display, ax, show)


def summary(explanation: Collection | Summary, *, max_display: int = 20, ax: Any = None, show: bool = True) -> Any:
    """The share of rules or reasons that use each feature, split by prediction."""
    _expect_count(max_display)
    if not isinstance(explanation, Collection | Summary):
        raise InputError(
            f"Expected the result of `explainer(X)` or `explainer.reasons(X)`, not {type(explanation).__name__}."
        )
    rules = [rule for rule in explanation if rule.exists]
    uses: dict[Hashable, Counter] = {}
    for rule in rules:
        uses.setdefault(rule.prediction, Counter()).update(rule.features)
    series = [(f"predicts {short_name(label, 16)}", uses[label]) for label in sorted(uses, key=str)]
    noun = rules[0].noun if rules else "rule"
    title = f"Features used by {counted(len(rules), noun)}"
    if absent := len(explanation) - len(rules):
        title += f" ({counted(absent, 'row')} without a rule)"
    return _shares(series, len(rules), noun, title, True, max_display, ax, show)


def _shares(
    series: Sequence[tuple[str, Counter]],
    total: int,
    noun: str,
    title: str,
    stacked: bool,
    most: int,
    ax: Any,
    show: bool,
) -> Any:
    overall: Counter = sum((counts for _, counts in series), Counter())
    names = [name for name, _ in overall.most_common(most)]
    canvas = Canvas(ax, len(names), _ROW_INCHES)
    if not names:
        canvas.say(f"No {noun} has a condition.")
        return canvas.finish(title, show)
    rows, start, height = np.arange(len(names)), np.zeros(len(names)), 0.72 / (1 if stacked else len(series))
    for i, (label, counts) in enumerate(series):
        shares = np.array([100 * counts[name] / total for name in names])
        style = {"color": SERIES[i % len(SERIES)], "hatch": _HATCHES[i % len(_HATCHES)], "edgecolor": "white"}
        y = rows if stacked else rows + height * (i - (len(series) - 1) / 2)
        canvas.ax.barh(y, shares, height, start, label=label, linewidth=0, **style)
        start = start + shares * stacked
    canvas.ax.set_xlim(0, 100)
    canvas.label_rows([short_name(name) for name in names])
    _measure(canvas, f"% of rows with a {noun}", len(overall) - len(names))
    return canvas.finish(title, show, _UNDER_AXIS_LABEL)


def _one_row(row: RowComparison, most: int, ax: Any, show: bool) -> Any:
    """The rule's features and the top ones are always shown; the largest of the others fill up to `most`."""
    conditions, always = short_premises(row.rule), {*row.rule.features, *row.top}
    others = sorted((name for name in row.attributions if name not in always), key=lambda x: -abs(row.attributions[x]))
    shown = always.union(others[: max(0, most - len(always))])
    names = [name for name in row.attributions if name in shown]
    canvas = Canvas(ax, len(names), _ROW_INCHES)
    values, used = (
        np.array([row.attributions[name] for name in names]),
        np.array([x in conditions for x in names], bool),
    )
    for label, members, style in (
        (f"in the {row.rule.noun}", used, {"color": BLUE}),
        (f"not in the {row.rule.noun}", ~used, {"color": "white", "edgecolor": GREY, "hatch": "////"}),
    ):
        if members.any():
            canvas.ax.barh(np.flatnonzero(members), values[members], 0.66, label=label, **style)
    canvas.ax.axvline(0, color=INK, linewidth=0.8)
    if 0 < (n_top := len(row.top)) < len(names):
        canvas.ax.axhline(n_top - 0.5, color=INK, linewidth=0.8, linestyle="--", label=f"end of the top {n_top}")
    canvas.label_rows([conditions.get(name) or short_name(name) for name in names])
    for text, is_used in zip(canvas.ax.get_yticklabels(), used, strict=True):
        text.set(color=INK if is_used else "#666666", fontweight="bold" if is_used else "normal")
    label = short_name(row.rule.prediction, 24)
    _measure(canvas, f"Attribution towards predicting {label}", len(row.attributions) - len(names))
    outcome = {True: "forces", False: "does not force", None: "may or may not force"}[row.verdict.holds]
    rule = f"the {row.rule.noun} has {counted(len(conditions), 'feature')}" if row.rule.exists else "there is no rule"
    title = f"Fixing the top {n_top} {outcome} the prediction\nIt takes the top {row.fewest_text}; {rule}"
    return canvas.finish(title, show, _UNDER_AXIS_LABEL)


def _measure(canvas: Canvas, label: str, n_hidden: int) -> None:
    hidden = f" ({counted(n_hidden, 'more feature')} not shown)" if n_hidden else ""
    canvas.ax.set_xlabel(label + hidden, fontsize=9, parse_math=False)
    canvas.ax.grid(axis="x", color="#E5E5E5")
    canvas.ax.set_axisbelow(True)


def _expect_count(max_display: Any) -> None:
    if not (isinstance(max_display, Integral) and int(max_display) > 0):
        raise InputError(f"max_display must be a whole number from 1 up, not {max_display!r}.")

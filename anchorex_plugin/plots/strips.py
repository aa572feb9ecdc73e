"""One rule or reason: a strip per condition, with the references on it."""

from __future__ import annotations

from typing import Any

import numpy as np

from anchorex_plugin.export.phrases import counted
from anchorex_plugin.export.printing import one_line
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.plots.canvas import BLUE, GREY, INK, ORANGE, WASH, Canvas, short_name, short_premises
from anchorex_plugin.plots.scales import scale_for
from anchorex_plugin.results.reason import Reason
from anchorex_plugin.results.rule import Rule

_MOST_DOTS = 400
_TOP, _BOTTOM = -0.3, 0.3
_LANES = (-0.19, 0.0, 0.19)


def rule(rule: Rule | Reason, *, ax: Any = None, show: bool = True) -> Any:
    """Each condition's range or levels, with the row, the covered references and the others marked."""
    if not isinstance(rule, Rule | Reason):
        raise InputError(f"Expected one rule or reason, such as `explanation[0]`, not {type(rule).__name__}.")
    canvas = Canvas(ax, len(rule.conditions), 0.62 if len(rule.conditions) <= 12 else 0.42)
    if not rule.exists:
        canvas.say(one_line(rule))
        return canvas.finish("", show)
    if rule.conditions:
        _draw_strips(canvas, rule)
    else:
        canvas.say(f"The {rule.noun} needs no conditions.")
    return canvas.finish(_title(rule), show)


def _title(rule: Rule | Reason) -> str:
    label = short_name(rule.prediction, 24)
    if isinstance(rule, Reason):
        judged = f"{rule.n_agreeing:,} of {counted(rule.n_judged, 'held-back reference')}"
        return f"A reason for {label} (measured, not proven)\nThe model agrees on {judged} in all shaded ranges"
    title = f"The model predicts {label} for every input in all shaded ranges (proven)"
    if rule.n_references:
        title += f"\nCovers {rule.k:,} of {counted(rule.n_same_label, 'reference')} labelled {label}"
        title += f" and {len(rule.conflicts) or 'none'} labelled otherwise"
    return title


def _draw_strips(canvas: Canvas, rule: Rule | Reason) -> None:
    references = (
        np.empty((0, len(rule.point))) if rule.references is None else rule.domain.encode(rule.references.table)
    )
    points = np.vstack([references, rule.point])[:, [rule.domain.position[name] for name in rule.features]]
    rng, rows = np.random.default_rng(0), np.arange(len(rule.conditions))
    places = np.empty(points.shape)
    for i, condition in enumerate(rule.rounded):
        scale = scale_for(condition, rule.domain, points[:, i])
        places[:, i] = scale.places + scale.spread * np.append(rng.uniform(-1, 1, len(references)), 0)
        band = (i + _TOP, _BOTTOM - _TOP)
        canvas.ax.broken_barh(scale.tracks, band, facecolor="#F5F5F5", zorder=0)
        name = None if i else "allowed"
        canvas.ax.broken_barh(scale.allowed, band, facecolor=WASH, edgecolor=BLUE, linewidth=0.8, zorder=1, label=name)
        for x, text in scale.ticks if canvas.row_points >= 20 else ():
            canvas.write(x, i + _BOTTOM + 0.04, text, ha="center", va="top", color="#555555")
    size = min(1.0, canvas.row_points / 40) ** 2
    for lane, (name, members, style) in zip(_LANES, _groups(rule, references), strict=False):
        if len(members):
            x = places[rng.permutation(members)[:_MOST_DOTS]]
            y = rows + lane + rng.uniform(-0.055, 0.055, x.shape)
            canvas.ax.scatter(x, y, s=13 * size, alpha=0.75, label=f"{name} ({len(members):,})", **style)
    style = {"marker": "D", "color": INK, "edgecolor": "white", "linewidth": 0.9, "zorder": 4}
    canvas.ax.scatter(places[-1], rows + _LANES[1], s=60 * size, label="this row", **style)
    canvas.ax.set(xlim=(-0.005, 1.005), ylim=(len(rows) - 0.4, -0.4), xticks=[])
    canvas.label_rows(list(short_premises(rule).values()))


def _groups(rule: Rule | Reason, references: np.ndarray) -> list[tuple[str, np.ndarray, dict[str, Any]]]:
    if rule.references is None:
        return []
    agrees = np.array([label == rule.prediction for label in rule.references.labels], bool)
    covered = rule.anchors if isinstance(rule, Rule) else np.flatnonzero(agrees & rule.meets(references))
    uncovered = np.setdiff1d(np.flatnonzero(agrees), covered)
    return [
        ("anchors" if isinstance(rule, Rule) else "covered", covered, {"color": BLUE, "linewidth": 0}),
        ("same label, not covered", uncovered, {"facecolor": "none", "edgecolor": GREY, "linewidth": 0.7}),
        ("other labels", np.flatnonzero(~agrees), {"color": ORANGE, "marker": "x", "linewidth": 0.8}),
    ]

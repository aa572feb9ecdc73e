"""What the plots share: one row per feature, text that stays text, and colours that colour-blind readers can part."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Hashable, Sequence
from typing import Any

from anchorex_plugin.export.phrases import name_text
from anchorex_plugin.export.printing import premises
from anchorex_plugin.ir.errors import require
from anchorex_plugin.results.conjunction import Conjunction

# Okabe and Ito's palette. Marker shape, position or hatching repeats whatever a colour says.
BLUE, ORANGE, GREY, INK, WASH = "#0072B2", "#E69F00", "#A6A6A6", "#222222", "#DCECF7"
SERIES = (BLUE, ORANGE, "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442")

_WIDTH, _MARGINS, _LINE = 9.0, 1.35, 38


class Canvas:
    """Axes with row 0 at the top. On the user's axes, text shrinks to the room that each row has."""

    def __init__(self, ax: Any, n_rows: int, row_inches: float) -> None:
        self.pyplot, n_rows = require("matplotlib.pyplot"), max(n_rows, 1)
        self.row_points = 72 * row_inches
        if ax is None:
            ax = self.pyplot.subplots(figsize=(_WIDTH, _MARGINS + n_rows * row_inches), layout="constrained")[1]
        else:
            self.row_points = 72 * ax.bbox.height / ax.figure.dpi / n_rows
        self.ax, self.font = ax, min(9.5, 0.8 * self.row_points)
        ax.set_ylim(n_rows - 0.5, -0.5)
        ax.spines[:].set_visible(False)
        ax.tick_params(length=0, labelsize=9)
        ax.grid(False)

    def label_rows(self, labels: Sequence[str]) -> None:
        n_lines = 2 if self.row_points >= 2.4 * self.font else 1
        labels = [re.sub("([<>]=) ", "\\1\N{NO-BREAK SPACE}", text) for text in labels]
        lines = (textwrap.fill(text, _LINE * (3 - n_lines), max_lines=n_lines, placeholder=" …") for text in labels)
        self.ax.set_yticks(range(len(labels)), list(lines), fontsize=self.font, parse_math=False)

    def write(self, x: float, y: float, text: str, **style: Any) -> None:
        self.ax.text(x, y, text, parse_math=False, **{"fontsize": 0.8 * self.font, "va": "center", **style})

    def say(self, message: str) -> None:
        """Words in place of a drawing."""
        self.ax.set(xticks=[], yticks=[])
        text = textwrap.fill(message, 90, max_lines=4, placeholder=" …")
        self.write(0, 1, text, fontsize=10, va="top", transform=self.ax.transAxes)

    def finish(self, title: str, show: bool, legend_drop: float = 2) -> Any:
        """Add the title, and a legend `legend_drop` points under the axes."""
        ax = self.ax
        ax.set_title(title, loc="left", fontsize=10.5, parse_math=False)
        if n_entries := len(ax.get_legend_handles_labels()[0]):
            under = require("matplotlib.transforms").offset_copy(
                ax.transAxes, ax.figure, y=-legend_drop, units="points"
            )
            place = {"loc": "upper right", "bbox_to_anchor": (1, 0), "bbox_transform": under}
            style = {"frameon": False, "fontsize": 8.5, "columnspacing": 1.2, "handletextpad": 0.4}
            for text in ax.legend(ncols=min(n_entries, 5), **place, **style).get_texts():
                text.set_parse_math(False)
        if show:
            self.pyplot.show()
        return ax


def shorten(text: str, most: int) -> str:
    """Cut from the middle, as long names tend to differ at their ends."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[most // 2 + 1 - most :]}"


def short_name(name: Hashable, most: int = 34) -> str:
    return shorten(name_text(name), most)


def short_premises(rule: Conjunction) -> dict[Hashable, str]:
    """Each feature's condition, with the name shortened so that the bounds stay in view."""
    pairs = zip(rule.features, premises(rule), strict=False)
    return {name: text.replace(name_text(name), short_name(name), 1) for name, text in pairs}

"""An explanation in each of the command's output formats."""

from __future__ import annotations

import re
from typing import Any

import pandas as pd

from anchorex_plugin.results.explanation import AnchoredExplanation

# A spreadsheet that splits at semicolons or tabs starts a cell after those too.
_FORMULA_START = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[\s"]*[=+\-@])""")


def to_csv(explanation: AnchoredExplanation) -> str:
    """A line per row. Timings are left out, so that two runs can be compared."""
    frame = explanation.to_frame().drop(columns="seconds")
    if explanation.contrasts is not None:
        contrasts = explanation.contrasts.to_frame()[["exists", "label", "changes", "minimal"]]
        frame = frame.join(contrasts.set_axis(frame.index).add_prefix("contrast_"))
    if (summary := explanation.attached_summary) is not None:
        index = frame.index[list(summary.positions)]
        frame["summary_rank"] = pd.Series(range(1, len(summary) + 1), index, dtype="Int64")
        frame["summary_added"] = pd.Series(summary.added, index, dtype="Int64")
    cells = [[_inert(value) for value in record] for record in frame.astype(object).to_numpy()]
    return pd.DataFrame(cells, frame.index, frame.columns, object).to_csv(index_label="row", lineterminator="\n")


def _inert(value: Any) -> Any:
    return _FORMULA_START.sub("'", value) if isinstance(value, str) else value


def write_as(style: str, explanation: AnchoredExplanation, examples: int) -> str:
    """Plain text, unless the style is one of the others."""
    if style == "html":
        return explanation.to_html(examples=examples)
    return explanation.to_json() if style == "json" else to_csv(explanation) if style == "csv" else f"{explanation}\n"

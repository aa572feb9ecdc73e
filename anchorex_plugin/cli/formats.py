"""Rules or reasons as the command's text and CSV."""

from __future__ import annotations

import re
from dataclasses import replace
from textwrap import indent
from typing import Any

import pandas as pd

from anchorex_plugin.export.printing import rule_text
from anchorex_plugin.export.reason_text import proof_text
from anchorex_plugin.results.collection import Collection
from anchorex_plugin.results.reason import Reason
from anchorex_plugin.results.rule import Rule

# A spreadsheet that splits at semicolons or tabs starts a cell after those too.
_FORMULA_START = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[\s"]*[=+\-@])""")


def to_text(results: Collection) -> str:
    return f"{results.describe(_in_full)}\n"


def _in_full(result: Rule | Reason) -> str:
    """Nothing is left for an attribute to tell, as a reader of the command's output cannot ask for one."""
    if isinstance(result, Rule):
        return rule_text(result, whole=True)
    if result.proof is None:
        return str(result)
    proof = _in_full(replace(result.proof, score=None))
    return f"{replace(result, proof=None)}\n{proof_text(result)}:\n{indent(proof, '    ')}"


def to_csv(results: Collection) -> str:
    """A line per row. Timings are left out, so that two runs can be compared."""
    frame = results.to_frame().drop(columns="seconds", errors="ignore").reset_index(drop=True)
    if results.contrasts is not None:
        contrasts = results.contrasts.to_frame()[["exists", "label", "changes", "minimal", "distance", "optimal"]]
        frame = frame.join(contrasts.add_prefix("contrast_"))
    if (summary := results.attached_summary) is not None:
        frame["summary_rank"] = pd.Series(range(1, len(summary) + 1), summary.positions, dtype="Int64")
        frame["summary_added"] = pd.Series(summary.added, summary.positions, dtype="Int64")
    index = results.pandas_index
    frame.insert(0, _inert(index.name or "row"), index, allow_duplicates=True)
    cells = [[_inert(value) for value in record] for record in frame.astype(object).to_numpy()]
    return pd.DataFrame(cells, None, frame.columns, object).to_csv(index=False, lineterminator="\n")


def _inert(value: Any) -> Any:
    return _FORMULA_START.sub("'", value) if isinstance(value, str) else value

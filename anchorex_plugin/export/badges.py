"""A result's standing in a few words. Only a rule's badge is of the kind "proven"."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

from anchorex_plugin.export.phrases import counted
from anchorex_plugin.export.reason_text import status


class Badge(NamedTuple):
    text: str
    kind: Literal["proven", "measured", "plain", "open"]


def badges(result: Any) -> list[Badge]:
    if result.noun == "reason":
        standing = status(result)
        measured = [Badge(f"measured: {result.n_agreeing:,} of {result.n_judged:,}", "measured")]
        return measured * bool(result.conditions) + [Badge(standing, "open")] * (standing != "reaches the goal")
    if not result.exists:
        return [Badge("undecided" if result.exists is None else "no rule exists", "open")]
    covers = Badge(f"covers {counted(result.k, 'reference')}", "plain" if result.k else "open")
    cut_short = Badge("cut short", "open")
    return [Badge("proven", "proven"), *[covers] * bool(result.n_references), *[cut_short] * result.stats.timed_out]

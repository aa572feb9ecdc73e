"""A reason in words. Nothing here is called proven but its proof."""

from __future__ import annotations

import math

from anchorex_plugin.export.phrases import counted, name_text, names_text
from anchorex_plugin.export.printing import outcome, premises, score_text
from anchorex_plugin.export.views import ReasonView


def reason_text(reason: ReasonView) -> str:
    lines = [opening(reason), "     " + "\n AND ".join(premises(reason)), score_text(reason), *measures(reason)]
    proof = proof_text(reason)
    return "\n".join(filter(None, [*lines, proof and f"{proof}: see `.proof`."]))


def opening(reason: ReasonView) -> str:
    return f"The model predicts {outcome(reason)} {'because' if reason.rounded else 'for'}"


def measures(reason: ReasonView) -> list[str]:
    """How often the reason is right, and how much it covers."""
    if not reason.n_judged:
        lines = ["It covers none of the references that the search never saw, so its precision is unknown."]
    else:
        judged = f"{reason.n_agreeing:,} of {counted(reason.n_judged, 'reference')} that the search never saw"
        bound = f"at least {percent(reason.precision_bound)}, with 95% confidence"
        lines = [f"It does so for {percent(reason.precision)} of such rows: {judged} ({bound})."]
        if reason.precision < reason.goal:
            lines.append(f"That is under the {100 * reason.goal:g}% asked for.")
    lines.append(f"They make up {percent(reason.coverage)} of the references predicted {name_text(reason.prediction)}.")
    if reason.avoid:
        lines.append(f"It was not allowed to mention {names_text(reason.avoid, most=12)}.")
    return lines


def proof_text(reason: ReasonView) -> str:
    """One clause on the proof, if one was sought."""
    proof = reason.proof
    if proof is None:
        return ""
    if not proof.exists:
        return f"No proven rule inside it {'was found' if proof.exists is None else 'exists'}"
    more = len(set(proof.features) - set(reason.features))
    same = set(proof.rounded) == set(reason.rounded)
    how = f"With {counted(more, 'more condition')}" if more else "As it stands" if same else "With tighter conditions"
    return f"{how} it is proven for every input, and covers {counted(proof.k, 'reference')}"


def percent(share: float) -> str:
    """Rounded down, so that a figure is never overstated."""
    return "under 1%" if 0 < share < 0.01 else f"{math.floor(round(100 * share, 9))}%"

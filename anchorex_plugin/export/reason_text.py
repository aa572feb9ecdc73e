"""A reason in words. Nothing here is called proven but its proof."""

from __future__ import annotations

import math

from scipy.special import bdtr

from anchorex_plugin.export.phrases import counted, name_text, names_text
from anchorex_plugin.export.printing import outcome, premises, score_text
from anchorex_plugin.export.views import ReasonView

_ENOUGH_JUDGES = 20


def reason_text(reason: ReasonView) -> str:
    conditions = "     " + "\n AND ".join(premises(reason)) if reason.rounded else ""
    proof = proof_text(reason)
    lines = [opening(reason), conditions, *measures(reason), score_text(reason), proof and f"{proof}: see `.proof`."]
    return "\n".join(filter(None, lines))


def opening(reason: ReasonView) -> str:
    predicts = f"The model predicts {outcome(reason)}"
    if not reason.rounded:
        return f"{predicts}, and no short reason for it was found."
    if falls_short(reason):
        return f"{predicts}. No short reason was found that is right {_asked(reason)} of the time. The best one is"
    return f"{predicts} because"


def falls_short(reason: ReasonView) -> bool:
    """Whether it falls short of the goal by more than chance would explain."""
    return reason.n_agreeing < reason.n_judged and bdtr(reason.n_agreeing, reason.n_judged, reason.goal) < 0.05


def status(reason: ReasonView) -> str:
    """How the measured precision stands to the goal, in a word or two."""
    if not reason.rounded or falls_short(reason):
        return "falls short" if reason.rounded else "none found"
    if reason.n_judged < _ENOUGH_JUDGES and reason.precision_bound < reason.goal:
        return "too few to tell"
    return "reaches the goal" if reason.precision >= reason.goal else "near the goal"


def measures(reason: ReasonView) -> list[str]:
    """How often the reason is right, and how much it covers."""
    avoided = [f"It was not allowed to mention {names_text(reason.avoid, most=12)}."] * bool(reason.avoid)
    if not reason.rounded:
        share = {0: "no reference", 1: "every reference"}.get(reason.base_rate)  # type: ignore[call-overload]
        return [f"It does so for {share or percent(reason.base_rate) + ' of all references'}.", *avoided]
    if not reason.n_judged:
        lines = ["It covers none of the references that the search never saw, so its precision is unknown."]
    else:
        judged = f"{reason.n_agreeing:,} of {counted(reason.n_judged, 'reference')} that the search never saw"
        bound = f"at least {percent(reason.precision_bound)}, with 95% confidence"
        lines = [f"It does so for {percent(reason.precision)} of such rows: {judged} ({bound})."]
        if status(reason) == "too few to tell":
            lines.append(f"Those are too few to tell whether it reaches the {_asked(reason)} asked for.")
        elif status(reason) == "near the goal":
            lines.append(f"That is under the {_asked(reason)} asked for, but no more than chance could explain.")
    label = f"{name_text(reason.prediction)} ({percent(reason.base_rate)} of all references get that label)"
    return [*lines, f"It covers {percent(reason.coverage)} of the references predicted {label}.", *avoided]


def _asked(reason: ReasonView) -> str:
    return f"{100 * reason.goal:g}%"


def proof_text(reason: ReasonView) -> str:
    """One clause on the proof, if one was sought."""
    proof = reason.proof
    if proof is None:
        return ""
    if not proof.exists:
        return f"No proven rule inside it {'was found' if proof.exists is None else 'exists'}"
    more = len(set(proof.features) - set(reason.features))
    tightened = not set(reason.rounded) <= set(proof.rounded)
    how = f"With {'tighter limits and ' * tightened}{counted(more, 'more condition')}"
    claim = f"{how if more else 'With tighter limits'} it is proven for every input"
    if not reason.rounded:
        claim = f"A rule with {counted(more, 'condition') if more else 'no conditions'} is proven"
    elif not more and not tightened:
        # Not the reason itself, which also covers rows that break the rule's `Given:` line.
        claim = "A rule of the same conditions is proven"
    return f"{claim}, and covers {counted(proof.k, 'reference')}"


def percent(share: float) -> str:
    """Rounded down, so that a figure is never overstated."""
    return "under 1%" if 0 < share < 0.01 else f"{math.floor(round(100 * share, 9))}%"

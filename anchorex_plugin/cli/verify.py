"""`anchorex verify`."""

from __future__ import annotations

import sys
from collections import Counter
from pathlib import Path

from tqdm import tqdm

from anchorex_plugin.cli.exits import Status, show
from anchorex_plugin.explainer import AnchoredExplainer
from anchorex_plugin.export.phrases import counted, name_text, row_text
from anchorex_plugin.export.printing import one_line
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.results.answers import Verdict
from anchorex_plugin.results.explanation import AnchoredExplanation
from anchorex_plugin.results.rule import Rule


def run(model: Path, rules: Path, time_limit: float | None) -> None:
    saved = AnchoredExplanation.from_json(rules)
    claims = [(name_text(row), rule) for row, rule in zip(saved.index, saved, strict=True) if rule.exists]
    if not claims:
        raise InputError(f"{rules} holds no rule to verify.")
    explainer, tally = AnchoredExplainer(model), Counter[bool | None]()
    # On a terminal, the verdicts themselves show the progress.
    for row, rule in tqdm(claims, unit="rule", delay=2, leave=False, disable=sys.stdout.isatty()):
        try:
            verdict = explainer.check(rule, time_limit=time_limit)
        except InputError as error:
            raise InputError(f"Cannot check the rule for row {row} on {model}: {error}") from error
        tally[verdict.holds] += 1
        show(f"Row {row}: {_report(rule, verdict)}")
    origin = "the same as" if explainer.fingerprint == saved.fingerprint else "not"
    ruleless = f" {counted(len(saved) - len(claims), 'row')} had no rule." * (len(claims) < len(saved))
    show(
        f"{counted(len(claims), 'rule')}: {tally[True]:,} proven, {tally[False]:,} refuted, {tally[None]:,} undecided."
        f"{ruleless} The model's fingerprint is {origin} the saved one."
    )
    if tally[False] or tally[None]:
        sys.exit(Status.FAILS if tally[False] else Status.UNDECIDED)


def _report(rule: Rule, verdict: Verdict) -> str:
    if verdict.holds:
        return verdict.headline
    claim = f"  Rule: IF {one_line(rule)} THEN {name_text(rule.prediction)}"
    if verdict.counterexample is None:
        return f"{verdict.headline}\n{claim}"
    # A verdict's own text cuts a long row short, and a counterexample is of use only whole.
    row = row_text(verdict.counterexample, most=len(verdict.counterexample))
    return f"FAILS: the model predicts {name_text(verdict.label)} for a covered row.\n{claim}\n  Counterexample: {row}"

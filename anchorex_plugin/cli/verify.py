"""`anchorex verify`."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Hashable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from scipy.special import bdtr
from tqdm import tqdm

from anchorex_plugin.cli.exits import Status, remark, show
from anchorex_plugin.cli.tables import Layout, Tables
from anchorex_plugin.explainer import AnchoredExplainer
from anchorex_plugin.export.phrases import counted, listed, row_text
from anchorex_plugin.export.printing import label_text, one_line
from anchorex_plugin.export.reason_text import percent
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.features import Category
from anchorex_plugin.ir.registry import read_source
from anchorex_plugin.ir.source import Input, Source
from anchorex_plugin.results.answers import Verdict
from anchorex_plugin.results.collection import Collection
from anchorex_plugin.results.conjunction import by_domain
from anchorex_plugin.results.explanation import AnchoredExplanation
from anchorex_plugin.results.loading import load
from anchorex_plugin.results.reason import Reason
from anchorex_plugin.results.reasons import Reasons
from anchorex_plugin.results.rule import Rule

_FALSE_ALARMS = 0.05
"""The chance that any of a file's reasons is flagged, though all are as precise as they claim."""


class Finding(NamedTuple):
    text: str
    outcomes: list[str]
    """Among "proven", "refuted" and "undecided" for a rule, "broken" by real rows, and "worse" for a reason."""


def run(model: Path, path: Path, data: str | None, layout: Layout, time_limit: float | None) -> None:
    noun, fields = load(path)
    saved: Collection = (Reasons if noun == "reason" else AnchoredExplanation)(**fields)
    rows = [i for i, own in enumerate(saved) if _rule_of(own) or (data and isinstance(own, Reason))]
    if not rows:
        advice = " Give --data to measure its reasons again." * (noun == "reason")
        raise InputError(f"{path} holds no rule to verify.{advice}")
    source, output = read_source(model), saved.output
    frame = None if data is None else _read_data(source, saved, data, layout)
    class_names = saved.class_names if output.classes != output.model_classes else None
    explainer = AnchoredExplainer(source, cutoffs=saved.cutoffs, class_names=class_names)
    which, tally = saved.per_row.which, Counter[str]()
    findings: dict[int, Finding] = {}
    chance = _FALSE_ALARMS / len(saved.per_row.distinct)
    # On a terminal, the verdicts themselves show the progress.
    for i in tqdm(rows, unit=noun, delay=2, leave=False, disable=sys.stdout.isatty()):
        if which[i] not in findings:
            try:
                findings[which[i]] = _examine(explainer, saved[i], frame, time_limit, chance)
            except InputError as error:
                raise InputError(f"Cannot check the {noun} for {saved.title(i)} on {model}: {error}") from error
        tally.update(findings[which[i]].outcomes)
        show(f"{saved.title(i)}: {findings[which[i]].text}")
    origin = "the same as" if explainer.fingerprint == saved.fingerprint else "not"
    show(f"{_totals(tally, saved, frame)} The model's fingerprint is {origin} the saved one.")
    if flagged := [saved.title(i) for i in rows if {"broken", "worse"} & set(findings[which[i]].outcomes)]:
        show(f"The real rows contradict what was saved for {listed(flagged, most=20)}.")
    if tally["broken"] or tally["worse"] or (frame is None and tally["refuted"]):
        sys.exit(Status.FAILS)
    if frame is None and tally["undecided"]:
        sys.exit(Status.UNDECIDED)


def _rule_of(result: Any) -> Rule | None:
    rule = result.proof if isinstance(result, Reason) else result
    return rule if rule is not None and rule.exists else None


def _read_data(source: Source, saved: Collection, path: str, layout: Layout) -> pd.DataFrame:
    """With the columns that the saved conditions read, which a new model may have dropped."""
    also: dict[Hashable, Input] = {}
    for domain, _ in by_domain(saved.per_row.distinct):
        for feature in domain.features if domain.named else ():
            raw = Input("category", feature.levels) if isinstance(feature, Category) else Input()
            also = dict.fromkeys((domain.names[j] for j in feature.columns), raw) | also
    if also and source.names is None and not layout.columns:
        layout = replace(layout, columns=saved.feature_names)
    tables = Tables(source, [path], layout, also)
    for line in tables.remarks:
        remark(line)
    return tables.frames[0]


def _examine(
    explainer: AnchoredExplainer, result: Any, frame: pd.DataFrame | None, time_limit: float | None, chance: float
) -> Finding:
    texts, outcomes = [], []
    if isinstance(result, Reason) and frame is not None:
        verdict = explainer.check(result, data=frame, time_limit=0)
        covered, agreeing = verdict.n_covered or 0, (verdict.n_covered or 0) - (verdict.n_violations or 0)
        worse = agreeing < covered and bdtr(agreeing, covered, result.precision_bound) < chance
        texts.append(_measure_text(result, len(frame), covered, agreeing, worse))
        outcomes += ["measured", *["worse"] * bool(worse)]
    if (rule := _rule_of(result)) is not None:
        verdict = explainer.check(rule, data=frame, time_limit=time_limit)
        texts.append("Its proof: " * (rule is not result) + _verdict_text(rule, verdict))
        outcomes.append({True: "proven", False: "refuted", None: "undecided"}[verdict.holds])
        outcomes += ["broken"] * bool(verdict.n_violations)
    return Finding("\n".join(texts).replace("\n", "\n  "), outcomes)


def _measure_text(reason: Reason, n_rows: int, covered: int, agreeing: int, worse: bool) -> str:
    claim = f"Reason: {label_text(reason.output, reason.prediction)} because {one_line(reason)}"
    if not covered:
        return f"NOT MEASURED: the reason covers none of the {counted(n_rows, 'row')}.\n{claim}"
    return (
        f"{'WORSE' if worse else 'MEASURED'}: the reason covers {covered:,} of the {counted(n_rows, 'row')}, and the "
        f"model agrees on {agreeing:,} ({percent(agreeing / covered)}). "
        f"It claimed at least {percent(reason.precision_bound)}.\n{claim}"
    )


def _verdict_text(rule: Rule, verdict: Verdict) -> str:
    if verdict.holds:
        return "\n".join([verdict.headline, *verdict.figures])
    lines = [f"Rule: IF {one_line(rule)} THEN {label_text(rule.output, rule.prediction)}", *verdict.figures]
    if verdict.counterexample is None:
        return "\n".join([verdict.headline, *lines])
    other = f"the model predicts {label_text(verdict.output, verdict.label)} for"
    spared = verdict.n_violations == 0
    headline = f"NO LONGER PROVEN: {other} a made-up row." if spared else f"FAILS: {other} a covered row."
    # A verdict's own text cuts a long row short, and a counterexample is of use only whole.
    return "\n".join([headline, *lines, f"Counterexample: {row_text(verdict.counterexample, most=None)}"])


def _totals(tally: Counter[str], saved: Collection, frame: pd.DataFrame | None) -> str:
    outcomes = ("proven", "refuted", "undecided")
    n_rules, noun = sum(tally[name] for name in outcomes), "rule" if saved.noun == "rule" else "proof"
    parts = []
    if tally["measured"]:
        parts.append(f"{counted(tally['measured'], 'reason')}: {tally['worse']:,} clearly less precise than claimed.")
    if n_rules:
        parts.append(f"{counted(n_rules, noun)}: {', '.join(f'{tally[name]:,} {name}' for name in outcomes)}.")
    if n_rules and frame is not None:
        parts.append(f"The {counted(len(frame), 'real row')} break {tally['broken'] or 'none'} of them.")
    if 0 < n_rules < len(saved):
        parts.append(f"{counted(len(saved) - n_rules, 'row')} had no {noun}.")
    return " ".join(parts)

"""A rule in words. The text and the report are made of the same sentences."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import Any, cast

from anchorex_plugin.export.phrases import (
    MOST_NAMED,
    changes,
    changes_text,
    condition_text,
    counted,
    feature_text,
    name_text,
    names_text,
    value_text,
)
from anchorex_plugin.export.views import ResultView, RuleView
from anchorex_plugin.ir.conditions import Interval
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.features import Category, Number, OneHot
from anchorex_plugin.ir.table import InputFormat

LONGEST_GIVEN = 360
_ABOVE_ZERO = {math.nextafter(0, 1): "", math.nextafter(2.0**-150, 1): " as a float32"}
"""The least numbers that a logarithm takes."""


def rule_text(rule: RuleView, whole: bool = False) -> str:
    """With `whole`, even a long `Given:` line is complete."""
    if rule.exists:
        lines = ["IF   " + "\nAND  ".join(premises(rule)), f"THEN {conclusion(rule)}", score_text(rule)]
        lines += guarantees(rule)
    else:
        lines = [absence(rule), score_text(rule), evidence_text(rule)]
    given = given_text(rule.domain, (*rule.features, *rule.avoid), whole=whole)
    return "\n".join(filter(None, [*lines, given]))


def premises(rule: ResultView) -> list[str]:
    """Each condition with short numbers."""
    return [condition_text(condition, rule.domain, brief=rule.noun == "reason") for condition in rule.rounded] or [
        "any input"
    ]


def one_line(result: ResultView) -> str:
    """The conditions alone, or why there are none."""
    if result.exists:
        return " AND ".join(bracketed(premises(result)))
    rule = cast(RuleView, result)  # a reason always exists
    return f"{absence(rule)} {evidence_text(rule)}".strip()


def bracketed(texts: Sequence[str]) -> list[str]:
    """Conditions that are to be joined by AND."""
    return [f"({text})" if " or " in text and len(texts) > 1 else text for text in texts]


def conclusion(rule: RuleView) -> str:
    return f"the model predicts {outcome(rule)}, for every such input (proven)"


def outcome(result: ResultView) -> str:
    """The prediction, with its range of scores if cut-offs made it."""
    band = band_text(result.output, result.prediction)
    return name_text(result.prediction) + (band and f" ({band})")


def label_text(output: Any, label: Hashable) -> str:
    """A band that goes by its number comes with its range, or it would read as a value of the score."""
    numbered = output.cutoffs and not output.model_classes and label in output.classes and not isinstance(label, str)
    return f"{name_text(label)} ({band_text(output, label)})" if numbered else name_text(label)


def band_text(output: Any, prediction: Hashable) -> str:
    if (band := output.band(prediction)) is None:
        return ""
    (low, high), name = map(value_text, band), output.score_name
    return f"{name} < {high}" if low == "-inf" else f"{name} >= {low}" if high == "inf" else f"{low} <= {name} < {high}"


def score_text(result: ResultView) -> str:
    if result.score is None:
        return ""
    name = result.output.score_name
    of_own_class = name == "probability" and len(result.output.classes) > 2 and not result.output.cutoffs
    return f"This row's {name}{' of that class' * of_own_class} is {short_score(result)}."


def short_score(result: ResultView) -> str:
    """With the digits that it takes to stay in its band."""
    assert result.score is not None
    low, high = result.output.band(result.prediction) or (-float("inf"), float("inf"))
    first = max(4, len(f"{abs(result.score):.0f}"))
    shorter = (float(f"{result.score:.{digits}g}") for digits in range(first, 17))
    return value_text(next((short for short in shorter if low <= short < high), result.score))


def guarantees(rule: RuleView) -> list[str]:
    """What is proven beyond the prediction, and what is not."""
    lines = (
        _anchoring(rule)
        if rule.n_references
        else ["No references were given, so how many real rows it covers is unknown."]
    )
    if rule.avoid:
        lines.append(f"It holds whatever the value of {names_text(rule.avoid, most=12)}.")
    if rule.unneeded:
        names = names_text(rule.unneeded, most=None)
        which = (
            f"conditions on {names}, which only keep"
            if rule.unneeded[1:]
            else f"condition on {names}, which only keeps"
        )
        lines.append(f"The proof does not need the {which} out references labelled otherwise.")
    if rule.objective == "shortest":
        pure = " and excludes the references labelled otherwise" * bool(rule.n_references)
        claim = f"No {_rival(rule)} has fewer features{pure}{_tie_caveat(rule)}."
        lines.append(claim if rule.shortest else "A rule with fewer features may exist.")
    if not rule.minimal:
        lines.append("Some of the conditions may be unnecessary.")
    if rule.stats.timed_out:
        lines.append("The search stopped at its time limit.")
    return lines


def _anchoring(rule: RuleView) -> list[str]:
    covers = f"Covers {rule.k:,} of {counted(rule.n_same_label, 'reference')} labelled {name_text(rule.prediction)}"
    if rule.optimal:
        best = f"no {_rival(rule)} covers more{_tie_caveat(rule)}."
    else:
        best = f"a rule may cover more, but no {_rival(rule)} covers over {rule.k_bound:,}{_tie_caveat(rule)}."
    if not len(rule.conflicts):
        return [f"{covers} and none labelled otherwise;", best]
    apart = " without the avoided features" * bool(rule.avoid)
    them = "that one" if len(rule.conflicts) == 1 else f"those {len(rule.conflicts):,}"
    return [
        f"{covers} and {len(rule.conflicts):,} labelled otherwise;",
        best,
        f"The model cannot tell {them} from this row{apart}.",
    ]


def _rival(rule: RuleView) -> str:
    rival = "proven rule inside the reason" if rule.in_reason else "proven rule on the model's splits"
    return rival + (f" that avoids {names_text(rule.avoid)}" if rule.avoid else "")


def _tie_caveat(rule: RuleView) -> str:
    return ", rounding aside" if rule.stats.near_ties else ""


def absence(rule: RuleView) -> str:
    """The headline of a result that holds no rule."""
    without = f" without {names_text(rule.avoid, most=12)}" if rule.avoid else ""
    status = "was found" if rule.exists is None else "exists"
    return f"NO RULE{without} {status} for this row, which the model labels {outcome(rule)}."


def evidence_text(rule: RuleView) -> str:
    """Why there is no rule."""
    evidence = rule.evidence
    if evidence is None:
        return ""
    if evidence.kind == "timeout":
        return "Neither a rule nor a counterexample turned up within the time limit; one may still exist."
    changed, label = changes_text(evidence_changes(rule)), label_text(rule.output, evidence.label)
    if evidence.kind == "counterexample":
        return f"Changing only {changed} makes the model predict {label}."
    if evidence.kind == "reference":
        differs = f" (it changes {changed})" if changed else ""
        return f"The reference at {evidence.reference}, labelled {label}, cannot be excluded otherwise{differs}."
    where = f"After changing {changed}, the" if changed else "The"
    advice = "Moving a cut-off, or setting a scikit-learn forest's n_jobs to 1, may settle it."
    return f"{where} label hangs on floating-point rounding, so it cannot be promised. {advice}"


def evidence_changes(rule: RuleView) -> dict[Hashable, tuple[str, str]]:
    """How the row in evidence differs from the explained one. For a reference, only the avoided features count."""
    if rule.evidence is None or rule.evidence.row is None:
        return {}
    features = [f for f in rule.domain.features if rule.evidence.kind != "reference" or f.name in rule.avoid]
    names = {rule.domain.names[j] for feature in features for j in feature.columns}
    return {name: change for name, change in changes(rule.row, rule.evidence.row).items() if name in names}


def given_text(
    domain: Domain | None, first: Sequence[Hashable] = (), forms: Sequence[InputFormat] = (), whole: bool = False
) -> str:
    """What a proof assumed, in one line. Unless `whole`, a long one names the features in `first` and counts the rest.

    `forms` are the forms of input that it holds for, if not just the domain's own.
    """
    domain = domain or Domain((), ())
    forms = forms or [domain.form] * domain.quirks.form_matters
    text = _given(domain, (), forms, None)
    if whole or len(text) <= LONGEST_GIVEN:
        return text
    return min(text, f"{_given(domain, first, forms, MOST_NAMED)} See `.given` for all.", key=len)


def _given(domain: Domain, first: Sequence[Hashable], forms: Sequence[InputFormat], most: int | None) -> str:
    leading = set(first)
    features = sorted(domain.features, key=lambda feature: feature.name not in leading)
    numbers = [f for f in features if isinstance(f, Number)]

    def state(group: Sequence[Number | Category | OneHot], one: str, many: str) -> str:
        subject = names_text((feature.name for feature in group), most)
        if len(group) == len(features) > 2:
            subject = f"all {len(group):,} features"
        return subject and f"{subject} {one if len(group) == 1 else many}"

    ranges = [text for f in numbers if f.kind != "bool" and (text := _range_text(f, domain))]
    parts = [
        state([f for f in numbers if f.kind == "integer"], "is an integer", "are integers"),
        state([f for f in numbers if f.kind == "bool"], "is Boolean", "are Boolean"),
        state([f for f in features if isinstance(f, Category)], "takes a known level", "take known levels"),
        state([f for f in features if isinstance(f, OneHot)], "is a one-hot group", "are one-hot groups"),
        *_first_few(ranges, "range", most),
        *_first_few(list(dict.fromkeys(name_text(clause.text) for clause in domain.clauses)), "constraint", most),
        *domain.quirks.assumes,
        _missing_text([feature.name for feature in features], domain, most),
        f"{', or '.join(map(str, forms))} input" if forms else "",
    ]
    return f"Given: {'; '.join(filter(None, parts))}." if any(parts) else ""


def _range_text(feature: Number, domain: Domain) -> str:
    """An end that was left open holds the largest value that the type or the model takes, which is no news."""
    low, high = (end if abs(end) < 2**53 else end * float("inf") for end in (feature.low, feature.high))
    is_open = low == -float("inf") and high == float("inf")
    if low in _ABOVE_ZERO:
        rest = [condition_text(Interval(feature.name, high=high), domain)] * (high < float("inf"))
        return " and ".join([f"{feature_text(feature.name)} > 0{_ABOVE_ZERO[low]}", *rest])
    return "" if is_open else condition_text(Interval(feature.name, low, high), domain)


def _first_few(texts: list[str], noun: str, most: int | None) -> list[str]:
    return texts if most is None or len(texts) <= 3 else [*texts[:2], counted(len(texts) - 2, f"more {noun}")]


def _missing_text(names: list[Hashable], domain: Domain, most: int | None) -> str:
    complete = [name for name in names if name not in domain.missing]
    gappy = [name for name in names if name in domain.missing]
    if not complete:
        return ""
    if len(gappy) > len(complete):
        return f"no missing values in {names_text(complete, most)}"
    return "no missing values" + (f" except in {names_text(gappy, most)}" if gappy else "")

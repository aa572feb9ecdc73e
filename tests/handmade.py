"""Rules built by hand, so that results are tested apart from the search."""

import numpy as np
import pandas as pd

from anchorex_plugin.ir.conditions import Interval, Levels
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.features import Category, Number
from anchorex_plugin.reading import read_points, read_rows
from anchorex_plugin.results.answers import Contrast, Contrasts
from anchorex_plugin.results.explanation import AnchoredExplanation
from anchorex_plugin.results.output import Output
from anchorex_plugin.results.per_row import PerRow
from anchorex_plugin.results.reason import Reason
from anchorex_plugin.results.reasons import Reasons
from anchorex_plugin.results.rule import Evidence, References, Rule, Stats

JOBS = ("Clerk", "Exec", "Farmer", "Prof", "Sales")
DOMAIN = Domain(
    ("age", "gain", "job", "owner"),
    (
        Number("age", 0, "integer", -(2.0**53), 2.0**53),
        Number("gain", 1),
        Category("job", 2, JOBS),
        Number("owner", 3, "bool", 0.0, 1.0),
    ),
    missing=frozenset({"job", "gain"}),
)
PEOPLE = pd.DataFrame(
    {
        "age": [40, 35, 61, 50, 20, 70],
        "gain": [2.5, 1.23461, 7.0, np.nan, 0.5, 9.0],
        "job": ["Exec", "Prof", "Exec", None, "Clerk", "Sales"],
        "owner": [True, True, False, True, False, False],
    },
    index=pd.Index(["ann", "bo", "cy", "di", "ed", "flo"], name="who"),
)
LABELS = np.array(["high", "high", "high", "high", "low", "low"], object)
REFERENCES = References(read_rows(PEOPLE, DOMAIN).table, LABELS, PEOPLE.index)
CONDITIONS = (Levels("job", ("Exec", "Prof")), Interval("age", 35.0, 61.0), Interval("gain", low=1.2345678))


def make_rule(conditions=CONDITIONS, domain=DOMAIN, row=None, **fields):
    """A rule for `row`, or for a filler point, with no references."""
    point = domain.origin if row is None else read_points(row, domain)[0]
    nothing = np.empty(0, np.intp)
    defaults = {"anchors": nothing, "conflicts": nothing, "n_same_label": 0, "k_bound": 0, "minimal": True}
    return Rule(**{"prediction": "high", **defaults, **fields}, conditions=conditions, domain=domain, point=point)


def anchored_rule(conditions=CONDITIONS, row=0, **fields):
    """A rule for one of `PEOPLE`, who are also its references."""
    defaults = {"anchors": np.arange(3), "n_same_label": 4, "k_bound": 3, "references": REFERENCES}
    return make_rule(conditions, row=PEOPLE.iloc[[row]], **{**defaults, **fields})


def make_explanation(rules, rows):
    table = read_rows(rows, rules[0].domain if rules else DOMAIN).table
    return AnchoredExplanation(tuple(rules), table, rows.index, "HandmadeClassifier", "0123456789abcdef")


def full_explanation():
    """All of `PEOPLE`, with a rule in each state, contrasts and a summary."""
    nothing = np.arange(0)
    young = REFERENCES.table.record(4) | {"age": 66.0}
    rules = [
        anchored_rule(),
        anchored_rule(row=1, k_bound=4, minimal=False, stats=Stats(2.0, 31, near_ties=1, timed_out=True)),
        anchored_rule(row=2, conflicts=np.array([5]), objective="shortest", shortest=True),
        anchored_rule((Interval("gain", np.inf, -np.inf, True), Levels("job", (), True)), 3, anchors=np.array([3])),
        anchored_rule(
            (),
            4,
            prediction="low",
            anchors=nothing,
            exists=False,
            avoid=("age",),
            evidence=Evidence("counterexample", young, "high"),
        ),
        anchored_rule((), 5, prediction="low", anchors=nothing, exists=None, evidence=Evidence("timeout")),
    ]
    contrasts = Contrasts(
        Contrast(rule.prediction, rule.row, True, ("age",), rule.row | {"age": 18.0}, "other", True) for rule in rules
    )
    return make_explanation(rules, PEOPLE).with_contrasts(contrasts).with_summary(2)


BANDS = Output(("low", "high"), (0.2,), "probability of 1", (0, 1))


def make_reason(conditions=CONDITIONS[:1], domain=DOMAIN, row=PEOPLE[:1], **fields):
    figures = {"n_judged": 73, "n_agreeing": 70, "precision_bound": 0.897, "coverage": 0.21, "base_rate": 0.3}
    fields = {"prediction": "high", "goal": 0.95, **figures, **fields}
    return Reason(conditions=conditions, domain=domain, point=read_points(row, domain)[0], **fields)


def full_reasons():
    """All of `PEOPLE`, with scores. The first three share a reason and its proof."""
    shared = {"output": BANDS, "references": REFERENCES}
    distinct = [
        make_reason(proof=anchored_rule(output=BANDS, in_reason=True, unneeded=("age",)), **shared),
        make_reason((Interval("gain", np.inf, -np.inf, True),), n_judged=0, n_agreeing=0, precision_bound=0, **shared),
        make_reason((Levels("job", ("Clerk", "Sales")), Interval("owner", high=0.0)), prediction="low", **shared),
    ]
    scores = np.array([0.9, 0.2, 0.51234567, 0.7, 0.19999, 0.01])
    reasons = PerRow(distinct, [0, 0, 0, 1, 2, 2], read_points(PEOPLE, DOMAIN), scores)
    return Reasons(reasons, REFERENCES.table, PEOPLE.index, "HandmadeClassifier", "0123456789abcdef")

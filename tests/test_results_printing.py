"""Printed rules are true, short, and honest about what is not proven."""

import re
from dataclasses import replace

import numpy as np
import pytest

from anchorex_plugin.export.phrases import condition_text
from anchorex_plugin.export.printing import given_text
from anchorex_plugin.export.rounding import round_inward, round_outward
from anchorex_plugin.ir.conditions import Clause, Interval, Levels
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.features import Category, Number, OneHot
from anchorex_plugin.ir.floats import FLOAT32_LIMIT, FLOAT64_MAX, above, through_float32
from anchorex_plugin.ir.table import InputFormat, Quirks, Table
from anchorex_plugin.results.answers import Bounds, Contrast, Contrasts, Verdict
from anchorex_plugin.results.output import Output
from anchorex_plugin.results.rule import Evidence, References, Stats

from .handmade import DOMAIN, anchored_rule, make_reason, make_rule

ANN = {"age": 40.0, "gain": 2.5, "job": "Exec", "owner": 1.0}


def test_a_most_anchored_rule():
    assert str(anchored_rule()).splitlines() == [
        "IF   job in {Exec, Prof}",
        "AND  35 <= age <= 61",
        "AND  gain >= 1.2346",  # 1.235 would lose the anchor at 1.23461
        "THEN the model predicts high, for every such input (proven)",
        "Covers 3 of 4 references labelled high and none labelled otherwise;",
        "no proven rule on the model's splits covers more.",
        "Given: age is an integer; owner is Boolean; job takes a known level; "
        "no missing values except in gain and job.",
    ]


@pytest.mark.parametrize(
    ("fields", "said", "unsaid"),
    [
        (
            {"k_bound": 4},
            "a rule may cover more, but no proven rule on the model's splits covers over 4",
            "covers more",
        ),
        ({"minimal": False, "stats": Stats(timed_out=True)}, "may be unnecessary", "fewer features"),
        ({"conflicts": np.array([5])}, "cannot tell that one from this row", "none labelled otherwise"),
        ({"avoid": ("owner",)}, "splits that avoids owner covers more", "splits covers more"),
        ({"stats": Stats(near_ties=2)}, "covers more, rounding aside", "covers more."),
        ({"objective": "shortest", "shortest": True}, "splits has fewer features", "may exist"),
        ({"objective": "shortest"}, "A rule with fewer features may exist", "has fewer"),
        ({"references": None, "anchors": np.arange(0), "k_bound": 0}, "No references were given", "Covers"),
        ({"anchors": np.arange(0), "n_same_label": 0, "k_bound": 0}, "Covers 0 of 0 references", "No references"),
        ({"unneeded": ("age",)}, "does not need the condition on age", "unnecessary"),
        ({"in_reason": True}, "no proven rule inside the reason covers more", "splits"),
        ({"conditions": ()}, "IF   any input\nTHEN", "AND"),
    ],
)
def test_each_state_is_stated(fields, said, unsaid):
    text = str(anchored_rule(**fields))
    assert said in text
    assert unsaid not in text


@pytest.mark.parametrize(
    ("exists", "evidence", "said"),
    [
        (
            False,
            Evidence("counterexample", ANN | {"age": 17.0}, "low"),
            "only age from 40 to 17 makes the model predict low",
        ),
        (
            False,
            Evidence("reference", ANN | {"age": 9.0, "gain": 3.0}, "low", 4),
            "otherwise (it changes age from 40 to 9)",
        ),
        (False, Evidence("tie"), "The label hangs on floating-point rounding"),
        (None, Evidence("tie", ANN | {"age": 3.0}), "After changing age from 40 to 3, the label hangs"),
        (None, Evidence("timeout"), "one may still exist"),
    ],
)
def test_no_rule_prints_its_evidence_and_covers_nothing(exists, evidence, said):
    rule = anchored_rule((), exists=exists, evidence=evidence, avoid=("age",))
    assert str(rule).startswith(f"NO RULE without age {'was found' if exists is None else 'exists'}")
    assert said in str(rule)
    assert "proven" not in str(rule) + repr(rule)
    assert not rule.covers(ANN).any()


@pytest.mark.parametrize(
    ("condition", "text"),
    [
        (Interval("age", 3.0, 3.0), "age = 3"),
        (Interval("age", high=16777217.0), "age <= 16777217"),
        (Interval("gain", 0.5, missing=True), "gain >= 0.5 or missing"),
        (Interval("gain", np.inf, -np.inf, missing=True), "gain is missing"),
        (Interval("gain"), "gain is not missing"),
        (Interval("owner", low=1.0), "owner is True"),
        (Interval("owner", high=0.0), "owner is False"),
        (Levels("job", ("Exec",), missing=True), "job is Exec or missing"),
        (Levels("job", (), missing=True), "job is missing"),
        (Levels("job", ("Clerk", "Exec", "Farmer")), "job not in {Prof, Sales} and not missing"),
        (Levels("job", ("Clerk", "Exec", "Farmer", "Prof"), missing=True), "job is missing or not Sales"),
        (Levels("job", ("Clerk", "Exec", "Farmer", "Prof", "Sales")), "job is not missing"),
    ],
)
def test_conditions(condition, text):
    assert condition_text(condition, DOMAIN) == text


def test_one_line_brackets_alternatives():
    rule = anchored_rule((Interval("age", high=61.0), Interval("gain", low=1.0, missing=True)))
    assert repr(rule) == "<Rule: IF age <= 61 AND (gain >= 1 or missing) THEN high; k=3>"


def test_levels_that_could_be_misread_are_quoted():
    levels = ("a, b", "missing", "", "x\ny", *"pqrs")
    domain = Domain(tuple(range(8)), (OneHot("größe", tuple(range(8)), levels),))
    text = str(make_rule((Levels("größe", levels[:4]),), domain))
    assert text.startswith("IF   größe in {'a, b', 'missing', '', 'x\\ny'}\n")
    assert "größe is a one-hot group" in text


@pytest.mark.parametrize(
    ("low", "high", "held", "expected"),
    [
        (0.123456, 9.87654, [1.0], (0.1235, 9.876)),
        (-9.87654, -0.123456, [-1.0], (-9.876, -0.1235)),
        (0.1, 0.3, [0.2], (0.1, 0.3)),
        (123456.5, 1.23456e20, [2e5], (123457, 1.234e20)),
        (float(above(through_float32(0.0))), np.inf, [3.0], (0.001, np.inf)),
        (-1e-35, 1e-35, [0.0], (0, 0)),
        (1.00000001, 1.00000009, [1.00000005, np.nan], (1.00000001, 1.00000009)),
        (FLOAT64_MAX, np.inf, [np.inf], (FLOAT64_MAX, np.inf)),
    ],
)
def test_rounding_is_short(low, high, held, expected):
    short = round_inward(Interval("x", low, high), np.array(held))
    assert (short.low, short.high) == expected


@pytest.mark.parametrize(
    ("column", "row", "text"),
    [
        ([0, 1, 7, 125, 200, np.nan], 7, "1 <= x <= 125"),
        ([0, 0.25, 7, 200], 7, "0.51 <= x <= 125.9"),
        (np.float32([0, 0.1, 7.3, 200]), 7, "0.6 <= x <= 125.9"),
        ([0, 1, 7, 200], 0.75, "0.5001 <= x <= 125"),
    ],
)
def test_bounds_take_the_decimals_of_their_column_and_still_hold_the_row(column, row, text):
    domain = Domain(("x",), (Number("x", 0),), frozenset("x"))
    references = References(Table(("x",), np.array(column, float)[:, None]), np.full(len(column), "high"), None)
    rule = make_rule((Interval("x", 0.50000001, 125.999996),), domain, [row], references=references)
    assert str(rule).startswith(f"IF   {text}\n")


@pytest.mark.parametrize(
    ("name", "level", "text"),
    [
        ("loan>=2000", "<0", "'loan>=2000' is '<0'"),
        ("a\\b\xa0c", "x\\y, z", "a\\b\xa0c is 'x\\y, z'"),
        ("it's = due", "this or that", "\"it's = due\" is 'this or that'"),
        ("a\u202eb", "c", "'a\\u202eb' is c"),
    ],
)
def test_names_and_levels_show_as_typed_and_apart_from_the_test(name, level, text):
    domain = Domain((name,), (Category(name, 0, (level, "other")),))
    assert condition_text(Levels(name, (level,)), domain) == text


def test_only_a_proof_spells_out_that_a_missing_value_fails():
    conditions = (Levels("job", ("Clerk", "Exec", "Farmer", "Prof")),)
    assert "job is not Sales and not missing\n" in str(make_rule(conditions))
    assert "job is not Sales\n" in str(make_reason(conditions))


def test_printed_numbers_lie_between_the_exact_bounds_and_the_row():
    rng = np.random.default_rng(0)
    domain = Domain(("x",), (Number("x", 0),))
    for _ in range(2000):
        centre = rng.normal() * 10.0 ** rng.integers(-300, 300) if rng.random() < 0.3 else rng.normal() * 100
        low, high = centre + np.array([-1, 1]) * abs(centre) * 10.0 ** rng.uniform(-18, 1, 2)
        line = str(make_rule((Interval("x", low, high),), domain, [centre])).splitlines()[0]
        numbers = [float(word) for word in re.findall(r"-?\d\S*", line)]
        assert low <= numbers[0] <= centre <= numbers[-1] <= high


def test_the_given_line_stays_short_on_a_wide_model():
    features = tuple(Number(f"p{j}", j, "integer", 0.0, 255.0, declared=True) for j in range(1600))
    clauses = tuple(Clause((Interval(f"p{j}", high=3.0),), f"c{j // 2}") for j in range(100))
    names = tuple(feature.name for feature in features)
    form = InputFormat(dtypes=("float32",) * 1600)
    domain = Domain(names, features, frozenset(names[:700]), clauses, quirks=Quirks(form_matters=True), form=form)
    assert given_text(domain, first=["p600"]) == (
        "Given: all 1,600 features are integers; 0 <= p600 <= 255; 0 <= p0 <= 255; 1,598 more ranges; "
        "c0; c1; 48 more constraints; no missing values except in p600, p0, p1 and 697 more; dense float32 input."
        " See `.given` for all."
    )
    whole = make_rule((), domain).given
    assert "more" not in whole
    assert all(f"0 <= {name} <= 255" in whole for name in names)


def test_a_half_open_range_shows_its_declared_end_only():
    domain = Domain(("x",), (Number("x", 0, low=0.0, high=FLOAT32_LIMIT, declared=True),), frozenset("x"))
    assert given_text(domain) == "Given: x >= 0."


def test_only_a_proof_is_a_true_verdict():
    verdicts = [Verdict(True, 1), Verdict(False, 1, {"a": 0.5, "b": np.nan}, 0), Verdict(None, 1, undecided="tie")]
    assert list(map(bool, verdicts)) == [True, False, False]
    assert str(verdicts[1]) == "FAILS: the model predicts 0, not 1, for a = 0.5 and b = missing."
    assert "rounding" in repr(verdicts[2])


def test_a_verdict_states_its_assumptions_and_its_counts():
    verdict = Verdict(False, 1, ANN, 0, domain=DOMAIN, n_rows=900, n_covered=120, n_violations=5, overshoot=0.123449)
    assert str(verdict).splitlines()[1:] == [
        "The score passes the line by at most 0.1235.",
        "It covers 120 of the 900 rows, and the model labels 5 of them otherwise.",
        given_text(DOMAIN),
    ]
    text = str(replace(verdict, holds=True, of_reason=True))
    assert text.startswith("The reason's proof HOLDS")
    assert "The reason itself covers 120" in text


def test_a_numbered_band_is_never_named_without_its_range():
    bands = Output((0, 1, 2), (100.0, 250.0), "predicted value")
    both = "2 (predicted value >= 250), not 1 (100 <= predicted value < 250)"
    assert both in str(Verdict(False, 1, ANN, 2, output=bands))
    assert both in str(Contrast(1, ANN, True, ("age",), ANN | {"age": 50.0}, 2, output=bands))


def test_a_long_counterexample_starts_with_the_features_of_the_rule():
    text = str(Verdict(False, 1, {f"x{j}": j for j in range(70)}, 0, features=("x69",)))
    assert "for x69 = 69, x0 = 0," in text
    assert text.endswith("and 55 more (see `.counterexample`).")


def test_a_range_that_starts_just_above_zero():
    features = Number("x", 0, low=5e-324), Number("y", 1, low=float(above(through_float32(0.0))), high=9.0)
    assert given_text(Domain(("x", "y"), features, frozenset("xy"))) == "Given: x > 0; y > 0 as a float32 and y <= 9."


def test_printed_bounds_hold_the_proven_ones():
    rng = np.random.default_rng(0)
    for centre, width in rng.normal(size=(500, 2)) * 10.0 ** rng.integers(-12, 12, (500, 2)):
        low, high = round_outward(centre, centre + abs(width))
        assert low <= centre <= centre + abs(width) <= high
    assert str(Bounds(0.123456, 0.98761, None, None, False, DOMAIN, "probability")).splitlines() == [
        "The probability is from 0.1234 to 0.9877 for every covered input (proven).",
        "The true range may be narrower.",
        given_text(DOMAIN),
    ]


def test_a_contrast_states_its_limits():
    none = Contrast(1, ANN, False, to=2, only=("age", "gain"), allow={"age": "up"})
    limits = "if only age and gain may change; age may only rise"
    assert str(none) == f"No change makes the model predict 2, {limits} (proven)."
    found = replace(none, exists=True, features=("age",), row=ANN | {"age": 50.0}, label=2, optimal=True)
    assert str(found).endswith(f"predict 2, not 1; no smaller change does, {limits}.")
    assert Contrasts([none, found, found]).overview == "3 rows, another label found for 2, proven impossible for 1"


@pytest.mark.parametrize(
    ("new", "text"), [(1.9999999, "just under 2"), (3.0000002, "just over 3"), (-1e-45, "just under 0"), (2.75, "2.75")]
)
def test_a_move_past_a_threshold_is_named_by_it(new, text):
    assert Contrast(1, ANN, True, ("gain",), ANN | {"gain": new}, 0).changes == {"gain": ("2.5", text)}


@pytest.mark.parametrize(("old", "new"), [(1700000012.57, 1700000018.85), (1699999990.5, 1700000018.85)])
def test_a_small_move_of_a_large_number_is_given_in_full(old, new):
    contrast = Contrast(1, ANN | {"gain": old}, True, ("gain",), ANN | {"gain": new}, 0)
    assert contrast.changes == {"gain": (str(old), str(new))}


def test_a_row_with_the_wanted_label_is_no_flip():
    same = Contrast(1, ANN, True, (), ANN, 1, to=1)
    assert str(same) == "The model already predicts 1."
    assert Contrasts([same]).overview == "1 row, another label found for 0, no change needed for 1"


def test_contrasts():
    found = Contrast(1, ANN, True, ("age", "job"), ANN | {"age": 30.0, "job": np.nan}, 0, minimal=True)
    contrasts = Contrasts(
        [found, replace(found, minimal=False), Contrast(1, ANN, False, avoid=("age",)), Contrast(1, ANN, None)]
    )
    change = "Changing age from 40 to 30 and job from Exec to missing makes the model predict 0, not 1;"
    assert str(contrasts).splitlines() == [
        f"0: {change} no subset of these features is enough.",
        f"1: {change} fewer features may be enough.",
        "2: No change makes the model predict other than 1, if age must stay (proven).",
        "3: Undecided whether a change makes the model predict other than 1.",
    ]
    frame = contrasts.to_frame()
    assert frame["label"].tolist() == [0, 0, None, None]
    assert frame["n_features"].tolist() == [2, 2, 0, 0]

"""Reasons and their summaries, and results that many rows share."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from anchorex_plugin import AnchoredExplanation, Rule
from anchorex_plugin.ir.conditions import Interval
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.features import Number
from anchorex_plugin.reading import read_rows
from anchorex_plugin.results.conjunction import References
from anchorex_plugin.results.output import Output
from anchorex_plugin.results.per_row import PerRow
from anchorex_plugin.results.reasons import Reasons

from .handmade import BANDS, LABELS, PEOPLE, anchored_rule, full_explanation, full_reasons, make_reason, make_rule

PLANE = Domain(("x", "y"), (Number("x", 0), Number("y", 1)))


def test_only_a_reasons_proof_is_called_proven():
    reasons = full_reasons()
    assert not isinstance(reasons[0], Rule)
    assert [line for line in str(reasons[0]).splitlines() if "proven" in line] == [str(reasons[0]).splitlines()[-1]]
    assert "proven" not in str(reasons[3:]) + repr(reasons[4]) + str(reasons.summary())
    assert "Given" not in str(reasons)


def test_a_reason_assumes_nothing_of_the_other_columns():
    strangers = PEOPLE.assign(job="Pilot", age=[30.5, np.nan, 20, 20, 20, 20])
    conditions = (Interval("age", low=25.0),)
    assert make_reason(conditions).covers(strangers).tolist() == [True] + [False] * 5
    assert strangers.query(make_reason(conditions).to_query()).index.tolist() == ["ann"]
    assert not make_rule(conditions).covers(strangers).any()


def test_a_frame_has_a_column_per_condition():
    frame = full_reasons().to_frame()
    assert frame.loc["ed", ["condition_1", "condition_2"]].tolist() == ["job in {Clerk, Sales}", "owner is False"]
    assert frame["condition_2"].isna().tolist() == [True] * 4 + [False] * 2
    assert frame["score"].tolist() == [reason.score for reason in full_reasons()]
    assert frame["precision"].iloc[0] == 70 / 73
    assert len(full_reasons()[:0].to_frame()) == len(full_reasons()[:0].summary()) == 0


def test_rows_that_share_a_result_keep_their_own_row_and_score():
    reasons = full_reasons()
    assert [reason.row["age"] for reason in reasons] == PEOPLE["age"].tolist()
    assert (reasons[2].proof.row, reasons[2].proof.score) == (reasons[2].row, 0.51234567)
    assert reasons[1].proof.anchors is reasons[2].proof.anchors
    assert list(reasons[[4, 1]]) == [reasons[4], reasons[1]]
    assert str(pickle.loads(pickle.dumps(reasons))) == str(reasons)


def test_a_shared_rule_prints_bounds_that_hold_each_row():
    rows = np.array([[5.0, 0], [1.23457, 0], [9.87653, 0]])
    rules = PerRow([make_rule((Interval("x", 1.234567, 9.876543),), PLANE, rows[1])], [0, 0, 0], rows)
    explanation = AnchoredExplanation(rules, read_rows(rows, PLANE).table, range(3), "", "")
    printed = ["1.235 <= x <= 9.876", "1.23457 <= x <= 9.876", "1.235 <= x <= 9.87654"]
    assert explanation.to_frame()["rule"].tolist() == printed


def test_bands_and_scores_are_shown():
    reasons = full_reasons()
    assert (reasons.cutoffs, reasons.class_names) == ((0.2,), ("low", "high"))
    assert "low (probability of 1 < 0.2)" in str(reasons[4])
    assert "is 0.19999." in str(reasons[4])  # four digits would put it in the other band
    prices = Output(("low", "high", "top"), (100.0, 250.5), "value")
    text = str(anchored_rule(output=prices, score=123.456))
    assert "high (100 <= value < 250.5), for every such input (proven)\nThis row's value is 123.5." in text


@pytest.mark.parametrize(
    ("output", "y"),
    [(BANDS, LABELS), (BANDS, [1, 1, 1, 1, 0, 0]), (Output(("low", "high"), (100.0,)), [1, 1, 100, 250, 0, 99.9])],
)
def test_true_labels_may_be_the_models_own_or_numbers(output, y):
    assert anchored_rule((Interval("age", low=50.0),), output=output).evaluate(PEOPLE, y).n_correct == 2


def test_predicted_bands_are_not_taken_for_values():
    rule = anchored_rule((Interval("age", low=50.0),), prediction=1, output=Output((0, 1), (100.0,)))
    assert rule.evaluate(PEOPLE, [1, 1, 1, 1, 0, 0]).n_correct == 2


def test_a_summary_of_rules_labels_new_rows():
    summary = full_explanation().summary(2)
    assert summary.predict(PEOPLE[::-1]).tolist() == [None, None, *["high"] * 4]
    assert summary.covers(PEOPLE).tolist() == [True] * 4 + [False] * 2
    result = summary.evaluate(PEOPLE, ["low", *LABELS[1:]])
    assert (result.n_covered, result.n_correct) == (4, 3)
    assert full_explanation()[4:].summary().predict(PEOPLE).tolist() == [None] * 6


def test_a_summary_of_reasons_is_an_ordered_list():
    """The reason for 0 is right for only 3 rows in 4, until the reason for 1 goes first."""
    references, unseen = np.random.default_rng(0).random((2, 2000, 2))

    def model(X):
        return (X > 0.5).all(axis=1).astype(int)

    known = References(read_rows(references, PLANE).table, model(references).astype(object), range(2000))
    rows = np.array([[0.1, 0.1], [0.9, 0.9], [0.1, 0.9], [0.6, 0.6]])
    stated = [(Interval("x", high=0.99),), (Interval("x", 0.5), Interval("y", 0.5))]
    stated += [(Interval("x", high=0.3),), (Interval("x", 0.4),)]
    reasons = [
        make_reason(conditions, PLANE, row, prediction=label, references=known)
        for conditions, row, label in zip(stated, rows, model(rows).tolist(), strict=True)
    ]
    batch = Reasons(tuple(reasons), read_rows(rows, PLANE).table, range(4), "", "")
    summary = batch.summary(2)
    assert summary.positions == (1, 0)
    assert sum(summary.added) == summary.covers(references).sum()
    assert summary.evaluate(unseen, model(unseen)).accuracy == summary.agreement == 1
    assert summary.evaluate(pd.DataFrame(unseen, columns=["x", "y"])).coverage > 0.98
    assert batch.summary(1).positions == (2,)
    loaded = replace(batch, results=tuple(replace(reason, references=None) for reason in reasons))
    assert "explained rows" in loaded.summary().headline


def test_a_reason_with_its_proofs_conditions_is_still_not_called_proven():
    proof = anchored_rule()
    last = str(make_reason(proof.rounded, proof=proof)).splitlines()[-1]
    assert last.startswith("A rule of the same conditions is proven")
    assert "A rule with no conditions is proven" in str(make_reason((), proof=replace(proof, conditions=())))


def test_few_judges_are_enough_where_the_bound_reaches_the_goal():
    texts = [str(make_reason(n_judged=10, n_agreeing=10, precision_bound=0.74, goal=goal)) for goal in (0.7, 0.8)]
    assert ["too few to tell" in text for text in texts] == [False, True]


def test_a_probability_among_three_classes_says_whose_it_is():
    output = Output(("low", "mid", "high"), (), "probability")
    assert "This row's probability of that class is 0.4." in str(make_reason(output=output, score=0.4))


def test_an_empty_summary_answers_for_every_row():
    summary, records = full_reasons()[:0].summary(), PEOPLE.to_dict("records")
    assert [len(summary.predict(rows)) for rows in (PEOPLE, records, records[0])] == [len(PEOPLE), len(PEOPLE), 1]

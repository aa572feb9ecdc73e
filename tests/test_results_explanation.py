"""An explanation as a container, its summary, and a rule on other data."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from anchorex_plugin import InputError
from anchorex_plugin.ir.conditions import Interval, Levels
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.features import Category, Number, OneHot
from anchorex_plugin.results import covering

from .handmade import LABELS, PEOPLE, anchored_rule, full_explanation, make_explanation, make_rule


@pytest.mark.parametrize(
    ("key", "rows"),
    [
        (slice(1, None, 2), [1, 3, 5]),
        ([4, -1, 0], [4, 5, 0]),
        (PEOPLE["age"] > 55, [2, 5]),
        (np.array([3]), [3]),
        ([], []),
    ],
)
def test_selection_keeps_everything_in_line(key, rows):
    whole = full_explanation()
    part = whole[key]
    assert list(part) == [whole[i] for i in rows]
    assert list(part.contrasts) == [whole.contrasts[i] for i in rows]
    assert part.to_frame().index.tolist() == PEOPLE.index[rows].tolist()
    assert part.data[:, 0].tolist() == PEOPLE["age"].iloc[rows].tolist()
    assert part.values.tolist() == whole.values[rows].tolist()
    assert part.attached_summary is None


def test_bad_selections():
    with pytest.raises(InputError, match="'age'"):
        full_explanation()["age"]
    with pytest.raises(IndexError):
        full_explanation()[[True, False]]


def test_values_are_over_raw_columns():
    frame = pd.DataFrame({"id": [7], "u": [1], "x": [0.5], "v": [0]})
    domain = Domain(tuple(frame), (Number("x", 2), OneHot("g", (1, 3), ("u", "v"))))
    explanation = make_explanation([make_rule((Levels("g", ("u",)),), domain, frame)], frame)
    assert explanation.feature_names == ["id", "u", "x", "v"]
    assert explanation.values.tolist() == [[0, 1, 0, 1]]
    assert explanation.data.tolist() == [[7, 1, 0.5, 0]]


def test_contrasts_must_be_for_the_same_rows():
    explanation = full_explanation()
    with pytest.raises(InputError, match="2 contrasts for 6"):
        explanation.with_contrasts(explanation.contrasts[:2])
    with pytest.raises(InputError, match="another row"):
        explanation.with_contrasts(explanation.contrasts[::-1])


def test_evaluate():
    rule = anchored_rule((Interval("age", low=50.0),))
    result = rule.evaluate(PEOPLE, pd.Series(LABELS))
    assert (result.n_covered, result.coverage, result.accuracy) == (3, 0.5, 2 / 3)
    assert rule.evaluate(PEOPLE).accuracy is None
    assert rule.evaluate(PEOPLE[:0], []).coverage == 0


@pytest.mark.parametrize(("labels", "cause"), [(["low"], "1 label for 6"), ([0] * 6, "type"), ([None] * 6, "missing")])
def test_evaluate_refuses_bad_labels(labels, cause):
    with pytest.raises(InputError, match=cause):
        anchored_rule().evaluate(PEOPLE, labels)


def explanation_of_sets(sets):
    """Row `i` has the level `i`, and its rule covers `sets[i]`."""
    domain = Domain(("row",), (Category("row", 0, tuple(range(len(sets)))),))
    rules = [make_rule((Levels("row", tuple(sorted(rows))),), domain, [i]) for i, rows in enumerate(sets)]
    return make_explanation(rules, pd.DataFrame({"row": range(len(sets))}))


def test_a_summary_matches_brute_force():
    rng = np.random.default_rng(0)
    for _ in range(60):
        size, n = rng.integers(1, 15), int(rng.integers(1, 5))
        sets = [{i, *np.flatnonzero(rng.random(size) < 0.25).tolist()} for i in range(size)]
        explanation = explanation_of_sets(sets)
        summary = explanation.summary(n)
        best = max(len(set().union(*choice)) for choice in combinations(sets, min(n, size)))
        so_far = [len(set().union(*(sets[i] for i in summary.positions[: m + 1]))) for m in range(len(summary))]
        assert summary.optimal
        assert len(summary) <= n
        assert np.cumsum(summary.added).tolist() == so_far
        assert so_far[-1] == best
        assert summary.left_over == (size - best) / size
        assert list(summary) == [explanation[i] for i in summary.positions]


def test_a_summary_says_when_it_is_only_greedy(monkeypatch):
    explanation = explanation_of_sets([{0, 1, 2}, {1, 2, 3, 4}, {2}, {3}, {4}, {3, 4, 5}])
    assert explanation.summary(2).added == (3, 3)
    monkeypatch.setattr(covering, "MOST_ENTRIES", 0)
    summary = explanation.summary(2)
    assert (summary.added, summary.optimal) == ((4, 1), False)
    assert "may cover more" in str(summary)
    assert summary.to_frame()["coverage"].tolist() == [4 / 6, 5 / 6]


def test_a_summary_counts_only_rows_in_each_rules_domain():
    frame = pd.DataFrame({"x": [1.0, 1.0, 1.0], "y": [0.0, 0.0, np.nan]})
    strict = Domain(("x", "y"), (Number("x", 0), Number("y", 1)))
    rules = [make_rule((), strict), make_rule((), strict), make_rule((), strict, exists=False)]
    assert make_explanation(rules, frame).summary(3).added == (2,)


def test_zero_rows():
    explanation = full_explanation()[:0]
    assert (len(explanation.summary(3)), explanation.values.shape, len(explanation.to_frame())) == (0, (0, 4), 0)
    assert "0 rows" in repr(explanation)
    assert "0 rows" in explanation.to_html()
    with pytest.raises(InputError, match="1 or more"):
        explanation.summary(0)

"""The plots, rendered and measured."""

import itertools
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier

from anchorex_plugin import AnchoredExplainer, AnchoredExplanation, InputError, plots
from anchorex_plugin.ir.conditions import Interval
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.features import Number
from anchorex_plugin.plots.scales import scale_for
from tests.handmade import full_reasons

PRICE = r"$\price in $"


@pytest.fixture(autouse=True)
def offscreen():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def mixed_case():
    rng = np.random.default_rng(0)
    columns = {
        PRICE: np.where(rng.random(300) < 0.1, np.nan, rng.lognormal(size=300)),
        "town": rng.choice([rf"$\town{i}$" for i in range(20)], 300),
        "rooms": rng.integers(1, 7, 300),
        "garden": rng.random(300) < 0.5,
    }
    X = pd.DataFrame(columns)
    y = np.where((X[PRICE] > 1) * 1 + (X.town > r"$\town2") + (X.rooms > 3) + X.garden > 2, r"$\a$", "_b")
    encoder = make_column_transformer((OrdinalEncoder(), ["town"]), remainder="passthrough")
    explainer = AnchoredExplainer(make_pipeline(encoder, RandomForestClassifier(5, random_state=0)).fit(X, y), X, y)
    return X, explainer, explainer(X[:12])


def wide_case():
    """A rule that needs all of 40 features with long names."""
    names = [
        f"an unreasonably long name for measurement number {i} of the sample, taken at noon {i}" for i in range(40)
    ]
    X = pd.DataFrame(np.vstack([np.zeros(40), np.eye(40)]), columns=names)
    X += np.random.default_rng(0).random(X.shape) / 1000 * (X > 0)
    explainer = AnchoredExplainer(DecisionTreeClassifier().fit(X, X.index > 0), X)
    return explainer, explainer(X[:1])


@pytest.fixture(scope="module")
def mixed():
    return mixed_case()


def assert_legible(ax):
    """Everything renders inside the figure, row labels keep apart, and the drawing keeps its room."""
    ax.figure.canvas.draw()
    labels = [text.get_window_extent() for text in ax.get_yticklabels()]
    assert not any(a.overlaps(b) for a, b in itertools.pairwise(labels))
    assert all(ax.figure.bbox.padded(1).contains(*corner) for corner in ax.get_tightbbox().corners())
    assert ax.bbox.width > ax.figure.bbox.width / 3


def test_marks_lie_inside_or_outside_the_shading_as_the_rule_says(mixed):
    for rule in mixed[2]:
        ax = plots.rule(rule, show=False)
        assert_legible(ax)
        shaded = [
            path
            for drawn in ax.collections
            if drawn.get_zorder() == 1
            for path in drawn.get_paths()
            if not hasattr(drawn, "get_sizes") or not len(drawn.get_sizes())
        ]
        marks = {drawn.get_label().partition(" (")[0]: drawn.get_offsets() for drawn in ax.collections}

        def n_covered(name, rule=rule, marks=marks, shaded=shaded):
            inside = np.any([path.contains_points(marks[name]) for path in shaded], axis=0)
            return inside.reshape(-1, len(rule.conditions)).all(axis=1).sum()

        assert n_covered("this row") == 1
        assert not rule.k or n_covered("anchors") == rule.k
        assert n_covered("other labels") == len(rule.conflicts)
        plt.close(ax.figure)


def test_forty_long_conditions():
    explainer, explanation = wide_case()
    comparison = explainer.compare(explanation)
    for ax in plots.rule(explanation[0], show=False), plots.compare(comparison, show=False):
        assert_legible(ax)
        labels = {text.get_text() for text in ax.get_yticklabels()}
        assert len(labels) == 40
        assert all("<=" in label for label in labels)
    ax = plots.summary(explanation, show=False)
    assert_legible(ax)
    assert "20 more features" in ax.get_xlabel()


def test_bars_hold_the_numbers(mixed):
    X, explainer, explanation = mixed
    comparison = explainer.compare(explanation)
    ax = plots.compare(comparison[0], show=False)
    assert_legible(ax)
    bars = sorted(ax.patches, key=lambda bar: bar.get_y())
    assert [bar.get_width() for bar in bars] == pytest.approx(list(comparison[0].attributions.values()))
    expected = dict(zip(X, 100 * explanation.values.mean(axis=0), strict=True))
    for ax, n_series in (plots.summary(explanation, show=False), 2), (plots.compare(comparison, show=False), 1):
        assert_legible(ax)
        widths = np.sum([bars.datavalues for bars in ax.containers[:n_series]], axis=0)
        assert widths == pytest.approx([expected[text.get_text()] for text in ax.get_yticklabels()])


def test_rules_without_references_conditions_or_existence(mixed):
    X, explainer, explanation = mixed
    for rule in AnchoredExplanation.from_json(explanation.to_json())[:4]:
        ax = plots.rule(rule, show=False)
        assert_legible(ax)
        assert [text.get_text() for text in ax.get_legend().get_texts()] == ["allowed", "this row"]
    absent = explainer(X[:2], avoid=list(X))
    for ax, words in (
        (plots.rule(absent[0], show=False), "NO RULE"),
        (plots.rule(replace(explanation[0], conditions=()), show=False), "no conditions"),
        (plots.summary(absent, show=False), "2 rows without a rule"),
        (plots.compare(explainer.compare(absent)[0], show=False), "there is no rule"),
    ):
        assert_legible(ax)
        assert words in " ".join([ax.get_title("left"), *(text.get_text() for text in ax.texts)])


def test_ax_show_and_bad_input(mixed, monkeypatch):
    _, explainer, explanation = mixed
    shown = []
    monkeypatch.setattr(plt, "show", lambda: shown.append(True))
    subjects = {plots.rule: explanation[0], plots.compare: explainer.compare(explanation), plots.summary: explanation}
    for (plot, subject), ax in zip(subjects.items(), plt.subplots(3)[1], strict=True):
        assert plot(subject, ax=ax, show=False) is ax
        assert ax.has_data()
        assert not shown
        plot(subject, ax=ax)
        assert shown.pop()
        with pytest.raises(InputError, match="Expected"):
            plot("rule")
    assert len(plt.get_fignums()) == 1
    with pytest.raises(InputError, match="max_display"):
        plots.summary(explanation, max_display=0)


def test_a_reason_is_drawn_as_measured():
    reasons = full_reasons()
    ax = plots.rule(reasons[0], show=False)
    assert_legible(ax)
    assert "not proven" in ax.get_title("left")
    assert {"covered (3)", "same label, not covered (1)"} <= set(ax.get_legend_handles_labels()[1])
    assert plots.summary(reasons, show=False).get_title("left") == "Features used by 6 reasons"


def test_a_skewed_column_is_spread_out_in_order():
    values = np.sort(np.random.default_rng(0).lognormal(0, 3, 500))
    scale = scale_for(Interval("x", high=2.0), Domain(("x",), (Number("x", 0),)), values)
    ((start, width),) = scale.allowed
    assert (np.diff(scale.places) > 0).all()
    assert np.ptp(scale.places[50:450]) > 0.3
    assert ((scale.places <= start + width) == (values <= 2)).all()

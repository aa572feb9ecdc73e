"""The report's content, and explanations in shap's plots."""

import re
from html.parser import HTMLParser

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import shap

from anchorex_plugin import AnchoredExplanation, InputError
from anchorex_plugin.ir.conditions import Interval, Levels
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.features import Category, Number
from anchorex_plugin.reading import read_rows
from anchorex_plugin.results.answers import Contrast, Contrasts
from anchorex_plugin.results.reasons import Reasons
from anchorex_plugin.results.rule import Evidence, References
from tests.handmade import PEOPLE, full_explanation, full_reasons, make_explanation, make_reason, make_rule

MARKUP = "<script>document.title='ran'</script><img src=x>"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts, self.rows = set(), [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes += attrs
        self.in_row = tag == "tr" or (self.rows and self.in_row)
        self.rows += [[]] * (tag == "tr")

    def handle_endtag(self, tag):
        self.in_row = self.in_row and tag != "tr"

    def handle_data(self, data):
        if text := data.strip():
            self.texts.append(text)
            if self.in_row:
                self.rows[-1].append(text)


def marked_up_explanation():
    """Forty conditions with long names, and markup wherever a user's text can appear."""
    names = ["<script>", *(f"mean_number_of_days_between_two_consecutive_late_payments_{j}" for j in range(38))]
    frame = pd.DataFrame(np.random.default_rng(0).random((30, 39)).round(3), columns=names).assign(kind=MARKUP)
    frame.index = [f"{i}{MARKUP}" if i == 1 else f"id-{i}" for i in range(30)]
    features = (*(Number(name, j) for j, name in enumerate(names)), Category("kind", 39, (MARKUP, "b", "c")))
    domain = Domain(tuple(frame), features)
    conditions = (Levels("kind", (MARKUP,)), *(Interval(name, -0.123456, 1.23456) for name in names))
    references = References(read_rows(frame, domain).table, np.full(30, MARKUP, object), frame.index)
    anchored = {"anchors": np.arange(30), "n_same_label": 30, "k_bound": 30, "references": references}
    rule = make_rule(conditions, domain, frame[:1], prediction=MARKUP, **anchored)
    other = rule.row | {"<script>": 9.0}
    evidence = Evidence("counterexample", other, MARKUP)
    none = make_rule((), domain, frame[:1], prediction=MARKUP, exists=False, avoid=("<script>",), evidence=evidence)
    contrast = Contrast(MARKUP, rule.row, True, ("<script>",), other, MARKUP)
    return make_explanation([rule, none], frame.iloc[[0, 0]]).with_contrasts(Contrasts([contrast] * 2))


def test_users_text_stays_text_in_every_display():
    explanation = marked_up_explanation()
    shown = [explanation, *explanation, explanation.summary(1), explanation.contrasts, explanation.contrasts[0]]
    rule = explanation[0]
    fields = {"prediction": MARKUP, "proof": rule, "references": rule.references}
    reason = make_reason(rule.conditions[:2], rule.domain, rule.row, **fields)
    reasons = Reasons((reason, reason), explanation.table, explanation.index, MARKUP, "")
    shown += [reason, reasons, reasons.summary()]
    for html in [
        explanation.to_html(examples=10),
        reasons.to_html(examples=10),
        *(thing._repr_html_() for thing in shown),
    ]:
        page = Page(html)
        assert not page.tags & {"script", "img", "link"}
        assert all(value.startswith("#") for name, value in page.attributes if name in ("href", "src"))
        assert any(MARKUP in text for text in page.texts)


def test_the_report_shows_anchors_evidence_contrasts_and_the_summary():
    explanation = full_explanation()
    page = Page(explanation.to_html(examples=10))
    assert ["AND", "gain >= 1.2346", "2.5"] in page.rows
    text = " ".join(page.texts)
    assert "Reference bo , labelled high: job = Prof, age = 35, gain = 1.23461" in text
    assert "Reference flo , labelled low: job = Sales, age = 70, gain = 9" in text
    assert "Changing only age from 20 to 66" in text
    assert "age from 40 to 18" in text
    assert explanation.attached_summary.headline in page.texts


@pytest.mark.parametrize("make", [full_explanation, full_reasons])
def test_the_report_holds_only_as_many_references_as_were_asked_for(make):
    def named(html):
        return [text for text in Page(html).texts if text.removeprefix("Reference ") in PEOPLE.index and " " in text]

    results = make()[2:3]
    assert named(results.to_html()) == named(results[0]._repr_html_()) == []
    assert len(named(results.to_html(examples=2))) == 2
    with pytest.raises(InputError, match="examples must be"):
        results.to_html(examples=-1)


def test_a_loaded_explanation_has_a_report_without_reference_rows(tmp_path):
    AnchoredExplanation.from_json(full_explanation().to_json()).to_html(tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert "gain >= 1.2346" in page.texts
    assert not any(text.startswith("Reference ") for text in page.texts)


def test_the_headline_and_the_list_tell_each_kind_of_result_apart():
    explanation = full_explanation()
    assert explanation.overview.startswith(
        "6 rows, 4 with a proven rule, 1 proven to have none, 1 undecided, 1 with a rule cut short by the time limit,"
    )
    entries = {row[0]: row for row in Page(explanation.to_html()).rows if row and row[0] in PEOPLE.index}
    assert list(entries) == list(PEOPLE.index)
    assert [entries[name][-1] for name in ("bo", "ed", "flo")] == ["cut short", "no rule exists", "undecided"]


def test_a_reason_is_never_badged_as_proven():
    entries = [row for row in Page(full_reasons().to_html()).rows if row and row[0] in PEOPLE.index]
    assert entries[0] == ["ann", "high", "0.9", "job in {Exec, Prof}", "measured: 70 of 73"]
    assert not any("proven" in cell for row in entries for cell in row)


def test_a_long_given_line_is_stated_once_and_whole():
    domain = Domain(tuple(range(99)), tuple(Number(j, j, low=0.0, high=j + 1.0, declared=True) for j in range(99)))
    explanation = make_explanation([make_rule((), domain)] * 3, pd.DataFrame(np.zeros((3, 99))))
    texts = Page(explanation.to_html()).texts
    assert (texts.count(explanation[0].given), texts.count("note 1")) == (1, 3)


def test_a_long_report_lists_every_row_and_has_cards_for_the_first(monkeypatch):
    monkeypatch.setattr("anchorex_plugin.export.report.MOST_CARDS", 1)
    explanation = full_explanation()
    html = explanation.to_html()
    assert (html.count('<section class="card"'), html.count('id="entry-')) == (1, len(explanation))
    assert "Cards are given for only the first 1 row" in html
    assert set(re.findall(r'href="#([^"]+)"', html)) <= set(re.findall(r' id="([^"]+)"', html))


@pytest.mark.parametrize("plot", ["bar", "beeswarm", "heatmap"])
def test_shap_plots_membership(plot):
    plt.switch_backend("agg")
    explanation = full_explanation()
    converted = explanation.to_shap()
    assert isinstance(converted, shap.Explanation)
    assert converted.values.tolist() == explanation.values.tolist()
    assert converted.base_values is None
    axes = getattr(shap.plots, plot)(converted, show=False)
    assert {"age", "gain", "job"} <= {label.get_text() for label in axes.get_yticklabels()}
    plt.close("all")

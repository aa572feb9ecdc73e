"""The README and the manual: their code runs, prints what they show, and their links lead somewhere."""

import inspect
import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import anchorex_plugin
from anchorex_plugin import AnchoredExplainer, AnchoredExplanation, ReasonExplainer, Rule, plots

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
EXAMPLE = re.compile(r"^```python\n(?P<code>.*?)^```\n(?:\n```text\n(?P<output>.*?)^```)?", re.MULTILINE | re.DOTALL)


def text_of(page):
    return page.read_text(encoding="utf-8")


def prose_of(page):
    return re.sub(r"(?ms)^```.*?^```", "", text_of(page))


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLE.search(text_of(page))], ids=lambda page: page.name)
def test_code_runs_and_prints_what_is_shown(page, tmp_path, monkeypatch, capsys):
    plt.switch_backend("agg")
    monkeypatch.chdir(tmp_path)
    text, namespace = text_of(page), {"__name__": "__main__"}
    for example in EXAMPLE.finditer(text):
        padding = "\n" * text.count("\n", 0, example.start("code"))  # so that tracebacks give the page's lines
        exec(compile(padding + example["code"], page, "exec"), namespace)
        printed = capsys.readouterr().out
        if example["output"] is not None:
            assert printed == example["output"]
    plt.close("all")


def test_the_readme_shows_a_rule():
    assert "(proven)" in EXAMPLE.search(text_of(ROOT / "README.md"))["output"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors_of(target))

    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose_of(page))
    assert [link for link in links if not resolves(link)] == []


def test_the_readme_lists_every_page():
    readme = text_of(ROOT / "README.md")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def test_the_reference_has_every_public_name():
    reference = text_of(ROOT / "docs/reference.md")
    assert [name for name in anchorex_plugin.__all__ if not re.search(rf"`{name}\b", reference)] == []


def members(owner, names):
    return {name: getattr(owner, name) for name in names.split()}


CALLS = {
    **members(anchorex_plugin, "AnchoredExplainer BooleanClassifier ReasonExplainer Theory feature read_model"),
    "explainer": AnchoredExplainer.__call__,
    "reason_explainer": ReasonExplainer.__call__,
    **members(AnchoredExplainer, "bounds check compare contrast predict reasons"),
    **members(AnchoredExplanation, "from_json summary to_html to_json with_contrasts with_summary"),
    **members(Rule, "covers evaluate to_query to_sql"),
    **{f"plots.{name}": function for name, function in members(plots, "compare rule summary").items()},
}


@pytest.mark.parametrize("name", CALLS)
def test_the_reference_has_the_real_signature(name):
    parameters = inspect.signature(CALLS[name]).parameters.values()
    bare = inspect.Signature([p.replace(annotation=p.empty) for p in parameters if p.name != "self"])
    assert f"{name}{bare}`".replace("'", '"') in text_of(ROOT / "docs/reference.md")

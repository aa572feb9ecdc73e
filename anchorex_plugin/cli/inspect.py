"""`anchorex inspect`."""

from __future__ import annotations

from pathlib import Path

from anchorex_plugin.cli.exits import show
from anchorex_plugin.explainer import AnchoredExplainer
from anchorex_plugin.export.phrases import counted, listed, name_text, names_text, value_text
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.features import Number
from anchorex_plugin.ir.registry import read_source


def run(path: Path) -> None:
    source = read_source(path)
    # Any cut-off lets a regressor be read. The fingerprint depends on it, so none is shown.
    explainer = AnchoredExplainer(source, cutoffs=None if source.classes else 0)
    model = explainer.model
    domain, matching = model.theory, "by name" if model.source.names else "by position, as the model has no names"
    facts = [
        ("Model", source.description),
        *[("Fingerprint", explainer.fingerprint)] * bool(source.classes),
        ("Size", f"{counted(len(model.forest.target), 'tree')}, {counted(len(model.conditions), 'condition')}"),
        ("Classes", names_text(source.classes, most=50) or "none: a regressor, whose prediction --cutoffs divides"),
        ("Columns", f"{len(domain.names):,}, matched {matching}"),
    ]
    columns = [(name_text(name), _column_text(domain, j)) for j, name in enumerate(domain.names)]
    show(f"{_aligned(facts)}\n\n{_aligned(columns)}")


def _column_text(domain: Domain, j: int) -> str:
    if domain.names[j] not in domain.position:
        return "ignored"
    feature = domain[domain.names[j]]
    if isinstance(feature, Number):
        return {"real": "number", "integer": "integer", "bool": "Boolean"}[feature.kind]
    return f"category: {listed([value_text(level) for level in feature.levels], most=12)}"


def _aligned(pairs: list[tuple[str, str]]) -> str:
    width = max(len(name) for name, _ in pairs)
    return "\n".join(f"{name:{width}}  {text}" for name, text in pairs)

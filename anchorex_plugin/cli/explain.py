"""`anchorex explain` and `anchorex reasons`."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from anchorex_plugin.cli.columns import resolve
from anchorex_plugin.cli.contrasts import read_allowed, read_level
from anchorex_plugin.cli.exits import Status, remark, show, stop
from anchorex_plugin.cli.formats import to_csv, to_text
from anchorex_plugin.cli.tables import Layout, Tables
from anchorex_plugin.explainer import AnchoredExplainer
from anchorex_plugin.export.files import write_atomically
from anchorex_plugin.export.phrases import counted, value_text
from anchorex_plugin.export.report import report
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.registry import read_source
from anchorex_plugin.ir.source import Source
from anchorex_plugin.results.collection import Collection
from anchorex_plugin.theory.constraints import Theory


@dataclass(frozen=True)
class Request:
    """The arguments and options that both commands take."""

    model: Path
    rows: str
    references: str | None
    layout: Layout
    cutoffs: list[float] | None
    class_names: list[str]
    style: str | None
    output: Path | None
    time_limit: float | None
    avoid: list[str]
    contrast: bool
    fixed: list[str]
    only: list[str]
    allow: tuple[str, ...]
    to: str | None
    summary: int | None
    examples: int
    jobs: int
    integers: list[str]
    typed: str
    """The options that shape the result, for a report to state."""
    method: Literal["box", "sat"] = "box"

    @property
    def format(self) -> str:
        return self.style or (self.output.suffix[1:].lower() if self.output else "text")


def run(request: Request, ask: Callable[..., Collection], **options: Any) -> None:
    """`ask` is the explainer's method that gives the results, and `options` are its own."""
    if request.jobs == 0:
        raise InputError("--jobs must be 1 or more, or -1 for one thread per core.")
    _expect_writable(request)
    source = read_source(request.model)
    tables = Tables(source, [path for path in (request.rows, request.references) if path], request.layout)
    rows = tables.frames[0]
    explainer = _explainer(request, source, tables)
    avoid, limits = resolve("--avoid", request.avoid, tables.names), _contrast_limits(request, explainer, tables)
    shared: dict[str, Any] = {"time_limit": request.time_limit, "n_jobs": request.jobs}
    results = None
    try:
        results = ask(explainer, rows, avoid=avoid, **shared, **options)
        if request.contrast or limits:
            results = results.with_contrasts(explainer.contrast(rows, **limits, **shared))
    except KeyboardInterrupt:
        if (finished := results or explainer.interrupted) is None:
            raise
        _deliver(finished, request, tables)
        done = f"the {finished.noun}s for {len(finished):,} of {counted(len(rows), 'row')}"
        stop(Status.INTERRUPTED, f"Interrupted. Wrote {done}.")
    _deliver(results, request, tables)


def _expect_writable(request: Request) -> None:
    """Find out before a long batch, not after it."""
    output = request.output
    if output is None or (output.exists() and not output.is_file()):
        return
    folder, inputs = output.resolve().parent, filter(None, [request.model, request.rows, request.references])
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"Cannot write {output}: {folder} is not a writable folder.")
    if output.exists() and any(path != "-" and output.samefile(path) for path in inputs):
        raise InputError(f"The output would replace the input file {output}.")


def _explainer(request: Request, source: Source, tables: Tables) -> AnchoredExplainer:
    references, labels = tables.frames[1] if request.references else None, None
    if not (source.classes or request.cutoffs or request.references):
        raise InputError(
            f"{request.model} is a regressor, so its rules are about bands of its prediction. "
            "Give --cutoffs, such as 100,250, or --references, whose quartiles then serve."
        )
    if request.references and request.layout.label is not None:
        labels = tables.readers[1].labels(
            request.layout.label, (*source.classes, *request.class_names), numbers=not source.classes
        )
    integers = resolve("--integers", request.integers, tables.names)
    return AnchoredExplainer(
        *(source, references, labels),
        feature_names=tables.names,
        theory=Theory(integers=integers) if integers else None,
        method=request.method,
        cutoffs=request.cutoffs,
        class_names=request.class_names or None,
    )


def _contrast_limits(request: Request, explainer: AnchoredExplainer, tables: Tables) -> dict[str, Any]:
    limits = {
        "avoid": resolve("--fixed", request.fixed, tables.names),
        "only": resolve("--only", request.only, tables.names),
        "allow": request.allow and read_allowed(request.allow, explainer.model.theory),
    }
    target = {} if request.to is None else {"to": read_level("--to", request.to, explainer.source.classes)}
    return {name: limit for name, limit in limits.items() if limit} | target


def _deliver(results: Collection, request: Request, tables: Tables) -> None:
    if request.summary is not None:
        results = results.with_summary(request.summary)
    if request.format == "html":
        text = report(results, request.examples, _about(request, tables))
    else:
        text = results.to_json() if request.format == "json" else {"csv": to_csv}.get(request.format, to_text)(results)
    remarks = tables.remarks
    if request.references and request.layout.label is None and results.noun == "rule":
        remarks.append("Without --label, the references are labelled by the model.")
    if results.cutoffs and not request.cutoffs:
        cutoffs = ",".join(map(value_text, results.cutoffs))
        remarks.append(f"The references' rounded quartiles serve as --cutoffs {cutoffs}.")
    if request.output is None:
        show(text)
    else:
        write_atomically(request.output, text)
        remarks.append(f"Wrote {request.output}: {results.overview}.")
    for line in remarks:
        remark(line)


def _about(request: Request, tables: Tables) -> dict[str, str]:
    """Files go by their names alone, as a report is passed on and a folder's name can be private."""
    facts = {
        "Model file": request.model.name,
        "Rows file": "standard input" if request.rows == "-" else Path(request.rows).name,
        "References file": request.references and Path(request.references).name,
        "Target column": request.references and request.layout.label,
        "Options": request.typed,
        "Warnings": tables.guess,
    }
    return {name: text for name, text in facts.items() if text}

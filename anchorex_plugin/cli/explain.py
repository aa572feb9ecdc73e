"""`anchorex explain`."""

from __future__ import annotations

import os
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pandas as pd

from anchorex_plugin.cli.cells import Cells
from anchorex_plugin.cli.columns import model_columns, resolve
from anchorex_plugin.cli.exits import Status, remark, show, stop
from anchorex_plugin.cli.formats import write_as
from anchorex_plugin.cli.sheet import read_sheet
from anchorex_plugin.explainer import AnchoredExplainer
from anchorex_plugin.export.files import write_atomically
from anchorex_plugin.export.phrases import counted, listed, names_text
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.registry import read_source
from anchorex_plugin.results.explanation import AnchoredExplanation
from anchorex_plugin.theory.constraints import Theory


@dataclass(frozen=True)
class Request:
    """The command's arguments and options."""

    model: Path
    rows: str
    references: str | None
    label: str | None
    style: str | None
    output: Path | None
    k: int | None
    time_limit: float | None
    widen: bool
    avoid: list[str]
    objective: Literal["anchored", "shortest"]
    contrast: bool
    fixed: list[str]
    summary: int | None
    examples: int
    method: Literal["box", "sat"]
    jobs: int
    integers: list[str]
    columns: list[str]
    decimal: str | None
    missing: tuple[str, ...]
    encoding: str


def run(request: Request) -> None:
    if request.jobs == 0:
        raise InputError("--jobs must be 1 or more, or -1 for one thread per core.")
    _expect_writable(request)
    explainer, rows, remarks = _prepare(request)
    names = list(rows.columns)
    avoid, fixed = _features("--avoid", request.avoid, names), _features("--fixed", request.fixed, names)
    explanation = None
    try:
        explanation = explainer(
            rows,
            k=request.k,
            time_limit=request.time_limit,
            widen=request.widen,
            avoid=avoid,
            objective=request.objective,
            n_jobs=request.jobs,
        )
        if request.contrast or fixed:
            contrasts = explainer.contrast(rows, avoid=fixed, time_limit=request.time_limit, n_jobs=request.jobs)
            explanation = explanation.with_contrasts(contrasts)
    except KeyboardInterrupt:
        if (finished := explanation or explainer.interrupted) is None:
            raise
        _deliver(finished, request, remarks)
        stop(Status.INTERRUPTED, f"Interrupted. Wrote the rules for {len(finished):,} of {counted(len(rows), 'row')}.")
    _deliver(explanation, request, remarks)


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


def _prepare(request: Request) -> tuple[AnchoredExplainer, pd.DataFrame, list[str]]:
    """The explainer, the rows, and what the user should know about how the files were read."""
    source, label = read_source(request.model), request.label
    width = sum(raw.kind != "ignored" for raw in source.inputs)
    sheets = [read_sheet(path, request.encoding, width) for path in (request.rows, request.references) if path]
    names = model_columns(source, sheets, label, request.columns)
    readers = [Cells(sheet, source, names, request.decimal, request.missing) for sheet in sheets]
    rows = readers[0].frame()
    references = readers[1].frame() if request.references else None
    labels = readers[1].labels(label) if request.references and label is not None else None
    theory = Theory(integers=_features("--integers", request.integers, names)) if request.integers else None
    explainer = AnchoredExplainer(source, references, labels, feature_names=names, theory=theory, method=request.method)
    remarks = []
    if source.names is None and not request.columns:
        remarks.append(f"The model has no column names, so it was given {names_text(names, most=8)}, in that order.")
    if request.references and label is None:
        remarks.append("Without --label, the references are labelled by the model.")
    if new := dict.fromkeys(f"{level!r} in {name!r}" for reader in readers for name, level in reader.new_levels):
        remarks.append(f"Levels that the model does not know: {listed(list(new), most=8)}.")
    return explainer, rows, remarks


def _features(option: str, typed: list[str], names: Sequence[Hashable]) -> list[Hashable]:
    features = resolve(typed, names)
    if unknown := [name for name in features if name not in names]:
        raise InputError(f"{option} names {unknown[0]!r}, but the model's columns are {names_text(names, most=20)}.")
    return features


def _deliver(explanation: AnchoredExplanation, request: Request, remarks: list[str]) -> None:
    if request.summary is not None:
        explanation = explanation.with_summary(request.summary)
    suffix = request.output.suffix[1:].lower() if request.output else ""
    text = write_as(request.style or suffix, explanation, request.examples)
    if request.output is None:
        show(text)
    else:
        write_atomically(request.output, text)
        remarks = [*remarks, f"Wrote {request.output}: {explanation.overview}."]
    for line in remarks:
        remark(line)

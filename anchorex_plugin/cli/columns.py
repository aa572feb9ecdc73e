"""Which of a file's columns are the model's, and in what order."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from anchorex_plugin.cli.cells import is_number
from anchorex_plugin.cli.sheet import Sheet
from anchorex_plugin.export.phrases import counted, names_text
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.source import Source
from anchorex_plugin.reading import find_columns

_ADVICE = "List the model's columns in its order with --columns."


def model_columns(
    source: Source, sheets: Sequence[Sheet], given: Sequence[Hashable], label: str | None, row_id: str | None
) -> Sequence[Hashable]:
    """The model's own names, else those of --columns, else those that the files agree on."""
    width = len(source.inputs)
    if given and source.names is not None:
        raise InputError("The model names its own columns, so leave out --columns.")
    if given and source.widen is not None:
        width = max(width, len(given))
    if given and not len(given) == len(set(given)) == width:
        raise InputError(f"--columns must list {counted(width, 'distinct name')}, not {names_text(given, most=12)}.")
    names = source.names or given or _agreed_columns(sheets, [name for name in (label, row_id) if name], width)
    if label is not None and _is_among(label, names, sheets[-1]):
        raise InputError(f"--label names {label!r}, which is one of the model's inputs.")
    return names


def _is_among(label: str, names: Sequence[Hashable], sheet: Sheet) -> bool:
    (j,) = sheet.find([label])
    return j is not None and j in sheet.find(names)


def resolve(option: str, typed: Sequence[str], names: Sequence[Hashable]) -> list[Hashable]:
    """An option's names in the model's spelling."""
    found = find_columns(typed, [str(name).strip() for name in names])
    if None in found:
        unknown = typed[found.index(None)]
        raise InputError(f"{option} names {unknown!r}, but the model's columns are {names_text(names, most=20)}.")
    return [names[j] for j in found if j is not None]


def _agreed_columns(sheets: Sequence[Sheet], others: list[str], width: int) -> list[str]:
    """A model without names tells only how many columns it takes, so one file must hold just those."""
    headers = [_candidates(sheet, others) for sheet in sheets]
    for sheet, header in zip(sheets, headers, strict=True):
        _expect_names(sheet, header)
    names = next((header for header in headers if len(header) == width), None)
    if names is None:
        advice = _ADVICE if others else f"Name a column of labels with --label, or of ids with --id. {_ADVICE}"
        raise InputError(
            f"The model takes {counted(width, 'unnamed column')}, but {sheets[0].path} has {len(headers[0])}: "
            f"{names_text(headers[0], most=8)}. {advice if len(headers[0]) > width else ''}".strip()
        )
    for sheet in sheets:
        found = [j for j in sheet.find(names) if j is not None]
        if found != sorted(found):
            raise InputError(
                f"{' and '.join(sheet.path for sheet in sheets)} order their columns differently, "
                f"and the model has no names to tell which is right. {_ADVICE}"
            )
    return names


def _candidates(sheet: Sheet, others: list[str]) -> list[str]:
    skipped = sheet.find(others)
    return [name for j, name in enumerate(sheet.header) if name and j not in skipped]


def _expect_names(sheet: Sheet, header: list[str]) -> None:
    """Refuse a first line of data. pandas heads an array's columns 0, 1, 2, but a row could well be 0, 1."""
    numbers = [name for name in header if is_number(name)]
    counts_up = len(numbers) > 2 and numbers == [str(j) for j in range(len(numbers))]
    if numbers and not counts_up:
        raise InputError(
            f"The first line of {sheet.path} holds the number {numbers[0]}. Add a line of column names above it "
            "or, if these are the names, list them with --columns."
        )

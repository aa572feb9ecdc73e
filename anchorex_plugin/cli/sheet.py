"""A CSV file as named columns of text. What the text means is for the model to say."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import click

from anchorex_plugin.export.phrases import counted, listed
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.reading import find_columns

_SEPARATORS = "\t;,|"
_NEEDS_HEADER = "The first line must name the columns, with no title above it."


def tidy(text: str) -> str:
    """Text without what the eye cannot see: padding, the kind of space, and how accents are composed."""
    return unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ").strip()


@dataclass(frozen=True)
class Sheet:
    path: str
    separator: str
    header: list[str]
    """Empty for a column without a name, such as a saved index."""
    records: list[list[str]]
    lines: list[int]
    """Where each record is in the file."""

    def find(self, names: Sequence[Hashable]) -> list[int | None]:
        """Where each name is. Capitals count only where they tell names apart."""
        wanted, header = [tidy(str(name)) for name in names], [tidy(name) for name in self.header]
        if all(len(set(group)) == len({name.casefold() for name in group}) for group in (wanted, header)):
            wanted, header = [name.casefold() for name in wanted], [name.casefold() for name in header]
        try:
            return find_columns(wanted, header)
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from error

    def columns(self, names: Sequence[Hashable]) -> list[list[str]]:
        """The cells under each name."""
        found = self.find(names)
        if absent := [repr(name) for name, j in zip(names, found, strict=True) if j is None]:
            header = listed([repr(name) for name in self.header if name], most=8)
            advice = f" {_NEEDS_HEADER}" * (len(absent) == len(names) > 1)
            raise InputError(f"{self.path} lacks {listed(absent, most=8)}: its columns are {header}.{advice}")
        return [[record[j] for record in self.records] for j in found if j is not None]

    def fault(self, name: Hashable, cell: str, problem: str) -> InputError:
        """An error that points to the first such cell in a column."""
        line = self.lines[self.columns([name])[0].index(cell)]
        return InputError(f"{self.path}, line {line}, column {name!r}: {cell[:80]!r} {problem}.")


def read_sheet(path: str, encoding: str, width: int) -> Sheet:
    """Read a file, or stdin for "-", that should have `width` columns or more."""
    with click.open_file(path, "rb") as file:
        content = file.read()
    try:
        text = content.decode(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding} text. Save it as CSV in UTF-8, or give --encoding, such as cp1252 or utf-16."
        ) from error
    except LookupError as error:
        raise InputError(f"There is no text encoding {encoding!r}.") from error
    separator = _separator(text, width)
    numbered = list(_records(path, text, separator))
    if len(numbered) < 2:
        raise InputError(f"{path} has no rows under a line of column names.")
    (first_line, header), *body = numbered
    header = [name.strip() for name in header]
    # Every row may end in spare separators, but one row that is longer than the rest has slipped.
    padded = len(body[0][1]) > len(header) or not header[-1]
    while not header[-1]:
        header.pop()
    expected = max(len(header), len(body[0][1])) if padded else len(header)
    for line, record in body:
        if len(record) != expected or "".join(record[len(header) :]).strip():
            advice = _NEEDS_HEADER if len(header) < width else f"Quote any value that holds {separator!r}."
            raise InputError(
                f"{path}, line {line} has {counted(len(record), 'field')}, "
                f"but line {first_line} names {counted(len(header), 'column')}. {advice}"
            )
    return Sheet(path, separator, header, [record for _, record in body], [line for line, _ in body])


def _separator(text: str, width: int) -> str:
    """The first that cuts the header into enough columns. Commas come late, since names may hold them."""
    header = re.search(r"\S[^\r\n]*", re.sub(r'"[^"]*"', "_", text))
    return max(_SEPARATORS, key=lambda mark: min(header[0].count(mark), max(width - 1, 1)) if header else 0)


def _records(path: str, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for record in reader:
            if "".join(record).strip():
                yield line, record
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line} is not valid CSV ({error}). Check its quotes.") from error

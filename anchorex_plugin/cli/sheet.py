"""A CSV or Parquet file as named columns of text. What the text means is for the model to say."""

from __future__ import annotations

import csv
import gzip
import io
import unicodedata
import zlib
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import click
import pandas as pd

from anchorex_plugin.export.phrases import counted, listed
from anchorex_plugin.ir.errors import InputError, require
from anchorex_plugin.reading import find_columns

_SEPARATORS = "\t;,|"
_MOST_ABOVE_HEADER = 50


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
    lines: list[int] | None
    """Where each record is in a text file."""

    def find(self, names: Sequence[Hashable]) -> list[int | None]:
        try:
            return _find(names, self.header)
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from error

    def columns(self, names: Sequence[Hashable]) -> list[list[str]]:
        """The cells under each name."""
        found = self.find(names)
        if absent := [repr(name) for name, j in zip(names, found, strict=True) if j is None]:
            header = listed([repr(name) for name in self.header if name], most=8)
            raise InputError(f"{self.path} lacks {listed(absent, most=8)}: its columns are {header}.")
        return [[record[j] for record in self.records] for j in found if j is not None]

    def fault(self, name: Hashable, cell: str, problem: str) -> InputError:
        """An error that points to the first such cell in a column."""
        at = self.columns([name])[0].index(cell)
        place = f"row {at}" if self.lines is None else f"line {self.lines[at]}"
        return InputError(f"{self.path}, {place}, column {name!r}: {cell[:80]!r} {problem}.")


def _find(names: Sequence[Hashable], header: Sequence[str]) -> list[int | None]:
    """Where each name is. Capitals count only where they tell names apart."""
    wanted, header = [tidy(str(name)) for name in names], [tidy(name) for name in header]
    if all(len(set(group)) == len({name.casefold() for name in group}) for group in (wanted, header)):
        wanted, header = [name.casefold() for name in wanted], [name.casefold() for name in header]
    return find_columns(wanted, header)


def read_sheet(path: str, encoding: str, wanted: Sequence[Hashable] | int) -> Sheet:
    """Read a file, or stdin for "-". `wanted` is the names that it should have, or else how many."""
    with click.open_file(path, "rb") as file:
        content = file.read()
    if path.lower().endswith((".parquet", ".pq")):
        sheet = _read_parquet(path, content)
    else:
        sheet = _read_csv(path, _decode(path, content, encoding), wanted)
    if not sheet.records:
        raise InputError(f"{path} has no rows under a line of column names.")
    return sheet


def _read_parquet(path: str, content: bytes) -> Sheet:
    arrow = require("pyarrow")
    try:
        frame = pd.read_parquet(io.BytesIO(content), dtype_backend="numpy_nullable")
    except (arrow.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a Parquet file, or is damaged: {error}") from error
    frame = frame.reset_index(allow_duplicates=True) if any(frame.index.names) else frame
    cells = frame.astype(object).where(frame.notna(), "").map(str)
    return Sheet(path, ",", list(map(str, frame.columns)), cells.to_numpy().tolist(), None)


def _decode(path: str, content: bytes, encoding: str) -> str:
    try:
        return (gzip.decompress(content) if path.lower().endswith(".gz") else content).decode(encoding).lstrip("\ufeff")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a gzip file, or is damaged: {error}.") from error
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding} text. Save it as CSV in UTF-8, or give --encoding, such as cp1252 or utf-16."
        ) from error
    except LookupError as error:
        raise InputError(f"There is no text encoding {encoding!r}.") from error


def _read_csv(path: str, text: str, wanted: Sequence[Hashable] | int) -> Sheet:
    lines = io.StringIO(text, newline="").readlines()
    start, separator = _find_header(lines, wanted)
    numbered = _records(path, lines, start, separator)
    (first_line, header), body = next(numbered, (0, [])), list(numbered)
    header = [name.strip() for name in header]
    width = max((j + 1 for j, name in enumerate(header) if name), default=0)
    for line, record in body:
        # Every row may end in spare separators, but one row that is longer than the rest has slipped.
        if len(record) != max(width, len(body[0][1])) or "".join(record[width:]).strip():
            raise InputError(
                f"{path}, line {line} has {counted(len(record), 'field')}, but line {first_line} names "
                f"{counted(width, 'column')}. Quote any value that holds {separator!r}."
            )
    return Sheet(path, separator, header[:width], [record for _, record in body], [line for line, _ in body])


def _find_header(lines: list[str], wanted: Sequence[Hashable] | int) -> tuple[int, str]:
    """The first line that holds the most of the wanted names, and its separator. Names may hold commas."""
    most, scores = wanted if isinstance(wanted, int) else len(wanted), {(0, ","): (0, False)}
    for start in islice((i for i, line in enumerate(lines) if line.strip()), _MOST_ABOVE_HEADER):
        for separator in _SEPARATORS:
            with suppress(csv.Error):
                record = next(csv.reader(islice(lines, start, None), delimiter=separator, skipinitialspace=True))
                cells = [cell for cell in map(tidy, record) if cell]
                held = cells if isinstance(wanted, int) else set(_find(wanted, list(set(cells)))) - {None}
                scores[start, separator] = min(len(held), most), bool(held) and len(record) > 1
        if max(scores.values())[0] == most:
            break
    return max(scores, key=scores.__getitem__)


def _records(path: str, lines: list[str], start: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader, line = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True), start + 1
    try:
        for record in reader:
            if "".join(record).strip():
                yield line, record
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line} is not valid CSV ({error}). Check its quotes.") from error

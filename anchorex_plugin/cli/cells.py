"""Cells of text as the numbers, levels and labels that a model takes."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from anchorex_plugin.cli.sheet import Sheet, tidy
from anchorex_plugin.export.phrases import listed
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.source import Input
from anchorex_plugin.ir.table import Level

_NUMBER = re.compile(r"[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|inf(inity)?)", re.ASCII | re.IGNORECASE)
_MAY_BE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_TRUTHS = {"true": 1.0, "false": 0.0}
_GAPS = {"na", "n/a", "#n/a", "<na>", "nan", "null", "none"}


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


class Cells:
    """Reads a sheet for a model. `inputs` has the model's columns in its order, under the sheet's names."""

    def __init__(
        self, sheet: Sheet, inputs: Mapping[Hashable, Input], decimal: str | None, missing: Sequence[str]
    ) -> None:
        self.sheet, self._inputs = sheet, inputs
        used = [name for name, raw in inputs.items() if raw.kind != "ignored"]
        self._columns = dict(zip(used, sheet.columns(used), strict=True))
        self._missing = {text.strip() for text in missing}
        self._decimal = decimal or self._evident_decimal()
        self._refuse_totals()

    def frame(self) -> pd.DataFrame:
        """The model's columns in its order. Those that it ignores are left empty."""
        columns = {name: pd.Series(np.nan, range(len(self.sheet.records))) for name in self._inputs}
        for name, cells in self._columns.items():
            if (raw := self._inputs[name]).kind == "category":
                columns[name] = pd.Series(self._convert(name, cells, self._level_reader(raw)), dtype=object)
            else:
                columns[name] = pd.Series(self._convert(name, cells, self._number), dtype=float)
        return pd.DataFrame(columns)

    def booleans(self) -> set[Hashable]:
        """The numeric columns in which every cell is spelled true or false."""
        numeric = (name for name in self._columns if self._inputs[name].kind != "category")
        return {name for name in numeric if all(cell.strip().lower() in _TRUTHS for cell in self._columns[name])}

    def ids(self, name: str) -> pd.Index:
        """A column that names the rows, as typed."""
        (cells,) = self.sheet.columns([name])
        if blank := [cell for cell in cells if not cell.strip()]:
            raise self.sheet.fault(name, blank[0], "is no id")
        return pd.Index([cell.strip() for cell in cells], object, name=name)

    def labels(self, name: str, classes: Sequence[Level], numbers: bool) -> list[Level]:
        """Each is one of `classes` or, with `numbers`, a value of the score."""
        spellings = _by_spelling(classes)

        def read(cell: str) -> Level:
            if (label := _spelled(cell, spellings)) is not None:
                return label
            if (value := _loosely(cell)) in classes and not isinstance(value, str):
                return classes[classes.index(value)]
            if numbers and not np.isnan(number := self._number(cell)):
                return number
            if numbers:
                raise ValueError("is no value of the target")
            raise ValueError(f"is not one of the model's classes, {listed([*map(repr, classes)], most=12)}")

        return self._convert(name, self.sheet.columns([name])[0], read)

    def _refuse_totals(self) -> None:
        """A spreadsheet's last line of sums would pass for one more row."""
        *above, last = self.sheet.records
        j, cell = next(((j, cell) for j, cell in enumerate(last) if cell.strip()), (0, ""))
        is_level = any(cell.strip() in raw.levels for raw in self._inputs.values())
        if _TOTAL.fullmatch(cell.strip()) and not is_level and all(record[j] != cell for record in above):
            raise InputError(f"The last row of {self.sheet.path} starts with {cell!r}. Remove that line of totals.")

    def _convert(self, name: Hashable, cells: list[str], read: Callable[[str], Any]) -> list[Any]:
        values = {}
        for cell in dict.fromkeys(cells):
            try:
                values[cell] = read(cell)
            except ValueError as error:
                raise self.sheet.fault(name, cell, str(error)) from error
        return [values[cell] for cell in cells]

    def _evident_decimal(self) -> str | None:
        """The mark in the first number that can be read in only one way."""
        for name, cells in self._columns.items():
            if not holds_text(self._inputs[name]):
                for text in map(str.strip, cells):
                    if ("." in text or "," in text) and is_number(text) and not _MAY_BE_THOUSANDS.fullmatch(text):
                        return "." if "." in text else ","
        return "." if self.sheet.separator == "," else None

    def _number(self, cell: str) -> float:
        text = cell.strip().replace("\N{MINUS SIGN}", "-")
        if not text or text in self._missing or text.lower() in _GAPS:
            return np.nan
        if text.lower() in _TRUTHS:
            return _TRUTHS[text.lower()]
        if not is_number(text):
            raise ValueError(
                "is not a plain number. Remove units and thousands separators, or give --missing if it marks a gap"
            )
        for mark in {".", ","}.intersection(text) - {self._decimal}:
            if self._decimal is None:
                raise ValueError(f"may have decimals or a thousands separator. For decimals, give --decimal '{mark}'")
            raise ValueError(
                f"has {mark!r} where the decimal mark is {self._decimal!r}. "
                "Use one decimal mark and no thousands separators, or give --decimal"
            )
        return float(text.replace(",", "."))

    def _level_reader(self, raw: Input) -> Callable[[str], Level]:
        by_value, spellings = {level: level for level in raw.levels}, _by_spelling(raw.levels)
        lookalikes = {_loosely(level): level for level in raw.levels if isinstance(level, str)}

        def read_code(cell: str) -> Level:
            number = self._number(cell)
            return by_value.get(number, int(number) if number.is_integer() else number)

        def read_text(cell: str) -> Level:
            text = cell.strip()
            if text in self._missing:
                return np.nan
            if (level := _spelled(cell, spellings)) is not None:
                return level
            if not text:
                return np.nan
            if (twin := lookalikes.get(_loosely(text))) is not None:
                raise ValueError(f"resembles the model's level {twin!r}, but the model would not take it for that")
            if text.lower() in _GAPS and not self._missing:
                raise ValueError(
                    f"is no level of the model. Give --missing '{text}' for a gap, or --missing '' for a new level"
                )
            return text

        return read_text if spellings else read_code


def holds_text(raw: Input) -> bool:
    return any(isinstance(level, str) for level in raw.levels)


def _by_spelling(levels: Sequence[Level]) -> dict[str, list[str]]:
    """The text levels, by their tidy spelling."""
    spellings: dict[str, list[str]] = {}
    for level in levels:
        if isinstance(level, str):
            spellings.setdefault(tidy(level), []).append(level)
    return spellings


def _spelled(cell: str, spellings: Mapping[str, list[str]]) -> str | None:
    levels = spellings.get(tidy(cell), [])
    if len(levels) < 2:
        return levels[0] if levels else None
    # A cell that starts with no space may have lost some, as padding after the separator.
    exact = [level for level in levels if cell in (level, level.lstrip(" "))]
    if len(exact) != 1:
        raise ValueError(f"could be any of {listed([*map(repr, levels)])}, which look alike")
    return exact[0]


def _loosely(text: str) -> float | str:
    """A value without the zeros and capitals that a spreadsheet changes."""
    text = unicodedata.normalize("NFKC", text).strip().casefold()
    return float(text.replace(",", ".")) if is_number(text) else _TRUTHS.get(text, text)

"""The command's data files as frames for a model."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from anchorex_plugin.cli.cells import Cells, holds_text
from anchorex_plugin.cli.columns import model_columns
from anchorex_plugin.cli.sheet import read_sheet
from anchorex_plugin.export.phrases import listed, names_text
from anchorex_plugin.ir.source import Input, Source
from anchorex_plugin.reading import as_spelled


@dataclass(frozen=True)
class Layout:
    """The options that say how to read the files."""

    columns: Sequence[Hashable]
    decimal: str | None
    missing: tuple[str, ...]
    encoding: str
    label: str | None = None
    row_id: str | None = None


class Tables:
    """A frame per file. The first file must have the ids. `also` has columns to read that the model may not."""

    def __init__(
        self, source: Source, paths: Sequence[str], layout: Layout, also: Mapping[Hashable, Input] | None = None
    ) -> None:
        known = source.names or layout.columns
        used = [name for name, raw in zip(known, source.inputs, strict=False) if raw.kind != "ignored"]
        sheets = [read_sheet(path, layout.encoding, used or len(source.inputs)) for path in paths]
        self.names = model_columns(source, sheets, layout.columns, layout.label, layout.row_id)
        if source.widen is not None and len(self.names) > len(source.inputs):
            source = source.widen(len(self.names))
        self._guessed, also = not known, also or {}
        own = dict(zip(as_spelled(self.names, list(also)), source.inputs, strict=True))
        self._inputs = own | {name: raw for name, raw in also.items() if name not in own or own[name].kind == "ignored"}
        self.readers = [Cells(sheet, self._inputs, layout.decimal, layout.missing) for sheet in sheets]
        types = dict.fromkeys(set.intersection(*(reader.booleans() for reader in self.readers)), "bool")
        types |= {list(own)[j]: "category" for j in source.quirks.category_typed or ()}
        self.frames = [reader.frame().astype(types) for reader in self.readers]
        for i, (reader, frame) in enumerate(zip(self.readers, self.frames, strict=True)):
            if layout.row_id is not None and (i == 0 or reader.sheet.find([layout.row_id]) != [None]):
                frame.index = reader.ids(layout.row_id)

    @property
    def guess(self) -> str:
        """The order of the columns, if it had to be assumed."""
        order = f"The model has no column names, so it was given {names_text(self.names, most=8)}, in that order."
        return order * self._guessed

    @property
    def remarks(self) -> list[str]:
        """What the user should know about how the files were read. It may quote values of the references."""
        known = {name: set(raw.levels) for name, raw in self._inputs.items() if holds_text(raw)}
        held = ((name, level) for frame in self.frames for name in known for level in frame[name].dropna().unique())
        new = list(dict.fromkeys(f"{level!r} in {name!r}" for name, level in held if level not in known[name]))
        unknown = f"Levels that the model does not know: {listed(new, most=8)}."
        return [self.guess] * self._guessed + [unknown] * bool(new)

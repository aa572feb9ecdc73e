"""What the rules and the reasons for a batch of rows have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Generic, Literal, Self, overload

import numpy as np
import pandas as pd

from anchorex_plugin.export.files import PathLike, deliver
from anchorex_plugin.export.html import render
from anchorex_plugin.export.phrases import changes, counted, name_text
from anchorex_plugin.export.report import report
from anchorex_plugin.ir.errors import InputError, require
from anchorex_plugin.ir.table import Level, Table
from anchorex_plugin.results.answers import Contrasts
from anchorex_plugin.results.conjunction import References
from anchorex_plugin.results.loading import load
from anchorex_plugin.results.output import Output
from anchorex_plugin.results.per_row import PerRow, Result
from anchorex_plugin.results.saving import dump
from anchorex_plugin.results.summary import Summary, expect_count


@dataclass(frozen=True, eq=False, repr=False)
class Collection(ABC, Generic[Result]):
    """One result per explained row."""

    noun: ClassVar[Literal["rule", "reason"]]

    results: Sequence[Result]
    table: Table
    index: Sequence[Hashable]
    model: str
    """A description of the model."""
    fingerprint: str
    contrasts: Contrasts | None = None
    """Set by `with_contrasts`, to be saved and reported with the results."""
    attached_summary: Summary[Result] | None = None
    """Set by `with_summary`, likewise."""
    known_levels: Mapping[int, frozenset[Level]] = field(default_factory=dict)
    """By column, the levels that the model knows, for a report to warn of others. They are not saved."""

    @property
    def per_row(self) -> PerRow[Result]:
        return self.results if isinstance(self.results, PerRow) else PerRow(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    @overload
    def __getitem__(self, key: int | np.integer) -> Result: ...
    @overload
    def __getitem__(self, key: slice | Sequence[int] | np.ndarray | pd.Series) -> Self: ...
    def __getitem__(self, key: Any) -> Result | Self:
        """One result by position, or the rows that a slice, a mask or some positions select."""
        if isinstance(key, int | np.integer):
            return self.results[int(key)]
        selector = key if isinstance(key, slice) else np.asarray(key)
        if isinstance(selector, np.ndarray) and not selector.size:
            selector = selector.astype(np.intp)
        elif isinstance(selector, np.ndarray) and (selector.ndim != 1 or selector.dtype.kind not in "biu"):
            ways = "a position, a slice, a mask or a list of positions"
            raise InputError(f"Select {self.noun}s by {ways}, not by {key!r}.")
        rows = np.arange(len(self))[selector]
        contrasts = None if self.contrasts is None else Contrasts(self.contrasts[i] for i in rows)
        results, table, index = self.per_row.take(rows), self.table.take(rows), self.pandas_index[rows]
        return replace(self, results=results, table=table, index=index, contrasts=contrasts, attached_summary=None)

    @property
    def pandas_index(self) -> pd.Index:
        return self.index if isinstance(self.index, pd.Index) else pd.Index(self.index)

    @property
    def references(self) -> References | None:
        """None for results that were loaded."""
        return self[0].references if len(self) else None

    @property
    def output(self) -> Output:
        return self[0].output if len(self) else Output()

    @property
    def cutoffs(self) -> tuple[float, ...] | None:
        """Where the score is cut into classes, if it is."""
        return self.output.cutoffs or None

    @property
    def class_names(self) -> tuple[Level, ...] | None:
        """The predictions that can occur, in order. Files of format 1 do not hold them."""
        return self.output.classes or None

    @property
    def feature_names(self) -> list[Hashable]:
        """The raw columns, in the model's order."""
        return list(self.table.names)

    @property
    def data(self) -> np.ndarray:
        """The explained rows: rows by raw columns, as objects if a column holds text."""
        return self.table.to_numpy().copy()

    @property
    def values(self) -> np.ndarray:
        """Rows by raw columns: 1 where a condition uses the column, else 0. A one-hot group marks all its columns."""
        per_row = self.per_row
        values = np.zeros((len(per_row.distinct), len(self.table.names)))
        for marks, result in zip(values, per_row.distinct, strict=True):
            marks[[j for name in result.features for j in result.domain[name].columns]] = 1
        return per_row.spread(values)

    def with_contrasts(self, contrasts: Contrasts) -> Self:
        """A copy with `explainer.contrast`'s answers for the same rows, to save or report them together."""
        if len(contrasts) != len(self):
            raise InputError(f"Got {counted(len(contrasts), 'contrast')} for {counted(len(self), 'explained row')}.")
        for i, (result, contrast) in enumerate(zip(self, contrasts, strict=True)):
            if contrast.prediction != result.prediction or changes(result.row, contrast.original):
                raise InputError(f"The contrast at position {i} is for another row or model than the {self.noun}.")
        return replace(self, contrasts=Contrasts(contrasts))

    @abstractmethod
    def summary(self, n: int = 5) -> Summary[Result]: ...

    @abstractmethod
    def to_frame(self) -> pd.DataFrame: ...

    def with_summary(self, n: int = 5) -> Self:
        """A copy with `summary(n)`, to print, save or report them together."""
        return replace(self, attached_summary=self.summary(n))

    @overload
    def to_json(self, path: None = None) -> str: ...
    @overload
    def to_json(self, path: PathLike) -> None: ...
    def to_json(self, path: PathLike | None = None) -> str | None:
        """The results and what the model reads of the explained rows: as text, or written to `path`."""
        about = self.table, self.pandas_index, self.model, self.fingerprint
        return deliver(dump(self.noun, self.per_row, *about, self.contrasts, self.attached_summary), path)

    @classmethod
    def from_json(cls, source: PathLike) -> Self:
        """Read what `to_json` wrote, from its text or a path. Needs no model, and so does not repeat the proofs."""
        noun, fields = load(source)
        if noun != cls.noun:
            reader = "Reasons" if noun == "reason" else "AnchoredExplanation"
            raise InputError(f"These are saved {noun}s, not {cls.noun}s. Read them with {reader}.from_json.")
        return cls(**fields)

    @overload
    def to_html(self, path: None = None, *, examples: int = 0) -> str: ...
    @overload
    def to_html(self, path: PathLike, *, examples: int = 0) -> None: ...
    def to_html(self, path: PathLike | None = None, *, examples: int = 0) -> str | None:
        """A self-contained report, with up to `examples` reference rows per result: as text, or written to `path`."""
        expect_count(examples, "examples must be a whole number", least=0)
        return deliver(report(self, examples), path)

    def _frame(self, records: list[tuple[Any, ...]], columns: Sequence[str]) -> pd.DataFrame:
        """A record per row under the rows' index, and their scores if they have any."""
        frame, scores = pd.DataFrame(records, index=self.pandas_index, columns=columns), self.per_row.scores
        return frame if np.isnan(scores).all() else frame.assign(score=scores)

    def to_shap(self) -> Any:
        """A `shap.Explanation` for shap's plots. Its values mark the features used: they add up to nothing."""
        return require("shap").Explanation(
            self.values, data=self.data, feature_names=[str(name) for name in self.feature_names]
        )

    @property
    @abstractmethod
    def overview(self) -> str:
        """The batch in one line."""

    def title(self, position: int) -> str:
        """What a row is called: its entry in the index, after the index's name if that has one."""
        name = getattr(self.index, "name", None)
        return f"{'Row' if name is None else name_text(name)} {name_text(self.index[position])}"

    def __str__(self) -> str:
        return self.describe(str)

    def describe(self, text_of: Callable[[Result], str]) -> str:
        """Each row's result as `text_of` gives it, with what is attached."""
        blocks = [f"{self.title(i)}\n{text_of(result)}" for i, result in enumerate(self)]
        if self.contrasts is not None:
            blocks = [f"{block}\n{contrast}" for block, contrast in zip(blocks, self.contrasts, strict=True)]
        if self.attached_summary is not None:
            blocks.append(str(self.attached_summary))
        return "\n\n".join(blocks) or "No rows were explained."

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.model}: {self.overview}>"

    def _repr_html_(self) -> str:
        return render("explanation.html", explanation=self)

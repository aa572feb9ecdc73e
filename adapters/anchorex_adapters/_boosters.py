"""What the XGBoost, LightGBM and CatBoost adapters share: category columns, sets of codes and checks on files."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from anchorex_plugin.ir.errors import AnchorexError, ModelError, UnsupportedModelError
from anchorex_plugin.ir.source import Input, Source
from anchorex_plugin.ir.table import Table

MAX_FILE_BYTES = 2 << 30
MAX_COLUMNS = 1_000_000
MAX_CLASSES = 10_000


@dataclass(frozen=True, eq=False)
class Columns:
    """A booster's raw columns, and the levels that it stores for those of pandas' category dtype."""

    count: int
    names: tuple[str, ...] | None
    levels: Mapping[int, pd.Index]
    """In the order of their codes."""
    closed: bool
    """Whether an unseen level is refused. Otherwise it counts as missing."""

    def inputs(self, bare_codes: Mapping[int, set[int]]) -> tuple[Input, ...]:
        """`bare_codes` has the known codes of each column that the trees split as a category."""
        inputs = [Input()] * self.count
        for j, codes in bare_codes.items():
            inputs[j] = Input("category", tuple(sorted(codes)))
        for j, levels in self.levels.items():
            inputs[j] = Input("category", tuple(levels.tolist()), self.closed)
        return tuple(inputs)

    def to_codes(self, table: Table) -> np.ndarray:
        """The matrix that the trees see."""
        matrix = table.numbers.copy()
        for j in {*table.coded, *self.levels}:
            values = table.column(j)
            if j in self.levels:
                codes = self.levels[j].get_indexer(values)
                if self.closed and len(unseen := values[(codes < 0) & pd.notna(values)]):
                    raise ValueError(f"The model does not know the level {unseen[0]!r}.")
                values = np.where(codes < 0, np.nan, codes)
            matrix[:, j] = values
        return matrix

    def container(self, table: Table) -> Any:
        """The rows in the container that the model was trained on."""
        matrix = self.to_codes(table)
        if self.names is None and not self.levels:
            return matrix
        frame = pd.DataFrame(matrix, columns=self.names)
        for j, levels in self.levels.items():
            frame.isetitem(j, pd.Categorical.from_codes(np.nan_to_num(matrix[:, j], nan=-1).astype(int), levels))
        return frame


def runs(codes: Iterable[int]) -> Iterator[tuple[int, int]]:
    """Where each run of consecutive codes starts, and the code just past it."""
    members = set(codes)
    ends = sorted(members ^ {code + 1 for code in members})
    return zip(ends[::2], ends[1::2], strict=True)


@dataclass(frozen=True)
class OnColumns:
    """A booster's method, called on a table."""

    container: Callable[[Table], Any]
    method: Callable[[Any], np.ndarray]

    def __call__(self, table: Table) -> np.ndarray:
        return self.method(self.container(table))


@dataclass(frozen=True)
class Calls:
    """The library's own functions of rows, for the `Source` fields of the same names."""

    predict: Callable[[Any], np.ndarray]
    score: Callable[[Any], np.ndarray] | None
    margins: Callable[[Any], np.ndarray]
    stamp: Callable[[], int] | None = None

    def bind(self, source: Source, container: Callable[[Table], Any]) -> Source:
        return replace(
            source,
            predict=OnColumns(container, self.predict),
            score=self.score and OnColumns(container, self.score),
            margins=OnColumns(container, self.margins),
            stamp=self.stamp,
        )


def probabilities(predict: Callable[[Any], np.ndarray], rows: Any) -> np.ndarray:
    """Rows by classes, from a booster that gives only the second class's for two."""
    output = predict(rows)
    return output if output.ndim == 2 else np.column_stack([1 - output, output])


def likeliest(predict: Callable[[Any], np.ndarray], rows: Any) -> np.ndarray:
    """A booster's label: the position of its highest output, or whether its only one exceeds 0.5."""
    output = predict(rows)
    return output.argmax(axis=1) if output.ndim == 2 else (output > 0.5).astype(int)


def expect_size(count: int, limit: int, things: str) -> None:
    if count > limit:
        raise UnsupportedModelError(f"The model has {count:,} {things}; the limit is {limit:,}.")


def overrides(model: object, library_class: type, method: str) -> bool:
    return getattr(getattr(model, method, None), "__func__", None) is not getattr(library_class, method, None)


def expect_own_methods(model: object, library_class: type, *methods: str) -> None:
    """Refuse a subclass whose labels may not be those of its trees."""
    for method in methods:
        if overrides(model, library_class, method):
            raise UnsupportedModelError(f"{type(model).__name__} overrides `{method}`, so no rule can be proven.")


def first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(256)


@contextmanager
def opened(path: Path, library: str) -> Iterator[bytes]:
    """Give a file's content, and report any failure to make sense of it as damage."""
    expect_size(path.stat().st_size, MAX_FILE_BYTES, "bytes")
    content = path.read_bytes()
    try:
        yield content
    except AnchorexError:
        raise
    except Exception as error:  # a damaged structure fails with errors of any type, the library's own among them
        cause = f"{type(error).__name__}: {str(error)[:200]}".splitlines()[0]
        raise ModelError(f"The {library} file {path} is damaged or cut short ({cause}).") from error

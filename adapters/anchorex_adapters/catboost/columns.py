"""Raw rows as CatBoost takes them, and as its trees see them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cache
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from anchorex_adapters.catboost.document import export
from anchorex_plugin.ir.errors import require
from anchorex_plugin.ir.table import Level, Table


class Columns:
    """A level's code is the position of its hash among the known ones, or their number."""

    def __init__(self, names: tuple[str, ...] | None, hashes: Mapping[int, np.ndarray]) -> None:
        self.names = names
        self.codes = {j: {value: code for code, value in enumerate(own.tolist())} for j, own in hashes.items()}
        self._hash_of: dict[str, int] = {}

    def to_codes(self, table: Table) -> np.ndarray:
        matrix, texts = table.numbers.copy(), {}
        for j, (rows, levels) in table.coded.items():
            used, rows = np.unique(rows, return_inverse=True)
            if j in self.codes:
                texts[j] = rows, [_text(levels[i]) for i in used]
            else:
                matrix[:, j] = table.column(j)
        self._hash_of |= _hashes({text for _, own in texts.values() for text in own} - self._hash_of.keys())
        for j, codes in self.codes.items():
            rows, own = texts[j]
            matrix[:, j] = np.array([codes.get(self._hash_of[text], len(codes)) for text in own])[rows]
        return matrix

    def container(self, table: Table) -> pd.DataFrame:
        frame = pd.DataFrame(table.numbers, copy=True)
        for j, (rows, levels) in table.coded.items():
            values = np.fromiter(levels, object, len(levels))[rows]
            frame[j] = pd.Series(values, dtype=object) if j in self.codes else table.column(j).astype(float)
        return frame if self.names is None else frame.set_axis(self.names, axis=1)


def _text(level: Level) -> str:
    if not isinstance(level, str | Integral):
        raise ValueError(f"CatBoost takes text or integers as levels, not {level!r}.")
    return level if isinstance(level, str) else str(int(level))


def _hashes(texts: Iterable[str]) -> dict[str, int]:
    """The hashes as signed numbers of 32 bits. CatBoost tells them only in the export of a model."""
    found: dict[str, int] = {}
    # Of two texts with one hash, an export lists only one.
    while left := sorted(set(texts) - found.keys()):
        pool = require("catboost").Pool(pd.DataFrame({"level": left}, dtype=object), cat_features=[0], thread_count=1)
        listed = export(_any_model(), pool)["features_info"]["cat_features_hash"]
        if not (new := {entry["value"]: (entry["hash"] + 2**31) % 2**32 - 2**31 for entry in listed}).keys() & left:
            raise ValueError(f"CatBoost does not read the level {left[0]!r} as it is written.")
        found |= new
    return found


@cache
def _any_model() -> Any:
    options = {"cat_features": [0], "allow_writing_files": False, "logging_level": "Silent", "thread_count": 1}
    return require("catboost").CatBoostRegressor(1, **options).fit(pd.DataFrame({"level": ["a", "b"]}), [0, 1])

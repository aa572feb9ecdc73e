"""Models that encode their own category columns, and split on sets of the codes."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from anchorex_adapters.sklearn.estimators import calling
from anchorex_adapters.sklearn.pipelines import put_behind
from anchorex_plugin.ir.source import Override, Source


class CodeSets:
    """Numbers the distinct sets of codes that go left."""

    def __init__(self) -> None:
        self._numbers: dict[bytes, int] = {}

    def number(self, bitset: np.ndarray) -> int:
        """The bitset's words are little-endian."""
        return self._numbers.setdefault(bitset.tobytes(), len(self._numbers))

    def overrides(self) -> list[Override]:
        bits = (np.unpackbits(np.frombuffer(bitset, np.uint8), bitorder="little") for bitset in self._numbers)
        return [Override(tuple((code, code) for code in np.flatnonzero(own).tolist()), left=True) for own in bits]


def behind_own_encoder(source: Source, model: Any, code_sets: CodeSets) -> Source:
    """`source` reads the output of the model's `_preprocessor`: codes first, then numbers."""
    inner = replace(source, overrides=code_sets.overrides(), quirks=replace(source.quirks, absent="refused"))
    score, margins = (getattr(call, "method", None) for call in (source.score, source.margins))
    return calling(put_behind([model._preprocessor], inner, model, model), score, margins)

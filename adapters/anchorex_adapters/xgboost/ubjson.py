"""The part of Universal Binary JSON that XGBoost writes. XGBoost's own parser trusts the lengths in a file."""

from __future__ import annotations

from typing import Any

import numpy as np

_NUMBERS = {b"i": ">i1", b"U": ">u1", b"I": ">i2", b"l": ">i4", b"L": ">i8", b"d": ">f4", b"D": ">f8"}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}


def loads(content: bytes) -> Any:
    """Parse a document. Typed arrays become numpy arrays."""
    return _Parser(content).value()


class _Parser:
    def __init__(self, content: bytes) -> None:
        self.content, self.position = content, 0

    def value(self) -> Any:
        marker = self.take(1)
        if marker in _NUMBERS:
            return self.numbers(marker, 1).item()
        if marker == b"S":
            return self.text()
        if marker == b"[":
            return self.array()
        if marker == b"{":
            members = {}
            while not self.skip(b"}"):
                key = self.text()
                members[key] = self.value()
            return members
        return _CONSTANTS[marker]

    def array(self) -> Any:
        if self.skip(b"$"):
            marker = self.take(1)
            if not self.skip(b"#"):
                raise ValueError("a typed array has no length")
            return self.numbers(marker, self.length())
        if self.skip(b"#"):
            return [self.value() for _ in range(self.length())]
        items = []
        while not self.skip(b"]"):
            items.append(self.value())
        return items

    def numbers(self, marker: bytes, count: int) -> np.ndarray:
        dtype = np.dtype(_NUMBERS[marker])
        return np.frombuffer(self.take(count * dtype.itemsize), dtype)

    def text(self) -> str:
        return self.take(self.length()).decode()

    def length(self) -> int:
        if not self.skip(b"L"):
            raise ValueError("a length is not a 64-bit integer")
        return int.from_bytes(self.take(8))

    def skip(self, marker: bytes) -> bool:
        found = self.content.startswith(marker, self.position)
        self.position += found
        return found

    def take(self, size: int) -> bytes:
        start, self.position = self.position, self.position + size
        if self.position > len(self.content):
            raise ValueError("the data ends early")
        return self.content[start : self.position]

"""Dataclasses to strict JSON values and back, led by their annotations. Reading checks every type and key."""

from __future__ import annotations

import math
import reprlib
import zlib
from base64 import b64decode, b64encode
from collections.abc import Callable, Hashable
from dataclasses import MISSING, fields, is_dataclass
from datetime import date
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np
import pandas as pd

from anchorex_plugin.ir.errors import InputError

Floats = Annotated[np.ndarray, float]
Integers = Annotated[np.ndarray, int]
"""Of 32 bits."""

LONGEST_LIST = 200
"""A longer array is packed."""
_NOT_FINITE = ("inf", "-inf", "nan")
_PLAIN = (str, int, bool, NoneType)
_TAGGED: dict[str, Callable[[Any], Any]] = {
    "float64": lambda value: np.nan if value == "nan" else decode(value, float),
    "float32": lambda value: np.float32(decode(value, float)),
    "float16": lambda value: np.float16(decode(value, float)),
    "na": lambda _: pd.NA,
    "tuple": lambda value: decode(value, tuple[Hashable, ...]),
    "timestamp": lambda value: pd.Timestamp(decode(value, str)),
    "date": date.fromisoformat,
    "interval": lambda value: pd.Interval(*decode(value, tuple[Hashable, ...])),
}


def encode(value: Any, hint: Any) -> Any:
    """A value as JSON. `Hashable` is a name, level or label, which must survive; an odd `Any` is kept as text."""
    if hint is float:
        return float(value) if math.isfinite(value) else str(float(value))
    if hint in (Hashable, Any):
        return _encode_scalar(value, exact=hint is Hashable)
    if hint in (bool, int, str):
        return hint(value)
    origin, args = _parts(hint)
    if origin is Annotated:
        return _pack(value, args[1]) if len(value) > LONGEST_LIST else [encode(item, args[1]) for item in value]
    if origin in (Union, UnionType):
        options = [option for option in args if option is not NoneType]
        if value is None or len(options) == 1:
            return None if value is None else encode(value, options[0])
        return {"type": type(value).__name__.lower(), **encode(value, type(value))}
    if origin in (tuple, frozenset):
        return [encode(item, args[0]) for item in (value if origin is tuple else sorted(value, key=repr))]
    if origin is dict:
        return [[encode(key, args[0]), encode(item, args[1])] for key, item in value.items()]
    if origin is Literal or hint is object:
        return value
    return {name: encode(getattr(value, name), field) for name, field in _fields(hint).items()}


def decode(data: Any, hint: Any, where: str = "") -> Any:
    """Undo `encode`. Raises ValueError, saying where, on anything that `encode` would not write."""
    kind = type(data)
    if hint is float and (kind in (int, float) or data in _NOT_FINITE):
        return float(data)
    if hint is kind or hint is object or (hint in (Hashable, Any) and kind not in (list, dict)):
        return data
    origin, args = _parts(hint)
    if origin is Literal and data in args:
        return data
    if origin is Annotated and kind is list:
        return np.array(
            decode(data, tuple[float, ...] if args[1] is float else tuple[int, ...], where),
            float if args[1] is float else np.int32,
        )
    if origin is Annotated and kind is dict and list(data) == ["packed"]:
        return _unpack(data["packed"], args[1])
    if hint in (Hashable, Any) and kind is dict and len(data) == 1 and (tag := next(iter(data))) in _TAGGED:
        return _TAGGED[tag](data[tag])
    if origin in (Union, UnionType):
        options = [option for option in args if option is not NoneType]
        if data is None and NoneType in args:
            return None
        if len(options) == 1:
            return decode(data, options[0], where)
        for option in options:
            if kind is dict and data.get("type") == option.__name__.lower():
                return decode({key: item for key, item in data.items() if key != "type"}, option, where)
    if origin in (tuple, frozenset) and kind is list:
        return origin(decode(item, args[0], f"{where}[{i}]") for i, item in enumerate(data))
    if origin is dict and kind is list and all(type(pair) is list and len(pair) == 2 for pair in data):
        return {decode(key, args[0], where): decode(item, args[1], where) for key, item in data}
    if isinstance(hint, type) and is_dataclass(hint) and kind is dict:
        expected = _fields(hint)
        for key in sorted((data.keys() - expected.keys()) | (_required(hint) - data.keys())):
            raise ValueError(f"{where}.{key} is {'unknown' if key in data else 'absent'}")
        return hint(**{name: decode(item, expected[name], f"{where}.{name}") for name, item in data.items()})
    raise ValueError(f"{where or 'a value'} cannot be {reprlib.repr(data)}")


def _pack(values: np.ndarray, kind: type) -> dict[str, str]:
    """Integers go as differences, which compress well where they are sorted positions."""
    raw = values.astype("<f8") if kind is float else np.diff(values, prepend=0).astype("<i4")
    return {"packed": b64encode(zlib.compress(raw.tobytes(), 1)).decode()}


def _unpack(text: str, kind: type) -> np.ndarray:
    raw = zlib.decompress(b64decode(text, validate=True))
    return np.frombuffer(raw, "<f8") if kind is float else np.frombuffer(raw, "<i4").cumsum(dtype=np.int32)


@cache
def _parts(hint: Any) -> tuple[Any, tuple[Any, ...]]:
    return get_origin(hint), get_args(hint)


@cache
def _fields(cls: type) -> dict[str, Any]:
    hints = get_type_hints(cls, include_extras=True)
    return {field.name: hints[field.name] for field in fields(cls)}


@cache
def _required(cls: type) -> set[str]:
    """The keys that every file has. A field that a later release adds with a default is absent from earlier files."""
    defaulted = {f.name for f in fields(cls) if f.default is not MISSING or f.default_factory is not MISSING}
    return _fields(cls).keys() - defaulted


def _encode_scalar(value: Any, exact: bool) -> Any:
    if type(value) in _PLAIN:
        return value
    if isinstance(value, np.float32 | np.float16):
        return {value.dtype.name: encode(value, float)}
    if isinstance(value, np.bool_ | np.number):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else {"float64": str(value)}
    if value is None or isinstance(value, str | int):
        return value
    if value is pd.NA:
        return {"na": None}
    if isinstance(value, tuple):
        return {"tuple": [_encode_scalar(item, exact) for item in value]}
    if isinstance(value, pd.Interval):
        return {"interval": [_encode_scalar(item, exact) for item in (value.left, value.right, value.closed)]}
    if isinstance(value, date):
        return {"date" if type(value) is date else "timestamp": value.isoformat()}
    if exact:
        raise InputError(f"{value!r} cannot be saved: JSON has no exact form for a {type(value).__name__}.")
    return str(value)

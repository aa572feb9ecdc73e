"""Counters as tables over levels and tests. CatBoost stores only a hash of each combination."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from math import prod

import numpy as np

from anchorex_adapters.catboost.document import Above, Counter, Document, Equals, Hash
from anchorex_plugin.ir.errors import UnsupportedModelError

MAX_COMBINATIONS = 1 << 22
MAX_COMBINATIONS_IN_ALL = 1 << 27
_MULTIPLIER = 0x4906BA494954CB65


def too_large(what: str) -> UnsupportedModelError:
    return UnsupportedModelError(
        f"This CatBoost model's counters combine columns, {what}. "
        "Fit it with max_ctr_complexity=1, under which each counter reads one column."
    )


def known_hashes(document: Document) -> dict[int, np.ndarray]:
    """For each category, the sorted hashes that the model tells from any other."""
    known: dict[int, set[int]] = defaultdict(set)
    for _, split in document.splits:
        if isinstance(split, Equals):
            known[split.column].add(split.hash)
    hashes = {j: np.array(sorted(known[j]), np.int64) for j in document.categories}
    # CatBoost adds one category at a time to a combination, so the keys of shorter ones give all but the last.
    work = 0
    for counter in sorted(document.counters, key=lambda own: sum(isinstance(x, Hash) for x in own.elements)):
        left = _unexplained(counter, hashes)
        for i, element in enumerate(counter.elements):
            if isinstance(element, Hash) and len(left) and len(found := _solve(counter, left, i, hashes)):
                hashes[element.column] = np.union1d(hashes[element.column], found)
                left = _unexplained(counter, hashes)
        if len(left):
            raise too_large("in keys whose levels cannot be told from the rest of the model")
        work += prod(len(hashes[x.column]) if isinstance(x, Hash) else 2 for x in counter.elements)
        if work > MAX_COMBINATIONS_IN_ALL:
            raise too_large(f"and have over {MAX_COMBINATIONS_IN_ALL:,} combinations of levels in all")
    return hashes


def table(counter: Counter, hashes: dict[int, np.ndarray]) -> np.ndarray:
    """The counter's value with an axis per element: false and true, or the known levels and then any other."""
    keys = _keys(counter.elements, hashes)
    place = counter.keys.searchsorted(keys)
    found = np.append(counter.keys, np.uint64(0))[place] == keys
    padding = [(0, int(isinstance(element, Hash))) for element in counter.elements]
    return counter.values[np.pad(np.where(found, place, -1), padding, constant_values=-1)]


def _unexplained(counter: Counter, hashes: dict[int, np.ndarray]) -> np.ndarray:
    keys = np.sort(np.append(_keys(counter.elements, hashes), ~np.uint64(0)))
    return counter.keys[keys[keys.searchsorted(counter.keys)] != counter.keys]


def _keys(elements: Iterable[Above | Equals | Hash | None], hashes: dict[int, np.ndarray]) -> np.ndarray:
    """The key of every combination, with 0 for an element that is None. Arithmetic is modulo 2**64."""
    axes = [hashes[x.column] if isinstance(x, Hash) else np.arange(1 if x is None else 2) for x in elements]
    _expect_few(prod(map(len, axes)))
    keys, multiplier = np.zeros((), np.uint64), np.uint64(_MULTIPLIER)
    for axis in axes:
        keys = multiplier * np.add.outer(keys, multiplier * axis.astype(np.uint64))
    return keys


def _solve(counter: Counter, keys: np.ndarray, i: int, hashes: dict[int, np.ndarray]) -> np.ndarray:
    """The hashes of element `i` that give some of the keys. A key is linear in each element, with an odd factor."""
    others = _keys([None if j == i else x for j, x in enumerate(counter.elements)], hashes).ravel()
    inverse = np.uint64(pow(_MULTIPLIER, -(len(counter.elements) - i + 1), 2**64))
    keys, others = keys * inverse, np.sort(others * inverse)
    # The two differ by a hash of 32 bits, so each key has its partner, if any, beside it in sorted order.
    place = others.searchsorted(keys)
    around = (others.take(place + step, mode="wrap") for step in (-1, 0) if len(others))
    differences = np.concatenate([np.empty(0, np.uint64), *(keys - partner for partner in around)]).view(np.int64)
    return differences[differences == differences.astype(np.int32)]


def _expect_few(count: int) -> None:
    if count > MAX_COMBINATIONS:
        raise too_large(f"and one has {count:,} combinations of levels; the limit is {MAX_COMBINATIONS:,}")

"""Finding the columns that had pandas' category dtype. LightGBM stores their levels in order, but not their places.

LightGBM hands the stored levels to whichever columns have that dtype in the frame that it is given. Rows must have it
in just the columns found here, so rules hold for them even if the training frame was laid out otherwise.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from anchorex_adapters.lightgbm.text import Document
from anchorex_plugin.ir.errors import UnsupportedModelError, expect


def trained_codes(document: Document) -> dict[int, set[int]]:
    """The codes that training kept for each column that it split as a category."""
    return {
        j: set(map(int, seen.split(":"))) - {-1}
        for j, seen in enumerate(document.ranges)
        if seen != "none" and not seen.startswith("[")
    }


def place_levels(document: Document) -> dict[int, pd.Index]:
    """The one best way to give the lists of levels to columns, in order."""
    if not document.levels:
        return {}
    levels = [pd.Index(known) for known in document.levels]
    expect(all(known.is_unique and not known.hasnans for known in levels), "its stored categories are inconsistent")
    highest, is_split_as_category = _highest_codes(document)
    fits = []
    for known in levels:
        # A column that is split as a category outweighs any number of matching ranges.
        evidence = is_split_as_category * (len(levels) + 1.0) + (highest == len(known) - 1)
        fits.append(np.where(highest < len(known), evidence, -np.inf))
    first, last = _best_places(np.array(fits)), _best_places(np.array(fits)[::-1, ::-1])
    if first is None or last is None or first != [len(highest) - 1 - j for j in reversed(last)]:
        raise UnsupportedModelError(
            "The LightGBM model does not tell which of its columns had the category dtype. Refit it with every such "
            "column unordered or listed in `categorical_feature`, and no other column listed."
        )
    return dict(zip(first, levels, strict=True))


def _highest_codes(document: Document) -> tuple[np.ndarray, np.ndarray]:
    """Each column's highest value if it can be a code, -1 if unknown, else infinity; and whether it is a category."""
    highest, codes = np.full(len(document.ranges), -1.0), trained_codes(document)
    for j, seen in enumerate(document.ranges):
        if j in codes:
            highest[j] = max(codes[j], default=-1)
        elif seen != "none":
            low, high = map(float, seen.strip("[]").split(":"))
            highest[j] = high if low >= 0 and low.is_integer() and high.is_integer() else np.inf
    return highest, np.isin(np.arange(len(highest)), [*codes, *document.declared])


def _best_places(fits: np.ndarray) -> list[int] | None:
    """Rising columns, one per row of `fits`, with the highest total. Of equal choices, the leftmost."""
    totals, before = [], np.zeros(fits.shape[1])
    for fit in fits:
        totals.append(before + fit)
        before = np.append(-np.inf, np.maximum.accumulate(totals[-1])[:-1])
    if totals[-1].max() == -np.inf:
        return None
    places = [fits.shape[1]]
    for total in reversed(totals):
        places.append(int(total[: places[-1]].argmax()))
    return places[:0:-1]

"""A range of numbers as users write it."""

from __future__ import annotations

from collections.abc import Hashable
from numbers import Real
from typing import Any

import numpy as np
from pandas.api.types import is_list_like

from anchorex_plugin.ir.conditions import Interval
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.reading.names import plain


def read_range(name: Hashable, ends: Any, error: type[InputError] = InputError) -> Interval:
    """From `(low, high)`, ends included, with None for an open end."""
    pair = [plain(end) for end in ends] if is_list_like(ends, allow_sets=False) else []
    if len(pair) != 2 or not all(end is None or (isinstance(end, Real) and end == end) for end in pair):
        raise error(
            f"The range of {name!r} must be a pair of numbers (low, high), with None for an open end, not {ends!r}."
        )
    return Interval(name, -np.inf if pair[0] is None else float(pair[0]), np.inf if pair[1] is None else float(pair[1]))

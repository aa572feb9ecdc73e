"""The references' labels as positions among the model's classes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_hashable

from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.table import Level
from anchorex_plugin.reading import plain
from anchorex_plugin.results.output import Output


def classes_of(labels: Any, output: Output, n_references: int) -> np.ndarray:
    try:
        array = np.asarray(labels, object)
    except ValueError as error:
        raise InputError(f"Each reference takes one label, but the labels are ragged: {error}.") from error
    if array.shape not in ((n_references,), (n_references, 1)):
        raise InputError(f"There are {n_references} references, but the labels have shape {array.shape}.")
    given = array.ravel().tolist()
    if not is_hashable(tuple(given)):
        i = next(i for i, label in enumerate(given) if not is_hashable(label))
        raise InputError(f"Each reference takes one label, but reference {i} has {given[i]!r}.")
    for i in np.flatnonzero(pd.isna(array.ravel()))[:1]:
        raise InputError(f"Reference {i} has the missing label {given[i]!r}. Leave such references out.")
    return positions_of(output.read(array.ravel()), output.classes)


def positions_of(given: Sequence[Level] | np.ndarray, classes: tuple[Level, ...]) -> np.ndarray:
    position = {label: i for i, label in enumerate(classes)}
    if strangers := [plain(label) for label in dict.fromkeys(given) if label not in position]:
        raise InputError(f"The model does not know the labels {strangers[:5]}. Its classes are {list(classes)}.")
    return np.array([position[label] for label in given], np.intp)

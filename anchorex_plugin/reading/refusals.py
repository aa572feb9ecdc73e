"""Containers and dtypes that the model would read otherwise than a proof assumes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.ir.features import Category
from anchorex_plugin.ir.table import Table
from anchorex_plugin.reading.names import expect_width

MAX_SPARSE_VALUES = 500_000_000


def expect_plain_sparse(data: Any, domain: Domain) -> None:
    if domain.quirks.absent == "refused":
        raise InputError("This model's treatment of sparse input cannot be proven. Pass dense rows.")
    if np.prod(data.shape, dtype=float) > MAX_SPARSE_VALUES:
        raise InputError(f"A sparse matrix may have {MAX_SPARSE_VALUES:,} entries, gaps included. Pass fewer rows.")
    expect_width(data.shape[-1], domain)
    if data.format in ("csr", "csc") and data.tocoo().tocsr().nnz < data.nnz:
        raise InputError(
            "The sparse matrix stores an entry twice, and the model may read either. Call sum_duplicates()."
        )
    if not domain.quirks.sparse_nan and np.isnan(data.tocoo().data).any():
        raise InputError("The model rejects a sparse matrix that stores NaN. Pass dense rows.")


def expect_sure_form(table: Table, domain: Domain, is_numpy: Iterable[bool]) -> None:
    """Some steps widen narrow floats that come with other dtypes than numpy's, and some do not."""
    if domain.quirks.form_matters and table.form.dtypes is not None and not all(is_numpy):
        raise InputError(
            "How the model's preprocessing rounds float32 is not certain in a polars frame, or with nullable, Arrow "
            "or category dtypes. Pass float64, or numpy's own dtypes."
        )


def expect_no_dense_zero(table: Table, domain: Domain) -> None:
    tiny = domain.quirks.dense_zero
    if tiny is not None and (table.numbers == tiny).any():
        raise InputError(f"The model reads {tiny} as 0 only in an array or a pandas frame. Pass one of those.")


def expect_category_dtype(column: pd.Series, j: int, is_category: bool, domain: Domain) -> None:
    wanted = domain.quirks.category_typed
    if wanted is None or is_category == (j in wanted) or j in domain.quirks.by_value:
        return
    if is_category:
        raise InputError(
            f"{domain.names[j]!r} has the category dtype, whose codes the model would read. Pass numbers. If the model "
            "was trained on this column as a category, those are its training codes, not the levels: `cat.codes` under "
            "the training frame's categories, with NaN for missing."
        )
    if column.dtype.kind in "biuf":
        raise InputError(f"{domain.names[j]!r} needs the category dtype, or the model reads its numbers as codes.")


def expect_plain_levels(levels: pd.Index, name: object) -> None:
    """XGBoost reads a category dtype's levels straight from memory: a byte to a character, and number after number."""
    if not all(str(level).isascii() for level in levels):
        raise InputError(f"{name!r} has non-ASCII levels, with which the model misreads the others.")
    if levels.dtype.kind in "biuf" and not levels.to_numpy().flags.c_contiguous:
        raise InputError(
            f"The levels of {name!r} are a reversed or strided view of an array, which the model misreads. "
            "Give the categories as a list."
        )


def expect_exact(values: np.ndarray, largest: int, subject: str) -> None:
    if values.dtype.kind == "f" and values.dtype.itemsize > 8:
        raise InputError(f"{subject} holds {values.dtype}, which the model rounds. Pass float64.")
    if values.dtype.kind in "iu" and values.size and max(int(values.max()), -int(values.min())) > largest:
        raise InputError(f"{subject} holds integers beyond {largest:,}, which the model rounds. Pass them as float64.")


def expect_wide(dtype: np.dtype, j: int, domain: Domain) -> None:
    if j in domain.quirks.wide_integers and dtype.kind in "biu" and dtype.itemsize < 4:
        raise InputError(
            f"{domain.names[j]!r} holds {dtype}, for which the model's preprocessing computes in float32 or less. "
            "Pass int64 or float64."
        )


def expect_same_bools(values: Iterable[Any], feature: Category) -> None:
    """To Python True is 1, and to some encoders it is not."""
    known = {level: level for level in feature.levels}
    for value in values:
        if isinstance(value, bool) != isinstance(level := known.get(value, value), bool):
            raise InputError(
                f"{feature.name!r} holds {value!r} where the model knows {level!r}, and its encoder tells them apart."
            )

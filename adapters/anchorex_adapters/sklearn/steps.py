"""The table of preprocessing steps. A step is known by its type, since no sample of its outputs would be a proof."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from sklearn.feature_selection import SelectorMixin
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import check_array

from anchorex_adapters.sklearn import followers, frame_followers
from anchorex_adapters.sklearn.estimators import expect_fitted
from anchorex_adapters.sklearn.followers import POSITIVE, Lookup, Monotone
from anchorex_adapters.sklearn.tracing import Column, Follower, Trace, scaled
from anchorex_plugin.ir.errors import InputError, UnsupportedModelError
from anchorex_plugin.ir.floats import above
from anchorex_plugin.ir.table import Level

_MIXES = (
    "it mixes columns, so a split is no test of one raw column. Explain the pipeline from that step on, in the columns "
    "that it makes: with the step at position i, pass pipeline[i + 1:] and pipeline[:i + 1].transform(X)"
)
_UNKNOWN = (
    "it is not known to treat each column on its own and to keep the order of numbers. If it does, say so with "
    "anchorex_adapters.sklearn.declare_step. If not, explain the pipeline from that step on: with the step at position "
    "i, pass pipeline[i + 1:] and pipeline[:i + 1].transform(X)"
)

# By package and class name, so that no library has to be imported. Text is the reason for a refusal.
_TABLE: dict[str, dict[str, Follower | str]] = {
    "sklearn": {
        "ColumnTransformer": followers.split_columns,
        "FeatureUnion": followers.unite,
        "SelectorMixin": followers.select,
        "StandardScaler MinMaxScaler MaxAbsScaler RobustScaler": followers.scale,
        "QuantileTransformer": followers.rank,
        "PowerTransformer": followers.power,
        "KBinsDiscretizer": followers.discretize,
        "Binarizer": followers.binarize,
        "SimpleImputer": followers.impute,
        "KNNImputer IterativeImputer": followers.impute_from_others,
        "MissingIndicator": followers.flag_missing,
        "OneHotEncoder": followers.encode_one_hot,
        "OrdinalEncoder": followers.encode_ordinal,
        "TargetEncoder": followers.encode_target,
        "PCA KernelPCA IncrementalPCA TruncatedSVD FastICA NMF Normalizer PolynomialFeatures": _MIXES,
    },
    "category_encoders": {
        "OrdinalEncoder OneHotEncoder BinaryEncoder BaseNEncoder GrayEncoder": frame_followers.encode_cols,
        "TargetEncoder CatBoostEncoder LeaveOneOutEncoder WOEEncoder MEstimateEncoder": frame_followers.encode_cols,
        "JamesSteinEncoder GLMMEncoder QuantileEncoder CountEncoder RankHotEncoder": frame_followers.encode_cols,
        "HelmertEncoder SumEncoder PolynomialEncoder BackwardDifferenceEncoder": frame_followers.encode_cols,
        "HashingEncoder": _MIXES,
    },
    "feature_engine": {
        "OrdinalEncoder MeanEncoder WoEEncoder": frame_followers.encode_variables,
        "CountFrequencyEncoder DecisionTreeEncoder": frame_followers.encode_variables,
        "OneHotEncoder": frame_followers.spread_variables,
        "RareLabelEncoder": frame_followers.group_rare,
        "EqualFrequencyDiscretiser EqualWidthDiscretiser GeometricWidthDiscretiser": frame_followers.cut,
        "ArbitraryDiscretiser DecisionTreeDiscretiser": frame_followers.cut,
        "Winsorizer ArbitraryOutlierCapper": frame_followers.cap,
        "MeanMedianImputer ArbitraryNumberImputer EndTailImputer CategoricalImputer": frame_followers.fill,
        "AddMissingIndicator": frame_followers.add_indicators,
        "DropFeatures DropConstantFeatures DropDuplicateFeatures DropCorrelatedFeatures": frame_followers.drop,
        "SmartCorrelatedSelection": frame_followers.drop,
        "LogTransformer": Monotone(low=POSITIVE, positions=frame_followers.variables),
        "OutlierTrimmer DropMissingData": "it drops rows, which then get no label. Apply it before the pipeline",
        "RandomSampleImputer": "it fills in random values. Use an imputer with a fixed value",
    },
}
_BY_NAME = {(package, n): kind for package, own in _TABLE.items() for names, kind in own.items() for n in names.split()}

# The functions of a FunctionTransformer, and whatever users declare.
_BY_IDENTITY: dict[Any, Follower] = {
    **dict.fromkeys([np.log, np.log2, np.log10], Monotone(low=POSITIVE)),
    np.log1p: Monotone(low=float(above(-1.0))),
    np.sqrt: Monotone(exact=True, low=0.0),
    **dict.fromkeys([np.cbrt, np.exp, np.expm1, np.arcsinh, np.arctan, np.tanh], Monotone()),
    np.rint: Monotone(exact=True),
}


def declare(
    step: type | Callable[..., Any],
    kind: Literal["monotone", "encoder"],
    low: float,
    high: float,
    levels: Callable[[Any], Iterable[Iterable[Level]]] | None,
) -> None:
    if not callable(step):
        raise InputError(f"declare_step takes a class, or the function of a FunctionTransformer, not {step!r}.")
    if kind == "monotone" and levels is None and low < high:
        _BY_IDENTITY[step] = Monotone(low=low, high=high)
    elif kind == "encoder" and callable(levels) and (low, high) == (-np.inf, np.inf):
        _BY_IDENTITY[step] = Lookup(levels)
    else:
        raise InputError(
            'A step is "monotone", with low under high if given, or an "encoder" with a function `levels`.'
        )


def follower_of(step: Any) -> Follower:
    """How to follow columns through a fitted step."""
    if type(step) in _BY_IDENTITY:
        return _BY_IDENTITY[type(step)]
    if type(step) is FunctionTransformer:
        return _function(step)
    ancestors, name = type(step).__mro__, type(step).__name__
    known = next((ancestor for ancestor in ancestors if _key(ancestor) in _BY_NAME), None)
    kind = _UNKNOWN if known is None else _BY_NAME[_key(known)]
    if known is not None and known is not type(step):
        # A subclass of scikit-learn's will do if it transforms with its parent's code. Any selector only drops columns.
        guarded = ["transform", "_transform"] if known is SelectorMixin else _methods(known)
        changed = [
            method for method in guarded if any(method in vars(own) for own in ancestors[: ancestors.index(known)])
        ]
        if changed or _key(known)[0] != "sklearn":
            kind = f"it overrides {known.__name__}.{changed[0]}, and so {_UNKNOWN}" if changed else _UNKNOWN
    if isinstance(kind, str):
        raise UnsupportedModelError(f"The step {name} is not supported: {kind}.")
    expect_fitted(step)
    return kind


def _key(kind: type) -> tuple[str, str]:
    return kind.__module__.partition(".")[0], kind.__name__


def _methods(kind: type) -> list[str]:
    """Those that can take part in `transform`, itself first."""
    names = (name for name in dir(kind) if callable(getattr(kind, name, None)) and not name.startswith(("__", "set_")))
    return sorted((name for name in names if "fit" not in name and "feature_names" not in name), key="transform".__ne__)


def _function(step: Any) -> Follower:
    if step.func is None:
        return _pass_on
    # scikit-learn's own trees have such a step for their numbers, when they also have categories.
    if getattr(step.func, "func", step.func) is check_array:
        dtype = (getattr(step.func, "keywords", {}) | (step.kw_args or {})).get("dtype", "numeric")
        if dtype in ("numeric", None, [np.float64], np.float64, np.float32):
            return _narrow if dtype == np.float32 else _pass_on
    follower = next((own for function, own in _BY_IDENTITY.items() if function is step.func), None)
    if follower is None or (step.kw_args and isinstance(step.func, np.ufunc)):
        name = getattr(step.func, "__name__", repr(step.func)) + ", kw_args=..." * bool(step.kw_args)
        raise UnsupportedModelError(f"The step FunctionTransformer({name}) is not supported: {_UNKNOWN}.")
    return follower


def _pass_on(trace: Trace, step: Any, columns: list[Column]) -> list[Column]:
    return columns


def _narrow(trace: Trace, step: Any, columns: list[Column]) -> list[Column]:
    return [replace(scaled(column), dtype=np.dtype(np.float32)) for column in columns]

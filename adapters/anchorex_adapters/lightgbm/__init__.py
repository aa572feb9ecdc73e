"""LightGBM: `LGBMClassifier`, `LGBMRegressor`, `Booster`, and text model files.

Supported are gbdt, dart, goss and rf, under the built-in objectives for classification and regression.

- A classifier's label is its `predict`. A booster's or a file's is 1 where `predict` exceeds 0.5, or the position of
  the highest probability. All stop at the best iteration.
- LightGBM takes a frame's columns by position, so they must be in the order of training.
- Columns trained with pandas' category dtype need it. An unseen level is treated as a missing one is.
- LightGBM rounds an array of integers to float32, so one with values beyond 2**24 is refused.
- With multiclassova, two high margins can both give a probability of 1. A model whose leaves add up to 30 or more
  has a wide band of near-ties, and so narrow rules.

Refused are rankers, custom objectives, `linear_tree`, `pred_early_stop`, and models that do not tell
which of their columns had the category dtype.
"""

from __future__ import annotations

import re
import zlib
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from anchorex_adapters._boosters import (
    Calls,
    Columns,
    expect_own_methods,
    first_bytes,
    likeliest,
    opened,
    probabilities,
)
from anchorex_adapters.lightgbm.categories import place_levels, trained_codes
from anchorex_adapters.lightgbm.decision import decide, gives_classes, read_link
from anchorex_adapters.lightgbm.text import Document, essentials, parse
from anchorex_adapters.lightgbm.trees import ZERO_BAND, TreeReader
from anchorex_plugin.ir.errors import ModelError, UnsupportedModelError, expect, require
from anchorex_plugin.ir.forest import flatten
from anchorex_plugin.ir.source import Decision, Source
from anchorex_plugin.ir.table import Quirks


def read(model: Any) -> Source:
    lightgbm = require("lightgbm")
    if isinstance(model, lightgbm.Booster):
        expect_own_methods(model, lightgbm.Booster, "predict")
        document = parse(model.model_to_string())
        calls = replace(_booster_calls(model, document), stamp=partial(_stamp, model))
        return _source(document, "LightGBM Booster", calls, not gives_classes(document))
    for kind in lightgbm.LGBMClassifier, lightgbm.LGBMRegressor:
        if isinstance(model, kind):
            methods = ("predict", "predict_proba", "decision_function")
            expect_own_methods(model, kind, *(method for method in methods if hasattr(kind, method)))
            return _read_estimator(model, kind is lightgbm.LGBMRegressor)
    raise UnsupportedModelError(
        f"{type(model).__name__} is not supported: pass an LGBMClassifier, an LGBMRegressor or a Booster."
    )


def read_file(path: Path) -> Source | None:
    if not re.match(rb"tree\r?\n", first_bytes(path)):
        return None
    lightgbm = require("lightgbm")
    with opened(path, "LightGBM") as content:
        document = parse(content.decode())
        source = _source(document, "LightGBM Booster", Calls(np.asarray, None, np.asarray), not gives_classes(document))
        flatten(source)  # LightGBM follows the indices in a file without checking them
        booster = lightgbm.Booster(model_str=essentials(document))
    return _booster_calls(booster, document).bind(source, _columns(document).container)


def _read_estimator(model: Any, is_regressor: bool) -> Source:
    name = type(model).__name__
    if not model.__sklearn_is_fitted__():
        raise ModelError(f"The {name} is not fitted.")
    if str(model.get_params().get("pred_early_stop")).lower() in ("true", "+"):
        raise UnsupportedModelError(f"{name} with pred_early_stop is not supported: it skips trees for some rows.")
    document = parse(model.booster_.model_to_string())
    if document.n_outputs > 1 if is_regressor else not gives_classes(document):
        raise UnsupportedModelError(f"{name} with the objective {document.objective} is not supported.")
    score = model.predict if is_regressor else model.predict_proba
    calls = Calls(model.predict, score, partial(model.predict, raw_score=True), partial(_stamp, model.booster_))
    source = _source(document, name, calls, is_regressor)
    source = replace(source, quirks=replace(source.quirks, rounds_objects=False))  # it makes them float64 first
    if is_regressor:
        return source
    classes = tuple(model.classes_.tolist())
    if len(classes) == 1:
        return replace(source, classes=classes, trees=(), decision=Decision([0.0]), score=None, link=None, margins=None)
    if len(classes) != len(source.classes):
        raise UnsupportedModelError(f"The {name} has {len(classes)} classes, but scores {len(source.classes)}.")
    return replace(source, classes=classes)


def _source(document: Document, description: str, calls: Calls, is_regressor: bool) -> Source:
    reader, n_outputs, columns = TreeReader(), document.n_outputs, _columns(document)
    is_binary = n_outputs == 1 and not is_regressor
    trees = [reader.read(tree, t % n_outputs + is_binary) for t, tree in enumerate(document.trees)]
    expect(all(0 <= j < columns.count for j in reader.codes), "a feature index is out of range")
    trained = trained_codes(document)
    codes = {j: known for j in {*trained, *reader.codes} if (known := trained.get(j, set()) | reader.codes[j])}
    source = Source(
        description=description,
        classes=() if is_regressor else tuple(range(n_outputs + is_binary)),
        inputs=columns.inputs(codes),
        trees=trees,
        decision=Decision([0.0]) if is_regressor else decide(document, trees),
        link=read_link(document, is_regressor),
        predict=calls.predict,
        names=columns.names,
        overrides=reader.overrides,
        transform=columns.to_codes if columns.levels else None,
        quirks=Quirks(
            largest_array_integer=2**24,
            category_typed=tuple(columns.levels),
            by_position=True,
            dense_zero=-ZERO_BAND,
            rounds_objects=True,
        ),
    )
    return calls.bind(source, columns.container)


def _columns(document: Document) -> Columns:
    made_up = all(name == f"Column_{j}" for j, name in enumerate(document.names))
    return Columns(
        len(document.names), None if made_up else tuple(document.names), place_levels(document), closed=False
    )


def _booster_calls(booster: Any, document: Document) -> Calls:
    margins = partial(booster.predict, raw_score=True)
    if gives_classes(document):
        return Calls(partial(likeliest, booster.predict), partial(probabilities, booster.predict), margins)
    return Calls(booster.predict, booster.predict, margins)


def _stamp(booster: Any) -> int:
    """The parameters after the trees play no part, and loading rewrites them."""
    return zlib.crc32(booster.model_to_string().partition("\nend of trees")[0].encode())

"""LightGBM: `LGBMClassifier`, `Booster`, and text model files.

Supported are gbdt, dart, goss and rf, under the objectives binary, cross_entropy, multiclass and multiclassova.

- A classifier's label is its `predict`. A booster's or a file's is 1 where `predict` exceeds 0.5, or the position of
  the highest probability. All stop at the best iteration.
- LightGBM takes a frame's columns by position, so they must be in the order of training.
- Columns trained with pandas' category dtype need it. An unseen level is treated as a missing one is.
- LightGBM rounds an array of integers to float32, so one with values beyond 2**24 is refused.
- With multiclassova, two high margins can both give a probability of 1. A model whose leaves add up to 30 or more
  has a wide band of near-ties, and so narrow rules.

Refused are regressors, rankers, custom objectives, `linear_tree`, `pred_early_stop`, and models that do not tell
which of their columns had the category dtype.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from anchorex_adapters._boosters import Columns, expect, expect_own_methods, first_bytes, opened
from anchorex_adapters.lightgbm.categories import place_levels, trained_codes
from anchorex_adapters.lightgbm.decision import decide
from anchorex_adapters.lightgbm.text import Document, essentials, parse
from anchorex_adapters.lightgbm.trees import ZERO_BAND, TreeReader
from anchorex_plugin.ir.errors import ModelError, UnsupportedModelError, require
from anchorex_plugin.ir.forest import flatten
from anchorex_plugin.ir.source import Decision, Source
from anchorex_plugin.ir.table import Quirks


def read(model: Any) -> Source:
    lightgbm = require("lightgbm")
    if isinstance(model, lightgbm.Booster):
        expect_own_methods(model, lightgbm.Booster, "predict")
        return _source(parse(model.model_to_string()), "LightGBM Booster", partial(_booster_labels, model))
    if isinstance(model, lightgbm.LGBMClassifier):
        expect_own_methods(model, lightgbm.LGBMClassifier, "predict", "predict_proba")
        return _read_classifier(model)
    raise UnsupportedModelError(
        f"{type(model).__name__} is not supported: pass an LGBMClassifier or a classifying Booster."
    )


def read_file(path: Path) -> Source | None:
    if not re.match(rb"tree\r?\n", first_bytes(path)):
        return None
    lightgbm = require("lightgbm")
    with opened(path, "LightGBM") as content:
        document = parse(content.decode())
        source = _source(document, "LightGBM Booster", np.asarray)
        flatten(source)  # LightGBM follows the indices in a file without checking them
        booster = lightgbm.Booster(model_str=essentials(document))
    return replace(source, predict=partial(_columns(document).ask, partial(_booster_labels, booster)))


def _read_classifier(model: Any) -> Source:
    name = type(model).__name__
    if not model.__sklearn_is_fitted__():
        raise ModelError(f"The {name} is not fitted.")
    if str(model.get_params().get("pred_early_stop")).lower() in ("true", "+"):
        raise UnsupportedModelError(f"{name} with pred_early_stop is not supported: it skips trees for some rows.")
    source = _source(parse(model.booster_.model_to_string()), name, model.predict)
    source = replace(source, quirks=replace(source.quirks, rounds_objects=False))  # it makes them float64 first
    classes = tuple(model.classes_.tolist())
    if len(classes) == 1:
        return replace(source, classes=classes, trees=(), decision=Decision([0.0]))
    if len(classes) != len(source.classes):
        raise UnsupportedModelError(f"The {name} has {len(classes)} classes, but scores {len(source.classes)}.")
    return replace(source, classes=classes)


def _source(document: Document, description: str, predict: Callable[[Any], np.ndarray]) -> Source:
    reader, n_outputs, columns = TreeReader(), document.n_outputs, _columns(document)
    trees = [reader.read(tree, t % n_outputs + (n_outputs == 1)) for t, tree in enumerate(document.trees)]
    expect(all(0 <= j < columns.count for j in reader.codes), "a feature index is out of range")
    trained = trained_codes(document)
    codes = {j: known for j in {*trained, *reader.codes} if (known := trained.get(j, set()) | reader.codes[j])}
    return Source(
        description=description,
        classes=tuple(range(max(2, n_outputs))),
        inputs=columns.inputs(codes),
        trees=trees,
        decision=decide(document, trees),
        predict=partial(columns.ask, predict),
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


def _columns(document: Document) -> Columns:
    made_up = all(name == f"Column_{j}" for j, name in enumerate(document.names))
    return Columns(
        len(document.names), None if made_up else tuple(document.names), place_levels(document), closed=False
    )


def _booster_labels(booster: Any, rows: Any) -> np.ndarray:
    output = booster.predict(rows)
    return output.argmax(axis=1) if output.ndim == 2 else (output > 0.5).astype(int)

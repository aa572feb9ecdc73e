"""CatBoost: `CatBoostClassifier`, `CatBoostRegressor`, the base class `CatBoost`, and .cbm and .json files.

- The base class and a file are explained as the classifier that their loss function calls for. Under any other loss,
  a file is a `CatBoostRegressor`, and the base class gives its margin.
- A split on a counter becomes a small tree of tests on single columns, so the model is an ordinary sum of trees.
- CatBoost stores hashes in place of levels, so the names of levels come from the rows.
"""

from __future__ import annotations

import json
import re
import zlib
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from anchorex_adapters._boosters import OnColumns, expect_own_methods, first_bytes, opened
from anchorex_adapters.catboost.columns import Columns
from anchorex_adapters.catboost.counters import known_hashes
from anchorex_adapters.catboost.document import Document, export
from anchorex_adapters.catboost.trees import TreeReader
from anchorex_plugin.ir import links
from anchorex_plugin.ir.errors import ModelError, UnsupportedModelError, require
from anchorex_plugin.ir.features import NO_LEVEL
from anchorex_plugin.ir.source import Decision, Input, Source
from anchorex_plugin.ir.table import Quirks

_BINARY = ("Logloss", "CrossEntropy", "Focal")
_MULTICLASS = ("MultiClass", "MultiClassOneVsAll")
_EXP_ERROR = 1e-12
"""CatBoost has a quick `exp` of its own."""
_JSON_START = rb'\s*\{\s*"(ctr_data|features_info|model_info|oblivious_trees)"'


def read(model: Any) -> Source:
    catboost, name = require("catboost"), type(model).__name__
    kinds = catboost.CatBoostRanker, catboost.CatBoostClassifier, catboost.CatBoostRegressor, catboost.CatBoost
    kind = next((kind for kind in kinds if isinstance(model, kind)), catboost.CatBoostRanker)
    if kind is catboost.CatBoostRanker:
        raise UnsupportedModelError(f"{name} is not supported: pass a CatBoostClassifier or a CatBoostRegressor.")
    expect_own_methods(model, kind, "predict", "_predict", *["predict_proba"] * hasattr(kind, "predict_proba"))
    if not model.is_fitted():
        raise ModelError(f"The {name} is not fitted.")
    return _source(model, kind)


def read_file(path: Path) -> Source | None:
    start = first_bytes(path)
    if not (is_json := bool(re.match(_JSON_START, start))) and not start.startswith(b"CBM1"):
        return None
    catboost = require("catboost")
    with opened(path, "CatBoost") as content:
        if is_json:
            Document(json.loads(content))  # CatBoost follows the indices in it without checking them
        load = partial(catboost.CatBoost.load_model, fname=path, format="json" if is_json else "cbm")
        model = load(catboost.CatBoostRegressor())
        model = load(catboost.CatBoostClassifier()) if _loss(model) in _BINARY + _MULTICLASS else model
        return _source(model, type(model))


def _source(model: Any, kind: type) -> Source:
    name = type(model).__name__
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise UnsupportedModelError(f"{name} with text_features or embedding_features is not supported.")
    document = Document(export(model))
    if hasattr(kind, "predict_proba") or (kind.__name__ == "CatBoost" and _loss(model) in _BINARY + _MULTICLASS):
        classes, decision, link = _classify(model, document)
        label, score = "Class", "Probability"
    else:
        label = score = model._get_default_prediction_type() if kind.__name__ != "CatBoost" else "RawFormulaVal"
        if len(document.bias) > 1 or label not in ("RawFormulaVal", "Exponent"):
            raise UnsupportedModelError(
                f"{name} with the loss {_loss(model)} is not supported: it has several outputs."
            )
        classes, decision = (), Decision(document.bias)
        link = links.Link((_quick(links.exponential(np.float64)),) * (label == "Exponent"))
    # Leaves that add up exactly may still round when their sum is scaled.
    decision = replace(decision, blur=max(decision.blur, np.finfo(float).tiny * (document.scale != 1)))

    hashes = known_hashes(document)
    reader, columns = TreeReader(document, hashes), Columns(document.names, hashes)
    return Source(
        description=name,
        classes=classes,
        inputs=tuple(
            Input("category", (NO_LEVEL,), complete=True) if j in hashes else Input() for j in range(document.width)
        ),
        trees=reader.read(len(classes)),
        overrides=reader.overrides,
        decision=decision,
        link=link,
        predict=OnColumns(columns.container, partial(_predict, model, label)),
        score=OnColumns(columns.container, partial(_predict, model, score)),
        margins=OnColumns(columns.container, partial(_predict, model, "RawFormulaVal")),
        stamp=partial(_stamp, model),
        names=document.names,
        transform=columns.to_codes if hashes else None,
        quirks=Quirks(
            absent="refused" if hashes else "zero",
            by_position=document.names is None or bool(hashes),
            assumes=("a level is known if a reference or the explained row holds it",) * bool(hashes),
        ),
    )


def _classify(model: Any, document: Document) -> tuple[tuple[Any, ...], Decision, links.Link | None]:
    classes, loss, name = tuple(model.classes_.tolist()), _loss(model), type(model).__name__
    if loss not in _BINARY + _MULTICLASS:
        raise UnsupportedModelError(f"{name} with the loss {loss} is not supported: it has no known way to one label.")
    if len(classes) != len(document.bias) + (loss in _BINARY):
        raise UnsupportedModelError(f"The {name} has {len(classes)} classes, but scores only those seen in training.")
    if loss in _MULTICLASS:
        return classes, Decision(document.bias), None
    threshold = model._object._get_binclass_probability_threshold()
    if not 0 < threshold < 1:
        raise UnsupportedModelError(f"{name} with the probability threshold {threshold} gives every row one label.")
    cut = -float(np.log(1 / threshold - 1))
    blur = 0.0 if threshold == 0.5 else 8 * np.finfo(float).eps * (abs(cut) + 1 / (1 - threshold))
    link = links.Link((_quick(links.sigmoid(np.float64)),), is_probability=True)
    return classes, Decision([cut, *document.bias], blur=float(blur)), link


def _quick(step: links.Step) -> links.Step:
    return replace(step, relative=_EXP_ERROR)


def _loss(model: Any) -> str:
    return str(model._object._get_loss_function_name()).partition(":")[0]


def _predict(model: Any, prediction_type: str, rows: Any) -> np.ndarray:
    output = model.predict(rows, prediction_type=prediction_type, thread_count=1)
    return output.ravel() if prediction_type == "Class" else output


def _stamp(model: Any) -> int:
    """Not of the serialized model, whose bytes change when it is pickled."""
    settings = model.get_scale_and_bias(), model.feature_names_, sorted(dict(model.get_metadata()).items())
    return zlib.crc32(model.get_leaf_values().tobytes() + repr(settings).encode())

"""XGBoost: `XGBClassifier`, `XGBRFClassifier`, `Booster`, and their JSON and UBJSON files.

Supported are the gbtree and dart boosters, with scalar or vector leaves, under the objectives binary:logistic,
binary:logitraw, binary:hinge, multi:softprob and multi:softmax (and reg:logistic in a classifier).

- A classifier's label is its `predict`, which stops at the best iteration and honours `missing=`.
- A booster's label is `predict(DMatrix(rows))` over all rounds: above 0.5, or the highest. A DMatrix takes no infinity.
- A file is read as the class that saved it would load it. Files do not store `missing=`.
- A gap in a sparse matrix is a missing value.
- Columns trained with pandas' category dtype need it, and no rule covers a level that training did not see.

Refused are regressors, rankers, gblinear, custom objectives, multi-label models, non-ASCII category levels, category
columns together with a `missing=` that could be a code, vector leaves from before XGBoost 3.2, and files from a
newer XGBoost than the installed one.
"""

from __future__ import annotations

import json
import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from anchorex_adapters._boosters import expect_own_methods, first_bytes, opened
from anchorex_adapters.xgboost import ubjson
from anchorex_adapters.xgboost.learner import Usage, read_learner
from anchorex_adapters.xgboost.validation import validate
from anchorex_plugin.ir.errors import ModelError, UnsupportedModelError, require
from anchorex_plugin.ir.floats import FLOAT32_LIMIT
from anchorex_plugin.ir.source import Source


def read(model: Any) -> Source:
    xgboost = require("xgboost")
    if isinstance(model, xgboost.Booster):
        expect_own_methods(model, xgboost.Booster, "predict")
        return _read_booster(model)
    if isinstance(model, xgboost.XGBClassifier):
        expect_own_methods(model, xgboost.XGBClassifier, "predict")
        return _read_classifier(model)
    raise UnsupportedModelError(
        f"{type(model).__name__} is not supported: pass an XGBClassifier, an XGBRFClassifier or a classifying Booster."
    )


def read_file(path: Path) -> Source | None:
    head = first_bytes(path)
    is_binary = head.startswith(b"{L")
    if not (is_binary or path.suffix == ".ubj" or re.match(rb'\s*\{.*"learner"', head, re.DOTALL)):
        return None
    xgboost = require("xgboost")
    with opened(path, "XGBoost") as content:
        document = ubjson.loads(content) if is_binary else json.loads(content)
        validate(document, xgboost.__version__)
        wrapper = document["learner"]["attributes"].get("scikit_learn")
        if wrapper and (kind := json.loads(wrapper).get("_estimator_type", "classifier")) != "classifier":
            raise UnsupportedModelError(f"{path} holds an XGBoost {kind}, and only classifiers are supported.")
        model = xgboost.XGBClassifier() if wrapper else xgboost.Booster()
        model.load_model(bytearray(content.lstrip()))
        return read(model)


def _read_classifier(model: Any) -> Source:
    name = type(model).__name__
    if not model.__sklearn_is_fitted__():
        raise ModelError(f"The {name} is not fitted.")
    if callable(model.objective):
        raise UnsupportedModelError(f"{name} with a custom objective is not supported.")
    learner = _learner(model.get_booster())
    if learner["objective"]["name"] == "multi:softprob" and model.n_classes_ == 2:
        raise UnsupportedModelError(
            f"{name} with multi:softprob and two classes predicts a multi-label matrix. Pass its `get_booster()`."
        )
    best = learner["attributes"].get("best_iteration")
    missing = np.nan if model.missing is None else float(model.missing)
    return read_learner(learner, Usage(name, model.predict, None if best is None else int(best) + 1, missing))


def _read_booster(booster: Any) -> Source:
    learner = _learner(booster)
    objective = learner["objective"]["name"]
    if objective == "reg:logistic":
        raise UnsupportedModelError("An XGBoost Booster with the objective reg:logistic is a regressor.")
    labels = partial(_booster_labels, booster, objective)
    return read_learner(learner, Usage("XGBoost Booster", labels, limit=FLOAT32_LIMIT))


def _learner(booster: Any) -> dict[str, Any]:
    try:
        content = bytes(booster.save_raw("ubj"))
    except require("xgboost").core.XGBoostError as error:
        raise ModelError(f"The XGBoost Booster is not fitted: {str(error).splitlines()[0]}") from error
    return ubjson.loads(content)["learner"]


def _booster_labels(booster: Any, objective: str, rows: Any) -> np.ndarray:
    output = booster.predict(require("xgboost").DMatrix(rows, enable_categorical=True))
    if objective == "multi:softprob":
        return output.argmax(axis=1)
    return (output if objective == "multi:softmax" else output > 0.5).astype(int)

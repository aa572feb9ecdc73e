"""XGBoost's classifiers, regressors and `Booster`, and their JSON and UBJSON files.

Supported are the gbtree and dart boosters, with scalar or vector leaves, under the objectives in `objectives`.

- An estimator's label or value is its `predict`, which stops at the best iteration and honours `missing=`.
- A booster's is `predict(DMatrix(rows))` over all rounds; a label is above 0.5, or the highest. A DMatrix takes no
  infinity.
- A file is read as the class that saved it would load it. Only those of XGBoost 1.7 and before store `missing=`.
- A gap in a sparse matrix is a missing value.
- Columns trained with pandas' category dtype need it, and no rule covers a level that training did not see.

Refused are rankers, gblinear, classifiers with custom objectives, models with several outputs, non-ASCII category
levels, category columns together with a `missing=` that could be a code, vector leaves from before XGBoost 3.2, and
files from a newer XGBoost than the installed one.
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

from anchorex_adapters._boosters import (
    Calls,
    expect_own_methods,
    first_bytes,
    likeliest,
    opened,
    overrides,
    probabilities,
)
from anchorex_adapters.xgboost import ubjson
from anchorex_adapters.xgboost.learner import Usage, read_learner
from anchorex_adapters.xgboost.objectives import gives_classes
from anchorex_adapters.xgboost.validation import validate
from anchorex_plugin.ir.errors import ModelError, UnsupportedModelError, require
from anchorex_plugin.ir.floats import FLOAT32_LIMIT
from anchorex_plugin.ir.source import Source

_WITH_PROBABILITIES = ("binary:logistic", "reg:logistic", "multi:softprob")
_ONLY_NAN = "only NaN counts as missing (the file does not store `missing=`)"


def read(model: Any) -> Source:
    xgboost = require("xgboost")
    for kind in xgboost.Booster, xgboost.XGBClassifier, xgboost.XGBRegressor:
        if isinstance(model, kind):
            expect_own_methods(model, kind, "predict")
            return _read_booster(model) if kind is xgboost.Booster else _read_estimator(model, kind)
    raise UnsupportedModelError(
        f"{type(model).__name__} is not supported: pass an XGBoost classifier, regressor or Booster."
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
        stored = json.loads(document["learner"]["attributes"].get("scikit_learn", "null"))
        kinds = {None: xgboost.Booster, "classifier": xgboost.XGBClassifier, "regressor": xgboost.XGBRegressor}
        if (kind := None if stored is None else stored.get("_estimator_type", "classifier")) not in kinds:
            raise UnsupportedModelError(f"{path} holds an XGBoost {kind}; classifiers and regressors are supported.")
        model = kinds[kind]()
        model.load_model(bytearray(content.lstrip()))
        if stored and "missing" in stored:  # the release that wrote it restores it, and later ones do not
            return replace(read(model.set_params(missing=stored["missing"])), stamp=None)
        source = read(model)
        return replace(source, quirks=replace(source.quirks, assumes=(_ONLY_NAN,)), stamp=None)


def _read_estimator(model: Any, kind: type) -> Source:
    name, is_regressor = type(model).__name__, not hasattr(kind, "predict_proba")
    if not model.__sklearn_is_fitted__():
        raise ModelError(f"The {name} is not fitted.")
    if callable(model.objective) and not is_regressor:
        raise UnsupportedModelError(f"{name} with a custom objective is not supported.")
    learner = _learner(model.get_booster())
    objective, score = learner["objective"]["name"], model.predict if is_regressor else None
    if not is_regressor:
        if objective == "multi:softprob" and model.n_classes_ == 2:
            raise UnsupportedModelError(
                f"{name} with multi:softprob and two classes predicts a multi-label matrix. Pass its `get_booster()`."
            )
        if objective in (*_WITH_PROBABILITIES, "multi:softmax") and not overrides(model, kind, "predict_proba"):
            score = model.predict_proba
    calls = Calls(
        model.predict, score, partial(model.predict, output_margin=True), partial(_stamp, model.get_booster())
    )
    best = learner["attributes"].get("best_iteration")
    missing = np.nan if model.missing is None else float(model.missing)
    return read_learner(learner, Usage(name, calls, is_regressor, None if best is None else int(best) + 1, missing))


def _read_booster(booster: Any) -> Source:
    learner, output = _learner(booster), partial(_booster_output, booster)
    objective, is_regressor = learner["objective"]["name"], not gives_classes(learner)
    calls = Calls(output, output, partial(output, output_margin=True), partial(_stamp, booster))
    if not is_regressor:
        calls = replace(
            calls,
            predict=partial(_as_integers if objective == "multi:softmax" else likeliest, output),
            score=partial(probabilities, output) if objective in _WITH_PROBABILITIES else None,
        )
    return read_learner(learner, Usage("XGBoost Booster", calls, is_regressor, limit=FLOAT32_LIMIT))


def _learner(booster: Any) -> dict[str, Any]:
    try:
        content = bytes(booster.save_raw("ubj"))
    except require("xgboost").core.XGBoostError as error:
        raise ModelError(f"The XGBoost Booster is not fitted: {str(error).splitlines()[0]}") from error
    return ubjson.loads(content)["learner"]


def _stamp(booster: Any) -> int:
    return zlib.crc32(booster.save_raw("ubj"))


def _booster_output(booster: Any, rows: Any, output_margin: bool = False) -> np.ndarray:
    return booster.predict(require("xgboost").DMatrix(rows, enable_categorical=True), output_margin=output_margin)


def _as_integers(predict: Any, rows: Any) -> np.ndarray:
    return predict(rows).astype(int)

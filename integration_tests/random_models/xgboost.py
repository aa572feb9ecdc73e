"""Random small XGBoost models."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import xgboost
from scipy import sparse

from .case import Case, random_frame

_FOLDER = tempfile.TemporaryDirectory()


def _data(rng, text=0, **options):
    frame, y = random_frame(
        rng, text=text, missing=rng.random() < 0.6, dtype=rng.choice([np.float32, np.float64]), **options
    )
    if not text:
        return frame if rng.random() < 0.5 else frame.to_numpy(), y
    for name in frame.columns[-text:]:
        levels = rng.permutation(frame[name].dropna().unique().tolist()).tolist()
        frame[name] = frame[name].astype("category").cat.reorder_categories(levels)
        if rng.random() < 0.3:
            frame[name] = frame[name].cat.rename_categories(rng.permutation(20)[: len(levels)] - 5)
    return frame, y


def _parameters(rng, y):
    is_binary = y.max() == 1
    objectives = (
        ["binary:logistic", "binary:logitraw", "binary:hinge"] if is_binary else ["multi:softprob", "multi:softmax"]
    )
    return {
        "objective": str(rng.choice(objectives)),
        "max_depth": int(rng.integers(1, 4)),
        "learning_rate": rng.choice([0.1, 0.5, 1.0]),
        "min_child_weight": rng.choice([0, 1]),
        "gamma": rng.choice([0, 0, 1]),
        "max_cat_to_onehot": int(rng.choice([1, 10])),
        "base_score": rng.uniform(0.2, 0.8) if rng.random() < 0.3 else None,
        "random_state": int(rng.integers(1000)),
        "n_jobs": 1,
    }


def _fit(rng, X, y, kind=xgboost.XGBClassifier, **options):
    parameters = _parameters(rng, y) | {"n_estimators": int(rng.integers(1, 6))} | options
    model = kind(enable_categorical=options.get("tree_method") != "exact", **parameters)
    held_out = [(X, rng.permutation(y))] if "early_stopping_rounds" in options else None
    model.fit(X, y, eval_set=held_out, verbose=False)
    return Case(model, model.predict, X, y)


def classifier(rng):
    return _fit(rng, *_data(rng), tree_method=str(rng.choice(["hist", "approx", "exact"])))


def forest(rng):
    return _fit(rng, *_data(rng), xgboost.XGBRFClassifier)


def dart(rng):
    return _fit(rng, *_data(rng), booster="dart", rate_drop=0.5)


def early_stopping(rng):
    return _fit(rng, *_data(rng), n_estimators=8, early_stopping_rounds=2, num_parallel_tree=int(rng.integers(1, 3)))


def vector_leaves(rng):
    return _fit(rng, *_data(rng, n_classes=3), multi_strategy="multi_output_tree")


def categories(rng):
    return _fit(rng, *_data(rng, text=int(rng.integers(1, 3))))


def category_codes(rng):
    frame, y = _data(rng, text=1)
    codes = frame["t0"].cat.codes
    X = frame.assign(t0=codes.where(codes >= 0) * int(rng.integers(1, 3))).to_numpy(float)
    types = ["q"] * (X.shape[1] - 1) + ["c"]
    return _fit(rng, X, y, feature_types=types, missing=rng.choice([np.nan, np.nan, -1, 2]))


def missing_marker(rng):
    X, y = _data(rng)
    return _fit(rng, X, y, missing=float(rng.choice([0, 1, -999, np.nanmax(X)])))


def sparse_rows(rng):
    X, y = _data(rng)
    return _fit(rng, sparse.csr_matrix(np.nan_to_num(np.asarray(X))), y)


def _booster_labels(model, is_softmax, X):
    output = model.predict(xgboost.DMatrix(X, enable_categorical=True))
    return output.argmax(axis=1) if output.ndim == 2 else (output if is_softmax else output > 0.5).astype(int)


def _as_booster(case):
    model = case.model.get_booster()
    return Case(model, partial(_booster_labels, model, case.model.objective == "multi:softmax"), case.X, case.y)


def booster(rng):
    return _as_booster(rng.choice([early_stopping, categories, dart])(rng))


def file(rng):
    case = rng.choice([classifier, early_stopping, categories, dart, vector_leaves])(rng)
    case = _as_booster(case) if rng.random() < 0.5 else case
    path = Path(tempfile.mkdtemp(dir=_FOLDER.name), rng.choice(["model.json", "model.ubj"]))
    case.model.save_model(path)
    return Case(path, case.predict, case.X, case.y)


KINDS = {
    f"xgboost_{kind.__name__}": kind
    for kind in (
        classifier,
        forest,
        dart,
        early_stopping,
        vector_leaves,
        categories,
        category_codes,
        missing_marker,
        sparse_rows,
        booster,
        file,
    )
}

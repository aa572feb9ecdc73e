"""Random small LightGBM models."""

import tempfile
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
from scipy import sparse

from .case import Case, random_frame

_FOLDER = tempfile.TemporaryDirectory()
_LABELS = [[0, 1, 2], [-1, 5, 7], ["no", "yes", "é"], [0.0, 1.0, 2.0]]


def _data(rng, text=0):
    frame, y = random_frame(rng, text=text, missing=rng.random() < 0.6, dtype=rng.choice([np.float32, np.float64]))
    if not text:
        return frame.rename(columns={"n0": "n 0"}) if rng.random() < 0.5 else frame.to_numpy(), y
    for name in frame.columns[-text:]:
        levels = rng.permutation(frame[name].dropna().unique().tolist()).tolist()
        frame[name] = frame[name].astype("category").cat.reorder_categories(levels)
        if rng.random() < 0.3:
            frame[name] = frame[name].cat.rename_categories(rng.permutation(20)[: len(levels)] - 5)
    return frame[rng.permutation(frame.columns)], y


def _fit(rng, X, y, fitting=None, **options):
    objective = str(rng.choice(["binary", "cross_entropy"] if y.max() == 1 else ["multiclass", "multiclassova"]))
    parameters = {
        "objective": objective,
        "n_estimators": int(rng.integers(1, 6)),
        "num_leaves": int(rng.integers(2, 7)),
        "learning_rate": rng.choice([0.1, 0.5, 1.0]),
        "sigmoid": rng.choice([1, 1, 0.3, 4]),
        "boost_from_average": bool(rng.random() < 0.7),
        "zero_as_missing": bool(rng.random() < 0.25),
        "use_missing": bool(rng.random() < 0.85),
        "max_cat_to_onehot": int(rng.choice([1, 10])),
        "random_state": int(rng.integers(1000)),
    }
    small = {"min_child_samples": 2, "min_data_in_bin": 1, "min_data_per_group": 2, "cat_smooth": 1}
    model = lightgbm.LGBMClassifier(**small, **parameters | options, n_jobs=1, verbose=-1)
    labels = np.array(_LABELS[rng.integers(len(_LABELS))])[y]
    model.fit(X, labels, **fitting(labels) if fitting else {})
    return Case(model, model.predict, X, labels)


def classifier(rng):
    return _fit(rng, *_data(rng))


def forest(rng):
    return _fit(rng, *_data(rng), boosting_type="rf", subsample=0.7, subsample_freq=1)


def dart(rng):
    return _fit(rng, *_data(rng), boosting_type="dart", drop_rate=0.5, skip_drop=0)


def early_stopping(rng):
    X, y = _data(rng)

    def fitting(labels):
        return {
            "eval_set": [(X.copy(), rng.permutation(labels))],
            "callbacks": [lightgbm.early_stopping(2, verbose=False)],
        }

    return _fit(rng, X, y, fitting, n_estimators=8)


def categories(rng):
    return _fit(rng, *_data(rng, text=int(rng.integers(1, 3))))


def category_codes(rng):
    frame, y = _data(rng, text=1)
    X = frame.assign(t0=frame["t0"].cat.codes * int(rng.choice([1, 20]))).to_numpy(float)
    return _fit(rng, X, y, lambda _: {"categorical_feature": [frame.columns.get_loc("t0")]})


def sparse_rows(rng):
    X, y = _data(rng)
    return _fit(rng, sparse.csr_matrix(np.asarray(X)), y)


def _booster_labels(model, X):
    output = model.predict(X)
    return output.argmax(axis=1) if output.ndim == 2 else (output > 0.5).astype(int)


def booster(rng):
    case = rng.choice([classifier, forest, early_stopping, categories, category_codes])(rng)
    model = case.model.booster_
    return Case(model, partial(_booster_labels, model), case.X, case.model.classes_.searchsorted(case.y))


def file(rng):
    case = booster(rng)
    path = Path(tempfile.mkdtemp(dir=_FOLDER.name), "model.txt")
    case.model.save_model(path)
    return Case(path, case.predict, case.X, case.y)


KINDS = {
    f"lightgbm_{kind.__name__}": kind
    for kind in (classifier, forest, dart, early_stopping, categories, category_codes, sparse_rows, booster, file)
}

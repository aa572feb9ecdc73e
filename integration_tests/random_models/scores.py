"""Random regressors of every link, cut-offs on probabilities, and calibration. Cut-offs lie at and beside scores."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
import xgboost
from onnx import TensorProto, helper
from sklearn import ensemble, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier

from . import ensembles, onnx, sklearn
from .case import Case, need, random_frame
from .sklearn import pick

_FOLDER = tempfile.TemporaryDirectory()
_LOSSES = ["squarederror", "squaredlogerror", "pseudohubererror", "absoluteerror", "quantileerror", "logistic"]
XGBOOST_OBJECTIVES = [f"reg:{name}" for name in (*_LOSSES, "gamma", "tweedie")] + ["count:poisson", "survival:cox"]
LIGHTGBM_OBJECTIVES = [
    "regression",
    "regression_l1",
    "huber",
    "fair",
    "quantile",
    "mape",
    "poisson",
    "gamma",
    "tweedie",
]
LIGHTGBM_OBJECTIVES += ["cross_entropy", "cross_entropy_lambda"]


def banded(rng, model, score, X, y, classes=None):
    """The case of a model whose `score` is cut. `y` holds numbers like the scores, and `classes` a classifier's."""

    def quiet_score(rows):
        with warnings.catch_warnings(action="ignore"):
            return np.asarray(score(rows.copy()))

    real = rng.choice(quiet_score(X), pick(rng, 1, 1, 2, 3))
    wide = real.astype(float)
    near = [wide, *(np.nextafter(own, end) for own in (real, wide) for end in (-np.inf, np.inf))]
    near += [wide * (1 + 1e-5), wide.round(1), wide * 0.9, wide * 1.1]
    cutoffs = np.array([pick(rng, *near)[i] for i in range(len(real))], float)
    cutoffs = np.unique(cutoffs if classes is None else cutoffs.clip(0, 1))
    names = np.asarray(classes) if classes is not None and len(cutoffs) == 1 else np.arange(len(cutoffs) + 1)
    options = {"cutoffs": cutoffs.tolist()}
    if rng.random() < 0.3:
        options["class_names"] = names = np.array(["low", "mid", "high", "top"][: len(names)])

    def predict(rows):
        return names[np.digitize(quiet_score(rows), cutoffs)]

    return Case(model, predict, X, names[np.digitize(y, cutoffs)], options, quiet_score)


def _amounts(rng, ranks, fractions=False):
    """Positive targets, whole or not, from the ranks that `random_frame` gives as labels."""
    return (ranks + 1) / (ranks.max() + 2) if fractions else (ranks + 1) * pick(rng, 1, 1, 0.37, 1e4)


def _sklearn_regressor(rng):
    shared = {"max_depth": pick(rng, 2, 3), "random_state": 0}
    forest = pick(rng, ensemble.RandomForestRegressor, ensemble.ExtraTreesRegressor)
    criterion, loss = pick(rng, "squared_error", "poisson"), pick(rng, "squared_error", "huber", "quantile")
    return pick(
        rng,
        tree.DecisionTreeRegressor(criterion=criterion, **shared),
        forest(pick(rng, 2, 3, 5), criterion=criterion, n_jobs=pick(rng, 1, None), **shared),
        ensemble.GradientBoostingRegressor(loss=loss, n_estimators=3, init=pick(rng, None, "zero"), **shared),
        _histogram_regressor(rng),
        _histogram_regressor(rng),
    )


def _histogram_regressor(rng):
    loss = pick(rng, "squared_error", "absolute_error", "poisson", "gamma")
    return ensemble.HistGradientBoostingRegressor(loss, max_iter=3, max_depth=3, min_samples_leaf=3, learning_rate=0.6)


def _xgboost_regressor(rng, objective=None):
    objective = objective or pick(rng, *XGBOOST_OBJECTIVES)
    options = pick(rng, {}, {}, {"booster": "dart", "rate_drop": 0.5}, {"num_parallel_tree": 2})
    options |= {"quantile_alpha": 0.3} if "quantile" in objective else {}
    shared = {"max_depth": 3, "min_child_weight": 0, "learning_rate": 0.6, "n_jobs": 1, "enable_categorical": True}
    return xgboost.XGBRegressor(n_estimators=int(rng.integers(1, 5)), objective=objective, **shared, **options)


def _lightgbm_regressor(rng, objective=None):
    options = pick(rng, {}, {"reg_sqrt": True}, {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1})
    options |= {"min_child_samples": 3, "min_data_in_bin": 1, "min_data_per_group": 2, "n_jobs": 1, "verbose": -1}
    objective = objective or pick(rng, *LIGHTGBM_OBJECTIVES)
    return lightgbm.LGBMRegressor(n_estimators=3, num_leaves=5, learning_rate=0.6, objective=objective, **options)


def _fitted(rng, model, X, ranks):
    core = model[-1] if hasattr(model, "steps") else model
    y = _amounts(rng, ranks, any(word in str(getattr(core, "objective", "")) for word in ("logistic", "entropy")))
    return sklearn.fitted(model, X, y).model, X, y


def _regressor(make, rng, text=0):
    model = make(rng)
    missing = rng.random() < 0.5 and not isinstance(model, ensemble.GradientBoostingRegressor)
    X, ranks = random_frame(rng, text=text, missing=missing, n_classes=9, dtype=sklearn.any_dtype(rng))
    return _fitted(rng, model, X.astype({"t0": "category"}) if text else pick(rng, X, X.to_numpy()), ranks)


def sklearn_regressor(rng, make=_sklearn_regressor):
    model, X, y = _regressor(make, rng)
    return banded(rng, model, model.predict, X, y)


def _booster_regressor(make, rng):
    """As an estimator, a booster or a file."""
    model, X, y = _regressor(make, rng, text=pick(rng, 0, 0, 1))
    is_xgboost, score = make is _xgboost_regressor, model.predict
    if rng.random() < 0.4 and "entropy" not in model.objective:
        model = model.get_booster() if is_xgboost else model.booster_
        score = partial(_on_dmatrix, model) if is_xgboost else model.predict
    if rng.random() < 0.4 and hasattr(model, "save_model"):
        model.save_model(path := Path(tempfile.mkdtemp(dir=_FOLDER.name), "model.ubj" if is_xgboost else "model.txt"))
        model = path
    return banded(rng, model, score, X, y)


def _on_dmatrix(booster, rows):
    return booster.predict(xgboost.DMatrix(rows, enable_categorical=True))


def pipeline_regressor(rng):
    pipeline, X, ranks = sklearn.column_pipeline(sklearn.gradient_boosting, rng, n_classes=9)
    make = pick(rng, _sklearn_regressor, _xgboost_regressor, _lightgbm_regressor)
    pipeline.steps[-1] = "regressor", make(rng)
    if isinstance(pipeline[-1], ensemble.HistGradientBoostingRegressor):
        pipeline[0].set_params(sparse_threshold=0)
    model, X, y = _fitted(rng, pipeline, X, ranks)
    return banded(rng, model, model.predict, X, y)


def _classifier(rng, n_classes=2):
    own = sklearn.tree, sklearn.forest, sklearn.gradient_boosting, sklearn.histogram_boosting
    make = pick(rng, *own, sklearn.xgboost, sklearn.lightgbm)
    if rng.random() < 0.25:
        return sklearn.column_pipeline(make, rng, n_classes=n_classes)
    others = [partial(sklearn.lightgbm, sigmoid=1.7), partial(sklearn.gradient_boosting, loss="exponential")]
    make = pick(rng, *others, ensembles.bagging, ensembles.adaboost) if n_classes == 2 and rng.random() < 0.3 else make
    return make(rng), *random_frame(rng, n_classes=n_classes)


def _cut_probability(rng, model, X, y):
    return banded(rng, model, lambda rows: model.predict_proba(rows)[:, 1], X, y, model.classes_)


def probability(rng):
    model, X, y = _classifier(rng)
    wrapped = FixedThresholdClassifier(model, threshold=0.3, pos_label=pick(rng, 0, 1))
    return _cut_probability(rng, sklearn.fitted(pick(rng, model, model, wrapped), X, y).model, X, y)


def booster_probability(rng):
    X, y = random_frame(rng, n_classes=2, missing=True)
    if rng.random() < 0.5:
        booster = sklearn.xgboost(rng).fit(X, y).get_booster()
        return banded(rng, booster, partial(_on_dmatrix, booster), X, y, [0, 1])
    booster = sklearn.lightgbm(rng, objective=pick(rng, "binary", "cross_entropy")).fit(X, y).booster_
    booster.save_model(path := Path(tempfile.mkdtemp(dir=_FOLDER.name), "model.txt"))
    return banded(rng, pick(rng, booster, path), booster.predict, X, y, [0, 1])


def calibration(rng):
    """A frozen model may be calibrated on opposite labels, which makes a sigmoid fall."""
    method = pick(rng, "sigmoid", "isotonic", "temperature")
    n_classes = 3 if method == "temperature" and rng.random() < 0.3 else 2
    model, X, y = _classifier(rng, n_classes)
    if n_classes == 3 and "Tree" in type(model[-1] if hasattr(model, "steps") else model).__name__:
        model, (X, y) = sklearn.forest(rng), random_frame(rng, n_classes=3)
    if rng.random() < 0.5:
        model = CalibratedClassifierCV(model, method=method, ensemble=False, cv=2)
    else:
        model = CalibratedClassifierCV(FrozenEstimator(sklearn.fitted(model, X, y).model), method=method)
        y = 1 - y if method == "sigmoid" and rng.random() < 0.4 else y
    if n_classes == 2 and rng.random() < 0.2:
        model = FixedThresholdClassifier(model, threshold=pick(rng, 0.25, 0.5), pos_label=pick(rng, 0, 1))
    case = sklearn.fitted(model, X, y)
    return case if n_classes == 3 or rng.random() < 0.5 else _cut_probability(rng, model, X, y)


def _onnx_export(rng, model, X):
    if type(model).__module__.startswith("sklearn"):
        return onnx.export(model, X, **{"zipmap": False} if hasattr(model, "classes_") else {})
    types = [("X", need("onnxmltools.convert.common.data_types").FloatTensorType([None, X.shape[1]]))]
    if isinstance(model, xgboost.XGBModel):
        return need("onnxmltools").convert_xgboost(model, initial_types=types)
    return need("onnxmltools").convert_lightgbm(model, initial_types=types, zipmap=False)


def onnx_regressor(rng):
    X, ranks = random_frame(rng, n_classes=9, dtype=np.float32)
    model = pick(
        rng,
        tree.DecisionTreeRegressor(max_depth=3),
        ensemble.RandomForestRegressor(3, max_depth=3, random_state=0),
        ensemble.GradientBoostingRegressor(n_estimators=3, random_state=0),
        xgboost.XGBRegressor(n_estimators=3, max_depth=3, objective=pick(rng, "reg:squarederror", "reg:gamma")),
        _lightgbm_regressor(rng, pick(rng, "regression", "poisson")).set_params(boosting_type="gbdt"),
    )
    model, X, y = _fitted(rng, model, X.to_numpy(), ranks)
    exported = _onnx_export(rng, model, X)
    return banded(rng, exported, onnx.runtime_predict(exported), X, y)


def onnx_probability(rng):
    X, y = random_frame(rng, n_classes=2, dtype=np.float32)
    make = pick(rng, sklearn.tree, sklearn.forest, sklearn.gradient_boosting, sklearn.xgboost, sklearn.lightgbm)
    exported = _onnx_export(rng, make(rng).fit(X := X.to_numpy(), y), X)
    both = onnx.runtime_predict(exported, output=1)
    return banded(rng, exported, lambda rows: both(rows)[1::2], X, y, [0, 1])


def onnx_written_score(rng):
    """A regressor behind a random link, or as ML.NET writes a classifier: a label and a probability from a score."""
    dtype, is_classifier = pick(rng, np.float32, np.float32, np.float64), rng.random() < 0.5
    trees = [onnx.written_tree(rng, lambda: {0: rng.normal()}, 3) for _ in range(rng.integers(1, 5))]
    options = pick(rng, {}, {"base_values": [rng.normal()]}) | {"aggregate_function": pick(rng, "SUM", "AVERAGE")}
    nodes, name = [onnx.regressor_node(trees, **options)], "score"
    operators = ["Mul", "Add", "Sigmoid"] if is_classifier else rng.permutation(["Exp", "Mul", "Sub", "Div", "Neg"])[:3]
    for operator in map(str, operators):
        operands = [name] if operator in ("Exp", "Neg", "Sigmoid") else [name, "factor"]
        nodes.append(helper.make_node(operator, operands, [name := f"after_{operator}"]))
    if is_classifier:
        nodes.append(onnx.ml_node("Binarizer", ["score"], ["positive"], threshold=pick(rng, 0.0, 0.25)))
        nodes.append(helper.make_node("Cast", ["positive"], ["label"], to=TensorProto.BOOL))
    outputs, factor = ["label", "score"] * is_classifier + [name], pick(rng, 0.7, 3, 1.5 if is_classifier else -1.5)
    model = onnx.make_model(nodes, {"X": (dtype, 3)}, outputs=outputs, factor=np.float32(factor))
    X, score = onnx.written_rows(rng, dtype), onnx.runtime_predict(model, output=-1)
    if is_classifier and rng.random() < 0.5:
        return Case(model, predict := onnx.runtime_predict(model), X, predict(X))
    return banded(rng, model, score, X, score(X), [False, True] if is_classifier else None)


KINDS = {
    f"scores_{name}": make
    for name, make in {
        "sklearn_regressor": sklearn_regressor,
        "ensemble_regressor": partial(sklearn_regressor, make=ensembles.regressor),
        "xgboost_regressor": partial(_booster_regressor, _xgboost_regressor),
        "lightgbm_regressor": partial(_booster_regressor, _lightgbm_regressor),
        "pipeline_regressor": pipeline_regressor,
        "probability": probability,
        "booster_probability": booster_probability,
        "calibration": calibration,
        "onnx_regressor": onnx_regressor,
        "onnx_probability": onnx_probability,
        "onnx_written": onnx_written_score,
    }.items()
}

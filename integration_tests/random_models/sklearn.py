"""Random small scikit-learn models: bare, wrapped, and behind pipelines."""

import warnings
from functools import partial

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    RobustScaler,
    StandardScaler,
)
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from .case import Case, random_frame


def pick(rng, *options):
    return options[rng.integers(len(options))]


def tree(rng):
    kind = pick(rng, DecisionTreeClassifier, ExtraTreeClassifier)
    return kind(max_depth=pick(rng, 2, 4, None), class_weight=pick(rng, None, "balanced"), random_state=0)


def forest(rng):
    kind = pick(rng, RandomForestClassifier, ExtraTreesClassifier)
    weights = pick(rng, None, None, "balanced")
    return kind(pick(rng, 2, 4, 5), max_depth=pick(rng, 2, 3, None), class_weight=weights, random_state=0)


def gradient_boosting(rng, loss="log_loss"):
    return GradientBoostingClassifier(
        loss=loss,
        n_estimators=pick(rng, 1, 4),
        max_depth=2,
        learning_rate=pick(rng, 0.1, 1.0),
        init=pick(rng, None, "zero"),
        subsample=pick(rng, 1.0, 0.7),
        random_state=0,
    )


def histogram_boosting(rng, **options):
    rate = pick(rng, 0.3, 1.0)
    return HistGradientBoostingClassifier(max_iter=3, max_depth=3, min_samples_leaf=3, learning_rate=rate, **options)


def xgboost(rng, **options):
    from xgboost import XGBClassifier

    return XGBClassifier(n_estimators=3, max_depth=3, min_child_weight=0, learning_rate=0.8, n_jobs=1, **options)


def lightgbm(rng, **options):
    from lightgbm import LGBMClassifier

    small = {"min_child_samples": 3, "min_data_in_bin": 1, "min_data_per_group": 2, "cat_smooth": 0}
    return LGBMClassifier(n_estimators=3, num_leaves=5, learning_rate=0.8, n_jobs=1, verbose=-1, **small, **options)


def scaler(rng):
    return pick(
        rng,
        StandardScaler(copy=pick(rng, True, True, False)),
        StandardScaler(with_mean=False),
        MinMaxScaler((-1, 2), clip=pick(rng, True, False)),
        MaxAbsScaler(),
        RobustScaler(),
    )


def imputer(rng):
    strategy = pick(rng, "mean", "median", "most_frequent", "constant")
    return SimpleImputer(strategy=strategy, add_indicator=pick(rng, True, False))


def encoder(rng, sparse):
    rare = pick(rng, None, None, 3)
    if rng.random() < 0.3:
        return OrdinalEncoder(
            handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2, max_categories=rare
        )
    unknown = pick(rng, "error", "ignore", "infrequent_if_exist")
    drop = pick(rng, None, "first", "if_binary")
    return OneHotEncoder(handle_unknown=unknown, drop=drop, max_categories=rare, sparse_output=sparse)


def fitted(model, X, y):
    def predict(rows):
        with warnings.catch_warnings(action="ignore"):
            return model.predict(rows.copy())

    with warnings.catch_warnings(action="ignore"):
        model.fit(X.copy(), y)
    return Case(model, predict, X, y)


def relabel(rng, y):
    names = pick(rng, [0, 1, 2], [7, -1, 3], ["no", "yes", "maybe"], [1.0, 2.0, 4.0])
    return y.astype(bool) if y.max() == 1 and rng.random() < 0.2 else np.array(names)[y]


def any_dtype(rng):
    return pick(rng, np.float64, np.float64, np.float32)


def bare(make, rng, missing=True):
    X, y = random_frame(rng, missing=missing and rng.random() < 0.5, dtype=any_dtype(rng))
    return fitted(make(rng), pick(rng, X, X.to_numpy()), relabel(rng, y))


def histogram_categories(rng):
    X, y = random_frame(rng, text=2, missing=rng.random() < 0.5)
    X = X.astype({"t0": "category", "t1": "category"})
    chosen = pick(rng, "from_dtype", ["t0", "t1", "n1"])
    return fitted(histogram_boosting(rng, categorical_features=chosen), X, relabel(rng, y))


def numeric_pipeline(rng):
    missing = rng.random() < 0.5
    X, y = random_frame(rng, missing=missing, dtype=any_dtype(rng))
    steps = [scaler(rng), imputer(rng)][:: pick(rng, 1, -1)] if rng.random() < 0.6 else [scaler(rng)]
    selector = SelectKBest(k=2) if len(steps) == 2 else pick(rng, VarianceThreshold(), "passthrough")
    model = make_pipeline(*steps, selector, pick(rng, tree, forest, histogram_boosting)(rng))
    return fitted(model, pick(rng, X, X.to_numpy()), relabel(rng, y))


def marker_pipeline(rng):
    X, y = random_frame(rng)
    marker = SimpleImputer(missing_values=pick(rng, 0, 1), add_indicator=pick(rng, True, False))
    return fitted(make_pipeline(marker, scaler(rng), pick(rng, forest, histogram_boosting)(rng)), X, y)


def column_pipeline(make, rng, n_classes=None):
    """Dense, sparse or pandas output, from nested steps on text and numbers."""
    output = pick(rng, "dense", "pandas", "dense" if make is histogram_boosting else "sparse")
    missing = rng.random() < 0.6
    X, y = random_frame(rng, text=2, missing=missing, dtype=any_dtype(rng), n_classes=n_classes)
    filler = SimpleImputer(strategy=pick(rng, "constant", "most_frequent"))
    text = make_pipeline(pick(rng, filler, "passthrough"), encoder(rng, output == "sparse"))
    needs_numbers = missing and (make is gradient_boosting or (output == "sparse" and make in (tree, forest)))
    fill = imputer(rng) if needs_numbers or rng.random() < 0.5 else "passthrough"
    parts = [("text", text, ["t0", "t1"]), ("scaled", make_pipeline(fill, scaler(rng)), ["n0"])]
    remainder = pick(rng, "drop", imputer(rng) if needs_numbers else "passthrough")
    columns = ColumnTransformer(parts, remainder=remainder, sparse_threshold=float(output == "sparse"))
    if output == "pandas":
        columns.set_output(transform="pandas")
    return make_pipeline(columns, make(rng)), X, y


def behind_columns(make, rng):
    return fitted(*column_pipeline(make or pick(rng, tree, forest, gradient_boosting, histogram_boosting), rng))


def native_categories(rng):
    """Category columns that pass through to a model with categorical splits."""
    X, y = random_frame(rng, text=1, missing=rng.random() < 0.5)
    columns = ColumnTransformer([("scaled", scaler(rng), ["n0"])], remainder="passthrough")
    core = pick(rng, histogram_boosting, partial(xgboost, enable_categorical=True), lightgbm)(rng)
    return fitted(make_pipeline(columns.set_output(transform="pandas"), core), X.astype({"t0": "category"}), y)


def search(rng):
    model, X, y = column_pipeline(forest, rng)
    grid = GridSearchCV(model, {f"{model.steps[-1][0]}__max_depth": [1, 3]}, cv=[(np.arange(len(y)),) * 2])
    case = fitted(grid, X, y)
    return case if rng.random() < 0.5 else fitted(FrozenEstimator(grid), X, y)


def threshold(rng):
    exponential, steep = partial(gradient_boosting, loss="exponential"), partial(lightgbm, sigmoid=1.7)
    make = pick(rng, tree, forest, forest, gradient_boosting, exponential, histogram_boosting, xgboost, lightgbm, steep)
    if make is not exponential and rng.random() < 0.3:
        model, X, y = column_pipeline(make, rng, n_classes=2)
    else:
        model, (X, y) = make(rng), random_frame(rng, n_classes=2)
    method = pick(rng, "auto", "decision_function") if hasattr(model, "decision_function") else "auto"
    if rng.random() < 0.3:
        folds = [(np.arange(len(y)),) * 2]
        return fitted(TunedThresholdClassifierCV(model, response_method=method, thresholds=12, cv=folds), X, y)
    cut, positive = pick(rng, "auto", 0.25, 0.4, 0.6), pick(rng, None, 0, 1)
    return fitted(FixedThresholdClassifier(model, threshold=cut, pos_label=positive, response_method=method), X, y)


KINDS = {
    "tree": partial(bare, tree),
    "forest": partial(bare, forest),
    "gradient_boosting": partial(bare, gradient_boosting, missing=False),
    "histogram_boosting": partial(bare, histogram_boosting),
    "histogram_categories": histogram_categories,
    "numeric_pipeline": numeric_pipeline,
    "marker_pipeline": marker_pipeline,
    "column_pipeline": partial(behind_columns, None),
    "xgboost_pipeline": partial(behind_columns, xgboost),
    "lightgbm_pipeline": partial(behind_columns, lightgbm),
    "native_categories": native_categories,
    "search": search,
    "threshold": threshold,
}

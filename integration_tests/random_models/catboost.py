"""Random small CatBoost classifiers: on numbers, on levels and on their combinations, as objects and as files."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from anchorex_plugin.ir.registry import read_source

from .case import Case, need, random_frame
from .sklearn import any_dtype, pick, relabel, scaler

QUIET = {"logging_level": "Silent", "allow_writing_files": False, "thread_count": 1}


def settings(rng, levels=()):
    options = QUIET | {"depth": pick(rng, 2, 4, 5), "iterations": pick(rng, 2, 6, 12), "learning_rate": 0.7}
    options |= {"grow_policy": pick(rng, "SymmetricTree", "SymmetricTree", "Depthwise", "Lossguide")}
    options |= {"nan_mode": pick(rng, "Min", "Max"), "random_seed": int(rng.integers(100)), "border_count": 6}
    if levels:
        counters = pick(rng, ["Borders", "Counter"], ["Buckets"], ["BinarizedTargetMeanValue"], ["Borders:Prior=0.3"])
        options |= {"cat_features": levels, "one_hot_max_size": pick(rng, 0, 2, 2, 3), "model_size_reg": 0}
        options |= {"simple_ctr": counters, "combinations_ctr": counters, "max_ctr_complexity": pick(rng, 1, 4, 4, 4)}
    return options


def data(rng, n_text, **options):
    """The rows, their labels, and the positions of the columns of levels."""
    X, y = random_frame(rng, text=n_text, missing=rng.random() < 0.5, dtype=any_dtype(rng), **options)
    text = [name for name in X if name.startswith("t")]
    X[text] = X[text].fillna("none")
    return X, y, [X.columns.get_loc(name) for name in text]


def classifier(rng, X, y, levels):
    loss = pick(rng, "MultiClass", "MultiClassOneVsAll", *["Logloss"] * 6 * int(y.max() == 1))
    model = need("catboost").CatBoostClassifier(loss_function=loss, **settings(rng, levels)).fit(X, relabel(rng, y))
    if loss == "Logloss" and rng.random() < 0.3:
        model.set_probability_threshold(pick(rng, 0.3, 0.65))
    if loss == "Logloss" and rng.random() < 0.2:
        model.set_scale_and_bias(pick(rng, 0.3, -2.0), 0.1)
    return model


def labels(model, rows):
    return model.predict(rows, thread_count=1).ravel()


def bare(n_text, rng):
    X, y, levels = data(rng, n_text)
    X = X if levels else pick(rng, X, X.to_numpy())
    model = classifier(rng, X, y, levels)
    return Case(model, partial(labels, model), X, rng.permutation(labels(model, X)))


def file(rng):
    X, y, levels = data(rng, pick(rng, 0, 2))
    form = pick(rng, "cbm", "json")
    with TemporaryDirectory() as folder:
        path = Path(folder, f"model.{form}")
        classifier(rng, X, y, levels).save_model(path, form)
        source, loaded = read_source(path), need("catboost").CatBoostClassifier().load_model(path, form)
    return Case(source, partial(labels, loaded), X, labels(loaded, X))


def pipeline(rng):
    X, y = random_frame(rng, text=2, missing=rng.random() < 0.5)
    parts = [("text", SimpleImputer(strategy="constant"), ["t0", "t1"]), ("scaled", scaler(rng), ["n0", "n1"])]
    columns = ColumnTransformer(parts).set_output(transform=pick(rng, "default", "pandas"))
    model = make_pipeline(columns, need("catboost").CatBoostClassifier(**settings(rng, [0, 1]))).fit(X.copy(), y)
    return Case(model, lambda rows: model.predict(rows.copy()).ravel(), X, y)


KINDS = {
    "catboost_numbers": partial(bare, 0),
    "catboost_levels": partial(bare, 3),
    "catboost_file": file,
    "catboost_pipeline": pipeline,
}

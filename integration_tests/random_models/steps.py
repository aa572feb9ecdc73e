"""Random small pipelines with steps that bin, bend, encode or resample."""

from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.impute import KNNImputer, MissingIndicator, SimpleImputer
from sklearn.impute._iterative import IterativeImputer  # the public name is experimental before 1.10
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import (
    Binarizer,
    FunctionTransformer,
    KBinsDiscretizer,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    PowerTransformer,
    QuantileTransformer,
    StandardScaler,
    TargetEncoder,
)

from anchorex_plugin.ir.registry import read_source

from .case import need, random_frame
from .sklearn import any_dtype, fitted, forest, histogram_boosting, lightgbm, pick, tree, xgboost

_LEVEL_ENCODERS = (
    "Ordinal OneHot Binary BaseN Gray RankHot Count Target CatBoost LeaveOneOut WOE MEstimate JamesStein GLMM Quantile "
    "Helmert Sum Polynomial BackwardDifference"
)


def core(rng, sparse=False):
    return pick(rng, tree, forest, xgboost, lightgbm, *[histogram_boosting] * (not sparse))(rng)


def maybe(rng, step):
    return pick(rng, step, "passthrough")


def only(case, rows):
    assert rows.sum() >= 5, "too few rows are left"
    return replace(case, X=case.X[rows].reset_index(drop=True), y=case.y[rows])


def numbers(rng, **options):
    """Half of the time with so many distinct values that histograms put thresholds on them."""
    X, y = random_frame(rng, **options)
    if rng.random() < 0.5:
        X["n0"] = (X["n0"] + rng.normal(size=len(X)).round(pick(rng, 1, 15))).astype(X["n0"].dtype)
    return X, y


def curve(rng):
    """A step that takes any number."""
    quantiles = QuantileTransformer(n_quantiles=pick(rng, 5, 40), output_distribution=pick(rng, "uniform", "normal"))
    function = FunctionTransformer(pick(rng, np.cbrt, np.arcsinh, np.arctan, np.tanh, np.rint))
    return pick(rng, quantiles, PowerTransformer(standardize=pick(rng, True, False)), function)


def curves(rng):
    X, y = numbers(rng, missing=rng.random() < 0.4, dtype=any_dtype(rng))
    marker = [SimpleImputer(missing_values=1)] * bool(rng.random() < 0.2 and X.notna().all(axis=None))
    steps = [
        *marker,
        maybe(rng, StandardScaler()),
        curve(rng),
        pick(rng, "passthrough", MinMaxScaler(), FunctionTransformer(np.arcsinh), PowerTransformer()),
    ]
    X = X.astype(float) if marker else X
    return fitted(make_pipeline(*steps, core(rng)), pick(rng, X, X.to_numpy()), y)


def logarithms(rng):
    X, y = numbers(rng, missing=rng.random() < 0.4, dtype=any_dtype(rng))
    function = FunctionTransformer(pick(rng, np.log, np.log1p, np.log2, np.log10, np.sqrt))
    step = pick(rng, function, function, PowerTransformer("box-cox"))
    before = pick(rng, "passthrough", SimpleImputer(), MinMaxScaler((1, 5)))
    after = pick(rng, "passthrough", SimpleImputer(add_indicator=True), StandardScaler(), FunctionTransformer(np.expm1))
    after = "passthrough" if step is not function and isinstance(after, FunctionTransformer) else after
    return fitted(make_pipeline(before, step, after, core(rng)), X.abs() + X.dtypes.iloc[0].type(0.5), y)


def binner(rng, encode):
    strategy = pick(rng, "uniform", "quantile", "kmeans")
    return KBinsDiscretizer(pick(rng, 2, 4, 6), encode=encode, strategy=strategy, dtype=pick(rng, None, np.float32))


def bins(rng):
    missing, sparse = rng.random() < 0.4, rng.random() < 0.3
    X, y = numbers(rng, missing=missing, dtype=any_dtype(rng))
    before = [SimpleImputer()] * missing + [pick(rng, "passthrough", "passthrough", StandardScaler(), curve(rng))]
    if rng.random() < 0.4:
        steps = [binner(rng, "onehot" if sparse else "onehot-dense")]
    else:
        one_hot = OneHotEncoder(sparse_output=sparse, handle_unknown="ignore")
        first = pick(rng, binner(rng, "ordinal"), binner(rng, "ordinal"), Binarizer(threshold=pick(rng, 0.0, 0.3, 1.0)))
        steps = [first, pick(rng, "passthrough", one_hot, TargetEncoder())]
    return fitted(make_pipeline(*before, *steps, core(rng, sparse)), pick(rng, X, X.to_numpy()), y)


def unions(rng):
    X, y = numbers(rng, text=1, missing=rng.random() < 0.5)
    binned = make_pipeline(SimpleImputer(), binner(rng, "onehot-dense"))
    parts = pick(rng, [StandardScaler(), binned], [curve(rng), MissingIndicator(features="all")])
    columns = ColumnTransformer([("text", TargetEncoder(), ["t0"]), ("both", make_union(*parts), ["n1", "n0"])])
    return fitted(make_pipeline(columns, core(rng)), X, y)


def neighbours(rng):
    """Fitted with missing values, and explained without."""
    X, y = random_frame(rng, text=1, missing=True, dtype=any_dtype(rng))
    imputer = pick(rng, KNNImputer, partial(IterativeImputer, max_iter=2))(add_indicator=pick(rng, True, False))
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=pick(rng, -1, np.nan))
    columns = ColumnTransformer([("text", encoder, ["t0"])], remainder=maybe(rng, StandardScaler()))
    return only(fitted(make_pipeline(columns, imputer, core(rng)), X, y), X.notna().all(axis=1).to_numpy())


def category_encoders(rng):
    library = need("category_encoders")
    X, y = random_frame(rng, text=2, missing=rng.random() < 0.5, n_classes=2)
    encoder = getattr(library, pick(rng, *_LEVEL_ENCODERS.split()) + "Encoder")(
        cols=pick(rng, None, ["t1", "n1", "t0"]),
        handle_unknown=pick(rng, "value", "value", "return_nan", "error"),
        handle_missing=pick(rng, "value", "return_nan"),
        drop_invariant=pick(rng, True, False),
    )
    return fitted(make_pipeline(encoder, maybe(rng, StandardScaler()), core(rng)), X, y)


def feature_engine(rng):
    need("feature_engine")
    from feature_engine import discretisation, encoding, imputation, outliers, selection, transformation

    X, y = numbers(rng, text=2, missing=(missing := rng.random() < 0.5), n_classes=2)
    fill = pick(rng, imputation.MeanMedianImputer, imputation.ArbitraryNumberImputer, imputation.EndTailImputer)
    steps = [imputation.AddMissingIndicator(missing_only=False, variables=["n0", "t0"])] * (rng.random() < 0.3)
    steps += [fill(), imputation.CategoricalImputer()] * missing
    on_numbers = {"variables": ["n1", "n0"]}
    shape = pick(rng, {}, {"return_object": True}, {"return_boundaries": True})
    output = pick(rng, "prediction", "bin_number")
    choices = [
        outliers.Winsorizer(tail=pick(rng, "both", "left"), fold=1, add_indicators=rng.random() < 0.5, **on_numbers),
        outliers.ArbitraryOutlierCapper(max_capping_dict={"n0": 0.7}, min_capping_dict={"n1": 0}),
        discretisation.EqualFrequencyDiscretiser(q=4, **shape, **on_numbers),
        discretisation.EqualWidthDiscretiser(bins=4, **shape, **on_numbers),
        discretisation.GeometricWidthDiscretiser(bins=4, **shape, **on_numbers),
        discretisation.ArbitraryDiscretiser({"n0": [-1e5, -1, 0, 0.5, 1e5]}, **shape),
        discretisation.DecisionTreeDiscretiser(
            bin_output=output, precision=3, regression=False, scoring="accuracy", **on_numbers
        ),
        make_pipeline(
            outliers.ArbitraryOutlierCapper(min_capping_dict={"n0": 0.1}), transformation.LogTransformer("n0")
        ),
        selection.DropFeatures(["n1"]),
    ]
    encoders = [
        encoding.OrdinalEncoder(unseen=pick(rng, "ignore", "encode")),
        encoding.MeanEncoder(unseen=pick(rng, "ignore", "encode")),
        encoding.CountFrequencyEncoder(),
        encoding.WoEEncoder(fill_value=0.1),
        encoding.OneHotEncoder(drop_last=rng.random() < 0.5),
        encoding.DecisionTreeEncoder(regression=False, scoring="accuracy", cv=2),
    ]
    rare = encoding.RareLabelEncoder(tol=0.18, n_categories=2, variables=["t0", "t1"])
    case = fitted(make_pipeline(*steps, pick(rng, *choices), maybe(rng, rare), pick(rng, *encoders), core(rng)), X, y)
    # A theory cannot name a level that the steps have forgotten. Such levels come back as unseen ones.
    inputs = zip(X, read_source(case.model).inputs, strict=True)
    known = [X[name].isin(raw.levels) | X[name].isna() for name, raw in inputs if raw.kind == "category"]
    return only(case, np.all(known, axis=0))


def resampled(rng):
    need("imblearn")
    from imblearn import over_sampling, pipeline, under_sampling

    X, y = numbers(rng)
    sampler = pick(rng, over_sampling.SMOTE, over_sampling.RandomOverSampler, under_sampling.RandomUnderSampler)
    steps = [sampler(random_state=0), pick(rng, "passthrough", StandardScaler(), curve(rng))][:: pick(rng, 1, -1)]
    return fitted(pipeline.make_pipeline(*steps, core(rng)), X, y)


_MAKERS = curves, logarithms, bins, unions, neighbours, category_encoders, feature_engine, resampled
KINDS = {f"steps_{make.__name__}": make for make in _MAKERS}

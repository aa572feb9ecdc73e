"""What the scikit-learn adapter cannot prove, it refuses by name."""

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    GradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, Normalizer, OneHotEncoder, QuantileTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier as Tree
from xgboost import XGBClassifier

from anchorex_plugin import AnchoredExplainer, read_model
from anchorex_plugin.ir.errors import ModelError, UnsupportedModelError

X = np.random.default_rng(0).integers(4, size=(40, 2)) + 0.5
y = (X[:, 0] > 2).astype(int)


class Contrary(Tree):
    def predict(self, X):
        return 1 - super().predict(X)


class Squaring(StandardScaler):
    def transform(self, X):
        return super().transform(X) ** 2


class Shifted(QuantileTransformer):
    def _transform_col(self, *arguments, **options):
        return np.abs(super()._transform_col(*arguments, **options) - 0.5)


class Overconfident(XGBClassifier):
    def predict_proba(self, X):
        return super().predict_proba(X).round()


def in_front(*steps):
    return make_pipeline(*steps, Tree())


def narrow_codes_and_numbers():
    return make_column_transformer((OneHotEncoder(dtype=np.float32), [0]), remainder="passthrough", sparse_threshold=0)


REFUSED = {
    "CalibratedClassifierCV": CalibratedClassifierCV(Tree()),
    "LogisticRegression": make_pipeline(StandardScaler(), LogisticRegression()),
    "not a classifier": make_pipeline(StandardScaler()),
    "Contrary .* overrides": Contrary(),
    "Squaring .* overrides": in_front(Squaring()),
    "Shifted .* overrides QuantileTransformer._transform_col": in_front(Shifted(n_quantiles=5)),
    "QuantileTransformer .* after a logarithm": in_front(
        FunctionTransformer(np.log), QuantileTransformer(n_quantiles=5)
    ),
    "QuantileTransformer .* sparse": in_front(OneHotEncoder(), QuantileTransformer(n_quantiles=5)),
    "copy=False": in_front(make_union(StandardScaler(copy=False), "passthrough")),
    "KNNImputer.missing_values=0": in_front(KNNImputer(missing_values=0)),
    "step Normalizer .* mixes columns.* from that step on.*ReasonExplainer": in_front(Normalizer()),
    "step PCA": in_front(make_column_transformer((make_pipeline(StandardScaler(), PCA()), [0, 1]))),
    "FunctionTransformer.*sin": in_front(FunctionTransformer(np.sin)),
    "transformer_weights": in_front(
        make_column_transformer(("passthrough", [0])).set_params(transformer_weights={"passthrough": 2})
    ),
    "OneHotEncoder .* after a scaler": in_front(StandardScaler(), OneHotEncoder()),
    "SimpleImputer.* after a scaler": in_front(StandardScaler(), SimpleImputer(missing_values=0)),
    "fractional": in_front(SimpleImputer(missing_values=0, strategy="most_frequent")),
    "encoder's float32": in_front(narrow_codes_and_numbers(), StandardScaler()),
    "init=LogisticRegression": GradientBoostingClassifier(n_estimators=2, init=LogisticRegression()),
    "XGBClassifier gives no probability": FixedThresholdClassifier(
        XGBClassifier(n_estimators=2, objective="binary:hinge")
    ),
    "Overconfident gives no probability": FixedThresholdClassifier(Overconfident(n_estimators=2)),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_the_error_names_what_is_unsupported(reason):
    with pytest.raises(UnsupportedModelError, match=reason):
        read_model(REFUSED[reason].fit(X.copy(), y))


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(),
        in_front(StandardScaler()),
        make_pipeline(StandardScaler(), Tree().fit(X, y)),
        GridSearchCV(Tree(), {}),
        FixedThresholdClassifier(Tree()),
        TunedThresholdClassifierCV(Tree()),
    ],
)
def test_an_unfitted_part_is_an_error(model):
    with pytest.raises(ModelError, match="not fitted"):
        read_model(model)


def test_a_search_without_refit_holds_no_model():
    with pytest.raises(ModelError, match="refit=False"):
        read_model(GridSearchCV(Tree(), {"max_depth": [1]}, refit=False).fit(X, y))


@pytest.mark.parametrize("model", [Tree(), RandomForestClassifier(2)])
def test_several_outputs_are_refused(model):
    with pytest.raises(UnsupportedModelError, match="2 outputs"):
        read_model(model.fit(X, np.column_stack([y, y])))


def test_a_missing_marker_is_refused_for_float32_rows():
    explainer = AnchoredExplainer(in_front(SimpleImputer(missing_values=0.5)).fit(X, y))
    with pytest.raises(UnsupportedModelError, match="float64"):
        explainer.predict(X.astype(np.float32))


def test_a_subclass_that_predicts_with_its_parents_code_is_read():
    class Renamed(Tree):
        pass

    assert read_model(Renamed().fit(X, y)).classes == (0, 1)

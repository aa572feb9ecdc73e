"""Models of earlier releases and other exporters are read, and what a later release may add is refused."""

import json
import pickle
import re

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from onnx import TensorProto, helper
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.tree import DecisionTreeClassifier

from anchorex_plugin import AnchoredExplainer, ModelError, UnsupportedModelError, read_model
from anchorex_plugin.ir.registry import read_source

from .random_models.onnx import classifier_node, make_model, ml_node, regressor_node, runtime_predict
from .test_onnx import NO, YES, agreed_labels, bare, column, stump

X = np.random.default_rng(0).integers(-1, 5, (200, 2)).astype(float)
Y = (X[:, 0] > 2) | (X[:, 0] == -1)


def xgboost_file(tmp_path, edit, **options):
    model = xgboost.XGBClassifier(n_estimators=3, **options).fit(X, Y)
    model.save_model(path := tmp_path / "model.json")
    document = json.loads(path.read_text())
    edit(document["learner"])
    path.write_text(json.dumps(document))
    return path, model


def lightgbm_text():
    return lightgbm.LGBMClassifier(n_estimators=3, n_jobs=1, verbose=-1).fit(X, Y).booster_.model_to_string()


def test_a_stored_missing_marker_is_honoured(tmp_path):
    stored = json.dumps({"_estimator_type": "classifier", "missing": -1})  # as XGBoost 1.7 writes it
    path, model = xgboost_file(tmp_path, lambda learner: learner["attributes"].update(scikit_learn=stored), missing=-1)
    explainer = AnchoredExplainer(path, X)
    np.testing.assert_array_equal(explainer.predict(X), model.predict(X))
    assert "only NaN" not in str(explainer(X[:1])[0])
    assert (model.predict(X) != model.set_params(missing=np.nan).predict(X)).any()


def test_a_file_without_its_marker_says_what_is_assumed(tmp_path):
    assert "only NaN counts as missing" in str(AnchoredExplainer(xgboost_file(tmp_path, id)[0], X)(X[:1])[0])


def test_dart_weights_are_read_wherever_they_are():
    model = xgboost.XGBClassifier(n_estimators=9, booster="dart", rate_drop=0.5).fit(X, Y)
    assert not read_model(model).source.decision.repeatable


@pytest.mark.parametrize("path", [(), ("learner_model_param",), ("gradient_booster", "model", "trees", 1)])
def test_an_unknown_xgboost_key_is_refused(tmp_path, path):
    def edit(part):
        for key in path:
            part = part[key]
        part["novelty"] = "2"

    with pytest.raises(UnsupportedModelError, match="'novelty'"):
        read_model(xgboost_file(tmp_path, edit)[0])


def test_an_unknown_key_beside_the_xgboost_learner_is_refused(tmp_path):
    path, _ = xgboost_file(tmp_path, id)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"novelty": 2}))
    with pytest.raises(UnsupportedModelError, match="'novelty'"):
        read_model(path)


@pytest.mark.parametrize("before", ["num_class=", "leaf_value="])
def test_an_unknown_lightgbm_key_is_refused(tmp_path, before):
    (path := tmp_path / "model.txt").write_text(lightgbm_text().replace(before, f"novelty=2\n{before}", 1))
    with pytest.raises(UnsupportedModelError, match="'novelty'"):
        read_model(path)


def test_an_unknown_onnx_attribute_is_refused():
    with pytest.raises(UnsupportedModelError, match="'novelty'"):
        read_model(bare([stump()], novelty=2))


def test_an_unknown_sklearn_node_field_is_refused():
    model = HistGradientBoostingClassifier(max_iter=1).fit(X, Y)
    nodes = model._predictors[0][0].nodes
    model._predictors[0][0].nodes = wider = np.ones(len(nodes), [*nodes.dtype.descr, ("novelty", "u1")])
    wider[list(nodes.dtype.names)] = nodes
    with pytest.raises(UnsupportedModelError, match="'novelty'"):
        read_model(model)


def test_an_unknown_sklearn_setting_is_refused_unless_it_has_its_default():
    class LaterTree(DecisionTreeClassifier):
        __module__ = "sklearn.tree"

        def __init__(self, novelty=None):
            super().__init__()
            self.novelty = novelty

    assert read_model(LaterTree().fit(X, Y)).classes == (False, True)
    with pytest.raises(UnsupportedModelError, match="'novelty'"):
        read_model(LaterTree(novelty=2).fit(X, Y))


def test_a_stamp_changes_with_a_booster_and_not_with_pickling():
    first = xgboost.train({"objective": "binary:logistic"}, rows := xgboost.DMatrix(X, Y), 2)
    second = lightgbm.train(
        {"objective": "binary", "verbose": -1}, lightgbm.Dataset(X, Y), 2, keep_training_booster=True
    )
    for booster, change in (first, lambda: first.update(rows, 2)), (second, lambda: second.set_leaf_output(0, 1, 0.1)):
        source = read_source(booster)
        before = source.stamp()
        assert pickle.loads(pickle.dumps(source)).stamp() == before
        change()
        assert source.stamp() != before


def test_early_lightgbm_text_has_no_parameters(tmp_path):
    text = re.sub(r"(?s)parameters:\n.*end of parameters\n", "", whole := lightgbm_text())
    text = text.replace("end of trees\n", "").replace("version=v4", "version=v2")
    (path := tmp_path / "model.txt").write_text(text)
    np.testing.assert_array_equal(
        AnchoredExplainer(path).predict(X), lightgbm.Booster(model_str=whole).predict(X) > 0.5
    )
    path.write_text(text[: text.index("Tree=2")])
    with pytest.raises(ModelError, match="cut short"):
        read_model(path)


def test_xgboost_on_columns_of_two_levels():
    frame = pd.DataFrame(X, columns=pd.MultiIndex.from_tuples([("age", "max"), ("pay", "sum")]))
    model = xgboost.XGBClassifier(n_estimators=3).fit(frame, Y)
    np.testing.assert_array_equal(AnchoredExplainer(model, frame).predict(frame), model.predict(frame))


def test_an_onnx_input_of_undeclared_width_takes_that_of_the_references():
    model = make_model([classifier_node([stump()], [0, 1])], {"X": ("f", None)})
    assert agreed_labels(model, np.array([[-1, 5, 5], [1, 5, 5]], "f")) == [1, 0]


def test_an_onnx_cast_that_changes_nothing():
    nodes = [
        helper.make_node("Cast", ["X"], ["same"], to=TensorProto.INT64),
        classifier_node([stump()], [0, 1], "same"),
    ]
    assert agreed_labels(make_model(nodes, {"X": (np.int64, 1)}), column(0, 1)) == [1, 0]


def test_an_onnx_label_from_a_regressors_score():
    nodes = [
        ml_node("FeatureVectorizer", ["a", "b"], ["all"], inputdimensions=[1, 1]),
        regressor_node([("BRANCH_LEQ", 1, 0.5, 0, NO, YES)], "all"),
        ml_node("Binarizer", ["score"], ["positive"], threshold=0.0),
        helper.make_node("Cast", ["positive"], ["label"], to=TensorProto.BOOL),
    ]
    model = make_model(nodes, {"a": ("f", 1), "b": ("f", 1)}, outputs=["label", "score"])
    rows = pd.DataFrame({"a": [0.5, 0.5], "b": [0, 1]})
    assert [rule.prediction for rule in AnchoredExplainer(model, rows)(rows)] == [False, True]
    assert runtime_predict(model)(rows).tolist() == [False, True]

"""Frames whose column names a library respelled or never kept."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline

from anchorex_plugin import AnchoredExplainer, InputError, Theory, TheoryError, feature

from .cli_files import small_forest
from .random_models.case import need

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.uniform(0, 9, (80, 3)), columns=["net pay", "hours-per-week", "2nd job"])
y = (X["net pay"] + X["hours-per-week"] > 9) * 1


def booster(rows):
    return LGBMClassifier(n_estimators=5, min_child_samples=3, verbose=-1).fit(rows, y)


def exported(rows):
    keep = make_column_transformer(("passthrough", list(range(rows.shape[1]))))
    pipeline = make_pipeline(keep, small_forest()).fit(rows, y)
    return pipeline, need("skl2onnx").to_onnx(pipeline, rows[:1])


def test_skl2onnx_renames_inputs():
    rows = X.astype("f4")
    pipeline, model = exported(rows)
    assert [given.name for given in model.graph.input] == ["net_pay", "hours_per_week", "_2nd_job"]
    explainer = AnchoredExplainer(model, rows, y)
    assert explainer.predict(rows.iloc[:, ::-1]).tolist() == pipeline.predict(rows).tolist()
    assert explainer(rows[:1])[0].covers(rows)[0]


def test_inputs_that_skl2onnx_had_to_number_are_not_mixed_up():
    rows = X.astype("f4").set_axis(["a b", "a_b", "c"], axis=1)
    with pytest.raises(InputError, match="lack columns"):
        AnchoredExplainer(exported(rows)[1], rows, y)


@pytest.mark.parametrize(
    "model", [booster(X), booster(X).booster_, booster(X.to_numpy()), small_forest().fit(X.to_numpy(), y)]
)
def test_a_theory_names_the_columns_of_a_frame_without_references(model):
    theory = Theory(ranges={"net pay": (0, 9)}, clauses=~(feature("2nd job") < 0))
    explainer = AnchoredExplainer(model, theory=theory)
    rule = explainer(X[:1])[0]
    assert rule.covers(X)[0]
    assert explainer.check(rule).holds
    with pytest.raises(TheoryError, match="2nd job"):
        explainer(X[:1].assign(**{"2nd job": -1.0}))


def test_a_theory_lends_its_spelling_to_arrays_and_written_rules():
    model = booster(X)
    explainer = AnchoredExplainer(model, theory=Theory(ranges={"net pay": (0, 9)}))
    assert explainer.predict(X.to_numpy()).tolist() == model.predict(X).tolist()
    assert "net pay" in explainer.check({"net pay": (0, 9)}).counterexample
    with pytest.raises(TheoryError, match="gross pay"):
        AnchoredExplainer(model, theory=Theory(integers=["gross pay"]))


def test_a_one_hot_prefix_that_lightgbm_respells():
    rows = pd.get_dummies(X.assign(**{"home town": np.where(y, "New York", "Oslo")}))
    rule = AnchoredExplainer(booster(rows), theory=Theory(one_hot=["home town"]))(rows[:1])[0]
    assert rule.domain["home town"].levels == ("New York", "Oslo")

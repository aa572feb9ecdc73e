"""ONNX models against onnxruntime's labels."""

import pickle

import numpy as np
import onnx
import pandas as pd
import pytest
from onnx import helper
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from anchorex_plugin import AnchoredExplainer, read_model
from anchorex_plugin.ir.errors import AnchorexError
from anchorex_plugin.ir.registry import read_source

from .random_models.onnx import (
    KINDS,
    MODES,
    classifier_node,
    ensemble_node,
    export,
    make_model,
    ml_node,
    runtime_predict,
)

YES, NO = {0: 1}, {0: 0}


def stump(true=YES, false=NO, mode="BRANCH_LEQ", value=0, missing_true=0):
    return mode, 0, value, missing_true, true, false


def bare(trees, labels=(0, 1), dtype=np.float32, **changes):
    return make_model([classifier_node(trees, list(labels), **changes)], {"X": (dtype, 1)})


def agreed_labels(model, X):
    """The explainer's labels, which must be onnxruntime's."""
    labels = AnchoredExplainer(model, X).predict(X).tolist()
    assert labels == runtime_predict(model)(X).tolist()
    return labels


def column(*values):
    return np.array(values)[:, None]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(6))
def test_random_models_agree_at_the_edges_of_every_cell(kind, seed):
    rng = np.random.default_rng(seed)
    case = KINDS[kind](rng)
    ir = pickle.loads(pickle.dumps(read_model(case.model)))
    grid = ir.grid
    edges = [np.concatenate([grid.lows[f], grid.highs[f], grid.values(f)]) for f in range(len(grid.n_cells))]
    points = np.column_stack([rng.choice(values, 500) for values in edges])
    classes, clear = ir.classify(grid.locate(points))
    rows = ir.theory.decode(points).to_pandas()
    assert clear.any()
    assert (np.array(ir.classes)[classes] == case.predict(rows))[clear].all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("missing_true", [0, 1])
@pytest.mark.parametrize("mode", MODES)
def test_every_mode_beside_its_threshold(mode, missing_true, dtype):
    near = np.float32(0.1) + np.arange(-4, 5) * float(np.spacing(np.float32(0.1))) / 4
    X = column(*near, *np.nextafter(near, 1), *np.nextafter(near, 0), 0.1, np.nan, np.inf, -np.inf, 1e300)
    tree = stump(mode=mode, value=0.1, missing_true=missing_true)
    assert set(agreed_labels(bare([tree], dtype=dtype, double=dtype is np.float64), X)) == {0, 1}


def test_an_integer_input_never_equals_a_fraction():
    model = bare([stump(mode="BRANCH_EQ", value=[0.5, 2])], dtype=np.int64)
    assert agreed_labels(model, column(0, 0.5, 2, 2.5)) == [0, 0, 1, 1]


def test_integers_are_compared_as_float32():
    assert agreed_labels(bare([stump(value=2**24)], dtype=np.int64), column(2**24 + 1, 2**24 + 2)) == [1, 0]


@pytest.mark.parametrize(
    ("true", "false", "changes", "expected"),
    [
        ({0: 0.6}, {0: 0.4}, {"post_transform": "LOGISTIC"}, [1, 0]),
        ({0: 0.7}, {0: 0.6}, {"base_values": [-0.15]}, [1, 0]),
        ({0: 0.1}, {0: -0.1}, {}, [1, 0]),
        ({0: 0.5}, {0: 0.75}, {}, [0, 1]),
        ({0: 0.9, 1: 0.1}, {0: -1, 1: 0}, {}, [1, 0]),
    ],
)
def test_binary_labels_follow_the_raw_score(true, false, changes, expected):
    for trees in [stump(true, false)], [stump(true, false), NO, NO]:
        assert agreed_labels(bare(trees, **changes), column(-1.0, 1.0)) == expected


def test_no_rule_covers_a_tie_that_the_order_of_adding_decides():
    model = bare([stump({0: 0.01}, {0: 0.01})] * 50 + [stump({0: 0.01}, NO)] * 50)
    won, tied = AnchoredExplainer(model)(column(-1.0, 1.0))
    assert won.exists
    assert not tied.exists


def test_equal_votes_of_a_forest_stay_equal():
    X = np.random.default_rng(0).normal(size=(60, 2)).astype(np.float32)
    ir = read_model(export(RandomForestClassifier(7, random_state=0).fit(X, np.arange(60) % 3), X))
    assert len(np.unique(ir.scoring.scores)) == 2
    assert not ir.scoring.charge.any()


@pytest.mark.parametrize("members", [[1, 2], [0, 2], [2, 40], [0, 70]])
def test_a_chain_or_a_set_is_one_split_on_a_category(members):
    X = column(0, 1, 2, 3, 40, 70, -1, 1e30, np.nan)
    chain = bare([stump(mode="BRANCH_EQ", value=members)])
    nodes = [ensemble_node([stump({1: 1}, {0: 1}, value=members)], 2)]
    member = make_model(
        [*nodes, helper.make_node("ArgMax", ["scores"], ["label"], axis=1)], {"X": ("f", 1)}, ml_opset=5
    )
    for model in chain, member:
        source = read_source(model)
        assert (source.inputs[0].levels, len(source.trees[0].left)) == (tuple(members), 3)
        assert agreed_labels(model, X) == np.isin(X[:, 0], members).tolist()
    assert agreed_labels(chain, column(2.5)) == [0]
    with pytest.raises(AnchorexError):
        AnchoredExplainer(member)(column(2.5))


@pytest.mark.parametrize("imputed", [False, True])
def test_a_raw_frame_with_missing_text_is_explained_in_its_own_columns(imputed, tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(18, 70, 200), "job": rng.choice(["cook", "señor", "?"], 200)})
    y = np.where((X.age > 40) ^ (X.job == "?"), "high", "low")
    encoder = OneHotEncoder(handle_unknown="ignore")
    if imputed:
        encoder = make_pipeline(SimpleImputer(missing_values="nan", strategy="constant", fill_value="gap"), encoder)
    rows = X.assign(job=X.job.mask(X.job == "?"))
    columns = make_column_transformer((encoder, ["job"]), remainder="passthrough")
    pipeline = make_pipeline(columns, RandomForestClassifier(5, random_state=0))
    model = export(pipeline.fit(rows.fillna("nan") if imputed else rows, y), X)
    onnx.save(model, tmp_path / "model.onnx")
    explainer = AnchoredExplainer(tmp_path / "model.onnx", rows, y)
    probes = pd.concat([rows, rows.assign(job="pilot"), rows.assign(job=None)]).astype({"job": object})
    labels = runtime_predict(model)(probes)
    for rule in explainer(rows[:12]):
        assert rule.k > 0
        assert set(rule.features) <= {"age", "job"}
        assert set(labels[rule.covers(probes)]) == {rule.prediction}


@pytest.mark.parametrize("word", ["nan", "None", "<NA>"])
def test_each_spelling_of_missing_text_is_read_as_the_graph_reads_it(word):
    encoder = ml_node("LabelEncoder", ["X"], ["code"], keys_strings=["a", word], values_floats=[0.0, 1.0])
    model = make_model([encoder, classifier_node([stump(NO, YES)], [0, 1], "code")], {"X": (object, 1)})
    X = pd.DataFrame({"X": pd.Series([np.nan, None, pd.NA, "a"], dtype=object)})
    assert agreed_labels(model, X.drop(2)) == [word == spelling for spelling in ("nan", "None", "a")]
    with pytest.raises(AnchorexError, match="<NA>"):
        AnchoredExplainer(model, X)


def test_a_falling_transform_keeps_exact_cuts():
    nodes = [helper.make_node("Sub", ["c", "X"], ["d"]), helper.make_node("Div", ["d", "c"], ["e"])]
    model = make_model([*nodes, classifier_node([stump(value=0.25)], [0, 1], "e")], {"X": ("f", 1)}, c=np.float32(0.3))
    assert set(agreed_labels(model, column(*(0.225 + np.arange(-50, 50) * 2e-9)))) == {0, 1}


def test_an_int32_input_keeps_its_range():
    cast = helper.make_node("Cast", ["counts"], ["X"], to=onnx.TensorProto.FLOAT)
    model = make_model([cast, classifier_node([stump(value=1e6)], [0, 1])], {"counts": (np.int32, 1)})
    assert agreed_labels(model, column(-(2**31) + 1, 10**6, 10**6 + 1, 2**31 - 1).astype(np.int32)) == [1, 1, 0, 0]

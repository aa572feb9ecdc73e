"""The IR of scikit-learn models against their own `predict`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from anchorex_plugin import AnchoredExplainer, read_model
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.reading import read_rows

from .random_models import sklearn as random_models
from .random_models.case import random_frame

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def classify(model, X):
    """The IR's own labels, and which of them are clear of a near-tie."""
    ir = read_model(model)
    points = ir.theory.encode(read_rows(X, ir.theory).table)
    assert ir.theory.admits(points).all()
    positions, clear = ir.classify(ir.grid.locate(points))
    return np.array(ir.classes)[positions], clear


def assert_clear_and_right(model, X):
    labels, clear = classify(model, X)
    assert clear.all()
    np.testing.assert_array_equal(labels, model.predict(X))


def probes(case, rng):
    """Real rows, each with one column moved onto or beside a cut, to zero, or to a missing value."""
    ir, frame = read_model(case.model), pd.DataFrame(case.X)
    parts = [frame]
    for feature in ir.theory.features:
        name = frame.columns[feature.column]
        values = [np.nan] * (feature.name in ir.theory.missing)
        if cuts := [atom.value for atom in ir.conditions if (atom.feature, atom.test) == (feature.name, "<=")]:
            at = np.array([0, *cuts], frame[name].dtype)
            values += [*at, *np.nextafter(at, np.inf), *np.nextafter(at, -np.inf)]
        moved = frame.sample(4 * len(values), replace=True, random_state=rng).reset_index(drop=True)
        moved[name] = pd.Series(values * 4, dtype=frame[name].dtype)
        parts.append(moved)
    rows = pd.concat(parts, ignore_index=True)
    return rows if isinstance(case.X, pd.DataFrame) else rows.to_numpy()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", random_models.KINDS)
def test_random_models_predict_as_the_library_does(kind, seed):
    rng = np.random.default_rng(seed)
    case = random_models.KINDS[kind](rng)
    rows = probes(case, rng)
    np.testing.assert_array_equal(AnchoredExplainer(case.model).predict(rows), case.predict(rows))


@pytest.fixture
def numbers():
    return random_frame(np.random.default_rng(0), n_classes=2)


@pytest.fixture
def mixed():
    return random_frame(np.random.default_rng(5), text=1, n_classes=2)


def behind(encoder, core, X, y, **options):
    columns = make_column_transformer((encoder, ["t0"]), remainder="passthrough", **options)
    return make_pipeline(columns, core).fit(X, y)


def noise(n_rows=200):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n_rows, 2)), rng.integers(2, size=n_rows), rng.normal(size=(n_rows, 2))


def test_a_tied_leaf_of_a_single_tree_is_no_near_tie():
    model = DecisionTreeClassifier().fit([[0], [0], [0], [1]], ["c", "b", "a", "c"])
    assert_clear_and_right(model, [[0.0], [1.0]])


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize(("n_trees", "threshold"), [(4, "auto"), (10, 0.3), (10, 0.1 + 0.2), (25, 0.28), (4, 1.0)])
def test_votes_exactly_at_a_threshold_are_exact(n_trees, threshold, positive):
    X, y, rows = noise()
    forest = RandomForestClassifier(n_trees, random_state=0).fit(X, y)
    assert np.isclose(forest.predict_proba(rows)[:, positive], 0.5 if threshold == "auto" else threshold).any()
    assert_clear_and_right(forest, rows)
    assert_clear_and_right(FixedThresholdClassifier(forest, threshold=threshold, pos_label=positive), rows)


@pytest.mark.parametrize(
    "core",
    [
        GradientBoostingClassifier(n_estimators=20, loss="exponential"),
        HistGradientBoostingClassifier(max_iter=20),
        XGBClassifier(n_estimators=20),
        LGBMClassifier(n_estimators=20, sigmoid=1.23456789, verbose=-1),
        LGBMClassifier(n_estimators=20, boosting_type="rf", subsample=0.5, subsample_freq=1, verbose=-1),
    ],
    ids=["exponential", "histogram", "xgboost", "steep", "averaged"],
)
@pytest.mark.parametrize("positive", [0, 1])
def test_a_threshold_on_a_rows_own_probability_is_a_near_tie(core, positive):
    X, y, rows = noise()
    probabilities = core.fit(X, y).predict_proba(rows)[:, positive]
    threshold = float(np.sort(probabilities)[50])
    model = FixedThresholdClassifier(core, threshold=threshold, pos_label=positive)
    labels, clear = classify(model, rows)
    np.testing.assert_array_equal(clear, probabilities != threshold)
    np.testing.assert_array_equal(labels[clear], model.predict(rows)[clear])


@pytest.mark.parametrize(
    ("model", "label"), [(GradientBoostingClassifier(n_estimators=2), 1), (HistGradientBoostingClassifier(), 0)]
)
def test_the_boosters_break_a_zero_margin_differently(model, label):
    model.fit([[0], [0]], [0, 1])
    assert model.predict([[0]]) == label
    assert_clear_and_right(model, [[0.0]])


def test_a_forest_is_repeatable_only_if_no_configuration_can_give_it_threads(numbers):
    forests = [RandomForestClassifier(3, n_jobs=n_jobs).fit(*numbers) for n_jobs in (1, None, 2)]
    assert [read_model(forest).source.decision.repeatable for forest in forests] == [True, False, False]


def test_ties_are_settled_on_one_thread_whatever_the_batch_uses(numbers, capsys):
    model = read_model(RandomForestClassifier(3, verbose=1).fit(*numbers))
    capsys.readouterr()
    with parallel_config("threading", n_jobs=2):
        model.ask(read_rows(numbers[0], model.theory).table)
    assert "2 concurrent workers" not in capsys.readouterr().err


def test_the_domain_is_what_the_model_accepts(numbers):
    forest, plain, histogram = (
        read_model(model.fit(*numbers)).theory
        for model in (RandomForestClassifier(2), GradientBoostingClassifier(), HistGradientBoostingClassifier())
    )
    assert ("n0" in forest.missing, "n0" in plain.missing) == (True, False)
    assert (forest["n0"].high < 4e38, histogram["n0"].high) == (True, np.inf)


def test_a_forest_takes_no_missing_number_in_a_sparse_matrix(mixed):
    X, y = mixed
    model = behind(OneHotEncoder(), RandomForestClassifier(2), X, y, sparse_threshold=1)
    with pytest.raises(ValueError, match="NaN"):
        model.predict(X.assign(n0=np.nan))
    assert not read_model(model).theory.missing


@pytest.mark.parametrize("after", ["passthrough", SimpleImputer(strategy="constant")], ids=["gaps", "stored zeros"])
def test_xgboost_reads_the_zeros_that_a_sparse_step_drops_as_missing(after):
    X = pd.DataFrame({"n": [-1, 0, 0, 0, 1, 2, np.nan] * 10, "t0": list("ab") * 35})
    columns = make_column_transformer((OneHotEncoder(), ["t0"]), remainder="passthrough", sparse_threshold=1)
    model = make_pipeline(columns, after, XGBClassifier(n_estimators=5)).fit(X, X["n"] == 0)
    rows = pd.DataFrame({"n": [-1e-300, 0, 1e-300, 1, np.nan], "t0": "a"})
    assert model.predict(rows)[:3].tolist() == [0, 1, 0]
    assert_clear_and_right(model, rows)


@pytest.mark.parametrize(
    "encoder",
    [
        OneHotEncoder(handle_unknown="ignore", drop="first"),
        OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=2),
        OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan),
        make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")),
    ],
)
def test_unseen_levels_none_and_nan_go_their_own_ways(encoder):
    X = pd.DataFrame({"t0": pd.Series(["a", "a", "b", "c", np.nan] * 4, dtype=object)})
    model = behind(encoder, DecisionTreeClassifier(random_state=0), X, [0, 0, 1, 2, 3] * 4)
    rows = pd.DataFrame({"t0": pd.Series(["a", "b", "c", "new", None, np.nan], dtype=object)})
    np.testing.assert_array_equal(AnchoredExplainer(model).predict(rows), model.predict(rows))


def test_histogram_boosting_reads_unknown_codes_as_missing():
    X = np.column_stack([np.zeros(60), [30, 10, np.nan] * 20])
    model = HistGradientBoostingClassifier(categorical_features=[1], max_iter=5).fit(X, [0, 1, 2] * 20)
    rows = np.array([[0, 10], [0, 10.2], [0, 30], [0, -1]])
    assert AnchoredExplainer(model).predict(rows).tolist() == model.predict(rows).tolist() == [1, 2, 0, 2]


def test_numeric_levels_in_an_array_of_objects(mixed):
    X, y = mixed
    columns = make_column_transformer((OrdinalEncoder(), [-1]), remainder="passthrough")
    model = make_pipeline(columns, HistGradientBoostingClassifier(max_iter=5, categorical_features=[0, 1]))
    assert_clear_and_right(model.fit(X.to_numpy(), y), X.to_numpy())


def test_an_encoded_column_may_be_empty(numbers):
    X, y = numbers
    model = behind(OneHotEncoder(handle_unknown="ignore"), DecisionTreeClassifier(), X.assign(t0=np.nan), y)
    assert_clear_and_right(model, X.assign(t0=[np.nan, 1.0] * 40))


def test_an_imputer_drops_empty_columns_and_flags_its_marker():
    X = np.column_stack([np.full(30, -1.0), [-1, -2, 0, 1, 2] * 6])
    model = make_pipeline(SimpleImputer(missing_values=-1, add_indicator=True), DecisionTreeClassifier())
    model.fit(X, X[:, 1] == -1)
    rows = np.column_stack([np.zeros(3), [np.nextafter(-1, -2), -1, np.nextafter(-1, 0)]])
    assert model.predict(rows).tolist() == [False, True, False]
    assert_clear_and_right(model, rows)


def test_an_imputer_that_leaves_none_among_numbers_refuses_it(numbers):
    X, y = numbers
    model = make_pipeline(SimpleImputer(strategy="most_frequent"), DecisionTreeClassifier()).fit(X, y)
    assert model[0].transform(X.assign(n0=None))[0, 0] is None
    with pytest.raises(InputError, match="None"):
        AnchoredExplainer(model).predict(X.assign(n0=None))


def test_a_dropped_column_may_hold_anything_or_be_absent(mixed):
    X, y = mixed
    columns = make_column_transformer((StandardScaler(), ["n1"]))
    model = make_pipeline(columns, DecisionTreeClassifier()).fit(X, y)
    assert [feature.name for feature in read_model(model).theory.features] == ["n1"]
    assert_clear_and_right(model, X)
    assert_clear_and_right(model, X[["n1"]])


def test_only_arithmetic_makes_the_form_of_input_matter(mixed):
    X, y = mixed
    encoded = behind(make_pipeline(OrdinalEncoder(), StandardScaler()), DecisionTreeClassifier(), X, y)
    scaled = make_pipeline(MaxAbsScaler(), DecisionTreeClassifier()).fit(X[["n0"]].to_numpy(), y)
    assert [read_model(model).theory.quirks.form_matters for model in (encoded, scaled)] == [False, True]
    rows = sparse.csr_matrix(X[["n0"]].to_numpy())
    np.testing.assert_array_equal(AnchoredExplainer(scaled).predict(rows), scaled.predict(rows))


def test_integers_that_lightgbm_would_round_are_refused():
    X, y = pd.DataFrame({"n": [2**24, 2**24 + 1] * 30, "t0": "a"}), [0, 1] * 30
    with pytest.raises(InputError, match="rounds"):
        classify(behind("drop", LGBMClassifier(verbose=-1), X, y), X)
    assert_clear_and_right(behind(OneHotEncoder(), LGBMClassifier(verbose=-1), X, y), X)


@pytest.mark.parametrize("output", ["default", "pandas", "polars", "sparse"])
def test_lightgbm_reads_the_edge_of_its_zero_band_by_container(output):
    X = pd.DataFrame({"n": [-1.0, 0.0, 1.0] * 30, "t0": list("abcde") * 18})
    is_sparse = output == "sparse"
    columns = make_column_transformer(
        (OneHotEncoder(sparse_output=is_sparse), ["t0"]), (MaxAbsScaler(), ["n"]), sparse_threshold=1
    ).set_output(transform=None if is_sparse else output)
    model = make_pipeline(columns, LGBMClassifier(n_estimators=5, verbose=-1)).fit(X, X["n"] < 0)
    edge = -float(np.float32(1e-35))
    assert_clear_and_right(model, pd.DataFrame({"n": [np.nextafter(edge, -1), edge, edge / 2], "t0": "a"}))


def test_a_pipelines_ir_pickles(mixed):
    model = behind(OneHotEncoder(), XGBClassifier(n_estimators=2), *mixed, sparse_threshold=1)
    copy = pickle.loads(pickle.dumps(read_model(model)))
    np.testing.assert_array_equal(classify(copy, mixed[0])[0], model.predict(mixed[0]))

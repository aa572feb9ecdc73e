"""Steps that bin, bend or fill in: what the random pipelines of the campaign seldom reach."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.ensemble import ExtraTreesClassifier, GradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    KBinsDiscretizer,
    OrdinalEncoder,
    PowerTransformer,
    QuantileTransformer,
    StandardScaler,
)
from sklearn.tree import DecisionTreeClassifier

from anchorex_adapters.sklearn import declare_step
from anchorex_plugin import AnchoredExplainer, InputError, UnsupportedModelError, read_model
from anchorex_plugin.ir.cutting import Cuts, undecided_ranges
from anchorex_plugin.ir.floats import from_rank, to_rank
from anchorex_plugin.ir.registry import read_source

rng = np.random.default_rng(0)
X = pd.DataFrame({"age": rng.integers(18, 80, 200).astype(float), "debt": rng.lognormal(2, 1, 200).round(1)})
y = (X.age > 45) & (X.debt > 5)


def in_front(*steps, rows=X, labels=y):
    return make_pipeline(*steps, DecisionTreeClassifier(max_depth=3, random_state=0)).fit(rows, labels)


def assert_rules_hold(model, references, probes):
    rules = AnchoredExplainer(model, references)(references[:6])
    for i, rule in enumerate(rules):
        assert rule.covers(references[:6])[i]
        covered = probes[rule.covers(probes)]
        assert not len(covered) or (model.predict(covered) == rule.prediction).all()
    return rules


class Stateless(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self


def shaky(flatness):
    """A step that is up to two floats off. One float of its output is `flatness` floats of its input."""

    class Shaky(Stateless):
        def transform(self, X):
            values = np.asarray(X, float)
            return from_rank(to_rank(values / flatness + 1) + np.isfinite(values) * (to_rank(values) * 7 % 5 - 2))

    declare_step(Shaky, "monotone", low=0, high=1e6)
    return Shaky()


@pytest.mark.parametrize("flatness", [3, 50, 20_000])
def test_no_rule_is_wrong_where_a_step_falls_between_floats(flatness):
    rows = pd.DataFrame({"x": np.linspace(1, 9, 17)})
    model = in_front(shaky(flatness), rows=rows, labels=rows.x > 2.2)
    (cut,) = (atom.value for atom in read_model(model).conditions if atom.test == "<=")
    probes = pd.DataFrame({"x": from_rank(to_rank(np.array([cut])) + np.arange(-300_000, 300_000))})
    assert np.count_nonzero(np.diff(model.predict(probes))) > 1
    rules = assert_rules_hold(model, rows, probes)
    assert rules[0].covers(probes)[0]
    assert rules[5].covers(probes)[-1]


def test_float32_behind_a_curve_is_decided_even_where_cuts_lie_close_together():
    """Extra trees put their cuts anywhere, and so some lie within a few float32 of each other."""
    dtype = np.float32
    rows = pd.DataFrame({"x": np.random.default_rng(0).lognormal(5, 0.5, 400).astype(dtype)})
    model = make_pipeline(PowerTransformer(), ExtraTreesClassifier(8, random_state=0)).fit(rows, np.arange(400) % 2)
    explainer = AnchoredExplainer(model, rows)
    assert not explainer.model.grid.undecided(np.linspace(60, 400, 2000, dtype=dtype)[:, None].astype(float)).any()
    cuts = np.array([atom.value for atom in explainer.model.conditions if atom.test == "<="], dtype)
    near = pd.DataFrame({"x": (cuts[:, None] + np.spacing(cuts)[:, None] * np.arange(-20, 20, dtype=dtype)).ravel()})
    np.testing.assert_array_equal(explainer.predict(near), model.predict(near))


@pytest.mark.parametrize("ones", [7, 35])
def test_several_cuts_at_a_jump_that_a_later_curve_flattens(ones):
    rows = (np.arange(80) < ones).astype(np.float32)[:, None]
    steps = StandardScaler(), QuantileTransformer(n_quantiles=40, output_distribution="normal"), PowerTransformer()
    model = make_pipeline(*steps, ExtraTreesClassifier(5, random_state=0)).fit(rows, rows[:, 0] > 0)
    near = np.geomspace(1e-9, 1e-3, 500, dtype=np.float32)[:, None]
    assert_rules_hold(model, rows[ones - 3 :], np.vstack([near, 1 - near, rows]))


def test_a_power_that_overflows_at_minus_one_leaves_a_narrower_range():
    rows = pd.DataFrame({"x": (np.arange(80) < 7) * 1.0})
    model = in_front(PowerTransformer(), PowerTransformer(), rows=rows, labels=rows.x > 0)
    assert read_model(model).theory["x"].low == -0.1
    assert_rules_hold(model, rows[4:], pd.DataFrame({"x": np.linspace(-2, 2, 401)}))


def test_undecided_ranges_that_overlap_leave_no_cell_between_them():
    domain = read_model(in_front(StandardScaler())).theory
    apart = Cuts(np.zeros(2, int), cut=np.array([2.0, 5]), last=np.array([1.0, 4]), first=np.array([4.0, 6]))
    assert undecided_ranges(apart, domain, 0, apart.cut).tolist() == [[1, 4], [4, 6]]
    with pytest.raises(UnsupportedModelError, match="too coarsely"):
        undecided_ranges(apart._replace(last=np.array([1.0, 3])), domain, 0, apart.cut)


def test_a_row_among_undecided_floats_gets_the_models_label_and_no_false_rule():
    rows = pd.DataFrame({"x": np.linspace(1, 9, 17)})
    model = in_front(shaky(20_000), rows=rows, labels=rows.x > 2.2)
    (cut,) = (atom.value for atom in read_model(model).conditions if atom.test == "<=")
    near = pd.DataFrame({"x": from_rank(to_rank(np.array([cut])) + np.arange(-10, 10))})
    explainer = AnchoredExplainer(model, rows)
    np.testing.assert_array_equal(explainer.predict(near), model.predict(near))
    assert not any(rule.exists for rule in explainer(near))


def test_a_mapping_that_reaches_among_undecided_floats_is_not_proven():
    rows = pd.DataFrame({"x": np.linspace(1, 9, 17)})
    model = in_front(shaky(50), rows=rows, labels=rows.x > 2.2)
    explainer = AnchoredExplainer(model, rows)
    last = explainer(rows[:1])[0].conditions[0].high
    near = pd.DataFrame({"x": from_rank(to_rank(np.array([last])) + np.arange(3000))})
    first_other = near.x[model.predict(near)].min()
    assert explainer.check({"x": (1, last)}, False).holds
    assert not explainer.check({"x": (1, first_other)}, False).holds


def test_a_rule_keeps_to_the_numbers_that_have_a_logarithm():
    """Below -1 the imputer hides the NaN, so no probe would show that the order breaks."""
    model = in_front(FunctionTransformer(np.log1p), SimpleImputer(strategy="constant", fill_value=9.0))
    probes = X.assign(debt=rng.choice([-5, -1.01, -0.99, 0], len(X)))
    with np.errstate(invalid="ignore"):
        rules = assert_rules_hold(model, X, probes)
    covered = np.any([rule.covers(probes) for rule in rules], axis=0)
    assert set(probes.debt[covered]) == {-0.99, 0}


def test_a_logarithm_of_one_column_leaves_the_others_free_to_be_missing():
    logarithm = pytest.importorskip("feature_engine.transformation").LogTransformer(["age"])
    rows = X.assign(debt=X.debt.mask(X.index % 5 == 0))
    assert_rules_hold(in_front(logarithm, rows=rows), rows, rows)


def test_narrow_integers_are_refused_where_numpy_would_compute_in_float32():
    explainer = AnchoredExplainer(in_front(FunctionTransformer(np.log1p)))
    explainer.predict(X.astype("int32"))
    with pytest.raises(InputError, match="int16"):
        explainer.predict(X.astype("int16"))


def test_a_rule_on_one_hot_bins_ends_at_their_edges():
    model = in_front(KBinsDiscretizer(4, strategy="uniform"), labels=X.age.between(34, 48))
    edges = model[0].bin_edges_[0]
    (condition,) = AnchoredExplainer(model, X)({"age": 40, "debt": 1})[0].conditions
    assert (condition.low, condition.high) == (edges[1], np.nextafter(edges[2], 0))


@pytest.mark.parametrize("options", [{}, {"handle_unknown": "use_encoded_value", "unknown_value": np.nan}])
def test_a_bin_that_the_model_rejects_is_refused(options):
    rows = pd.DataFrame({"x": [0, 1, 8, 9.0]})
    steps = KBinsDiscretizer(3, encode="ordinal", strategy="uniform"), OrdinalEncoder(**options)
    model = make_pipeline(*steps, GradientBoostingClassifier(n_estimators=2)).fit(rows, rows.x > 5)
    with pytest.raises(UnsupportedModelError, match="rejects a bin"):
        read_model(model)


def test_quantiles_of_a_column_that_is_mostly_zero():
    rows = X.assign(debt=X.debt * (rng.random(len(X)) < 0.2))
    step, forest = QuantileTransformer(n_quantiles=200, output_distribution="normal"), RandomForestClassifier(20)
    model = make_pipeline(step, forest.set_params(random_state=0)).fit(rows, rows.debt > 0)
    assert_rules_hold(model, rows, rows.assign(debt=rng.choice([-1, 0, 9e-8, 1e-7, 1.1e-7, 1], len(X))))


def test_no_rule_covers_a_value_that_is_filled_in_from_other_columns():
    explainer = AnchoredExplainer(in_front(KNNImputer(), labels=X.age > 45), X)
    assert not explainer(X[:1])[0].covers(X[:1].assign(debt=np.nan)).any()
    with pytest.raises(InputError, match="missing value in 'age'"):
        explainer(X[:1].assign(age=np.nan))


def test_a_declared_function_and_encoder():
    def halve(values):
        return values / -2

    class Lengths(Stateless):
        def transform(self, X):
            return X.map(len)

    model, words = in_front(FunctionTransformer(halve)), pd.DataFrame({"job": ["cook", "pilot", "nurse", "vet"] * 2})
    with pytest.raises(UnsupportedModelError, match=r"halve.*declare_step"):
        read_model(model)
    declare_step(halve, "monotone")
    assert_rules_hold(model, X, X)
    declare_step(Lengths, "encoder", levels=lambda step: [["cook"]])
    model = in_front(Lengths(), rows=words, labels=words.job.str.len() == 5)
    assert assert_rules_hold(model, words, words)[1].conditions[0].levels == ("pilot", "nurse")


@pytest.mark.parametrize(
    ("step", "kind", "options"),
    [
        (Stateless(), "monotone", {}),
        (Stateless, "rising", {}),
        (Stateless, "encoder", {}),
        (abs, "monotone", {"low": np.nan}),
    ],
)
def test_a_bad_declaration_is_an_error(step, kind, options):
    with pytest.raises(InputError):
        declare_step(step, kind, **options)


def test_an_encoder_that_tells_true_from_one_refuses_the_other():
    encoders = pytest.importorskip("category_encoders")
    rows = X.assign(owner=X.age > 45)
    explainer = AnchoredExplainer(in_front(encoders.TargetEncoder(cols=["owner"]), rows=rows), rows)
    with pytest.raises(InputError, match="owner"):
        explainer.predict(rows.astype({"owner": int}))


def test_a_rare_level_is_known_from_the_references():
    encoding = pytest.importorskip("feature_engine.encoding")
    rows = X.assign(job=["vet", "spy"] + ["cook", "nurse"] * 99)
    model = in_front(encoding.RareLabelEncoder(n_categories=1), encoding.OrdinalEncoder(), rows=rows)
    rule = assert_rules_hold(model, rows[1:], rows)[0]
    assert set(rule.domain["job"].levels) == {"cook", "nurse", "spy"}
    assert "known only if a reference" in str(rule)


def test_a_source_with_bins_and_curves_pickles():
    source = read_source(in_front(FunctionTransformer(np.log), StandardScaler(), KBinsDiscretizer(strategy="uniform")))
    assert read_model(pickle.loads(pickle.dumps(source))).conditions == read_model(source).conditions


def test_reading_a_pipeline_imports_no_other_library_of_steps():
    code = (
        "import sys, anchorex_adapters.sklearn.dispatch\n"
        "assert not {'category_encoders', 'feature_engine', 'imblearn', 'catboost'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)

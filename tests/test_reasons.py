"""Reasons for plain functions, whose truth is known."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

from anchorex_plugin import InputError, ModelError, ReasonExplainer, Reasons, Rule
from anchorex_plugin.ir.conditions import Interval, Levels
from anchorex_plugin.ir.features import Number
from anchorex_plugin.reasons import finder, influence, sampling
from anchorex_plugin.reasons.binning import MOST_BINS, make_bins


def applicants(n, seed=0):
    rng = np.random.default_rng(seed)
    income = rng.lognormal(7.5, 0.5, n)
    return pd.DataFrame(
        {
            "income": np.where(rng.random(n) < 0.1, np.nan, income),
            "age": rng.integers(18, 80, n),
            "job": rng.choice(["clerk", "cook", "driver", "nurse", "pilot", "student"], n),
            "owner": rng.random(n) < 0.5,
            "twin_of_income": income,
            "name": [f"customer-{seed}-{i}" for i in range(n)],
        }
    )


def decide(X):
    declined = X.income.isna() | (X.income < 1500) & X.job.isin(["cook", "student"]) | (X.age < 25) & ~X.owner
    return np.where(declined, "decline", "accept")


@pytest.fixture(scope="module")
def explainer():
    return ReasonExplainer(decide, applicants(3000))


@pytest.fixture(scope="module")
def reasons(explainer):
    return explainer(applicants(150, seed=1))


def applicant(**values):
    return {"income": 3000.0, "age": 50, "job": "pilot", "owner": True, "twin_of_income": 3000.0, "name": "x"} | values


@pytest.mark.parametrize(
    ("row", "conditions"),
    [
        (applicant(income=np.nan), {Interval("income", np.inf, -np.inf, missing=True)}),
        (applicant(age=20, owner=False), {Interval("age", high=24), Interval("owner", high=0)}),
        (
            applicant(income=900, job="cook"),
            {Interval("income", high=1500), Levels("job", ("cook", "student"))},
        ),
    ],
)
def test_the_functions_own_conditions_are_found(explainer, row, conditions):
    (reason,) = explainer(row)
    assert (reason.prediction, set(reason.conditions), reason.precision) == ("decline", conditions, 1)


def test_each_reason_covers_its_row_and_holds_on_new_rows(reasons):
    rows, new = applicants(150, seed=1), applicants(4000, seed=2)
    for i, (reason, label) in enumerate(zip(reasons, decide(rows), strict=True)):
        assert reason.prediction == label
        assert reason.covers(rows)[i]
        assert 1 <= len(reason.features) <= 4
    for reason in reasons.per_row.distinct:
        assert (decide(new)[reason.covers(new)] == reason.prediction).mean() > 0.93


def test_the_figures_are_counts_of_references(reasons):
    X = applicants(3000)
    held = np.random.default_rng(0).permutation(3000)[:1000]
    for reason in reasons.per_row.distinct:
        covered, same = reason.covers(X), decide(X) == reason.prediction
        assert reason.coverage == (covered & same).sum() / same.sum()
        assert covered[held].sum() - reason.n_judged == (covered & same)[held].sum() - reason.n_agreeing in (0, 1)
        test = stats.binomtest(reason.n_agreeing, reason.n_judged, alternative="greater")
        assert reason.precision_bound == pytest.approx(test.proportion_ci(0.95).low)


def test_a_reference_does_not_judge_its_own_reason():
    X = np.random.default_rng(0).random((90, 2))
    held = np.random.default_rng(0).permutation(90)[:30]
    for i, reason in enumerate(ReasonExplainer(lambda X: X[:, 0] > 0.5, X)(X)):
        assert reason.n_judged == reason.covers(X[held]).sum() - (i in held)


def test_an_ignored_feature_is_never_named_or_saved(reasons):
    assert {name for reason in reasons for name in reason.features} == {"income", "age", "job", "owner"}
    assert "customer" not in reasons.to_json()
    assert [str(reason) for reason in Reasons.from_json(reasons.to_json())] == [str(reason) for reason in reasons]


def test_no_bound_points_against_a_monotone_model():
    """Among the references, a high x1 goes with the label that it works against."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3))
    X[:, 1] = X[:, 0] + 0.3 * X[:, 1]
    for reason in ReasonExplainer(lambda X: X @ [2, -0.5, 0.5] > 0, X)(X[:100]):
        for condition in reason.conditions:
            rises = (condition.feature != "x1") == reason.prediction
            assert (condition.high if rises else -condition.low) == np.inf


def test_a_label_that_nearly_all_rows_have_gets_conditions():
    X = np.random.default_rng(0).random((3000, 3))
    (reason,) = ReasonExplainer(lambda X: (X[:, 0] > 0.85) & (X[:, 1] > 0.85), X)([0.1, 0.9, 0.5])
    assert (reason.features, reason.precision) == (("x0",), 1)


def test_a_constant_model_has_nothing_to_name():
    X = np.random.default_rng(0).random((60, 3))
    (reason,) = ReasonExplainer(lambda X: np.zeros(len(X), int), X)(X[:1])
    assert (reason.conditions, reason.coverage) == ((), 1)
    assert "every reference" in str(reason)


def test_a_reason_that_falls_short_says_so():
    X = np.random.default_rng(0).integers(0, 2, (2000, 9))
    (reason,) = ReasonExplainer(lambda X: X.sum(axis=1) > 4, X)(np.ones(9), max_features=2)
    assert reason.precision == pytest.approx(stats.binom.sf(2, 7, 0.5), abs=0.1)
    assert "No short reason was found that is right 95%" in str(reason)
    assert "proven" not in str(reason)
    assert not isinstance(reason, Rule)


def test_the_options_are_kept(explainer):
    rows = applicants(40, seed=3)
    assert max(len(reason.features) for reason in explainer(rows, max_features=1)) == 1
    assert not any("income" in reason.features for reason in explainer(rows, avoid="income"))
    X = np.random.default_rng(0).normal(size=(3000, 4))
    linear = ReasonExplainer(lambda X: X.sum(axis=1) > 0, X)
    loose, strict = (linear(X[:30], precision=goal).to_frame() for goal in (0.85, 0.99))
    assert loose.coverage.mean() > 1.3 * strict.coverage.mean()
    assert loose.precision.mean() < strict.precision.mean()


def test_the_strongest_condition_comes_first():
    X = np.random.default_rng(0).random((3000, 2))
    (reason,) = ReasonExplainer(lambda X: (X[:, 0] > 0.3) & (X[:, 1] > 0.8), X)([0.9, 0.9])
    assert reason.conditions == (Interval("x1", 0.8), Interval("x0", 0.3))


def test_no_rows_give_no_reasons(explainer):
    assert len(explainer(applicants(0))) == 0


def test_a_reason_depends_on_its_row_alone(explainer, reasons):
    rows = applicants(150, seed=1)
    assert [str(explainer(rows[i : i + 1])[0]) for i in range(10)] == [str(reason) for reason in reasons[:10]]
    assert list(map(str, explainer(rows, n_jobs=2))) == list(map(str, reasons))
    assert list(map(str, pickle.loads(pickle.dumps(explainer))(rows))) == list(map(str, reasons))


def test_a_level_or_a_gap_that_no_reference_has(explainer):
    rows = pd.DataFrame([applicant(job="poet", income=900), applicant(age=np.nan), applicant(age=30.5)])
    for i, reason in enumerate(explainer(rows)):
        assert reason.covers(rows)[i]
    assert "age" not in explainer(rows)[1].features


def test_sets_of_levels_stay_short():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"town": rng.zipf(1.3, 4000).astype(str), "size": rng.random(4000)})
    explainer = ReasonExplainer(lambda X: X.town.astype(int) % 2 + X["size"] > 0.9, X)
    for i, reason in enumerate(explainer(X[:60])):
        assert reason.covers(X[:60])[i]
        for condition in reason.conditions:
            if isinstance(condition, Levels):
                assert min(len(condition.levels), X.town.nunique() - len(condition.levels)) <= 4


def overstated(n_draws):
    """The share of reasons whose true precision is under their bound, and the number of reasons."""
    rng, misses = np.random.default_rng(0), []
    truth = rng.normal(size=(20_000, 10))

    def model(X):
        return np.sin(30 * X).sum(axis=1) + X[:, 0] > 0

    labels = model(truth)
    for _ in range(n_draws):
        X = rng.normal(size=(320, 10))
        for reason in ReasonExplainer(model, X[20:])(X[:20]):
            misses.append((labels[reason.meets(truth)] == reason.prediction).mean() < reason.precision_bound)
    return np.mean(misses), len(misses)


@pytest.fixture
def small_samples(monkeypatch):
    """The bound must hold whatever the search does. With few crossbreeds it is quick, and overfits all the more."""
    monkeypatch.setattr(influence, "_PAIRS", 200)
    for name, value in {"_MOST_NEAR": 0, "_N_FAR": 200, "_WEIGHT_REAL": 0.8, "_WEIGHT_NEAR": 0.05}.items():
        monkeypatch.setattr(sampling, name, value)


def test_the_bound_holds_95_times_in_100(small_samples):
    share, count = overstated(100)
    assert (count, share <= 0.05) == (2000, True)


def test_the_bound_would_fail_if_the_search_saw_the_judges(small_samples, monkeypatch):
    def leaky(features, points, classes, searched, *rest):
        return sampling.draw_sample(features, points, classes, np.arange(len(points)), *rest)

    monkeypatch.setattr(finder, "draw_sample", leaky)
    assert overstated(30)[0] > 0.1


def test_the_held_back_references_change_no_condition():
    X, other = np.random.default_rng(0).normal(size=(2, 600, 4))
    held = np.random.default_rng(0).permutation(600)[:200]
    changed = X.copy()
    changed[held] = 3 * other[held]
    first, second = (ReasonExplainer(lambda X: X.sum(axis=1) > 1, rows)(other[:40]) for rows in (X, changed))
    assert [reason.conditions for reason in first] == [reason.conditions for reason in second]
    assert [reason.n_judged for reason in first] != [reason.n_judged for reason in second]


@pytest.mark.parametrize("seed", range(20))
def test_bins_and_their_conditions_agree(seed):
    rng = np.random.default_rng(seed)
    values = rng.choice(rng.standard_cauchy(rng.choice([1, 3, 21, 40, 3000])) * 10.0 ** rng.integers(-20, 20), 3000)
    values = np.r_[values.round() if seed % 2 else values, np.nan, np.inf, -np.inf, 5e-324, 1.7e308]
    bins = make_bins(Number("x", 0), values, rng.integers(0, 2, len(values)))
    assert bins.n_bins <= MOST_BINS
    values = np.r_[values, bins.cuts, np.nextafter(bins.cuts, np.inf), np.nextafter(bins.cuts, -np.inf)]
    ends = rng.choice([0, *range(1, bins.n_bins - 1, 2), bins.n_bins - 2], 6)
    for low, high in itertools.combinations(np.unique(ends), 2):
        chosen = (np.arange(bins.n_bins) >= low) & (np.arange(bins.n_bins) <= high)
        condition = bins.condition(chosen, None)
        assert (chosen[bins.locate(values)] == (values >= condition.low) & (values <= condition.high)).all()


def test_the_model_gets_the_references_container_and_dtypes():
    polars = pytest.importorskip("polars")
    frame = applicants(60).astype({"job": "category", "age": "Int16", "income": "float32"})
    frame["day"] = pd.date_range("2020-01-01", periods=60)
    numbers = frame[["age", "owner"]].to_numpy(np.int32)
    containers = frame, polars.from_pandas(frame), numbers, numbers.astype(np.float32), sparse.csr_matrix(numbers)
    for references in *containers, frame[["age", "job"]].to_numpy():

        def model(X, references=references):
            assert type(X) is type(references)
            assert list(np.ravel(getattr(X, "dtypes", None))) == list(np.ravel(getattr(references, "dtypes", None)))
            assert getattr(X, "dtype", None) == getattr(references, "dtype", None)
            age = X["age"].to_numpy() if hasattr(X, "columns") else (X.toarray() if sparse.issparse(X) else X)[:, 0]
            return (age >= 40).astype(bool)

        assert ReasonExplainer(model, references)(references[:3])[0].features in (("age",), ("x0",))


def test_values_and_probabilities_are_cut_into_bands():
    X = np.random.default_rng(0).random((500, 2))
    values = ReasonExplainer(lambda X: 1000 * X[:, 0], X)
    assert values.cutoffs == pytest.approx([250, 500, 750], abs=60)
    assert [reason.prediction for reason in values(X[:20])] == np.digitize(1000 * X[:20, 0], values.cutoffs).tolist()
    chances = ReasonExplainer(lambda X: np.c_[1 - X[:, 1], X[:, 1]], X, cutoffs=0.2, class_names=["accept", "decline"])
    (reason,) = chances([0.5, 0.3])
    assert (reason.prediction, reason.score, reason.conditions) == ("decline", 0.3, (Interval("x1", 0.2),))


ROWS = np.random.default_rng(0).random((40, 2))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: ReasonExplainer(decide), InputError, "there are none. Pass at least 30"),
        (lambda: ReasonExplainer(decide, applicants(5)), InputError, "there are 5"),
        (lambda: ReasonExplainer("model.onnx", ROWS), ModelError, "function of rows"),
        (lambda: ReasonExplainer(lambda X: 1, ROWS), ModelError, "shape"),
        (lambda: ReasonExplainer(lambda X: X[:, 0] * np.nan, ROWS), ModelError, "NaN"),
        (lambda: ReasonExplainer(lambda X: X[:, 0] > 0.5, ROWS, cutoffs=0.2), InputError, "no probabilities"),
        (lambda: ReasonExplainer(lambda X: X[:, 0], ROWS, feature_names=["a"]), InputError, "2 columns"),
        (lambda: ReasonExplainer(lambda X: X[:, 0] > 2, ROWS)([3, 3]), InputError, "gives no reference"),
        (lambda: ReasonExplainer(lambda X: X[:, 0], ROWS)(ROWS, precision=95), InputError, "such as 0.95"),
        (lambda: ReasonExplainer(lambda X: X[:, 0], ROWS)(ROWS, max_features=0), InputError, "from 1 up"),
        (lambda: ReasonExplainer(lambda X: X[:, 0], ROWS)(ROWS, avoid=["z"]), InputError, "Cannot avoid 'z'"),
    ],
)
def test_bad_input_names_its_cause(call, error, words):
    with pytest.raises(error, match=words):
        call()

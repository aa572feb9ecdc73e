"""`explainer.bounds` on real models of every link, against the library's own score in every cell."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from xgboost import XGBClassifier

from anchorex_plugin import AnchoredExplainer
from tests.brute_force import seeds
from tests.test_bounds import scores_in

from .campaign.containers import like
from .campaign.trial import Trial
from .random_models.scores import KINDS

_MOST_CELLS = 20_000


def small_trial(kind, seed):
    for attempt in range(50):
        rng = np.random.default_rng([41, seed, attempt])
        try:
            case = KINDS[kind](rng)
        except ValueError:  # the library could not fit this one
            continue
        if case.score is not None:
            trial = Trial(kind, case, rng)
            model = trial.explainer.model
            # The oracle takes this model's cuts. Without references, they are not those for the rows' own dtypes.
            same_cuts = trial.explainer.references is not None or not model.theory.quirks.form_matters
            if same_cuts and model.grid.n_cells.prod(dtype=float) <= _MOST_CELLS:
                return trial
    pytest.fail(f"No small model of the kind {kind}.")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", seeds(2))
def test_bounds_are_the_extremes_of_the_real_score(kind, seed):
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        trial = small_trial(kind, seed)
        explainer, score = trial.explainer, trial.case.score
        rules = [rule for rule in explainer(like(trial.X, trial.rows)) if rule.exists]
        for atom in explainer.model.conditions:
            trial.thresholds[atom.feature] += [atom.value] * (atom.test == "<=")
        trial.case = replace(trial.case, predict=score)
        for rule in [*rules[:1], *(replace(rule, conditions=rule.conditions[1:]) for rule in rules[1:])]:
            bounds, scores = explainer.bounds(rule), scores_in(trial.world(rule.domain), rule.conditions)
            assert bounds.exact
            assert bounds.low <= scores.min().item() <= scores.max().item() <= bounds.high
            extremes = pytest.approx(
                [scores.min(), scores.max()], rel=1e-3, abs=1e-4 * float(abs(score(trial.X)).max())
            )
            # A calibration that takes the logit of a probability near 1 magnifies the allowance for rounding.
            assert [bounds.low, bounds.high] == (
                pytest.approx(extremes.expected, abs=5e-3) if "cal" in kind else extremes
            )
            ends, named = (bounds.low_row, bounds.high_row), zip(rule.domain.names, trial.data, strict=True)
            columns = [np.array([row.get(name, own[0]) for row in ends], own.dtype) for name, own in named]
            assert rule.covers(trial.exactly(columns, rule.domain)).all()
            assert score(trial.exactly(columns, rule.domain)).tolist() == extremes


@pytest.mark.parametrize("seed", seeds(8))
def test_the_overshoot_is_measured_from_where_the_label_changes(seed):
    kinds = "probability", "booster_probability", "calibration", "onnx_probability"
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        trial = small_trial(f"scores_{kinds[seed % 4]}", seed)
        own = AnchoredExplainer(trial.case.model, trial.X)
        for explainer in own, AnchoredExplainer(trial.case.model, trial.X, cutoffs=0.4):
            bounds, (first, second) = explainer.bounds({}), explainer.source.classes
            over, under = (explainer.check({}, label, data=trial.X).overshoot for label in (first, second))
            if over and under:
                line, scores, labels = bounds.high - over, trial.case.score(trial.X), explainer.predict(trial.X)
                assert bounds.low + under == pytest.approx(line)
                assert (scores[labels == first] <= line + 1e-6).all()
                assert (scores[labels == second] >= line - 1e-6).all()
                assert explainer is own or line == pytest.approx(0.4)


def test_a_plateau_at_one_half_blurs_neither_bounds_nor_other_cutoffs():
    X = np.repeat(np.arange(6.0), 20)[:, None]
    trees = XGBClassifier(n_estimators=5, n_jobs=1).fit(X, np.tile(np.arange(20), 6) < 2 + 3 * X[:, 0])
    y = np.tile(np.arange(20), 6) < np.repeat([2, 6, 10, 10, 14, 18], 20)
    model = CalibratedClassifierCV(FrozenEstimator(trees), method="isotonic").fit(X, y)
    assert AnchoredExplainer(model, X).bounds({0: 1}).high == pytest.approx(0.3, abs=1e-4)
    assert all(rule.exists for rule in AnchoredExplainer(model, X, cutoffs=0.31)(X[::20]))

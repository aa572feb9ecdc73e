"""Models too large to enumerate: climb towards another label inside each rule, by the library's own probabilities."""

from dataclasses import replace

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.ensemble import RandomForestClassifier
from xgboost import XGBClassifier

from anchorex_plugin import AnchoredExplainer


def climb(model, rule, X, rng):
    """Whether a covered row with another label was found."""
    low, high = X.min(axis=0) - 1, X.max(axis=0) + 1
    for condition in rule.conditions:
        j = rule.domain.position[condition.feature]
        low[j], high[j] = max(low[j], condition.low), min(high[j], condition.high)
    rows = rng.uniform(low, high, (400, X.shape[1]))
    for _ in range(15):
        fresh = np.choose(rng.integers(3, size=rows.shape), [low, high, rng.uniform(low, high, rows.shape)])
        rows[20:] = np.where(rng.random(rows.shape) < 0.12, fresh, rows)[20:]
        assert rule.covers(rows).all()
        if (model.predict(rows) != rule.prediction).any():
            return True
        rows = np.tile(rows[model.predict_proba(rows)[:, rule.prediction].argsort()[:20]], (20, 1))
    return False


@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
@pytest.mark.parametrize(
    "model",
    [RandomForestClassifier(random_state=0), XGBClassifier(n_jobs=1), LGBMClassifier(n_jobs=1, verbose=-1)],
    ids=lambda model: type(model).__name__,
)
def test_no_covered_row_gets_another_label(model, load):
    rng, (X, y) = np.random.default_rng(0), load(return_X_y=True)
    rules = AnchoredExplainer(model.fit(X[::2], y[::2]), X[1::8], y[1::8])(X[[3, -1]], time_limit=0.5)
    assert not any(climb(model, rule, X, rng) for rule in rules)
    assert any(climb(model, replace(rule, conditions=rule.conditions[3:]), X, rng) for rule in rules)

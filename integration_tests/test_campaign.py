"""A slice of the campaign, and proof that it can fail."""

from dataclasses import replace

import numpy as np
import pytest

from anchorex_plugin.engine import cache
from anchorex_plugin.ir import builder
from anchorex_plugin.ir.conditions import Interval
from anchorex_plugin.ir.floats import above, below
from anchorex_plugin.ir.grid import Grid
from anchorex_plugin.search.searcher import Searcher

from .campaign.__main__ import main
from .campaign.trial import KINDS, run_trial


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_of_each_kind(kind):
    counts = (run_trial(seed, [kind]) for seed in range(5))
    assert any(own["covered rows judged"] for own in counts)


def test_the_command_prints_its_counts(capsys):
    assert main(["--models", "3", "--seed", "1", "--kinds", "sklearn_forest"]) == 0
    assert capsys.readouterr().out.split()[:4] == ["3", "models", "0", "faults"]


def flip_a_comparison(monkeypatch):
    """`<` for `<=`."""
    fold = builder.fold
    monkeypatch.setattr(builder, "fold", lambda m, s, d: fold(m, s._replace(threshold=below(s.threshold)), d))


def flip_missing_values(monkeypatch):
    fold = builder.fold
    monkeypatch.setattr(builder, "fold", lambda m, s, d: fold(m, s._replace(missing_left=~s.missing_left), d))


def flip_the_tie_rule(monkeypatch):
    scale = builder.scale_scores
    monkeypatch.setattr(builder, "scale_scores", lambda forest, decision: scale(forest, replace(decision, ties="last")))


def move_a_bound_by_one_float(monkeypatch):
    condition = Grid.condition

    def wider(*arguments):
        own = condition(*arguments)
        return replace(own, high=float(above(own.high))) if isinstance(own, Interval) and np.isfinite(own.high) else own

    monkeypatch.setattr(Grid, "condition", wider)


def give_up_on_anchors(monkeypatch):
    monkeypatch.setattr(Searcher, "find_anchors", lambda self, k: 0)


@pytest.mark.parametrize(
    "damage", [flip_a_comparison, flip_missing_values, flip_the_tie_rule, move_a_bound_by_one_float, give_up_on_anchors]
)
def test_a_planted_fault_is_caught(damage, monkeypatch):
    def campaign():
        for seed in range(60):
            run_trial(seed, ["sklearn_forest"])

    damage(monkeypatch)
    monkeypatch.setattr(cache, "check_fidelity", lambda *_, **__: None)  # or the explainer would catch it first
    with pytest.raises(AssertionError):
        campaign()

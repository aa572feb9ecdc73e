"""With budgets too small for any proof, the search runs on hopes. Its rules and flags must still match brute force."""

import time
from itertools import count, product

import numpy as np
import pytest

from anchorex_plugin.native.host import POLL, Runtime
from anchorex_plugin.prover import problem as offers
from anchorex_plugin.prover.query import PROVEN, REFUTED, UNKNOWN
from anchorex_plugin.search import loosening, runner, schedule
from anchorex_plugin.search.kernels import items, nogoods, steps
from anchorex_plugin.search.runner import StepRunner

from .brute_force import seeds
from .random_ir import Problem, constrained_problem, cuts_of, pick, random_rows, random_source, truth_of

_MOST_STEPS = 100_000


@pytest.fixture
def starve(monkeypatch):
    """Shrinks the budgets, and returns each step that is then taken, with its result."""
    taken, step = [], StepRunner.step

    def recorded(searcher, kind, *arguments, **options):
        assert len(taken) < _MOST_STEPS, "the search does not end"
        taken.append((kind, step(searcher, kind, *arguments, **options)))
        return taken[-1][1]

    def shrink(rng):
        look = pick(rng, 1, 100, 3000)
        monkeypatch.setattr(schedule, "_FIRST_BUDGET", pick(rng, 20, 300, 5000))
        monkeypatch.setattr(schedule, "_PARTS_FROM", pick(rng, 0, 1000))
        monkeypatch.setattr(schedule, "_TRIM_FROM", pick(rng, 0, 1000))
        monkeypatch.setattr(schedule, "_FIRST_SAMPLE", pick(rng, 1, 3, 512))
        monkeypatch.setattr(schedule, "_SAMPLE_GROWTH", 2)
        monkeypatch.setattr(runner, "_LEAST_BUDGET", pick(rng, 0, 0, 2000))
        monkeypatch.setattr(runner, "_EARLY_FOES", pick(rng, 0, 512))
        monkeypatch.setattr(runner, "_NODES_PER_EARLY_FOE", 1000)
        monkeypatch.setattr(schedule, "_ORDERS_FROM", pick(rng, 0, 4000))
        monkeypatch.setattr(schedule, "_FIRST_LOOK", look)
        monkeypatch.setattr(schedule, "_SECOND_LOOK", pick(rng, 1, 2) * look)
        monkeypatch.setattr(schedule, "_MOST_REGROWTH_NOGOODS", pick(rng, 0, 300))
        monkeypatch.setattr(schedule, "_DEEPEST_TO_FINISH", pick(rng, -1, 32))
        monkeypatch.setattr(loosening, "_MOST_NOGOODS_KEPT", pick(rng, 0, 1000))
        monkeypatch.setattr(loosening, "_WORK_ON_ONE_HOPE", pick(rng, 0, 300, 3000, 10**7))
        return taken

    monkeypatch.setattr(StepRunner, "step", recorded)
    return shrink


def mid_sized_problem(rng):
    """With a single cut per feature, taking in a reference and freeing a feature often give the same box."""
    n_features, n_cuts = rng.integers(4, 7), pick(rng, 1, 3, 4)
    source, _ = random_source(rng, n_features, rng.integers(15, 70), rng.integers(3, 6), n_cuts)
    references = random_rows(rng, source, rng.integers(10, 40), 0.1 * (rng.random(n_features) < 0.4))
    noise = rng.integers(len(source.classes), size=len(references))
    labels = np.where(rng.random(len(noise)) < pick(rng, 0, 0.1), noise, source.predict(references))
    return Problem(source, truth_of(source), cuts_of(source), references[:2], references, labels)


def any_problem(rng, monkeypatch):
    """Sometimes with so little room for masks that the checker has to split its boxes. Buffers start tiny."""
    for module in items, nogoods:
        monkeypatch.setattr(module, "FIRST_SIZE", 4)
    if rng.random() < 0.3:
        monkeypatch.setattr(offers, *pick(rng, ("_MOST_OFFERS", 0), ("_MASK_WORDS", 600)))
    return pick(rng, mid_sized_problem, mid_sized_problem, constrained_problem)(rng)


def ways_to_ask(problem):
    return {}, {"objective": "shortest"}, {"avoid": problem.names[:1]}, {"k": 2}


@pytest.mark.parametrize("seed", seeds(60))
def test_small_budgets_give_the_best_rule(seed, starve, monkeypatch):
    rng = np.random.default_rng([50, seed])
    problem = any_problem(rng, monkeypatch)
    explainer = problem.explainer()
    for options in ways_to_ask(problem):
        starve(rng).clear()
        for rule in explainer(problem.rows, time_limit=None, **options):
            problem.oracle(rule).expect_best(rule, options.get("k"))


@pytest.mark.parametrize("seed", seeds(12))
def test_stopping_in_the_middle_of_any_step(seed, starve, monkeypatch):
    rng, expired = np.random.default_rng([51, seed]), Runtime.expired

    def read_often(runtime):
        runtime.host.next_poll = runtime.host.work + 300
        return expired(runtime)

    monkeypatch.setattr(Runtime, "expired", read_often)
    monkeypatch.setattr(time, "perf_counter", count().__next__)
    problem = any_problem(rng, monkeypatch)
    explainer, rows = problem.explainer(), problem.rows[:1]
    for options in ways_to_ask(problem) if len(rows) else ():
        taken = starve(rng)
        n_readings = int(explainer(rows, time_limit=None, **options)[0].stats.seconds)
        # The search for anchors is stopped early, so limits run past the whole search's length.
        for ticks in np.unique(np.geomspace(1, 1.3 * n_readings + 2, 40).astype(int)).tolist():
            taken.clear()
            (rule,) = explainer(rows, time_limit=ticks, **options)
            oracle = problem.oracle(rule)
            oracle.expect_honest(rule)
            if rule.exists and not rule.stats.timed_out:
                oracle.expect_best(rule, options.get("k"))


@pytest.mark.parametrize("seed", seeds(3))
def test_an_interruption_at_any_poll_reaches_the_caller(seed, monkeypatch):
    problem = mid_sized_problem(np.random.default_rng([53, seed]))
    explainer, polls, last_poll = problem.explainer(), count(), None

    def interrupt(runtime):
        runtime.host.next_poll = runtime.host.work + 300
        if runtime.host.request == POLL and next(polls) == last_poll:
            raise KeyboardInterrupt
        return False

    monkeypatch.setattr(Runtime, "expired", interrupt)
    explainer(problem.rows, time_limit=None)
    for last_poll in np.linspace(0, 0.9 * next(polls), 50).astype(int):  # noqa: B007 - `interrupt` reads it
        polls = count()
        with pytest.raises(KeyboardInterrupt):
            explainer(problem.rows, time_limit=None)
    for rule in explainer(problem.rows, time_limit=None):
        problem.oracle(rule).expect_best(rule, None)


def test_small_budgets_reach_every_path(starve, monkeypatch):
    for seed in range(30):
        rng = np.random.default_rng([52, seed])
        problem, taken = any_problem(rng, monkeypatch), starve(rng)
        problem.explainer()(problem.rows, time_limit=None)
    assert set(product((steps.CONFIRM, steps.PROVE_TRIAL), (PROVEN, REFUTED, UNKNOWN))) <= set(taken)
    assert {(steps.GROW, False), (steps.WIDEN, False), (steps.REGROW, 0), (steps.CONFIRM_PART, 0)} <= set(taken)
    assert {(steps.TRIM, 0), (steps.LIST_MORE, 0)} <= set(taken)

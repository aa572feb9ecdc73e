"""The prover alone, against enumeration, on boxes that only just hold or only just fail."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier

from anchorex_plugin import AnchoredExplainer
from anchorex_plugin.ir.builder import Builder
from anchorex_plugin.ir.probing import widest_domain
from anchorex_plugin.ir.scoring import OUT_OF_REACH
from anchorex_plugin.ir.source import Decision, Input
from anchorex_plugin.prover import Prover, problem
from anchorex_plugin.prover.query import FULL_CAUTION, PROVEN, REFUTED, UNKNOWN

from .brute_force import World, meets, seeds
from .random_ir import (
    cuts_of,
    forest_cuts,
    pick,
    random_rows,
    random_source,
    source_of,
    total_scores,
    tree_of,
    truth_of,
)


class Bench:
    def __init__(self, source, missing=(), predict=None, cuts=None):
        domain = replace(widest_domain(source), missing=frozenset(missing))
        model = Builder(source).build(domain)
        self.grid, self.world = model.grid, World(domain, cuts or cuts_of(source), predict or truth_of(source))
        assert self.world.shape == tuple(self.grid.n_cells)
        self.prover = Prover(model)
        self.n_excused = 0

    def judge(self, corners, label, afresh=True):
        """Check the hull of some cells. Says whether it holds."""
        box, query = self.grid.hull(np.array(corners)), self.prover.query
        masks, others = self._masks(box, False), self.world.others(label)
        if afresh:
            self.prover.reset()
            query.origin[:], query.preferred[:] = corners[0], self.grid.hull(np.array(corners[:1]))
        self.prover.defend(label)
        outcome, holds = self.prover.check(box), not meets(masks, others)
        if outcome == REFUTED:
            region = self._masks(query.region, True)
            assert all((own & asked).any() for own, asked in zip(region, masks, strict=True))
            if query.near_tie:
                self.n_excused += holds
                return holds
            assert not meets(region, ~others), "a point of the region gets the label"
        assert outcome == (PROVEN if holds else REFUTED)
        return holds

    def _masks(self, box, is_region):
        sizes = enumerate(self.world.shape)
        return [np.isin(np.arange(size), self.grid.cells_in(box, f, is_region)) for f, size in sizes]

    def judge_borderline_boxes(self, rng, n_rows=3):
        """Grow a box from a random cell, one step at a time, keeping the steps that hold."""
        for _ in range(n_rows):
            origin = rng.integers(self.world.shape)
            corners, label = [origin], max(0, int(self.world.labels[tuple(origin)]))
            steps = [(f, cell) for f, size in enumerate(self.world.shape) for cell in range(size)]
            for f, cell in rng.permutation(steps):
                corner = np.where(np.arange(len(origin)) == f, cell, origin)
                corners += [corner] * self.judge([*corners, corner], label)


def lopsided_bench(rng, n_trees, depth, **options):
    """A model whose first class wins nearly everywhere, and narrowly, so that proofs are long."""
    source, leaves = random_source(rng, pick(rng, 5, 6), n_trees, depth, n_cuts=3, **options)
    rows = random_rows(rng, source, 2000, 0.05)
    totals = total_scores(source.trees, source.overrides, source.decision, rows)
    lead = np.quantile(totals[:, 1:].max(axis=1) - totals[:, 0], pick(rng, 0.9, 0.99, 1), method="lower")
    base = np.array(source.decision.base, float)
    base[0] += lead
    source = source_of(source.trees, source.inputs, replace(source.decision, base=base), source.overrides)
    missing = [name for name in source.names if rng.random() < 0.4 and not (options.get("plain") and depth % 2)]
    return Bench(source, missing), leaves in ("votes", "dyadic", "tiny")


@pytest.mark.parametrize("seed", seeds(30))
def test_borderline_boxes(seed):
    rng = np.random.default_rng([10, seed])
    bench, exact = lopsided_bench(rng, rng.integers(20, 70), rng.integers(2, 6), plain=seed % 2 == 0)
    bench.judge_borderline_boxes(rng)
    assert not (exact and bench.n_excused)


@pytest.mark.parametrize("seed", seeds(20))
def test_earlier_boxes_and_labels_do_not_change_an_answer(seed):
    """The prover keeps the trees as pruned for one box, and walks those for the boxes inside it."""
    rng = np.random.default_rng([15, seed])
    bench, _ = lopsided_bench(rng, rng.integers(10, 50), rng.integers(2, 6), leaves="dyadic", plain=seed % 2 == 0)
    cells = rng.integers(bench.world.shape, size=(6, len(bench.world.shape)))
    bench.judge(cells, 0)
    for _ in range(60):
        corners = rng.permutation(cells)[: rng.integers(1, 7)]
        own_label = max(0, int(bench.world.labels[tuple(corners[0])]))
        bench.judge(corners, pick(rng, own_label, own_label, 1), afresh=False)
    assert bench.n_excused == 0


@pytest.mark.parametrize("seed", seeds(10))
def test_near_misses_do_not_pass_for_counterexamples_later(seed):
    """The prover keeps the offers behind a counterexample, which must not outlive the need that they were for."""
    rng = np.random.default_rng([16, seed])
    bench, _ = lopsided_bench(rng, 40, 4, leaves="dyadic", n_classes=2)
    prover, n_near_misses = bench.prover, 0
    target = prover.model.scoring.targets(0)[0]
    for corners in rng.integers(bench.world.shape, size=(30, 2, len(bench.world.shape))):
        prover.defend(0)
        prover.query.caution = FULL_CAUTION - 1
        cautious = prover.check(bench.grid.hull(corners))
        prover.query.caution = 0
        holds = bench.judge(corners, 0, afresh=False)
        assert holds or cautious == REFUTED
        n_near_misses += holds and cautious == REFUTED
        prover.reach(target._replace(need=-OUT_OF_REACH), bench.grid.hull(corners))
        bench.judge(corners, 0, afresh=False)
    assert n_near_misses


@pytest.mark.parametrize("seed", seeds(8))
def test_boxes_too_large_for_the_masks(seed, monkeypatch):
    monkeypatch.setattr(problem, *pick(np.random.default_rng(seed), ("_MOST_OFFERS", 0), ("_MASK_WORDS", 1500)))
    rng = np.random.default_rng([11, seed])
    bench, _ = lopsided_bench(rng, 90, 6, leaves="dyadic", plain=seed % 2 == 0)
    bench.judge_borderline_boxes(rng, n_rows=2)
    assert bench.n_excused == 0


@pytest.mark.parametrize("seed", seeds(8))
def test_a_proof_that_is_stopped_or_paused_can_be_asked_again(seed, monkeypatch):
    rng = np.random.default_rng([14, seed])
    if seed % 4:
        monkeypatch.setattr(problem, *pick(rng, ("_MOST_OFFERS", 0), ("_MASK_WORDS", 700)))
    bench, _ = lopsided_bench(rng, 120, 6, leaves="dyadic", plain=True)
    prover = bench.prover

    def in_instalments(box):
        query, runtime = prover.query, prover.runtime
        query.box[:], query.budget, query.resumable, runtime.deadline = box, 2000, 1, -np.inf
        assert prover.answer() == UNKNOWN
        runtime.deadline = np.inf
        return next(outcome for outcome in iter(prover.answer, None) if outcome != UNKNOWN)

    monkeypatch.setattr(prover, "check", in_instalments)
    bench.judge_borderline_boxes(rng, n_rows=2)
    assert bench.n_excused == 0


def staircase(column, gains, start=0):
    """A balanced tree that gives `gains[i]` to the value `i`."""
    half = len(gains) // 2
    if not half:
        return float(gains[0])
    left, right = staircase(column, gains[:half], start), staircase(column, gains[half:], start + half)
    return column, start + half - 1, False, -1, left, right


@pytest.mark.parametrize("n_leaves", [63, 64, 65, 128, 129, 150, 200])
def test_a_tree_whose_live_leaves_span_three_words(n_leaves):
    rng = np.random.default_rng(n_leaves)
    gains = rng.permutation(n_leaves) + 1
    for winner in np.argsort(gains)[[0, n_leaves // 2, -1]]:
        rest = np.where(np.arange(n_leaves) == winner, n_leaves + 1 - gains, 0)
        sides = np.arange(n_leaves) < winner, np.arange(n_leaves) > winner
        trees = [tree_of(staircase(0, own), 1) for own in (gains, rest)]
        trees += [tree_of((0, winner - 0.5 + i, False, -1, float(i), 1.0 - i), 1) for i in range(2) if sides[i].any()]
        bench = Bench(source_of(trees, [Input("integer")], Decision([n_leaves + len(trees) - 2, 0])))
        assert np.flatnonzero(bench.world.labels).tolist() == [winner]
        assert not bench.judge([[0], [n_leaves - 1]], 0)
        for side in filter(np.any, sides):
            assert bench.judge(np.flatnonzero(side)[:, None], 0)


@pytest.mark.parametrize("tiny", [2.0**-24, 1e-11])
@pytest.mark.parametrize("opposed", [False, True])
def test_tiny_gains_beside_large_ones(tiny, opposed):
    def stump(column, left, right):
        return tree_of((column, 0, False, -1, left, right), 1)

    trees = [
        stump(0, 1.0, 0.0),
        stump(0, 0.0, 1.0),
        stump(1, tiny, 0.0),
        stump(2 - opposed, 0.0, tiny),
        stump(2, 0.0, 0.0),
    ]
    bench = Bench(source_of(trees, [Input()] * 3, Decision([1 + 1.5 * tiny, 0])))
    assert bench.judge([[0, 0, 0], [1, 1, 1]], 0) == opposed
    assert bench.n_excused == 0


@pytest.mark.parametrize("seed", seeds(4))
def test_thresholds_with_no_float32_between_them(seed):
    rng = np.random.default_rng([12, seed])
    X, y = 2.0**23 + rng.integers(0, 5, (80, 3)), rng.integers(0, 2, 80)
    forest = ExtraTreesClassifier(9, max_depth=4, random_state=seed).fit(X, y)
    bench = Bench(AnchoredExplainer(forest).model.source, predict=forest.predict, cuts=forest_cuts(forest))
    assert bench.world.shape == (5, 5, 5)
    bench.judge_borderline_boxes(rng)


@pytest.mark.parametrize("odd_one", range(8))
def test_the_real_model_settles_each_near_tie_on_its_own(odd_one):
    """All leaves tie, and only the library knows that one of them goes the other way."""

    def predict(rows):
        values = (rows if isinstance(rows, np.ndarray) else rows.to_numpy())[:, 0].astype(float)
        return (values.clip(0, 7) == odd_one).astype(int)

    source = source_of([tree_of(staircase(0, np.zeros(8)), 1)], [Input("integer")], Decision([0, 0], blur=0.1))
    bench = Bench(replace(source, predict=predict), predict=predict)
    for low, high in (0, 7), (0, 3), (4, 7), (2, 5):
        assert bench.judge([[low], [high]], 0) == (not low <= odd_one <= high)
        assert not bench.prover.query.near_tie

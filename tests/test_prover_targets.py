"""The prover on its own must reach the highest sum in a box, and prove that nothing more can be reached.

Local search finds most counterexamples first and would hide a rule that prunes too much, so it is mostly switched off.
"""

import subprocess
import sys
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from anchorex_plugin.ir.builder import Builder
from anchorex_plugin.ir.probing import widest_domain
from anchorex_plugin.ir.scoring import NO_SCORE, Target
from anchorex_plugin.prover import Prover, problem, prove
from anchorex_plugin.prover.query import PROVEN, REFUTED, UNKNOWN

from .brute_force import seeds
from .random_ir import pick, random_source, total_scores


class Sums:
    """A random model with exact sums, and those sums in every cell."""

    def __init__(self, rng, leaves, plain):
        n_features, n_cuts = pick(rng, (6, 3), (7, 2), (11, 1)) if plain else (6, 3)
        source, _ = random_source(rng, n_features, rng.integers(30, 120), rng.integers(2, 5), n_cuts, 3, leaves, plain)
        source = replace(source, decision=replace(source.decision, base=np.zeros(3), ties="first", repeatable=True))
        missing = frozenset(name for name in source.names if not plain and rng.random() < 0.4)
        self.model = Builder(source).build(replace(widest_domain(source), missing=missing))
        self.grid, self.prover = self.model.grid, Prover(self.model)
        self.cells = np.array(list(product(*map(range, self.grid.n_cells))))
        totals = total_scores(source.trees, source.overrides, source.decision, self.grid.point(self.cells))
        self.sums = np.column_stack([totals * self.model.scoring.scale, np.zeros(len(totals))]).astype(np.int64)

    def questions(self, rng, count):
        """Boxes, each with a target at its highest sum. Signs repeat, so that the pruned trees are used."""
        signs = 0, 1
        for _ in range(count):
            signs = pick(rng, signs, signs, tuple(rng.permutation([NO_SCORE, 0, 1, 2])[:2]))
            box = self.grid.hull(self.cells[rng.integers(len(self.cells), size=pick(rng, 2, 3, 5, 30))])
            gains = self.sums[:, signs[0]] - self.sums[:, signs[1]]
            yield box, Target(*signs, gains[self.grid.contains(box, self.cells).all(axis=1)].max()), gains

    def expect_highest(self, box, target, gains):
        kind, region = self.prover.reach(target, box)
        assert kind == "clear"
        inside = [np.isin(cells, self.grid.cells_in(region, f, True)) for f, cells in enumerate(self.cells.T)]
        assert set(gains[np.all(inside, axis=0)]) == {target.need}
        assert self.prover.reach(target._replace(need=target.need + 1), box).kind == "none"


@pytest.mark.parametrize("seed", seeds(48))
def test_branching_alone_finds_the_highest_sum(seed, monkeypatch):
    rng = np.random.default_rng([70, seed])
    monkeypatch.setattr(prove, "_FIRST_TURNS", 0)
    monkeypatch.setattr(problem, "_CACHED_OFFERS", pick(rng, 1, 3, 1024))
    sums = Sums(rng, ("votes", "dyadic")[seed % 2], plain=seed % 4 < 2)
    for question in sums.questions(rng, 25):
        sums.expect_highest(*question)


@pytest.mark.parametrize("seed", seeds(8))
def test_local_search_and_polishing_keep_the_highest_sum(seed):
    rng = np.random.default_rng([71, seed])
    sums = Sums(rng, ("votes", "dyadic")[seed % 2], plain=seed % 4 < 2)
    sums.prover.query.polish = 8
    for question in sums.questions(rng, 15):
        sums.expect_highest(*question)


@pytest.mark.parametrize("seed", seeds(8))
def test_a_paused_proof_serves_only_its_own_box_and_target(seed, monkeypatch):
    rng = np.random.default_rng([72, seed])
    monkeypatch.setattr(prove, "_FIRST_TURNS", 0)
    sums = Sums(rng, "dyadic", plain=True)
    prover, query, whole, n_paused = sums.prover, sums.prover.query, sums.grid.box(), 0

    def ask(box):
        query.box[:], query.budget, query.resumable = box, 1, 1
        return prover.answer()

    def finish(box):
        return next(outcome for outcome in iter(lambda: ask(box), None) if outcome != UNKNOWN)

    for box, target, gains in sums.questions(rng, 12):
        beyond = target._replace(need=target.need + 1)
        prover.aim([beyond])
        n_paused += ask(whole) == UNKNOWN
        assert finish(box) == PROVEN
        for _ in range(rng.integers(1, 6)):
            ask(box)
        prover.aim([target])
        assert finish(box) == REFUTED
        prover.aim([beyond._replace(need=gains.max() + 1), beyond])
        assert finish(whole) == (REFUTED if gains.max() > target.need else PROVEN)
    assert n_paused


def test_the_prover_needs_no_search():
    code = "import sys, anchorex_plugin.prover; sys.exit('anchorex_plugin.search' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

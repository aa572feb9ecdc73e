"""A model as kernels see it."""

import numpy as np

from anchorex_plugin.ir.model import Model
from anchorex_plugin.ir.scoring import SCORE_BITS
from anchorex_plugin.native.jit import kernel
from anchorex_plugin.native.memory import Bytes, Ints, Longs, State
from anchorex_plugin.prover.grid import GridArrays, interval, set_interval

ALL_SCORES, CLAUSE = -1, -2
HARD_GAIN = 1 << (SCORE_BITS + 3)
"""What keeping a clause is worth: more than all real trees together."""


class Trees(State):
    """The model, shared by all threads. A clause is one more tree, whose broken leaf costs more than any can gain."""

    grid: GridArrays
    score_width: int
    roots: Ints
    target: Ints
    """The score that each tree adds to, or ALL_SCORES or CLAUSE."""
    nodes: Ints
    """Pairs: a literal and the left child, or the literal after the last and a leaf."""
    scores: Longs
    charge: Longs
    first_test: Ints
    test_feature: Ints
    test_cut: Ints
    test_first_flag: Ints
    flags: Bytes
    repeatable: int

    def __init__(self, model: Model) -> None:
        forest, scoring, tests = model.forest, model.scoring, model.tests
        n_leaves, width = scoring.scores.shape
        leaf = 2 * len(tests.cut)
        literals = np.append(model.split_literal, np.int32(leaf))  # a leaf's split is -1
        nodes = [np.column_stack([literals[forest.split], forest.child])]
        roots, n_nodes = list(range(len(forest.target))), len(forest.child)
        for clause in model.clauses:
            chain = [[(literal, n_nodes + 2 * i + 1), (leaf, n_leaves)] for i, literal in enumerate(clause)]
            nodes += [np.reshape(chain, (-1, 2)), np.array([[leaf, n_leaves + 1]])]
            roots.append(n_nodes)
            n_nodes += 2 * len(clause) + 1
        super().__init__(
            grid=GridArrays(model.grid),
            score_width=width,
            roots=roots,
            target=np.append(forest.target, np.full(len(model.clauses), CLAUSE)),
            nodes=np.concatenate(nodes, dtype=np.int32, casting="unsafe") if model.clauses else nodes[0],
            scores=np.append(scoring.scores, np.repeat([0, -HARD_GAIN], width)) if model.clauses else scoring.scores,
            charge=np.append(scoring.charge, [0, 0]) if model.clauses else scoring.charge,
            first_test=np.searchsorted(tests.feature, np.arange(len(model.grid.n_cells) + 1)),
            test_feature=tests.feature,
            test_cut=tests.cut,
            test_first_flag=tests.first_flag,
            flags=tests.flags,
            repeatable=model.source.decision.repeatable,
        )


@kernel
def narrow(trees: Trees, region: Ints, literal: int) -> None:
    """Keep the part of a region in which a literal holds."""
    grid, test = trees.grid, literal >> 1
    f, cut = trees.test_feature[test], trees.test_cut[test]
    low, high = interval(grid, region, f)
    if literal & 1:
        set_interval(grid, region, f, max(low, cut + 1), high)
    else:
        set_interval(grid, region, f, low, min(high, cut))
    offset = trees.test_first_flag[test] - grid.first_loose[f]
    for slot in range(grid.first_loose[f], grid.first_loose[f + 1]):
        region[slot] &= trees.flags[offset + slot] ^ literal & 1

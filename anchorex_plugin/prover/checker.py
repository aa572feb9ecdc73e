"""The compiled checker as Python sees it."""

from __future__ import annotations

import numpy as np

from anchorex_plugin.ir.model import Model
from anchorex_plugin.native.host import SETTLE, Line
from anchorex_plugin.prover.prove import prove
from anchorex_plugin.prover.state import (
    CLAUSE,
    CUT_FIELDS,
    HARD_GAIN,
    MOVE_FIELDS,
    N_PLANES,
    N_SWAP_ROWS,
    Branching,
    Conflicts,
    LocalSearch,
    Paused,
    Problem,
    Prover,
    Pruned,
    Swaps,
    Trees,
    Walk,
)
from anchorex_plugin.search.checker import PROVEN, REFUTED, UNKNOWN, Query

_MOST_OFFERS = 1 << 15
_MASK_WORDS = 1 << 21
_TREE_WALKS_PER_ROW = 4000
"""Near-ties are settled by the real model, at most this often for one tree and proportionally less for more."""


def trees_of(model: Model) -> Trees:
    """Lay the model out for the kernels."""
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
    labels = range(len(model.classes))
    return Trees(
        n_classes=len(labels),
        score_width=width,
        roots=roots,
        target=np.append(forest.target, [CLAUSE] * len(model.clauses)),
        nodes=np.concatenate(nodes, dtype=np.int32, casting="unsafe") if model.clauses else nodes[0],
        scores=np.append(scoring.scores, np.repeat([0, -HARD_GAIN], width)) if model.clauses else scoring.scores,
        charge=np.append(scoring.charge, [0, 0]) if model.clauses else scoring.charge,
        first_test=np.searchsorted(tests.feature, np.arange(len(model.grid.n_cells) + 1)),
        test_feature=tests.feature,
        test_cut=tests.cut,
        test_first_flag=tests.first_flag,
        flags=tests.flags,
        needs=[scoring.need(label) for label in labels],
        exact_ties=[scoring.exact_tie(label) for label in labels],
        doubt=scoring.doubt,
        repeatable=model.source.decision.repeatable,
    )


class CompiledChecker:
    """One thread's checker for an ensemble of trees."""

    def __init__(self, model: Model, trees: Trees, query: Query, line: Line) -> None:
        self._model, self._query, self._line = model, query, line
        self._prover = _allocate(trees, query)
        self._settled: dict[bytes, int] = {}
        line.growable.append(self._prover)
        line.handlers[SETTLE] = self._settle
        query.function, query.argument = prove.load(), self._prover.address

    def reset(self) -> None:
        self._prover.paused.n_pending = self._prover.rival = self._prover.local.random = 0
        self._prover.point.fill(0)
        self._prover.walk.box.fill(-1)
        self._prover.pruned.contest = -1
        self._settled.clear()

    def check(self) -> int:
        return self._line.run(prove, self._prover)

    def _settle(self) -> int:
        model, cells = self._model, self._prover.point[None, : self._query.space.n_features]
        leaves = model.leaves(cells).tobytes()
        if leaves not in self._settled:
            if len(self._settled) >= max(16, _TREE_WALKS_PER_ROW // max(1, len(model.forest.target))):
                return UNKNOWN
            self._settled[leaves] = model.ask(model.theory.decode(model.grid.point(cells)))[0]
            self._line.host.next_poll = 0
        return PROVEN if self._settled[leaves] == self._query.label else REFUTED


def _allocate(trees: Trees, query: Query) -> Prover:
    """Sizes are worst cases, but for the bits and masks: a box that needs more of those is split."""
    n_slots, n_features = query.space.n_slots, query.space.n_features
    n_nodes, n_trees, n_tests = len(trees.nodes) // 2, len(trees.roots), len(trees.test_cut)
    n_forks, n_cuts = n_nodes // 2 + n_trees + 1, n_tests + n_features + 1
    n_bits = min(_MOST_OFFERS, 2 * (n_nodes + n_trees)) + 1024
    n_words = n_bits // 64 + 8

    walk = Walk()
    walk.allocate(n_slots, "box")
    walk.allocate(2 * n_tests + 1, "sides")
    walk.allocate(2 * n_nodes + 4, "queue")
    walk.allocate(n_forks + 1, "fork_literal", "fork_parent", "leaves", "leaf_edge", "offer_edge", "offer_key")
    walk.allocate(n_forks, "fork_tree")
    walk.fork_tree[:n_trees] = range(n_trees)
    walk.allocate(2 * n_forks, "least", "most")
    walk.allocate(n_trees + 2, "sign", "first_offer")

    pruned = Pruned()
    pruned.allocate(n_slots, "box")
    pruned.allocate(4 * n_forks, "nodes")
    pruned.allocate(2 * n_forks, "gain")

    problem = Problem()
    problem.allocate(n_trees, "tree_start", "tree_end", "tree_mask")
    problem.allocate(n_words, "starts", "guards")
    problem.allocate(n_bits, "gain", "tree_at", "tie_start", "tie_end", "first_literal", "end_literal")
    problem.allocate(32 * n_bits, "literals")
    problem.allocate(n_tests // 64 + 1, "used_tests")
    problem.allocate(2 * n_tests, "local_test", "tests", "opposing")
    problem.allocate(min(_MASK_WORDS, (6 * n_cuts + n_slots + 8) * n_words), "masks")
    problem.allocate(n_features + 1, "features", "first_local", "below_row", "above_row", "first_rival_cell")
    problem.allocate(n_slots, "loose_row", "rival_cells")
    problem.allocate(n_cuts * CUT_FIELDS, "cuts")

    conflicts = Conflicts()
    conflicts.allocate(n_trees + 2, "cap", "gap", "best_gain", "trail", "involved", "is_involved")
    conflicts.allocate(2 * n_words, "tiers", "active", "units", "unit_guards", "alive", "known", "blamed")
    conflicts.allocate((min(n_trees, n_bits) + 2) * n_words, "killed")
    conflicts.allocate(n_bits, "opposed_row")
    conflicts.allocate(min(n_bits, 1024) * n_words, "opposed_rows")

    branching = Branching()
    branching.allocate(n_cuts + 1, "open_cuts", "n_open", "branch_cut", "next_option", "end_option", "work_before")
    branching.allocate(2 * n_cuts + n_slots, "option", "option_key")
    branching.allocate(n_features, "loose_state", "loose_log", "banned_at")
    branching.allocate(N_PLANES * n_words, "opposed", "planes")
    branching.allocate(2 * n_bits + 1024, "weights", "group_start", "group_weight")

    local = LocalSearch()
    local.allocate(n_features + 1, "first_move", "current")
    local.allocate(MOVE_FIELDS * (n_cuts + n_slots), "moves", "distance")
    local.allocate(8 * n_words, "starts", "planes")

    swaps = Swaps(n_planes=max(2, n_trees.bit_length()))
    swaps.allocate(max(N_SWAP_ROWS, swaps.n_planes) * n_words, "rows", "counts")

    parts = {"walk": walk, "pruned": pruned, "problem": problem, "conflicts": conflicts, "branching": branching}
    prover = Prover(space=query.space, host=query.host, query=query, trees=trees, local=local, swaps=swaps, **parts)
    prover.paused = Paused(box=np.zeros(n_slots))
    prover.allocate(n_slots, "asked", "box", "pending")
    prover.allocate(n_features, "point", "pull_order", "pull_key")
    return prover

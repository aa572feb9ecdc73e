"""The trees as an earlier walk left them: only its forks, down to where the gain is constant.

A box inside that walk's box gets the same offers from these far fewer nodes, which also stay in the cache.
"""

from anchorex_plugin.native.bitsets import copy
from anchorex_plugin.native.jit import kernel, small_kernel
from anchorex_plugin.prover.state import Prover


@small_kernel
def _contest(prover: Prover) -> int:
    return prover.query.label * prover.trees.n_classes + prover.rival


@kernel
def can_use_pruned(prover: Prover) -> bool:
    """Settling a near-tie needs every fork, even among leaves of equal gain."""
    pruned, box = prover.pruned, prover.box
    outside = False
    for slot in range(len(box)):
        outside |= box[slot] > pruned.box[slot]
    return pruned.contest == _contest(prover) and not outside and not prover.careful


@kernel
def keep_pruned(prover: Prover) -> None:
    walk, pruned = prover.walk, prover.pruned
    nodes, gain, least, most, leaf = pruned.nodes, pruned.gain, walk.least, walk.most, len(walk.sides) - 1
    copy(pruned.box, prover.box)
    pruned.contest = _contest(prover)
    for edge in range(2 * walk.n_forks):
        nodes[2 * edge], nodes[2 * edge + 1], gain[edge] = leaf, edge, least[edge]
    for fork in range(len(prover.trees.roots), walk.n_forks):
        edge = walk.fork_parent[fork]
        if least[edge] < most[edge]:
            nodes[2 * edge], nodes[2 * edge + 1] = walk.fork_literal[fork], 2 * fork
    prover.host.work += 3 * walk.n_forks

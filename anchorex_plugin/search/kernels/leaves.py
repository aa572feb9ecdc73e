"""The shortcut for a single tree: every feasible leaf of another class is a nogood, and there are no others."""

from anchorex_plugin.native.bitsets import copy
from anchorex_plugin.native.jit import kernel
from anchorex_plugin.native.memory import Ints
from anchorex_plugin.prover.grid import is_inhabited
from anchorex_plugin.prover.trees import Trees, narrow
from anchorex_plugin.search.kernels.context import SearchContext
from anchorex_plugin.search.kernels.nogoods import Nogoods, learn


class Leaves(SearchContext):
    trees: Trees
    nogoods: Nogoods
    classes: Ints
    """Pairs of a leaf's node and its class. Empty where the shortcut does not apply."""
    parents: Ints


@kernel
def learn_leaves(leaves: Leaves) -> None:
    grid, trees, region = leaves.grid, leaves.trees, leaves.query.region
    for i in range(0, len(leaves.classes) - 1, 2):
        if leaves.classes[i + 1] == leaves.query.label:
            continue
        copy(region, leaves.outer)
        node = leaves.classes[i]
        while node > 0:
            parent = leaves.parents[node]
            narrow(trees, region, trees.nodes[2 * parent] ^ node - trees.nodes[2 * parent + 1])
            node = parent
        if is_inhabited(grid, region):
            learn(leaves.nogoods, region)
    leaves.nogoods.n_known = leaves.nogoods.count

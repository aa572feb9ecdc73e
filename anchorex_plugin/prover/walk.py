"""Stage 1: walk the trees under a box, and list what each can offer toward the target."""

from anchorex_plugin.native.bitsets import copy, exceeds, sort_by_key
from anchorex_plugin.native.host import spend
from anchorex_plugin.native.jit import kernel, small_kernel
from anchorex_plugin.native.memory import Bytes, Ints, Longs, State
from anchorex_plugin.prover.grid import interval
from anchorex_plugin.prover.query import FULL_CAUTION, MINUS, PLUS, Context, current_target, need_of
from anchorex_plugin.prover.trees import ALL_SCORES

_CAN_HOLD, _CAN_FAIL, _OPEN = 1, 2, 3


class Pruned(State):
    """The forks of an earlier walk, as trees whose nodes are its edges, down to where the gain is constant.

    A box inside that walk's box gets the same offers from these far fewer nodes, which also stay in the cache.
    """

    box: Ints
    signs: int
    """Which scores the gains add and take away, or -1."""
    nodes: Ints
    gain: Longs


class Walk(Context):
    """The trees under one box. A *fork* is a node that the box leaves open; fork `i` has edges `2i` and `2i + 1`.

    Fork `t` stands above tree `t`, with edge `2t` to its root.
    """

    pruned: Pruned
    careful: int
    """How many near-ties were settled in the label's favour. After one, only complete splits of a box are sound."""
    known: Ints
    """The region that `sides` describes."""
    sides: Bytes
    """Per literal: 1 if it can be true, plus 2 if it can be false."""
    is_pruned: int
    """The last walk was of the pruned copy."""
    queue: Ints
    n_forks: int
    fork_literal: Ints
    fork_parent: Ints
    fork_tree: Ints
    n_leaves: int
    leaves: Ints
    leaf_edge: Ints
    least: Longs
    """Per edge, the least and the most gain under it."""
    most: Longs
    sign: Ints
    """Per tree, how its single score counts toward the target."""
    offer_edge: Ints
    """An *offer* is a highest edge under which the gain is constant and above its tree's least. They go by tree."""
    offer_key: Longs
    first_offer: Ints
    need: int
    """What the offers must add up to: the target's need, less each tree's least gain."""
    votes: Ints

    def __init__(self, context: Context) -> None:
        super().__init__(context, pruned=Pruned())
        n_nodes, n_trees, n_tests = len(self.trees.nodes) // 2, len(self.trees.roots), len(self.trees.test_cut)
        n_forks = n_nodes // 2 + n_trees + 1
        self.allocate(self.grid.n_slots, "known")
        self.allocate(2 * n_tests + 1, "sides", "votes")
        self.allocate(2 * n_nodes + 4, "queue")
        self.allocate(n_forks + 1, "fork_literal", "fork_parent", "fork_tree", "leaves", "leaf_edge")
        self.allocate(n_forks + 1, "offer_edge", "offer_key")
        self.fork_tree[:n_trees] = range(n_trees)
        self.allocate(2 * n_forks, "least", "most")
        self.allocate(n_trees + 2, "sign", "first_offer")
        self.pruned.allocate(self.grid.n_slots, "box")
        self.pruned.allocate(4 * n_forks, "nodes")
        self.pruned.allocate(2 * n_forks, "gain")


@small_kernel
def signs_of(walk: Walk) -> int:
    target = current_target(walk.query)
    return (target[PLUS] + 1) << 32 | target[MINUS] + 1


@kernel
def _can_use_pruned(walk: Walk) -> bool:
    """Settling a near-tie needs every fork, even among leaves of equal gain."""
    return walk.pruned.signs == signs_of(walk) and not exceeds(walk.box, walk.pruned.box) and not walk.careful


@kernel
def keep_pruned(walk: Walk) -> None:
    pruned = walk.pruned
    nodes, gain, least, most, leaf = pruned.nodes, pruned.gain, walk.least, walk.most, len(walk.sides) - 1
    copy(pruned.box, walk.box)
    pruned.signs = signs_of(walk)
    for edge in range(2 * walk.n_forks):
        nodes[2 * edge], nodes[2 * edge + 1], gain[edge] = leaf, edge, least[edge]
    for fork in range(len(walk.trees.roots), walk.n_forks):
        edge = walk.fork_parent[fork]
        if least[edge] < most[edge]:
            nodes[2 * edge], nodes[2 * edge + 1] = walk.fork_literal[fork], 2 * fork
    walk.host.work += 3 * walk.n_forks


@kernel
def _update_sides(walk: Walk) -> bool:
    """Decide the tests of each feature on which the box differs from the last one. Says whether any did."""
    grid, trees, box, known, sides = walk.grid, walk.trees, walk.box, walk.known, walk.sides
    cuts, first_loose, flags = trees.test_cut, grid.first_loose, trees.flags
    any_change, work = False, 2 * grid.n_features
    for f in range(grid.n_features):
        changed = (box[2 * f] != known[2 * f]) | (box[2 * f + 1] != known[2 * f + 1])
        n_loose = 0
        for slot in range(first_loose[f], first_loose[f + 1]):
            changed |= box[slot] != known[slot]
            known[slot] = box[slot]
            n_loose += box[slot]
        if not changed:
            continue
        any_change = True
        known[2 * f], known[2 * f + 1] = box[2 * f], box[2 * f + 1]
        low, high = interval(grid, box, f)
        if low > high:
            low, high = 1 << 30, -2
        first, end = trees.first_test[f], trees.first_test[f + 1]
        for test in range(first, end):
            holds, fails = low <= cuts[test], high > cuts[test]
            sides[2 * test] = holds * _CAN_HOLD + fails * _CAN_FAIL
            sides[2 * test + 1] = fails * _CAN_HOLD + holds * _CAN_FAIL
        for slot in range(first_loose[f], first_loose[f + 1]):
            if box[slot]:
                for test in range(first, end):
                    member = flags[trees.test_first_flag[test] + slot - first_loose[f]]
                    sides[2 * test] |= _CAN_FAIL - member
                    sides[2 * test + 1] |= _CAN_HOLD + member
        work += (end - first) * (1 + 4 * n_loose) // 4
    walk.host.work += work
    return any_change


@kernel
def _descend(walk: Walk) -> None:
    """Breadth first and without a branch, so that cache misses overlap and nothing is mispredicted."""
    trees = walk.trees
    nodes, sides, queue = walk.pruned.nodes if walk.is_pruned else trees.nodes, walk.sides, walk.queue
    fork_literal, fork_parent, leaves, leaf_edge = walk.fork_literal, walk.fork_parent, walk.leaves, walk.leaf_edge
    head = tail = n_leaves = 0
    n_forks = len(trees.roots)
    for t in range(n_forks):
        queue[tail], queue[tail + 1] = 2 * t if walk.is_pruned else trees.roots[t], 2 * t
        tail += 2 * (walk.sign[t] != 0 or walk.careful != 0)
    while head < tail:
        level_end = tail
        while head < level_end:
            node, edge = queue[head], queue[head + 1]
            head += 2
            literal, child = nodes[2 * node], nodes[2 * node + 1]
            side = sides[literal]
            is_fork = side == _OPEN
            leaves[n_leaves], leaf_edge[n_leaves] = child, edge
            fork_literal[n_forks], fork_parent[n_forks] = literal, edge
            queue[tail], queue[tail + 1] = child + (side == _CAN_FAIL), 2 * n_forks if is_fork else edge
            queue[tail + 2], queue[tail + 3] = child + 1, 2 * n_forks + 1
            n_leaves += side == 0
            n_forks += is_fork
            tail += (side & 2) + 2 * (side & 1)
    walk.n_forks, walk.n_leaves = n_forks, n_leaves
    for fork in range(len(trees.roots), n_forks):
        walk.fork_tree[fork] = walk.fork_tree[fork_parent[fork] >> 1]
    spend(walk.host, tail if walk.is_pruned else 2 * tail)


@kernel
def walk_trees(walk: Walk) -> int:
    """Bound the gain under every edge, and set the need. Returns the slack: most gain less need."""
    trees, target = walk.trees, current_target(walk.query)
    plus, minus = target[PLUS], target[MINUS]
    n_trees, width = len(trees.roots), trees.score_width
    least, most, sign = walk.least, walk.most, walk.sign
    for t in range(n_trees):
        score = trees.target[t]
        sign[t] = 1 if score < 0 else (score == plus) - (score == minus)
        least[2 * t] = most[2 * t] = 0
    was_pruned, walk.is_pruned = walk.is_pruned, _can_use_pruned(walk)
    if _update_sides(walk) or width == 1 or was_pruned or walk.is_pruned or walk.careful or walk.n_forks == 0:
        _descend(walk)
    for i in range(walk.n_leaves):
        leaf, edge = walk.leaves[i], walk.leaf_edge[i]
        if walk.is_pruned:
            least[edge] = most[edge] = walk.pruned.gain[leaf]
            continue
        t = walk.fork_tree[edge >> 1]
        if trees.target[t] == ALL_SCORES:
            gain = trees.scores[leaf * width + plus] if plus >= 0 else 0
            gain -= trees.scores[leaf * width + minus] if minus >= 0 else 0
        else:
            gain = sign[t] * trees.scores[leaf * width]
        least[edge] = most[edge] = gain + trees.charge[leaf] * (sign[t] != 0)
    for fork in range(walk.n_forks - 1, n_trees - 1, -1):
        edge = walk.fork_parent[fork]
        least[edge] = min(least[2 * fork], least[2 * fork + 1])
        most[edge] = max(most[2 * fork], most[2 * fork + 1])
    need = need_of(walk.query)
    slack = -need
    for t in range(n_trees):
        need -= least[2 * t]
        slack += most[2 * t]
    walk.need = need - max(slack, 0) // FULL_CAUTION * walk.query.caution
    spend(walk.host, 4 * walk.n_leaves + 3 * n_trees)
    return slack


@kernel
def list_offers(walk: Walk) -> None:
    """Group the offers by tree, best first. Their keys are their gains above the tree's least, negated."""
    n_trees = len(walk.trees.roots)
    least, most, first, found, fork_tree = walk.least, walk.most, walk.first_offer, walk.queue, walk.fork_tree
    for t in range(n_trees + 2):
        first[t] = 0
    n_found = 0
    for edge in range(2 * n_trees, 2 * walk.n_forks):
        t, parent = fork_tree[edge >> 1], walk.fork_parent[edge >> 1]
        found[n_found] = edge
        n_found += (least[edge] == most[edge]) & (least[parent] < most[parent]) & (least[edge] > least[2 * t])
    for i in range(n_found):
        first[fork_tree[found[i] >> 1] + 2] += 1
    for t in range(n_trees):
        first[t + 2] += first[t + 1]
    for i in range(n_found):
        edge = found[i]
        t = fork_tree[edge >> 1]
        walk.offer_edge[first[t + 1]] = edge
        walk.offer_key[first[t + 1]] = least[2 * t] - least[edge]
        first[t + 1] += 1
    for t in range(n_trees):
        if first[t + 1] - first[t] > 1:
            sort_by_key(walk.offer_key, walk.offer_edge, first[t], first[t + 1])
    walk.host.work += 4 * (walk.n_forks - n_trees) + 6 * n_found


@kernel
def busiest_literal(walk: Walk) -> int:
    """A literal to split a box on without masks: one that many of the highest forks test, true on the richer side."""
    n_trees, votes = len(walk.trees.roots), walk.votes
    end = min(walk.n_forks, 8 * n_trees)
    for fork in range(n_trees, end):
        votes[walk.fork_literal[fork] >> 1] = 0
    best = walk.fork_literal[n_trees] >> 1
    for fork in range(n_trees, end):
        test = walk.fork_literal[fork] >> 1
        votes[test] += 1
        if votes[test] > votes[best]:
            best = test
    lean = 0.0
    for fork in range(n_trees, end):
        if walk.fork_literal[fork] >> 1 == best:
            edge = 2 * fork + (walk.fork_literal[fork] & 1)
            lean += walk.most[edge] + walk.least[edge] - walk.most[edge ^ 1] - walk.least[edge ^ 1]
    return 2 * best + (lean < 0)

"""Stage 1: walk the trees under a box, and list what each can offer the rival."""

from anchorex_plugin.native.bitsets import sort_by_key
from anchorex_plugin.native.host import spend
from anchorex_plugin.native.jit import kernel
from anchorex_plugin.native.memory import Ints
from anchorex_plugin.prover.pruned import can_use_pruned
from anchorex_plugin.prover.state import ALL_CLASSES, Prover, Trees
from anchorex_plugin.search.space import Space, interval, set_interval

_CAN_HOLD, _CAN_FAIL, _OPEN = 1, 2, 3


@kernel
def narrow(space: Space, trees: Trees, region: Ints, literal: int) -> None:
    """Keep the part of a region in which a literal holds."""
    test = literal >> 1
    f, cut = trees.test_feature[test], trees.test_cut[test]
    low, high = interval(space, region, f)
    if literal & 1:
        set_interval(space, region, f, max(low, cut + 1), high)
    else:
        set_interval(space, region, f, low, min(high, cut))
    offset = trees.test_first_flag[test] - space.first_loose[f]
    for slot in range(space.first_loose[f], space.first_loose[f + 1]):
        region[slot] &= trees.flags[offset + slot] ^ literal & 1


@kernel
def _update_sides(prover: Prover) -> bool:
    """Decide the tests of each feature on which the box differs from the last one. Says whether any did."""
    space, trees, box, known, sides = prover.space, prover.trees, prover.box, prover.walk.box, prover.walk.sides
    cuts, first_loose, flags = trees.test_cut, space.first_loose, trees.flags
    any_change, work = False, 2 * space.n_features
    for f in range(space.n_features):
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
        low, high = interval(space, box, f)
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
    prover.host.work += work
    return any_change


@kernel
def _descend(prover: Prover) -> None:
    """Breadth first and without a branch, so that cache misses overlap and nothing is mispredicted."""
    trees, walk = prover.trees, prover.walk
    nodes, sides, queue = prover.pruned.nodes if walk.is_pruned else trees.nodes, walk.sides, walk.queue
    fork_literal, fork_parent, leaves, leaf_edge = walk.fork_literal, walk.fork_parent, walk.leaves, walk.leaf_edge
    head = tail = n_leaves = 0
    n_forks = len(trees.roots)
    for t in range(n_forks):
        queue[tail], queue[tail + 1] = 2 * t if walk.is_pruned else trees.roots[t], 2 * t
        tail += 2 * (walk.sign[t] != 0 or prover.careful != 0)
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
    spend(prover.host, tail if walk.is_pruned else 2 * tail)


@kernel
def walk_trees(prover: Prover) -> int:
    """Bound the gain under every edge, and set the problem's need. Returns the slack: most gain less need."""
    trees, walk, label, rival = prover.trees, prover.walk, prover.query.label, prover.rival
    n_trees, width = len(trees.roots), trees.score_width
    least, most, sign = walk.least, walk.most, walk.sign
    for t in range(n_trees):
        target = trees.target[t]
        sign[t] = 1 if target < 0 or target == rival else -(target == label)
        least[2 * t] = most[2 * t] = 0
    was_pruned, walk.is_pruned = walk.is_pruned, can_use_pruned(prover)
    if _update_sides(prover) or width == 1 or was_pruned or walk.is_pruned or prover.careful or walk.n_forks == 0:
        _descend(prover)
    for i in range(walk.n_leaves):
        leaf, edge = walk.leaves[i], walk.leaf_edge[i]
        if walk.is_pruned:
            least[edge] = most[edge] = prover.pruned.gain[leaf]
            continue
        t = walk.fork_tree[edge >> 1]
        if trees.target[t] == ALL_CLASSES:
            gain = trees.scores[leaf * width + rival] - trees.scores[leaf * width + label]
        else:
            gain = sign[t] * trees.scores[leaf * width]
        least[edge] = most[edge] = gain + trees.charge[leaf] * (sign[t] != 0)
    for fork in range(walk.n_forks - 1, n_trees - 1, -1):
        edge = walk.fork_parent[fork]
        least[edge] = min(least[2 * fork], least[2 * fork + 1])
        most[edge] = max(most[2 * fork], most[2 * fork + 1])
    need = trees.needs[label * trees.n_classes + rival] + trees.doubt * prover.query.clear_only
    slack = -need
    for t in range(n_trees):
        need -= least[2 * t]
        slack += most[2 * t]
    prover.problem.need = need
    spend(prover.host, 4 * walk.n_leaves + 3 * n_trees)
    return slack


@kernel
def list_offers(prover: Prover) -> None:
    """Group the offers by tree, best first. Their keys are their gains above the tree's least, negated."""
    walk, n_trees = prover.walk, len(prover.trees.roots)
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
    prover.host.work += 4 * (walk.n_forks - n_trees) + 6 * n_found


@kernel
def busiest_literal(prover: Prover) -> int:
    """A literal to split a box on without masks: one that many of the highest forks test, true on the richer side."""
    walk, n_trees, votes = prover.walk, len(prover.trees.roots), prover.problem.local_test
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

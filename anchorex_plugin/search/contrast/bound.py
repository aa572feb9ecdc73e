"""An upper bound on a target's gain in a node, given how many more features may change and at what cost.

Each tree counts for its best leaf that the changed features can reach. What a better leaf gains beyond that is shared
out as *credit* among the moves that it needs, so a few more moves can add no more than the greatest credits.
"""

from anchorex_plugin.native.host import spend
from anchorex_plugin.native.jit import kernel, small_kernel
from anchorex_plugin.native.memory import Floats, Ints, Longs, State
from anchorex_plugin.prover.query import MINUS, PLUS
from anchorex_plugin.prover.trees import ALL_SCORES, CLAUSE
from anchorex_plugin.search.contrast.node import HOLDS, N_MOVES, Node, is_open


class Bound(State):
    """A *detour* leaves the point's way down a tree, or an earlier detour's, by one literal. Each ends in one leaf."""

    node: Node
    most: Longs
    """A row per node of the trees, with the most that a leaf under it has of: 0, each score, each negated, charge."""
    at_point: int
    """The gain at the point."""
    by_changed: int
    """The most that the changed features can gain."""
    by_any: int
    """The sum of each tree's best leaf that is within the limits."""
    credits: Longs
    """Per feature and move."""
    tree_credits: Longs
    votes: Longs
    """Per test of a changed feature, how much of `by_changed` it stands in the way of."""
    detour_node: Ints
    detour_literal: Ints
    detour_parent: Ints
    detour_opened: Ints
    """How many open features the way has changed so far."""
    detour_opens: Ints
    """The open feature that this detour is the first to change, or -1."""
    detour_price: Floats
    detour_gain: Longs
    gaining: Ints
    """The detours that change an open feature and may beat those that do not."""

    def __init__(self, node: Node, most: Longs, most_leaves: int) -> None:
        super().__init__(node=node, most=most)
        self.allocate(N_MOVES * node.grid.n_features, "credits", "tree_credits")
        self.allocate(len(node.trees.test_cut), "votes")
        self.allocate(most_leaves + 1, "gaining", *(name for name in self.type.fields if name.startswith("detour_")))


@kernel
def bound_gain(bound: Bound, target: Longs, n_more: int, room: float) -> None:
    """For the points that change at most `n_more` open features, and cost less than `room` more than the node's."""
    node, trees, width = bound.node, bound.node.trees, bound.node.trees.score_width
    plus, minus = target[PLUS], target[MINUS]
    bound.at_point = bound.by_changed = bound.by_any = 0
    for f in range(node.grid.n_features):
        for move in range(N_MOVES):
            bound.credits[N_MOVES * f + move] = 0
        if not is_open(node, f):
            for test in range(trees.first_test[f], trees.first_test[f + 1]):
                bound.votes[test] = 0
    for t in range(len(trees.roots)):
        score = trees.target[t]
        if score == ALL_SCORES:
            added, taken = plus + 1, (minus + 1 + width) * (minus >= 0)
        else:
            added, taken = int(score == plus) | (score == CLAUSE), (1 + width) * (score == minus)
        if added or taken:
            _bound_tree(bound, trees.roots[t], added, taken, n_more, room)


@small_kernel
def _bound_tree(bound: Bound, root: int, added: int, taken: int, n_more: int, room: float) -> None:
    node, most, width = bound.node, bound.most, 2 * bound.node.trees.score_width + 2
    nodes, prices, leaf = node.trees.nodes, node.prices, 2 * len(node.trees.test_cut)
    starts, literals, parents = bound.detour_node, bound.detour_literal, bound.detour_parent
    starts[0], n_detours, n_gaining, best, base, i, work = root, 1, 0, 0, 0, -1, 0
    while i + 1 < n_detours:
        i += 1
        at = starts[i]
        if i and not (_gain(most, at * width, added, taken, width) > base and _within_limits(bound, i, n_more, room)):
            continue
        while nodes[2 * at] != leaf:
            literal, child = nodes[2 * at], nodes[2 * at + 1]
            holds = prices[literal] == HOLDS
            starts[n_detours], literals[n_detours], parents[n_detours] = child + holds, literal ^ holds, i
            n_detours += prices[literal ^ holds] < room
            at = child + 1 - holds
            work += 4
        bound.detour_gain[i] = gain = _gain(most, at * width, added, taken, width)
        if bound.detour_opened[i]:
            bound.gaining[n_gaining] = i
            n_gaining += gain > base
        elif i == 0 or gain > base:
            best, base = i, gain
    bound.at_point += bound.detour_gain[0]
    bound.by_changed += base
    bound.by_any += _share_credit(bound, n_gaining, base) if n_gaining else base
    while best:
        bound.votes[literals[best] >> 1] += base - bound.detour_gain[0]
        best = parents[best]
    spend(node.host, work + 8 * n_detours + 40 * n_gaining)


@small_kernel
def _gain(most: Longs, start: int, added: int, taken: int, width: int) -> int:
    return most[start + added] + most[start + taken] + most[start + width - 1]


@small_kernel
def _within_limits(bound: Bound, i: int, n_more: int, room: float) -> bool:
    """A feature that the way has changed already counts once, at the greater price."""
    node, features, literal, parent = (
        bound.node,
        bound.node.trees.test_feature,
        bound.detour_literal[i],
        bound.detour_parent[i],
    )
    f, paid, opens = features[literal >> 1], 0.0, is_open(node, features[literal >> 1])
    earlier = parent
    while earlier:
        if features[bound.detour_literal[earlier] >> 1] == f:
            paid, opens = max(paid, node.prices[bound.detour_literal[earlier]]), False
        earlier = bound.detour_parent[earlier]
    bound.detour_opens[i] = f if opens else -1
    bound.detour_opened[i] = bound.detour_opened[parent] + opens
    bound.detour_price[i] = bound.detour_price[parent] + max(node.prices[literal] - paid, 0.0)
    return bound.detour_opened[i] <= n_more and bound.detour_price[i] < room


@kernel
def _share_credit(bound: Bound, n_gaining: int, base: int) -> int:
    """Raise the tree's credits until those that each leaf needs cover its gain. Returns the greatest gain."""
    own, moves, greatest = bound.tree_credits, bound.node.moves, base
    for j in range(n_gaining):
        last = bound.gaining[j]
        greatest, owed, i = max(greatest, bound.detour_gain[last]), bound.detour_gain[last] - base, last
        while i and owed > 0:
            if bound.detour_opens[i] >= 0:
                owed -= _least_credit(own, bound.detour_opens[i], moves[bound.detour_literal[i]])
            i = bound.detour_parent[i]
        i = last if owed > 0 else 0
        while i:
            f, needed = bound.detour_opens[i], moves[bound.detour_literal[i]]
            if f >= 0:
                raised = _least_credit(own, f, needed) + int(owed / bound.detour_opened[last]) + 1
                for move in range(N_MOVES):
                    extra = max(raised - own[N_MOVES * f + move], 0) * (needed >> move & 1)
                    own[N_MOVES * f + move] += extra
                    bound.credits[N_MOVES * f + move] += extra
            i = bound.detour_parent[i]
    for j in range(n_gaining):
        i = bound.gaining[j]
        while i:
            for move in range(N_MOVES * (bound.detour_opens[i] >= 0)):
                own[N_MOVES * bound.detour_opens[i] + move] = 0
            i = bound.detour_parent[i]
    return greatest


@small_kernel
def _least_credit(credits: Longs, f: int, moves: int) -> int:
    least = 1 << 62
    for move in range(N_MOVES):
        least = min(least, credits[N_MOVES * f + move]) if moves >> move & 1 else least
    return least

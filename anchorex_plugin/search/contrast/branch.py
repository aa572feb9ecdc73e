"""Depth-first branch and bound: on which move to make next, and on how far a changed feature goes."""

from anchorex_plugin.native.bits import lowest_bit
from anchorex_plugin.native.bitsets import copy, sort_by_key
from anchorex_plugin.native.host import FIRST_SIZE, SETTLE, ask_python, reserve
from anchorex_plugin.native.jit import FAULT, Entry, kernel, small_kernel
from anchorex_plugin.native.memory import Floats, Ints, Longs, State, address_of, row
from anchorex_plugin.prover.query import DOUBT, EXACT_TIE, NEED, PROVEN, REFUTED, UNKNOWN
from anchorex_plugin.prover.trees import narrow
from anchorex_plugin.search.contrast.bound import Bound, bound_gain
from anchorex_plugin.search.contrast.node import (
    HOLDS,
    N_MOVES,
    Node,
    cell_of,
    forbid,
    is_open,
    load,
    move_point,
    write_root,
)

_ALL_MOVES = (1 << N_MOVES) - 1


class Branching(State):
    """Looks for the cheapest point that reaches all of `targets` and changes at most `limit` features."""

    node: Node
    bound: Bound
    targets: Longs
    n_targets: int
    limit: int
    ceiling: Floats
    """One number: the cost to beat."""
    any_will_do: int
    work_limit: int
    found: int
    best: Ints
    nodes: int
    pending: Ints
    """A stack of frames."""
    n_pending: int
    ranked: Ints
    """The features with credit, the most first."""
    keys: Longs
    feature: int
    """What to branch on: a move of an open feature, or a literal on a changed one."""
    choice: int

    def __init__(self, bound: Bound) -> None:
        super().__init__(node=bound.node, bound=bound)
        self.allocate(1, "ceiling")
        self.allocate(bound.node.grid.n_features, "best", "ranked", "keys")
        self.allocate(FIRST_SIZE, "pending")


@Entry
def search(branching: Branching) -> int:
    try:
        return _search(branching)
    except Exception:
        return FAULT


@kernel
def _search(branching: Branching) -> int:
    """Whether it got through every node."""
    node, host = branching.node, branching.node.host
    branching.n_pending = branching.found = 0
    write_root(node, _push(branching))
    while branching.n_pending:
        if host.stopped or host.work > branching.work_limit or (branching.found and branching.any_will_do):
            return False
        branching.n_pending -= 1
        cost = load(node, row(branching.pending, branching.n_pending, len(node.frame)))
        if cost < branching.ceiling[0] and node.n_changed <= branching.limit:
            branching.nodes += 1
            _expand(branching, cost)
    return True


@kernel
def _push(branching: Branching) -> Ints:
    """A copy of the node's frame on top of the stack."""
    node, n = branching.node, branching.n_pending
    reserve(node.host, address_of(branching.pending), len(branching.pending), (n + 1) * len(node.frame))
    branching.n_pending += 1
    frame = row(branching.pending, n, len(node.frame))
    copy(frame, node.frame)
    return frame


@kernel
def _expand(branching: Branching, cost: float) -> None:
    node, bound = branching.node, branching.bound
    n_more, room, clear_only = branching.limit - node.n_changed, branching.ceiling[0] - cost, len(node.frame) - 1
    furthest, clear = 0, True
    for i in range(branching.n_targets):
        target = row(branching.targets, i, len(branching.targets) // branching.n_targets)
        bound_gain(bound, target, n_more, room)
        excess, need = bound.at_point - target[NEED], target[NEED] + target[DOUBT] * node.frame[clear_only]
        n_ranked = _rank(branching)
        most = bound.by_changed
        for j in range(min(n_more, n_ranked)):
            most -= branching.keys[j]
        if min(most, bound.by_any) < need:
            return
        clear &= excess >= target[DOUBT] or (excess == 0 and target[EXACT_TIE] != 0)
        if need - bound.at_point > furthest:
            furthest = need - bound.at_point
            _choose(branching, need)
    if furthest == 0:
        verdict = REFUTED if clear else ask_python(node.host, SETTLE)
        if verdict == REFUTED:
            for f in range(node.grid.n_features):
                branching.best[f] = cell_of(node, f)
            branching.found, branching.limit, branching.ceiling[0] = 1, node.n_changed, cost
        elif verdict == UNKNOWN:
            _push(branching)[clear_only] = 1
        if verdict != PROVEN or not _choose_any(branching, n_more, room):
            return
    _branch(branching)


@kernel
def _rank(branching: Branching) -> int:
    credits, n = branching.bound.credits, 0
    for f in range(branching.node.grid.n_features):
        branching.ranked[n], branching.keys[n] = f, -credits[N_MOVES * f + _best_move(credits, f)]
        n += branching.keys[n] < 0
    sort_by_key(branching.keys, branching.ranked, 0, n)
    branching.node.host.work += 4 * branching.node.grid.n_features + 20 * n
    return n


@small_kernel
def _best_move(credits: Longs, f: int) -> int:
    best = 0
    for move in range(1, N_MOVES):
        best = move if credits[N_MOVES * f + move] > credits[N_MOVES * f + best] else best
    return best


@kernel
def _choose(branching: Branching, need: int) -> None:
    """One more move if the changed features cannot be enough. Otherwise the cut that halves a feature's votes."""
    node, bound, first_test = branching.node, branching.bound, branching.node.trees.first_test
    if bound.by_changed < need:
        branching.feature = branching.ranked[0]
        branching.choice = _best_move(bound.credits, branching.feature)
        return
    most = 0
    for f in range(node.grid.n_features):
        votes = 0
        for test in range(first_test[f], first_test[f] if is_open(node, f) else first_test[f + 1]):
            votes += bound.votes[test]
        if votes > most:
            branching.feature, most = f, votes
    test, votes = first_test[branching.feature] - 1, 0
    while 2 * votes < most:
        test += 1
        votes += bound.votes[test]
    branching.choice = 2 * test + (node.prices[2 * test] == HOLDS)


@kernel
def _choose_any(branching: Branching, n_more: int, room: float) -> bool:
    """After a near-tie that the library denies, any other leaf may round otherwise. False if none is in reach."""
    node, trees = branching.node, branching.node.trees
    for t in range(len(trees.roots)):
        at = trees.roots[t]
        while trees.nodes[2 * at] != 2 * len(trees.test_cut):
            holds = node.prices[trees.nodes[2 * at]] == HOLDS
            literal, at = trees.nodes[2 * at] ^ holds, trees.nodes[2 * at + 1] + 1 - holds
            branching.feature = f = trees.test_feature[literal >> 1]
            if node.prices[literal] < room and (n_more > 0 or not is_open(node, f)):
                branching.choice = lowest_bit(node.moves[literal]) if is_open(node, f) else literal
                return True
    return False


@kernel
def _branch(branching: Branching) -> None:
    """The child whose point moves comes first."""
    node, f, choice = branching.node, branching.feature, branching.choice
    if is_open(node, f):
        forbid(node, _push(branching), f, 1 << choice)
        frame = _push(branching)
        forbid(node, frame, f, _ALL_MOVES ^ 1 << choice)
    else:
        narrow(node.trees, _push(branching), choice ^ 1)
        frame = _push(branching)
        narrow(node.trees, frame, choice)
    branching.n_pending -= not move_point(node, frame, f)

"""The compiled checker's memory: the model, then what each stage hands to the next."""

from anchorex_plugin.ir.scoring import SCORE_BITS
from anchorex_plugin.native.host import Host
from anchorex_plugin.native.memory import Bytes, Floats, Ints, Longs, State
from anchorex_plugin.search.checker import Query
from anchorex_plugin.search.space import Space

ALL_CLASSES, CLAUSE = -1, -2
N_PLANES = 6
MOVE_FIELDS = 3
N_SWAP_ROWS = 6
HARD_GAIN = 1 << (SCORE_BITS + 3)
"""What keeping a clause is worth: more than all real trees together."""


class Trees(State):
    """The model, shared by all threads. A clause is one more tree, whose broken leaf costs more than any can gain."""

    n_classes: int
    score_width: int
    roots: Ints
    target: Ints
    """A class, ALL_CLASSES or CLAUSE."""
    nodes: Ints
    """Pairs: a literal and the left child, or the literal after the last and a leaf."""
    scores: Longs
    charge: Longs
    first_test: Ints
    test_feature: Ints
    test_cut: Ints
    test_first_flag: Ints
    flags: Bytes
    needs: Longs
    """Label by rival, as in `ir.scoring`."""
    exact_ties: Bytes
    doubt: int
    repeatable: int


class Walk(State):
    """The trees under one box. A *fork* is a node that the box leaves open; fork `i` has edges `2i` and `2i + 1`.

    Fork `t` stands above tree `t`, with edge `2t` to its root.
    """

    box: Ints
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
    """Per tree, how its single score counts for the rival."""
    offer_edge: Ints
    """An *offer* is a highest edge under which the gain is constant and above its tree's least. They go by tree."""
    offer_key: Longs
    first_offer: Ints


class Pruned(State):
    """The forks of an earlier walk, as trees whose nodes are its edges."""

    box: Ints
    contest: int
    """The label and the rival that the gains are for, or -1."""
    nodes: Ints
    gain: Longs


class Problem(State):
    """The offers as bits, best first within each tree, and the choices that kill them as rows of `masks`.

    A tree of under 64 offers lies in one word and ends in a guard bit. A larger one takes whole words.
    """

    need: int
    width: int
    n_trees: int
    tree_start: Ints
    tree_end: Ints
    tree_mask: Longs
    """The tree's bits in its word, or -1 for a large tree."""
    starts: Longs
    guards: Longs
    gain: Longs
    """Per bit, as are the next five."""
    tree_at: Ints
    tie_start: Ints
    """The span of the tree's offers with this gain."""
    tie_end: Ints
    first_literal: Ints
    end_literal: Ints
    literals: Ints
    """What each offer requires, as local literals: twice a position in `tests`, plus 1 if negated."""
    used_tests: Longs
    local_test: Ints
    n_tests: int
    tests: Ints
    opposing: Ints
    """Per local literal, the row of the offers that cannot hold with it.

    A negative one is the complement of the row for ordered cells, which loose cells have yet to be taken into.
    """
    n_rows: int
    masks: Longs
    n_features: int
    features: Ints
    first_local: Ints
    """Per local feature, its first local test."""
    below_row: Ints
    """Per local feature, the first of a row per gap between its tests: the offers that need a lower cell."""
    above_row: Ints
    loose_row: Ints
    """Per slot, the row of the offers that reject the loose cell."""
    first_rival_cell: Ints
    rival_cells: Ints
    """Per local feature, the slots of the loose cells worth trying."""
    n_cuts: int
    cuts: Ints
    """Rows of CUT_FIELDS."""


LEFT_ROW, RIGHT_ROW, CUT_FEATURE, CUT_CELL, CUT_SIDES = range(5)
CUT_FIELDS = 5


class Conflicts(State):
    """Scratch for the bound."""

    slack: int
    """How far the bound lies above the need."""
    step: int
    cap: Longs
    """Per tree, its best gain less what conflicts have charged it."""
    best_gain: Longs
    gap: Longs
    """Per tree, from its cap down to the best offer outside its tier."""
    tiers: Longs
    active: Longs
    """The guard bits of the trees that have a tier."""
    units: Longs
    unit_guards: Longs
    alive: Longs
    """Two rows each: after the units, and after a trial."""
    known: Longs
    """The guard bits of the trees whose one offer is assumed or about to be."""
    blamed: Longs
    trail: Ints
    """The offers assumed so far; `killed` has a row for each."""
    n_steps: int
    killed: Longs
    involved: Ints
    n_involved: int
    is_involved: Bytes
    opposed_row: Ints
    """Per offer, its cached row of `opposed_rows`, or -1."""
    opposed_rows: Longs
    n_opposed_rows: int


class Branching(State):
    """The depth-first search of one problem."""

    open_cuts: Ints
    n_open: Ints
    """Per depth, how many of `open_cuts` are still open."""
    opposed: Longs
    loose_state: Bytes
    loose_log: Floats
    """Per local feature, the summed logarithms of the weights that its loose cells kill."""
    banned_at: Ints
    """Per local feature, the depth at which the search chose its ordered cells over its loose ones."""
    weights: Bytes
    planes: Longs
    group_start: Ints
    group_weight: Floats
    branch_cut: Ints
    """Per depth, as are the span of its untried options and `work_before`."""
    next_option: Ints
    end_option: Ints
    option: Ints
    option_key: Longs
    work_before: Longs


class LocalSearch(State):
    """A *move* gives a feature one cell."""

    first_move: Ints
    moves: Ints
    distance: Floats
    current: Ints
    starts: Longs
    n_planes: int
    planes: Longs
    """The bits of each offer's gain, in grains, rounded up."""
    grain: int
    total_of_best: int
    """The sum of the real trees' best gains, in grains."""
    is_vote: int
    """The trees' best gains are much alike."""
    need: int
    random: int


class Swaps(State):
    """Scratch for the local search over offers."""

    rows: Longs
    n_planes: int
    counts: Longs
    """Per offer, how many held ones exclude it: a bitset for each binary digit, block by block."""


class Paused(State):
    """A proof that ran out of budget. What remains of it lies at the bottom of the pending boxes."""

    box: Ints
    n_pending: int
    rival: int
    n_classes_left: int
    n_turns: int
    next_local: int
    work: int


class Prover(State):
    space: Space
    host: Host
    query: Query
    trees: Trees
    walk: Walk
    pruned: Pruned
    problem: Problem
    conflicts: Conflicts
    branching: Branching
    local: LocalSearch
    swaps: Swaps
    rival: int
    work_limit: int
    load_work: int
    """What the current problem cost to build."""
    careful: int
    """How many near-ties were settled in the label's favour. After one, only complete splits of a box are sound."""
    asked: Ints
    """The query's box as a region. `box` is the part of it that is being searched, and `pending` holds the rest."""
    box: Ints
    pending: Ints
    n_pending: int
    paused: Paused
    n_turns: int
    next_local: int
    """The work at which local search gets its next turn."""
    point: Ints
    pull_order: Ints
    pull_key: Longs

"""The memory of the search for one rule."""

from anchorex_plugin.native.host import Host
from anchorex_plugin.native.memory import Bytes, Floats, Ints, Longs, State
from anchorex_plugin.prover.state import Trees
from anchorex_plugin.search.checker import Query
from anchorex_plugin.search.space import Space


class Nogoods(State):
    """Regions that a rule must stay out of, as seen from the row.

    A box hits a nogood if it reaches all its *items*, and reaches an item if it has one of its slots at its value.
    """

    count: int
    n_known: int
    """The first ones are a single tree's leaves, known in advance."""
    n_ignored: int
    """Boxes are not tested against this many of the first ones. The checker has to make up for that."""
    first_item: Ints
    watched: Ints
    """Per nogood, a slot and a value that the last box lacked, and without which it cannot be hit."""
    first_way: Ints
    ways: Ints
    """Pairs of a slot and a value."""


class Members(State):
    """The things that a box may take in: references, whole features, or single bounds to drop."""

    count: int
    first_entry: Ints
    entries: Ints
    """Pairs of a slot and the value that it must reach, beyond the floor."""
    order: Ints
    key: Longs
    first_by_slot: Ints
    by_slot: Ints
    """Pairs of a member and a value."""


class Selection(State):
    """Branch and bound over bitsets of members. It can be paused and resumed."""

    width: int
    depth: int
    to_beat: int
    """The count that has been pruned against. If the hope falls below it, the search starts over."""
    live: Longs
    """A row per depth."""
    frames: Ints
    """Per depth, where its active nogoods start, how many items are forced, and the item branched on."""
    forced: Ints
    n_seen: int
    """How many of the nogoods have been loaded, or passed over as known in advance."""
    n_loaded: int
    active: Ints
    first_ref: Ints
    refs: Ints
    """The items of each loaded nogood."""
    n_items: int
    item_bits: Longs
    """Per item, the members that reach it."""
    items: Longs
    last_item: Ints
    """Per slot, the head of a list of items."""
    stamp: int
    scratch: Longs
    nodes: int


class Search(State):
    space: Space
    host: Host
    query: Query
    trees: Trees
    nogoods: Nogoods
    members: Members
    selection: Selection
    cells: Ints
    """References by features."""
    labels: Ints
    role: Bytes
    foes: Ints
    n_foes: int
    foe_watch: Ints
    """Per foe, the feature on which the last box excluded it."""
    toll: Floats
    """Per slot and value: how much of the model a box passes on its way there."""
    price: Floats
    """The same, corrected by this row's counterexamples. The next two are per slot and value too."""
    n_blamed: Ints
    n_refuted: Ints
    """How many refuted trials reached just this far."""
    fixed_prices: int
    """The checker's counterexamples depend on earlier rows, so prices must not learn from them."""
    leaves: Ints
    """For a single tree, pairs of a leaf's node and its class. Otherwise empty, and boxes go to the checker."""
    parents: Ints
    use_checker: int
    outer: Ints
    """The whole domain."""
    floor: Ints
    """What every box must hold."""
    box: Ints
    """The proven box."""
    hope: Ints
    """The best box that has withstood a quick search for counterexamples."""
    hoped: int
    """The members inside the hope, as `best` counts those inside the proven box."""
    former: Ints
    """The hope from before it was regrown."""
    roaming: Ints
    record: int
    """The most members that the roaming box has held since it started afresh."""
    idle_turns: int
    random: int
    monotone: int
    """The proven box may only grow."""
    trial: Ints
    """The box in question."""
    ranked: Ints
    """The constrained features, the most important first."""
    best: int
    enough: int
    """The count at which to stop."""
    budget: int
    """Work per question to the checker."""
    work_limit: int
    near_ties: int
    step: int
    kind: int

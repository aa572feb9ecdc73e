"""The proven box, which is the search's answer whenever the clock stops it. Only `keep_proof` writes it."""

from anchorex_plugin.native.bitsets import copy, exceeds
from anchorex_plugin.native.jit import kernel
from anchorex_plugin.native.memory import Ints, State
from anchorex_plugin.prover.query import PROVEN


class Proven(State):
    box: Ints
    base: Ints
    """What trials take for granted: the proven box, or an assumption whose proof is still owed."""
    is_assumed: int

    def __init__(self, n_slots: int) -> None:
        super().__init__()
        self.allocate(n_slots, "box", "base")
        self.box.flags.writeable = False


@kernel
def keep_proof(proven: Proven, box: Ints, verdict: int) -> None:
    """Take the verdict on a box, for which the base was granted. A proof that rests on an assumption is one itself."""
    if verdict == PROVEN:
        copy(proven.base, box)
        if not proven.is_assumed:
            copy(proven.box, box)


@kernel
def assume(proven: Proven, box: Ints) -> None:
    """Make a box the base. It is no assumption if it lies in the proven box."""
    proven.is_assumed = int(exceeds(box, proven.box))
    keep_proof(proven, box, PROVEN)

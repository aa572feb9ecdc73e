"""The paper's formula Φ, whose models are the candidate terms.

A term is a box, and each of its literals keeps one slot under some value. Friends are the references that carry
the row's label, and foes the others. Each stands here as the least box that holds it and the inner box.
"""

from collections.abc import Iterator

import numpy as np
from pysat.examples.rc2 import RC2
from pysat.formula import WCNF

from anchorex_plugin.ir.circuit import TRUE, Circuit
from anchorex_plugin.native.host import Runtime
from anchorex_plugin.sat.oracle import Oracle
from anchorex_plugin.search.kernels.nogoods import Nogoods

_STRIDE = 1 << 32


class Candidates:
    """A variable p per friend says that the term covers it, and a variable s per literal that the term keeps it.

    Only the literals that cut off a friend get a variable: a term loses nothing by keeping the others.
    """

    def __init__(self, inner: np.ndarray, friends: np.ndarray, foes: np.ndarray, runtime: Runtime) -> None:
        self.inner, self.friends, self._runtime = inner, friends, runtime
        friend, slot = np.nonzero(friends > inner)
        keys, literal = np.unique(slot * _STRIDE + friends[friend, slot], return_inverse=True)
        self._keys = np.append(keys, len(inner) * _STRIDE)
        self._covers = np.arange(len(friends)) + TRUE + 1
        self._first_literal = len(friends) + TRUE + 1
        self._circuit = Circuit(self._first_literal + len(keys))
        self._oracle = Oracle(runtime)
        self._oracle.queue([[TRUE], [TRUE, self._circuit.n_variables]])
        # (1), with each literal implying the looser ones on its slot, so that a friend needs one clause per slot.
        tighter = np.flatnonzero(keys[1:] // _STRIDE == keys[:-1] // _STRIDE) + self._first_literal
        self._oracle.queue(_rows(np.column_stack([-tighter, tighter + 1])))
        self._oracle.queue(_rows(np.column_stack([-self._covers[friend], -(literal + self._first_literal)])))
        # (3)
        self._oracle.queue(map(self._escape, foes[(foes <= friends.max(axis=0, initial=0)).all(axis=1)]))

    def block(self, box: np.ndarray) -> None:
        """(4): from now on, a candidate keeps some literal that this term lacks."""
        self._oracle.add_clause(self._escape(box))

    def avoid_leaves(self, leaves: Nogoods) -> None:
        """A candidate contradicts the path to each of a single tree's leaves of other classes."""
        first_item = leaves.first_item[: leaves.n_known + 1].tolist()
        first_way = leaves.first_way[: first_item[-1] + 1].tolist()
        ways = self._keeps_under(*leaves.ways[: 2 * first_way[-1]].reshape(-1, 2).T).tolist()

        def clauses() -> Iterator[list[int]]:
            for items in map(range, first_item, first_item[1:]):
                yield [self._circuit.all_of(ways[first_way[item] : first_way[item + 1]]) for item in items]
            yield from self._circuit.clauses()

        self._oracle.queue(clauses())

    def demand(self, n_anchors: int) -> None:
        """(2): from now on, a candidate covers this many friends."""
        self._oracle.load()
        self._oracle.add_atmost((-self._covers).tolist(), len(self.friends) - n_anchors)
        self._demanded = n_anchors

    def propose(self) -> np.ndarray | None:
        """A candidate with every literal that the friends it needs allow, or None if there is no candidate left."""
        return self._tightest(self._oracle.get_model(), self._demanded) if self._oracle.solve() else None

    def maximise(self) -> np.ndarray:
        """The candidate that covers the most friends, by one MaxSAT call."""
        wishes = WCNF()
        wishes.extend(self._covers[:, None].tolist(), [1] * len(self._covers))
        self._oracle.load()
        wishes.nv = self._circuit.n_variables
        with RC2(wishes, exhaust=True) as maxsat:
            maxsat.oracle = self._oracle
            return self._tightest(maxsat.compute(), len(self.friends))

    def _tightest(self, assignment: list[int], n_anchors: int) -> np.ndarray:
        chosen = self.friends[np.array(assignment[TRUE : TRUE + len(self.friends)]) > 0]
        return np.maximum(self.inner, chosen[:n_anchors].max(axis=0, initial=0))

    def _escape(self, box: np.ndarray) -> list[int]:
        slots = np.flatnonzero(box > self.inner)
        return self._keeps_under(slots, box[slots]).tolist()

    def _keeps_under(self, slots: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The variables that keep these slots under these values."""
        places = self._keys.searchsorted(slots.astype(np.int64) * _STRIDE + values)
        variables = np.where(self._keys[places] // _STRIDE == slots, places + self._first_literal, TRUE)
        return np.where(values > self.inner[slots], variables, -TRUE)


def _rows(clauses: np.ndarray) -> Iterator[list[int]]:
    for start in range(0, len(clauses), 1000):
        yield from clauses[start : start + 1000].tolist()

"""Changing a point one feature at a time, with the offers that all the other features kill at hand.

A feature's cell kills the offers in two rows of the masks. The sweep keeps the union of those for the features that it
has passed, and one for each tail of those to come. All lie in the free rows of the masks.
"""

from anchorex_plugin.native.bitsets import clear, subtract, unite
from anchorex_plugin.native.jit import kernel, small_kernel
from anchorex_plugin.native.memory import Longs
from anchorex_plugin.prover.problem import ALL_OFFERS, Problem, mask

_SURVIVORS, _PASSED, _OTHERS, _TAILS = range(4)


@small_kernel
def _free_row(problem: Problem, number: int) -> Longs:
    return mask(problem, problem.n_rows + number)


@small_kernel
def _add_kills(problem: Problem, target: Longs, killed: Longs, rows: tuple[int, int]) -> None:
    unite(target, killed, mask(problem, rows[0]))
    unite(target, target, mask(problem, rows[1]))


@small_kernel
def start_sweep(problem: Problem, n_features: int) -> None:
    clear(_free_row(problem, _PASSED))
    clear(_free_row(problem, _TAILS + n_features))


@small_kernel
def expect_feature(problem: Problem, i: int, rows: tuple[int, int]) -> None:
    """Announce the sweep's feature `i`. They are announced from the last one back."""
    _add_kills(problem, _free_row(problem, _TAILS + i), _free_row(problem, _TAILS + i + 1), rows)


@small_kernel
def pass_feature(problem: Problem, rows: tuple[int, int]) -> None:
    _add_kills(problem, _free_row(problem, _PASSED), _free_row(problem, _PASSED), rows)


@small_kernel
def killed_by_others(problem: Problem, i: int) -> Longs:
    unite(_free_row(problem, _OTHERS), _free_row(problem, _PASSED), _free_row(problem, _TAILS + i + 1))
    return _free_row(problem, _OTHERS)


@kernel
def survivors(problem: Problem, killed: Longs, rows: tuple[int, int]) -> Longs:
    """The offers that are neither killed already nor in these rows."""
    offers = _free_row(problem, _SURVIVORS)
    _add_kills(problem, offers, killed, rows)
    subtract(offers, mask(problem, ALL_OFFERS), offers)
    return offers

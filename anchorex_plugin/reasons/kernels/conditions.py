"""The best condition on one feature, from a histogram of the rows that meet the other conditions.

A condition is a set of bins that holds the row's own. The best has the most agreeing weight, less a penalty times the
disagreeing weight, less the cost of reading it. Costs are shares of coverage that one would give to be rid of them.
"""

from anchorex_plugin.native.jit import kernel
from anchorex_plugin.native.memory import Bytes, Floats, Ints, Longs, State, row
from anchorex_plugin.reasons.binning import MOST_BINS

USABLE, LOWER_BOUND, UPPER_BOUND, HAS_LEVELS = 1, 2, 4, 8
_BOUND_COST, _LEVEL_COST, _DIGIT_COST = 0.03, 0.012, 0.03
_MOST_LISTED = 3
"""Levels that a condition may name, besides the row's own."""


class Conditions(State):
    """What each feature's condition may be."""

    n_bins: Ints
    flags: Bytes
    digits: Floats
    """Per feature and cut."""
    origin: Ints
    """The explained row's bins."""
    gains: Floats
    chosen: Bytes
    """The latest result: whether each bin is in."""


@kernel
def fit_condition(conditions: Conditions, feature: int, histogram: Longs, penalty: float, unit: float) -> float:
    """Set `chosen`, and return its cost. A cost of 1 counts as the weight `unit`."""
    gains, chosen, scale = conditions.gains, conditions.chosen, 1 / unit
    for b in range(conditions.n_bins[feature]):
        gains[b] = (histogram[2 * b] - penalty * histogram[2 * b + 1]) * scale
        chosen[b] = 0
    # Missing values stand alone. Joined to others, they would lend their precision to a bound that has not earned it.
    if conditions.origin[feature] == conditions.n_bins[feature] - 1:
        chosen[conditions.origin[feature]] = 1
        return _BOUND_COST
    if conditions.flags[feature] & HAS_LEVELS:
        return _choose_levels(conditions, feature)
    low, low_cost = _best_end(conditions, feature, -1)
    high, high_cost = _best_end(conditions, feature, 1)
    for b in range(low, high + 1):
        chosen[b] = 1
    return low_cost + high_cost


@kernel
def _best_end(conditions: Conditions, feature: int, step: int) -> tuple[int, float]:
    """How far to extend a range from the row's bin, and the cost of that bound."""
    gains, digits = conditions.gains, row(conditions.digits, feature, MOST_BINS // 2)
    last = 0 if step < 0 else conditions.n_bins[feature] - 2
    may_end = conditions.flags[feature] & (LOWER_BOUND if step < 0 else UPPER_BOUND)
    best, best_gain, best_cost, gain = last, -1e300, 0.0, 0.0
    for b in range(conditions.origin[feature], last + step, step):
        gain += gains[b]
        if b & 1 and may_end:
            cost = _BOUND_COST + _DIGIT_COST * digits[b >> 1]
            if gain - cost > best_gain:
                best, best_gain, best_cost = b, gain - cost, cost
    return (last, 0.0) if gain >= best_gain else (best, best_cost)


@kernel
def _choose_levels(conditions: Conditions, feature: int) -> float:
    """List a few levels that are in, or a few that are out. The bin of rare levels cannot be listed."""
    rare, own = conditions.n_bins[feature] - 2, conditions.origin[feature]
    gains, chosen, total = conditions.gains, conditions.chosen, 0.0
    for b in range(rare + 1):
        total += gains[b]
    gain_in, n_in = _list_levels(conditions, feature, 1)
    gain_out, n_out = _list_levels(conditions, feature, -1)
    lists_in = own != rare and gains[own] + gain_in >= total + gain_out - 1e-9
    for b in range(rare + 1):
        chosen[b] = (chosen[b] == 1 or b == own) if lists_in else chosen[b] != -1
    return _BOUND_COST + _LEVEL_COST * (n_in if lists_in else n_out)


@kernel
def _list_levels(conditions: Conditions, feature: int, sign: int) -> tuple[float, int]:
    """Mark with `sign` the bins that gain most, or that lose most. Returns their net worth and their number."""
    own, worth = conditions.origin[feature], 0.0
    for n_listed in range(_MOST_LISTED):
        best, best_gain = -1, _LEVEL_COST
        for b in range(conditions.n_bins[feature] - 2):
            if sign * conditions.gains[b] > best_gain and conditions.chosen[b] == 0 and b != own:
                best, best_gain = b, sign * conditions.gains[b]
        if best < 0:
            return worth, n_listed
        conditions.chosen[best] = sign
        worth += best_gain - _LEVEL_COST
    return worth, _MOST_LISTED

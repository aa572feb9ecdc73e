"""Random theories, each with a plain numpy twin that says which rows it allows."""

import operator
from collections import defaultdict
from functools import reduce

import numpy as np
import pandas as pd

from anchorex_plugin import Theory, feature


class Constraints:
    """`columns` maps names to values, and `numbers` lists the numeric ones. The first row meets the theory."""

    def __init__(self, rng, columns, numbers):
        self.cuts, self._clauses, self._ranges, self._integers = defaultdict(list), [], {}, []
        for name in numbers:
            values = columns[name][~np.isnan(columns[name])]
            if len(values) and rng.random() < 0.25:
                self._ranges[name] = values.min() - rng.integers(2), values.max() + rng.integers(2)
            if (values == values.round()).all() and rng.random() < 0.5:
                self._integers.append(name)
        statements = []
        for _ in range(rng.integers(4)):
            parts = [_comparison(rng, columns, numbers) for _ in range(rng.integers(2, 4))]
            if any(test(columns[name])[0] for name, _, test, _ in parts):
                statements.append(reduce(operator.or_, [statement for _, statement, _, _ in parts]))
                self._clauses.append([(name, test) for name, _, test, _ in parts])
                for name, _, _, cuts in parts:
                    self.cuts[name] += cuts
        self.theory = Theory(ranges=self._ranges, integers=self._integers, clauses=statements)

    def allow(self, columns):
        broken = [~np.any([test(columns[name]) for name, test in clause], axis=0) for clause in self._clauses]
        broken += [(columns[name] < low) | (columns[name] > high) for name, (low, high) in self._ranges.items()]
        broken += [np.floor(columns[name]) < columns[name] for name in self._integers]
        return ~np.any([np.zeros(len(next(iter(columns.values()))), bool), *broken], axis=0)


def _comparison(rng, columns, numbers):
    """A name, a statement, the same as a function of the column, and the cuts that it makes."""
    name = list(columns)[rng.integers(len(columns))]
    value, negated, cuts = columns[name][rng.integers(len(columns[name]))], bool(rng.random() < 0.4), []
    if pd.isna(value):
        statement, test = feature(name).is_missing(), pd.isna
    else:
        orders = [operator.le, operator.gt, operator.lt, operator.ge] if name in numbers else [operator.eq]
        compare = orders[which := rng.integers(len(orders))]
        cuts = [value if which < 2 else np.nextafter(value, -np.inf)] if name in numbers else []
        statement, test = compare(feature(name), value), lambda values: compare(values, value)
    return name, ~statement if negated else statement, lambda values: test(values) != negated, cuts

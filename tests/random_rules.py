"""Random domains, rules and rows, with awkward names and values on and beside every bound."""

import numpy as np
import pandas as pd

from anchorex_plugin.ir.conditions import Clause, Interval, Levels
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.features import Category, Number, OneHot
from anchorex_plugin.ir.floats import FLOAT32_LIMIT, above, below

from .handmade import make_rule

NAMES = ["age", 'say "hi"', "two words", "größe", "class", "sum", "a.b-c", "100%", "<script>", "x; --", "年齢"]
NAMES += ["o'clock"] * (pd.__version__ >= "3")  # older pandas cannot query it
TEXTS = ["a", "it's", '"q"', "back\\", "`t`", "two words", "é", "NA", "007", "", "a & b", "@x", "new\nline", "nan"]


def pick(rng, items):
    return items[rng.integers(len(items))]


def subset(rng, items, share):
    return tuple(item for item in items if rng.random() < share)


def random_case(rng, n_rows=200):
    """A rule, and a frame that is mostly in its domain."""
    columns, features, cuts = {}, [], {}
    for name in map(str, rng.permutation(NAMES)[: rng.integers(1, 5)]):
        j, kind = len(columns), pick(rng, ["real", "real", "integer", "bool", "text", "codes", "one-hot"])
        if kind == "one-hot":
            features.append(OneHot(name, (j, j + 1, j + 2), tuple("uvwx"[: rng.integers(3, 5)])))
            block = np.eye(4)[rng.integers(4, size=n_rows), :3]
            block[rng.random(block.shape) < 0.03] = pick(rng, [1, 0.5, np.nan])
            columns |= {f"{name}={level}": block[:, i] for i, level in enumerate("uvw")}
        elif kind in ("text", "codes"):
            pool = TEXTS if kind == "text" else [-1, 0, 1, 2, 0.1, 7]
            features.append(Category(name, j, subset(rng, pool[1:], 0.8) or (pool[1],)))
            dtype = pick(rng, [object, "category", "string", "string[pyarrow]"] if kind == "text" else [float, object])
            columns[name] = pd.Series([pick(rng, [*pool, np.nan]) for _ in range(n_rows)], dtype=dtype)
        else:
            feature, cuts[name], columns[name] = _random_number(rng, name, j, kind, n_rows)
            features.append(feature)
    missing = frozenset(f.name for f in features if not isinstance(f, OneHot) and rng.random() < 0.5)

    def condition(feature):
        may_miss = feature.name in missing and bool(rng.random() < 0.5)
        if not isinstance(feature, Number):
            return Levels(feature.name, subset(rng, feature.levels, 0.7), may_miss)
        low, high = cuts[feature.name]
        ends = [(low, high), (low, np.inf), (-np.inf, high), (-np.inf, np.inf), (np.inf, -np.inf)]
        return Interval(feature.name, *pick(rng, ends[: 4 + may_miss]), may_miss)

    clauses = [Clause((condition(pick(rng, features)), condition(pick(rng, features))), "either")]
    domain = Domain(tuple(columns), tuple(features), missing, subset(rng, clauses, 0.3))
    frame = pd.DataFrame(columns)
    return make_rule(tuple(map(condition, subset(rng, features, 0.6))), domain), frame


def _random_number(rng, name, j, kind, n_rows):
    if kind == "bool":
        values = pd.Series(rng.random(n_rows) < 0.5, dtype=pick(rng, [bool, "boolean", float, int]))
        return Number(name, j, kind, 0.0, 1.0), pick(rng, [(0.0, 0.0), (1.0, 1.0)]), values
    if kind == "integer":
        base = pick(rng, [-3, 2**24])
        dtype = pick(rng, [float, "Int64", "int64[pyarrow]"])
        pool = [*range(base - 2, base + 8), None, *[base + 1.5] * (dtype is float)]
        values = pd.Series([pick(rng, pool) for _ in range(n_rows)], dtype=dtype)
        return Number(name, j, kind, base - 1.0, 2.0**53), (base + 1.0, base + 5.0), values
    ends = np.sort(rng.normal(size=2)) * 10.0 ** pick(rng, [0, 0, 3, -44, 30, -320])
    limit = pick(rng, [np.inf, FLOAT32_LIMIT])
    pool = [*ends, *above(ends), *below(ends), *[ends.mean()] * 4, np.nan, np.inf, -FLOAT32_LIMIT, above(FLOAT32_LIMIT)]
    with np.errstate(over="ignore"):
        values = pd.Series(rng.choice(pool, n_rows)).astype(pick(rng, [float, float, np.float32, "Float32"]))
    return Number(name, j, kind, -limit, limit), tuple(ends.tolist()), values

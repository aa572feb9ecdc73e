"""Rows that are likeliest to show a fault: at a rule's corners, beside thresholds, missing and unseen."""

import numpy as np

from anchorex_plugin.ir.conditions import Interval
from anchorex_plugin.ir.features import Number

_ODD_NUMBERS = [0.0, -0.0, 1.0, -1.0, 0.5, 1e-36, -1e-36, 1e-46, 2.0**24 + 1, 1e39, np.inf, -np.inf, np.nan]


def unseen(column):
    return "unseen" if any(isinstance(value, str) for value in column) else 77


def beside(values):
    """The values and their neighbours in float64 and float32."""
    wide, narrow = np.array(values, float), np.array(values, np.float32)
    return np.concatenate([wide, narrow, *(np.nextafter(v, end) for v in (wide, narrow) for end in (-np.inf, np.inf))])


def probes(rng, rule, thresholds, data, count):
    """Columns of which most rows meet the rule. `data` are the columns that the model was trained on."""
    columns, stated = (
        [rng.choice(column, count) for column in data],
        list(zip(rule.conditions, rule.rounded, strict=True)),
    )
    for feature in rule.domain.features:
        exact, printed = next((pair for pair in stated if pair[0].feature == feature.name), (None, None))
        own = data[feature.column]
        if isinstance(feature, Number):
            exact, printed = exact or Interval(feature.name, missing=True), printed or Interval(feature.name)
            corners = beside([exact.low, exact.high, printed.low, printed.high, feature.low, feature.high])
            values = np.concatenate([corners, corners, beside(thresholds[feature.name]), np.unique(own), _ODD_NUMBERS])
            values = np.append(values, [np.nan] * (len(values) // 8) * (feature.name in rule.domain.missing))
            values = np.floor(values) if feature.kind != "real" else values
            inside = (values >= max(exact.low, feature.low)) & (values <= min(exact.high, feature.high))
            inside = values[inside | np.isnan(values) & exact.missing & (feature.name in rule.domain.missing)]
        else:
            values = np.array([*feature.levels, np.nan, unseen(feature.levels)], own.dtype)
            missing = [np.nan] * (feature.name in rule.domain.missing and (exact is None or exact.missing))
            inside = np.array([*(exact or feature).levels, *missing], own.dtype)
        columns[feature.column] = np.where(
            rng.random(count) < 0.88, rng.choice(inside, count), rng.choice(values, count)
        )
    return columns


def columns_at(points, domain, data):
    """Points as columns. Those that the model ignores repeat a value of the data."""
    columns = [np.repeat(column[:1], len(points)) for column in data]
    for feature, values in zip(domain.features, points.T, strict=True):
        if not isinstance(feature, Number):
            levels = np.array([*feature.levels, np.nan], data[feature.column].dtype)
            values = levels[np.nan_to_num(values, nan=-1).astype(int)]
        columns[feature.column] = values
    return columns

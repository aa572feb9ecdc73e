"""The oracle: every cell of a small model, labelled by its own `predict`. It shares no code with the search.

A point has one number per feature: a value, a level's position, or NaN. A box has one mask of cells per feature.
"""

import os
from itertools import combinations

import numpy as np

from anchorex_plugin.ir.conditions import Interval
from anchorex_plugin.ir.features import Number

_LARGEST = np.finfo(float).max


def seeds(count):
    """ANCHOREX_SEEDS=20 runs twenty times as many."""
    return range(max(1, round(count * float(os.environ.get("ANCHOREX_SEEDS", 1)))))


class Axis:
    """One feature's cells: the intervals between cuts, or the levels, and then the missing value."""

    def __init__(self, feature, cuts, may_miss):
        self.feature = feature
        if isinstance(feature, Number):
            whole = feature.kind != "real"
            cuts = sorted({np.floor(cut) if whole else cut for cut in cuts})
            cuts = [cut for cut in cuts if feature.low <= cut < feature.high]
            lows = [feature.low, *(cut + 1 if whole else np.nextafter(cut, np.inf) for cut in cuts)]
            highs = [*cuts, feature.high]
        else:
            lows = highs = range(len(feature.levels))
        self.n_ordered = len(lows) * isinstance(feature, Number)
        self.lows, self.highs = (np.array([*ends] + [np.nan] * may_miss, float) for ends in (lows, highs))
        self.size = len(self.lows)

    def locate(self, values):
        values = values[:, None]
        inside = (values >= self.lows) & (values <= self.highs) | np.isnan(values) & np.isnan(self.lows)
        assert (inside.sum(axis=1) == 1).all()
        return inside.argmax(axis=1)

    def mask(self, condition):
        """The cells in which some value meets the condition."""
        if isinstance(condition, Interval):
            met = np.maximum(self.lows, condition.low) <= np.minimum(self.highs, condition.high)
        else:
            met = np.isin(self.lows, [self.feature.levels.index(level) for level in condition.levels])
        return met | np.isnan(self.lows) & condition.missing

    def adding(self, mask, cell):
        """The least interval or set that holds one more cell."""
        mask = mask.copy()
        mask[cell] = True
        if len(held := np.flatnonzero(mask[: self.n_ordered])):
            mask[held[0] : held[-1]] = True
        return mask


class World:
    """`predict` and `allowed` take points. Each cell is judged at its lowest, its highest and its smallest values."""

    def __init__(self, domain, cuts, predict, allowed=None):
        self.domain = domain
        self.axes = [Axis(f, own, f.name in domain.missing) for f, own in zip(domain.features, cuts, strict=True)]
        self.shape = tuple(axis.size for axis in self.axes)
        middles = self._product([np.clip(0, axis.lows, axis.highs) for axis in self.axes])
        ends = [self._product([getattr(axis, end) for axis in self.axes]) for end in ("lows", "highs")]
        with np.errstate(invalid="ignore"):  # scikit-learn looks for NaN by summing, which overflows both ways here
            labels = np.asarray(predict(np.vstack([middles, *ends]))).reshape(3, *self.shape)
        self.labels, self.uneven = labels[0], (labels != labels[0]).any(axis=0)
        self.allowed = np.ones(self.shape, bool) if allowed is None else allowed(middles).reshape(self.shape)

    @staticmethod
    def _product(values):
        return np.stack(np.meshgrid(*values, indexing="ij"), axis=-1).reshape(-1, len(values)).clip(-_LARGEST, _LARGEST)

    def locate(self, points):
        return np.column_stack([axis.locate(values) for axis, values in zip(self.axes, points.T, strict=True)])

    def box(self, conditions):
        stated = {condition.feature: condition for condition in conditions}
        assert len(stated) == len(conditions)
        return [
            a.mask(stated[a.feature.name]) if a.feature.name in stated else np.ones(a.size, bool) for a in self.axes
        ]

    def others(self, label):
        """The cells that the theory allows and that do not get the label throughout."""
        return ((self.labels != label) | self.uneven) & self.allowed

    def around(self, cells, free=()):
        """The box of one cell, with some features set free."""
        pairs = zip(self.axes, cells, strict=True)
        return [(np.arange(axis.size) == cell) | (axis.feature.name in free) for axis, cell in pairs]


def meets(box, cells):
    return bool(cells[np.ix_(*box)].any())


class Oracle:
    """The right answers for one row."""

    def __init__(self, world, point, label, references=None, labels=(), avoid=()):
        self.world, self.label, self.origin = world, label, world.locate(point[None])[0]
        self.cells = world.locate(np.empty((0, len(point))) if references is None else references)
        self.is_friend = np.array([own == label for own in labels], bool)
        self.names = [axis.feature.name for axis in world.axes]
        alike = ((self.cells == self.origin) | [name in avoid for name in self.names]).all(axis=1)
        self.conflicts = np.flatnonzero(alike & ~self.is_friend)
        self.others = world.others(label)
        self.forbidden = self.others.copy()
        self.forbidden[tuple(self.cells[~alike & ~self.is_friend].T)] = True

    def is_valid(self, box):
        return not meets(box, self.forbidden)

    def anchors(self, box):
        inside = np.all([mask[cells] for mask, cells in zip(box, self.cells.T, strict=True)], axis=0)
        return np.flatnonzero(inside & self.is_friend)

    def most_anchors(self, free=()):
        """Take in or leave out each reference in turn, keeping the bounding box valid. None if there is no rule."""

        def best_from(box, friends, best):
            hulls = [(list(map(Axis.adding, self.world.axes, box, self.cells[i])), i) for i in friends]
            inside = set(self.anchors(box))
            hulls = [(hull, i) for hull, i in hulls if i not in inside and self.is_valid(hull)]
            hulls.sort(key=lambda pair: sum(map(np.count_nonzero, pair[0])))
            best = max(best, len(inside))
            while len(inside) + len(hulls) > best:
                hull, _ = hulls.pop()
                if (key := np.concatenate(hull).tobytes()) not in seen:
                    seen.add(key)
                    best = best_from(hull, [i for _, i in hulls], best)
            return best

        start, seen = self.world.around(self.origin, free), set()
        return best_from(start, np.flatnonzero(self.is_friend), 0) if self.is_valid(start) else None

    def fewest_features(self, free=()):
        for size in range(len(self.names), -1, -1):
            for freed in combinations(self.names, size):
                if set(free) <= set(freed) and self.is_valid(self.world.around(self.origin, freed)):
                    return len(self.names) - size
        return None

    def can_change(self, features):
        return meets(self.world.around(self.origin, features), self.others)

    def droppable(self, box):
        """The bounds, levels and exclusions of missing that the box can do without, as (feature, cell to take in)."""
        return self._valid_additions(box, lambda axis, _: [0, axis.n_ordered - 1, *range(axis.n_ordered, axis.size)])

    def movable(self, box):
        """The bounds that can move out by one cell."""

        def neighbours(axis, mask):
            held = np.flatnonzero(mask[: axis.n_ordered])
            return [held[0] - 1, min(held[-1] + 1, axis.n_ordered - 1)] if len(held) else []

        return self._valid_additions(box, neighbours)

    def _valid_additions(self, box, candidates):
        return [
            (axis.feature.name, cell)
            for f, (axis, mask) in enumerate(zip(self.world.axes, box, strict=True))
            for cell in candidates(axis, mask)
            if cell >= 0 and not mask[cell] and self.is_valid([*box[:f], axis.adding(mask, cell), *box[f + 1 :]])
        ]

    def expect_sound(self, rule):
        """What must hold under every setting."""
        box = self.world.box(rule.conditions)
        assert rule.prediction == self.label
        assert all(mask[cell] for mask, cell in zip(box, self.origin, strict=True)), "the row is not covered"
        assert not meets(box, self.others), "a covered point gets another label"
        assert self.is_valid(box), "an other-label reference is covered"
        assert rule.anchors.tolist() == self.anchors(box).tolist()
        assert rule.conflicts.tolist() == self.conflicts.tolist()
        assert not set(rule.features) & set(rule.avoid)
        assert len(rule.features) == sum(not mask.all() for mask in box)

    def expect_honest(self, rule):
        """Whatever the rule says is proven must be true. Rules that cover a near-tie are out of the running."""
        most = self.most_anchors(rule.avoid)
        if not rule.exists:
            assert most is None or rule.exists is None or rule.evidence.kind == "tie", "a rule exists"
            return
        self.expect_sound(rule)
        assert rule.k <= min(most, rule.k_bound)
        if not rule.stats.near_ties:
            assert most <= rule.k_bound, "k_bound is no bound"
            assert not (rule.minimal and self.droppable(self.world.box(rule.conditions))), "the rule is not minimal"
            assert not rule.shortest or len(rule.features) == self.fewest_features(rule.avoid), "one is shorter"

    def expect_best(self, rule, k=None, widen=True):
        """What must hold when there is no time limit."""
        self.expect_honest(rule)
        assert rule.exists is not None
        assert not rule.stats.timed_out
        if not rule.exists:
            return
        assert rule.minimal
        if rule.objective == "shortest":
            assert rule.shortest
        else:
            assert rule.optimal or (k is not None and rule.k >= k), "a rule has more anchors"
        if widen and not rule.stats.near_ties:
            assert not self.movable(self.world.box(rule.conditions)), "a bound can move"

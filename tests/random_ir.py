"""Seeded random models with all that the oracle needs: written directly as a `Source`, or fitted by scikit-learn."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from anchorex_plugin import AnchoredExplainer
from anchorex_plugin.ir.floats import through_float32
from anchorex_plugin.ir.source import Decision, Input, Override, Source, Tree

from .brute_force import Oracle, World
from .random_constraints import Constraints

TIE = -1
"""The oracle's label where the library may give either."""
NAMES = tuple(f"x{j}" for j in range(20))


def pick(rng, *options):
    return options[rng.integers(len(options))]


@dataclass
class Problem:
    """Rows are float matrices, and a level is its own position, so that rows are points."""

    model: Any
    predict: Any
    cuts: list
    rows: np.ndarray
    references: np.ndarray | None
    labels: np.ndarray | None
    exact: bool = False
    """Sums are exact, so that nothing is a near-tie."""
    theory: Any = None
    allowed: Any = None
    _worlds: dict = field(default_factory=dict, init=False)

    @property
    def names(self):
        return NAMES[: self.rows.shape[1]]

    def explainer(self, **options):
        options = {"feature_names": self.names, "theory": self.theory} | options
        return AnchoredExplainer(self.model, self.references, self.labels, **options)

    def world(self, domain):
        if domain not in self._worlds:
            self._worlds[domain] = World(domain, self.cuts, self.predict, self.allowed)
        return self._worlds[domain]

    def oracle(self, rule):
        labels = () if self.labels is None else self.labels
        return Oracle(self.world(rule.domain), rule.point, rule.prediction, self.references, labels, rule.avoid)

    def without_references(self):
        return replace(self, references=None, labels=None)


def total_scores(trees, overrides, decision, X):
    """Walk the trees as `Source` documents them, and add up in the library's precision."""
    totals = np.tile(np.array(decision.base, decision.precision), (len(X), 1))
    for tree in trees:
        pending = [(0, np.arange(len(X)))]
        while pending:
            node, rows = pending.pop()
            if tree.left[node] < 0:
                totals[rows, slice(None) if tree.target is None else tree.target] += decision.precision(
                    tree.scores[node]
                )
                continue
            values = X[rows, tree.column[node]]
            left = np.where(np.isnan(values), tree.missing_left[node], values <= tree.threshold[node])
            if tree.override[node] >= 0:
                for low, high in overrides[tree.override[node]].ranges:
                    left[(values >= low) & (values <= high)] = overrides[tree.override[node]].left
            pending += [(tree.left[node], rows[left]), (tree.right[node], rows[~left])]
    return totals


def naive_labels(trees, overrides, decision, X, mark_ties=False):
    totals = total_scores(trees, overrides, decision, X if isinstance(X, np.ndarray) else X.to_numpy().astype(float))
    if decision.cuts is not None:
        tied = (totals == np.array(decision.cuts)).any(axis=1)
        return np.where(tied & mark_ties, TIE, (totals >= np.array(decision.cuts)).sum(axis=1))
    labels = totals.shape[1] - 1 - totals[:, ::-1].argmax(axis=1) if decision.ties == "last" else totals.argmax(axis=1)
    tied = (totals == totals.max(axis=1, keepdims=True)).sum(axis=1) > 1
    return np.where(tied & mark_ties, TIE, labels)


def tree_of(nested, target=None):
    """From nested `(column, threshold, missing_left, override, left, right)`, with a list or a number as a leaf."""
    nodes, scores = [], {}

    def add(part):
        position = len(nodes)
        nodes.append([-1, -1, 0, 0.0, False, -1])
        if isinstance(part, tuple):
            nodes[position] = [add(part[4]), add(part[5]), *part[:4]]
        else:
            scores[position] = part
        return position

    add(nested)
    left, right, column, threshold, missing_left, override = map(np.array, zip(*nodes, strict=True))
    leaves = np.zeros((len(nodes), *np.shape(next(iter(scores.values())))))
    leaves[list(scores)] = list(scores.values())
    return Tree(left, right, column, threshold.astype(float), missing_left, leaves, target, override)


def source_of(trees, inputs, decision, overrides=()):
    predict = partial(naive_labels, trees, overrides, decision)
    classes = tuple(range(len(decision.base) if decision.cuts is None else len(decision.cuts) + 1))
    return Source("A random model", classes, tuple(inputs), trees, decision, predict, NAMES[: len(inputs)], overrides)


def cuts_of(source):
    cuts = [[0.0] * (raw.kind == "bool") for raw in source.inputs]
    for tree in source.trees:
        for node in np.flatnonzero(tree.left >= 0):
            cuts[tree.column[node]].append(tree.threshold[node])
            for low, high in source.overrides[tree.override[node]].ranges if tree.override[node] >= 0 else ():
                cuts[tree.column[node]] += [np.nextafter(low, -np.inf), high]
    return cuts


LEAVES = {
    "votes": lambda rng, n: np.eye(n)[rng.integers(n)] if n > 1 else rng.choice([-1.0, 1.0], 1),
    "dyadic": lambda rng, n: rng.integers(-4, 5, n) / 4,
    "weighted": lambda rng, n: rng.normal(size=n) * pick(rng, 0.1, 1, 1, 5),
    "tenths": lambda rng, n: rng.integers(0, 4, n) / 10,
    "tiny": lambda rng, n: rng.integers(-1, 2, n) * pick(rng, 1.0, 2.0**-22),
}


def random_source(rng, n_features, n_trees, depth, n_cuts=3, n_classes=None, leaves=None, plain=False):
    """Thresholds are halves from 0 up. Unless `plain`, there are categories, integers and pinned cells too."""
    kinds = ["real" if plain else pick(rng, "real", "real", "integer", "bool", "category") for _ in range(n_features)]
    inputs = [Input(kind, tuple(range(rng.integers(2, 6))) if kind == "category" else ()) for kind in kinds]
    pins = [() if plain or rng.random() < 0.7 else rng.integers(0, n_cuts, 2) / 2 for _ in kinds]
    n_classes, leaves = n_classes or pick(rng, 2, 2, 3, 4), leaves or pick(rng, *LEAVES)
    per_class, overrides = rng.random() < 0.4, []

    def grow(depth):
        if depth == 0 or rng.random() < 0.1:
            return LEAVES[leaves](rng, 1)[0] if per_class else list(LEAVES[leaves](rng, n_classes))
        j, ranges = rng.integers(n_features), ()
        threshold = rng.integers(n_cuts) / 2
        if kinds[j] == "category":
            threshold, ranges = pick(rng, -1, 9), [(x, x) for x in inputs[j].levels if rng.random() < 0.5]
        elif len(pins[j]) and rng.random() < 0.6:
            ranges = [(pin, pin + pick(rng, 0, 0, 0.5)) for pin in pins[j][: rng.integers(1, 3)]]
        if ranges:
            overrides.append(Override(tuple(ranges), threshold == -1 or (threshold != 9 and rng.random() < 0.5)))
        return j, threshold, rng.random() < 0.5, len(overrides) - 1 if ranges else -1, grow(depth - 1), grow(depth - 1)

    targets = [(1 if n_classes == 2 else t % n_classes) if per_class else None for t in range(n_trees)]
    trees = [tree_of(grow(depth), target) for target in targets]
    ties = pick(rng, "first", "first", "last", "unstable")
    precision = np.float64 if leaves == "tiny" else pick(rng, np.float64, np.float32)
    base = LEAVES[leaves](rng, n_classes) * (rng.random() < 0.5)
    return source_of(trees, inputs, Decision(base, precision, ties, repeatable=ties != "unstable"), overrides), leaves


def banded_source(rng, n_features, n_trees, depth):
    """One score, cut at and beside values that it takes, and far from any."""
    source, leaves = random_source(rng, n_features, n_trees, depth, n_classes=1)
    trees = [replace(tree, scores=tree.scores.ravel(), target=0) for tree in source.trees]
    scores = total_scores(trees, source.overrides, source.decision, random_rows(rng, source, 3, 0))[:, 0].astype(float)
    cuts = [pick(rng, x, x, np.nextafter(x, np.inf), np.nextafter(x, -np.inf), x + 0.125) for x in scores]
    cuts = np.unique([*cuts[: rng.integers(1, 4)], *pick(rng, [], [], [-np.inf, 1e300], [-1e9, np.inf])])
    return source_of(trees, source.inputs, replace(source.decision, cuts=tuple(cuts)), source.overrides), leaves


def random_rows(rng, source, count, gaps):
    numbers = {"real": np.arange(-1, 9) / 4, "integer": np.arange(-1.0, 4), "bool": [0.0, 1.0]}
    rows = np.column_stack([rng.choice(numbers.get(raw.kind, raw.levels), count) for raw in source.inputs]).astype(
        float
    )
    nullable = np.array([raw.kind != "bool" for raw in source.inputs])
    return np.where(rng.random(rows.shape) < gaps * nullable, np.nan, rows)


def truth_of(source):
    decision = source.decision
    return partial(naive_labels, source.trees, source.overrides, decision, mark_ties=not decision.repeatable)


def written_problem(rng, n_trees=None, make_source=random_source):
    n_features = int(rng.integers(1, 6))
    source, leaves = make_source(rng, n_features, n_trees or rng.integers(1, 8), rng.integers(1, 5))
    gaps = pick(rng, 0, 0.25) * (rng.random(n_features) < 0.6)
    references = random_rows(rng, source, rng.integers(1, 25), gaps)
    noise = rng.integers(len(source.classes), size=len(references))
    labels = np.where(rng.random(len(noise)) < pick(rng, 0, 0.2), noise, source.predict(references))
    rows = np.vstack([references[:1], random_rows(rng, source, 3, pick(rng, gaps, 0.2))])
    exact = leaves in ("votes", "dyadic", "tiny") and source.decision.repeatable
    return Problem(source, truth_of(source), cuts_of(source), rows, references, labels, exact)


def forest_cuts(model):
    trees = [tree.tree_ for tree in getattr(model, "estimators_", [model])]
    columns = range(model.n_features_in_)
    return [through_float32(np.concatenate([tree.threshold[tree.feature == j] for tree in trees])) for j in columns]


def fitted_problem(rng, single=False):
    n_features, n_classes = rng.integers(2, 5), pick(rng, 2, 2, 3, 4)
    X = rng.integers(0, 4, (60, n_features)) * pick(rng, 1, 0.1, 1e-3, 1e5) + 0.0
    y = (np.digitize(X, np.unique(X)) @ rng.normal(size=n_features) + rng.normal(size=60)).argsort().argsort()
    y = np.array(pick(rng, [0, 1, 2, 3], [7, -1, 3, 4], ["no", "yes", "a", "b"]))[y * n_classes // 60]
    X[(rng.random(X.shape) < pick(rng, 0, 0.15)) & (rng.random(n_features) < 0.6)] = np.nan
    options = {"max_depth": pick(rng, 2, 3, None), "class_weight": pick(rng, None, None, "balanced"), "random_state": 0}
    if single:
        model = pick(rng, DecisionTreeClassifier, ExtraTreeClassifier)(max_leaf_nodes=12, **options)
    elif rng.random() < 0.7:
        model = RandomForestClassifier(rng.integers(2, 7), **options)
    else:
        model = ExtraTreesClassifier(rng.integers(2, 4), max_leaf_nodes=6, **options)
    model.fit(X[:40], y[:40])
    kept = slice(30, rng.integers(31, 56))
    return Problem(model, model.predict, forest_cuts(model), X[[30, 57, 58, 59]], X[kept], y[kept])


def constrained_problem(rng, **options):
    """A written problem under a random theory, without the rows that break it."""
    problem = written_problem(rng, **options)

    def columns(points):
        return dict(zip(problem.names, points.T, strict=True))

    def allowed(points):
        return constraints.allow(columns(points))

    numbers = [name for name, raw in zip(problem.names, problem.model.inputs, strict=True) if raw.kind != "category"]
    constraints = Constraints(rng, columns(problem.references), numbers)
    cuts = [[*own, *constraints.cuts[name]] for name, own in zip(problem.names, problem.cuts, strict=True)]
    kept = allowed(problem.references)
    rows = {"rows": problem.rows[allowed(problem.rows)], "references": problem.references[kept]}
    return replace(problem, **rows, labels=problem.labels[kept], cuts=cuts, theory=constraints.theory, allowed=allowed)

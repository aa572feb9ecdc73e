"""Default 100-tree models against an integer program that is built from the libraries' own trees."""

import json
from itertools import pairwise

import numpy as np
import pytest
import xgboost
from scipy.optimize import LinearConstraint, milp
from scipy.sparse import dok_array
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier

from anchorex_plugin import AnchoredExplainer
from anchorex_plugin.ir.conditions import Interval
from anchorex_plugin.prover import Prover

X, Y = load_breast_cancer(return_X_y=True)
X = X.astype(np.float32).astype(float)


def plain_trees(model):
    """Per tree: children, columns, the largest float32 that goes left, and what a leaf adds to class 1's lead."""
    if isinstance(model, xgboost.XGBClassifier):
        for tree in json.loads(model.get_booster().save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]:
            values = np.float32(tree["split_conditions"])
            last = np.nextafter(values, np.float32(-np.inf))
            yield tree["left_children"], tree["right_children"], tree["split_indices"], last, values
        return
    for tree in (estimator.tree_ for estimator in np.ravel(np.array(model.estimators_, object))):
        last = np.float32(tree.threshold)
        last = np.where(last > tree.threshold, np.nextafter(last, np.float32(-np.inf)), last)
        values = tree.value[:, 0] @ ([-1, 1] if isinstance(model, RandomForestClassifier) else [model.learning_rate])
        yield tree.children_left, tree.children_right, tree.feature, last, values


def best_point(trees, lows, highs, sign):
    """Where `sign` times the lead is highest. There is a variable per leaf and one per test."""
    gains, rows, tests = [], [], {}

    def variable(gain=0.0):
        gains.append(gain)
        return len(gains) - 1

    def leaves_under(tree, node):
        left, right, column, last, value = (part[node] for part in tree)
        if left < 0:
            return {variable(sign * float(value)): 1}
        if not lows[column] <= last < highs[column]:
            return leaves_under(tree, left if lows[column] <= last else right)
        if (column, last) not in tests:
            tests[column, last] = variable()
        lefts, rights = leaves_under(tree, left), leaves_under(tree, right)
        rows.extend([(lefts | {tests[column, last]: -1}, -1, 0), (rights | {tests[column, last]: 1}, 0, 1)])
        return lefts | rights

    for tree in trees:
        rows.append((leaves_under(tree, 0), 1, 1))
    order = sorted(tests)
    rows += [({tests[a]: 1, tests[b]: -1}, -1, 0) for a, b in pairwise(order) if a[0] == b[0]]
    matrix = dok_array((len(rows), len(gains)))
    for i, (entries, _, _) in enumerate(rows):
        for j, entry in entries.items():
            matrix[i, j] = entry
    constraint = LinearConstraint(matrix, [row[1] for row in rows], [row[2] for row in rows])
    whole = np.isin(np.arange(len(gains)), list(tests.values()))
    best = milp(-np.array(gains), constraints=constraint, integrality=whole, bounds=(0, 1), options={"mip_rel_gap": 0})
    point = lows.copy()
    for column, last in order:
        if best.x[tests[column, last]] < 0.5:
            point[column] = np.nextafter(last, np.float32(np.inf))
    return point


@pytest.mark.parametrize(
    "model",
    [xgboost.XGBClassifier(), GradientBoostingClassifier(random_state=0), RandomForestClassifier(random_state=0)],
    ids=lambda model: type(model).__name__,
)
def test_boxes_just_inside_and_just_outside_what_holds(model):
    trees, ir = list(plain_trees(model.fit(X, Y))), AnchoredExplainer(model).model
    prover, names = Prover(ir), [feature.name for feature in ir.theory.features]

    def ends(row, width):
        return (np.float32(row + side * width * X.std(axis=0)).astype(float) for side in (-1, 1))

    for row, label in zip(X[[1, 20, 50]], model.predict(X[[1, 20, 50]]), strict=True):
        prover.defend(label)
        widths = {"none": 0.0, "other": 4.0}
        for _ in range(12):
            width = sum(widths.values()) / 2
            kind = prover.find(ir.grid.box(map(Interval, names, *ends(row, width)))).kind
            widths["none" if kind == "none" else "other"] = width
        worst = [best_point(trees, *ends(row, width), 1 - 2 * label) for width in widths.values()]
        assert model.predict(np.array(worst)).tolist() == [label, 1 - label]


def test_a_full_size_search_gives_rules_that_hold():
    model = xgboost.XGBClassifier().fit(X, Y)
    trees = list(plain_trees(model))
    for rule in AnchoredExplainer(model, X[::8], Y[::8])(X[[1, 20]], time_limit=None):
        lows, highs = np.full((2, X.shape[1]), [[-1e9], [1e9]])
        for condition in rule.conditions:
            f = rule.domain.position[condition.feature]
            lows[f], highs[f] = np.float32(np.clip([condition.low, condition.high], -1e9, 1e9))
        assert model.predict(best_point(trees, lows, highs, 1 - 2 * rule.prediction)[None]) == rule.prediction

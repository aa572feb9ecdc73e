"""The IR against a naive walk of the same trees, and the builder's refusals."""

from dataclasses import replace

import numpy as np
import pytest

from anchorex_plugin import ModelError, UnsupportedModelError, read_model
from anchorex_plugin.ir.floats import above, from_rank, through_float32, to_rank
from anchorex_plugin.ir.source import Decision, Input

from .brute_force import World, seeds
from .random_ir import TIE, cuts_of, random_source, source_of, tree_of, truth_of


@pytest.mark.parametrize("seed", seeds(40))
def test_cells_and_labels(seed):
    source, leaves = random_source(np.random.default_rng([50, seed]), 3, 6, 3)
    model = read_model(source)
    world = World(model.theory, cuts_of(source), truth_of(source))
    for axis, lows, highs in zip(world.axes, model.grid.lows, model.grid.highs, strict=True):
        np.testing.assert_array_equal([axis.lows, axis.highs], [lows, highs])
    labels, clear = model.classify(np.argwhere(world.allowed))
    assert not world.uneven.any()
    assert (labels == world.labels.ravel())[clear].all()
    if leaves in ("votes", "dyadic"):
        assert clear.tolist() == (world.labels.ravel() != TIE).tolist()


def test_cuts_through_float32():
    rng = np.random.default_rng(0)
    thresholds = np.append(rng.normal(size=999) * 10.0 ** rng.integers(-46, 38, 999), [0, 1, 2**24, 2**24 + 2, 1e-45])
    thresholds = np.append(thresholds, thresholds.astype(np.float32))
    cuts = through_float32(thresholds)
    assert (cuts.astype(np.float32) <= thresholds).all()
    assert (above(cuts).astype(np.float32) > thresholds).all()


def test_ranks_number_the_floats_in_order():
    values = np.array([-np.inf, -1e300, -1, -5e-324, 0, 5e-324, 1, 1e300])
    np.testing.assert_array_equal(from_rank(to_rank(values) + 1), above(values))


def stump(threshold=0.5):
    return source_of([tree_of((0, threshold, False, -1, [1, 0], [0, 1]))], [Input()], Decision([0, 0]))


def behind(transform, source):
    def columns(table):
        return transform(table.numbers)

    return replace(source, transform=columns, predict=lambda table: source.predict(columns(table)))


@pytest.mark.parametrize("transform", [lambda x: x / 3 + 0.1, lambda x: 7 - x * 1.1, lambda x: np.clip(x, 0, 1)])
def test_a_transform_is_folded_to_the_last_float(transform):
    (cut,) = (atom.value for atom in read_model(behind(transform, stump())).conditions if atom.test == "<=")
    assert (transform(cut) <= 0.5) != (transform(above(cut)) <= 0.5)


def test_a_model_that_predicts_unlike_its_trees_is_refused():
    with pytest.raises(UnsupportedModelError, match="does not predict as its trees say"):
        read_model(replace(stump(), predict=stump(above(0.5)).predict))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ({"left": [0, -1, -1]}, "cycle"),
        ({"right": [1, -1, -1]}, "share a child"),
        ({"right": [3, -1, -1]}, "does not exist"),
        ({"right": [-1, -1, -1]}, "does not exist"),
        ({"column": [1, 0, 0]}, "feature index is out of range"),
        ({"column": [-1, 0, 0]}, "feature index is out of range"),
        ({"threshold": [np.nan, 0, 0]}, "threshold is NaN"),
        ({"threshold": [0.5]}, "wrong length"),
        ({"scores": [[0, 0], [np.nan, 0], [0, 1]]}, "not a finite number"),
        ({"override": [0, -1, -1]}, "out of range"),
        ({"left": []}, "no nodes"),
    ],
)
def test_damaged_trees_are_refused(damage, cause):
    (tree,) = stump().trees
    with pytest.raises(ModelError, match=cause):
        read_model(replace(stump(), trees=[replace(tree, **{name: np.array(own) for name, own in damage.items()})]))

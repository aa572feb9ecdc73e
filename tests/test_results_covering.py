"""The ordered list behind a summary of reasons, on random sets."""

import numpy as np
import pytest

from anchorex_plugin.results.covering import best_list


def bits(flags):
    return np.packbits(flags, axis=1).view(np.uint64)


@pytest.mark.parametrize("seed", range(20))
def test_a_longer_list_does_no_worse_and_its_counts_are_true(seed):
    rng = np.random.default_rng(seed)
    x = rng.random(1280)
    labels, centres = x + rng.normal(0, 0.1, len(x)) > 0.5, rng.random((40, 1))
    covered = np.abs(x - centres) < rng.uniform(0.01, 0.15, (40, 1))
    agreeing = covered & (labels == (centres > 0.5))
    totals = []
    for n in range(1, 9):
        order, added, agreed = best_list(bits(covered), bits(agreeing), n, 0.95)
        first, held = covered[list(order)].argmax(axis=0), covered[list(order)].any(axis=0)
        assert added == tuple(np.bincount(first[held]))
        assert sum(agreed) == agreeing[np.array(order)[first], np.arange(len(x))].sum() >= 0.95 * sum(added)
        totals.append(sum(agreed))
    assert totals == sorted(totals)


def test_sets_of_one_label_come_widest_first():
    covered = np.arange(640) < np.array([[100], [300]])
    covered[0, 600:] = True
    agreeing = covered & ((np.arange(640) < 200) | (np.arange(640) > 215))
    assert best_list(bits(covered), bits(agreeing), 2, 0.9).added == (300, 40)

"""Examples 1 to 3 of Audemard, Lagniez, Marquis and Szczepanski (IJCAI 2024)."""

from itertools import combinations

import pytest
from pysat.formula import Atom

from anchorex_plugin import AnchoredExplainer, BooleanClassifier

a, b, c, d = map(Atom, "abcd")
MODEL = BooleanClassifier((a & ~b) | (~c & ~d) | (a & ~c & d) | (~b & c & d))
X = {"a": 1, "b": 0, "c": 0, "d": 0}
POSITIVE, NEGATIVE = ["0011", "1010", "1100", "1101"], ["0000", "0010", "0110"]

pytestmark = pytest.mark.parametrize("method", ["box", "sat"])


def explainer_of(method, positive=POSITIVE, negative=NEGATIVE):
    references = [list(map(int, bits)) for bits in positive + negative]
    return AnchoredExplainer(MODEL, references, [1] * len(positive) + [0] * len(negative), method=method)


def test_example_1_has_three_subset_minimal_abductive_explanations(method):
    explainer = AnchoredExplainer(MODEL, method=method)
    terms = [set(names) for size in range(5) for names in combinations(X, size)]
    abductive = [term for term in terms if explainer.check({name: X[name] for name in term}, 1).holds]
    minimal = [term for term in abductive if not any(other < term for other in abductive)]
    assert minimal == [{"a", "b"}, {"a", "c"}, {"c", "d"}]
    assert set(explainer(X)[0].features) in minimal


def test_example_1_has_anchored_explanations_up_to_two(method):
    for k in range(3):
        (rule,) = explainer_of(method)(X, k=k)
        assert rule.k >= k
        assert set(rule.features) in ({"a", "b"}, {"a", "c"})
    (rule,) = explainer_of(method)(X, avoid=["c"])
    assert (set(rule.features), rule.anchors.tolist()) == ({"a", "b"}, [1])
    (rule,) = explainer_of(method)(X, avoid=["a"])
    assert (rule.exists, "a" in rule.features, len(rule.conflicts)) == (True, False, 1)


def test_example_1_has_no_3_anchored_explanation(method):
    (rule,) = explainer_of(method)(X, k=3)
    assert (rule.k, rule.k_bound) == (2, 2)


def test_example_2_is_most_anchored_by_a_and_not_c(method):
    (rule,) = explainer_of(method)(X)
    assert (rule.prediction, set(rule.features), rule.anchors.tolist()) == (1, {"a", "c"}, [2, 3])
    assert rule.optimal
    assert rule.minimal


def test_example_3_needs_a_third_literal(method):
    (rule,) = explainer_of(method, negative=[*NEGATIVE, "1001"])(X)
    assert set(rule.features) in ({"a", "c", "d"}, {"a", "b", "d"})
    assert (rule.k, rule.k_bound, rule.minimal) == (1, 1, True)

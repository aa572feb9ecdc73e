"""`to_query` and `term` select the rows that `covers` does. So does `to_sql` in SQLite, away from the bounds."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from anchorex_plugin import InputError
from anchorex_plugin.ir.conditions import Interval, Levels
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.features import Category, Number, OneHot
from anchorex_plugin.ir.floats import FLOAT32_LIMIT
from anchorex_plugin.ir.grid import Grid
from anchorex_plugin.reading import read_points

from .handmade import PEOPLE, anchored_rule, make_rule
from .random_rules import random_case


def by_sql(rule, frame, **options):
    with closing(sqlite3.connect(":memory:")) as database:
        frame.to_sql("t", database, index=False)
        found = database.execute(f"SELECT rowid - 1 FROM t WHERE {rule.to_sql(**options)} ORDER BY rowid")
        return [row for (row,) in found]


def by_query(rule, frame, **options):
    return frame.reset_index(drop=True).query(rule.to_query(**options)).index.tolist()


def agreed_rows(rule, frame, **options):
    covered = np.flatnonzero(rule.covers(frame)).tolist()
    assert by_sql(rule, frame, **options) == covered
    assert by_query(rule, frame, **options) == covered
    return covered


def test_a_plain_rule():
    assert agreed_rows(anchored_rule(), PEOPLE) == [0, 1, 2]
    assert agreed_rows(anchored_rule(exists=False), PEOPLE) == []


def test_random_rules():
    rng = np.random.default_rng(0)
    counts = []
    for _ in range(150):
        rule, frame = random_case(rng)
        assert by_query(rule, frame) == np.flatnonzero(rule.covers(frame)).tolist()
        counts.append(rule.covers(frame).sum())
    assert sum(0 < count < 200 for count in counts) > 100


def test_a_rule_that_covers_everything():
    rule = make_rule((), Domain(("x",), (Number("x", 0),), frozenset("x")))
    assert agreed_rows(rule, pd.DataFrame({"x": [np.nan, -np.inf, 0]})) == [0, 1, 2]


def test_text_or_an_absent_column_passes_no_bound_in_sqlite():
    rule = make_rule((Interval("x", low=2.0),), Domain(("x",), (Number("x", 0),)))
    assert by_sql(rule, pd.DataFrame({"x": ["n/a"]})) == by_sql(rule, pd.DataFrame({"y": [3]})) == []


def test_a_wide_model():
    names = tuple(f"pixel {j}" for j in range(1900))
    numbers = tuple(Number(name, j, "real", -FLOAT32_LIMIT, FLOAT32_LIMIT) for j, name in enumerate(names[:800]))
    group = OneHot("group", tuple(range(800, 1900)), names[800:])
    conditions = (*(Interval(name, high=0.1) for name in names[:400]), Levels("group", names[801:]))
    rows = np.zeros((5, 1900))
    rows[:, -1] = 1
    rows[1, 399], rows[2, 799], rows[3, 900], rows[4, [800, -1]] = 0.2, np.nan, 1, (1, 0)
    rule = make_rule(conditions, Domain(names, (*numbers, group)))
    assert agreed_rows(rule, pd.DataFrame(rows, columns=names)) == [0]


@pytest.mark.parametrize(
    ("known", "wanted", "missing", "covered", "null_passes"),
    [
        (("a",), ("a",), True, [0, 1], True),
        (("a", None), (None,), False, [2], False),
        (("a", None), ("a",), True, [0, 1], False),
        (("a", None), (None,), True, [1, 2], True),
    ],
)
def test_a_model_that_tells_none_from_nan(known, wanted, missing, covered, null_passes):
    domain = Domain(("c",), (Category("c", 0, known, none_is_missing=False),), frozenset("c"))
    rule = make_rule((Levels("c", wanted, missing),), domain)
    frame = pd.DataFrame({"c": pd.Series(["a", np.nan, None, pd.NA, "nan", "None"], dtype=object)})
    assert by_query(rule, frame) == np.flatnonzero(rule.covers(frame)).tolist() == covered
    assert (1 in by_sql(rule, frame)) == null_passes


@pytest.mark.parametrize(
    "dtype", ["category", "Int64", "Float64", "int64[pyarrow]", "boolean", "string", float, object]
)
def test_each_dtype_has_the_same_gap_in_a_query(dtype):
    domain = Domain(("c",), (Category("c", 0, (0, 1, "1"), none_is_missing=False),), frozenset("c"))
    rule = make_rule((Levels("c", (1, "1"), missing=True),), domain)
    frame = pd.DataFrame({"c": pd.Series([0, 1, np.nan], dtype=object).astype(dtype)})
    assert by_query(rule, frame) == np.flatnonzero(rule.covers(frame)).tolist()


def test_a_model_without_names_takes_the_tables():
    domain = Domain(("x0", "x1"), (Number("x0", 0), Number("x1", 1)), named=False)
    rule, frame = make_rule((Interval("x1", low=2.0),), domain), pd.DataFrame({"b": [5, 0], "a": [0, 5]})
    assert agreed_rows(rule, frame, columns=frame.columns) == [1]
    with pytest.raises(InputError, match="takes 2 columns"):
        rule.to_sql(columns=["a"])


@pytest.mark.parametrize("name", [0, -1, "a`b", "µg", "inf", "tab\there", "back\\", "#1", "index", "list", ""])
def test_a_query_reads_a_name_aright_or_refuses_it(name):
    rule = make_rule((Interval(name, low=2.0),), Domain((name,), (Number(name, 0),)))
    frame = pd.DataFrame({name: [1, 3]})
    try:
        outcome = by_query(rule, frame)
    except InputError as error:
        outcome = repr(name) in str(error) and "refused"
    # Older pandas reads fewer names.
    readable = pd.__version__ >= "3.1" and name not in ("µg", "inf", "tab\there")
    assert outcome == [1] or (outcome == "refused" and not readable)
    assert name == "" or by_sql(rule, frame) == [1]


def test_names_that_pandas_confuses_are_refused():
    names = ("a b_c", "a_b c")
    with pytest.raises(InputError, match="cannot tell"):
        make_rule((), Domain(names, (Number(names[0], 0), Number(names[1], 1)))).to_query()


def literal_holds(literal, domain, points):
    atom = literal.condition
    values = points[:, domain.position[atom.feature]]
    if atom.test == "<=":
        return np.isnan(values) | ((values <= atom.value) == literal.positive)
    holds = np.isnan(values) if atom.test == "is missing" else values == domain[atom.feature].levels.index(atom.value)
    return holds == literal.positive


def test_a_term_is_the_rule_over_the_models_conditions():
    rng = np.random.default_rng(2)
    for _ in range(150):
        rule, frame = random_case(rng)
        domain, points = rule.domain, read_points(frame, rule.domain)
        points = points[domain.admits(points)]
        grid = Grid(domain, [rng.choice(column, 3) if len(column) else np.empty(0) for column in points.T])
        if len(points):
            box = grid.hull(grid.locate(points[:2])).tolist()
            rule = replace(rule, conditions=tuple(grid.condition(box, f) for f in range(len(domain.features))))
            assert {literal.condition for literal in rule.term} <= set(grid.atoms)
            met = np.all([np.ones(len(points), bool), *(literal_holds(x, domain, points) for x in rule.term)], axis=0)
            assert met.tolist() == grid.contains(np.array(box), grid.locate(points)).all(axis=1).tolist()

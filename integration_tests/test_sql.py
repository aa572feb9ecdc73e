"""`to_sql` on SQLite, DuckDB and PostgreSQL: no row that is not covered, and every covered one away from a bound."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

from anchorex_plugin import InputError
from anchorex_plugin.ir.conditions import Interval, Levels
from anchorex_plugin.ir.domain import Domain
from anchorex_plugin.ir.features import Category, Number, OneHot
from anchorex_plugin.ir.floats import FLOAT32_LIMIT, from_rank, through_float32, to_rank
from tests.handmade import PEOPLE, make_reason, make_rule
from tests.random_rules import random_case

LINE = Domain(("x",), (Number("x", 0),))


@contextmanager
def postgresql():
    """A server of its own, which listens only on a socket in a temporary folder."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if found is None or os.name != "posix":
        pytest.skip("needs PostgreSQL")
    psycopg, programs = pytest.importorskip("psycopg"), Path(found).resolve().parent
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL, timeout=120)

        run("initdb", "--no-sync", "--auth=trust", "--username=tests", "--encoding=UTF8", "--locale=C")
        options = f"-k {folder} -c listen_addresses='' -c fsync=off"
        run("pg_ctl", "-l", f"{folder}/log", "-o", options, "start")
        try:
            yield psycopg.connect(host=folder, port=5432, user="tests", dbname="postgres", autocommit=True)
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


class Database:
    def __init__(self, name, connection):
        self.name, self.connection = name, connection

    def fill(self, frame, **types):
        """Columns take the type nearest to their dtype. A float's NaN stays NaN, where the engine has one."""
        kinds = {"b": "BOOLEAN", "i": "BIGINT", "f": "DOUBLE PRECISION"}
        frame, columns = frame.infer_objects(), ["position INTEGER"]
        for name, dtype in frame.dtypes.items():
            kind = types.get(name, "FLOAT4" if str(dtype).lower() == "float32" else kinds.get(dtype.kind, "TEXT"))
            columns.append('"{}" {}'.format(name.replace('"', '""'), kind))
        self.connection.execute("DROP TABLE IF EXISTS t")
        self.connection.execute(f"CREATE TABLE t ({', '.join(columns)})")
        rows = list(zip(range(len(frame)), *(self._values(frame[name]) for name in frame), strict=True))
        if self.name == "postgresql":
            with self.connection.cursor().copy("COPY t FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        elif self.name == "sqlite":
            self.connection.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(columns))})", rows)
        else:
            # Through text, which is exact, because DuckDB would read a frame's NaN as NULL.
            texts = pd.DataFrame(
                [[None if value is None else str(value) for value in row] for row in rows], dtype=object
            )
            self.connection.from_df(texts).insert_into("t")

    @staticmethod
    def _values(column):
        keeps_nan = isinstance(column.dtype, np.dtype) and column.dtype.kind == "f"
        return [None if pd.isna(value) and not keeps_nan else value for value in column.tolist()]

    def select(self, rule):
        return sorted(
            row for (row,) in self.connection.execute(f"SELECT position FROM t WHERE {rule.to_sql()}").fetchall()
        )


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgresql"])
def database(request):
    if request.param == "postgresql":
        with postgresql() as connection, connection:
            yield Database(request.param, connection)
    else:
        with closing({"sqlite": sqlite3, "duckdb": duckdb}[request.param].connect(":memory:")) as connection:
            yield Database(request.param, connection)


def step(values, n):
    return from_rank(to_rank(np.atleast_1d(values)) + n)


def narrowed(condition):
    """Without the values that the SQL may leave out."""
    if not isinstance(condition, Interval) or condition.low > condition.high:
        return condition
    low, high = (
        end if abs(end) > 1e-289 else side * 1e-288 for end, side in [(condition.low, 1), (condition.high, -1)]
    )
    low, high = (
        end if end % 1 == 0 and abs(end) < 2**53 else step(end, n).item() for end, n in [(low, 16), (high, -16)]
    )
    return replace(condition, low=max(low, -3.4028235e38), high=min(high, 3.4028235e38))


def test_random_rules(database):
    rng, n_telling = np.random.default_rng(0), 0
    for _ in range(100):
        rule, frame = random_case(rng, n_rows=100)
        database.fill(frame)
        clauses = tuple(replace(c, conditions=tuple(map(narrowed, c.conditions))) for c in rule.domain.clauses)
        inner = replace(
            rule, conditions=tuple(map(narrowed, rule.conditions)), domain=replace(rule.domain, clauses=clauses)
        )
        is_huge = (frame.select_dtypes("floating").astype(float).abs() > 3.4028235e38).any(axis=1)
        sure, covered = (set(np.flatnonzero(rows)) for rows in (inner.covers(frame) & ~is_huge, rule.covers(frame)))
        assert sure <= set(database.select(rule)) <= covered, rule.to_sql()
        n_telling += 0 < len(sure) < len(frame)
    assert n_telling > 60


def test_no_bound_is_read_outward(database):
    rng = np.random.default_rng(1)
    short = [
        round(value, digits) or 1.0
        for value, digits in zip(rng.normal(0, 100, 150), rng.integers(0, 13, 150), strict=True)
    ]
    wild = [bound for bound in np.frombuffer(rng.bytes(8 * 150)) if 1e-280 < abs(bound) < 1e307]
    bounds = [*short, *wild, *rng.normal(0, 100, 100), *through_float32(short[:50]), 2.0**63, 1e22, 2.0**-20]
    values, n_exact = np.concatenate([step(bound, np.array([-16, -1, 0, 1, 16])) for bound in bounds]), 0
    database.fill(pd.DataFrame({"x": values}))
    for i, bound in enumerate(bounds):
        low, high = (bound, step(bound, 99).item()) if i % 2 else (step(bound, -99).item(), bound)
        found = database.select(make_rule((Interval("x", low, high),), LINE))
        assert 5 * i + 4 * (i % 2) in found
        assert ((values[found] >= low) & (values[found] <= high)).all()
        n_exact += 5 * i + 2 in found
    assert n_exact > 135  # a short bound keeps the rows that lie on it


def test_nan_is_missing_and_not_a_large_number(database):
    database.fill(pd.DataFrame({"x": [1.0, 5.0, np.nan]}))
    gappy = replace(LINE, missing=frozenset("x"))
    assert database.select(make_rule((Interval("x", low=2.0),), gappy)) == [1]
    assert database.select(make_rule((Interval("x", high=2.0, missing=True),), gappy)) == [0, 2]
    assert database.select(make_rule((), LINE)) == [0, 1]


def test_a_float32_column_does_not_round_bounds_or_levels(database):
    database.fill(pd.DataFrame({"x": np.float32([1.7e9, 1.7e9 + 128, 0.1, 2**24])}))
    assert database.select(make_rule((Interval("x", 2e7, 1.7e9 + 100),), LINE)) == [0]
    levels = (0.1, 2**24 + 1, float(np.float32(0.1)))
    domain = Domain(("x",), (Category("x", 0, levels),))
    assert database.select(make_rule((Levels("x", levels[:2]),), domain)) == []
    assert database.select(make_rule((Levels("x", levels[2:]),), domain)) == [2]


@pytest.mark.parametrize("kind", ["BOOLEAN", "INTEGER", "DOUBLE PRECISION", ""])
def test_flags_may_be_booleans_or_numbers(database, kind):
    if not kind and database.name != "sqlite":
        pytest.skip("only SQLite has columns of no type")
    frame = pd.DataFrame([[1, 1, 0, 1], [0, 1, 0, 1], [1, 0, 1, 1], [1, 1, 1, 1], [1, 1, 0, 0]], columns=list("buvc"))
    database.fill(frame.astype(bool if kind == "BOOLEAN" else int), **dict.fromkeys(frame, kind))
    features = Number("b", 0, "bool", 0, 1), OneHot("g", (1, 2), ("u", "v")), Category("c", 3, (False, True))
    conditions = Interval("b", low=1.0), Levels("g", ("u",)), Levels("c", (True,))
    assert database.select(make_rule(conditions, Domain(tuple(frame), features))) == [0]


def test_a_reason_tests_only_its_conditions(database):
    database.fill(PEOPLE.assign(age=30.5).drop(columns="gain"))
    assert database.select(make_reason((Interval("age", low=30.0), Levels("job", ("Exec",), True)))) == [0, 2, 3]


def test_sqlite_compares_a_text_column_as_numbers():
    with closing(sqlite3.connect(":memory:")) as connection:
        database = Database("sqlite", connection)
        database.fill(pd.DataFrame({"x": ["4", "100", "30.0", "4.5", "n/a", "", "4 kg"]}))
        assert database.select(make_rule((Interval("x", high=30.5),), LINE)) == [0, 2, 3]
        whole = Domain(("x",), (Number("x", 0, "integer"),))
        assert database.select(make_rule((Interval("x", low=0.0),), whole)) == [0, 1, 2]


def test_sql_is_short():
    domain = Domain(("x",), (Number("x", 0, "real", -FLOAT32_LIMIT, FLOAT32_LIMIT),))
    assert make_rule((Interval("x", high=125.9),), domain).to_sql() == (
        '"x" BETWEEN CAST(-3.4028235e38 AS DOUBLE PRECISION) AND CAST(125.9 AS DOUBLE PRECISION)'
    )


def test_names_that_differ_only_in_case_are_refused():
    with pytest.raises(InputError, match="cannot tell"):
        make_rule((), Domain(("a", "A"), (Number("a", 0), Number("A", 1)))).to_sql()

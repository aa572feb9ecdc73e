"""Many references are searched through a sample, which must change nothing but the work."""

import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingClassifier

from anchorex_plugin.ir.builder import read_model
from anchorex_plugin.prover.query import PROVEN, UNLIMITED
from anchorex_plugin.search import SearchData, Searcher, Task, schedule
from anchorex_plugin.search.kernels import steps
from anchorex_plugin.search.kernels.members import FRIENDS
from anchorex_plugin.search.kernels.references import FOE


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(60)
    rows = rng.normal(size=(40_000, 6)).astype(np.float32)
    noisy = rows @ [2, 1.5, 1, 0.5, 0, 0] + rng.normal(size=len(rows)) > 0
    fitted = GradientBoostingClassifier(n_estimators=40, max_depth=4, random_state=0).fit(rows[:800], noisy[:800])
    model = read_model(fitted)
    return model, model.grid.locate(rows.astype(float)), fitted.predict(rows).astype(int)


def task_of(table, row):
    model, cells, labels = table
    return Task(cells[row], int(labels[row]), model.grid.box([]))


@pytest.mark.parametrize("row", range(4))
def test_more_references_give_as_good_a_rule_for_no_more_work_each(table, row, monkeypatch):
    model, cells, labels = table
    few, many = (Searcher(SearchData(model, cells[:n], labels[:n])) for n in (4000, 40_000))
    early, best = few.solve(task_of(table, row)), many.solve(task_of(table, row))
    assert len(best.anchors) == best.k_bound >= model.grid.contains(early.box, cells).all(axis=1).sum()
    assert many.runtime.host.work <= 10 * few.runtime.host.work
    monkeypatch.setattr(schedule, "_FIRST_SAMPLE", UNLIMITED)
    assert many.solve(task_of(table, row)).k_bound == best.k_bound


@pytest.mark.parametrize("row", range(4))
def test_trimming_proves_part_of_a_false_hope_and_learns_nothing_false(table, row):
    model, cells, labels = table
    searcher, task = Searcher(SearchData(model, cells[:500], labels[:500])), task_of(table, row)
    best, search = searcher.solve(task), searcher.search
    searcher.start(task)
    search.references.role[:] = FOE
    searcher.step(steps.SORT_REFERENCES)
    anchors = schedule.Schedule(searcher, FRIENDS)
    search.hope[:] = task.outer
    searcher.step(steps.TRIM)
    assert search.best > len(best.anchors) // 4
    assert searcher.checker.check(search.proven.box) == PROVEN
    assert searcher.step_on(best.box, steps.DECIDE_TRIAL) == PROVEN
    assert anchors.known_bound() >= len(best.anchors)

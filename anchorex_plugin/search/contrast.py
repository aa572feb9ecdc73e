"""A subset-minimal set of features whose change gives a row another label."""

import numpy as np

from anchorex_plugin.prover.query import Finding
from anchorex_plugin.search.searcher import Searcher
from anchorex_plugin.search.task import Task


def find_contrast(searcher: Searcher, task: Task) -> tuple[Finding, bool]:
    """A region of another label, and whether the set of features on which it leaves the row is proven minimal."""
    searcher.start(task)
    grid, row = searcher.data.model.grid, searcher.search.inner.copy()

    def freeing(features: list[int]) -> np.ndarray:
        return np.where(np.isin(grid.slot_feature, features), task.outer, row)

    def changes(finding: Finding, among: list[int]) -> list[int]:
        assert finding.region is not None
        return [f for f in among if task.origin[f] not in grid.cells_in(finding.region, f, is_region=True)]

    features = [f for f in range(len(task.origin)) if f not in task.avoid]
    best = searcher.find_counterexample(freeing(features))
    if best.kind != "clear":
        return best, False
    changed, minimal = changes(best, features), True
    # One feature is the best answer there is, and boxes that free only one are the cheapest to search.
    for f in features if len(changed) > 1 else ():
        single = searcher.find_counterexample(freeing([f]))
        if single.kind == "clear":
            best, changed = single, [f]
        if single.kind in ("clear", "timeout"):
            break
    for f in list(changed):
        if f in changed and len(changed) > 1:
            finding = searcher.find_counterexample(freeing([other for other in changed if other != f]))
            minimal &= finding.kind in ("clear", "none")
            if finding.kind == "clear":
                best, changed = finding, changes(finding, changed)
    box = freeing(changed)
    for f in changed:
        if task.point is not None and task.origin[f] < grid.n_ordered[f]:
            best = _shrink_change(searcher, box, f, task.point[f]) or best
    return best, minimal


def _shrink_change(searcher: Searcher, box: np.ndarray, f: int, value: float) -> Finding | None:
    """Narrow the box, in place, to the least distance from the row on one number at which the label still changes."""
    grid, nearest = searcher.data.model.grid, None
    n = grid.n_ordered[f]
    lows, highs = grid.lows[f][:n], grid.highs[f][:n]
    with np.errstate(over="ignore", invalid="ignore"):
        by_distance = np.argsort(np.fmax(np.fmax(lows - value, value - highs), 0), kind="stable")
    too_few, enough = 1, n
    while enough - too_few > 1:
        count, trial = (too_few + enough) // 2, box.copy()
        trial[2 * f : 2 * f + 2] = n - by_distance[:count].min(), by_distance[:count].max() + 1
        finding = searcher.find_counterexample(trial)
        if finding.kind == "clear":
            box[:], enough, nearest = trial, count, finding
        else:
            too_few = count
    return nearest

"""A subset-minimal set of features whose change gives a row another label."""

from __future__ import annotations

import numpy as np

from anchorex_plugin.search.searcher import Searcher
from anchorex_plugin.search.task import Finding, Task


def find_contrast(searcher: Searcher, task: Task) -> tuple[Finding, bool]:
    """A region of another label, and whether the set of features on which it leaves the row is proven minimal."""
    searcher.start(task)
    grid, row = searcher.setting.model.grid, searcher.search.floor.copy()

    def changing(features: list[int]) -> Finding:
        return searcher.find_counterexample(np.where(np.isin(grid.slot_feature, features), task.outer, row))

    def changes(finding: Finding, among: list[int]) -> list[int]:
        assert finding.region is not None
        return [f for f in among if task.origin[f] not in grid.cells_in(finding.region, f, is_region=True)]

    features = [f for f in range(len(task.origin)) if f not in task.avoid]
    best = changing(features)
    if best.kind != "clear":
        return best, False
    changed = changes(best, features)
    # One feature is the best answer there is, and boxes that free only one are the cheapest to search.
    for f in features if len(changed) > 1 else ():
        if (single := changing([f])).kind == "clear":
            return single, True
        if single.kind == "timeout":
            break
    minimal = True
    for f in list(changed):
        if f in changed and len(changed) > 1:
            finding = changing([other for other in changed if other != f])
            minimal &= finding.kind in ("clear", "none")
            if finding.kind == "clear":
                best, changed = finding, changes(finding, changed)
    return best, minimal

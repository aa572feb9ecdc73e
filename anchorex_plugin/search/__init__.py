"""The anchor search: Python drivers here, and their compiled steps in `kernels`."""

from anchorex_plugin.search.contrast import find_contrast
from anchorex_plugin.search.searcher import Searcher
from anchorex_plugin.search.setting import Setting as SearchData
from anchorex_plugin.search.task import Finding, Solution, Task

__all__ = ["Finding", "SearchData", "Searcher", "Solution", "Task", "find_contrast"]

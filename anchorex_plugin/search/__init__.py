"""The anchor search: Python drivers here, and their compiled steps in `kernels`."""

from anchorex_plugin.prover.query import Finding
from anchorex_plugin.search.data import SearchData
from anchorex_plugin.search.searcher import Searcher
from anchorex_plugin.search.task import Solution, Task

__all__ = ["Finding", "SearchData", "Searcher", "Solution", "Task"]

"""The fewest features whose change gives a row another label, and among those changes the cheapest."""

from anchorex_plugin.search.contrast.searcher import ContrastData, ContrastSearcher
from anchorex_plugin.search.contrast.task import ContrastSolution, ContrastTask, Solver

__all__ = ["ContrastData", "ContrastSearcher", "ContrastSolution", "ContrastTask", "Solver"]

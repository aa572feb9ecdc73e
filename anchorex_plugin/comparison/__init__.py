"""Rules beside feature attributions."""

from anchorex_plugin.comparison.comparing import compare
from anchorex_plugin.comparison.result import Comparison, RowComparison

__all__ = ["Comparison", "RowComparison", "compare"]

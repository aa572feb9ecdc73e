"""Plots of rules and reasons. Each draws on `ax` or on a new figure, shows it if `show`, and returns the axes."""

from anchorex_plugin.plots.bars import compare, summary
from anchorex_plugin.plots.strips import rule

__all__ = ["compare", "rule", "summary"]

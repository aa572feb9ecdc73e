"""Users' rows, in whatever container, as a `Table` in the model's column order."""

from anchorex_plugin.reading.containers import read_points, read_rows
from anchorex_plugin.reading.names import as_spelled, column_names, find_columns, plain, spellings
from anchorex_plugin.reading.ranges import read_range
from anchorex_plugin.reading.values import Rows

__all__ = [
    "Rows",
    "as_spelled",
    "column_names",
    "find_columns",
    "plain",
    "read_points",
    "read_range",
    "read_rows",
    "spellings",
]

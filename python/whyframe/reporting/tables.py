"""Numbers for a page, as text."""

from dataclasses import dataclass

import polars as pl

from whyframe.plot.labels import number

MOST_LINES = 200
#: Columns that often say the same on every line.
_SETTINGS = ("output", "scale", "method", "kind")


@dataclass(frozen=True)
class Table:
    heads: list[str]
    lines: list[list[str]]
    #: Whether each column holds numbers.
    numeric: list[bool]
    left_out: int
    #: What all lines share, such as `scale: log-odds`.
    shared: list[str]

    @staticmethod
    def of(frame: pl.DataFrame) -> "Table":
        """The first lines of a frame, without its empty columns. A setting is stated once."""
        filled = [column for column in frame.head(MOST_LINES) if column.count()]
        shared = {
            column.name: f"{column.name}: {_text(column[0])}"
            for column in filled
            if column.name in _SETTINGS and frame.height > 1 and frame[column.name].n_unique() == 1
        }
        shown = [column for column in filled if column.name not in shared]
        return Table(
            [column.name for column in shown],
            [list(map(_text, line)) for line in zip(*(c.to_list() for c in shown), strict=True)],
            [column.dtype.is_numeric() for column in shown],
            max(frame.height - MOST_LINES, 0),
            list(shared.values()),
        )


def _text(cell: object) -> str:
    if cell is None:
        return ""
    return number(cell) if isinstance(cell, float) else str(cell)

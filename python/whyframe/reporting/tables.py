"""Numbers for a page, as text."""

from dataclasses import dataclass

import polars as pl

from whyframe.plot.labels import number

MOST_LINES = 200


@dataclass(frozen=True)
class Table:
    heads: list[str]
    lines: list[list[str]]
    #: Whether each column holds numbers.
    numeric: list[bool]
    left_out: int

    @staticmethod
    def of(frame: pl.DataFrame) -> "Table":
        """The first lines of a frame, without its empty columns."""
        shown = [column for column in frame.head(MOST_LINES) if column.count()]
        return Table(
            [column.name for column in shown],
            [list(map(_text, line)) for line in zip(*(c.to_list() for c in shown), strict=True)],
            [column.dtype.is_numeric() for column in shown],
            max(frame.height - MOST_LINES, 0),
        )


def _text(cell: object) -> str:
    if cell is None:
        return ""
    return number(cell) if isinstance(cell, float) else str(cell)

"""A few rows' columns, kept in their frame."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import polars as pl

#: Up to this many rows, the Python work for each column would outweigh the explanation.
FEW_ROWS = 16
Conversion = Callable[[pl.Series], pl.Series]
_NUMBERS = {float, int, bool, type(None)}


class FrameColumns(Sequence[pl.Series]):
    """Columns that reach the kernels in one piece, without a Series being made for each."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self.frame = frame
        #: What the kernels read. For so few cells it is quicker than Arrow.
        self.rows = frame.rows()

    def __len__(self) -> int:
        return self.frame.width

    def __getitem__(self, at: Any) -> Any:
        return self.frame.get_columns()[at] if isinstance(at, slice) else self.frame.to_series(at)

    def __iter__(self) -> Iterator[pl.Series]:
        return iter(self.frame.get_columns())

    def holds_numbers(self) -> bool:
        return all(_NUMBERS.issuperset(map(type, row)) for row in self.rows)


def converted(rows: pl.DataFrame, conversions: Mapping[int, Conversion]) -> Sequence[pl.Series]:
    """The columns, with those at some positions converted."""
    if 0 < rows.height <= FEW_ROWS and 2 * len(conversions) < rows.width:
        frame = rows.clone() if conversions else rows
        for at, convert in conversions.items():
            column = rows.to_series(at)
            frame.replace_column(at, convert(column).alias(column.name))
        return FrameColumns(frame)
    columns = rows.get_columns()
    for at, convert in conversions.items():
        columns[at] = convert(columns[at])
    return columns

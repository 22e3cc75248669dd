"""Each player's `value` and `level`, as the long frame shows them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from whyframe.arrays import Floats, Integers
from whyframe.frames.schema import LABEL
from whyframe.subject import Players

_NO_LEVEL = pl.Series([None], dtype=LABEL)
_NO_VALUE = pl.Series([None], dtype=pl.Float64)


def take(column: pl.Series, positions: Integers) -> pl.Series:
    """`Series.gather` without its start-up time, which would dominate a small call."""
    index = np.uint32 if pl.get_index_type() == pl.UInt32 else np.uint64
    return column[pl.Series(positions.astype(index, copy=False))]


def _text(column: pl.Series) -> pl.Series:
    dtype = column.dtype
    if isinstance(dtype, pl.Duration):
        return column.dt.to_string("polars")
    if dtype.is_nested() or isinstance(dtype, pl.Object | pl.Binary):
        texts = [None if cell is None else str(cell) for cell in column.to_list()]
        return pl.Series(column.name, texts, dtype=pl.String)
    return column if dtype == LABEL else column.cast(pl.String)


def _joined(members: Sequence[pl.Series]) -> pl.Series:
    columns = pl.DataFrame(
        {str(at): _text(member).cast(pl.String) for at, member in enumerate(members)}
    )
    return columns.select(pl.concat_str(pl.all().fill_null("missing"), separator=", ")).to_series()


class Cells:
    """A column for each player. A missing value, null or NaN, has neither value nor level."""

    def __init__(self, shown: Sequence[pl.Series], players: Players) -> None:
        self.rows = len(shown[0])
        self.columns = [
            _joined([shown[at] for at in members]) if len(members) > 1 else shown[members[0]]
            for members in players.members
        ]
        self.numeric = [column.dtype.is_numeric() for column in self.columns]

    def whole(self, player: int) -> tuple[pl.Series, pl.Series]:
        """A player's values and levels for every row, sharing buffers wherever they can."""
        return self._whole[player]

    @cached_property
    def _whole(self) -> list[tuple[pl.Series, pl.Series]]:
        no_values = _NO_VALUE.new_from_index(0, self.rows).rechunk()
        no_levels = _NO_LEVEL.new_from_index(0, self.rows).rechunk()

        def values(column: pl.Series) -> pl.Series:
            has_nan = column.dtype.is_float() and column.is_nan().any()
            return (column.fill_nan(None) if has_nan else column).cast(pl.Float64)

        return [
            (values(column), no_levels) if numeric else (no_values, _text(column).cast(LABEL))
            for column, numeric in zip(self.columns, self.numeric, strict=True)
        ]

    def pick(self, rows: Integers, players: Integers) -> tuple[pl.Series, pl.Series]:
        """The value and level of each (row, player). One past the last player has neither."""
        numeric, places = np.array([*self.numeric, False])[players], self._places[players]
        cells = places * self.rows + rows
        values = np.where(numeric, self._values.take(cells, mode="clip"), np.nan)
        levels = np.where(numeric | (places < 0), 0, cells + 1)
        return pl.Series("value", values, nan_to_null=True), take(self._levels, levels)

    @cached_property
    def _places(self) -> Integers:
        """Each player's place among the numeric ones, or among the others."""
        counts, places = [0, 0], []
        for numeric in self.numeric:
            places.append(counts[numeric])
            counts[numeric] += 1
        return np.array([*places, -1])

    @cached_property
    def _values(self) -> Floats:
        """The numeric columns end to end, then a NaN, so that there is always something to take."""
        pairs = zip(self.columns, self.numeric, strict=True)
        values = pl.Series(dtype=pl.Float64)
        for column in (column for column, numeric in pairs if numeric):
            values.append(column.cast(pl.Float64))
        return values.append(_NO_VALUE).to_numpy()

    @cached_property
    def _levels(self) -> pl.Series:
        """A null, then the other columns end to end."""
        levels = _NO_LEVEL.alias("level")
        for column, numeric in zip(self.columns, self.numeric, strict=True):
            if not numeric:
                levels.append(_text(column).cast(LABEL))
        return levels.rechunk()

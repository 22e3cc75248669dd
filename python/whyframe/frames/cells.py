"""Each player's `value` and `level`, as the long frame shows them."""

from collections.abc import Sequence
from itertools import chain, compress
from typing import NamedTuple

import numpy as np
import polars as pl

from whyframe import _native
from whyframe.arrays import Floats, Integers
from whyframe.caching import cached_property
from whyframe.columns.coding import NATIVE_TYPES, Numbers
from whyframe.columns.few_rows import FrameColumns
from whyframe.columns.series import index_series, nameless
from whyframe.frames.orders import remember
from whyframe.frames.schema import LABEL
from whyframe.games.players import Players

_NAN = np.array([np.nan])
_NUMERIC = (NATIVE_TYPES - {pl.Boolean}) | {pl.Decimal, pl.Float16, pl.Int128, pl.UInt128}
_NO_LEVEL = pl.Series("level", [None], dtype=LABEL)
_NO_VALUE = pl.Series([None], dtype=pl.Float64)


def cell_text(column: pl.Series) -> pl.Series:
    """A column of any type as `level` spells it."""
    dtype = column.dtype
    if isinstance(dtype, pl.Duration):
        return nameless(column).dt.to_string("polars")
    if dtype.is_nested() or isinstance(dtype, pl.Object | pl.Binary):
        texts = [None if cell is None else str(cell) for cell in column.to_list()]
        return pl.Series(column.name, texts, dtype=pl.String)
    return column if dtype == LABEL else column.cast(pl.String)


def _joined(members: Sequence[pl.Series]) -> pl.Series:
    columns = pl.DataFrame(
        {str(at): cell_text(member).cast(pl.String) for at, member in enumerate(members)}
    )
    return columns.select(pl.concat_str(pl.all().fill_null("missing"), separator=", ")).to_series()


class Cells:
    """A column for each player. A missing value, null or NaN, has neither value nor level."""

    def __init__(self, shown: Sequence[pl.Series], players: Players) -> None:
        self.columns = shown
        if any(players.grouped):
            self.columns = [
                _joined([shown[at] for at in members]) if len(members) > 1 else shown[members[0]]
                for members in players.members
            ]
        if isinstance(self.columns, FrameColumns):
            dtypes = self.columns.frame.dtypes
        else:
            dtypes = [column.dtype for column in self.columns]
        self.numeric = tuple(map(_NUMERIC.__contains__, map(type, dtypes)))
        remember(players.names, dtypes)

    def whole(self, player: int) -> tuple[pl.Series, pl.Series]:
        """A player's values and levels for every row, sharing buffers wherever they can."""
        return self._whole[player]

    @cached_property
    def no_values(self) -> pl.Series:
        """A null number for every row."""
        return _NO_VALUE.new_from_index(0, len(self.columns[0])).rechunk()

    @cached_property
    def _whole(self) -> list[tuple[pl.Series, pl.Series]]:
        no_values = self.no_values
        no_levels = _NO_LEVEL.new_from_index(0, len(no_values)).rechunk()

        def values(column: pl.Series) -> pl.Series:
            column = nameless(column)
            has_nan = column.dtype.is_float() and column.is_nan().any()
            return (column.fill_nan(None) if has_nan else column).cast(pl.Float64)

        return [
            (values(column), no_levels) if numeric else (no_values, cell_text(column).cast(LABEL))
            for column, numeric in zip(self.columns, self.numeric, strict=True)
        ]

    def pick(self, places: "Places") -> tuple[pl.Series, pl.Series]:
        """The value and level at each of some places."""
        values = pl.Series("value", self._values().take(places.values), nan_to_null=True)
        return values, self._levels()[places.levels]

    def _values(self) -> Floats:
        """A NaN, then the numeric columns end to end."""
        if isinstance(self.columns, FrameColumns):
            numbers = compress(zip(*self.columns.rows, strict=True), self.numeric)
            return np.array([None, *chain.from_iterable(numbers)], np.float64)
        columns = map(Numbers().encode, compress(self.columns, self.numeric))
        return np.concatenate([_NAN, _native.stack(list(columns))])

    def _levels(self) -> pl.Series:
        """A null, then the other columns end to end."""
        if all(self.numeric):
            return _NO_LEVEL
        levels = _NO_LEVEL.clone()
        for at, numeric in enumerate(self.numeric):
            if not numeric:
                levels.append(cell_text(self.columns[at]).cast(LABEL))
        return levels.rechunk()


class Places(NamedTuple):
    """Positions among a batch's values and among its levels. They suit any batch of its shape."""

    values: Integers
    levels: pl.Series

    @staticmethod
    def of(numeric: tuple[bool, ...], size: int, rows: Integers, players: Integers) -> "Places":
        """Each (row, player) in a batch of `size` rows. One past the last player has neither."""

        def among(wanted: bool) -> Integers:
            kind = np.array([*(is_numeric == wanted for is_numeric in numeric), False])
            starts = 1 + (kind.cumsum() - 1) * size
            return np.where(kind[players], starts[players] + rows, 0)

        return Places(among(True), index_series(among(False)))

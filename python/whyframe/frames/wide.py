"""The layout of a wide frame: what describes a row, then a column for each feature."""

from collections.abc import Iterable, Mapping

import polars as pl


def wide_frame(
    leading: Iterable[pl.Series], contributions: Mapping[str, pl.Series]
) -> pl.DataFrame:
    """A feature's name is its contribution's, so a leading column of that name gets a suffix."""
    columns: dict[str, pl.Series] = {}
    for column in leading:
        name = column.name
        while name in contributions or name in columns:
            name += "_value"
        columns[name] = column
    return pl.DataFrame({**columns, **contributions})

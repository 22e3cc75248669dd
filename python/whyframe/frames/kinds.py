"""What kind of values a column holds."""

import polars as pl

from whyframe.models.coding import nameless


def is_ordered(column: pl.Series) -> bool:
    """Numbers, dates and times, as opposed to levels."""
    return column.dtype.is_numeric() or column.dtype.is_temporal()


def is_compound(column: pl.Series) -> bool:
    """Lists, structs and Python objects, which have neither an order nor levels."""
    return column.dtype.is_nested() or column.dtype == pl.Object


def nan_as_null(column: pl.Series) -> pl.Series:
    """A column of any type with one kind of missing value, and without its name."""
    column = nameless(column)
    return column.fill_nan(None) if column.dtype.is_float() else column

"""Small questions about one column, and small changes to it."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from whyframe.arrays import Integers

INDEX = np.uint32 if pl.get_index_type() == pl.UInt32 else np.uint64
_TEXT = (pl.String, pl.Categorical, pl.Enum)
_MOST_CODES = 1 << 16


def nameless(column: pl.Series) -> pl.Series:
    """Most Series methods look their column up by name, and take "^a$" for a pattern."""
    return column.alias("")


def is_text(column: pl.Series) -> bool:
    return isinstance(column.dtype, _TEXT)


def label_text(label: object) -> str:
    """A label as results spell it: whole numbers without a point, Booleans as Polars does."""
    if isinstance(label, bool | np.bool_):
        return str(label).lower()
    if isinstance(label, float | np.floating) and float(label).is_integer():
        return str(int(label))
    return str(label)


def as_text(column: pl.Series) -> pl.Series:
    """A column of labels as text, spelled like `label_text`."""
    if is_text(column):
        return column
    if column.dtype.is_float():
        text = nameless(column).fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        return text.alias(column.name)
    return column.cast(pl.String)


def is_number(column: pl.Series) -> bool:
    return column.dtype.is_numeric() or column.dtype == pl.Boolean


def is_gap(value: object) -> bool:
    """Whether a Python object is one of the markers of a missing value."""
    if isinstance(value, float | np.floating):
        return bool(np.isnan(value))
    return value is None or type(value).__name__ in ("NAType", "NaTType")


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


def index_series(positions: Integers) -> pl.Series:
    """For `column[...]`, which is `Series.gather` without its start-up time."""
    return pl.Series(positions.astype(INDEX, copy=False))


def take(column: pl.Series, positions: Integers) -> pl.Series:
    return column[index_series(positions)]


def take_rows(frame: pl.DataFrame, positions: Integers) -> pl.DataFrame:
    return frame[index_series(positions)]


def object_text(label: object) -> str:
    """A Python object as text. A gap in a column turns pandas' `(0, 1]` into `(0.0, 1.0]`."""
    text = label_text(label)
    return re.sub(r"\.0\b", "", text) if type(label).__name__ == "Interval" else text


def distinct_values(column: pl.Series) -> tuple[pl.Series, NDArray[np.uint32]]:
    """A column's distinct values, null included, and each row's position among them."""
    column = nameless(column)
    if column.is_empty():
        return column, np.empty(0, np.uint32)
    if column.dtype == pl.String:  # Arrow hashes each string once, and Polars twice.
        encoded = column.to_arrow().dictionary_encode(null_encoding="encode")
        return pl.Series(encoded.dictionary), encoded.indices.to_numpy().view(np.uint32)
    if is_text(column) and not column.has_nulls():  # A look-up by code needs no hashing.
        codes = column.to_physical().to_numpy()
        if (size := int(codes.max()) + 1) <= _MOST_CODES:
            rows, lookup = np.full(size, -1), np.empty(size, np.uint32)
            rows[codes] = np.arange(len(codes))
            used = np.flatnonzero(rows >= 0)
            lookup[used] = np.arange(len(used))
            return take(column, rows[used]), lookup[codes]
    distinct = column.unique(maintain_order=True)
    places = pl.Series(np.arange(len(distinct), dtype=np.uint32))
    return distinct, column.replace_strict(distinct, places, return_dtype=pl.UInt32).to_numpy()


def cast_like(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Labels, or nulls alone, in the background's type if that holds them all. Others stay."""
    if column.dtype == dtype or dtype == pl.Null:
        return column
    if column.null_count() == len(column):
        return pl.Series(dtype=dtype).clear(len(column)).alias(column.name)
    if is_text(column) and isinstance(dtype, _TEXT):
        text = nameless(column).cast(pl.String)
        cast = text.cast(dtype, strict=False)
        return (cast if cast.null_count() == text.null_count() else text).alias(column.name)
    return column

"""A 64-bit key for each cell, to find equal cells and to seed a row's random stream.

Keys depend on values alone: not on a number's or label's type, the process or a library's version.
"""

import pickle
from collections.abc import Sequence
from hashlib import blake2b

import numpy as np
import polars as pl
from numpy.typing import NDArray

from whyframe import _native
from whyframe.columns.series import is_text, nameless
from whyframe.errors import check_count

Keys = NDArray[np.uint64]

#: The bits of a NaN that no arithmetic produces, since a model can tell null from NaN.
_NULL = np.uint64(0x7FF4_0000_0000_0001)


def cell_keys(column: pl.Series) -> Keys:
    if is_text(column):
        return _digests(column.to_list())
    if column.dtype == pl.Object:
        return _digests([pickle.dumps(cell) for cell in column.to_list()])
    column = nameless(column)
    if not (column.dtype.is_float() or column.dtype.is_integer()):
        column = column.to_physical()
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Int128, pl.UInt128, pl.Null):
        return _digests([None if cell is None else repr(cell) for cell in column.to_list()])
    gaps = column.is_null().to_numpy() if column.has_nulls() else None
    cells = (column if gaps is None else column.fill_null(strategy="zero")).to_numpy()
    numbers = cells.astype(np.float64)
    keys: Keys = np.where(np.isnan(numbers), np.nan, numbers).view(np.uint64)
    if column.dtype.is_integer():
        # Floats lose the last bits of large integers.
        keys = np.where(np.abs(numbers) < 2.0**53, keys, cells.astype(np.uint64))
    return keys if gaps is None else np.where(gaps, _NULL, keys)


def _digests(cells: Sequence[str | bytes | None]) -> Keys:
    def digest(cell: str | bytes | None) -> int:
        if cell is None:
            return int(_NULL)
        content = cell.encode() if isinstance(cell, str) else cell
        return int.from_bytes(blake2b(content, digest_size=8).digest())

    known = {cell: digest(cell) for cell in set(cells)}
    return np.fromiter(map(known.__getitem__, cells), np.uint64, len(cells))


def column_keys(columns: Sequence[pl.Series]) -> Keys:
    """(columns, rows)"""
    return np.array([cell_keys(column) for column in columns])


def combined(keys: Keys, seed: int = 0) -> Keys:
    """One key for each row, from (columns, rows)."""
    return _native.hash_words(np.ascontiguousarray(keys), int(seed) % 2**64)


def row_seeds(columns: Sequence[pl.Series], seed: int) -> Keys:
    """A seed for each row, which does not depend on the other rows."""
    return combined(column_keys(columns), seed)


def check_seed(seed: object) -> None:
    check_count("seed", seed, 0)

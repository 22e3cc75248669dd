"""The values of a numeric type as consecutive integers, so that ranges of them can be halved."""

from typing import Any

import numpy as np

from whyframe.arrays import Floats, Integers

#: `np.float64`, `np.float32`, or `np.int64` for whole numbers.
Grid = type[np.number[Any]]


def _flipped(bits: Integers, grid: Grid) -> Integers:
    """Between a float's sign and size, and a signed integer. It is its own inverse."""
    least = np.iinfo(np.int64 if grid is np.float64 else np.int32).min
    return np.where(bits < 0, least - np.minimum(bits, 0), bits)


def from_ordinals(ordinals: Integers, grid: Grid) -> Floats:
    if grid is np.int64:
        return ordinals.astype(np.float64)
    bits = _flipped(ordinals, grid).astype(np.int64 if grid is np.float64 else np.int32)
    return bits.view(grid).astype(np.float64)


def to_ordinals(values: Floats, grid: Grid) -> Integers:
    """Of the greatest value of the type that is at most each of `values`."""
    if grid is np.int64:
        return np.floor(values).astype(np.int64)
    with np.errstate(over="ignore"):
        rounded = values.astype(grid)
    bits = rounded.view(np.int64 if grid is np.float64 else np.int32).astype(np.int64)
    return _flipped(bits, grid) - (rounded > values)

"""Universal Binary JSON, as far as XGBoost writes it. Typed arrays become NumPy views."""

from struct import Struct, error
from typing import Any

import numpy as np

from whyframe.models.boosters import require

_FORMATS = dict(zip(b"iUIlLdD", "bBhiqfd", strict=True))
_NUMBERS = {marker: Struct(f">{code}") for marker, code in _FORMATS.items()}
_DTYPES = {marker: np.dtype(f">{code}") for marker, code in _FORMATS.items()}
_CONSTANTS = dict(zip(b"ZTF", (None, True, False), strict=True))
_OBJECT, _OBJECT_END, _ARRAY, _ARRAY_END, _TYPE, _COUNT, _STRING, _LONG = b"{}[]$#SL"
_LONG_ARRAYS = {
    b"[$%c#L" % marker: (dtype, dtype.itemsize, np.empty(0, dtype))
    for marker, dtype in _DTYPES.items()
}
_SHORT_TEXT = b"SL\0\0\0"
#: Unsigned, so that a damaged length cannot lead backwards.
_long_length = Struct(">Q").unpack_from


def loads(data: bytes) -> Any:
    try:
        value, end = _value(data, 0)
    except (error, IndexError, OverflowError):
        raise ValueError("the data ends early") from None
    require(end == len(data), "the data goes on after its end")
    return value


def _value(data: bytes, at: int) -> tuple[Any, int]:
    """Like the functions below, this returns what starts at a position, and the next position."""
    marker = data[at]
    if marker == _ARRAY:
        return _array(data, at + 1)
    if marker == _STRING:
        return _text(data, at + 1)
    if marker == _OBJECT:
        return _object(data, at + 1)
    if marker in _CONSTANTS:
        return _CONSTANTS[marker], at + 1
    number = _NUMBERS[marker]
    return number.unpack_from(data, at + 1)[0], at + 1 + number.size


def _object(data: bytes, at: int) -> tuple[dict[str, Any], int]:
    """A model is mostly keys, typed arrays and text with 64-bit lengths, so those come first."""
    members: dict[str, Any] = {}
    while (marker := data[at]) != _OBJECT_END:
        if marker == _LONG:
            start = at + 9
            at = start + _long_length(data, at + 1)[0]
            key = data[start:at].decode()
        else:
            key, at = _text(data, at)
        head = data[at : at + 5]
        if head in _LONG_ARRAYS:
            (length,), (dtype, size, empty) = _long_length(data, at + 5), _LONG_ARRAYS[head]
            members[key] = np.frombuffer(data, dtype, length, at + 13) if length else empty
            at += 13 + length * size
        elif head == _SHORT_TEXT:
            start = at + 10
            at = start + _long_length(data, at + 2)[0]
            members[key] = data[start:at].decode()
        else:
            members[key], at = _value(data, at)
    return members, at + 1


def _length(data: bytes, at: int) -> tuple[int, int]:
    number = _NUMBERS[data[at]]
    (length,) = number.unpack_from(data, at + 1)
    if not 0 <= length <= len(data) - at:
        raise ValueError("a length exceeds the data")
    return length, at + 1 + number.size


def _text(data: bytes, at: int) -> tuple[str, int]:
    length, at = _length(data, at)
    return data[at : at + length].decode(), at + length


def _array(data: bytes, at: int) -> tuple[Any, int]:
    if data[at] == _TYPE and data[at + 2] == _COUNT:
        dtype = _DTYPES[data[at + 1]]
        length, at = _length(data, at + 3)
        return np.frombuffer(data, dtype, length, at), at + length * dtype.itemsize
    items: list[Any] = []
    counted = data[at] == _COUNT
    length, at = _length(data, at + 1) if counted else (0, at)
    while len(items) < length if counted else data[at] != _ARRAY_END:
        item, at = _value(data, at)
        items.append(item)
    return items, at if counted else at + 1

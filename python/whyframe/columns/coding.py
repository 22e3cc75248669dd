"""How one of the user's columns becomes the numbers that trees split on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np
import polars as pl

from whyframe import _native
from whyframe.arrays import Floats
from whyframe.caching import cached_property
from whyframe.columns.series import as_text, is_text, label_text, nameless
from whyframe.errors import WhyframeError, listing

#: The types that the kernels read in place.
NATIVE_TYPES = {pl.Float64, pl.Float32, pl.Boolean, pl.Int8, pl.Int16, pl.Int32, pl.Int64}
NATIVE_TYPES |= {pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64}
# Stands for an unseen label until it is reported. No code is infinite.
_REFUSED = math.inf


@dataclass(frozen=True)
class Numbers:
    """A numeric feature."""

    def encode(self, column: pl.Series) -> pl.Series:
        if type(column.dtype) in NATIVE_TYPES:
            return column
        if column.dtype.is_numeric():
            return column.cast(pl.Float64)
        if column.null_count() == len(column):
            return pl.Series(column.name, np.full(len(column), np.nan))
        remedy = "Convert it to the numbers that the model was fitted on."
        if is_text(column):
            remedy = (
                "Cast it to a number or, if the model was fitted on its codes, give their labels: "
                f"categories={{{column.name!r}: [labels in code order]}}."
            )
        raise WhyframeError(
            f"Column {column.name!r} holds {column.dtype}, but the model wants numbers. {remedy}"
        )


@dataclass(frozen=True)
class Codes(Numbers):
    """A categorical feature whose integers are their own codes."""


@dataclass(frozen=True)
class Levels:
    """A feature whose labels the model knows by code."""

    #: Text or numbers, in code order.
    labels: Sequence[Any]
    #: The code of a label that is not listed, or None to refuse it. NaN is a missing value.
    unseen: float | None = math.nan
    null: float = math.nan
    #: What a numeric column holds. None means labels if those are numbers, else codes. With
    #: "either", the values must show which.
    numbers: Literal["labels", "codes", "either"] | None = None

    def __post_init__(self) -> None:
        # NaN equals only the very same object, and pickling makes others.
        for name in ("unseen", "null"):
            if (code := getattr(self, name)) is not None and math.isnan(code):
                object.__setattr__(self, name, math.nan)

    def __reduce__(self) -> tuple[Any, ...]:
        return Levels, (self.labels, self.unseen, self.null, self.numbers)

    @cached_property
    def _texts(self) -> list[str]:
        return [label_text(label) for label in self.labels]

    @cached_property
    def numeric(self) -> bool:
        """Whether the labels are all numbers or Booleans."""
        return all(isinstance(label, Real | np.bool_) for label in self.labels)

    @cached_property
    def _has_large_labels(self) -> bool:
        return self.numeric and any(abs(float(label)) >= 2**53 for label in self.labels)

    @cached_property
    def _codebook(self) -> _native.Codebook:
        codes = {text: float(code) for code, text in enumerate(self._texts)}
        return _native.Codebook(codes, self._unseen_code, self.null)

    @property
    def _unseen_code(self) -> float:
        return _REFUSED if self.unseen is None else self.unseen

    def _holds_codes(self, column: pl.Series) -> bool:
        if not column.dtype.is_numeric():
            return False
        if self.numbers == "either":
            return self._looks_like_codes(column)
        return self.numbers == "codes" or (self.numbers is None and not self.numeric)

    def _looks_like_codes(self, column: pl.Series) -> bool:
        values = column.cast(pl.Float64).to_numpy()
        values = values[~np.isnan(values)]
        codes = np.isin(values, np.arange(len(self.labels)))
        labels = np.isin(values, np.array(self.labels, np.float64))
        if (codes & ~labels).any() == (labels & ~codes).any() and (codes | labels).any():
            raise WhyframeError(
                f"The numbers in column {column.name!r} could be the labels "
                f"{listing(self.labels, 5)} or their codes. Pass labels as text or as a pandas "
                "category, or pass codes and leave the column out of categories=."
            )
        return not (labels & ~codes).any()

    def encode(self, column: pl.Series) -> pl.Series:
        if self._holds_codes(column):
            return Numbers().encode(column)
        if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
            raise WhyframeError(
                f"Column {column.name!r} holds {column.dtype}, but the model wants labels such as "
                f"{listing(self._texts, 3)}. Convert it to text."
            )
        # Doubles lose the last bits of large integers, which text keeps.
        exact = not (column.dtype.is_integer() and self._has_large_labels)
        if self.numeric and exact and (column.dtype.is_numeric() or column.dtype == pl.Boolean):
            codes = self._number_codes(column.cast(pl.Float64).to_numpy())
        else:
            codes = self._codebook.encode(as_text(column))
        if self.unseen is None and (unseen := codes == _REFUSED).any():
            raise WhyframeError(
                f"Column {column.name!r} has the level {column[int(unseen.argmax())]!r}, which the "
                f"model never saw. Replace it with null or one of {listing(self._texts)}."
            )
        return pl.Series(column.name, codes)

    def whole_codes(self, column: pl.Series) -> pl.Series:
        """`encode`, as the integers that an estimator was fitted on."""
        if self._holds_codes(column):
            return column
        return nameless(self.encode(column)).cast(pl.Int64, strict=False).alias(column.name)

    def _number_codes(self, values: Floats) -> Floats:
        # The NaN at the end sorts last, and takes every value above the labels.
        labels = np.array([*self.labels, np.nan], dtype=np.float64)
        order = np.argsort(labels)
        nearest = order[np.searchsorted(labels, values, sorter=order)]
        codes = np.where(labels[nearest] == values, nearest, self._unseen_code)
        return np.where(np.isnan(values), self.null, codes)

    def shown(self, column: pl.Series) -> pl.Series:
        text = as_text(column)
        if self._holds_codes(column):
            labels = {str(code): label for code, label in enumerate(self._texts)}
            return nameless(text).replace(labels).alias(column.name)
        return text


Coding = Numbers | Levels

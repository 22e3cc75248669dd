"""How the user's table held each column, so that a model can be given exactly that again.

Methods mix rows in Polars. Reading a column notes whatever Polars cannot hold: its own type, its
categories, its marker of a missing value and its Python objects. So the way back is no guess.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from whyframe.caching import cached_property
from whyframe.columns.series import (
    as_text,
    distinct_values,
    is_gap,
    is_number,
    is_text,
    nameless,
    nan_as_null,
    object_text,
)
from whyframe.errors import WhyframeError, listing

Objects = NDArray[np.object_]
OBJECT = np.dtype(object)
#: Stands between an object's text and its type's name, where text alone would merge two objects.
_TAG = "\0"


@dataclass(frozen=True, eq=False)
class Storage:
    """One column of a pandas frame or an array."""

    #: The pandas or NumPy type.
    dtype: Any
    #: The type of the Polars column that it was read into.
    read_as: pl.DataType
    #: In a column of objects, the markers of missing values. The first stands for null.
    gaps: tuple[object, ...] = ()
    #: The objects that Polars holds as something else, by what it holds.
    objects: Mapping[Any, object] = field(default_factory=dict)
    #: Different objects were read as the same value.
    merges: bool = False
    #: Each cell is its text, `_TAG` and its type's name.
    tagged: bool = False
    #: A category's labels in code order, as Polars holds them.
    labels: pl.Series | None = None

    @cached_property
    def key(self) -> Hashable:
        """Equal for storages that give the same columns back."""
        if self.labels is not None:
            return self.dtype.ordered, self.dtype.categories.dtype, tuple(self.labels.to_list())
        if self.dtype != OBJECT and not self.objects:
            return self.dtype  # type: ignore[no-any-return]
        objects = frozenset((value, type(cell)) for value, cell in self.objects.items())
        return self.dtype, self.read_as, tuple(map(type, self.gaps)), objects, self.merges

    def restore(self, column: pl.Series) -> Any:
        """An array or a pandas array. Values that the type cannot hold keep one that can."""
        if self.labels is not None:
            return self._category(column, self.labels)
        if self.dtype == OBJECT:
            return self.cells(column)
        if isinstance(self.dtype, np.dtype) and self.dtype.kind in "biuf":
            numbers = to_numpy(column)
            return numbers.astype(self.dtype, copy=False) if self.holds(column) else numbers
        if isinstance(self.dtype, np.dtype) and self.dtype.kind in "SU":
            cells = self.cells(column)
            return cells if column.has_nulls() else cells.astype(self.dtype.kind)
        if isinstance(self.dtype, np.dtype) and self.dtype.kind in "mM" and self.holds(column):
            return column.to_numpy().astype(self.dtype)
        return self._extension(column)

    def holds(self, column: pl.Series) -> bool:
        """Whether the type can hold all of a column's values."""
        if self.labels is not None:
            return not len(_unlisted(column, self.labels))
        if self.dtype == OBJECT:
            return True
        if not (isinstance(self.dtype, np.dtype) and self.dtype.kind in "biuf"):
            return _casts_whole(column, self.read_as)
        if column.dtype == self.read_as and (self.dtype.kind == "f" or not column.has_nulls()):
            return True
        numbers = to_numpy(column)
        if numbers.dtype == OBJECT:
            return False
        with np.errstate(invalid="ignore", over="ignore"):
            return np.array_equal(numbers.astype(self.dtype), numbers, equal_nan=True)

    def accepts(self, column: pl.Series) -> bool:
        """Whether a column is of this kind at all, and not, say, the codes of its labels."""
        if column.dtype == self.read_as or pl.Null in (column.dtype, self.read_as):
            return True
        like = pl.Series(dtype=self.read_as)
        if self.dtype == OBJECT and like.dtype.is_nested():
            return column.dtype.is_nested()
        if like.dtype.is_temporal():
            return column.dtype.is_temporal()
        return any(kind(column) and kind(like) for kind in (is_text, is_number))

    def cells(self, column: pl.Series) -> Objects:
        """Python objects. Each distinct value becomes one once."""
        gap = self.gaps[0] if self.gaps else np.nan
        if column.dtype.is_nested() or column.dtype == pl.Object:
            return np.fromiter((gap if cell is None else cell for cell in column.to_list()), object)
        distinct, positions = distinct_values(column)
        values = nan_as_null(distinct).to_list()
        cells = (gap if value is None else self.objects.get(value, value) for value in values)
        return np.fromiter(cells, object, len(values))[positions]

    def plain(self, column: pl.Series) -> pl.Series:
        """The column without any tags."""
        if not self.tagged or column.dtype != pl.String:
            return column
        text = nameless(column).str.replace(f"^{_TAG}.*", _TAG).replace(_TAG, None)
        return text.str.replace(f"{_TAG}.*", "").alias(column.name)

    def joined(self, column: pl.Series, other: "Storage", others: pl.Series) -> "Storage":
        """The storage for rows that mix `column` with `others`: this one, wherever it can be."""
        if self.key == other.key:
            return self
        if self.objects or other.objects or self.dtype == OBJECT:
            first, objects = self.read_as != pl.Null, {**other.objects, **self.objects}
            kept = self if first or other.dtype != OBJECT else other
            return replace(kept, gaps=self.gaps or other.gaps, objects=objects)
        return other if not self.holds(others) and other.holds(column) else self

    def loses_gaps_of(self, other: "Storage") -> bool:
        """Whether this is a type for text that has no place for another column's None or NA."""
        texts = (pl.String, pl.Categorical, pl.Enum)
        if self.dtype == OBJECT or self.objects or not isinstance(self.read_as, texts):
            return False
        marker = type(getattr(self.dtype, "na_value", np.nan))
        return other.read_as in (pl.String, pl.Null) and any(
            type(gap) is not marker for gap in other.gaps
        )

    def loses_with(self, other: "Storage") -> bool:
        """Whether two columns of objects must be tagged for each cell to come back as it was."""
        if self.dtype != OBJECT or other.dtype != OBJECT:
            return False
        unlike = self.read_as != other.read_as and pl.Null not in (self.read_as, other.read_as)
        return (
            self.merges
            or other.merges
            or len({*map(type, self.gaps + other.gaps)}) > 1
            or (unlike and pl.String in (self.read_as, other.read_as))
        )

    @cached_property
    def _codes(self) -> dict[Any, int]:
        labels = [] if self.labels is None else self.labels.to_list()
        return {label: code for code, label in enumerate(labels)}

    def _category(self, column: pl.Series, labels: pl.Series) -> Any:
        import pandas as pd

        distinct, positions = distinct_values(column)
        values = nan_as_null(distinct).to_list()
        dtype, codes = self.dtype, self._codes
        known = all(value is None or value in codes for value in values)
        unlisted = [] if known else _unlisted(distinct, labels).to_list()
        if unlisted and dtype.ordered:
            raise WhyframeError(
                f"Column {column.name!r} has the level {unlisted[0]!r}, which has no place in the "
                f"order {listing(dtype.categories)}. Use only those, or add it to the categories."
            )
        if unlisted:
            dtype = pd.CategoricalDtype([*dtype.categories, *unlisted])
            codes = codes | {value: len(labels) + at for at, value in enumerate(unlisted)}
        found = np.array([codes.get(value, -1) for value in values], np.int32)
        return pd.Categorical.from_codes(found[positions], dtype=dtype)

    def _extension(self, column: pl.Series) -> Any:
        import pandas as pd

        if self.objects:
            return pd.array(self.cells(column), self.dtype)
        if not self.holds(column):
            return to_pandas(column)
        arrow = nan_as_null(column).cast(self.read_as).to_arrow()
        if hasattr(self.dtype, "pyarrow_dtype"):
            return pd.array(arrow.cast(self.dtype.pyarrow_dtype), self.dtype)
        if hasattr(self.dtype, "__from_arrow__") and not column.dtype.is_temporal():
            return self.dtype.__from_arrow__(arrow)
        return arrow.to_pandas().astype(self.dtype).array


def tagged(name: str, cells: Objects) -> tuple[pl.Series, Storage]:
    """Objects as text that keeps them all apart, such as None from NaN, and 1 from "1"."""
    texts = [
        cell
        if isinstance(cell, str)
        else f"{'' if is_gap(cell) else object_text(cell)}{_TAG}{type(cell).__name__}"
        for cell in cells
    ]
    objects = {text: cell for text, cell in zip(texts, cells, strict=True) if text is not cell}
    gaps = tuple(filter(is_gap, objects.values()))
    storage = Storage(OBJECT, pl.String(), gaps, objects, tagged=True)
    return pl.Series(name, texts, pl.String), storage


def to_numpy(column: pl.Series) -> NDArray[Any]:
    """Doubles stand in for numbers that NumPy lacks, and objects for anything else."""
    if isinstance(column.dtype, pl.Null | pl.Decimal | pl.Int128 | pl.UInt128):
        column = column.cast(pl.Float64)
    if is_text(column) or (column.dtype == pl.Boolean and column.has_nulls()):
        return Storage(OBJECT, column.dtype).cells(column)
    return column.to_numpy()


def to_pandas(column: pl.Series) -> Any:
    """A column that came from no pandas frame, in the plainest type that pandas has for it."""
    if column.dtype.is_temporal() or column.dtype.is_nested():
        return column.to_pandas().array
    return to_numpy(column)


def _casts_whole(column: pl.Series, dtype: pl.DataType) -> bool:
    if column.dtype == dtype or column.dtype == pl.Null:
        return True
    try:
        column = nan_as_null(column)
        return column.cast(dtype).cast(column.dtype).equals(column)
    except pl.exceptions.PolarsError:
        return False


def _unlisted(column: pl.Series, labels: pl.Series) -> pl.Series:
    distinct = nan_as_null(column).drop_nulls().unique()
    distinct = as_text(distinct).cast(pl.String) if is_text(distinct) else distinct
    listed = set(labels.to_list())
    return distinct.filter(
        pl.Series([value not in listed for value in distinct], dtype=pl.Boolean)
    ).sort()


@dataclass(frozen=True, eq=False)
class Form:
    """How a table that is not a Polars frame holds a model's columns."""

    container: Literal["pandas", "numpy", "sparse"]
    #: For each feature. None where the table lacks it. A sparse matrix has one for all.
    storages: Sequence[Storage | None]
    #: pandas' labels of the columns, if they are not the names by which they were matched.
    headers: tuple[Hashable, ...] | None = None
    #: For mixed rows, the key of the data's own form. A model is checked on each that it meets.
    origin: Hashable = None

    @cached_property
    def key(self) -> Hashable:
        return self.container, self.headers, tuple(s and s.key for s in self.storages), self.origin

    def storage(self, position: int) -> Storage | None:
        return self.storages[0 if self.container == "sparse" else position]

    @cached_property
    def categories(self) -> dict[int, Storage]:
        """The columns that are pandas categories."""
        return {at: s for at, s in enumerate(self.storages) if s and s.labels is not None}

    @cached_property
    def _tagged(self) -> dict[int, Storage]:
        return {at: s for at, s in enumerate(self.storages) if s and s.tagged}

    def plain(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows without any tags."""
        rows = rows.clone() if self._tagged else rows
        for at, storage in self._tagged.items():
            rows.replace_column(at, storage.plain(rows.to_series(at)))
        return rows

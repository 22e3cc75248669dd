"""From a table as the user holds it to a Polars frame. No library is imported to recognise it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from whyframe.columns.series import object_text
from whyframe.errors import WhyframeError, listing
from whyframe.libraries import is_from
from whyframe.models.model import Model

#: The most cells of a sparse matrix that are made dense at all, and at a time where rows are apart.
MOST_SPARSE_CELLS, _SLICE_CELLS = 1 << 30, 1 << 26


def as_frame(data: Any, model: Model | None = None) -> pl.DataFrame:
    """A table without names, such as a NumPy array, gets those of `model`.

    NumPy's memory is copied, so that a later edit cannot change a background or a result.
    """
    if isinstance(data, pl.DataFrame):
        return data
    if isinstance(data, pl.LazyFrame):
        return data.collect()
    try:
        return _convert(data, model)
    except WhyframeError:
        raise
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError) as error:
        raise WhyframeError(
            f"Cannot read this {type(data).__name__} as a table ({error}). Pass a Polars DataFrame."
        ) from error


def row_slices(data: Any) -> Iterator[tuple[int, Any]]:
    """A table in parts that `as_frame` can hold, each after the position of its first row."""
    if not is_from(data, "scipy") or data.ndim != 2 or np.prod(data.shape) <= _SLICE_CELLS:
        yield 0, data
        return
    matrix, size = data.tocsr(), _SLICE_CELLS // data.shape[1] + 1
    for start in range(0, data.shape[0], size):
        yield start, matrix[start : start + size]


def _convert(data: Any, model: Model | None) -> pl.DataFrame:
    if is_from(data, "pandas") and hasattr(data, "iloc"):
        return _from_pandas(data, model) if data.ndim == 2 else _from_pandas_series(data, model)
    if is_from(data, "scipy"):
        return _from_sparse(data, model)
    if isinstance(data, pl.Series):
        if data.dtype == pl.Struct:
            return data.struct.unnest()
        return data.to_frame() if data.name else _from_array(data.to_numpy(), model)
    if isinstance(data, list | tuple):
        if data and isinstance(data[0], Mapping):
            return pl.DataFrame(data, infer_schema_length=None)
        if not (data and isinstance(data[0], pl.Series)):
            return _from_array(np.array(data, dtype=object), model)
    elif not (isinstance(data, Mapping) or hasattr(data, "__arrow_c_stream__")):
        if not hasattr(data, "__array__"):
            raise TypeError("it is no pandas, Arrow, NumPy or SciPy table")
        return _from_array(np.asanyarray(data), model)
    return pl.DataFrame(data)


def _names(count: int, model: Model | None) -> Sequence[str]:
    if model is None or model.features is None:
        return [f"column_{at}" for at in range(count)]
    if count != model.feature_count:
        raise WhyframeError(
            f"The table has {count} unnamed columns, but the model takes {model.feature_count}: "
            f"{listing(model.features)}. Pass those in that order, or a frame with their names."
        )
    return model.features


def _from_array(array: NDArray[Any], model: Model | None) -> pl.DataFrame:
    if array.dtype.names is not None and array.ndim == 1:
        return pl.DataFrame([_column(name, array[name]) for name in array.dtype.names])
    if array.ndim == 1 and (model is None or model.feature_count == 1):
        array = array[:, None]
    elif array.ndim == 1 and model is not None and len(array) == model.feature_count:
        array = array[None, :]
    if array.ndim != 2:
        raise WhyframeError(
            f"An array of shape {array.shape} is neither a table nor one row of the model's "
            "columns. Give it two dimensions: rows, then columns."
        )
    names = _names(array.shape[1], model)
    if isinstance(array, np.matrix):
        array = array.A
    if type(array) is np.ndarray and array.size and array.dtype in (np.float64, np.float32):
        return pl.DataFrame(np.array(array, order="F"), schema=list(names), orient="row")
    return pl.DataFrame([_column(name, array[:, at]) for at, name in enumerate(names)])


def _column(name: str, values: NDArray[Any], nan_to_null: bool = False) -> pl.Series:
    if isinstance(values, np.ma.MaskedArray):
        gaps = np.flatnonzero(np.ma.getmaskarray(values))
        return _column(name, values.data).scatter(gaps, None)
    if values.dtype.kind in "biuf":
        unusual = values.dtype.kind == "f" and values.dtype.itemsize not in (4, 8)
        dtype = np.float64 if unusual else values.dtype.newbyteorder("=")
        return pl.Series(name, np.array(values, dtype), nan_to_null=nan_to_null)
    return _inferred(name, values)


def _inferred(name: str, values: Any) -> pl.Series:
    """Arrow finds the type. Values that share none become text, which is harmless if unused."""
    import pyarrow as pa

    try:
        array = pa.array(values, from_pandas=True)
        if not isinstance(array.type, pa.BaseExtensionType):
            return pl.Series(name, array)
    except (pa.ArrowException, OverflowError, TypeError):
        pass
    return pl.Series(name, [None if _is_gap(v) else object_text(v) for v in values], pl.String)


def _is_gap(value: object) -> bool:
    if isinstance(value, float | np.floating):
        return bool(np.isnan(value))
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def _from_pandas(table: Any, model: Model | None) -> pl.DataFrame:
    """Named levels of the index become columns too, unless the model takes columns by position."""
    names: Sequence[str] = [str(name) for name in table.columns]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise WhyframeError(
            f"The table has several columns named {listing(repeated)}. Rename them."
        )
    index = []
    if model is not None and model.features is not None:
        numbered = list(table.columns) == list(range(model.feature_count))
        if numbered and set(names) != set(model.features):
            names = model.features
        index = [
            _pandas_column(name, table.index.get_level_values(level).to_series())
            for level, name in enumerate(table.index.names)
            if isinstance(name, str) and name not in names and table.index.names.count(name) == 1
        ]
    columns = (column for _, column in table.items())
    return pl.DataFrame([*map(_pandas_column, names, columns), *index])


def _from_pandas_series(series: Any, model: Model | None) -> pl.DataFrame:
    """A column, or a row such as `table.iloc[0]`, whose index holds the columns' names."""
    if model is not None and (
        model.feature_count > 1 or (model.features and model.features[0] in series.index)
    ):
        return _from_pandas(series.to_frame().T, model)
    name = series.name if isinstance(series.name, str) else _names(1, model)[0]
    return _pandas_column(name, series).to_frame()


def _pandas_column(name: str, column: Any) -> pl.Series:
    if hasattr(column, "sparse"):
        column = column.sparse.to_dense()
    if column.dtype.name == "category":
        labels = _inferred("", column.cat.categories)
        labels = labels.cast(pl.Categorical) if labels.dtype == pl.String else labels
        codes = column.cat.codes.to_numpy().astype(np.int64)
        return labels.extend_constant(None, 1).gather(codes).alias(name)  # A gap's code is -1.
    if not isinstance(column.dtype, np.dtype) or column.dtype.kind not in "biuf":
        return _inferred(name, column)
    return _column(name, column.to_numpy(), nan_to_null=True)


def _from_sparse(matrix: Any, model: Model | None) -> pl.DataFrame:
    absent = 0.0 if model is None else model.absent
    if absent is None:
        raise WhyframeError(
            "XGBoost reads the absent entries of a sparse matrix as missing, and whyframe cannot "
            "follow them through this Pipeline's steps. Explain its last step on their output."
        )
    matrix = matrix.reshape(1, -1) if matrix.ndim == 1 else matrix
    names = _names(matrix.shape[1], model)
    return pl.DataFrame(dict(zip(names, sparse_columns(matrix, absent), strict=True)))


def sparse_columns(matrix: Any, absent: float) -> list[pl.Series]:
    """Dense columns, with `absent` where no entry is stored. Empty ones share their memory."""
    entries = matrix.tocsc(copy=True)
    entries.sum_duplicates()
    height, counts = entries.shape[0], np.diff(entries.indptr)
    filled = counts > 0
    if (cells := height * int(filled.sum())) > MOST_SPARSE_CELLS:
        raise WhyframeError(
            f"The sparse matrix would have {cells:,} cells as a table, and the most is "
            f"{MOST_SPARSE_CELLS:,}. Pass fewer rows."
        )
    dtype = entries.dtype if absent == 0 else np.result_type(entries.dtype, np.float32)
    lines = np.zeros((filled.sum() + 1, height), dtype)
    if absent != 0:  # Pages of zeros take no memory until they are written.
        lines.fill(absent)
    places = np.cumsum(filled) * filled
    lines[np.repeat(places, counts), entries.indices] = entries.data
    columns = [pl.Series(line) for line in lines]
    return [columns[place] for place in places]

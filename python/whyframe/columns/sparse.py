"""Between a sparse matrix and dense columns."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from whyframe.errors import WhyframeError
from whyframe.libraries import is_from

#: The most cells of a sparse matrix that are made dense at all, and at a time where rows are apart.
MOST_CELLS, _SLICE_CELLS = 1 << 30, 1 << 26


def row_slices(data: Any) -> Iterator[tuple[int, Any]]:
    """A table in parts that can be made dense, each after the position of its first row."""
    if not is_from(data, "scipy") or data.ndim != 2 or np.prod(data.shape) <= _SLICE_CELLS:
        yield 0, data
        return
    matrix, size = data.tocsr(), _SLICE_CELLS // data.shape[1] + 1
    for start in range(0, data.shape[0], size):
        yield start, matrix[start : start + size]


def dense_columns(matrix: Any, absent: float) -> list[pl.Series]:
    """Columns with `absent` where no entry is stored. Empty ones share their memory."""
    entries = matrix.tocsc(copy=True)
    entries.sum_duplicates()
    height, counts = entries.shape[0], np.diff(entries.indptr)
    filled = counts > 0
    if (cells := height * int(filled.sum())) > MOST_CELLS:
        raise WhyframeError(
            f"The sparse matrix would have {cells:,} cells as a table, and the most is "
            f"{MOST_CELLS:,}. Pass fewer rows."
        )
    dtype = entries.dtype if absent == 0 else np.result_type(entries.dtype, np.float32)
    lines = np.zeros((filled.sum() + 1, height), dtype)
    if absent != 0:  # Pages of zeros take no memory until they are written.
        lines.fill(absent)
    places = np.cumsum(filled) * filled
    lines[np.repeat(places, counts), entries.indices] = entries.data
    columns = [pl.Series(line) for line in lines]
    return [columns[place] for place in places]


def sparse_matrix(columns: Sequence[pl.Series], absent: float, dtype: Any) -> Any:
    """The way back. The matrix has `dtype` if that holds its entries."""
    from scipy import sparse

    dense = pl.DataFrame({str(at): column for at, column in enumerate(columns)}).to_numpy()
    rows, places = np.nonzero(dense != 0 if absent == 0 else ~np.isnan(dense))
    entries = dense[rows, places]
    with np.errstate(invalid="ignore"):
        narrow = entries.astype(dtype)
    entries = narrow if np.array_equal(narrow, entries, equal_nan=True) else entries
    return sparse.csr_matrix((entries, (rows, places)), dense.shape)

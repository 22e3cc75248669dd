"""From whatever a model returns to checked scores, with a line for each output."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from whyframe.arrays import Floats
from whyframe.errors import WhyframeError

_NUMBERS_WANTED = (
    "Class labels cannot be explained: return numbers, such as the probability of each class."
)


def read_scores(result: object, rows: pl.DataFrame) -> tuple[Floats, tuple[str, ...] | None]:
    """The scores of `rows`, and the outputs' names if there are several and they have any."""
    table, names = _table(result, rows)
    if table.ndim == 0 or (table.ndim == 1 and rows.height == 1):
        table = table.reshape(1, -1)  # A model that squeezes its result loses the axis of one row.
    if len(table) != rows.height or table.ndim > 2 or not table.size:
        raise WhyframeError(
            f"The model returned an array of shape {table.shape} for {rows.height:,} rows. "
            "It must return one number for each row, or a table with a column for each output."
        )
    scores = _numbers(table).reshape(rows.height, -1).T
    if not np.isfinite(scores).all():
        at = int(np.isfinite(scores).all(axis=0).argmin())
        bad = scores[~np.isfinite(scores[:, at]), at][0]
        raise WhyframeError(
            f"The model returned {'NaN or null' if np.isnan(bad) else bad} for the row "
            f"{str(rows.row(at, named=True))[:500]}. Make it return a finite number for every row, "
            "also for those that mix the data's values with the background's."
        )
    return np.ascontiguousarray(scores), names if len(scores) > 1 else None


def _table(result: Any, rows: pl.DataFrame) -> tuple[Any, tuple[str, ...] | None]:
    if isinstance(result, pl.Expr):
        result = rows.select(result)
    elif isinstance(result, pl.LazyFrame):
        result = result.collect()
    elif isinstance(result, pl.Series):
        result = result.to_frame()
    if isinstance(result, pl.DataFrame):
        return _frame_table(result)
    if result is None:
        raise WhyframeError("The model returned None. It must return a number for each row.")
    if hasattr(result, "detach"):  # A tensor.
        result = result.detach().cpu().double()  # NumPy has no bfloat16.
    names = result if isinstance(result, Mapping) else getattr(result, "columns", None)
    try:
        if isinstance(result, Mapping):
            result = np.column_stack(list(result.values()))
        return np.asarray(result), None if names is None else tuple(map(str, names))
    except ValueError as error:
        raise WhyframeError(
            f"The model returned rows or outputs of unequal lengths ({error}). It must return "
            "one number for each row, or a table with a column for each output."
        ) from error


def _frame_table(frame: pl.DataFrame) -> tuple[Any, tuple[str, ...] | None]:
    if frame.width == 1:
        column = frame.to_series()
        if isinstance(column.dtype, pl.Struct):
            return _frame_table(column.struct.unnest())
        if isinstance(column.dtype, pl.Array | pl.List):
            return _table(column.to_list(), frame)
    for column in frame:
        if not (column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null)):
            raise WhyframeError(f"The model returned {column.dtype}. {_NUMBERS_WANTED}")
    lines = [column.cast(pl.Float64).to_numpy() for column in frame]
    return lines[0][:, None] if len(lines) == 1 else np.array(lines).T, tuple(frame.columns)


def _numbers(table: Any) -> Floats:
    """Text is refused even if it spells numbers, since those are labels."""
    numeric = table.dtype.kind in "biuf"
    if table.dtype.kind == "O":
        numeric = all(cell is None or hasattr(cell, "__float__") for cell in table.flat)
    if not numeric:
        raise WhyframeError(
            f"The model returned values such as {table.ravel()[:1].tolist()[0]!r}. "
            f"{_NUMBERS_WANTED}"
        )
    return np.asarray(table, np.float64)

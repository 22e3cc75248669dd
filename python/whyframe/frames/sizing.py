"""Keeps the work behind a long frame within memory."""

import os
from collections.abc import Callable

import polars as pl

from whyframe.errors import WhyframeError
from whyframe.frames.batch import Batch
from whyframe.frames.long import Attribution, long_frame, shares_buffers

#: Contributions computed at a time when most of them are then dropped.
_WORKING_CELLS = 1 << 24
#: A line that holds all its columns itself.
_COPIED_LINE_BYTES = 80
_REMEDY = "Keep each row's largest with top=, or pass a LazyFrame and aggregate or sink the result."


def _memory() -> int:
    """The machine's memory in bytes, or a generous guess where the system does not say."""
    if hasattr(os, "sysconf"):
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return 1 << 38


def check_fits(
    rows: int, lines_a_row: int, bytes_a_line: int = 8, *, remedy: str = _REMEDY
) -> None:
    """Refuse a result that would exhaust memory, or exceed the lines of a Polars frame."""
    lines = rows * lines_a_row
    too_long = lines >= 2**32 and pl.get_index_type() == pl.UInt32
    if too_long or lines * bytes_a_line > 0.8 * _memory():
        raise WhyframeError(
            f"The result would have {lines:,} lines ({lines_a_row:,} a row) and take at least "
            f"{lines * bytes_a_line / 1e9:,.1f} GB, more than this machine can hold in one frame. "
            + remedy
        )


def sized_frame(
    batch: Batch,
    attribute: Callable[[Batch], Attribution],
    cells: int,
    top: int | None = None,
    direction: str = "both",
    *,
    narrows: bool = False,
) -> pl.DataFrame:
    """The long frame of a method with `cells` contributions a row, unless it `narrows` them."""
    if top is None and not narrows:
        shared = shares_buffers(len(batch), len(batch) * cells)
        check_fits(len(batch), cells, 8 if shared else _COPIED_LINE_BYTES)
        return long_frame(batch, attribute(batch))
    if top is not None:
        check_fits(len(batch), min(top, cells) + 1, _COPIED_LINE_BYTES)
    parts = batch.parts(_WORKING_CELLS // cells)
    frames = [long_frame(part, attribute(part), top, direction) for part in parts]
    return frames[0] if len(frames) == 1 else pl.concat(frames, rechunk=False)

"""Runs a local method on a frame: at once, or in batches as part of a lazy query.

The lazy long frame is a source of its own, which pulls rows from the user's query. A mapped
function would have to take Polars' batches as they come: too small for the kernel's tables after
a filter, and too large for memory when each row gives thousands of lines.
"""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from threading import Event
from typing import Any

import polars as pl
import polars.selectors as cs
from polars.io.plugins import register_io_source

from whyframe.columns.sparse import row_slices
from whyframe.frames.batch import Batch, LocalMethod, check_carried, check_ids
from whyframe.processes import check_not_forked
from whyframe.progress import Advance, tracking
from whyframe.subject import Subject

_POSITION = "\0position"
#: A first batch shows how many lines a row gives, and a second whether they share buffers.
_FIRST_ROWS, _SECOND_ROWS, _MOST_ROWS = 8, 1 << 12, 1 << 18
#: The numbers that one batch may read or make, and its lines if each holds all its columns.
_MOST_CELLS, _MOST_LINES = 1 << 24, 1 << 20
#: Polars gets a batch in pieces of about this many lines, as it may copy each.
_PIECE_LINES = 1 << 17
#: A batch's ids are compared with this many of those before it.
_RECENT_IDS = 1 << 16
#: Seconds between chances for Polars to call off a running batch.
_PULSE = 0.1


def run_local(
    subject: Subject,
    method_for: Callable[[Subject], LocalMethod],
    data: Any,
    id: str | None = None,
    keep: tuple[str, ...] = (),
    progress: bool | None = None,
) -> pl.DataFrame | pl.LazyFrame:
    """A LazyFrame gives a LazyFrame, and any other table a DataFrame."""
    check_not_forked()
    if isinstance(data, pl.LazyFrame):
        return run_lazily(subject, method_for(subject), data, id, keep, progress)
    results: list[pl.DataFrame] = []

    def count() -> int:
        """Only a matrix comes in several parts."""
        return int(getattr(data, "shape", frame.shape)[0])

    with ExitStack() as stack:
        for start, part in row_slices(data):
            admitted, frame = subject.admit(part, keep if id is None else (id, *keep))
            if not start:
                advance = stack.enter_context(tracking(count, progress))
            batch = Batch.of(admitted, frame, id, keep, advance)
            if start and id is None:
                batch = replace(batch, keys=batch.keys + start)
            results.append(method_for(admitted)(batch))
    return results[0] if len(results) == 1 else pl.concat(results, rechunk=False)


def run_lazily(
    subject: Subject,
    method: LocalMethod,
    data: pl.LazyFrame,
    id: str | None,
    keep: tuple[str, ...],
    progress: bool | None,
    counted: pl.LazyFrame | None = None,
) -> pl.LazyFrame:
    """`counted` has as many rows as `data`, and is quick to count for the progress bar."""
    columns = data.collect_schema().names()
    carried = [*keep] if id is None else [id, *keep]
    check_carried(carried, columns)
    needed = {*subject.model.features.match(columns, carried), *carried}
    rows = data.select(cs.by_index([at for at, name in enumerate(columns) if name in needed]))
    if counted is None and data.explain(optimized=False).startswith(("DF ", "Parquet ", "Ipc ")):
        counted = data
    source = _Source(subject, method, rows.with_row_index(_POSITION), id, keep, progress, counted)
    schema = partial(_planned, source.no_lines().schema)
    return register_io_source(source, schema=schema, explain_name="whyframe")


def _planned(schema: pl.Schema) -> pl.Schema:
    """Polars asks for the schema as it plans a query: the last moment before it could hang."""
    check_not_forked()
    return schema


class _CalledOff(BaseException):
    """Ends a batch that the query no longer wants. No handler of a model's errors may catch it."""


@dataclass(frozen=True)
class _Source:
    subject: Subject
    method: LocalMethod
    #: Each row's position, then the columns that the method reads.
    rows: pl.LazyFrame
    id: str | None
    keep: tuple[str, ...]
    progress: bool | None
    counted: pl.LazyFrame | None

    def __call__(
        self, columns: list[str] | None, wanted: pl.Expr | None, limit: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        """Polars leaves the limit, then the filter, then the columns for its sources to apply."""
        source, empty = self, self.no_lines()
        if wanted is not None and limit is None and self._reads_only_keys(wanted, empty):
            source, wanted = self._filtered(wanted), None
        try:
            with closing(source._batches(limit, empty)) as batches:
                for lines in batches:
                    chosen = lines if wanted is None or lines.is_empty() else lines.filter(wanted)
                    yield chosen[columns] if columns else chosen
        except KeyboardInterrupt as interrupt:
            # Polars has raised for this Ctrl-C and is closing us, when Python hears it as well.
            if not isinstance(interrupt.__context__, GeneratorExit):
                raise

    def no_lines(self) -> pl.DataFrame:
        return self._explain(pl.DataFrame(schema=self.rows.collect_schema()), None)

    def _explain(self, frame: pl.DataFrame, advance: Advance | None) -> pl.DataFrame:
        position, *columns = frame.get_columns()
        keys = position if self.id is None else frame[self.id]
        rows = pl.DataFrame(columns)
        return self.method(Batch.of(self.subject, rows, self.id, self.keep, advance, keys))

    def _reads_only_keys(self, wanted: pl.Expr, empty: pl.DataFrame) -> bool:
        is_long = "contribution" in empty.columns
        return is_long and set(wanted.meta.root_names()) <= {"row", *self.keep}

    def _filtered(self, wanted: pl.Expr) -> "_Source":
        """Drop rows before they are explained, by a filter on `row` and the `keep=` columns."""
        names = self.rows.collect_schema().names()
        key = pl.nth(0 if self.id is None else names.index(self.id))
        # The data may have a column of its own called `row`.
        aside = [pl.col("row").alias("\0row")] if "row" in names else []
        rows = self.rows.with_columns(*aside, row=key).filter(wanted)
        rows = rows.with_columns(row=pl.col("\0row")).drop("\0row") if aside else rows.drop("row")
        return replace(self, rows=rows, counted=None)

    def _count(self) -> int | None:
        return None if self.counted is None else self.counted.select(pl.len()).collect().item()

    def _batches(self, limit: int | None, empty: pl.DataFrame) -> Generator[pl.DataFrame]:
        """The first `limit` lines, in pieces.

        A batch runs on a thread of its own while we yield empty frames. So when Polars drops this
        generator, after Ctrl-C or with enough lines for `head`, the kernel stops too.
        """
        supply, called_off = _Supply(self.rows), Event()
        size, worker = _FIRST_ROWS, ThreadPoolExecutor(1)
        recent: list[pl.Series] = []
        with tracking(self._count, self.progress) as advance:

            def report(rows: float) -> None:
                # Polars releases what its own threads dropped only when it is next called.
                pl.thread_pool_size()
                if called_off.is_set():
                    raise _CalledOff
                if advance is not None:
                    advance(rows)

            try:
                yield empty
                while limit != 0 and (frame := supply.take(size)) is not None:
                    if self.id is not None:
                        ids = pl.concat([*recent, frame[self.id]])
                        check_ids(ids)
                        recent = [ids.tail(_RECENT_IDS)]
                    running = worker.submit(self._explain, frame, report)
                    while not wait([running], _PULSE).done:
                        yield empty
                    lines = running.result()
                    size = _next_size(frame, lines)
                    if limit is not None:
                        lines_a_row = max(lines.height // frame.height, 1)
                        lines = lines.head(limit)
                        limit -= lines.height
                        size = min(size, -(-limit // lines_a_row))
                    yield from lines.iter_slices(_piece(frame.height))
                    del frame, running, lines
            finally:
                called_off.set()
                worker.shutdown(wait=False)  # This may be running on the worker itself.


class _Supply:
    """A query's rows, in batches of any size."""

    def __init__(self, rows: pl.LazyFrame) -> None:
        self._morsels = rows.collect_batches(lazy=True)
        self._held: list[pl.DataFrame] = []

    def take(self, size: int) -> pl.DataFrame | None:
        """A short last batch would need tables of its own, so it joins the one before."""
        held, most = sum(frame.height for frame in self._held), size + size // 4
        while held <= most and (frame := next(self._morsels, None)) is not None:
            self._held.append(frame)
            held += frame.height
        size = held if held <= most else size
        if not held:
            return None
        rows = pl.concat(self._held, rechunk=False)
        self._held = [rows.slice(size)]
        return rows.head(size).rechunk()


def _next_size(rows: pl.DataFrame, lines: pl.DataFrame) -> int:
    """As many rows as memory allows, judged by the last batch."""
    lines_a_row = max(-(-lines.height // rows.height), 1)
    # With a chunk for each feature, a line has only its contribution to itself.
    shares = rows.height >= _SECOND_ROWS and lines.n_chunks() == lines_a_row
    most_lines = _MOST_CELLS if shares else min(_MOST_LINES, _MOST_CELLS // lines.width)
    most_rows = _MOST_ROWS if rows.height > _FIRST_ROWS else _SECOND_ROWS
    return max(min(most_rows, most_lines // lines_a_row, _MOST_CELLS // rows.width), 1)


def _piece(rows: int) -> int:
    """A multiple of the batch's rows, so that pieces end where shared chunks do."""
    return rows * max(_PIECE_LINES // rows, 1)

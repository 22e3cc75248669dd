"""Runs a local method on a frame: at once, or in batches as part of a lazy query."""

from dataclasses import dataclass, replace
from typing import Any

import polars as pl
import polars.selectors as cs

from whyframe.frames.batch import Batch, LocalMethod, check_carried
from whyframe.frames.inputs import as_frame
from whyframe.frames.matching import match_columns
from whyframe.progress import tracking
from whyframe.subject import Subject

_POSITION = "\0position"


def run_local(
    subject: Subject,
    method: LocalMethod,
    data: Any,
    id: str | None = None,
    keep: tuple[str, ...] = (),
    progress: bool | None = None,
) -> pl.DataFrame | pl.LazyFrame:
    """A LazyFrame gives a LazyFrame, and any other table a DataFrame."""
    if isinstance(data, pl.LazyFrame):
        return _lazy(subject, method, data, id, keep)
    frame = as_frame(data, subject.model)
    with tracking(frame.height, progress) as advance:
        return method(Batch.of(subject, frame, id, keep, advance))


@dataclass(frozen=True)
class _OnBatches:
    subject: Subject
    method: LocalMethod
    id: str | None
    keep: tuple[str, ...]

    def __call__(self, frame: pl.DataFrame) -> pl.DataFrame:
        batch = Batch.of(self.subject, frame[:, 1:], self.id, self.keep)
        if self.id is None:
            batch = replace(batch, keys=frame[_POSITION].alias("row"))
        return self.method(batch)


def _lazy(
    subject: Subject, method: LocalMethod, data: pl.LazyFrame, id: str | None, keep: tuple[str, ...]
) -> pl.LazyFrame:
    columns = data.collect_schema().names()
    carried = [*keep] if id is None else [id, *keep]
    check_carried(carried, columns)
    needed = {*match_columns(subject.model, columns, carried), *carried}
    source = data.select(cs.by_index([at for at, name in enumerate(columns) if name in needed]))
    source = source.with_row_index(_POSITION)
    on_batches = _OnBatches(subject, method, id, keep)
    schema = on_batches(pl.DataFrame(schema=source.collect_schema())).schema
    return source.map_batches(on_batches, schema=schema, streamable=True)

"""The rows that a local method explains, with the columns that travel with them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from whyframe.arrays import even_slices
from whyframe.caching import cached_property
from whyframe.columns.few_rows import FEW_ROWS
from whyframe.columns.series import INDEX
from whyframe.errors import WhyframeError, listing
from whyframe.frames.cells import Cells
from whyframe.progress import Advance
from whyframe.subject import Players, Subject, as_names

_FIRST_POSITIONS = pl.Series("row", np.arange(FEW_ROWS, dtype=INDEX))


def _positions(rows: int) -> pl.Series:
    if rows <= FEW_ROWS:
        return _FIRST_POSITIONS.slice(0, rows)
    return pl.Series("row", np.arange(rows, dtype=INDEX))


@dataclass(frozen=True)
class Batch:
    subject: Subject
    #: The model's columns.
    rows: pl.DataFrame
    #: The long frame's `row`, and its `keep=` columns.
    keys: pl.Series
    kept: Sequence[pl.Series] = ()
    #: To be told of rows as they are done.
    advance: Advance | None = None

    @staticmethod
    def of(
        subject: Subject,
        frame: pl.DataFrame,
        id: str | None = None,
        keep: Sequence[str] = (),
        advance: Advance | None = None,
    ) -> "Batch":
        carried = [*keep] if id is None else [id, *keep]
        if carried:
            check_carried(carried, frame.columns)
        keys = _positions(frame.height) if id is None else frame[id].alias("row")
        kept = [frame[name] for name in dict.fromkeys(keep)]
        return Batch(subject, subject.rows(frame, carried), keys, kept, advance)

    def __len__(self) -> int:
        return self.rows.height

    @cached_property
    def players(self) -> Players:
        return self.subject.players(self.rows.columns)

    @cached_property
    def cells(self) -> Cells:
        return Cells(self.subject.model.display_columns(self.rows), self.players)

    def parts(self, most_rows: int) -> Iterator["Batch"]:
        """Consecutive batches of about equal size: at least one, even if there are no rows."""
        parts = even_slices(len(self), most_rows)
        for part in parts:
            if len(parts) == 1:
                yield self
            else:
                kept = [column[part] for column in self.kept]
                yield replace(self, rows=self.rows[part], keys=self.keys[part], kept=kept)


#: A method that treats each row alone. It must pickle, and accept a batch of no rows.
LocalMethod = Callable[[Batch], pl.DataFrame]


def check_carried(carried: Sequence[str], columns: Sequence[str]) -> None:
    if missing := [name for name in as_names(carried) if name not in columns]:
        raise WhyframeError(
            f"id= and keep= name columns of the data, which lacks {listing(missing)}. "
            f"It has {listing(columns)}."
        )

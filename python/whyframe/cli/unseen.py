"""Tells of levels that the model never saw, which change a prediction without any error."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from whyframe.columns.coding import Levels
from whyframe.columns.series import as_text, nameless
from whyframe.subject import Subject

#: Neither a code, nor a way to write a missing one.
_UNSEEN = -0.5


def tell(data: pl.LazyFrame, subject: Subject, spare: Sequence[str]) -> None:
    """Print a line for each column that has any."""
    schema = data.collect_schema()
    measures = []
    for at, name in enumerate(subject.match(schema.names(), spare)):
        levels = subject.model.features[at].levels
        if levels is not None and name in schema and not schema[name].is_temporal():
            find = partial(_unseen, replace(levels, unseen=_UNSEEN))
            found = pl.nth(schema.names().index(name)).map_batches(
                find, pl.String, is_elementwise=True
            )
            measures.append(pl.struct(count=found.count(), example=found.min()).alias(name))
    if not measures:
        return
    for name, cells in data.select(measures).collect().row(0, named=True).items():
        if count := cells["count"]:
            print(
                f"whyframe: column {name!r} has {count:,} {'cell' if count == 1 else 'cells'} with "
                f"a level that the model never saw, such as {cells['example'][:60]!r}",
                file=sys.stderr,
            )


def _unseen(levels: Levels, column: pl.Series) -> pl.Series:
    """Null, except where the level is unseen."""
    is_unseen = nameless(levels.encode(column)).cast(pl.Float64) == _UNSEEN
    return nameless(as_text(column)).cast(pl.String).set(~is_unseen.fill_null(False), None)

"""Features whose values would tell a report's reader who its rows are.

A Pipeline's columns often include an id, a name or an address that it drops. They are features of
the long frame all the same, so numbering the rows would hide nothing if their values were shown.
"""

from dataclasses import replace

import polars as pl

from whyframe.plot.concealment import withhold
from whyframe.views.long_frame import LongFrame


def identifying(lines: LongFrame) -> list[str]:
    """The features that contribute to no row, and those that repeat the `row` column."""
    terms = lines.frame.group_by(lines.term).agg(acts=(pl.col("contribution") != 0).any()).collect()
    every = {name for side in lines.term for name in terms[side].drop_nulls()}
    acting = {name for side in lines.term for name in terms.filter("acts")[side]}
    return sorted((every - acting) | (every & _copies_of_id(lines.frame)))


def _copies_of_id(lines: pl.LazyFrame) -> set[str]:
    dtype, row = lines.collect_schema()["row"], pl.col("row")
    # A feature may count from 0 as positions do, and they name nobody.
    if dtype == pl.get_index_type() or dtype.is_nested() or dtype in (pl.Object, pl.Binary):
        return set()
    same = pl.col("level").cast(pl.String) == row.cast(pl.String)
    if dtype.is_numeric():
        same |= pl.col("value") == row.cast(pl.Float64)
    # One line rules out most features, without turning every id into text.
    first = lines.group_by("feature").agg(pl.col("row", "value", "level").first())
    suspects = first.filter(same).collect()["feature"].to_list()
    checked = lines.filter(pl.col("feature").is_in(suspects)).group_by("feature")
    return set(checked.agg(same=same.fill_null(False).all()).filter("same").collect()["feature"])


def without_values(lines: LongFrame, features: list[str]) -> LongFrame:
    if not features:
        return lines
    every = lines.with_weightless
    return replace(
        lines,
        frame=withhold(lines.frame, features),
        with_weightless=None if every is None else withhold(every, features),
        orders={name: order for name, order in lines.orders.items() if name not in features},
    ).held()

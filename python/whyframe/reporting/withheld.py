"""Features whose values would tell a report's reader who its rows are.

A Pipeline's columns often include an id, a name or an address that it drops. They are features of
the long frame all the same, so numbering the rows would hide nothing if their values were shown.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from whyframe.plot.concealment import Columns, withhold
from whyframe.subject import Subject
from whyframe.views.long_frame import LongFrame

#: A contribution below this share of an output's largest number is the rounding of a sum.
_ROUNDING = 1e-11
#: These fit a regression, which gives some weight even to a feature that the model ignores.
_FITTED = pl.col("method").is_in(["lime", "tangent", "kernel"]) & pl.col("std_error").is_not_null()
_FEW_VALUES, _SHUFFLED_ROWS = 20, 5_000


def identifying(lines: LongFrame, subject: Subject | None) -> list[str]:
    """The features that contribute to no row, or may not, and those that repeat `row`."""
    largest, base = pl.col("largest"), pl.col("base")
    terms = (
        lines.frame.group_by("output", *lines.term)
        .agg(
            base.first().abs().fill_null(0),
            largest=pl.col("contribution").abs().max(),
            fitted=_FITTED.any(),
        )
        .with_columns(acts=largest > _ROUNDING * (largest + base).max().over("output"))
        .collect()
    )
    every = {name for side in lines.term for name in terms[side].drop_nulls()}
    acting = {name for side in lines.term for name in terms.filter("acts")[side]}
    if terms["fitted"].any() and "word" not in lines.frame.collect_schema():
        suspects = _like_ids(lines.frame)
        acting -= suspects if subject is None else suspects - _read_by_model(subject, suspects)
    return sorted((every - acting) | (every & _copies_of_id(lines.frame)))


def _like_ids(lines: pl.LazyFrame) -> set[str]:
    """The features with many levels or whole numbers, or with one of its own for most rows."""
    value, kinds = pl.col("value"), pl.struct("value", "level").n_unique()
    has_many = (kinds > _FEW_VALUES) | (2 * kinds > pl.col("row").n_unique())
    found = lines.group_by("feature").agg(alike=has_many & (value == value.round()).all())
    return set(found.filter("alike").collect()["feature"])


def _read_by_model(subject: Subject, features: set[str]) -> set[str]:
    """Those whose shuffling changes a prediction for the background."""
    if (background := subject.game.background) is None:
        return set()
    rows, players = background.rows.head(_SHUFFLED_ROWS), background.players
    order, scores = np.random.default_rng(0).permutation(rows.height), subject.game.scores(rows)

    def matters(members: tuple[int, ...]) -> bool:
        shuffled = rows.with_columns(rows.to_series(at)[order] for at in members)
        return not np.array_equal(subject.game.scores(shuffled), scores, equal_nan=True)

    named = zip(players.names, players.members, strict=True)
    return {name for name, members in named if name in features and matters(members)}


def _copies_of_id(lines: pl.LazyFrame) -> set[str]:
    dtype, row = lines.collect_schema()["row"], pl.col("row")
    if dtype.is_nested() or dtype in (pl.Object, pl.Binary):
        return set()
    # A feature may count from 0 as positions do, and they name nobody.
    if dtype == pl.get_index_type() and lines.select(row.min()).collect().item() == 0:
        return set()
    # A group's level lists its members' values.
    listed = pl.format(", {}, ", pl.col("level").cast(pl.String))
    same = listed.str.contains(pl.format(", {}, ", row.cast(pl.String)), literal=True)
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
    every, hides = lines.with_weightless, lambda feature: feature.is_in(features)
    return replace(
        lines,
        frame=withhold(lines.frame, hides),
        with_weightless=None if every is None else withhold(every, hides),
        orders={name: order for name, order in lines.orders.items() if name not in features},
    ).held()


def has_values(lines: LongFrame, table: Columns) -> bool:
    """Whether some feature of the lines has a table's `value` and `level` in each of its rows."""
    wanted = pl.DataFrame(
        {name: table[name] for name in ("row", "value", "level")},
        {"row": pl.String, "value": pl.Float64, "level": pl.String},
        strict=False,
    ).unique()
    found = (
        lines.frame.select("feature", "value", pl.col("row", "level").cast(pl.String))
        .join(wanted.lazy(), on=wanted.columns, how="semi", nulls_equal=True)
        .group_by("feature")
        .agg(pl.col("row").n_unique())
    )
    return wanted.height in found.collect()["row"]

"""The story of one row, and of the difference between a few."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import polars as pl

from whyframe.arguments import as_list
from whyframe.errors import WhyframeError, check_top, listing
from whyframe.frames.schema import BASE, LABEL, OTHER
from whyframe.views.importance import among_first
from whyframe.views.long_frame import (
    LongFrame,
    Why,
    ambiguous_id,
    check_unique,
    check_whole,
    read,
    settle,
    take_census,
)

#: A sum may miss by this share of the sizes in it: models and contributions can be Float32.
_ROUNDING = 1e-5


def waterfall(why: Why, row: object = None, *, top: int | None = 10) -> pl.DataFrame:
    """Walk from the base to one row's prediction, largest step first.

    Args:
        why: A long frame whose contributions sum to the prediction. It may be made with `top=`.
        row: A value of its `row` column. A frame of one row needs none.
        top: How many features to name. The rest become one last step, `(other)`.

    Returns:
        `output`, `feature`, `value`, `level`, `contribution`, `std_error`, `start` and `end`.
        A frame from `interactions` keeps its three `other` columns.

    Examples:
        >>> wf.waterfall(why, "L7", top=1)["feature"].to_list()
        ['income', '(other)']
    """
    lines = read(why)
    columns = ["output", *lines.described, "contribution", "std_error", "start", "end"]
    return walk(lines, row, top, fold_one=True).select(columns)


def compare(why: Why, rows: Iterable[object], *, top: int | None = 10) -> pl.DataFrame:
    """Set rows side by side, to see what accounts for the difference between their predictions.

    Args:
        why: A long frame.
        rows: Two or more values of its `row` column. The first is the reference.
        top: How many features to name: those on which the rows differ most. The rest become
            `(other)`. Rows with different bases also get a line `(base)`.

    Returns:
        `row`, `output`, `feature`, `value`, `level`, `contribution`, and its `difference` from
        the first row's. A frame from `interactions` keeps its three `other` columns.

    Examples:
        >>> wf.compare(why, ["L7", "L8"]).select("row", "feature", "difference").shape
        (8, 3)
    """
    lines = read(why)
    columns = ["row", "output", *lines.described, "contribution", "difference"]
    return contrast(lines, rows, top, fold_one=True).select(columns)


def only_row(lines: LongFrame) -> object:
    """The name of a frame's one row, or None if it is empty."""
    rows = lines.frame.select(pl.col("row").unique()).collect()["row"]
    if rows.has_nulls():
        raise ambiguous_id(None)
    if len(rows) > 1:
        raise WhyframeError(
            f"The frame has {len(rows):,} rows, and this tells the story of one. Name it with row=."
        )
    return rows.first()


def pick_rows(lines: LongFrame, rows: Sequence[object]) -> LongFrame:
    """Hold the lines of a few rows in memory, refusing a row that a frame with lines lacks."""
    dtype = lines.frame.collect_schema()["row"]
    wanted = [_as_row(row, dtype) for row in rows]
    held = lines.frame.filter(pl.col("row").is_in(pl.concat(wanted).implode())).collect()
    found = held["row"].unique().implode()
    unknown = [row for row, one in zip(rows, wanted, strict=True) if not one.is_in(found).any()]
    if unknown:
        known = lines.frame.select("row").head(10_000).collect()["row"].unique().sort()
        if known.has_nulls():
            raise ambiguous_id(None)
        if known.len():
            by_position = (
                " Without id=, `row` is a position in the table, whatever a pandas index says."
            )
            raise WhyframeError(
                f"The frame has no row {listing(unknown)}. Its `row` column holds {dtype}, such "
                f"as {listing(known.head(8))}. Pass one of its values."
                + by_position
                * (dtype == pl.get_index_type())
            )
    return replace(lines, frame=held.lazy())


def _as_row(row: object, dtype: pl.DataType) -> pl.Series:
    """A row's name in the type of the `row` column, or nothing if it can't be one."""
    try:
        return pl.Series([row], dtype=dtype, strict=True)
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        return pl.Series([], dtype=dtype)


def _checked_lines(picked: LongFrame) -> pl.DataFrame:
    """One line for each of these rows' outputs and terms."""
    settled = settle(picked, take_census(picked))
    check_unique(settled)
    return settled.frame.collect()


def walk(lines: LongFrame, row: object, top: int | None, *, fold_one: bool = False) -> pl.DataFrame:
    """The waterfall, with `scale`, `base`, `prediction`, and the terms `folded` in each line."""
    check_top(top)
    row = only_row(lines) if row is None else row
    return walk_each(pick_rows(lines, [row]), top, fold_one=fold_one)


def walk_each(picked: LongFrame, top: int | None, *, fold_one: bool = False) -> pl.DataFrame:
    """`walk`, for every row of some lines."""
    held = _checked_lines(picked)
    _check_sums(held)
    contribution, story = pl.col("contribution"), ["output", "row"]
    steps = _fold(picked, held.with_columns(size=contribution.abs()), top, fold_one)
    return steps.with_columns(
        start=pl.col("base") + contribution.cum_sum().shift(fill_value=0).over(story),
        end=pl.col("base") + contribution.cum_sum().over(story),
    )


class SumError(WhyframeError):
    """A row's contributions do not lead from its base to its prediction."""


def _check_sums(held: pl.DataFrame) -> None:
    base, prediction = pl.col("base").first(), pl.col("prediction").first()
    contribution = pl.col("contribution")
    sums = held.group_by("output", "row", maintain_order=True).agg(
        prediction,
        pl.col("method").first(),
        reached=base + contribution.sum(),
        slack=_ROUNDING * (base.abs() + contribution.abs().sum()) + 1e-12,
    )
    arrives = (pl.col("reached") - pl.col("prediction")).abs() <= pl.col("slack")
    for missed in sums.filter(~arrives.fill_null(False)).iter_rows(named=True):
        remedy = (
            f"Those of {missed['method']} describe a surrogate: explain the row with shap instead, "
            f"or draw them with wf.plot.{missed['method']}."
            if missed["method"] in ("lime", "tangent")
            else "If the frame was filtered, filter whole rows and keep all their features, with "
            f"any {OTHER!r} line."
        )
        raise SumError(
            f"The contributions of row {missed['row']!r} don't sum to its prediction: they lead to "
            f"{missed['reached']}, not {missed['prediction']}. {remedy}"
        )


def _fold(lines: LongFrame, held: pl.DataFrame, top: int | None, fold_one: bool) -> pl.DataFrame:
    """Keep the `top` lines of each row and output by `size`, and sum the rest into one.

    Without `fold_one`, a single line beyond `top` is kept too. In a chart, its name takes no more
    room than "1 other feature".
    """
    story = ["output", "row"]
    is_other = pl.col("feature") == OTHER
    ranked = held.sort(is_other, -pl.col("size"), *lines.term)
    named = among_first(top, story)
    if top is not None and not fold_one:
        named |= pl.len().over(story) == top + 1
    named &= ~is_other
    error = pl.col("std_error")
    rest = (
        ranked.filter(~named)
        .group_by(story, maintain_order=True)
        .agg(
            pl.col(*lines.by, "scale", "base", "prediction").first(),
            pl.col("contribution").sum(),
            feature=pl.lit(OTHER, LABEL),
            std_error=pl.when(error.count() > 0).then(error.pow(2).sum().sqrt()),
            # A frame made with top= no longer says how many features its own line holds.
            folded=pl.when(~is_other.any()).then(pl.len()),
        )
    )
    return pl.concat([ranked.filter(named), rest], how="diagonal").sort(
        "output", maintain_order=True
    )


def contrast(
    lines: LongFrame, rows: Iterable[object], top: int | None, *, fold_one: bool = False
) -> pl.DataFrame:
    """The comparison, with `scale`, `prediction`, `folded` and each row's `place` in `rows`."""
    check_top(top)
    listed = as_list(rows)
    if len(listed) < 2 or any(listed.count(row) > 1 for row in listed):
        raise WhyframeError(
            f"rows= must list two or more different rows, not {listing(listed)}. "
            "For one row, use waterfall."
        )
    held = _checked_lines(pick_rows(lines, listed))
    check_whole(held)
    term = ["output", *lines.term]
    _check_alike(held, term, listed)

    dtype = held.schema["row"]
    places = pl.concat([_as_row(row, dtype) for row in listed]).to_frame("row")
    contribution = pl.col("contribution")
    spread = (contribution.max() - contribution.min()).over(term)
    folded = _fold(lines, held.with_columns(size=spread), top, fold_one)
    return (
        pl.concat([folded, _different_bases(held)], how="diagonal")
        .join(places.with_row_index("place"), on="row", maintain_order="left")
        .sort("output", "place", maintain_order=True)
        .with_columns(difference=contribution - contribution.first().over(term))
    )


def _check_alike(held: pl.DataFrame, term: list[str], rows: Sequence[object]) -> None:
    outputs = held.group_by("output").agg(pl.col("row").n_unique())
    if (outputs["row"] < len(rows)).any():
        raise WhyframeError(
            f"These rows are explained for different outputs ({listing(outputs['output'].sort())})"
            ", as with output='predicted'. Explain them for the same output."
        )
    uneven = held.filter(pl.len().over(term) < len(rows))
    if uneven.height:
        raise WhyframeError(
            f"Only some of these rows have a line for {listing(uneven['feature'].unique().sort())}"
            ". Compare rows that were explained with the same features, and filter none out."
        )


def _different_bases(held: pl.DataFrame) -> pl.DataFrame:
    base = pl.col("base")
    differs = (base.max() - base.min() > 1e-9 * base.abs().max()).over("output")
    return (
        held.filter(differs)
        .unique(["output", "row"])
        .select("output", "row", "scale", "prediction", contribution=base)
        .with_columns(feature=pl.lit(BASE, LABEL))
    )

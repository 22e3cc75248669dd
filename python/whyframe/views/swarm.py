"""A beeswarm of any number of rows, in a few thousand dots.

Every line is counted into a cell: a narrow bin of contributions, and a shade or level. Each bin
then gets a stack of dots whose colours are in the proportions of its cells. Nothing is random.
"""

import polars as pl

from whyframe.views.lines import By, Lines, Why, read
from whyframe.views.ranking import among_first, check_top, rank

_BINS = 160
_SHADES = 16
_DOTS_A_PANEL = 4_800
#: Half the height of the tallest stack, where features are 1 apart.
_REACH = 0.4
_WIDEST_GAP = 0.09


def beeswarm(why: Why, *, top: int | None = 15, by: By = ()) -> pl.DataFrame:
    """Lay out the spread of each leading feature's contributions as dots.

    Args:
        why: A long frame.
        top: How many features to show for each cohort and output, by importance.
        by: Columns that split the rows into cohorts.

    Returns:
        `by`, `output`, `feature` (and `other`), and for each dot: its `contribution`; its `offset`
        across the swarm, within 0.5 of 0; its `shade`, from 0 at the feature's 5th percentile to 1
        at its 95th; its `level`; and how many `rows` it stands for. Where the value is missing,
        `shade` and `level` are both null.
    """
    lines, dots = swarm(read(why, by), top)
    columns = [*lines.panel, *lines.term, "contribution", "offset", "shade", "level", "rows"]
    return lines.publish(dots, columns)


def swarm(lines: Lines, top: int | None) -> tuple[Lines, pl.DataFrame]:
    """The beeswarm, with `scale`, and the values at the `low` and `high` ends of the shades."""
    check_top(top)
    contribution = pl.col("contribution")
    value = pl.when(pl.col("value").is_finite()).then("value")
    lines, ranked = rank(
        lines,
        contribution.min().alias("least"),
        contribution.max().alias("most"),
        *(value.quantile(share).alias(name) for name, share in (("low", 0.05), ("high", 0.95))),
        value.min().alias("lowest"),
        value.max().alias("highest"),
    )
    swarms = _scales(lines, ranked, top)
    panels = max(1, swarms.n_unique(lines.panel))
    features = max(1, swarms.height // panels)
    # Fewer dots for each of many panels, but always one for every bin.
    budget = min(max(_DOTS_A_PANEL // max(features, 6), 2 * _BINS), _DOTS_A_PANEL)
    budget = max(_BINS + 1, min(budget, 8 * budget // panels))
    dots = _dots(_cells(lines, swarms), budget)
    described = swarms.select("swarm", *lines.panel, *lines.term, "scale", "low", "high")
    return lines, dots.join(described, on="swarm", maintain_order="left")


def _scales(lines: Lines, ranked: pl.DataFrame, top: int | None) -> pl.DataFrame:
    """One line for each swarm, with the range of its bins and of its shades."""
    # A shade means the same value in every panel.
    low, lowest = (pl.col(name).min().over(lines.term) for name in ("low", "lowest"))
    high, highest = (pl.col(name).max().over(lines.term) for name in ("high", "highest"))
    return (
        ranked.with_columns(
            low=pl.when(high > low).then(low).otherwise(lowest),
            high=pl.when(high > low).then(high).otherwise(highest),
        )
        .filter(among_first(top, lines.panel))
        .with_columns(
            pl.col("least").min().over(lines.panel), pl.col("most").max().over(lines.panel)
        )
        .with_row_index("swarm")
    )


def _cells(lines: Lines, swarms: pl.DataFrame) -> pl.DataFrame:
    """Count every line. `shade` is a whole number here."""
    keys = [*lines.panel, *lines.term]
    span, values = pl.col("most") - pl.col("least"), pl.col("high") - pl.col("low")
    scales = swarms.select(
        *keys,
        "swarm",
        "least",
        per_bin=pl.when(span > 0).then((_BINS - 1) / span).otherwise(0),
        low=pl.when(values > 0).then("low").otherwise(pl.col("low").fill_null(0) - 0.5),
        per_shade=pl.when(values > 0).then(_SHADES / values).otherwise(_SHADES),
    )
    contribution = pl.col("contribution")
    shade = ((pl.col("value") - pl.col("low")) * pl.col("per_shade") + 0.5).clip(0, _SHADES)
    return (
        lines.frame.join(scales.lazy(), on=keys, nulls_equal=True)
        .group_by(
            "swarm",
            "level",
            bin=((contribution - pl.col("least")) * pl.col("per_bin")).cast(pl.Int32),
            shade=shade.cast(pl.Int32, strict=False),
        )
        .agg(count=pl.len().cast(pl.Int64), least=contribution.min(), most=contribution.max())
        .collect()
    )


def _dots(cells: pl.DataFrame, budget: int) -> pl.DataFrame:
    """Share about `budget` dots among each swarm's cells."""
    count = pl.col("count")
    missing = pl.col("shade").is_null() & pl.col("level").is_null()
    cells = (
        cells.sort("swarm", "bin", "shade", "level")
        # However rare missing values are, their fullest cell is a group apart, and gets a dot.
        .with_columns(
            apart=missing & (pl.int_range(pl.len()) == (count * missing).arg_max()).over("swarm")
        )
        .sort("swarm", "bin", "apart", maintain_order=True)
        .with_columns(before=count.cum_sum() - count)
    )
    # Each group gets one dot, so outliers stay. The rest go by the root of the count, so that a
    # thin tail still has a shape beside a tall peak.
    weight = (count - 1).sqrt()
    spare = (budget - pl.len()) * (weight / weight.sum()).fill_nan(0)
    groups = (
        cells.group_by("swarm", "bin", "apart", maintain_order=True)
        .agg(count.sum(), pl.col("before").first())
        .with_columns(
            dots=pl.when(count.sum() <= budget)
            .then(count)
            .otherwise(pl.min_horizontal(count, 1 + spare.cast(pl.Int64)))
            .over("swarm")
        )
    )
    dot, dots = pl.col("dot"), pl.col("dots")
    first, last = dot * count // dots, (dot + 1) * count // dots
    placed = (
        groups.with_columns(dot=pl.int_ranges(dots))
        .explode("dot")
        .select("swarm", "bin", rows=last - first, line=pl.col("before") + (first + last) // 2)
    )
    drawn = cells[cells["before"].search_sorted(placed["line"], side="right") - 1]
    return _stack(placed.hstack(drawn.select("shade", "level", "least", "most")))


def _stack(dots: pl.DataFrame) -> pl.DataFrame:
    """Place each bin's dots one above another, with their colours mixed."""
    stack = ["swarm", "bin"]
    number = pl.int_range(pl.len()).over("swarm")
    height = pl.len().over(stack)
    gap = (2 * _REACH / height.max().over("swarm")).clip(upper_bound=_WIDEST_GAP)
    return (
        dots.with_columns(
            # Multiples of an irrational number spread evenly, and never line up.
            mixed=(number * 0.6180339887) % 1,
            along=(number * 0.4142135624) % 1,
            depth=(number * 0.7548776662) % 1,
        )
        .with_columns(
            contribution=pl.col("least") + pl.col("along") * (pl.col("most") - pl.col("least")),
            offset=gap * (pl.col("mixed").rank("ordinal").over(stack) - (height + 1) / 2),
            shade=pl.col("shade") / _SHADES,
            rows=pl.col("rows").cast(pl.get_index_type()),
        )
        .sort("swarm", "depth")
        .select("swarm", "contribution", "offset", "shade", "level", "rows")
    )

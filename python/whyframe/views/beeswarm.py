"""A beeswarm of any number of rows, in a few thousand dots.

Every line is counted into a cell: a narrow bin of contributions, and a shade or level. Each bin
then gets a stack of dots whose colours are in the proportions of its cells. Nothing is random.
"""

import math

import numpy as np
import polars as pl

from whyframe.frames.schema import LABEL
from whyframe.views.importance import among_first, check_top, rank
from whyframe.views.long_frame import By, LongFrame, Why, read
from whyframe.views.split import split

GOLDEN = 0.6180339887

_BINS = 160
_SHADES = 16
_DOTS_A_PANEL = 4_800
#: Half the height of the tallest stack, where features are 1 apart.
_REACH = 0.4
_WIDEST_GAP = 0.09
#: An axis is bent if a long tail makes it this many times the usual swarm and the top importance.
_DWARFED = 12
_FOR_KEY = ("low", "high", "lower", "higher", "level_rows")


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


def swarm(lines: LongFrame, top: int | None) -> tuple[LongFrame, pl.DataFrame]:
    """The beeswarm, with what its plot needs too.

    That is `scale`, the axis's `bend` if it has one, the values at the `low` and `high` ends of
    the shades, whether any are `lower` or `higher`, and the `level_rows` with each dot's level.
    """
    check_top(top)
    contribution = pl.col("contribution")
    lines, ranked = rank(lines, contribution.min().alias("least"), contribution.max().alias("most"))
    # Cohorts share their bins, as they share an axis.
    axis = ["output", "scale"]
    least, most = pl.col("least").min(), pl.col("most").max()
    usual = (pl.col("most") - pl.col("least")).median()
    bulk = pl.max_horizontal(usual, pl.col("importance").max())
    dwarfed = (usual > 0) & (most - least > _DWARFED * bulk)
    swarms = (
        ranked.filter(among_first(top, lines.panel))
        .with_columns(
            least.over(axis), most.over(axis), bend=pl.when(dwarfed).then(usual / 8).over(axis)
        )
        .with_row_index("swarm")
    )
    labels = [*axis, *lines.term]
    held = lines.frame.select(*lines.by, *labels, "value", "level", "contribution").collect()
    parts = split(held, labels)
    axes = swarms.select(*labels, "least", "most", "bend").unique()
    counted = [
        _cells(parts[tuple(key)], [*lines.by], _bin(least, most, bend)).with_columns(
            pl.lit(label, LABEL).alias(name) for name, label in zip(labels, key, strict=True)
        )
        for *key, least, most, bend in axes.iter_rows()
    ] or [_cells(held, [*lines.by, *labels], _bin(0, 0, None))]
    named = swarms.select("swarm", *lines.by, *labels, "bend")
    cells = (
        pl.concat(counted)
        .with_columns(level_rows=pl.col("count").sum().over(*lines.term, "level"))
        .join(named, on=[*lines.by, *labels], nulls_equal=True)
    )
    dots = _dots(cells, _budget(swarms.height, swarms.n_unique(lines.panel)))
    return lines, dots.join(named, on="swarm", maintain_order="left")


def _budget(swarms: int, panels: int) -> int:
    """Dots for each swarm: fewer where there are many, but always one for every bin."""
    features = math.ceil(swarms / max(panels, 1))
    dots = _DOTS_A_PANEL // min(max(features, 6), 15)
    return max(_BINS + 1, dots * 8 // max(panels, 8))


def _bin(least: float, most: float, bend: float | None) -> pl.Expr:
    """A contribution's bin. Beyond `bend` from 0 the bins widen, as on a logarithmic axis."""
    place = pl.col("contribution")
    if bend:
        place = place.sign() * (place.abs() / bend).log1p()
        least, most = (math.copysign(math.log1p(abs(end) / bend), end) for end in (least, most))
    return ((place - least) * ((_BINS - 1) / ((most - least) or 1))).cast(pl.Int32)


def _cells(part: pl.DataFrame, cohorts: list[str], bin_of: pl.Expr) -> pl.DataFrame:
    """Count one feature's lines. `shade` is a whole number here."""
    contribution = pl.col("contribution")
    low, high = shade_range(part["value"])
    # A constant feature takes the middle shade.
    per_shade = _SHADES / ((high - low) or 1)
    shade = (pl.col("value") - (low + high) / 2) * per_shade + (_SHADES + 1) / 2
    return (
        part.lazy()
        .group_by(
            *cohorts,
            "level",
            bin=bin_of,
            shade=shade.clip(0, _SHADES).cast(pl.Int32, strict=False),
        )
        .agg(count=pl.len().cast(pl.Int64), least=contribution.min(), most=contribution.max())
        .with_columns(
            low=low,
            high=high,
            lower=(part["value"] < low).any(),
            higher=(part["value"] > high).any(),
        )
        .collect()
    )


def shade_range(values: pl.Series) -> tuple[float, float]:
    """The values that get the first and the last shade, so that outliers don't take them all."""
    finite = np.sort(values.filter(values.is_finite()).to_numpy())
    if not finite.size:
        return 0.0, 0.0
    tail = finite.size // 20
    inner = finite[tail : finite.size - tail]
    shaded = inner if inner[-1] > inner[0] else finite
    return float(shaded[0]), float(shaded[-1])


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
    # The middle one of a dot's rows would never have a level from either end of the alphabet.
    among = ((last - first) * evenly(0.5698402910).over("swarm")).cast(pl.Int64)
    placed = (
        groups.with_columns(dot=pl.int_ranges(dots))
        .explode("dot")
        .select("swarm", "bin", rows=last - first, line=pl.col("before") + first + among)
    )
    drawn = cells[cells["before"].search_sorted(placed["line"], side="right") - 1]
    return _stack(placed.hstack(drawn.drop("swarm", "bin")))


def evenly(irrational: float) -> pl.Expr:
    """A number between 0 and 1 for each line. Such multiples never line up or bunch."""
    return (pl.int_range(pl.len()) * irrational + 0.5) % 1


def _stack(dots: pl.DataFrame) -> pl.DataFrame:
    """Place each bin's dots one above another, with their colours mixed."""
    stack = ["swarm", "bin"]
    height = pl.len().over(stack)
    gap = (2 * _REACH / height.max().over("swarm")).clip(upper_bound=_WIDEST_GAP)
    return (
        dots.with_columns(
            mixed=evenly(GOLDEN).over("swarm"),
            along=evenly(0.4142135624).over("swarm"),
            depth=evenly(0.7548776662).over("swarm"),
        )
        .with_columns(
            contribution=pl.col("least") + pl.col("along") * (pl.col("most") - pl.col("least")),
            offset=gap * (pl.col("mixed").rank("ordinal").over(stack) - (height + 1) / 2),
            shade=pl.col("shade") / _SHADES,
            rows=pl.col("rows").cast(pl.get_index_type()),
        )
        .sort("swarm", "depth")
        .select("swarm", "contribution", "offset", "shade", "level", "rows", *_FOR_KEY)
    )

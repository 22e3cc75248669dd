"""The dependence plot: a dot for each of few rows, or for each crowded spot of many."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from whyframe.plot import style
from whyframe.plot.concealment import Concealment
from whyframe.plot.dependence_axis import RARE, NumberLine, Slots, lay_out, spread_out, value_texts
from whyframe.plot.figure import MOST_LINES, Figure, check_drawable, facet, panel, withheld_note
from whyframe.plot.labels import MISSING, TIMES, quantity, text_width, value_label
from whyframe.plot.redrawing import concealable
from whyframe.plot.ruler import Ruler, tick_labels
from whyframe.views.auto_color import common_levels
from whyframe.views.beeswarm import GOLDEN, evenly, shade_range
from whyframe.views.dependence import follow
from whyframe.views.long_frame import By, LongFrame, Why, read, survey
from whyframe.views.times import Unit, with_times

#: With more rows than this in a panel, nearby rows share a dot.
_FEW_ROWS = 3_000
#: A numeric colour with no more distinct values than this gets a colour for each.
_FEW_COLORS = 2
#: So does an ordered category with up to this many levels.
_MOST_ORDERED = 20
#: Colours stand side by side in each slot while a panel needs no more lanes than this.
_MOST_LANES = 36
#: The share of its slot that a level's dots may fill.
_SLOT = 0.84
_TREND_EDGES = 60
_MEAN_TIPS = ["value:N", style.amount_tip().title("mean"), style.rows_tip()]


def dependence(
    why: Why, feature: str, *, color: str | None = "auto", by: By = (), weight: str | None = None
) -> Figure:
    """Draw a feature's contribution against its value. `whyframe.dependence` gives the numbers.

    The dark line follows the mean contribution. Beyond 3,000 rows, nearby rows share a dot, which
    is stronger the more they are. Outliers that would squeeze the rest are drawn in a shaded strip
    at the end of the axis.

    Args:
        feature: The feature along the horizontal axis.
        color: The feature that colours the dots, or None. `"auto"` takes the one that best explains
            why rows with the same value get different contributions, if any does.
        by: Columns that split the rows into cohorts. Each gets a panel.
        weight: A kept column that weighs rows.

    Examples:
        >>> chart = wf.plot.dependence(why, "income", color="home")
    """
    lines, census = survey(read(why, by, weight))
    return draw_dependence(lines, follow(lines, census, feature, color), feature)


@dataclass(frozen=True)
class _Coloring:
    """The second feature: its `levels`, or else the `ends` of its shades."""

    name: str
    levels: list[str]
    ends: tuple[float, float]
    unit: Unit = "number"
    #: Whether the levels have an order.
    ordered: bool = False


@dataclass(frozen=True)
class _Setting:
    """What a plot's panels share."""

    feature: str
    axis: NumberLine | Slots
    weighted: bool
    most_dots: int


def draw_dependence(
    lines: LongFrame, view: pl.DataFrame, feature: str, most_dots: int = MOST_LINES
) -> Figure:
    """Where the lines are `linked`, dots carry the number of an example, and no row's name."""
    check_drawable(view)
    weighted = lines.weight is not None
    view = view if weighted else view.with_columns(weight=1.0)
    # How many rows each line counts as. Were it the weight, large ones would make the trend ragged.
    view = view.with_columns(copies=pl.col("weight") / pl.col("weight").mean())
    view = lines.with_positions(view, feature)
    axis, view = lay_out(view.drop("row") if lines.linked else view, weighted=weighted)
    setting = _Setting(feature, axis, weighted, most_dots)
    # Panels that are coloured by the same feature agree on its colours.
    colorings = {name: _coloring(name, view, lines) for name in view["color"].drop_nulls().unique()}
    units = view.select("output", "scale", "value", "contribution").group_by("output", "scale")
    rulers = {key: _heights(part, axis) for key, part in units}
    if lines.by:
        view = view.sort(lines.panel, nulls_last=True, maintain_order=True)

    def draw(part: pl.DataFrame) -> Figure:
        first = part.row(0, named=True)
        title = _title(first, feature, paired=lines.paired)
        heights = rulers[first["output"], first["scale"]]
        return _draw(part, setting, heights, colorings.get(first["color"]), title)

    return facet(view, draw, lines.by)


def _heights(lines: pl.DataFrame, axis: NumberLine | Slots) -> Ruler:
    """The vertical axis, which includes 0."""
    every, zero = lines["contribution"], pl.Series([0.0], dtype=pl.Float64)
    bulk = every.filter(axis.ruler.holds(lines["value"])) if isinstance(axis, NumberLine) else every
    return Ruler.around(pl.concat([every, zero]), pl.concat([bulk, zero]))


def _title(first: dict[str, Any], feature: str, *, paired: bool) -> str | list[str]:
    """The vertical axis's title, on two lines if it is longer than the axis."""
    subject = "contribution to"
    if paired:
        pair = f"effect of {feature} {TIMES} {first['color']} on"
        subject = "main effect on" if first["color"] is None else pair
    parts = [subject, f"the {quantity(first['scale'], first['output'])}"]
    title = " ".join(parts)
    return style.lines_of(parts, 50) if text_width(title, style.FONT_SIZE) > style.HEIGHT else title


def _coloring(name: str, view: pl.DataFrame, lines: LongFrame) -> _Coloring:
    colored = view.select("color", "color_value", "color_level", "weight").filter(
        pl.col("color") == name
    )
    colored, unit = with_times(lines.with_positions(colored, name, "color_"), "color_")
    values, levels = colored["color_value"], colored["color_level"]
    weights = None if lines.weight is None else colored["weight"]
    if not levels.count() and values.drop_nulls().drop_nans().n_unique() > _FEW_COLORS:
        return _Coloring(name, [], shade_range(values, weights), unit)
    common = common_levels(value_texts(values, levels, unit), weights).to_list()
    if not (levels.count() and values.count()):
        return _Coloring(name, common or [MISSING], (0, 0), unit)
    positions = dict(colored.select("color_level", "color_value").drop_nulls().unique().rows())
    ordered = list(positions) if len(positions) <= _MOST_ORDERED else common
    return _Coloring(
        name, sorted(ordered, key=lambda level: positions.get(level, 0)), (0, 0), ordered=True
    )


def _draw(
    part: pl.DataFrame,
    setting: _Setting,
    ruler: Ruler,
    coloring: _Coloring | None,
    title: str | list[str],
) -> Figure:
    axis, feature = setting.axis, setting.feature
    margin = 0.04 * (ruler.high - ruler.low) or 1
    heights = [ruler.ends[0] - margin, ruler.ends[1] + margin]
    y = alt.Y(
        "contribution:Q",
        scale=alt.Scale(domain=heights, nice=False),
        axis=ruler.axis(title) if ruler.is_cut else style.number_axis(title),
    )
    part = part.with_columns(ruler.place(part["contribution"]))
    x = alt.X(
        "x:Q",
        scale=alt.Scale(domain=axis.domain, nice=False, zero=False),
        axis=None if isinstance(axis, Slots) else _number_line(axis, feature),
    )
    width = max(style.WIDTH, 22 * len(axis.labels)) if isinstance(axis, Slots) else style.WIDTH
    rows = _grouped(part, coloring)
    lanes = rows["group"].n_unique() if coloring and coloring.levels else 1
    in_lanes = isinstance(axis, Slots) and lanes > 1 and lanes * len(axis.labels) <= _MOST_LANES
    room = _SLOT if isinstance(axis, Slots) else 0.1 * axis.span
    spread = spread_out(rows, room, side_by_side=in_lanes)
    if spread.height > min(_FEW_ROWS, setting.most_dots):
        dots = _gather(spread, axis.domain, heights, setting.most_dots)
    else:
        dots = spread.with_columns(rows="weight") if setting.weighted else spread
    dots = dots.drop("weight", "copies", strict=False)
    if ruler.is_cut:
        dots = dots.with_columns(amount=ruler.value_at(dots["contribution"]))
    below, above = [style.zero_rule("y")], [_lane_means(spread, x, y)] if in_lanes else []
    means = None
    if isinstance(axis, NumberLine):
        below = [*axis.ruler.strips("x", 0.03 * axis.span), *ruler.strips("y", margin), *below]
        above += _trend(part, axis.ruler, x, y)
    else:
        means = _means(part, axis, y, feature, width)
    stack = partial(_stack, below, above, means, width)
    paint = partial(_dots, dots, x=x, y=y, setting=setting)
    return concealable(stack(paint(coloring)), partial(_concealed, stack, paint, feature, coloring))


def _stack(
    below: list[alt.Chart],
    above: list[alt.Chart],
    means: alt.Chart | None,
    width: int,
    dots: list[alt.Chart],
) -> Figure:
    """The `means` of slots have a scale of their own."""
    layers, size = [*below, *dots, *above], {"width": width, "height": style.HEIGHT}
    if means is None:
        return panel(*layers, **size)
    return panel(alt.layer(*layers), means, **size, resolve={"scale": {"x": "independent"}})


def _concealed(
    stack: Callable[[list[alt.Chart]], Figure],
    paint: Callable[[_Coloring | None], list[alt.Chart]],
    feature: str,
    coloring: _Coloring | None,
    concealment: Concealment,
) -> Figure | None:
    """A note if the feature is withheld, and plain dots if the one that colours them is."""
    note = withheld_note([feature], concealment)
    if note is None and coloring is not None and concealment.hides(coloring.name):
        return stack(paint(None))
    return note


def _number_line(axis: NumberLine, feature: str) -> alt.Axis:
    return axis.ruler.axis(feature, more={axis.missing_at: "missing"} if axis.has_missing else None)


def _means_of(*names: str) -> list[pl.Expr]:
    """Weighted means, and the `rows` behind them."""
    weight = pl.col("weight")
    means = [
        pl.when(pl.col(name).count() > 0)
        .then((pl.col(name) * weight).sum() / weight.sum())
        .alias(name)
        for name in names
    ]
    return [*means, weight.sum().alias("rows")]


def _grouped(part: pl.DataFrame, coloring: _Coloring | None) -> pl.DataFrame:
    """Number each line's `group`: the rows that may share a dot, having the same kind of colour."""
    if coloring is not None and coloring.unit != "number":
        part, _ = with_times(part, "color_")
    values = part["color_value"].fill_nan(None)
    names = [name for name in ("row", "example") if name in part.columns]
    rows = part.select(
        *names, "x", "slot", "contribution", "weight", "copies", shade=pl.lit(None, pl.Float64)
    )
    if coloring is None:
        return rows.with_columns(group=pl.lit(0, pl.Int32))
    if not coloring.levels:
        return rows.with_columns(
            shade=values.clip(*coloring.ends), group=values.is_null().cast(pl.Int32)
        )
    texts = value_texts(values, part["color_level"], coloring.unit)
    count = len(coloring.levels)
    group = texts.replace_strict(coloring.levels, range(count), default=count)
    return rows.with_columns(
        group=pl.when(texts.is_null()).then(count + 1).otherwise(group).cast(pl.Int32)
    )


def _gather(
    rows: pl.DataFrame, widths: list[float], heights: list[float], most: int
) -> pl.DataFrame:
    """One dot for each group in each occupied cell of a grid, as fine as `most` dots allow."""

    def cell(name: str, domain: list[float], cells: float) -> pl.Expr:
        return ((pl.col(name) - domain[0]) * (cells / (domain[1] - domain[0]))).cast(pl.Int32)

    links = [pl.col("example").min()] if "example" in rows.columns else []
    across, down = 160.0, 100.0
    while True:
        dots = (
            rows.lazy()
            .group_by(
                "group", across=cell("x", widths, across), down=cell("contribution", heights, down)
            )
            .agg(*_means_of("x", "contribution", "shade"), pl.col("slot").first(), *links)
            .collect()
        )
        if dots.height <= most:
            # In this order, a colour is on top about as often as its share of a cell's rows.
            depth = evenly(GOLDEN).log() / pl.col("rows")
            ordered = dots.sort("across", "down", "group").sort(depth)
            return ordered.drop("across", "down")
        coarser = 0.95 * math.sqrt(most / dots.height)
        across, down = across * coarser, down * coarser


def _dots(
    dots: pl.DataFrame, coloring: _Coloring | None, x: alt.X, y: alt.Y, setting: _Setting
) -> list[alt.Chart]:
    axis = setting.axis
    texts = [axis.ruler.texts(dots["x"])] if isinstance(axis, NumberLine) else []
    dots = dots.with_columns(value=pl.coalesce("slot", *texts))
    amount = style.amount_tip("amount" if "amount" in dots.columns else "contribution")
    tips: list[Any] = ["value:N", amount.title("contribution")]
    look: dict[str, Any] = {"x": x, "y": y, "opacity": alt.value(0.8)}
    size = 34 if dots.height < 600 else 20
    if "rows" in dots.columns:
        tips.append(style.rows_tip(setting.weighted))
        least, most = min(dots["rows"]), max(dots["rows"])
        strength = alt.Scale(type="log", domain=[least, max(2 * least, most)], range=[0.5, 1])
        look["opacity"] = alt.Opacity("rows:Q", scale=strength, legend=None)
    if "row" in dots.columns:
        dots = dots.with_columns(pl.Series("row", map(str, dots["row"]), pl.String))
        tips.insert(0, "row:N")

    def circles(shown: pl.DataFrame, color: Any, *more_tips: Any) -> alt.Chart:
        chart = alt.Chart(shown.drop("slot", "group")).mark_circle(size=size, aria=False)
        drawn: alt.Chart = chart.encode(**look, color=color, tooltip=[*tips, *more_tips])
        return drawn

    if coloring is None:
        return [circles(dots.drop("shade"), alt.value(style.PLAIN))]
    if coloring.levels:
        names = [*coloring.levels, RARE, MISSING]
        count = len(coloring.levels)
        palette = style.ramp_colors(count) if coloring.ordered else style.LEVELS[:count]
        colors = [*palette, style.GREY, style.INK]
        used = dots["group"].unique().sort()
        scale = alt.Scale(domain=[names[at] for at in used], range=[colors[at] for at in used])
        named = dots.drop("shade").with_columns(color=pl.Series(names).gather(dots["group"]))
        # Grey goes underneath.
        named = named.sort(pl.col("color") != RARE, maintain_order=True)
        color = alt.Color("color:N", scale=scale, legend=style.legend(coloring.name, names=names))
        return [circles(named, color, alt.Tooltip("color:N", title="colour"))]

    scale = alt.Scale(domain=list(coloring.ends), range=style.RAMP, nice=False, zero=False)
    labels: dict[str, Any] = {}
    tip = style.amount_tip("shade")
    if coloring.unit != "number":
        times = Ruler(*coloring.ends, *coloring.ends, coloring.unit)
        labels, tip = tick_labels(times.ticks(4)), alt.Tooltip("time:N")
        dots = dots.with_columns(time=times.texts(dots["shade"]))
    key = style.legend(
        coloring.name, gradientLength=160, gradientThickness=10, gradientOpacity=1, **labels
    )
    known = pl.col("shade").is_not_null()
    shades = alt.Color("shade:Q", scale=scale, legend=key)
    layers = [circles(dots.filter(known), shades, tip.title("colour"))]
    if dots["shade"].has_nulls():
        label = value_label(coloring.name, None, None)
        unknown = alt.Chart(dots.filter(~known).with_columns(color=pl.lit(label)))
        key = style.legend(
            None, names=[label], symbolType=style.CROSS, symbolStrokeWidth=1, symbolSize=40
        )
        stroke = alt.Stroke("color:N", scale=alt.Scale(range=[style.MUTED]), legend=key)
        layers.insert(
            0, style.missing_marks(unknown, aria=False).encode(**look, stroke=stroke, tooltip=tips)
        )
    return layers


def _trend(part: pl.DataFrame, ruler: Ruler, x: alt.X, y: alt.Y) -> list[alt.Chart]:
    """The mean contribution in narrow bins, widened where they would hold too few rows."""
    inside = part["slot"].is_null() & ruler.holds(part["value"])
    known = part.select("x", "contribution", "weight", "copies").filter(inside)
    if known.is_empty():
        return []
    narrow = np.linspace(ruler.low, ruler.high, _TREND_EDGES).searchsorted(known["x"], "right")
    *before_edges, total = np.bincount(narrow, known["copies"], _TREND_EDGES + 1).cumsum()
    fewest = min(max(total // 12, 1), 25)
    wide, reached = [0], 0.0
    for before in before_edges:
        starts = reached + fewest <= before <= total - fewest
        wide.append(wide[-1] + starts)
        reached = before if starts else reached
    means = (
        known.group_by(bin=pl.Series(np.take(wide, narrow)))
        .agg(_means_of("x", "contribution"))
        .sort("x")
        .drop("bin")
    )
    line = alt.Chart(means).encode(x=x, y=y)
    look: dict[str, Any] = {"aria": False, "interpolate": "monotone", "strokeCap": "round"}
    return [
        line.mark_line(color=style.PAPER, strokeWidth=4, opacity=0.7, **look),
        line.mark_line(color=style.INK, strokeWidth=1.75, **look),
    ]


def _lane_means(spread: pl.DataFrame, x: alt.X, y: alt.Y) -> alt.Chart:
    means = spread.group_by("group", value="slot").agg(_means_of("x", "contribution"))
    rings = alt.Chart(means.filter(pl.col("rows") > 1).sort("x")).mark_point(
        fill=style.PAPER, opacity=1, size=36, stroke=style.INK, strokeWidth=1.5
    )
    drawn: alt.Chart = rings.encode(x=x, y=y, tooltip=_MEAN_TIPS)
    return drawn


def _means(part: pl.DataFrame, axis: Slots, y: alt.Y, feature: str, width: int) -> alt.Chart:
    """A line at each slot's mean contribution. Its axis carries the slots' labels."""
    means = part.group_by(value="slot").agg(_means_of("contribution"))
    step = width / len(axis.labels)
    fits = max(text_width(label, style.FONT_SIZE) for label in axis.labels) < step - 2
    x = alt.X(
        "value:N",
        scale=alt.Scale(domain=axis.labels, type="point", padding=0.5),
        axis=style.name_axis(
            feature, names=axis.labels, longest=36, labelAngle=0 if fits else -45, titlePadding=10
        ),
    )
    ticks = alt.Chart(means.sort("value")).mark_tick(
        color=style.INK, opacity=1, orient="horizontal", size=_SLOT * step, thickness=1.5
    )
    drawn: alt.Chart = ticks.encode(x=x, y=y, tooltip=_MEAN_TIPS)
    return drawn

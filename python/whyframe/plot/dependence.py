"""The dependence plot: a dot for each of few rows, or for each crowded spot of many."""

import math
from dataclasses import dataclass
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from whyframe.plot import style
from whyframe.plot.dependence_axis import RARE, NumberLine, Slots, lay_out, spread_out, value_texts
from whyframe.plot.figure import MOST_LINES, Figure, check_drawable, facet, panel
from whyframe.plot.labels import MINUS, MISSING, TIMES, quantity, text_width, value_label
from whyframe.views.auto_color import common_levels
from whyframe.views.beeswarm import GOLDEN, evenly, shade_range
from whyframe.views.dependence import follow
from whyframe.views.long_frame import By, LongFrame, Why, read, survey

#: With more rows than this in a panel, nearby rows share a dot.
_FEW_ROWS = 3_000
#: A numeric colour with no more distinct values than this gets a colour for each.
_FEW_COLORS = 2
#: Colours stand side by side in each slot while a panel needs no more lanes than this.
_MOST_LANES = 36
#: The share of its slot that a level's dots may fill.
_SLOT = 0.84
_MEAN_TIPS = ["value:N", style.amount_tip().title("mean"), alt.Tooltip("rows:Q", format=",")]


def dependence(
    why: Why, feature: str, *, color: str | None = "auto", by: By = (), weight: str | None = None
) -> Figure:
    """Draw a feature's contribution against its value. See `whyframe.dependence`.

    The dark line follows the mean contribution. Where rows are many, a dot stands for all those
    near it, and is the stronger the more they are.
    """
    lines, census = survey(read(why, by, weight))
    return draw_dependence(lines, follow(lines, census, feature, color), feature)


@dataclass(frozen=True)
class _Coloring:
    """The second feature: its `levels`, or else the `ends` of its shades."""

    name: str
    levels: list[str]
    ends: tuple[float, float]


def draw_dependence(lines: LongFrame, view: pl.DataFrame, feature: str) -> Figure:
    check_drawable(view)
    if lines.weight is None:
        view = view.with_columns(weight=1.0)
    axis, view = lay_out(view)
    # Panels that are coloured by the same feature agree on its colours.
    colorings = {name: _coloring(name, view) for name in view["color"].drop_nulls().unique()}
    contribution, unit = pl.col("contribution"), ["output", "scale"]
    view = view.with_columns(
        least=contribution.min().clip(upper_bound=0).over(unit),
        most=contribution.max().clip(0).over(unit),
    )
    if lines.by:
        view = view.sort(lines.panel, nulls_last=True, maintain_order=True)

    def draw(part: pl.DataFrame) -> Figure:
        first = part.row(0, named=True)
        title = _title(first, feature, paired=lines.paired)
        return _draw(part, axis, colorings.get(first["color"]), feature, title)

    return facet(view, draw, lines.by)


def _title(first: dict[str, Any], feature: str, *, paired: bool) -> str | list[str]:
    """The vertical axis's title, on two lines if it is longer than the axis."""
    subject = "contribution to"
    if paired:
        pair = f"effect of {feature} {TIMES} {first['color']} on"
        subject = "main effect on" if first["color"] is None else pair
    parts = [subject, f"the {quantity(first['scale'], first['output'])}"]
    title = " ".join(parts)
    return parts if text_width(title, style.FONT_SIZE) > style.HEIGHT else title


def _coloring(name: str, view: pl.DataFrame) -> _Coloring:
    colored = view.select("color", "color_value", "color_level").filter(pl.col("color") == name)
    values, levels = colored["color_value"], colored["color_level"]
    if not levels.count() and values.drop_nulls().drop_nans().n_unique() > _FEW_COLORS:
        return _Coloring(name, [], shade_range(values))
    return _Coloring(
        name, common_levels(value_texts(values, levels)).to_list() or [MISSING], (0, 0)
    )


def _draw(
    part: pl.DataFrame,
    axis: NumberLine | Slots,
    coloring: _Coloring | None,
    feature: str,
    title: str | list[str],
) -> Figure:
    first = part.row(0, named=True)
    room = 0.04 * (first["most"] - first["least"]) or 1
    heights = [first["least"] - room, first["most"] + room]
    y = alt.Y(
        "contribution:Q", scale=alt.Scale(domain=heights, nice=False), axis=style.number_axis(title)
    )
    slotted = isinstance(axis, Slots)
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
    many = spread.height > _FEW_ROWS
    dots = _gather(spread, axis.domain, heights) if many else spread
    layers = [style.zero_rule("y"), *_dots(dots, coloring, x, y, slotted=slotted)]
    if in_lanes:
        layers.append(_lane_means(spread, x, y))

    if isinstance(axis, NumberLine):
        return panel(*layers, *_trend(part, axis, x, y), width=width, height=style.HEIGHT)
    return panel(
        alt.layer(*layers),
        _means(part, axis, y, feature, width),
        width=width,
        height=style.HEIGHT,
        resolve={"scale": {"x": "independent"}},
    )


def _number_line(axis: NumberLine, feature: str) -> alt.Axis:
    text = f"replace(format(datum.value, '{',' if axis.most >= 1e4 else ''}.12~g'), '-', '{MINUS}')"
    ticks = axis.ticks
    if axis.has_missing:
        ticks.append(axis.missing_at)
        text = f"datum.value == {axis.missing_at!r} ? 'missing' : {text}"
    return style.number_axis(
        feature, values=ticks, tickCount=len(ticks), labelExpr=text, labelOverlap="greedy"
    )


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
    values = part["color_value"].fill_nan(None)
    rows = part.select("row", "x", "slot", "contribution", "weight", shade=pl.lit(None, pl.Float64))
    if coloring is None:
        return rows.with_columns(group=pl.lit(0, pl.Int32))
    if not coloring.levels:
        return rows.with_columns(
            shade=values.clip(*coloring.ends), group=values.is_null().cast(pl.Int32)
        )
    texts = value_texts(values, part["color_level"])
    count = len(coloring.levels)
    group = texts.replace_strict(coloring.levels, range(count), default=count)
    return rows.with_columns(
        group=pl.when(texts.is_null()).then(count + 1).otherwise(group).cast(pl.Int32)
    )


def _gather(rows: pl.DataFrame, widths: list[float], heights: list[float]) -> pl.DataFrame:
    """One dot for each group in each occupied cell of a grid, as fine as Altair has room for."""

    def cell(name: str, domain: list[float], cells: float) -> pl.Expr:
        return ((pl.col(name) - domain[0]) * (cells / (domain[1] - domain[0]))).cast(pl.Int32)

    across, down = 160.0, 100.0
    while True:
        dots = (
            rows.lazy()
            .group_by(
                "group", across=cell("x", widths, across), down=cell("contribution", heights, down)
            )
            .agg(*_means_of("x", "contribution", "shade"), pl.col("slot").first())
            .collect()
        )
        if dots.height <= MOST_LINES:
            # In this order, a colour is on top about as often as its share of a cell's rows.
            depth = evenly(GOLDEN).log() / pl.col("rows")
            ordered = dots.sort("across", "down", "group").sort(depth)
            return ordered.drop("across", "down")
        coarser = 0.95 * math.sqrt(MOST_LINES / dots.height)
        across, down = across * coarser, down * coarser


def _dots(
    dots: pl.DataFrame, coloring: _Coloring | None, x: alt.X, y: alt.Y, *, slotted: bool
) -> list[alt.Chart]:
    value = (
        pl.col("slot")
        if slotted
        else pl.coalesce(
            "slot", pl.col("x").round_sig_figs(6).cast(pl.String).str.strip_suffix(".0")
        )
    )
    dots = dots.with_columns(value=value)
    tips: list[Any] = ["value:N", style.amount_tip()]
    look: dict[str, Any] = {"x": x, "y": y}
    if "rows" in dots.columns:
        tips.append(alt.Tooltip("rows:Q", format=","))
        size = 20
        look["opacity"] = alt.Opacity(
            "rows:Q",
            scale=alt.Scale(type="log", domain=[1, max(2, *dots["rows"])], range=[0.5, 1]),
            legend=None,
        )
    else:
        dots = dots.with_columns(pl.Series("row", map(str, dots["row"]), pl.String))
        tips.insert(0, "row:N")
        size = 34 if dots.height < 600 else 20
        look["opacity"] = alt.value(0.8)

    def circles(shown: pl.DataFrame, color: Any, *more_tips: Any) -> alt.Chart:
        chart = alt.Chart(shown.drop("slot", "group")).mark_circle(size=size, aria=False)
        drawn: alt.Chart = chart.encode(**look, color=color, tooltip=[*tips, *more_tips])
        return drawn

    if coloring is None:
        return [circles(dots.drop("shade"), alt.value(style.PLAIN))]
    if coloring.levels:
        names = [*coloring.levels, RARE, MISSING]
        colors = [*style.LEVELS[: len(coloring.levels)], style.GREY, style.INK]
        used = dots["group"].unique().sort()
        scale = alt.Scale(domain=[names[at] for at in used], range=[colors[at] for at in used])
        named = dots.drop("shade").with_columns(color=pl.Series(names).gather(dots["group"]))
        # Grey goes underneath.
        named = named.sort(pl.col("color") != RARE, maintain_order=True)
        color = alt.Color("color:N", scale=scale, legend=style.legend(coloring.name))
        return [circles(named, color, alt.Tooltip("color:N", title="colour"))]

    scale = alt.Scale(domain=list(coloring.ends), range=style.RAMP, nice=False, zero=False)
    key = style.legend(coloring.name, gradientLength=160, gradientThickness=10, gradientOpacity=1)
    known = pl.col("shade").is_not_null()
    shades = alt.Color("shade:Q", scale=scale, legend=key)
    layers = [circles(dots.filter(known), shades, style.amount_tip("shade").title("colour"))]
    if dots["shade"].has_nulls():
        unknown = alt.Chart(
            dots.filter(~known).with_columns(color=pl.lit(value_label(coloring.name, None, None)))
        )
        key = style.legend(None, symbolType=style.CROSS, symbolStrokeWidth=1, symbolSize=40)
        stroke = alt.Stroke("color:N", scale=alt.Scale(range=[style.MUTED]), legend=key)
        layers.insert(
            0, style.missing_marks(unknown, aria=False).encode(**look, stroke=stroke, tooltip=tips)
        )
    return layers


def _trend(part: pl.DataFrame, axis: NumberLine, x: alt.X, y: alt.Y) -> list[alt.Chart]:
    """The mean contribution in narrow bins, widened where they would hold too few rows."""
    known = part.select("x", "contribution", "weight").filter(part["slot"].is_null())
    if known.is_empty():
        return []
    places = np.sort(known["x"].to_numpy())
    fewest = min(max(places.size // 12, 1), 25)
    fine = np.searchsorted(places, np.linspace(axis.least, axis.most, 60))
    starts = [0]
    for start in fine:
        if starts[-1] + fewest <= start <= places.size - fewest:
            starts.append(start)
    bins = np.searchsorted(places[starts], known["x"].to_numpy(), side="right")
    means = (
        known.group_by(bin=pl.Series(bins))
        .agg(_means_of("x", "contribution"))
        .sort("x")
        .drop("bin")
    )
    line = alt.Chart(means).encode(x=x, y=y)
    look: dict[str, Any] = {"aria": False, "interpolate": "monotone", "strokeCap": "round"}
    return [
        line.mark_line(color="white", strokeWidth=4, opacity=0.7, **look),
        line.mark_line(color=style.INK, strokeWidth=1.75, **look),
    ]


def _lane_means(spread: pl.DataFrame, x: alt.X, y: alt.Y) -> alt.Chart:
    means = spread.group_by("group", value="slot").agg(_means_of("x", "contribution"))
    rings = alt.Chart(means.filter(pl.col("rows") > 1).sort("x")).mark_point(
        fill="white", opacity=1, size=36, stroke=style.INK, strokeWidth=1.5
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
        axis=style.name_axis(feature, labelAngle=0 if fits else -45, titlePadding=10),
    )
    ticks = alt.Chart(means.sort("value")).mark_tick(
        color=style.INK, opacity=1, orient="horizontal", size=_SLOT * step, thickness=1.5
    )
    drawn: alt.Chart = ticks.encode(x=x, y=y, tooltip=_MEAN_TIPS)
    return drawn

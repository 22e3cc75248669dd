"""The beeswarm, with a key to its colours beside each feature."""

import math
from typing import Any

import altair as alt
import polars as pl

from whyframe.plot import style
from whyframe.plot.figure import Figure, facet, in_layers, panel
from whyframe.plot.labels import MISSING, contribution_title, number, term_name, text_width
from whyframe.views.beeswarm import leading, rank_extents, swarm
from whyframe.views.importance import check_top
from whyframe.views.long_frame import By, LongFrame, Why, read

_STEP = 38
_MOST_LEVELS = 6
#: Letters of a level in a tooltip. Free text would otherwise make up most of a page.
_LONGEST_TIP = 80
# The key's layout, in pixels from the right edge of the panel.
_KEY_LEFT, _KEY_RIGHT = 22, 310
_KEY_LINE = 14
_RAMP_LEFT, _RAMP_DOTS, _RAMP_GAP = 70, 12, 5


def beeswarm(why: Why, *, top: int | None = 15, by: By = (), weight: str | None = None) -> Figure:
    """Draw the spread of each leading feature's contributions. See `whyframe.beeswarm`."""
    check_top(top)
    return draw_beeswarm(*rank_extents(read(why, by, weight)), top)


def draw_beeswarm(lines: LongFrame, ranked: pl.DataFrame, top: int | None) -> Figure:
    view = swarm(lines, leading(lines, ranked, top))
    terms = view.select(lines.term).unique()
    names = pl.Series("name", map(term_name, terms.iter_rows(named=True)), pl.String)
    contribution, axis = pl.col("contribution"), ["output", "scale"]
    dots = view.join(terms.with_columns(names), on=lines.term, maintain_order="left").with_columns(
        pl.col("level").cast(pl.String),
        least=contribution.min().clip(upper_bound=0).over(axis),
        most=contribution.max().clip(0).over(axis),
    )
    colors = _level_colors(dots)
    dots = dots.join(colors, on=["name", "level"], how="left", maintain_order="left")
    return facet(dots, _draw, lines.by, columns=1)


def _level_colors(dots: pl.DataFrame) -> pl.DataFrame:
    """Colours for each feature's commonest levels, as many as fit in two lines of the key."""
    counts = dots.drop_nulls("level").select("name", "level", rows="level_rows").unique()
    colors = []
    for (name,), part in counts.sort("rows", "level", descending=[True, False]).group_by("name"):
        levels = part["level"][:_MOST_LEVELS].to_list()
        # Room is kept for the two entries that any panel may need.
        while len(levels) > 1 and _flow([*levels, "others", "missing"])[-1][1] > 1:
            levels.pop()
        colors += [(name, level, style.LEVELS[at], at) for at, level in enumerate(levels)]
    schema = {"name": pl.String, "level": pl.String, "color": pl.String, "place": pl.Int64}
    return pl.DataFrame(colors, schema=schema, orient="row")


def _flow(texts: list[str]) -> list[tuple[float, int]]:
    """The left edge and the line of each entry of a key."""
    places: list[tuple[float, int]] = []
    left, line = float(_KEY_LEFT), 0
    for text in texts:
        width = text_width(text, style.SMALL_FONT_SIZE) + 18
        if left + width > _KEY_RIGHT and places:
            left, line = _KEY_LEFT, line + 1
        places.append((left, line))
        left += width
    return places


def _contribution_axis(first: dict[str, Any]) -> alt.X:
    least, most, bend = first["least"], first["most"], first["bend"]
    title = contribution_title(first["scale"], first["output"])
    if not bend:
        room = 0.02 * (most - least) or 1
        scale = alt.Scale(domain=[least - room, most + room], nice=False)
        return alt.X("contribution:Q", scale=scale, axis=style.number_axis(title, grid=False))
    least, most = 1.15 * min(least, -bend), 1.15 * max(most, bend)
    powers = range(math.floor(math.log10(bend)), math.ceil(math.log10(max(most, -least))) + 1)
    steps = (1, 3) if len(powers) < 6 else (1,)
    sizes = [size for power in powers for step in steps if (size := step * 10.0**power) > bend / 2]
    ticks = sorted(tick for tick in (0, *sizes, *(-size for size in sizes)) if least < tick < most)
    return alt.X(
        "contribution:Q",
        scale=alt.Scale(domain=[least, most], nice=False, type="symlog", constant=bend),
        axis=style.number_axis(
            f"{title} (logarithmic away from 0)",
            values=ticks,
            tickCount=len(ticks),
            format=",.12~g",
        ),
    )


def _draw(view: pl.DataFrame) -> Figure:
    first = view.row(0, named=True)
    names = view["name"].unique(maintain_order=True).to_list()
    x = _contribution_axis(first)
    y = alt.Y(
        "feature:N",
        scale=alt.Scale(domain=names, type="point", padding=0.5),
        axis=style.name_axis(grid=True, gridColor=style.GRID),
    )
    dots = view.select(
        "contribution",
        "shade",
        pl.col("level").str.head(_LONGEST_TIP),
        "rows",
        feature="name",
        dy=(pl.col("offset") * _STEP).round(1),
        color=pl.col("color").fill_null(style.GREY),
        value=pl.col("low") + pl.col("shade") * (pl.col("high") - pl.col("low")),
    )
    chart = alt.Chart().encode(x=x, y=y)
    look: dict[str, Any] = {"aria": False, "yOffset": alt.expr("datum.dy")}
    shaded = alt.Color("shade:Q", scale=alt.Scale(domain=[0, 1], range=style.RAMP), legend=None)
    tips = [style.amount_tip(), alt.Tooltip("rows:Q", format=",")]
    circles = chart.mark_circle(size=17, opacity=0.9, **look)
    numeric = circles.encode(
        color=shaded,
        tooltip=["feature:N", alt.Tooltip("value:Q", title="value, about", format=",.3~r"), *tips],
    )
    levels = circles.encode(
        fill=alt.Fill("color:N", scale=None), tooltip=["feature:N", "level:N", *tips]
    )
    missing = style.missing_marks(chart, **look).encode(tooltip=["feature:N", "level:N", *tips])
    has_shade, has_level = pl.col("shade").is_not_null(), pl.col("level").is_not_null()
    return panel(
        style.zero_rule(),
        *in_layers(numeric, dots.filter(has_shade).drop("level", "color")),
        *in_layers(levels, dots.filter(has_level).drop("shade", "value")),
        *in_layers(
            missing,
            dots.filter(~has_shade & ~has_level)
            .drop("shade", "value", "color")
            .with_columns(level=pl.lit(MISSING)),
        ),
        *_key(view, y, shaded),
        width=style.WIDTH + 40,
        height=_STEP * len(names),
    )


def _key(view: pl.DataFrame, y: alt.Y, shaded: alt.Color) -> list[alt.Chart]:
    entries = [
        {"feature": name, "dy": 0.0, **entry}
        for (name,), dots in view.group_by("name", maintain_order=True)
        for entry in _entries(dots)
    ]
    key = pl.DataFrame(entries, infer_schema_length=None)
    chart = alt.Chart().encode(x=alt.value("width"), y=y)
    look: dict[str, Any] = {"xOffset": alt.expr("datum.dx"), "yOffset": alt.expr("datum.dy")}
    circles = chart.mark_circle(size=56, opacity=1, aria=False, **look)
    marks = {
        "shade": circles.encode(color=shaded),
        "level": circles.encode(fill=alt.Fill("color:N", scale=None)),
        "missing": style.missing_marks(chart, size=40, aria=False, **look),
        "low": style.text_marks(chart, align="right", color=style.MUTED, **look),
        "text": style.text_marks(chart, color=style.MUTED, **look),
    }
    return [
        (mark.encode(text="text:N") if kind in ("low", "text") else mark).properties(data=part)
        for kind, mark in marks.items()
        if (part := key.filter(pl.col("kind") == kind)).height
    ]


def _entries(dots: pl.DataFrame) -> list[dict[str, Any]]:
    """The marks and texts of one feature's key."""
    levels = dots.drop_nulls("color").unique("level").sort("place")
    symbols: list[dict[str, Any]] = [
        {"kind": "level", "color": color, "text": level}
        for level, color in levels["level", "color"].iter_rows()
    ]
    if dots["level"].count() > dots["color"].count():
        symbols.append({"kind": "level", "color": style.GREY, "text": "others"})
    if (dots["shade"].is_null() & dots["level"].is_null()).any():
        symbols.append({"kind": "missing", "text": "missing"})
    places = _flow([symbol["text"] for symbol in symbols])

    entries: list[dict[str, Any]] = []
    if dots["shade"].count():
        entries, right = _ramp(dots.row(0, named=True))
        places = [(left - _KEY_LEFT + right, line) for left, line in places]
    for symbol, (left, line) in zip(symbols, places, strict=True):
        dy = _KEY_LINE * (line - places[-1][1] / 2)
        text = {"kind": "text", "text": symbol["text"], "dx": left + 7, "dy": dy}
        entries += [{**symbol, "dx": left, "dy": dy}, text]
    return entries


def _ramp(dot: dict[str, Any]) -> tuple[list[dict[str, Any]], float]:
    """The entries that show a numeric feature's shades, and where they end."""
    low, high = dot["low"], dot["high"]
    low_text = f"≤ {number(low)}" if dot["lower"] else number(low)
    high_text = f"≥ {number(high)}" if dot["higher"] else number(high)
    left = max(_RAMP_LEFT, _KEY_LEFT + 4 + text_width(low_text, style.SMALL_FONT_SIZE))
    shades = [at / (_RAMP_DOTS - 1) for at in range(_RAMP_DOTS)] if high > low else [0.5]
    right = left + _RAMP_GAP * (len(shades) - 1) + 9
    entries: list[dict[str, Any]] = [
        {"kind": "shade", "shade": shade, "dx": float(left + _RAMP_GAP * at)}
        for at, shade in enumerate(shades)
    ]
    entries.append({"kind": "text", "text": high_text, "dx": right})
    if high > low:
        entries.append({"kind": "low", "text": low_text, "dx": left - 9})
    return entries, right + max(44, text_width(high_text, style.SMALL_FONT_SIZE)) + 14

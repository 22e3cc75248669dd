"""The beeswarm, with a key to its colours beside each feature."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any

import altair as alt
import polars as pl

from whyframe.errors import check_top
from whyframe.plot import style
from whyframe.plot.concealment import WITHHELD, Concealment
from whyframe.plot.figure import Figure, check_drawable, facet, in_layers, panel
from whyframe.plot.labels import (
    MISSING,
    contribution_title,
    not_shown,
    number,
    term_name,
    text_width,
    unit_text,
)
from whyframe.plot.notebook import BEESWARM
from whyframe.plot.redrawing import concealable
from whyframe.plot.shortening import shortened
from whyframe.views.beeswarm import Grain, leading, rank_extents, swarm
from whyframe.views.long_frame import By, LongFrame, Why, read
from whyframe.views.times import DAY, Unit

_STEP, _SMALL_STEP = 38, 30
#: With more panels than this, they are small and stand in rows, which share names and a key.
_MOST_LARGE = 2
_MOST_COLUMNS, _ROW_WIDTH = 5, 640
#: The dots of all small panels together.
_DOTS = 5_000
_MOST_LEVELS, _LONGEST_LEVEL = 6, 40
#: Letters of a level in a tooltip. Free text would otherwise make up most of a page.
_LONGEST_TIP = 80
# The key's layout, in pixels from the right edge of the panel.
_KEY_LEFT, _KEY_RIGHT = 22, 310
_KEY_LINE = 14
_RAMP_LEFT, _RAMP_DOTS, _RAMP_GAP = 70, 12, 5


def beeswarm(why: Why, *, top: int | None = 15, by: By = (), weight: str | None = None) -> Figure:
    """Draw the spread of each leading feature's contributions. `whyframe.beeswarm` gives the dots.

    Each feature has its own key of colours. A missing value is a cross.

    Args:
        top: How many features to show. All panels show those that lead overall, in one order.
        by: Columns that split the rows into cohorts. Each gets a panel.
        weight: A kept column that weighs rows.

    Examples:
        >>> chart = wf.plot.beeswarm(why, top=3)
    """
    check_top(top)
    chart = draw_beeswarm(*rank_extents(read(why, by, weight)), top)
    chart.description = BEESWARM
    return chart


@dataclass(frozen=True)
class _Layout:
    columns: int
    width: int
    step: int
    #: The swarms, from the top.
    names: list[str]
    #: A line for the axis's title, if features are left out.
    left_out: list[str]
    weighted: bool


def draw_beeswarm(
    lines: LongFrame, ranked: pl.DataFrame, top: int | None, grain: Grain | None = None
) -> Figure:
    check_drawable(ranked)
    shown, panels = leading(lines, ranked, top), ranked.n_unique(lines.panel)
    order = shown.sort("place").select(lines.term).unique(maintain_order=True)
    columns, width, step = 1, style.WIDTH + 40, _STEP
    if panels > _MOST_LARGE:
        columns = math.ceil(panels / math.ceil(panels / _MOST_COLUMNS))
        width, step = _ROW_WIDTH // columns, _SMALL_STEP
        grain = Grain(width // 5, max(width // 5 + 1, _DOTS // shown.height))
    layout = _Layout(
        columns,
        width,
        step,
        list(map(term_name, order.iter_rows(named=True))),
        not_shown(
            ranked.n_unique(lines.term) - order.height, "effect" if lines.paired else "feature"
        ),
        lines.weight is not None,
    )
    view = swarm(lines, shown, grain)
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
    places = count()

    def draw(part: pl.DataFrame) -> Figure:
        column = next(places) % columns
        keyed = part if columns == 1 else dots if column == columns - 1 else None
        drawn = partial(_draw, layout=layout, named=column == 0)
        return concealable(drawn(part, keyed), partial(_concealed, drawn, part, keyed))

    return facet(
        dots,
        draw,
        lines.by,
        columns=columns,
        spacing=32 if columns == 1 else 16,
        letters=width // 7,
    )


def _concealed(
    draw: Callable[..., Figure],
    dots: pl.DataFrame,
    keyed: pl.DataFrame | None,
    concealment: Concealment,
) -> Figure | None:
    """The panel with one grey level for each feature that is withheld."""
    hidden = concealment.hiding(pl.col("feature"))
    look = {"shade": None, "level": WITHHELD, "text": WITHHELD, "color": style.GREY, "place": 0}
    grey = [pl.when(~hidden).then(name).otherwise(pl.lit(cell)) for name, cell in look.items()]
    if (dots if keyed is None else keyed).filter(hidden).is_empty():
        return None
    return draw(dots.with_columns(grey), None if keyed is None else keyed.with_columns(grey))


def _level_colors(dots: pl.DataFrame) -> pl.DataFrame:
    """Colours for each feature's commonest levels, as many as fit in two lines of the key."""
    counts = (
        dots.drop_nulls("level")
        .group_by("name", "level")
        .agg(pl.col("level_rows", "position").max())
    )
    colors = []
    ranked = counts.sort("level_rows", "level", descending=[True, False])
    for (name,), part in ranked.group_by("name"):
        ordered = not part["position"].has_nulls()
        short = shortened(part["level"][:_MOST_LEVELS], _LONGEST_LEVEL)
        part = part.with_columns(text=pl.col("level").replace(short))
        kept = part.sort("position") if ordered else part[:_MOST_LEVELS]
        # Room is kept for the two entries that any panel may need.
        while len(kept) > 1 and _flow([*kept["text"], "others", "missing"])[-1][1] > 1:
            kept = kept[:-1]
        if ordered:
            # Every level has its shade. A key without room for them all names the first and last.
            named = range(len(part)) if len(kept) == len(part) else (0, len(part) - 1)
            kept, palette = part.sort("position"), style.ramp_colors(len(part))
        else:
            named, palette = range(len(kept)), list(style.LEVELS)
        colors += [
            (name, level, palette[at], at, text if at in named else None)
            for at, (level, text) in enumerate(kept["level", "text"].iter_rows())
        ]
    schema = dict.fromkeys(["name", "level", "color"], pl.String) | {
        "place": pl.Int64,
        "text": pl.String,
    }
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


def _contribution_axis(first: dict[str, Any], layout: _Layout) -> alt.X:
    least, most, bend = first["least"], first["most"], first["bend"]
    title, small = contribution_title(first["scale"], first["output"]), layout.columns > 1
    if small:
        title = contribution_title(first["scale"], "(all)")  # The heading names the output.
    letters = layout.width // 6
    if not bend:
        room = 0.02 * (most - least) or 1
        scale = alt.Scale(domain=[least - room, most + room], nice=False)
        titles = style.lines_of([title, *layout.left_out], letters)
        axis = style.number_axis(titles, grid=False, tickCount=3 if small else 6)
        return alt.X("contribution:Q", scale=scale, axis=axis)
    least, most = 1.15 * min(least, -bend), 1.15 * max(most, bend)
    powers = range(math.floor(math.log10(bend)), math.ceil(math.log10(max(most, -least))) + 1)
    steps = (1, 3) if len(powers) < 6 and not small else (1,)
    sizes = [size for power in powers for step in steps if (size := step * 10.0**power) > bend / 2]
    ticks = sorted(tick for tick in (0, *sizes, *(-size for size in sizes)) if least < tick < most)
    return alt.X(
        "contribution:Q",
        scale=alt.Scale(domain=[least, most], nice=False, type="symlog", constant=bend),
        axis=style.number_axis(
            style.lines_of([f"{title} (logarithmic away from 0)", *layout.left_out], letters),
            labelOverlap="greedy",
            values=ticks,
            tickCount=len(ticks),
            format=",.12~g",
        ),
    )


def _draw(
    view: pl.DataFrame, keyed: pl.DataFrame | None, *, layout: _Layout, named: bool
) -> Figure:
    """`keyed` are the dots that the panel's key must explain, if it has one."""
    first, names = view.row(0, named=True), layout.names
    x = _contribution_axis(first, layout if named else replace(layout, left_out=[]))
    y = alt.Y(
        "feature:N",
        scale=alt.Scale(domain=names, type="point", padding=0.5),
        axis=style.name_axis(
            names=names if named else (), labels=named, grid=True, gridColor=style.GRID
        ),
    )
    links = ["example"] if view["example"].count() else []
    dots = view.select(
        "contribution",
        "shade",
        pl.col("level").str.head(_LONGEST_TIP),
        "rows",
        *links,
        feature="name",
        dy=(pl.col("offset") * layout.step).round(1),
        color=pl.col("color").fill_null(style.GREY),
        value=_shade_texts(view),
    )
    chart = alt.Chart().encode(x=x, y=y)
    look: dict[str, Any] = {"aria": False, "yOffset": alt.expr("datum.dy")}
    shaded = alt.Color("shade:Q", scale=alt.Scale(domain=[0, 1], range=style.RAMP), legend=None)
    tips = [style.amount_tip(), style.rows_tip(layout.weighted)]
    circles = chart.mark_circle(size=17 if layout.columns == 1 else 11, opacity=0.9, **look)
    numeric = circles.encode(
        color=shaded,
        tooltip=["feature:N", alt.Tooltip("value:N", title="value, about"), *tips],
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
        *([] if keyed is None else _key(keyed, y, shaded)),
        width=layout.width,
        height=layout.step * len(names),
    )


def _shade_texts(view: pl.DataFrame) -> pl.Series:
    """About the value that each dot's shade stands for."""
    value = pl.col("low") + pl.col("shade") * (pl.col("high") - pl.col("low"))
    values = view.select("unit", value=value)
    distinct = values.drop_nulls().unique()
    texts = [
        number(at, 3) if unit == "number" else unit_text(at, unit)
        for unit, at in distinct.iter_rows()
    ]
    named = distinct.with_columns(text=pl.Series(texts, dtype=pl.String))
    return values.join(named, on=["unit", "value"], how="left", maintain_order="left")["text"]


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
    levels = dots.drop_nulls("text").unique("level").sort("place")
    symbols: list[dict[str, Any]] = [
        {"kind": "level", "color": color, "text": level}
        for level, color in levels["text", "color"].iter_rows()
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
    # Over weeks, the hour adds nothing.
    unit: Unit = "date" if dot["unit"] == "moment" and high - low > 14 * DAY else dot["unit"]
    if unit in ("moment", "time") and high - low > 3600:
        low, high = 60 * round(low / 60), 60 * round(high / 60)
    low_text = "≤ " * bool(dot["lower"]) + unit_text(low, unit)
    high_text = "≥ " * bool(dot["higher"]) + unit_text(high, unit)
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

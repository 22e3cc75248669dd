"""One panel of a profile: a curve along a feature, or a heat map over two."""

from dataclasses import dataclass
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from whyframe.columns.series import as_text
from whyframe.frames.cells import cell_text
from whyframe.frames.schema import LABEL
from whyframe.plot import style
from whyframe.plot.figure import Figure, in_layers, panel
from whyframe.plot.labels import MISSING, unit_text, value_text
from whyframe.plot.ruler import Ruler
from whyframe.views.times import DAY, on_a_line

_WIDTH, _HEIGHT = 320, 240
#: The pixels of one level, and of the histogram's tallest bar.
_LEVEL, _HISTOGRAM = 17, 28
_BARS = 40
_ACROSS, _UP = ("value", "level"), ("other_value", "other_level")


@dataclass(frozen=True)
class Look:
    #: What the heights or shades are.
    title: str
    #: The legend's title, if cohorts share the panel.
    by: str | None
    cohorts: list[str]
    #: Whether a line joins the levels, as it must to be compared with the rows' curves.
    joined_levels: bool


@dataclass(frozen=True)
class Along:
    """A feature's axis. Numbers with a missing point among them are shown as levels."""

    name: str
    fields: tuple[str, str]
    #: Sorted places, or texts in the frame's order.
    points: list[Any]
    #: For numbers and times.
    ruler: Ruler | None

    @staticmethod
    def of(lines: pl.DataFrame, name: str, fields: tuple[str, str]) -> "Along":
        points = lines.select(fields).unique(maintain_order=True)
        values, levels, unit = on_a_line(points[fields[0]], points[fields[1]].cast(LABEL))
        if not levels.count() and not values.has_nulls() and values.is_finite().all():
            ruler = Ruler.of(values, unit)
            return Along(name, fields, ruler.place(values).sort().to_list(), ruler)
        texts = Along(name, fields, [], None).places(points)
        return Along(name, fields, texts.unique(maintain_order=True).to_list(), None)

    @property
    def numeric(self) -> bool:
        return self.ruler is not None

    def values(self, lines: pl.DataFrame) -> pl.Series:
        return on_a_line(lines[self.fields[0]], lines[self.fields[1]].cast(LABEL))[0]

    def places(self, lines: pl.DataFrame) -> pl.Series:
        if self.ruler is not None:
            values = self.values(lines)
            return self.ruler.place(values) if self.ruler.is_cut else values
        texts = [value_text(*point) for point in lines[list(self.fields)].iter_rows()]
        return pl.Series(texts, dtype=pl.String)

    def texts(self, places: pl.Series) -> pl.Series:
        return places if self.ruler is None else self.ruler.texts(places)

    def strips(self, channel: str, **look: Any) -> list[alt.Chart]:
        return [] if self.ruler is None else self.ruler.strips(channel, **look)

    def size(self, least: int) -> int:
        return least if self.numeric else max(least, _LEVEL * len(self.points))

    def channel(self, kind: Any, field: str, grid: bool = True) -> Any:
        if self.ruler is None:
            crowded = kind is alt.X and sum(len(point) + 2 for point in self.points) > 48
            axis = style.name_axis(
                self.name, names=self.points, longest=36, labelAngle=-40 if crowded else 0
            )
            scale = alt.Scale(type="band", domain=self.points, paddingInner=0, paddingOuter=0)
            return kind(f"{field}:N", scale=scale, axis=axis)
        scale = alt.Scale(domain=[self.points[0], self.points[-1]], nice=False, zero=False)
        axis = self.ruler.axis(style.lines_of(self.name, 48), 6, grid=grid)
        return kind(f"{field}:Q", scale=scale, axis=axis)

    def spans(self, places: pl.Series) -> tuple[pl.Series, pl.Series]:
        """Each number's cell reaches halfway to its neighbours."""
        points = np.array(self.points)
        edges = np.concatenate([points[:1], (points[1:] + points[:-1]) / 2, points[-1:]])
        at = np.searchsorted(points, places.to_numpy())
        return pl.Series(edges[at]), pl.Series(edges[at + 1])


def in_bulk(lines: pl.DataFrame, means: pl.DataFrame) -> pl.DataFrame:
    """Add `bulk`: whether a line's point is no outlier on the axes that `means` give it."""
    term = ["feature", "other"]
    grids, bulk = means.partition_by(term, as_dict=True), np.ones(lines.height, bool)
    for key, part in lines.with_row_index("line").partition_by(term, as_dict=True).items():
        for name, fields in zip(key, (_ACROSS, _UP), strict=True):
            if name is not None and key in grids:
                along = Along.of(grids[key], name, fields)
                if along.ruler is not None:
                    bulk[part["line"]] &= along.ruler.holds(along.values(part)).to_numpy()
    return lines.with_columns(bulk=bulk)


def draw_curve(
    means: pl.DataFrame,
    look: Look,
    heights: Ruler,
    curves: pl.DataFrame | None,
    data: pl.Series | None,
) -> Figure:
    along = Along.of(means, means["feature"][0], _ACROSS)
    low, high = heights.ends
    margin = 0.04 * (high - low) or 0.5
    floor = low - margin * (1 if data is None else 5)
    scale = alt.Scale(domain=[floor, high + margin], nice=False, zero=False)
    # The histogram's room is no part of the scale: a probability has no tick below 0.
    on_scale = f"datum.value >= {float(low - margin)}"
    axis = style.number_axis(
        style.lines_of(look.title, 44),
        labelExpr=f"{on_scale} ? datum.label : ''",
        gridOpacity=alt.expr(f"{on_scale} ? 1 : 0"),
    )
    if heights.is_cut:
        axis = heights.axis(style.lines_of(look.title, 44), 6)
    chart = alt.Chart().encode(x=along.channel(alt.X, "x"), y=alt.Y("y:Q", scale=scale, axis=axis))
    layers = [*along.strips("x"), *heights.strips("y", margin)]
    layers += [] if data is None else [_histogram(along, data)]
    if curves is not None and curves.height:
        placed = curves.with_columns(x=along.places(curves), y=heights.place(curves["y"]))
        if not along.numeric:
            placed = placed.filter(pl.col("x").is_in(along.points))
        whole = placed.group_by("curve", maintain_order=True).agg("x", "y")
        grey = chart.mark_line(
            color=style.GREY, strokeWidth=0.7, opacity=0.45, clip=True, aria=False
        )
        layers += in_layers(grey.transform_flatten(["x", "y"]).encode(detail="curve:N"), whole)

    tips = [alt.Tooltip("at:N"), alt.Tooltip("height:Q", format=",.5~r")]
    chart = chart.encode(color=alt.value(style.PLAIN))
    if look.by is not None:
        colors = alt.Scale(domain=look.cohorts, range=list(style.LEVELS))
        chart = chart.encode(
            color=alt.Color(
                "cohort:N", scale=colors, legend=style.legend(look.by, names=look.cohorts)
            )
        )
        tips.append(alt.Tooltip("cohort:N"))
    places = along.places(means)
    shown = means.select(
        "cohort", x=places, y=heights.place(means["y"]), at=along.texts(places), height="y"
    )
    if along.numeric or look.joined_levels:
        layers += in_layers(chart.mark_line(strokeWidth=2.5, aria=False), shown)
    # On a dense curve, the dots are there only to be hovered over.
    visible = not along.numeric or len(along.points) <= 12
    dots = chart.mark_circle(size=60, opacity=int(visible)).encode(tooltip=tips)
    return panel(*layers, *in_layers(dots, shown), width=along.size(_WIDTH), height=_HEIGHT)


def _histogram(along: Along, data: pl.Series) -> alt.Chart:
    """Bars at the foot of the panel, measured in pixels."""
    if along.ruler is not None:
        bars = _bins(along.ruler, data)
    else:
        texts = as_text(data).cast(pl.String).fill_null(MISSING).alias("x")
        bars = texts.filter(texts.is_in(along.points)).value_counts(name="rows").sort("x")
    height = (_HISTOGRAM * pl.col("rows") / pl.col("rows").max()).clip(1)
    bars = bars.filter(pl.col("rows") > 0).with_columns(top=_HEIGHT - height)
    marks = alt.Chart(bars).mark_rect(color=style.GREY, opacity=0.6, x2Offset=-1)
    chart: alt.Chart = marks.encode(
        x=along.channel(alt.X, "x"),
        y=alt.Y("top:Q", scale=None),
        y2=alt.value(_HEIGHT),
        tooltip=[alt.Tooltip("rows:Q", format=",")],
        **({"x2": "end:Q"} if along.numeric else {}),
    )
    return chart


def _bins(ruler: Ruler, data: pl.Series) -> pl.DataFrame:
    """Equal bins along the bulk, and one for each strip of outliers."""
    if ruler.unit == "number":
        values = data.cast(pl.Float64, strict=False)
    else:
        values = on_a_line(pl.Series(dtype=pl.Float64), cell_text(data).cast(LABEL))[0]
    low, high = ruler.low, ruler.high
    edges = np.linspace(low, high, _BARS + 1)
    if data.dtype.is_integer() or ruler.unit == "date":
        # Equal numbers of integers, or of days, in every bar.
        unit = DAY if ruler.unit == "date" else 1
        step = unit * np.ceil(((high - low) / unit + 1) / _BARS)
        edges = np.arange(np.floor(low) - unit / 2, high + step, step)
    numbers = values.filter(values.is_finite()).to_numpy()
    rows = np.histogram(numbers[(low <= numbers) & (numbers <= high)], edges)[0]
    edges, (first, last) = edges.clip(low, high), ruler.ends
    bars = {
        "x": [first, *edges[:-1], high],
        "end": [low, *edges[1:], last],
        "rows": [
            (numbers < low).sum() * (first < low),
            *rows,
            (numbers > high).sum() * (high < last),
        ],
    }
    return pl.DataFrame({name: np.array(column) for name, column in bars.items()})


def draw_surface(means: pl.DataFrame, look: Look, heights: Ruler) -> Figure:
    """The shades cover the bulk of the `heights`, and the last of them stands for any beyond."""
    across = Along.of(means, means["feature"][0], _ACROSS)
    up = Along.of(means, means["other"][0], _UP)
    cells = {"shade": means["y"]}
    channels: dict[str, Any] = {}
    tips = []
    for along, kind, name, word in ((across, alt.X, "x", "across"), (up, alt.Y, "y", "up")):
        cells[name] = along.places(means)
        cells[word] = along.texts(cells[name])
        tips.append(f"{word}:N")
        if along.ruler is not None and len(along.points) == 1:
            only = unit_text(along.points[0], along.ruler.unit)
            along, cells[name] = (
                Along(along.name, along.fields, [only], None),
                pl.Series([only] * means.height),
            )
        elif along.numeric:
            cells[name], cells[f"{name}_end"] = along.spans(cells[name])
            channels[f"{name}2"] = f"{name}_end:Q"
        channels[name] = along.channel(kind, name, grid=False)
    shades = alt.Scale(
        domain=[heights.low, heights.high], range=list(style.RAMP), nice=False, clamp=True
    )
    legend = style.legend(
        look.title, orient="bottom", titleFontWeight="normal", gradientThickness=10
    )
    # Cells overlap a little, or their seams would show.
    overlaps = {"x2Offset": 0.8} if across.numeric else {}
    overlaps |= {"y2Offset": -0.8} if up.numeric else {}
    marks = alt.Chart().mark_rect(**overlaps)  # type: ignore[arg-type]
    chart = marks.encode(
        color=alt.Color("shade:Q", scale=shades, legend=legend),
        tooltip=[*tips, alt.Tooltip("shade:Q", title="prediction", format=",.5~r")],
        **channels,
    )
    layers = in_layers(chart, pl.DataFrame(cells))
    veil: dict[str, Any] = {"color": "white", "opacity": 0.35, "stroke": style.PAPER}
    layers += [*across.strips("x", **veil), *up.strips("y", **veil)]
    return panel(*layers, width=across.size(_WIDTH), height=up.size(_HEIGHT))

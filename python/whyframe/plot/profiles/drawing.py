"""One panel of a profile: a curve along a feature, or a heat map over two."""

from dataclasses import dataclass
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from whyframe.columns.series import as_text
from whyframe.plot import style
from whyframe.plot.figure import Figure, in_layers, panel
from whyframe.plot.labels import MISSING, value_text

_WIDTH, _HEIGHT = 320, 240
#: The pixels of one level, and of the histogram's tallest bar.
_LEVEL, _HISTOGRAM = 17, 28
_BARS = 40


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
    #: Sorted numbers, or texts in the frame's order.
    points: list[Any]
    numeric: bool

    @staticmethod
    def of(lines: pl.DataFrame, name: str, fields: tuple[str, str]) -> "Along":
        values = lines[fields[0]]
        numeric = not values.has_nulls() and bool(values.is_finite().all())
        places = Along(name, fields, [], numeric).places(lines).unique(maintain_order=True)
        return Along(name, fields, (places.sort() if numeric else places).to_list(), numeric)

    def places(self, lines: pl.DataFrame) -> pl.Series:
        if self.numeric:
            return lines[self.fields[0]]
        texts = [value_text(*point) for point in lines[list(self.fields)].iter_rows()]
        return pl.Series(texts, dtype=pl.String)

    def size(self, least: int) -> int:
        return least if self.numeric else max(least, _LEVEL * len(self.points))

    def channel(self, kind: Any, field: str, grid: bool = True) -> Any:
        if not self.numeric:
            crowded = kind is alt.X and sum(len(point) + 2 for point in self.points) > 48
            axis = style.name_axis(self.name, labelAngle=-40 if crowded else 0)
            scale = alt.Scale(type="band", domain=self.points, paddingInner=0, paddingOuter=0)
            return kind(f"{field}:N", scale=scale, axis=axis)
        whole = all(point.is_integer() for point in self.points)
        options: dict[str, Any] = {"tickMinStep": 1} if whole else {}
        if whole and max(map(abs, self.points)) < 10_000:
            options["format"] = "d"
        scale = alt.Scale(domain=[self.points[0], self.points[-1]], nice=False, zero=False)
        axis = style.number_axis(self.name, grid=grid, **options)
        return kind(f"{field}:Q", scale=scale, axis=axis)

    def spans(self, places: pl.Series) -> tuple[pl.Series, pl.Series]:
        """Each number's cell reaches halfway to its neighbours."""
        points = np.array(self.points)
        edges = np.concatenate([points[:1], (points[1:] + points[:-1]) / 2, points[-1:]])
        at = np.searchsorted(points, places.to_numpy())
        return pl.Series(edges[at]), pl.Series(edges[at + 1])


def draw_curve(
    means: pl.DataFrame,
    look: Look,
    extent: pl.Series,
    curves: pl.DataFrame | None,
    data: pl.Series | None,
) -> Figure:
    """The vertical scale covers `extent`."""
    along = Along.of(means, means["feature"][0], ("value", "level"))
    low, high = extent.to_numpy().min(), extent.to_numpy().max()
    margin = 0.04 * (high - low) or 0.5
    floor = low - margin * (1 if data is None else 5)
    scale = alt.Scale(domain=[floor, high + margin], nice=False, zero=False)
    # The histogram's room is no part of the scale: a probability has no tick below 0.
    on_scale = f"datum.value >= {float(low - margin)}"
    axis = style.number_axis(
        look.title,
        labelExpr=f"{on_scale} ? datum.label : ''",
        gridOpacity=alt.expr(f"{on_scale} ? 1 : 0"),
    )
    chart = alt.Chart().encode(x=along.channel(alt.X, "x"), y=alt.Y("y:Q", scale=scale, axis=axis))
    layers = [] if data is None else [_histogram(along, data)]
    if curves is not None and curves.height:
        placed = curves.with_columns(x=along.places(curves))
        if not along.numeric:
            placed = placed.filter(pl.col("x").is_in(along.points))
        whole = placed.group_by("curve", maintain_order=True).agg("x", "y")
        grey = chart.mark_line(
            color=style.GREY, strokeWidth=0.7, opacity=0.45, clip=True, aria=False
        )
        layers += in_layers(grey.transform_flatten(["x", "y"]).encode(detail="curve:N"), whole)

    tips = [alt.Tooltip(f"x:{'Q' if along.numeric else 'N'}", title="at")]
    tips.append(alt.Tooltip("y:Q", title="height", format=",.5~r"))
    chart = chart.encode(color=alt.value(style.PLAIN))
    if look.by is not None:
        colors = alt.Scale(domain=look.cohorts, range=list(style.LEVELS))
        chart = chart.encode(
            color=alt.Color("cohort:N", scale=colors, legend=style.legend(look.by))
        )
        tips.append(alt.Tooltip("cohort:N"))
    shown = means.select("cohort", "y", x=along.places(means))
    if along.numeric or look.joined_levels:
        layers += in_layers(chart.mark_line(strokeWidth=2.5, aria=False), shown)
    # On a dense curve, the dots are there only to be hovered over.
    visible = not along.numeric or len(along.points) <= 12
    dots = chart.mark_circle(size=60, opacity=int(visible)).encode(tooltip=tips)
    return panel(*layers, *in_layers(dots, shown), width=along.size(_WIDTH), height=_HEIGHT)


def _histogram(along: Along, data: pl.Series) -> alt.Chart:
    """Bars at the foot of the panel, measured in pixels."""
    if along.numeric:
        values, span = data.cast(pl.Float64, strict=False).to_numpy(), along.points
        bins = np.linspace(span[0], span[-1], _BARS + 1)
        if data.dtype.is_integer():
            # Equal numbers of integers in every bar.
            step = np.ceil((span[-1] - span[0] + 1) / _BARS)
            bins = np.arange(np.floor(span[0]) - 0.5, span[-1] + step, step)
        rows, edges = np.histogram(values[np.isfinite(values)], bins)
        edges = edges.clip(span[0], span[-1])
        bars = pl.DataFrame({"x": edges[:-1], "end": edges[1:], "rows": rows})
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


def draw_surface(means: pl.DataFrame, look: Look, extent: pl.Series) -> Figure:
    """The shades cover `extent`."""
    across = Along.of(means, means["feature"][0], ("value", "level"))
    up = Along.of(means, means["other"][0], ("other_value", "other_level"))
    cells = {"shade": means["y"]}
    channels: dict[str, Any] = {}
    tips = []
    for along, kind, name, word in ((across, alt.X, "x", "across"), (up, alt.Y, "y", "up")):
        cells[word] = cells[name] = along.places(means)
        tips.append(f"{word}:{'Q' if along.numeric else 'N'}")
        if along.numeric and len(along.points) == 1:
            along = Along(along.name, along.fields, [value_text(along.points[0], None)], False)
            cells[name] = along.places(means)
        elif along.numeric:
            cells[name], cells[f"{name}_end"] = along.spans(cells[word])
            channels[f"{name}2"] = f"{name}_end:Q"
        channels[name] = along.channel(kind, name, grid=False)
    shades = alt.Scale(domain=[min(extent), max(extent)], range=list(style.RAMP), nice=False)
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
    return panel(*layers, width=across.size(_WIDTH), height=up.size(_HEIGHT))

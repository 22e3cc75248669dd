"""Rows side by side, and what accounts for the difference between their predictions."""

from collections.abc import Iterable

import altair as alt
import polars as pl

from whyframe.errors import WhyframeError
from whyframe.frames.schema import BASE, OTHER
from whyframe.plot import style
from whyframe.plot.figure import BY_PLACE, Figure, arrange, facet, panel
from whyframe.plot.labels import (
    amounts,
    contribution_title,
    quantity,
    row_name,
    term_name,
    term_values,
)
from whyframe.plot.redrawing import naming_rows
from whyframe.plot.shortening import shortened
from whyframe.views.long_frame import Why, read
from whyframe.views.waterfall import contrast

_BAR = 13
_TIPS = (
    alt.Tooltip("name:N", title="row"),
    "feature:N",
    "value:N",
    style.amount_tip("contribution"),
    style.amount_tip("difference"),
)


def compare(why: Why, rows: Iterable[object], *, top: int | None = 10) -> Figure:
    """Draw some rows' contributions side by side. `whyframe.compare` gives the numbers.

    A second panel shows their differences from the first row's.

    Args:
        rows: From 2 to 8 values of the `row` column. The first is the reference.
        top: How many features to name: those on which the rows differ most.

    Examples:
        >>> chart = wf.plot.compare(why, ["L7", "L8"])
    """
    view = contrast(read(why), rows, top)
    if view["row"].n_unique() > len(style.LEVELS):
        raise WhyframeError(
            f"A chart can tell at most {len(style.LEVELS)} rows apart, not "
            f"{view['row'].n_unique():,}. Pass fewer, or use the table from whyframe.compare."
        )
    return facet(view, _draw, columns=1)


def _draw(view: pl.DataFrame) -> Figure:
    return arrange([naming_rows(_contributions, view), naming_rows(_differences, view)])


def _bars(view: pl.DataFrame) -> pl.DataFrame:
    """What both panels draw. A row's `name` states its prediction."""
    rows = view.unique("place", maintain_order=True)
    predictions = amounts(rows["prediction"])
    names = [f"{row_name(row)}: {text}" for row, text in zip(rows["row"], predictions, strict=True)]
    lines = list(view.iter_rows(named=True))
    return view.select(
        "contribution",
        "difference",
        "place",
        name=pl.Series([names[line["place"]] for line in lines]),
        feature=pl.Series([term_name(line) for line in lines]),
        value=pl.Series(
            ["" if line["feature"] in (OTHER, BASE) else term_values(line) for line in lines]
        ),
    )


def _layout(bars: pl.DataFrame) -> tuple[list[str], list[str], alt.Scale, int]:
    """The features, the rows' names, their colours and the height."""
    features, names = (
        bars[key].unique(maintain_order=True).to_list() for key in ("feature", "name")
    )
    colors = alt.Scale(domain=names, range=list(style.LEVELS[: len(names)]))
    return features, names, colors, len(features) * (_BAR * len(names) + 12)


def _contributions(view: pl.DataFrame) -> Figure:
    first, bars = view.row(0, named=True), _bars(view)
    features, names, colors, height = _layout(bars)
    bars = bars.with_columns(brief=pl.col("value").replace(shortened(bars["value"], 30)))
    y = alt.Y("feature:N", scale=style.bar_scale(features), axis=style.name_axis(names=features))
    chart = alt.Chart(bars).encode(y=y, yOffset=BY_PLACE)
    key = style.legend(
        quantity(first["scale"], first["output"]), names=names, orient="top", columns=4
    )
    title = contribution_title(first["scale"], first["output"])
    return panel(
        chart.mark_bar().encode(
            x=alt.X("contribution:Q", stack=None, axis=style.number_axis(title)),
            color=alt.Color("name:N", scale=colors, legend=key),
            tooltip=list(_TIPS),
        ),
        style.text_marks(chart, dx=10).encode(x=alt.value("width"), text="brief:N"),
        style.zero_rule(),
        width=340,
        height=height,
    )


def _differences(view: pl.DataFrame) -> Figure:
    first, bars = view.row(0, named=True), _bars(view)
    features, names, colors, height = _layout(bars)
    others = bars.filter(pl.col("place") > 0)
    others = others.with_columns(
        text=pl.Series(amounts(others["difference"], signed=True)),
        right=pl.col("difference").clip(0),
    )
    y = alt.Y("feature:N", scale=style.bar_scale(features), axis=None)
    chart = alt.Chart(others).encode(y=y)
    if len(names) > 2:
        chart = chart.encode(yOffset=BY_PLACE)
    predictions = view.unique("place", maintain_order=True)["prediction"]
    totals = amounts(predictions[1:] - first["prediction"], signed=True)
    axis = style.number_axis(
        [f"difference from {row_name(first['row'])}", f"(in all {', '.join(totals)})"], tickCount=4
    )
    return panel(
        chart.mark_bar(size=_BAR).encode(
            x=alt.X("difference:Q", stack=None, axis=axis),
            color=alt.Color("name:N", scale=colors, legend=None),
            tooltip=list(_TIPS),
        ),
        style.text_marks(chart, dx=5).encode(x="right:Q", text="text:N"),
        style.zero_rule(),
        width=220,
        height=height,
    )

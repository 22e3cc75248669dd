"""The force plot: a waterfall in one line, with features pushing on the prediction."""

from functools import partial
from typing import Any

import altair as alt
import polars as pl

from whyframe.plot import style
from whyframe.plot.figure import Figure, facet, panel
from whyframe.plot.labels import amounts, term_label, term_labels
from whyframe.plot.redrawing import naming_rows
from whyframe.plot.waterfall import axis_title, end_names, end_texts
from whyframe.views.long_frame import Why, read
from whyframe.views.waterfall import walk

_WIDTH = 720
# Pixels from the top of the panel.
_BAR_TOP, _BAR_BOTTOM = 44, 74
_TIER = 18


def force(why: Why, row: object = None, *, top: int | None = 10) -> Figure:
    """Draw one row's waterfall in a single line.

    Features that raise the prediction push it from the left, and the others from the right.

    Args:
        row: A value of the `row` column. A frame of one row needs none.
        top: How many features to name. The rest share one step.

    Examples:
        >>> chart = wf.plot.force(why, "L7")
    """
    return facet(walk(read(why), row, top), partial(naming_rows, _draw), columns=1)


def _draw(view: pl.DataFrame) -> Figure:
    first = view.row(0, named=True)
    base, prediction = first["base"], first["prediction"]
    pushes = _pushes(view, prediction)
    least, most = (extreme(*pushes["far"], base, prediction) for extreme in (min, max))
    room = (most - least) or 1.0
    x = alt.X(
        "near:Q",
        scale=style.padded_scale(least, most, 0.03, 0.03),
        axis=style.number_axis(axis_title(first), grid=False, domain=True),
    )
    color = style.sign_color()
    chart = alt.Chart(pushes).encode(color=color)
    tier = alt.Y("tier:Q", scale=None)
    # An arrow between two steps would spill over one that is thinner than it.
    size = pl.col("contribution").abs()
    has_room = size.shift().over(pl.col("contribution") >= 0) > 0.012 * room
    layers = [
        chart.mark_rect().encode(
            x=x,
            x2="far:Q",
            y=alt.value(_BAR_TOP),
            y2=alt.value(_BAR_BOTTOM),
            tooltip=["label:N", style.amount_tip()],
        ),
        style.arrow_marks(alt.Chart(pushes.filter(has_room)), _BAR_BOTTOM - _BAR_TOP).encode(
            x="near:Q", y=alt.value((_BAR_TOP + _BAR_BOTTOM) / 2)
        ),
        chart.mark_rule(opacity=0.45, aria=False).encode(
            x="middle:Q", y=tier, y2=alt.value(_BAR_BOTTOM)
        ),
        style.text_marks(
            chart,
            align=alt.expr("datum.contribution >= 0 ? 'right' : 'left'"),
            dx=alt.expr("datum.contribution >= 0 ? -5 : 5"),
            dy=-4,
            fontSize=style.FONT_SIZE,
        ).encode(x="middle:Q", y=tier, text="text:N"),
    ]
    names, texts = end_names(first), end_texts(view.to_dicts())
    # Each flag points away from the other, so that they never meet.
    layers += _flag(base, f"{names[0]} {texts[0]}", left=base < prediction, color=style.MUTED)
    layers += _flag(prediction, f"{names[1]} {texts[1]}", left=base >= prediction)
    return panel(*layers, width=_WIDTH, height=max(pushes["tier"]) + _TIER)


def _pushes(view: pl.DataFrame, prediction: float) -> pl.DataFrame:
    """Each side's steps from the prediction outwards, with labels in tiers that never cross."""
    labels = term_labels(view.to_dicts())
    sizes = amounts(view["contribution"], signed=True)
    contribution = pl.col("contribution")
    side = contribution >= 0
    return (
        view.select(
            contribution,
            label=pl.Series(map(term_label, view.to_dicts())),
            text=pl.Series(
                [f"{label} ({size})" for label, size in zip(labels, sizes, strict=True)]
            ),
            near=prediction - contribution.cum_sum().shift(fill_value=0).over(side),
            far=prediction - contribution.cum_sum().over(side),
            tier=_BAR_BOTTOM + 4 + _TIER * (pl.len() - pl.int_range(pl.len())).over(side),
        )
    ).with_columns(middle=(pl.col("near") + pl.col("far")) / 2)


def _flag(place: float, text: str, *, left: bool, color: Any = style.INK) -> list[alt.Chart]:
    chart = alt.Chart(pl.DataFrame({"near": [place], "text": [text]})).encode(x="near:Q")
    top = _BAR_TOP - 30
    return [
        chart.mark_rule(color=color, strokeWidth=1.5, aria=False).encode(
            y=alt.value(top), y2=alt.value(_BAR_BOTTOM if color == style.INK else _BAR_TOP)
        ),
        style.text_marks(
            chart,
            align="right" if left else "left",
            color=color,
            dx=-6 if left else 6,
            fontSize=style.FONT_SIZE + 1,
            fontWeight="bold",
        ).encode(y=alt.value(top + 7), text="text:N"),
    ]

"""The contributions of LIME or a tangent as bars, in a panel for each row and output."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import altair as alt
import polars as pl

from whyframe.arguments import as_list
from whyframe.errors import check_top
from whyframe.plot import style
from whyframe.plot.figure import Figure, arrange, check_drawable, check_panels, panel
from whyframe.plot.labels import (
    amounts,
    contribution_title,
    not_shown,
    number,
    quantity,
    row_name,
    term_label,
)
from whyframe.plot.redrawing import naming_rows
from whyframe.plot.shortening import shortened
from whyframe.views.long_frame import Why, check_columns, check_unique, read, settle, take_census
from whyframe.views.waterfall import pick_rows

#: The columns that LIME adds to the long frame.
FIT = ("condition", "local_prediction", "r2", "probability")
#: Letters in a feature's name, and in a bar's whole label.
_LONGEST_NAME, _LONGEST_LABEL = 36, 72


def lime(why: Why, rows: object = None, *, top: int | None = 10) -> Figure:
    """Draw the conditions that support and contradict each label.

    A heading gives the label's probability, and how well the surrogate fits. Whiskers are 95%
    intervals for the error of sampling.

    Args:
        why: The result of `Explainer.lime`, `lime_text` or `lime_image`.
        rows: One value of its `row` column, or several. By default, all.
        top: The most bars in a panel.

    Examples:
        >>> conditions = explainer.lime(loans.head(2), samples=1000)
        >>> chart = wf.plot.lime(conditions, top=3)
    """
    check_top(top)
    told = stories(why, rows, FIT, "explainer.lime(data), or draw a tangent with wf.plot.tangent")
    return arrange([naming_rows(partial(_bars, top=top), story) for story in told])


def tangent(why: Why, rows: object = None, *, top: int | None = 10) -> Figure:
    """Draw each feature's contribution to a tangent, with its slope beside its value.

    Bars are contributions because slopes, each in its feature's own units, can't be compared.

    Args:
        why: The result of `Explainer.tangent`.
        rows: One value of its `row` column, or several. By default, all.
        top: The most bars in a panel.

    Examples:
        >>> chart = wf.plot.tangent(explainer.tangent(loans.head(2)))
    """
    check_top(top)
    told = stories(why, rows, ("slope", "r2"), "explainer.tangent(data)")
    return arrange([naming_rows(partial(_bars, top=top), _with_slopes(story)) for story in told])


def _with_slopes(story: pl.DataFrame) -> pl.DataFrame:
    def label(line: Mapping[str, Any]) -> str:
        slope = "" if line["slope"] is None else f" (slope {number(line['slope'], 3)})"
        return term_label(line) + slope

    labels = pl.Series(map(label, story.iter_rows(named=True)))
    return story.with_columns(condition=labels, local_prediction=None, probability=None)


def stories(why: Why, rows: object, extra: Sequence[str], source: str) -> list[pl.DataFrame]:
    """The lines of each row and output, largest first. `source` says what makes such a frame."""
    check_columns(why, extra, source)
    lines = read(why, extra=extra)
    if rows is not None:
        lines = pick_rows(lines, as_list(rows))
    count = lines.frame.select("row", "output").unique().select(pl.len()).collect().item()
    check_panels(
        count, "Name a few rows with rows=, filter the frame, or summarise it with importance."
    )
    check_unique(settle(lines, take_census(lines)))
    told = lines.frame.collect()
    check_drawable(told)
    return [
        story.sort(pl.col("contribution").abs(), descending=True, maintain_order=True)
        for story in told.partition_by("row", "output")
    ]


def headings(line: Mapping[str, Any], *, name_row: bool = True) -> tuple[str, str]:
    """`Row 3: probability of >50K is 0.82`, and the fit."""
    prediction = f"{quantity(line['scale'], line['output'])} is {number(line['prediction'], 3)}"
    verdict = prediction
    if (share := line["probability"]) is not None:
        digits = 2 if 0.005 <= share < 0.995 else 4
        verdict = f"{quantity('probability', line['output'])} is {share:.{digits}f}"
    local, base, model = amounts([line["local_prediction"] or 0, line["base"], line["prediction"]])
    if line["r2"] is None:
        fit = f"Shapley values, from {base} with everything hidden"
    elif line["local_prediction"] is None:
        fit = f"Fit: R² {line['r2']:.2f}"
    else:
        fit = f"Fit: R² {line['r2']:.2f}, surrogate {local} against the model's {model}"
    if name_row:
        return f"{row_name(line['row'], 'Row')}: {verdict}", fit
    return verdict[0].upper() + verdict[1:], fit


def effects(line: Mapping[str, Any]) -> tuple[str, str]:
    """What a positive contribution does, and a negative one."""
    is_label = line["probability"] is not None or line["scale"] == "score"
    return ("supports", "contradicts") if is_label else ("raises", "lowers")


def _labels(story: pl.DataFrame) -> list[str]:
    """Conditions in which a long name gives way, so that the numbers stay whole."""
    short = shortened(story["feature"], _LONGEST_NAME)
    pairs = story.select("feature", "condition").iter_rows()
    return [condition.replace(name, short.get(name, name), 1) for name, condition in pairs]


def _bars(whole: pl.DataFrame, top: int | None) -> Figure:
    story = whole[:top]
    first = story.row(0, named=True)
    up, down = effects(first)
    contribution, margin = pl.col("contribution"), style.WHISKER * pl.col("std_error").fill_null(0)
    labels = _labels(story)
    bars = story.select(
        "contribution",
        "std_error",
        "condition",
        label=pl.Series(labels),
        text=pl.Series(amounts(story["contribution"], signed=True)),
        effect=pl.when(contribution >= 0).then(pl.lit(up)).otherwise(pl.lit(down)),
        low=contribution - margin,
        high=contribution + margin,
        right=pl.max_horizontal(0, contribution + margin),
    )
    scale = style.padded_scale(min(0, *bars["low"]), max(bars["right"]), 0.03, 0.16)
    axis = style.number_axis(
        [
            contribution_title(first["scale"], first["output"]),
            *not_shown(whole.height - story.height),
        ]
    )
    chart = alt.Chart(bars).encode(
        x=alt.X("contribution:Q", stack=None, scale=scale, axis=axis),
        y=alt.Y(
            "label:N",
            scale=alt.Scale(domain=labels),
            axis=style.name_axis(names=labels, longest=_LONGEST_LABEL),
        ),
    )
    color = alt.Color(
        "effect:N",
        scale=alt.Scale(domain=[up, down], range=[style.UP, style.DOWN]),
        legend=style.legend(None, orient="bottom", offset=8),
    )
    tips = ["condition:N", style.amount_tip(), style.amount_tip("std_error")]
    whiskers = chart.transform_filter(alt.datum.high > alt.datum.low)
    return panel(
        chart.mark_bar(size=style.STEP - 8, cornerRadiusEnd=2).encode(color=color, tooltip=tips),
        style.zero_rule(),
        whiskers.mark_rule(color=style.INK, aria=False).encode(x="low:Q", x2="high:Q"),
        style.text_marks(chart, dx=6, color=style.MUTED).encode(x="right:Q", text="text:N"),
        width=340,
        height=style.STEP * bars.height,
        title=style.heading(*headings(first)),
    )

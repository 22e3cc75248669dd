"""The waterfall: steps from the base to a prediction."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import altair as alt
import polars as pl

from whyframe.errors import WhyframeError, check_top
from whyframe.plot import style
from whyframe.plot.figure import Figure, facet, panel
from whyframe.plot.labels import (
    TIMES,
    amounts,
    is_shift,
    number,
    probability_text,
    quantity,
    term_label,
    term_labels,
)
from whyframe.plot.redrawing import naming_rows
from whyframe.views.long_frame import Why, read, shift_cohorts
from whyframe.views.waterfall import walk, walk_each

Line = Mapping[str, Any]

#: The lines of a table of steps that each layer draws, by their `kind`.
_KINDS = {
    "links": ["base", "step", "wide step"],
    "steps": ["step", "wide step"],
    "wide": ["wide step"],
    "ends": ["base", "prediction"],
}


def waterfall(
    why: Why, row: object = None, *, top: int | None = 10, factors: bool = False
) -> Figure:
    """Draw the steps from the base to one row's prediction. `whyframe.waterfall` lists them.

    Whiskers are 95% intervals, where contributions were sampled. In log-odds, both ends give their
    probability too. A frame from `Explainer.shift` gets a panel for each cohort.

    Args:
        row: A value of the `row` column. A frame of one row needs none.
        top: How many features to name. The rest share one last step.
        factors: Whether to label each step with what it multiplies by: the prediction on the log
            scale, or the odds in log-odds.

    Examples:
        >>> chart = wf.plot.waterfall(why, "L7")
        >>> chart = wf.plot.waterfall(why, "L7", factors=True)
    """
    cohorts = shift_cohorts(why)
    if not cohorts:
        return draw_waterfall(walk(read(why), row, top), factors=factors)
    check_top(top)
    lines = read(why, cohorts)
    view = walk_each(lines, top) if row is None else walk(lines, row, top)
    return draw_waterfall(
        view.sort("row", "output", maintain_order=True), lines.by, factors=factors
    )


def draw_waterfall(
    view: pl.DataFrame, by: Mapping[str, str] | None = None, *, factors: bool = False
) -> Figure:
    return facet(view, partial(naming_rows, partial(_draw, factors=factors)), by)


def _draw(part: pl.DataFrame, factors: bool) -> Figure:
    lines = part.to_dicts()
    if factors and lines[0]["scale"] not in ("log", "log-odds"):
        raise WhyframeError(
            f"factors=True needs the scale 'log' or 'log-odds', and the frame's is "
            f"{lines[0]['scale']!r}, whose steps add up. Leave it out."
        )
    table = pl.DataFrame(step_table(lines, factors=factors), infer_schema_length=None)
    return draw_steps(table, lines[0], factors=factors)


def end_names(line: Line) -> tuple[str, str]:
    return ("mean before", "mean after") if is_shift(line) else ("base", "prediction")


def end_texts(lines: Sequence[Line]) -> list[str]:
    """The base and the prediction, to the decimals of the steps between them."""
    first = lines[0]
    ends = [first["base"], first["prediction"]]
    texts = amounts([*(line["contribution"] for line in lines), *ends])[-2:]
    # A mean of log-odds is not the log-odds of the mean probability.
    if first["scale"] != "log-odds" or is_shift(first):
        return texts
    return [
        f"{text} (probability {probability_text(end)})"
        for text, end in zip(texts, ends, strict=True)
    ]


def axis_title(line: Line) -> str:
    return "mean " * is_shift(line) + quantity(line["scale"], line["output"])


def _exp(power: float) -> float:
    return math.exp(min(power, 700))


def step_table(lines: Sequence[Line], *, factors: bool = False) -> list[dict[str, Any]]:
    """One walk's lines between its two ends, with their labels."""
    first = lines[0]
    ends, names, texts = [first["base"], first["prediction"]], end_names(first), end_texts(lines)
    sizes = amounts([line["contribution"] for line in lines], signed=True)
    if factors:
        sizes = [TIMES + number(_exp(line["contribution"]), 3) for line in lines]
        odds = first["scale"] == "log-odds"
        texts = [
            "odds " * odds + number(_exp(end)) + (f" {text.partition(' ')[2]}" if odds else "")
            for end, text in zip(ends, texts, strict=True)
        ]
    places = [*ends, *(line["end"] for line in lines)]
    wide = 0.04 * (max(places) - min(places))
    table = [{"kind": "base", "label": names[0], "text": texts[0], "end": ends[0]}]
    for line, label, size in zip(lines, term_labels(lines), sizes, strict=True):
        step = {name: line[name] for name in ("contribution", "start", "end")}
        step |= {"kind": "wide step" if abs(step["contribution"]) > wide else "step"}
        if (error := line["std_error"]) is not None:
            margin = style.WHISKER * error
            step |= {"std_error": error, "low": step["end"] - margin, "high": step["end"] + margin}
        if (whole := term_label(line)) != label:
            step["whole"] = whole
        table.append({"label": label, "text": size, **step})
    table.append({"kind": "prediction", "label": names[1], "text": texts[1], "end": ends[1]})
    return table


def draw_steps(table: pl.DataFrame | str, line: Line, *, factors: bool = False) -> Figure:
    """One panel of a `step_table`, of which `line` is a line.

    Given a name in place of the table, it draws whichever table a page later gives that name.
    """

    def part(name: str) -> alt.Chart:
        if isinstance(table, pl.DataFrame):
            return alt.Chart(table.filter(pl.col("kind").is_in(_KINDS[name])))
        chosen: alt.Chart = alt.Chart(alt.NamedData(table)).transform_filter(
            alt.FieldOneOfPredicate("kind", _KINDS[name])
        )
        return chosen

    if isinstance(table, pl.DataFrame):
        labels: Any = table["label"].to_list()
        height: Any = style.STEP * table.height
        sampled = "std_error" in table.columns
    else:
        labels, height = {"expr": f"pluck(data('{table}'), 'label')"}, {"step": style.STEP}
        sampled = line["std_error"] is not None
    axis = (
        _factor_axis(table, line)
        if isinstance(table, pl.DataFrame) and factors
        else style.number_axis(axis_title(line))
    )
    x = alt.X("end:Q", scale=alt.Scale(zero=False, nice=False, padding=24), axis=axis)
    bold = "datum.index == 0 || datum.index == 1 ? 'bold' : 'normal'"
    y = alt.Y(
        "label:N",
        scale=alt.Scale(domain=labels, type="band", padding=0),
        axis=style.name_axis(labelFontWeight=alt.expr(bold)),
    )
    middle = y.bandPosition(0.5)
    tips = [
        alt.Tooltip("whole:N", title="label"),
        *map(style.amount_tip, ["contribution", "start", "end"]),
    ]
    bars = (
        part("steps")
        .encode(x=x, y=middle)
        .transform_calculate(
            whole="datum.whole || datum.label",
            right="max(datum.start, isValid(datum.high) ? datum.high : datum.end)",
        )
    )
    points = part("ends").encode(x=x, y=middle)
    layers = [
        part("links")
        .mark_rule(color=style.GREY, aria=False, y2Offset=style.STEP)
        .encode(x=x, y=middle, y2=alt.Y2("label:N", bandPosition=0.5)),
        bars.mark_bar(size=style.STEP - 8, cornerRadius=2).encode(
            y=y,
            x2="start:Q",
            color=style.sign_color(),
            tooltip=[*tips, *([style.amount_tip("std_error")] if sampled else [])],
        ),
        style.text_marks(bars, dx=6).encode(x="right:Q", text="text:N", color=style.sign_color()),
        points.mark_circle(size=90, color=style.INK, opacity=1).encode(
            tooltip=["label:N", style.amount_tip("end").title("value")]
        ),
        style.text_marks(points, dx=10, fontSize=style.FONT_SIZE, fontWeight="bold").encode(
            text="text:N"
        ),
    ]
    if sampled:
        whiskers = bars.mark_rule(color=style.INK, strokeWidth=1.5, aria=False)
        layers.append(whiskers.encode(x="low:Q", x2="high:Q"))
    else:
        inset = alt.expr("datum.contribution >= 0 ? -8 : 8")
        layers.append(
            style.arrow_marks(part("wide").encode(x=x, y=middle), height=9, xOffset=inset)
        )
    return panel(*layers, width=style.WIDTH, height=height)


def _factor_axis(table: pl.DataFrame, line: Line) -> alt.Axis:
    """Round predictions, or odds, at their logarithms."""
    least, most = min(table["end"]), max(table["end"])
    digits = 1 if most - least > 1 else 2 - math.floor(math.log10(max(most - least, 1e-6)) + 0.5)
    rounded = {float(f"{_exp(least + (most - least) * at / 5):.{digits}g}") for at in range(6)}
    title = quantity("odds" if line["scale"] == "log-odds" else "prediction", line["output"])
    return style.number_axis(
        f"{'geometric mean of the ' * is_shift(line)}{title} (logarithmic)",
        values=sorted(math.log(tick) for tick in rounded if tick),
        labelExpr="format(exp(datum.value), ',.8~g')",
        labelOverlap="greedy",
    )

"""The waterfall: steps from the base to a prediction."""

import altair as alt
import polars as pl

from whyframe.plot import style
from whyframe.plot.figure import Figure, facet, panel
from whyframe.plot.labels import amounts, quantity, term_label
from whyframe.views.long_frame import Why, read
from whyframe.views.waterfall import walk


def waterfall(why: Why, row: object = None, *, top: int | None = 10) -> Figure:
    """Draw the steps from the base to one row's prediction. See `whyframe.waterfall`.

    Whiskers are 95% intervals, where contributions were sampled.
    """
    return draw_waterfall(walk(read(why), row, top))


def draw_waterfall(view: pl.DataFrame) -> Figure:
    def draw(steps: pl.DataFrame) -> Figure:
        first = steps.row(0, named=True)
        labels = [term_label(step) for step in steps.iter_rows(named=True)]
        return draw_steps(
            steps.with_columns(label=pl.Series(labels)),
            base=first["base"],
            prediction=first["prediction"],
            title=quantity(first["scale"], first["output"]),
        )

    return facet(view, draw)


def draw_steps(steps: pl.DataFrame, *, base: float, prediction: float, title: str) -> Figure:
    """One panel of `steps`, in order: `label`, `contribution`, `std_error`, `start` and `end`."""
    *_, base_text, prediction_text = amounts([*steps["contribution"], base, prediction])
    margin = style.WHISKER * pl.col("std_error")
    steps = steps.select(
        "label",
        "contribution",
        "std_error",
        "start",
        "end",
        text=pl.Series(amounts(steps["contribution"], signed=True)),
        low=pl.col("end") - margin,
        high=pl.col("end") + margin,
        right=pl.max_horizontal("start", "end", pl.col("end") + margin),
        below=pl.col("label").shift(-1, fill_value="prediction"),
    )
    ends = pl.DataFrame(
        {
            "label": ["base", "prediction"],
            "end": [base, prediction],
            "text": [base_text, prediction_text],
            "below": [steps["label"][0], None],
        }
    )
    places = pl.concat([steps["low"], steps["high"], steps["end"], ends["end"]]).drop_nulls()
    least, most = min(places), max(places)
    room = (most - least) or 1.0
    scale = style.padded_scale(least, most, 0.04, 0.11)
    x = alt.X("end:Q", scale=scale, axis=style.number_axis(title))
    bold = "datum.index == 0 || datum.index == 1 ? 'bold' : 'normal'"
    y = alt.Y(
        "label:N",
        scale=alt.Scale(domain=["base", *steps["label"], "prediction"], type="band", padding=0),
        axis=style.name_axis(labelFontWeight=alt.expr(bold)),
    )
    middle = y.bandPosition(0.5)

    links = pl.concat([frame.select("label", "end", "below") for frame in (ends[:1], steps)])
    sampled = steps["std_error"].count() > 0
    tips = ["label:N", *map(style.amount_tip, ["contribution", "start", "end"])]
    bars = alt.Chart(steps).encode(x=x, y=middle)
    points = alt.Chart(ends).encode(x=x, y=middle)
    layers = [
        alt.Chart(links)
        .mark_rule(color=style.GREY, aria=False)
        .encode(x=x, y=middle, y2=alt.Y2("below:N", bandPosition=0.5)),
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
        wide = bars.properties(data=steps.filter(pl.col("contribution").abs() > 0.04 * room))
        inset = alt.expr("datum.contribution >= 0 ? -8 : 8")
        layers.append(style.arrow_marks(wide, height=9, xOffset=inset))
    return panel(*layers, width=style.WIDTH, height=style.STEP * (steps.height + 2))

"""A break-down: the steps of one order, or each feature's spread over many."""

from functools import partial

import altair as alt
import polars as pl

from whyframe.errors import check_top
from whyframe.frames.schema import LABEL, OTHER
from whyframe.plot import style
from whyframe.plot.figure import Figure, check_drawable, facet, panel
from whyframe.plot.labels import amounts, contribution_title, term_labels
from whyframe.plot.redrawing import naming_rows
from whyframe.plot.waterfall import draw_waterfall
from whyframe.views.importance import among_first
from whyframe.views.long_frame import Why, check_columns, read
from whyframe.views.waterfall import only_row, pick_rows, walk

_SPREAD = {"lowest": 0.0, "lower": 0.25, "upper": 0.75, "highest": 1.0}


def break_down(why: Why, row: object = None, *, top: int | None = 10) -> Figure:
    """Draw one row of `Explainer.break_down`.

    One order is drawn as its steps. For many, a bar is a feature's mean, a box the middle half of
    the orders, and a line their whole spread: a long one means that the feature interacts.

    Args:
        row: A value of the `row` column. A frame of one row needs none.
        top: How many features to name: the first steps, or the largest means. The rest share one.

    Examples:
        >>> steps = explainer.break_down(loans.head(1), orders=10)
        >>> chart = wf.plot.break_down(steps)
    """
    check_top(top)
    check_columns(why, ["order", "step"], "explainer.break_down(data)")
    lines = read(why, extra=["step"])
    if row is None:
        check_drawable(lines.frame.head(1).collect())
        row = only_row(lines)
    lines = pick_rows(lines, [row])
    told = lines.frame.collect()
    if top is not None and told["feature"].n_unique() == top + 1:
        top = None  # The last feature's name takes no more room than "1 other feature".
    if told["order"].n_unique() > 1:
        return facet(_spreads(told, walk(lines, row, top)), partial(naming_rows, _draw_spreads))
    walk(lines, row, None)  # It refuses steps that don't lead to the prediction.
    return draw_waterfall(_steps(told, top))


def _steps(told: pl.DataFrame, top: int | None) -> pl.DataFrame:
    named, contribution = among_first(top, ["output"]), pl.col("contribution")
    told = told.sort("output", "step")
    rest = (
        told.filter(~named)
        .group_by("output")
        .agg(
            pl.col("scale", "base", "prediction").first(),
            contribution.sum(),
            feature=pl.lit(OTHER, LABEL),
            folded=pl.len(),
        )
    )
    end = pl.col("base") + contribution.cum_sum().over("output")
    steps = pl.concat([told.filter(named), rest], how="diagonal")
    return steps.with_columns(start=end - contribution, end=end)


def _spreads(told: pl.DataFrame, means: pl.DataFrame) -> pl.DataFrame:
    """The lines of `means`, each with its quantiles over the orders."""
    keys = ["output", "feature"]
    named = told.join(means, on=keys, how="semi")
    rest = told.join(means, on=keys, how="anti").with_columns(feature=pl.lit(OTHER, LABEL))
    contribution = pl.col("contribution")
    spreads = (
        pl.concat([named, rest])
        .group_by(*keys, "order")
        .agg(contribution.sum())
        .group_by(keys)
        .agg(
            **{name: contribution.quantile(share, "linear") for name, share in _SPREAD.items()},
            orders=pl.len(),
        )
    )
    return means.join(spreads, on=keys, maintain_order="left")


def _draw_spreads(view: pl.DataFrame) -> Figure:
    first = view.row(0, named=True)
    lines = view.select(
        *_SPREAD,
        "contribution",
        label=pl.Series(term_labels(view.to_dicts())),
        text=pl.Series(amounts(view["contribution"], signed=True)),
        right=pl.max_horizontal("highest", 0.0),
    )
    least, most = min(0.0, *lines["lowest"]), max(lines["right"])
    scale = style.padded_scale(least, most, 0.04, 0.11)
    titles = [
        contribution_title(first["scale"], first["output"]),
        f"over {first['orders']:,} orders: mean (bar), middle half (box) and whole spread (line)",
    ]
    tips = [style.amount_tip().title("mean"), *map(style.amount_tip, _SPREAD)]
    chart = alt.Chart(lines).encode(
        x=alt.X("contribution:Q", scale=scale, axis=style.number_axis(titles), stack=None),
        y=alt.Y("label:N", scale=alt.Scale(domain=list(lines["label"])), axis=style.name_axis()),
        tooltip=["label:N", *tips],
    )
    box = chart.mark_bar(size=8, color=style.PAPER, stroke=style.INK, strokeWidth=1, aria=False)
    return panel(
        chart.mark_bar(size=style.STEP - 8, cornerRadius=2).encode(color=style.sign_color()),
        style.zero_rule(),
        chart.mark_rule(color=style.INK, aria=False).encode(x="lowest:Q", x2="highest:Q"),
        box.encode(x=alt.X("lower:Q", stack=None), x2="upper:Q"),
        style.text_marks(chart, dx=6).encode(x="right:Q", text="text:N", color=style.sign_color()),
        width=style.WIDTH,
        height=style.STEP * lines.height,
    )

"""The matrix of interactions."""

import altair as alt
import polars as pl

from whyframe.frames.schema import PAIR
from whyframe.plot import style
from whyframe.plot.figure import Figure, facet, panel
from whyframe.plot.importance import heat_cells
from whyframe.plot.labels import amounts, contribution_title
from whyframe.views.importance import check_top, rank
from whyframe.views.long_frame import By, LongFrame, Why, check_columns, read


def interactions(why: Why, *, top: int | None = 12, by: By = ()) -> Figure:
    """Draw the mean size of each pair's effect, with main effects in grey on the diagonal.

    Args:
        why: A long frame from `Explainer.interactions`.
        top: How many features to show, by the size of all the effects that they are in.
        by: Columns that split the rows into cohorts.
    """
    check_top(top)
    check_columns(why, PAIR, "explainer.interactions(data)")
    return draw_interactions(*rank(read(why, by)), top)


def draw_interactions(lines: LongFrame, ranked: pl.DataFrame, top: int | None) -> Figure:
    return facet(ranked, lambda part: _draw(part, top), lines.by)


def _draw(ranked: pl.DataFrame, top: int | None) -> Figure:
    effects = ranked.select(pl.col("feature", "other").cast(pl.String), "importance")
    mirrored = effects.select(feature="other", other="feature", importance="importance")
    is_pair = pl.col("feature") != pl.col("other")
    both = pl.concat([effects, mirrored.filter(is_pair)])
    totals = both.group_by("feature").agg(pl.col("importance").sum())
    features = totals.sort(-pl.col("importance"), "feature")["feature"][:top].to_list()
    triangle = [(name, other) for end, name in enumerate(features) for other in features[: end + 1]]
    cells = (
        pl.DataFrame(triangle, schema=["feature", "other"], orient="row")
        .join(both, on=["feature", "other"], how="left", maintain_order="left")
        .with_columns(pl.col("importance").fill_null(0))
    )
    pairs, mains = (
        part.with_columns(text=pl.Series(amounts(part["importance"]), dtype=pl.String))
        for part in (cells.filter(is_pair), cells.filter(~is_pair))
    )
    scale = alt.Scale(domain=features)
    chart = alt.Chart().encode(
        x=alt.X("other:N", scale=scale, axis=style.name_axis(labelAngle=-40)),
        y=alt.Y("feature:N", scale=scale, axis=style.name_axis()),
        tooltip=["feature:N", "other:N", style.amount_tip("importance")],
    )
    first = ranked.row(0, named=True)
    title = [
        f"mean size of a pair's {contribution_title(first['scale'], first['output'])}",
        "(grey: the feature's main effect)",
    ]
    shaded = heat_cells(chart, pairs, title, len(features), len(features))
    diagonal = chart.properties(data=mains)
    return panel(
        *shaded.layer,
        diagonal.mark_rect(color=style.GRID, stroke="white", strokeWidth=2),
        style.text_marks(diagonal, align="center", color=style.MUTED).encode(text="text:N"),
        width=shaded.width,
        height=shaded.height,
    )

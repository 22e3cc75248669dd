"""Importance as bars, or as a table of shades where cohorts are many."""

import altair as alt
import polars as pl

from whyframe.plot import style
from whyframe.plot.figure import BY_PLACE, Figure, facet, in_layers, panel
from whyframe.plot.labels import amounts, cohort_texts, contribution_title, term_name
from whyframe.views.importance import check_top, rank
from whyframe.views.long_frame import By, LongFrame, Why, read

_MOST_BARS = 5
_TIPS = ("feature:N", style.amount_tip("importance"), alt.Tooltip("rows:Q", format=","))


def importance(why: Why, *, by: By = (), top: int | None = 20, weight: str | None = None) -> Figure:
    """Draw the mean size of each feature's contributions. See `whyframe.importance`.

    Cohorts share a panel, and its `top` features are those of all their rows together.
    """
    check_top(top)
    return draw_importance(*rank(read(why, by, weight)), top)


def draw_importance(lines: LongFrame, ranked: pl.DataFrame, top: int | None) -> Figure:
    if ranked["scale"].n_unique() > 1:
        # Different units can't share an axis.
        return facet(ranked, lambda part: _draw(part, top, None), lines.by)
    if lines.by:
        ranked = ranked.with_columns(cohort=cohort_texts(ranked[list(lines.by)]))
    name = ", ".join(lines.by.values()) if lines.by else None
    cohorts = ranked["cohort"].unique(maintain_order=True).to_list() if lines.by else []
    return facet(ranked, lambda part: _draw(part, top, name, cohorts), columns=3)


def _draw(
    ranked: pl.DataFrame, top: int | None, by: str | None, cohorts: list[str] | None = None
) -> Figure:
    first = ranked.row(0, named=True)
    title = f"mean size of the {contribution_title(first['scale'], first['output'])}"
    named = ranked.with_columns(feature=pl.Series(map(term_name, ranked.iter_rows(named=True))))
    totals = named.group_by("feature", maintain_order=True).agg(pl.col("size").sum())
    features = totals.sort("size", descending=True, maintain_order=True)["feature"][:top].to_list()
    shown = named.filter(pl.col("feature").is_in(features)).select(
        "feature", "importance", "rows", *(["cohort"] if cohorts else [])
    )
    shown = shown.with_columns(text=pl.Series(amounts(shown["importance"])))
    left_out = totals.height - len(features)
    titles = [title, f"({left_out:,} smaller not shown)"] if left_out else title
    if cohorts and len(cohorts) > _MOST_BARS:
        return _table(shown, features, by, titles)
    return _bars(shown, features, by, cohorts or [], titles)


def _bars(
    shown: pl.DataFrame,
    features: list[str],
    by: str | None,
    cohorts: list[str],
    title: str | list[str],
) -> Figure:
    scale = alt.Scale(domain=[0, 1.1 * max(shown["importance"]) or 1], nice=False)
    chart = alt.Chart().encode(
        x=alt.X("importance:Q", stack=None, scale=scale, axis=style.number_axis(title)),
        y=alt.Y(
            "feature:N",
            scale=style.bar_scale(features),
            axis=style.name_axis(),
        ),
    )
    if cohorts:
        places = pl.col("cohort").replace_strict({name: at for at, name in enumerate(cohorts)})
        shown, chart = shown.with_columns(place=places), chart.encode(yOffset=BY_PLACE)
    bars = chart.mark_bar(color=style.PLAIN, cornerRadiusEnd=2).encode(tooltip=list(_TIPS))
    if cohorts:
        colors = alt.Scale(domain=cohorts, range=list(style.LEVELS))
        color = alt.Color("cohort:N", scale=colors, legend=style.legend(by))
        bars = bars.encode(color=color, tooltip=["cohort:N", *_TIPS])
    labels = style.text_marks(chart, dx=5, color=style.MUTED).encode(text="text:N")
    step = max(style.STEP, 20 * len(cohorts))
    return panel(
        *in_layers(bars, shown), *in_layers(labels, shown), width=380, height=step * len(features)
    )


def _table(
    shown: pl.DataFrame, features: list[str], by: str | None, title: str | list[str]
) -> Figure:
    cohorts = shown["cohort"].unique(maintain_order=True).to_list()
    chart = alt.Chart().encode(
        x=alt.X(
            "feature:N",
            scale=alt.Scale(domain=features),
            axis=style.name_axis(orient="top", labelAngle=-40, labelAlign="left"),
        ),
        y=alt.Y("cohort:N", scale=alt.Scale(domain=cohorts), axis=style.name_axis(by)),
    )
    return heat_cells(
        chart.encode(tooltip=["cohort:N", *_TIPS]), shown, title, len(features), len(cohorts)
    )


def heat_cells(
    chart: alt.Chart, cells: pl.DataFrame, title: str | list[str], across: int, down: int
) -> Figure:
    """Cells shaded by `importance` and labelled with `text`, where `chart` places them."""
    most = max(cells["importance"], default=0.0) or 1.0
    width = max(42, 12 + 7 * max(map(len, cells["text"]), default=0))
    color = alt.Color(
        "importance:Q",
        scale=alt.Scale(domain=[0, most], range=list(style.HEAT), nice=False),
        legend=style.legend(title, orient="bottom", titleFontWeight="normal", gradientThickness=10),
    )
    dark = alt.datum.importance > 0.5 * most
    shades = chart.mark_rect(stroke="white", strokeWidth=2).encode(color=color)
    labels = style.text_marks(chart, align="center").encode(
        text="text:N", color=alt.when(dark).then(alt.value("white")).otherwise(alt.value(style.INK))
    )
    return panel(
        *in_layers(shades, cells),
        *in_layers(labels, cells),
        width=width * across,
        height=(style.STEP + 2) * down,
    )

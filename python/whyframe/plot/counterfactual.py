"""One row's plans: each change as an arrow, over the range in which it works."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import altair as alt
import polars as pl

from whyframe.columns.tables import as_frame
from whyframe.errors import WhyframeError, listing
from whyframe.methods.counterfactual.frame import PLAN_COLUMNS
from whyframe.plot import style
from whyframe.plot.figure import Figure, arrange, check_drawable, check_panels, panel
from whyframe.plot.labels import number, quantity, row_name, value_text
from whyframe.plot.redrawing import naming_rows
from whyframe.views.long_frame import Why, check_columns

_WITHOUT_PLAN = {
    "met": "The goal is met as it is.",
    "impossible": "No permitted change meets the goal.",
    "not found": "No plan was found, though one may exist.",
}
_WIDTH, _STEP, _BAND = 420, 52, 14
#: The share of a line that its arrow takes at least, however far the working range goes on.
_SHORTEST = 0.2


def counterfactual(plans: Why, row: object = None) -> Figure:
    """Draw one row's plans, with a panel for each and a line for each change.

    An arrow leads from the present value to the new one, and a band shows where the new value
    works. Each line has a scale of its own. A thin band warns that the plan is brittle.

    Args:
        plans: From `Explainer.counterfactual`.
        row: The row to draw. The default is the first.

    Examples:
        >>> declined = loans.filter(repaid=0).head(1)
        >>> chart = wf.plot.counterfactual(explainer.counterfactual(declined, output=1, plans=2))
    """
    check_columns(plans, PLAN_COLUMNS, "explainer.counterfactual(data, at_least=...)")
    frame = as_frame(plans).select(PLAN_COLUMNS)
    check_drawable(frame)
    rows = frame["row"].unique(maintain_order=True).to_list()
    if row is not None and row not in rows:
        raise WhyframeError(f"The plans have no row {row!r}. Choose among {listing(rows, 5)}.")
    chosen = pl.Series([rows[0] if row is None else row], dtype=frame["row"].dtype)
    parts = frame.filter(frame["row"] == chosen).partition_by("plan")
    check_panels(len(parts), "Filter to fewer plans.")
    draw = partial(_draw, numbered=len(parts) > 1)
    return arrange([naming_rows(draw, part) for part in parts], columns=1)


def _apart(first: float, second: float) -> tuple[str, str]:
    """Two numbers, with the digits that it takes to tell them apart."""
    digits = next((d for d in range(4, 9) if number(first, d) != number(second, d)), 4)
    return number(first, digits), number(second, digits)


def _draw(lines: pl.DataFrame, numbered: bool) -> Figure:
    first = lines.row(0, named=True)
    name = row_name(first["row"]) + (f", plan {first['plan']}" if numbered else "")
    what = quantity(first["scale"], first["output"])
    if first["feature"] is None:
        note = alt.Chart({"values": [{"text": _WITHOUT_PLAN.get(first["status"], "")}]})
        text = style.text_marks(note, fontSize=style.FONT_SIZE).encode(
            x=alt.value(0), text="text:N"
        )
        title = style.heading(name, f"{what}: {number(first['prediction'])}")
        return panel(text, width=_WIDTH, height=style.STEP, title=title)

    before, after = _apart(first["prediction"], first["new_prediction"])
    summary = f"{what}: {before} to {after}; cost {number(first['cost'], 3)}, {first['status']}"
    shown = [_placed(line) for line in lines.iter_rows(named=True)]
    names = [line["feature"] for line in shown]
    chart = alt.Chart({"values": shown}).encode(
        y=alt.Y("feature:N", scale=alt.Scale(domain=names), axis=style.name_axis())
    )
    scale = alt.Scale(domain=[-0.03, 1.03], nice=False)

    def across(field: str) -> alt.X:
        return alt.X(f"{field}:Q", stack=None, scale=scale, axis=None)

    tips = ["feature:N", "change:N", "works:N"]
    band = chart.mark_bar(color=style.DOWN, opacity=0.28, size=_BAND).encode(
        x=across("low"), x2="high:Q", tooltip=tips
    )
    shaft = chart.mark_rule(color=style.INK, strokeWidth=1.5).encode(
        x=across("old"), x2="new:Q", tooltip=tips
    )
    look: dict[str, Any] = {"color": style.INK, "opacity": 1, "aria": False, "filled": True}
    start = chart.mark_point(size=40, **look).encode(x=across("old"))
    # The head's tip is the mark's origin, so that it ends on the new value.
    angle = alt.expr("datum.new >= datum.old ? 0 : 180")
    head = chart.mark_point(shape="M0,0L-2,-1L-2,1Z", size=70, angle=angle, **look)
    above = style.text_marks(chart, dy=-_BAND - 1, fontSize=style.FONT_SIZE, limit=_WIDTH)
    below = style.text_marks(chart, dy=_BAND + 1, color=style.MUTED, limit=_WIDTH)
    return panel(
        band,
        shaft,
        start,
        head.encode(x=across("new")),
        above.encode(x=across("left"), text="change:N"),
        below.encode(x=across("left"), text="works:N"),
        width=_WIDTH,
        height=_STEP * len(shown),
        title=style.heading(name, summary),
    )


def _placed(line: Mapping[str, Any]) -> dict[str, Any]:
    """A change's texts, and its places from 0 to 1 along its line."""
    old, new, low, high = (line[k] for k in ("value", "new_value", "works_from", "works_to"))
    texts = value_text(old, line["level"]), value_text(new, line["new_level"])
    placed = {"feature": line["feature"], "left": 0.0, "old": 0.0, "new": _SHORTEST, "works": ""}
    if line["new_level"] is None and None not in (old, new, low, high) and old != new:
        texts, reach = _apart(old, new), abs(new - old) / _SHORTEST
        least, most = max(min(old, low), old - reach), min(max(old, high), old + reach)
        ends = {"old": old, "new": new, "low": max(low, least), "high": min(high, most)}
        placed |= {name: (end - least) / (most - least) for name, end in ends.items()}
        # A range of one value still shows.
        placed["low"], placed["high"] = placed["low"] - 0.002, placed["high"] + 0.002
        span = "only at {}" if low == high else "from {} to {}"
        placed["works"] = "works " + span.format(*_apart(low, high))
    return {**placed, "change": " \N{RIGHTWARDS ARROW} ".join(texts)}

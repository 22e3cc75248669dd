"""From layers to a finished chart: panels side by side, under headings.

Users' text may go in a chart's data, in titles and in a scale's domain. It must never become a
field's name, a tooltip's title or part of an expression, all of which Vega parses; only `style`
quotes it there. Bars take `stack=None`, because Vega's stacking fails on a name such as
`constructor`.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import altair as alt
import polars as pl

from whyframe.errors import WhyframeError
from whyframe.plot.charts import APART, Layers, Panels
from whyframe.plot.concealment import Concealment
from whyframe.plot.labels import cohort_label
from whyframe.plot.style import MUTED, heading, lines_of, text_marks

Figure: TypeAlias = alt.LayerChart | alt.ConcatChart

MOST_PANELS = 120
#: Altair refuses a layer with more lines.
MOST_LINES = 5_000
#: Stacks a group's bars by their number `place`. Without a sort of its own, Vega-Lite would write
#: the colours' names into an expression.
BY_PLACE = alt.YOffset("place:O", sort="ascending")


def panel(*layers: Any, **properties: Any) -> alt.LayerChart:
    """Stack layers into one frameless panel. `properties` are its `width`, `height` and `title`."""
    return Layers(layer=list(layers), view=alt.ViewBackground(stroke=None), **properties)


def withheld_note(axes: Sequence[str | None], concealment: Concealment) -> alt.LayerChart | None:
    """What takes the place of a panel with these features along its axes, if one is withheld."""
    if not (names := [name for name in axes if concealment.hides(name)]):
        return None
    text = lines_of(f"The values of {' and '.join(map(str, names))} are withheld.", 36)
    note = text_marks(
        alt.Chart({"values": [{"text": text}]}), align="center", color=MUTED, aria=True
    )
    return panel(note.encode(text="text:N"))


def in_layers(chart: alt.Chart, lines: pl.DataFrame) -> list[alt.Chart]:
    """One layer for any number of lines, as several where Altair would refuse so many."""
    return [chart.properties(data=part) for part in lines.iter_slices(MOST_LINES)]


def arrange(panels: Sequence[Figure], *, columns: int = 2, spacing: int = 32) -> Figure:
    """Lay panels out in a grid. Each keeps its own scales and legends; one panel stays as it is."""
    if len(panels) == 1:
        return panels[0]
    return Panels(concat=list(panels), columns=columns, spacing=spacing, resolve=APART)


def facet(
    view: pl.DataFrame,
    draw: Callable[[pl.DataFrame], Figure],
    by: Mapping[str, str] | None = None,
    *,
    columns: int = 2,
    spacing: int = 32,
    letters: int = 72,
) -> Figure:
    """Draw one panel for each output and cohort of a view, under a heading that names them.

    `by` maps each cohort column to the name to show for it. `draw` gets a panel's lines without
    those columns. A panel with a title keeps it. Headings wrap after so many `letters`.
    """
    by = by or {}
    check_drawable(view)
    keys = [view[name].alias(f"key_{index}") for index, name in enumerate([*by, "output"])]
    # One panel of a million lines need not be grouped and copied.
    single = all(key.eq_missing(key[:1]).all() for key in keys)
    numbered = pl.DataFrame(keys)[: 1 if single else None].with_row_index()
    parts = numbered.group_by(pl.exclude("index"), maintain_order=True).agg("index")
    check_panels(
        len(parts),
        "Filter to fewer outputs, rows or cohorts, or put a numeric cohort in bins with `qcut`.",
    )
    several_outputs = parts[keys[-1].name].n_unique() > 1
    drawn = pl.DataFrame([column for column in view if column.name not in by])
    panels = []
    for *cohort, output, indices in parts.iter_rows():
        names = [cohort_label(by.values(), cohort), output if several_outputs else None]
        text = ", ".join(filter(None, names))
        chart = draw(drawn if single else drawn[indices])
        if text and chart.title is alt.Undefined:
            chart.title = heading(text, letters=letters)
        panels.append(chart)
    return arrange(panels, columns=columns, spacing=spacing)


def check_panels(count: int, remedy: str) -> None:
    if count > MOST_PANELS:
        raise WhyframeError(
            f"This chart would have {count:,} panels, and the most is {MOST_PANELS}. {remedy}"
        )


def check_drawable(view: pl.DataFrame) -> None:
    if view.is_empty():
        raise WhyframeError("The frame is empty, so there is nothing to draw. Check its filters.")

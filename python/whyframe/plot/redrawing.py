"""Panels that a report can draw again, without the ids and values that it keeps from its readers.

A panel wraps, cuts and quotes its texts, so they can't be taken out of a finished one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import altair as alt
import polars as pl

from whyframe.plot.concealment import Concealment

#: The property in which a panel holds its `Drawing`. Altair copies it with the panel.
DRAWING = "whyframe_drawing"
#: Gives the panel that a page may show, or None if it may show the first. It must pickle.
Redraw = Callable[[Concealment], Any]
Panel = TypeVar("Panel", bound=alt.LayerChart | alt.ConcatChart)


@dataclass(frozen=True, eq=False, repr=False)
class Drawing:
    redraw: Redraw
    title: Any

    def again(self, panel: Any, concealment: Concealment) -> Any:
        """The panel for a page. It keeps a size or a title that the user gave it."""
        if (fresh := self.redraw(concealment)) is None:
            return panel
        copy = panel.copy(deep=False)
        copy.layer, copy.data = fresh.layer, fresh.data
        if panel.title == self.title:
            copy.title = fresh.title
        return copy


def concealable(panel: Panel, redraw: Redraw) -> Panel:
    """Every panel that shows an id or a feature's value must pass through here."""
    panel[DRAWING] = Drawing(redraw, panel.title)
    keep_data_in_layers(panel)
    return panel


def keep_data_in_layers(panel: Any) -> None:
    """Altair lifts a table that all layers share, up to charts that would not be drawn again."""
    if panel.data is not alt.Undefined:
        panel.layer = [layer.copy(deep=False) for layer in panel.layer]
        for layer in panel.layer:
            layer.data = panel.data if layer.data is alt.Undefined else layer.data
        panel.data = alt.Undefined


def naming_rows(draw: Callable[[pl.DataFrame], Any], lines: pl.DataFrame) -> Any:
    """Draw a panel that writes the ids or the values of single rows in its texts."""
    return concealable(draw(lines), partial(_from_lines, draw, lines))


def _from_lines(
    draw: Callable[[pl.DataFrame], Any], lines: pl.DataFrame, concealment: Concealment
) -> Any:
    return draw(concealment.of(lines))

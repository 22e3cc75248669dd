"""The look that all charts share.

Styles go on each axis and legend, never in a chart's `config`: Altair refuses to put a configured
chart beside another.
"""

import json
import re
import textwrap
from collections.abc import Sequence
from typing import Any

import altair as alt

from whyframe.plot.shortening import LONGEST, shortened


def _on_either(light: str, dark: str) -> Any:
    """A colour for a light background and one for a dark, chosen by Vega as it draws."""
    return {"expr": f"luminance(background) < 0.18 ? '{dark}' : '{light}'"}


#: Contributions that raise and lower a prediction. Blue and red-orange stay apart for all common
#: kinds of colour blindness.
UP = "#d9532c"
DOWN = "#2a72b5"
#: Bars that have no sign.
PLAIN = DOWN
#: Missing values, and levels too rare for a colour.
GREY = "#a6abb2"
#: Text and faint text, on what is always light.
BLACK, SLATE = "#22272e", "#616973"
INK = _on_either(BLACK, "#eef0f2")
MUTED = _on_either(SLATE, "#b9bfc7")
GRID = _on_either("#e9ebee", "#474b52")
#: The background's own colour, for halos and gaps.
PAPER: Any = {"expr": "luminance(background) < 0.18 ? background : 'white'"}
_UP_INK, _DOWN_INK = _on_either(UP, "#f07c58"), _on_either(DOWN, "#62a5e0")
#: Levels and cohorts, from the palettes of Okabe and Ito, and of Paul Tol.
LEVELS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999933", "#aa4499")
#: Low to high values. Lightness rises all the way, so it also reads in grey. Both ends show
#: on a dark page.
RAMP = ("#2f55c8", "#7d4cc4", "#bd4aa0", "#e8646a", "#f9a23c")
#: Nothing to much, for the cells of a matrix.
HEAT = ("#f2f6fb", "#9cc2e3", "#2a72b5", "#12305c")

#: The shape of a missing value.
CROSS = "M-1,-1L1,1M-1,1L1,-1"

#: Standard errors to each side, for a 95% interval.
WHISKER = 1.96

WIDTH = 480
HEIGHT = 300
#: The height of one bar with its gap.
STEP = 26
FONT_SIZE = 12
SMALL_FONT_SIZE = 11
#: Longer labels end in an ellipsis, in pixels.
LABEL_LIMIT = 900
_TITLE_LETTERS = 72

_TAKEN_FOR_CODE = re.compile(
    r"if|constructor|hasOwnProperty|isPrototypeOf|propertyIsEnumerable|valueOf"
    r"|to(Locale)?String|__\w+__"
)
_TEXT: dict[str, Any] = {
    "labelColor": INK,
    "labelFontSize": FONT_SIZE,
    "labelLimit": LABEL_LIMIT,
    "titleColor": INK,
    "titleFontSize": FONT_SIZE,
    "titleFontWeight": "normal",
}


def lines_of(text: str | Sequence[str], letters: int = _TITLE_LETTERS) -> list[str]:
    """A title's lines, with long ones wrapped."""
    lines = [text] if isinstance(text, str) else text
    return [
        part
        for line in lines
        for part in (
            textwrap.wrap(line, letters, break_on_hyphens=False) if len(line) > letters else [line]
        )
    ]


def _title(text: str | Sequence[str] | None, letters: int = _TITLE_LETTERS) -> Any:
    """Vega's parser takes a few words for code even in quotes, but not with a space after them."""
    if text is None:
        return None
    lines = [_inert(line) for line in lines_of(text, letters)]
    return lines[0] if len(lines) == 1 else lines


def _inert(text: str) -> str:
    return f"{text} " if _TAKEN_FOR_CODE.fullmatch(text) else text


def _short_labels(names: Sequence[str], longest: int) -> dict[str, Any]:
    """Labels that keep what tells long names apart. Data and tooltips keep the whole names."""
    short = shortened(names, longest)
    if not short:
        return {}
    # Vega-Lite rewrites these words wherever they stand in the expression.
    whole, cut = (
        json.dumps(list(texts)).replace("datum.", "datum\\u002e")
        for texts in (short, short.values())
    )
    return {"labelExpr": f"{cut}[indexof({whole}, datum.value)] || datum.label"}


def ramp_colors(count: int) -> list[str]:
    """Colours for so many ordered levels, evenly along the ramp."""
    stops = [bytes.fromhex(color[1:]) for color in RAMP]
    colors = []
    for at in range(count):
        place = at * (len(stops) - 1) / max(count - 1, 1)
        before = min(int(place), len(stops) - 2)
        pairs = zip(stops[before], stops[before + 1], strict=True)
        colors.append("#" + bytes(round(a + (b - a) * (place - before)) for a, b in pairs).hex())
    return colors


def number_axis(title: str | Sequence[str] | None, **options: Any) -> alt.Axis:
    """An axis of numbers, with a faint grid."""
    look: dict[str, Any] = {
        "domain": False,
        "grid": True,
        "gridColor": GRID,
        "labelColor": MUTED,
        "labelFlush": False,
        "labelPadding": 6,
        "labelSeparation": 8,
        "tickCount": 6,
        "ticks": False,
        "titlePadding": 10,
    }
    return alt.Axis(title=_title(title), **(_TEXT | look | options))


def padded_scale(least: float, most: float, before: float, after: float) -> alt.Scale:
    """A scale with room at its ends, as for labels. The room is in shares of its span."""
    span = (most - least) or 1.0
    return alt.Scale(domain=[least - before * span, most + after * span], nice=False, zero=False)


def bar_scale(names: Sequence[str]) -> alt.Scale:
    """A band for each name's bar, or group of bars."""
    return alt.Scale(domain=list(names), paddingInner=0.28, paddingOuter=0.14)


def name_axis(
    title: str | None = None, *, names: Sequence[str] = (), longest: int = LONGEST, **options: Any
) -> alt.Axis:
    """An axis of features or levels. Any of its `names` that is too long is shortened."""
    look: dict[str, Any] = {
        "domain": False,
        "labelPadding": 8,
        "maxExtent": LABEL_LIMIT,
        **_short_labels(names, longest),
        "ticks": False,
    }
    return alt.Axis(title=_title(title), **(_TEXT | look | options))


def legend(
    title: str | Sequence[str] | None, *, names: Sequence[str] = (), **options: Any
) -> alt.Legend:
    look: dict[str, Any] = {
        "symbolOpacity": 1,
        "titleFontWeight": "bold",
        "titleLimit": LABEL_LIMIT,
        **_short_labels(names, 40),
    }
    return alt.Legend(
        title=_title(title, _TITLE_LETTERS if "orient" in options else 32),
        **(_TEXT | look | options),
    )


def heading(
    text: str, subtitle: str | None = None, *, letters: int = _TITLE_LETTERS
) -> alt.TitleParams:
    """A panel's heading."""
    return alt.TitleParams(
        _title(text, letters),
        subtitle=_title(subtitle) or alt.Undefined,
        anchor="start",
        color=INK,
        fontSize=FONT_SIZE + 2,
        frame="group",
        offset=10,
        subtitleColor=MUTED,
        subtitleFontSize=FONT_SIZE,
    )


def text_marks(chart: alt.Chart, **options: Any) -> alt.Chart:
    """Labels inside a panel, to the right of their place unless `align` says otherwise."""
    look: dict[str, Any] = {
        "align": "left",
        "aria": False,
        "baseline": "middle",
        "color": INK,
        "fontSize": SMALL_FONT_SIZE,
        "limit": LABEL_LIMIT,
    }
    marked: alt.Chart = chart.mark_text(**(look | options))
    return marked


def missing_marks(chart: alt.Chart, **options: Any) -> alt.Chart:
    """Crosses, which stand for missing values."""
    look: dict[str, Any] = {
        "opacity": 0.9,
        "shape": CROSS,
        "size": 14,
        "stroke": MUTED,
        "strokeWidth": 1,
    }
    marked: alt.Chart = chart.mark_point(**(look | options))
    return marked


def arrow_marks(chart: alt.Chart, height: float, **options: Any) -> alt.Chart:
    """White arrowheads, to go on bars, that point the way of each `contribution`."""
    marked: alt.Chart = chart.mark_point(
        angle=alt.expr("datum.contribution >= 0 ? 0 : 180"),
        aria=False,
        color="white",
        opacity=1,
        shape="M-1,-2L1,0L-1,2",
        size=height**2 / 4,
        strokeWidth=1.5,
        **options,
    )
    return marked


def amount_tip(field: str = "contribution") -> alt.Tooltip:
    return alt.Tooltip(f"{field}:Q", title=field.replace("_", " "), format=",.5~r")


def rows_tip(weighted: bool = False) -> alt.Tooltip:
    return alt.Tooltip("rows:Q", title="weight" if weighted else "rows", format=",.8~r")


def sign_color(field: str = "contribution") -> Any:
    """A colour channel: `UP` where one of our own fields is 0 or more, else `DOWN`."""
    return alt.when(alt.datum[field] >= 0).then(alt.value(_UP_INK)).otherwise(alt.value(_DOWN_INK))


def zero_rule(channel: str = "x") -> alt.Chart:
    """A line at zero on the `x` or `y` axis, as a layer."""
    rule = alt.Chart({"values": [{}]}).mark_rule(color=MUTED, strokeWidth=1, aria=False)
    chart: alt.Chart = rule.encode(**{channel: alt.datum(0)})
    return chart

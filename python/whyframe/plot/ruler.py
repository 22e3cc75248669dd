"""An axis of numbers or times, on which outliers can't squeeze the bulk into a line.

The bulk is drawn to scale. A long tail beyond it goes into a shaded strip at that end, on a
logarithmic scale. Marks are drawn at `place`s, which are the values themselves within the bulk.
"""

import json
import math
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from whyframe.arrays import Floats
from whyframe.plot import style
from whyframe.plot.labels import MINUS, number, unit_text
from whyframe.views.distribution import Distribution
from whyframe.views.times import DAY, EPOCH, Unit, as_moment

#: A tail is long if it is this many times the span of the middle 80%.
_LONG = 4
#: The bulk then reaches this far, in the same measure.
_FENCE = 1.5
#: A strip's width, as a share of the bulk's.
_STRIP = 0.14
#: A digit's width, as a share of the narrowest axis.
_DIGIT = 0.02
_MONTH = 30.44 * DAY
_CLOCK_STEPS = (1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 7200, 10800, 21600, 43200)
_DAY_STEPS = (DAY, 2 * DAY, 7 * DAY, 14 * DAY)


@dataclass(frozen=True)
class Ruler:
    #: The ends of the values, and of their bulk.
    least: float
    most: float
    low: float
    high: float
    unit: Unit = "number"
    #: Whether ticks must be whole numbers.
    whole: bool = False

    @staticmethod
    def of(values: pl.Series, unit: Unit = "number", weights: pl.Series | None = None) -> "Ruler":
        """There must be a finite value."""
        spread = Distribution(values, weights)
        known = spread.values
        least, most = float(known[0]), float(known[-1])
        first, last = _core(spread, values, weights)
        span, low, high = last - first, least, most
        if span and first - least > _LONG * span:
            low = float(known[np.searchsorted(known, first - _FENCE * span)])
        if span and most - last > _LONG * span:
            high = float(known[np.searchsorted(known, last + _FENCE * span, side="right") - 1])
        return Ruler(least, most, low, high, unit, bool((known == known.round()).all()))

    @staticmethod
    def around(values: pl.Series, bulk: pl.Series) -> "Ruler":
        """A vertical axis. `bulk` are the heights of the points that are no horizontal outliers.

        The other heights go into a strip only if they would flatten those.
        """
        least, most, low, high = (
            float(end(part.to_numpy())) for part in (values, bulk) for end in (np.min, np.max)
        )
        far = 2 * (high - low) or math.inf
        return Ruler(
            least, most, low if low - least > far else least, high if most - high > far else most
        )

    @property
    def span(self) -> float:
        return (self.high - self.low) or 1.0

    @property
    def is_cut(self) -> bool:
        return self.least < self.low or self.high < self.most

    @property
    def ends(self) -> tuple[float, float]:
        """The places of the least and the greatest value."""
        first, last = self.place(pl.Series([self.least, self.most]))
        return first, last

    def holds(self, values: pl.Series) -> pl.Series:
        """Whether each value is in the bulk. A missing one is no outlier."""
        return values.is_between(self.low, self.high).fill_null(True)

    def place(self, values: pl.Series) -> pl.Series:
        return self._in_strips(values.clip(self.least, self.most), forwards=True)

    def value_at(self, places: pl.Series) -> pl.Series:
        return self._in_strips(places, forwards=False)

    def _in_strips(self, numbers: pl.Series, *, forwards: bool) -> pl.Series:
        if not self.is_cut:
            return numbers
        moved, width = numbers.to_numpy().copy(), _STRIP * self.span
        for edge, end, sign in ((self.low, self.least, -1), (self.high, self.most, 1)):
            if edge != end:
                beyond = sign * (moved - edge) > 0
                out: Floats = sign * (moved[beyond] - edge) / width
                reach = math.log1p(abs(end - edge) / width)
                out = np.log1p(out) / reach if forwards else np.expm1(np.minimum(out, 1) * reach)
                moved[beyond] = edge + sign * width * out
        return pl.Series(numbers.name, moved, nan_to_null=True)

    def texts(self, places: pl.Series) -> pl.Series:
        """The values at some places, for tooltips."""
        values = self.value_at(places)
        if self.unit == "number":
            return values.round_sig_figs(6).cast(pl.String).str.strip_suffix(".0")
        rounded = (values / DAY).round() * DAY if self.unit == "date" else values.round(3)
        return pl.Series(
            [at if at is None else unit_text(at, self.unit) for at in rounded], dtype=pl.String
        )

    def ticks(self, most: int) -> dict[float, str]:
        """Labels by place: round values along the bulk, and the end of each strip."""
        # A tick beside a strip would crowd out the strip's own.
        before = -0.03 if self.low == self.least else 0.02
        after = 0.03 if self.high == self.most else -0.02
        first, last = self.low + before * self.span, self.high + after * self.span
        if self.unit == "number":
            step = max(_round_step(self.span / most), self.whole)
            form = ",.12g" if max(abs(first), abs(last)) >= 1e4 else ".12g"
            ticks = {
                at: format(at, form).replace("-", MINUS, at < 0)
                for at in _multiples(step, first, last)
            }
        else:
            ticks = _time_ticks(first, last, self.unit, min(most, 5))
        digit = _DIGIT * (self.ends[1] - self.ends[0])
        for place, end, edge in zip(
            self.ends, (self.least, self.most), (self.low, self.high), strict=True
        ):
            if end != edge:
                label = number(end, 3) if self.unit == "number" else unit_text(end, self.unit)
                # Of two labels that overlap, Vega would drop the later, which may be this one.
                ticks = {
                    at: text
                    for at, text in ticks.items()
                    if abs(at - place) > digit * (len(text) + len(label)) / 2
                }
                ticks[place] = label
        return dict(sorted(ticks.items()))

    def axis(
        self,
        title: str | list[str],
        most: int = 7,
        more: dict[float, str] | None = None,
        **options: Any,
    ) -> alt.Axis:
        ticks = self.ticks(most) | (more or {})
        if self.is_cut:
            title = [*style.lines_of(title), "(shaded: outliers, not to scale)"]
        look = {"labelOverlap": "greedy", "labelSeparation": 2, **tick_labels(ticks), **options}
        return style.number_axis(title, **look)

    def strips(self, channel: str, room: float = 0.0, **look: Any) -> list[alt.Chart]:
        """A layer that shades the outliers' strips, and `room` beyond, on the `x` or `y` axis."""
        first, last = self.ends
        spans = [{"start": first - room, "end": self.low}] * (self.least < self.low)
        spans += [{"start": self.high, "end": last + room}] * (self.high < self.most)
        if not spans:
            return []
        look = {"color": style.GREY, "opacity": 0.22, "aria": False, **look}
        shade = alt.Chart({"values": spans}).mark_rect(**look)
        return [shade.encode(**{channel: "start:Q", f"{channel}2": "end:Q"})]


def tick_labels(ticks: dict[float, str]) -> dict[str, Any]:
    """The options of an axis or legend that put these labels at these places."""
    places = sorted(ticks)
    labels = json.dumps([ticks[place] for place in places])
    # A renderer may read a place's last digit otherwise, so a tick takes the nearest one's label.
    passed = [f"(datum.value > {float(low + high) / 2})" for low, high in pairwise(places)]
    return {
        "values": places,
        "tickCount": max(len(places), 1),
        "labelExpr": f"{labels}[{' + '.join(['0', *passed])}]",
    }


def _core(
    spread: Distribution, values: pl.Series, weights: pl.Series | None
) -> tuple[float, float]:
    """The ends of the middle 80%, without the most extreme value at either end."""
    median = float(spread.at(np.array([spread.size / 2]))[0])
    # Where most rows have one value, such as 0, it is the others that have a shape to show.
    if spread.size / 2 < spread.weight_at(median) and spread.values[0] < spread.values[-1]:
        others = (values != median).fill_null(False)
        spread = Distribution(
            values.filter(others), None if weights is None else weights.filter(others)
        )
    known, (first, last) = spread.values, spread.trimmed_range(10)
    distinct = known[np.append(True, known[1:] > known[:-1])]
    if distinct.size >= 5:
        first, last = max(first, distinct[1]), min(last, distinct[-2])
    return float(min(first, median)), float(max(last, median))


def _round_step(least: float) -> float:
    unit = 10.0 ** math.floor(math.log10(least))
    return next(unit * size for size in (1, 2, 5, 10, 20) if unit * size >= least)


def _multiples(step: float, first: float, last: float) -> list[float]:
    return [float(step * at) for at in range(math.ceil(first / step), math.floor(last / step) + 1)]


def _time_ticks(first: float, last: float, unit: Unit, most: int) -> dict[float, str]:
    least = (last - first) / most
    if unit in ("date", "moment") and least > _DAY_STEPS[-1]:
        return _month_ticks(first, last, least / _MONTH)
    steps = _DAY_STEPS if unit == "date" else (*_CLOCK_STEPS, *_DAY_STEPS)
    step = next((step for step in steps if step >= least), 0) or DAY * _round_step(least / DAY)
    if least < 0.5:
        step = _round_step(least)
    return {at: unit_text(at, unit) for at in _multiples(step, first, last)}


def _month_ticks(first: float, last: float, months: float) -> dict[float, str]:
    step = next((step for step in (1, 2, 3, 6) if step >= months), 0)
    step = step or 12 * max(round(_round_step(months / 12)), 1)
    start, end = (12 * moment.year + moment.month - 1 for moment in map(as_moment, (first, last)))
    days = (datetime(int(at) // 12, int(at) % 12 + 1, 1) for at in _multiples(step, start, end))
    ticks = {
        (day - EPOCH).total_seconds(): day.isoformat()[: 7 if step < 12 else 4] for day in days
    }
    return {at: text for at, text in ticks.items() if first <= at <= last}

"""Dates, times and durations, which a long frame holds as text in `level`, as numbers again."""

import re
from datetime import datetime, timedelta
from typing import Literal, TypeAlias

import polars as pl

#: What a number stands for. Times are in seconds, and moments are from the start of 1970.
Unit: TypeAlias = Literal["number", "date", "moment", "time", "duration"]

EPOCH = datetime(1970, 1, 1)
DAY = 86_400

_DATE, _CLOCK = r"\d{4}-\d\d-\d\d", r"\d\d:\d\d:\d\d(?:\.\d+)?"
_SECONDS = {"d": DAY, "h": 3600, "m": 60, "s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}
_PART = rf"-?\d+(?:{'|'.join(_SECONDS)})"
_SPELLINGS: dict[Unit, str] = {
    "date": _DATE,
    "moment": rf"{_DATE}[ T]{_CLOCK}(?:Z|[+-]\d\d:?\d\d)?",
    "time": _CLOCK,
    "duration": rf"{_PART}(?: {_PART})*",
}
#: Levels such as "3m" and "12m" alone are more likely labels, of months or metres, than durations.
_AMBIGUOUS = r"^\d+m$"


def on_a_line(values: pl.Series, levels: pl.Series) -> tuple[pl.Series, pl.Series, Unit]:
    """One feature's `value` and `level`, with times moved from the second to the first."""
    if values.count() or not levels.count():
        return values, levels, "number"
    first = str(levels[levels.is_not_null().arg_max() or 0])
    for unit, spelling in _SPELLINGS.items():
        if re.fullmatch(spelling, first):
            distinct = levels.drop_nulls().unique()
            texts = distinct.cast(pl.String).alias("text")
            if not texts.str.contains(f"^(?:{spelling})$").all():
                break
            seconds = texts.to_frame().select(_seconds(unit)).to_series()
            if seconds.has_nulls() or (unit == "duration" and texts.str.contains(_AMBIGUOUS).all()):
                break
            codes = distinct.to_physical()
            placed = levels.to_physical().replace_strict(codes, seconds, default=None)
            return placed.alias(values.name), levels.clear(len(levels)), unit
    return values, levels, "number"


def with_times(lines: pl.DataFrame, prefix: str = "") -> tuple[pl.DataFrame, Unit]:
    """`on_a_line`, for the columns of a frame."""
    values, levels, unit = on_a_line(lines[f"{prefix}value"], lines[f"{prefix}level"])
    return lines if unit == "number" else lines.with_columns(values, levels), unit


def _seconds(unit: Unit) -> pl.Expr:
    text = pl.col("text")
    if unit == "duration":
        return pl.sum_horizontal(
            text.str.extract(rf"(-?\d+){name}(?: |$)").cast(pl.Float64) * size
            for name, size in _SECONDS.items()
        )
    # A moment is placed by the clock of its own time zone, as its text reads.
    day = pl.lit("1970-01-01") if unit == "time" else text.str.head(10)
    clock = text.str.extract(f"({_CLOCK})").fill_null("00:00:00")
    moment = (day + " " + clock).str.to_datetime("%F %T%.f", time_unit="us", strict=False)
    return moment.dt.epoch("us") / 1e6


def time_text(seconds: float, unit: Unit) -> str:
    """`2022-01-08`, `2022-01-08 10:30`, `10:30` or `2d 3h`."""
    if unit == "duration":
        left, parts = abs(seconds), []
        for name in ("d", "h", "m"):
            count, left = divmod(left, _SECONDS[name])
            parts += [f"{count:.0f}{name}"] if count else []
        parts += [f"{left:.6g}s"] if left or not parts else []
        return "\N{MINUS SIGN}" * (seconds < 0) + " ".join(parts[:2])
    day, clock = as_moment(seconds).isoformat(" ", "milliseconds").split()
    clock = clock.removesuffix(".000").removesuffix(":00")
    if unit == "time":
        return clock
    return day if unit == "date" or clock == "00:00" else f"{day} {clock}"


def as_moment(seconds: float) -> datetime:
    """The nearest moment that Python can hold."""
    first, last = ((end - EPOCH).total_seconds() for end in (datetime.min, datetime.max))
    return EPOCH + timedelta(seconds=min(max(seconds, first), last - 1))

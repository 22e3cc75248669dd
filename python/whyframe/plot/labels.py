"""Numbers, values and axis titles, as a person would write them."""

import math
from collections.abc import Iterable, Mapping
from typing import Any
from unicodedata import east_asian_width

import polars as pl

from whyframe.frames.schema import OTHER

MISSING = "(missing)"
MINUS = "\N{MINUS SIGN}"
TIMES = "\N{MULTIPLICATION SIGN}"

_QUANTITIES = {"log": "log prediction"}


def number(value: float, digits: int = 4) -> str:
    """A feature's value: `54`, `2013`, `15,024`, `0.1235`. Whole digits are never rounded."""
    size = abs(value)
    if 1e4 <= size < 1e15:
        text = f"{value:,.0f}"
    elif 10**digits - 0.5 <= size < 1e4:
        text = f"{value:.0f}"
    else:
        text = f"{value + 0.0:.{digits}g}"
    return text.replace("-", MINUS, 1) if value < 0 else text


def amounts(values: Iterable[float], *, signed: bool = False) -> list[str]:
    """Amounts in one unit, all to the decimals that give the largest three digits."""
    values = list(values)
    largest = max(map(abs, values), default=0.0) or 1.0
    decimals = max(0, 2 - math.floor(math.log10(largest)))
    form = f",.{decimals}f" if decimals <= 6 and largest < 1e12 else ".3g"

    def write(value: float) -> str:
        size = format(abs(value), form)
        if size == format(0, form):
            return size
        return MINUS + size if value < 0 else f"+{size}" if signed else size

    return list(map(write, values))


def value_text(value: float | None, level: str | None) -> str:
    """A line's `value` or `level`, whichever it has."""
    if level is not None:
        return level
    return MISSING if value is None or math.isnan(value) else number(value)


def value_label(feature: str, value: float | None, level: str | None) -> str:
    """`age = 54`, `sex = Female` or `occupation is missing`."""
    if level is None and (value is None or math.isnan(value)):
        return f"{feature} is missing"
    return f"{feature} = {value_text(value, level)}"


def quantity(scale: str, output: str) -> str:
    """What is explained: `log-odds of >50K`, `prediction of price` or `prediction`."""
    if output == "prediction":
        return _QUANTITIES.get(scale, scale)
    # An output without a label is a bare number, and "probability of 1" would read as certainty.
    if output.isdecimal():
        output = f"{'class' if scale in ('log-odds', 'probability') else 'output'} {output}"
    return f"{_QUANTITIES.get(scale, scale)} of {output}"


def contribution_title(scale: str, output: str) -> str:
    """`contribution to the log-odds of >50K`."""
    return f"contribution to the {quantity(scale, output)}"


def row_name(row: object, noun: str = "row") -> str:
    """`row 3`. An id that is a text is a name already."""
    return row if isinstance(row, str) and not row.isdecimal() else f"{noun} {row}"


def _cohort_text(value: object) -> str:
    return MISSING if value is None else str(value)


def cohort_texts(keys: pl.DataFrame) -> pl.Series:
    """`Female, JFK` for each line of some cohort columns."""
    return pl.Series(
        (", ".join(map(_cohort_text, key)) for key in keys.iter_rows()), dtype=pl.String
    )


def cohort_label(names: Iterable[str], values: Iterable[object]) -> str:
    """`sex = Female, origin = JFK`."""
    pairs = zip(names, values, strict=True)
    return ", ".join(f"{name} = {_cohort_text(value)}" for name, value in pairs)


def term_name(line: Mapping[str, Any]) -> str:
    """The name of a view's line: a feature, a pair of features, or those that it folds."""
    feature: str = line["feature"]
    if feature == OTHER:
        noun = "effect" if "other" in line else "feature"
        count = line.get("folded")
        return f"1 other {noun}" if count == 1 else f"{count or 'all'} other {noun}s"
    return f"{feature} {TIMES} {line['other']}" if _is_pair(line) else feature


def term_label(line: Mapping[str, Any]) -> str:
    """The name of a view's line with the row's values: `age = 54`."""
    if line["feature"] == OTHER:
        return term_name(line)
    label = value_label(line["feature"], line["value"], line["level"])
    if _is_pair(line):
        label += f" {TIMES} {value_label(line['other'], line['other_value'], line['other_level'])}"
    return label


def term_values(line: Mapping[str, Any]) -> str:
    """The row's values alone: `54`."""
    text = value_text(line["value"], line["level"])
    if _is_pair(line):
        text += f" {TIMES} {value_text(line['other_value'], line['other_level'])}"
    return text


def _is_pair(line: Mapping[str, Any]) -> bool:
    return line.get("other") not in (None, line["feature"])


def text_width(text: str, size: float) -> float:
    """About how many pixels a text takes, erring on the wide side."""

    def ems(letter: str) -> float:
        if letter in "MWmw@%" or east_asian_width(letter) in "WF":
            return 1.0
        return 0.33 if letter in " !'(),-./:;I[]fijlrt" else 0.75 if letter.isupper() else 0.58

    return size * sum(map(ems, text))

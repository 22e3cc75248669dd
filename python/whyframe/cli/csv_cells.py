"""From the text of a CSV column to numbers or labels, without guessing."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from unicodedata import normalize

import polars as pl

from whyframe.cli.columns import Known

Reader = Callable[[pl.Series], pl.Series]
#: How R, pandas, databases and spreadsheets write a missing value, in lower case.
_MISSING = ["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n"]
_TRUTH = {"true": "1", "false": "0"}
_NUMERIC = r"^[-+]?([0-9.,]+(e[-+]?[0-9]+)?|inf(inity)?)$"
_WHOLE = r"^(0|-?[1-9][0-9]{0,17})$"


@dataclass
class BadCell(Exception):
    position: int
    text: str
    #: The end of a sentence that names the cell, and a remedy.
    fault: str


def reader(sample: pl.Series, known: Known, decimal_comma: bool) -> Reader:
    """The first rows settle whatever the model leaves open."""
    if known.kind == "carried" or (known.kind == "text" and not known.labels):
        return _as_it_is
    numbers = partial(_numbers, decimal_comma=decimal_comma)
    present = _plain(sample).drop_nulls()
    if known.labels:
        # Whole numbers are codes, unless they could be labels.
        codes = {str(code) for code in range(len(known.labels))}
        found, spelled = set(present.unique()), set(map(_digits, known.labels))
        if found and found <= codes - spelled and None in spelled:
            return numbers
        return _Labels(known.labels)
    if len(present) and present.is_in(list(_TRUTH)).all():
        return _booleans
    # Anything that was meant as a number, so that a stray spelling is reported and not a label.
    numeric = present.str.contains(_NUMERIC)
    if known.kind == "numbers":
        # Labels throughout are left to the model, which knows what to suggest.
        is_text = len(present) and not present.str.contains("[0-9]|inf").any()
    else:
        is_text = not numeric.all() or present.str.contains("^0[0-9]+$").any()
    return _as_it_is if is_text else numbers


def is_number(text: str) -> bool:
    """Also if it is missing."""
    return text.lower() in _MISSING or re.fullmatch(_NUMERIC, text.lower()) is not None


def has_decimal_commas(lines: Sequence[str]) -> bool:
    return any(re.search(r"(^|;)-?\d+,\d+(;|$)", line) for line in lines)


def _as_it_is(column: pl.Series) -> pl.Series:
    return column


def _plain(column: pl.Series) -> pl.Series:
    """Trimmed and in lower case, with null for any spelling of a missing value."""
    return column.str.strip_chars().str.to_lowercase().replace(_MISSING, None)


def _refuse(column: pl.Series, bad: pl.Series, fault: str) -> None:
    if bad.any():
        position = bad.arg_true()[0]
        raise BadCell(position, column[position], fault)


def _numbers(column: pl.Series, decimal_comma: bool) -> pl.Series:
    text = column
    if decimal_comma:
        _refuse(
            column,
            column.str.contains(r"\.[0-9]"),
            "but with --decimal-comma a number may not hold a point. Leave that option out, or "
            "save the numbers without separators of thousands.",
        )
        text = column.str.replace(",", ".", literal=True)
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() == column.null_count():
        return numbers
    text = _plain(text).replace(_TRUTH).str.replace("\N{MINUS SIGN}", "-", literal=True)
    numbers = text.cast(pl.Float64, strict=False)
    bad = numbers.is_null() & text.is_not_null()
    remedy = "Correct or empty the cell, and save numbers without units or separators of thousands."
    if not decimal_comma and text.filter(bad).head(1).str.contains(r"^[-+]?[0-9]*,[0-9]").any():
        remedy = (
            "If that comma is a decimal point, add --decimal-comma. If it separates thousands, "
            "save the numbers without it."
        )
    _refuse(column, bad, f"which is not a number. {remedy}")
    return numbers


def _booleans(column: pl.Series) -> pl.Series:
    text = _plain(column).replace(_TRUTH)
    fault = "where the first rows have true or false. Spell the whole column in one way."
    _refuse(column, ~text.is_in(list(_TRUTH.values())), fault)
    return text == "1"


def _digits(label: str) -> str | None:
    """A label that a spreadsheet would take for a whole number, as it would then write it."""
    found = re.fullmatch(r"0*([0-9]+)(\.0+)?", label)
    return found[1] if found else None


def _form(label: str) -> str:
    """A label without the differences that nobody can see."""
    return normalize("NFC", label.strip())


class _Labels:
    """A label that the model knows is never touched. Any other is tidied."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._labels = set(labels)
        self._by_form = {_form(own): own for own in labels}
        self._by_digits = {digits: own for own in labels if (digits := _digits(own))}

    def __call__(self, column: pl.Series) -> pl.Series:
        changes: dict[str, str | None] = {}
        for text in set(column.drop_nulls().unique()) - self._labels:
            trimmed = _form(text)
            if trimmed in self._by_form:
                changes[text] = self._by_form[trimmed]
            elif trimmed.lower() in _MISSING:
                changes[text] = None
            elif (lookalike := self._by_digits.get(_digits(trimmed) or "")) is not None:
                fault = (
                    f"where the model knows {lookalike!r}. A spreadsheet may have taken the label "
                    "for a number: save that column as text."
                )
                _refuse(column, column == text, fault)
        return column.replace(changes) if changes else column


def lossless_types(cells: pl.LazyFrame) -> list[pl.DataType]:
    """For each column, the type that gives back the same text. So `007` stays text."""
    dtypes = [pl.Int64(), pl.Float64(), pl.Boolean()]

    def fits(column: pl.Expr) -> pl.Expr:
        whole = column.str.contains(_WHOLE)
        same = column.cast(pl.Float64, strict=False).cast(pl.String)
        real = (same == column) | (same == column + ".0")
        tests = (whole, column.is_null() | real.fill_null(False), column.is_in(list(_TRUTH)))
        return pl.concat_list(test.all() for test in tests)

    names = cells.collect_schema().names()
    found = cells.select(fits(pl.col(name)).alias(name) for name in names).collect().row(0)
    return [dtypes[own.index(True)] if any(own) else pl.String() for own in found]


def typed(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    return column.cast(pl.String) == "true" if dtype == pl.Boolean else column.cast(dtype)

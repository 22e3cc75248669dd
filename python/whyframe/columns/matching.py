"""Finds a model's features among a frame's columns."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

import polars as pl
import polars.selectors as cs

from whyframe.errors import WhyframeError, listing
from whyframe.models.model import Model


def match_columns(
    model: Model, columns: Sequence[str], spare: Sequence[str] = (), table: str = "data"
) -> list[str]:
    """The frame's name for each feature. `spare` columns are there to be carried along."""
    if model.features is None:
        return _by_position(model, columns, spare, table)
    if model.features == tuple(columns):
        return list(columns)
    present = set(columns)
    found = [name if name in present or name in model.optional else None for name in model.features]
    if model.underscores and None in found:
        found = [
            own or _with_spaces(name, columns)
            for own, name in zip(found, model.features, strict=True)
        ]
    missing = [name for own, name in zip(found, model.features, strict=True) if own is None]
    if missing:
        unused = {name.lower(): name for name in columns if name not in found}
        close = [unused[name] for name in get_close_matches(missing[0].lower(), unused, n=1)]
        guess = f" (is {missing[0]!r} called {close[0]!r}?)" if close else ""
        raise WhyframeError(
            f"The {table} lacks {listing(missing)}, which the model needs{guess}. "
            f"Add or rename the column. The {table} has {listing(columns)}."
        )
    return [name for name in found if name is not None]


def model_columns(
    model: Model, frame: pl.DataFrame, spare: Sequence[str] = (), table: str = "data"
) -> pl.DataFrame:
    """The model's columns of a frame, in the model's order. Absent optional ones are null."""
    columns = frame.columns
    matched = match_columns(model, columns, spare, table)
    if absent := model.optional.difference(columns):
        frame = frame.with_columns(pl.lit(None).alias(name) for name in absent)
    return frame if matched == columns else frame[matched]


def _by_position(
    model: Model, columns: Sequence[str], spare: Sequence[str], table: str
) -> list[str]:
    for candidates in (list(columns), [name for name in columns if name not in spare]):
        if len(candidates) == model.feature_count:
            return candidates
    raise WhyframeError(
        f"The model was fitted without column names on {model.feature_count} columns, but the "
        f"{table} has {len(columns)}. Name the model's columns, in order, with features=."
    )


def _with_spaces(name: str, columns: Sequence[str]) -> str | None:
    candidates = [column for column in columns if column.replace(" ", "_") == name]
    if len(candidates) > 1:
        raise WhyframeError(
            f"The model's feature {name!r} could be any of the columns {listing(candidates)}. "
            "Name the model's columns, in order, with features=."
        )
    return candidates[0] if candidates else None


def candidates(model: Model) -> pl.Expr:
    """Selects every column that `match_columns` might choose, before the frame is known."""
    if model.features is None:
        return cs.all()
    # A pattern, because Polars reads some plain names, such as "*", as patterns of their own.
    names = (re.sub(r"[^\w ]", lambda sign: f"\\x{{{ord(sign[0]):x}}}", n) for n in model.features)
    pattern = "|".join(names)
    return cs.matches(f"^(?:{pattern.replace('_', '[ _]') if model.underscores else pattern})$")

"""Confirms, on mixed rows, what steps of other libraries say of their columns."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from whyframe.arrays import Integers
from whyframe.columns.series import take, take_rows
from whyframe.errors import WhyframeError, listing
from whyframe.models.check import same_results, telling_rows

#: Fewer rows than this differ too little to settle the matter, so later ones are tried too.
ENOUGH_ROWS = 8
_TRIED_ROWS = 16


def check_columns_apart(
    transform: Callable[[pl.DataFrame], Sequence[pl.Series]],
    rows: pl.DataFrame,
    sources: Sequence[tuple[int, ...]],
    steps: Sequence[str],
) -> None:
    """Each output must follow its source column, whichever rows the other columns come from.

    Rows are paired, and each bit of a column's position says from which of the two it is taken.
    Any two columns differ in some bit, so each is seen to change while the other stays.
    """
    rows = take_rows(rows, telling_rows(rows, _TRIED_ROWS))
    places = np.arange(rows.height)
    partners = np.roll(places, 1)
    bits = np.arange(rows.width.bit_length())

    def taken(column: int) -> Integers:
        """The rows themselves come first, then their mixtures."""
        sides = (column >> bits & 1).astype(bool)
        return np.append(places, np.where(np.append(sides, ~sides)[:, None], partners, places))

    mixed = pl.DataFrame([take(column, taken(at)) for at, column in enumerate(rows)])
    for column, source in zip(transform(mixed), sources, strict=True):
        expected = take(column, taken(source[0]) if source else np.zeros(len(column), int))
        if not (column.equals(expected) or same_results(column.to_frame(), expected.to_frame())):
            origin = repr(rows.columns[source[0]]) if source else "no column"
            raise WhyframeError(
                f"By the fitted state of {listing(steps)}, one of the Pipeline's columns comes "
                f"from {origin} alone, but it changes with other columns or rows, so an "
                "explanation would be wrong. Explain pipeline.predict or pipeline.predict_proba "
                "against a background, which treats the Pipeline as a black box."
            )

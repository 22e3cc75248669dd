"""The first-use check: our scores against the library's own, on the user's own rows."""

import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from whyframe.arrays import Floats, Integers
from whyframe.columns.series import is_number, is_ordered, is_text, take_rows
from whyframe.columns.tables import as_frame
from whyframe.errors import WhyframeError
from whyframe.libraries import is_from

#: Extremes and rare levels are sought in this many rows and columns. Gaps are sought in all.
_SEARCHED_ROWS, _SEARCHED_COLUMNS = 1 << 14, 64


def telling_rows(rows: pl.DataFrame, most: int) -> Integers:
    """The positions of rows that differ: with gaps, rare levels and extremes, and some of any."""
    if rows.height <= most:
        return np.arange(rows.height)
    gapped = [at for at, count in enumerate(rows.null_count().row(0)) if count]
    chosen = [rows.to_series(at).alias("").is_null().arg_max() for at in gapped[: most // 2]]
    step = -(-rows.height // _SEARCHED_ROWS)
    searched = rows[:, :: -(-rows.width // _SEARCHED_COLUMNS)].gather_every(step)
    rare, extreme = [], []
    for at, column in enumerate(searched):
        cells = pl.col(str(at))
        if is_text(column):
            rare.append(pl.len().over(cells).arg_min())
        elif is_ordered(column) and column.dtype != pl.Decimal:
            extreme += [cells.arg_min(), cells.arg_max()]
            rare += [cells.is_nan().arg_max()] if column.dtype.is_float() else []
    searched.columns = list(map(str, range(searched.width)))
    if searches := {str(at): search for at, search in enumerate(rare + extreme)}:
        chosen += [at * step for at in searched.select(**searches).row(0) if at is not None]
    spread = np.linspace(0, rows.height - 1, most // 4).astype(int).tolist()
    return np.array(sorted(list(dict.fromkeys(spread + chosen))[:most]))


def same_results(first: Any, second: Any) -> bool | None:
    """Whether two results of a model or a step agree. None if they differ even in shape."""
    if isinstance(first, list) and all(np.ndim(part) == 2 for part in first):
        first, second = np.hstack(first), np.hstack(second)
    if np.shape(first) != np.shape(second):
        return None
    if is_from(first, "scipy") and is_from(second, "scipy"):
        first, second = first.tocsr(), second.tocsr()
        used = np.union1d(first.indices, second.indices)
        return bool(
            np.allclose(first[:, used].toarray(), second[:, used].toarray(), equal_nan=True)
        )
    tables = (as_frame(np.asarray(r) if isinstance(r, list) else r) for r in (first, second))
    return all(map(_same_column, *tables))


def _same_column(first: pl.Series, second: pl.Series) -> bool:
    if not all(is_number(column) or column.dtype == pl.Null for column in (first, second)):
        return first.cast(pl.String).to_list() == second.cast(pl.String).to_list()
    ours, theirs = (column.cast(pl.Float64).to_numpy() for column in (first, second))
    spread = np.nanmax(np.abs(ours), initial=0.0, where=np.isfinite(ours))
    return bool(np.allclose(ours, theirs, rtol=1e-6, atol=1e-7 * spread, equal_nan=True))


def check_rows_apart(
    score: Callable[[pl.DataFrame], Floats], rows: pl.DataFrame, scores: Floats, crowd: int = 0
) -> None:
    """Refuse a model whose score is not a function of the row. `scores` has a line an output.

    Half of the rows are scored again, in reverse. If that moves them at all, which may be mere
    rounding, they are scored once more beside `crowd` copies of one row.
    """
    if rows.height < 4:
        return
    half = np.arange(rows.height)[::-1][: rows.height // 2]
    first, again = scores[:, half], score(take_rows(rows, half))
    if crowd and again.shape == first.shape and not np.allclose(again, first, rtol=1e-9, atol=0):
        crowded = score(take_rows(rows, np.append(half, np.zeros(crowd, int))))[:, : len(half)]
        again = np.where(np.abs(crowded - first) > np.abs(again - first), crowded, again)
    # Wide enough for half precision, whose rounding varies with the batch.
    slack = 0.01 * np.ptp(scores, axis=1) + 0.002 * np.abs(scores).max(axis=1)
    # Rounding may also break a tie, as between neighbours, so the odd row may differ by more.
    if again.shape != first.shape or (slack < np.abs(again - first).T).any(axis=1).mean() > 0.25:
        raise WhyframeError(
            "The model gave the same rows other scores in another batch, so an explanation "
            "would be wrong. Make each score depend on its own row alone: replace means, "
            "ranks and the like with constants, keep the rows' order, and turn dropout off."
        )


def check_same_meaning(*sides: tuple[Callable[[pl.DataFrame], Floats], pl.DataFrame]) -> None:
    """The background must score alike as it was stored and in the data's types."""
    chosen = telling_rows(sides[0][1], 32)
    if not same_results(*(predict(take_rows(rows, chosen)).T for predict, rows in sides)):
        raise WhyframeError(
            "The data and the background hold some column in different types, or with different "
            "categories, and the model's predictions depend on that. Give both the types that the "
            "model was fitted on."
        )


def mismatch(ours: Floats, theirs: Floats) -> WhyframeError:
    """Both have a line for each row."""
    at = int(np.abs(ours - theirs).max(axis=1).argmax()) if ours.shape == theirs.shape else 0
    return WhyframeError(
        f"For one of these rows the model predicts {theirs[at, :4]}, where whyframe's reading of "
        f"it gives {ours[at, :4]}, so an explanation would be wrong. The model may have changed "
        "since the Explainer was made, or use a frame's index or a feature of a newer library "
        "version. Make a new Explainer or, with a background, explain a function of a frame."
    )


class Reference(ABC):
    """The library's own raw scores, which ours must match before anything is explained.

    Both methods give a line for each row, and get the model's encoder.
    """

    #: Relative to the largest score, or to the intercept and the leaves that add up to it.
    tolerance: float = 1e-9

    @abstractmethod
    def of_table(self, table: Any, encoder: Any) -> ArrayLike:
        """Of the user's own table. It raises if the library cannot take that."""

    @abstractmethod
    def of_rows(self, rows: pl.DataFrame, encoder: Any) -> ArrayLike:
        """Of Polars rows, which the encoder helps to put in a form that the library takes."""

    def scores(self, rows: Callable[[], pl.DataFrame], untouched: Any, encoder: Any) -> ArrayLike:
        """Of the untouched table if there is one that will do, and otherwise of the rows."""
        try:
            if untouched is not None:
                return self.of_table(untouched, encoder)
        except WhyframeError:
            raise
        except Exception:  # The libraries refuse some rows that their trees can score.
            pass
        return self.of_rows(rows(), encoder)


@dataclass(frozen=True)
class PackedReference:
    """A reference in a pickle. It stays packed until it is needed, as is its library."""

    content: bytes

    @staticmethod
    def of(reference: Reference) -> "PackedReference":
        import cloudpickle

        return PackedReference(cloudpickle.dumps(reference))

    def unpack(self) -> Reference | None:
        """None where the library is not installed."""
        try:
            reference: Reference = pickle.loads(self.content)
        except ImportError:
            return None
        return reference

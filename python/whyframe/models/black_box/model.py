"""The model that is known only by its answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from whyframe.arrays import Floats, Integers
from whyframe.errors import WhyframeError
from whyframe.frames.cells import take
from whyframe.models.black_box.scores import read_scores
from whyframe.models.coding import as_text, is_text
from whyframe.models.model import Model
from whyframe.progress import Advance

Scorer = Callable[[pl.DataFrame], object]

#: Enough to repay a Pipeline's start-up, and few enough for a model that widens its rows.
_ROWS_A_CALL = 1 << 16
#: So that one call's rows stay in cache, and the next call can reuse their memory.
_CELLS_A_CALL = 1 << 21
_TRIAL_ROWS = 16


def rows_a_call(columns: int) -> int:
    return max(min(_ROWS_A_CALL, _CELLS_A_CALL // columns), 1)


@dataclass(kw_only=True, eq=False)
class BlackBox(Model):
    raw: Scorer
    #: The model's own response, where that is not `link` of the raw score.
    response: Scorer | None = None
    #: The object that the user passed.
    source: object = None
    #: Why a model of a tree library is not read as trees.
    reason: str | None = None
    #: The background's types, which the model is known to accept.
    dtypes: tuple[pl.DataType, ...] | None = None
    #: The positions of the features that a Pipeline encodes as labels, whatever their type.
    labelled: frozenset[int] = frozenset()

    def predict(self, rows: pl.DataFrame, advance: Advance | None = None) -> Floats:
        return self._score(self.raw, rows, advance)

    def respond(self, rows: pl.DataFrame, advance: Advance | None = None) -> Floats:
        if self.response is None:
            return super().respond(rows, advance)
        return self._score(self.response, rows, advance)

    def shown(self, rows: pl.DataFrame) -> Sequence[pl.Series]:
        return [as_text(own) if at in self.labelled else own for at, own in enumerate(rows)]

    def text_features(self) -> frozenset[int]:
        empty = (pl.Series(dtype=dtype) for dtype in self.dtypes or ())
        return frozenset(at for at, column in enumerate(empty) if is_text(column))

    def _score(self, scorer: Scorer, rows: pl.DataFrame, advance: Advance | None) -> Floats:
        scores = np.empty((self.width, rows.height))
        if self.dtypes is not None and tuple(rows.dtypes) != self.dtypes:
            rows = pl.DataFrame(list(map(cast_like, rows, self.dtypes)))
        step = rows_a_call(rows.width)
        for start in range(0, rows.height, step):
            part = rows.slice(start, step)
            # The copy shares its buffers, and keeps a model's in-place edits from our frame.
            found, _ = read_scores(scorer(part.clone()), part)
            if len(found) != self.width:
                raise WhyframeError(
                    f"The model returned {len(found)} outputs, not {self.width}. It must always "
                    "return the same number, and needs a background to show how many that is."
                )
            scores[:, start : start + step] = found
            if advance is not None:
                advance(part.height)
        return scores


def cast_like(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Labels, or nulls alone, in the background's type if that holds them all. Others stay."""
    if column.dtype == dtype or dtype == pl.Null:
        return column
    if column.null_count() == len(column):
        return pl.Series(dtype=dtype).clear(len(column)).alias(column.name)
    if is_text(column) and is_text(pl.Series(dtype=dtype)):
        text = column.alias("").cast(pl.String)  # Polars may read a name as a pattern.
        cast = text.cast(dtype, strict=False)
        return (cast if cast.null_count() == text.null_count() else text).alias(column.name)
    return column


def trial_rows(background: pl.DataFrame) -> pl.DataFrame:
    """A few rows from all over the background, on which to learn what a model returns."""
    if background.is_empty():
        raise WhyframeError("The background has no rows. Give at least one reference row.")
    chosen = np.linspace(0, background.height - 1, min(background.height, _TRIAL_ROWS))
    return _rows_at(background, chosen.astype(int))


def _rows_at(frame: pl.DataFrame, positions: Integers) -> pl.DataFrame:
    return pl.DataFrame([take(column, positions) for column in frame])


def try_out(scorer: Scorer, rows: pl.DataFrame) -> tuple[Floats, tuple[str, ...] | None]:
    """`read_scores` of some rows, refusing a model whose score is not a function of the row."""
    scores, names = read_scores(scorer(rows.clone()), rows)
    if rows.height >= 4:
        fewer = _rows_at(rows, np.arange(rows.height)[::-1][: rows.height // 2])
        again, _ = read_scores(scorer(fewer.clone()), fewer)
        # Wide enough for half precision, whose rounding varies with the batch.
        slack = 0.01 * np.ptp(scores, axis=1) + 0.002 * np.abs(scores).max(axis=1)
        first = scores[:, ::-1][:, : fewer.height]
        if again.shape != first.shape or (slack < np.abs(again - first).T).any():
            raise WhyframeError(
                "The model gave the same rows other scores in another batch, so an explanation "
                "would be wrong. Make each score depend on its own row alone: replace means, "
                "ranks and the like with constants, keep the rows' order, and turn dropout off."
            )
    return scores, names

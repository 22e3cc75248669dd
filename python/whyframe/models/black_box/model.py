"""The model that is known only by its answers."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from whyframe.arrays import Floats, Integers
from whyframe.columns.coding import Levels, with_codes
from whyframe.columns.matching import model_columns
from whyframe.columns.series import as_text, cast_like, is_text, take
from whyframe.errors import WhyframeError
from whyframe.models.black_box.scores import read_scores
from whyframe.models.model import Model, ReadOptions
from whyframe.progress import Advance

Scorer = Callable[[pl.DataFrame], object]

#: Enough to repay a Pipeline's start-up, and few enough for a model that widens its rows.
_ROWS_A_CALL = 1 << 15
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
    #: From `categories=`: the features that the model takes as codes, by position.
    levels: Mapping[int, Levels] = field(default_factory=dict)

    def predict(self, rows: pl.DataFrame, advance: Advance | None = None) -> Floats:
        return self._score(self.raw, rows, advance)

    def predict_response(self, rows: pl.DataFrame, advance: Advance | None = None) -> Floats:
        if self.response is None:
            return super().predict_response(rows, advance)
        return self._score(self.response, rows, advance)

    def display_columns(self, rows: pl.DataFrame) -> Sequence[pl.Series]:
        def show(at: int, column: pl.Series) -> pl.Series:
            if at in self.levels:
                return self.levels[at].shown(column)
            return as_text(column) if at in self.labelled else column

        return [show(at, column) for at, column in enumerate(rows)]

    def text_features(self) -> frozenset[int]:
        return frozenset(at for at, dtype in enumerate(self.dtypes or ()) if _is_text(dtype))

    def accept_labels(self, hints: ReadOptions, known: Collection[int] = ()) -> None:
        """Apply `categories=`, except to the features whose labels the model knows itself."""
        places = {name: at for at, name in enumerate(self.features or ())}
        self.levels = {
            places[name]: Levels(labels, unseen=None, numbers="codes")
            for name, labels in hints.categories.items()
            if name in places and places[name] not in known
        }

    def coded(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows as the model takes them, in a frame of their own that it may edit in place."""
        return with_codes(rows, self.levels)

    def trial_rows(self, background: pl.DataFrame) -> pl.DataFrame:
        """A few coded rows from all over the background, on which to learn what the model returns.

        Also notes the background's types.
        """
        if background.is_empty():
            raise WhyframeError("The background has no rows. Give at least one reference row.")
        chosen = np.linspace(0, background.height - 1, min(background.height, _TRIAL_ROWS))
        rows = _rows_at(background, chosen.astype(int))
        unnamed = rows.columns == [f"column_{at}" for at in range(self.feature_count)]
        if unnamed and self.features is not None and set(self.features) != set(rows.columns):
            rows.columns = list(self.features)
        rows = model_columns(self, rows, (), "background")
        self.dtypes = tuple(rows.dtypes)
        return self.coded(rows)

    def _score(self, scorer: Scorer, rows: pl.DataFrame, advance: Advance | None) -> Floats:
        scores = np.empty((self.n_outputs, rows.height))
        if self.dtypes is not None and tuple(rows.dtypes) != self.dtypes:
            rows = pl.DataFrame(list(map(cast_like, rows, self.dtypes)))
        step = rows_a_call(rows.width)
        for start in range(0, rows.height, step):
            part = rows.slice(start, step)
            found, _ = read_scores(scorer(self.coded(part)), part)
            if len(found) != self.n_outputs:
                raise WhyframeError(
                    f"The model returned {len(found)} outputs, not {self.n_outputs}. It must "
                    "always return the same number, and needs a background to show how many that "
                    "is."
                )
            scores[:, start : start + step] = found
            if advance is not None:
                advance(part.height)
        return scores


def _is_text(dtype: pl.DataType) -> bool:
    return is_text(pl.Series(dtype=dtype))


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
        # Rounding may also break a tie, as between neighbours, so the odd row may differ by more.
        if (
            again.shape != first.shape
            or (slack < np.abs(again - first).T).any(axis=1).mean() > 0.25
        ):
            raise WhyframeError(
                "The model gave the same rows other scores in another batch, so an explanation "
                "would be wrong. Make each score depend on its own row alone: replace means, "
                "ranks and the like with constants, keep the rows' order, and turn dropout off."
            )
    return scores, names

"""The flat ensemble that every tree library is read into."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from whyframe import _native
from whyframe.arrays import Floats, even_slices
from whyframe.caching import cached_property
from whyframe.columns.coding import Coding, Levels, Numbers
from whyframe.columns.few_rows import FEW_ROWS, FrameColumns
from whyframe.errors import WhyframeError
from whyframe.models.model import Model
from whyframe.progress import Advance

CHECKED_ROWS = 16
_ENCODED_CELLS = 1 << 25


class Tree:
    """One tree, as arrays with an entry a node. Node 0 is the root; unreachable ones are ignored.

    A row goes left if its input is at most `threshold` or, at a node in `sets`, if its input,
    truncated, is listed there. A missing input follows `missing_left`. At a leaf `left` is
    negative, and `value` holds what it adds to `output`, or to several outputs from that one on.
    """

    def __init__(
        self,
        *,
        left: ArrayLike,
        right: ArrayLike,
        input: ArrayLike,
        threshold: ArrayLike,
        missing_left: ArrayLike,
        cover: ArrayLike,
        value: ArrayLike,
        output: int = 0,
        sets: Mapping[int, Sequence[int]] | None = None,
    ) -> None:
        self.left = np.ascontiguousarray(left, np.int64)
        self.right = np.ascontiguousarray(right, np.int64)
        self.input = np.ascontiguousarray(input, np.int64)
        self.threshold = np.ascontiguousarray(threshold, np.float64)
        self.missing_left = np.ascontiguousarray(missing_left, np.bool_)
        self.cover = np.ascontiguousarray(cover, np.float64)
        self.value = np.ascontiguousarray(value, np.float64).ravel()
        self.output = output
        self.sets = dict(sets or {})


@dataclass(frozen=True)
class Input:
    """One way in which splits read an encoded column. Several inputs may share a column."""

    column: int
    #: Round the value to single precision first.
    single: bool = False
    #: After rounding, values in this closed range are missing, as null and NaN always are.
    missing: tuple[float, float] | None = None


class Encoder(ABC):
    """From the user's columns to those that the trees read. It must pickle."""

    @property
    @abstractmethod
    def sources(self) -> Sequence[tuple[int, ...]]:
        """For each encoded column, the positions of the features that it is made from."""

    @property
    def credited(self) -> Sequence[tuple[int, ...]]:
        """For each encoded column, those of its sources that earn its value under the covers."""
        return self.sources

    @abstractmethod
    def encode(self, rows: pl.DataFrame) -> Sequence[pl.Series]:
        """Numeric or Boolean columns."""

    def shown(self, rows: pl.DataFrame) -> Sequence[pl.Series]:
        """See `Model.display_columns`."""
        return rows.get_columns()

    def text_features(self) -> frozenset[int]:
        """See `Model.text_features`."""
        return frozenset()


@dataclass(frozen=True)
class ColumnEncoder(Encoder):
    """Each feature gives one column."""

    codings: Sequence[Coding]

    @property
    def sources(self) -> Sequence[tuple[int, ...]]:
        return [(feature,) for feature in range(len(self.codings))]

    def encode(self, rows: pl.DataFrame) -> Sequence[pl.Series]:
        columns = self._converted(rows, lambda coding, column: coding.encode(column))
        if isinstance(columns, FrameColumns) and not columns.holds_numbers():
            return [Numbers().encode(column) for column in columns]
        return columns

    def shown(self, rows: pl.DataFrame) -> Sequence[pl.Series]:
        return self._converted(rows, lambda coding, column: coding.shown(column))

    @cached_property
    def _coded(self) -> list[int]:
        """The features that are more than plain numbers."""
        return [at for at, coding in enumerate(self.codings) if type(coding) is not Numbers]

    def _converted(
        self, rows: pl.DataFrame, convert: Callable[[Coding, pl.Series], pl.Series]
    ) -> Sequence[pl.Series]:
        if 0 < rows.height <= FEW_ROWS and 2 * len(self._coded) < rows.width:
            frame = rows.clone() if self._coded else rows
            for at in self._coded:
                column = rows.to_series(at)
                frame.replace_column(at, convert(self.codings[at], column).alias(column.name))
            return FrameColumns(frame)
        return [convert(*pair) for pair in zip(self.codings, rows.get_columns(), strict=True)]

    def text_features(self) -> frozenset[int]:
        pairs = enumerate(self.codings)
        return frozenset(at for at, own in pairs if isinstance(own, Levels) and not own.numeric)


@dataclass(frozen=True)
class Reference:
    """The library's own raw prediction, which ours must match before anything is explained."""

    #: From some rows and their encoded columns to scores with a line for each row.
    predict: Callable[[pl.DataFrame, Sequence[pl.Series]], ArrayLike]
    #: Relative to the largest score, or to the intercept and the leaves that add up to it.
    tolerance: float = 1e-9


@dataclass(kw_only=True, eq=False)
class TreeModel(Model):
    """Raw scores are `intercept` plus the sum of the trees."""

    trees: Sequence[Tree]
    inputs: Sequence[Input]
    intercept: Sequence[float]
    encoder: Encoder
    #: The raw outputs are the shares of several classes, as in a forest.
    sums_to_one: bool = False
    #: Dropped once it has agreed, and when pickling.
    reference: Reference | None = None
    ensemble: _native.Ensemble = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if len(self.intercept) != self.n_outputs or not self.feature_count:
            raise WhyframeError(
                "The model is damaged: it has no features, or its base score does not match its "
                "outputs. Save or fit it again."
            )
        self._columns = len(self.encoder.sources)
        self.ensemble = _native.Ensemble(
            self.trees, self.inputs, self._columns, list(self.intercept)
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "reference": None, "ensemble": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    def encode(self, rows: pl.DataFrame) -> Sequence[pl.Series]:
        """The columns that the trees read. The first rows ever seen also test our reading."""
        columns = self.encoder.encode(rows)
        if (reference := self.reference) is not None and rows.height:
            chosen = np.linspace(0, rows.height - 1, min(rows.height, CHECKED_ROWS)).astype(int)
            index = pl.Series(chosen, dtype=pl.get_index_type())
            sample = rows[index]
            self._check(reference, sample, self.encoder.encode(sample))
            self.reference = None
        return columns

    def predict(self, rows: pl.DataFrame, advance: Advance | None = None) -> Floats:
        parts = [
            self.predict_encoded(self.encode(rows[part]), advance) for part in self.parts(rows)
        ]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)

    def parts(self, rows: pl.DataFrame) -> list[slice]:
        """Runs of rows to encode at a time, so that many encoded columns stay within memory."""
        if self._columns <= self.feature_count:
            return [slice(None)]
        return even_slices(rows.height, _ENCODED_CELLS // self._columns)

    def predict_encoded(
        self, columns: Sequence[pl.Series], advance: Advance | None = None
    ) -> Floats:
        scores = np.empty((self.n_outputs, len(columns[0])))
        self.ensemble.predict(columns, scores, advance)
        return scores

    def display_columns(self, rows: pl.DataFrame) -> Sequence[pl.Series]:
        return self.encoder.shown(rows)

    def text_features(self) -> frozenset[int]:
        return self.encoder.text_features()

    def _check(
        self, reference: Reference, rows: pl.DataFrame, columns: Sequence[pl.Series]
    ) -> None:
        ours = self.predict_encoded(columns).T
        theirs = np.asarray(reference.predict(rows, columns), np.float64).reshape(rows.height, -1)
        size = max(np.abs(ours).max(), np.abs(self.intercept).max())
        if ours.shape == theirs.shape:
            gap = np.abs(ours - theirs).max()
            # Large leaves can cancel, so the dearer bound is worked out only when needed.
            if gap <= reference.tolerance * size or gap <= reference.tolerance * self._reach():
                return
        raise WhyframeError(
            f"The model predicts {theirs.ravel()[:4]} where its trees, as whyframe reads them, "
            f"give {ours.ravel()[:4]}, so an explanation would be wrong. It may have an overridden "
            "predict method or a feature of a newer library version. Explain it as a function "
            "of a frame, with a background, instead."
        )

    def _reach(self) -> float:
        """The root of the sum of squares of each tree's largest leaf."""
        leaves = (tree.value.reshape(len(tree.left), -1)[tree.left < 0] for tree in self.trees)
        return float(np.linalg.norm([np.abs(values).max() for values in leaves]))

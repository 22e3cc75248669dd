"""How scikit-learn's trees read their columns."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from numbers import Real
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from whyframe.columns.coding import Coding, Levels, Numbers, with_codes
from whyframe.columns.series import object_text
from whyframe.errors import WhyframeError
from whyframe.models import boosters
from whyframe.models.model import ReadOptions
from whyframe.models.sklearn.steps import Unreadable
from whyframe.models.trees import ColumnEncoder, Encoder, Reference, TreeModel

_LARGEST_SINGLE = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class CompleteNumbers(Numbers):
    """A feature of a model that has no rule for missing values."""

    model: str

    def encode(self, column: pl.Series) -> pl.Series:
        column = super().encode(column)
        if column.has_nulls() or (column.dtype.is_float() and np.isnan(column.to_numpy()).any()):
            raise WhyframeError(
                f"Column {column.name!r} has missing values, on which this {self.model} cannot "
                "predict. Fill them, or drop those rows."
            )
        return column


class Columns(ColumnEncoder):
    """Categories that are numbers don't count as text, so `categories=` can label them."""

    def text_features(self) -> frozenset[int]:
        return frozenset(
            at
            for at, coding in enumerate(self.codings)
            if isinstance(coding, Levels) and not boosters.is_numbers(tuple(coding.labels))
        )


def fitted_labels(estimator: Any) -> dict[int, NDArray[Any]]:
    """For each categorical feature, its labels in code order. None can be one, but not NaN."""
    if getattr(estimator, "is_categorical_", None) is None:
        return {}
    encoder = estimator._preprocessor.transformers_[0][1]
    features = np.flatnonzero(estimator.is_categorical_).tolist()
    lists = (own[:-1] if own[-1] != own[-1] else own for own in encoder.categories_)
    return dict(zip(features, lists, strict=True))


def encoder_of(estimator: Any, takes_missing: bool) -> Columns:
    numbers = Numbers() if takes_missing else CompleteNumbers(type(estimator).__name__)
    codings: list[Coding] = [numbers] * estimator.n_features_in_
    for feature, labels in fitted_labels(estimator).items():
        if labels.dtype.kind in "mM" or any(isinstance(x, datetime | timedelta) for x in labels):
            raise Unreadable(f"This {type(estimator).__name__} has times for categories.")
        named = [
            label if isinstance(label, Real | np.bool_) else object_text(label)
            for label in labels.tolist()
            if label is not None
        ]
        null = len(named) if len(named) < len(labels) else math.nan
        codings[feature] = Levels(named, math.nan if takes_missing else None, null, "labels")
    return Columns(codings)


def reference(estimator: Any, raw_scores: Callable[[Any, Any], ArrayLike]) -> Reference:
    """`raw_scores` takes an estimator and a matrix."""

    def predict(_: pl.DataFrame, columns: Sequence[pl.Series]) -> ArrayLike:
        matrix: NDArray[Any] = boosters.as_matrix(columns)
        if not hasattr(estimator, "_predictors"):
            # These trees refuse what overflows single precision, which lies beyond every split.
            matrix = matrix.clip(-_LARGEST_SINGLE, _LARGEST_SINGLE)
        if lists := fitted_labels(estimator):
            codes, matrix = matrix, matrix.astype(object)
            for feature, labels in lists.items():
                known = ~np.isnan(codes[:, feature])
                matrix[known, feature] = labels[codes[known, feature].astype(int)]
        return raw_scores(_quiet_twin(estimator), matrix)

    return Reference(predict)


def _quiet_twin(estimator: Any) -> Any:
    """A shallow copy that takes a plain matrix without a warning, a thread pool or a log."""
    twin = copy.copy(estimator)
    vars(twin).update(n_jobs=None, verbose=0)
    parts = [twin]
    if getattr(twin, "_preprocessor", None) is not None:
        twin._preprocessor = copy.deepcopy(twin._preprocessor)
        parts += [twin._preprocessor, *twin._preprocessor.named_transformers_.values()]
    for part in parts:
        getattr(part, "__dict__", {}).pop("feature_names_in_", None)
    return twin


@dataclass(frozen=True)
class _Labelled(Encoder):
    """Turns labels into the codes that a model was fitted on, ahead of its own encoder."""

    levels: Mapping[int, Levels]
    inner: Encoder

    @property
    def sources(self) -> Sequence[tuple[int, ...]]:
        return self.inner.sources

    @property
    def credited(self) -> Sequence[tuple[int, ...]]:
        return self.inner.credited

    def coded(self, rows: pl.DataFrame) -> pl.DataFrame:
        return with_codes(rows, self.levels)

    def encode(self, rows: pl.DataFrame) -> Sequence[pl.Series]:
        return self.inner.encode(self.coded(rows))

    def shown(self, rows: pl.DataFrame) -> Sequence[pl.Series]:
        columns = list(self.inner.shown(rows))
        for at, levels in self.levels.items():
            columns[at] = levels.shown(rows.to_series(at))
        return columns

    def text_features(self) -> frozenset[int]:
        return self.inner.text_features().union(self.levels)


def accept_labels(model: TreeModel, hints: ReadOptions) -> None:
    """Apply `categories=`, except to columns whose labels the model knows itself."""
    given = boosters.given_labels(hints, model.features).items()
    known = model.text_features()
    levels = {
        at: Levels(labels, numbers="codes")
        for at, labels in given
        if at not in known and at < model.feature_count
    }
    if levels:
        encoder = model.encoder = _Labelled(levels, model.encoder)
        if (own := model.reference) is not None:
            model.reference = replace(
                own, predict=lambda rows, columns: own.predict(encoder.coded(rows), columns)
            )

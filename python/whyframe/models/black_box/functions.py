"""Functions of a Polars frame, and Polars expressions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from whyframe.errors import WhyframeError
from whyframe.models.black_box.model import BlackBox, Scorer, try_out
from whyframe.models.links import IDENTITY
from whyframe.models.model import ReadOptions

_POLARS_NOTE = (
    "whyframe calls a function with a Polars DataFrame. If yours expects another kind of table, "
    "begin it with rows.to_pandas() or rows.to_numpy()."
)


def as_expressions(source: object) -> list[pl.Expr]:
    """One expression, a list of them or a dict of them by label. Empty for anything else."""
    if isinstance(source, Mapping):
        if all(isinstance(own, pl.Expr) for own in source.values()):
            return [own.alias(str(label)) for label, own in source.items()]
        return []
    several: list[Any] = list(source) if isinstance(source, list | tuple) else [source]
    return several if all(isinstance(own, pl.Expr) for own in several) else []


@dataclass(frozen=True)
class _Select:
    expressions: Sequence[pl.Expr]

    def __call__(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.select(self.expressions)


def read_expressions(expressions: Sequence[pl.Expr], hints: ReadOptions) -> BlackBox:
    """The features are the columns that the expressions name, or all if they use a selector."""
    if not any(own.meta.has_multiple_outputs() for own in expressions):
        names = [own.meta.output_name() for own in expressions]
        if len(set(names)) < len(names):
            expressions = [own.alias(str(at)) for at, own in enumerate(expressions)]
        read = dict.fromkeys(name for own in expressions for name in own.meta.root_names())
        if hints.features is None and read:
            order = [] if hints.background is None else hints.background.columns
            features = dict.fromkeys([*(name for name in order if name in read), *read])
            hints = replace(hints, features=tuple(features))
    return read_function(_Select(expressions), hints, len(expressions))


def read_function(function: Scorer, hints: ReadOptions, width: int = 1) -> BlackBox:
    """The features are the background's columns, unless `features=` names them."""
    background, features = hints.background, hints.features
    if features is None and background is not None:
        features = tuple(background.columns)
    if not features:
        raise WhyframeError(
            "A function needs a background: rows to compare with, such as a few hundred from the "
            "training data, whose columns are its features. Pass them as "
            "Explainer(model, background)."
        )
    model = BlackBox(
        features=features, feature_count=len(features), n_outputs=width, link=IDENTITY, raw=function
    )
    model.accept_labels(hints)
    if background is not None:
        rows = model.trial_rows(background)
        try:
            scores, model.labels = try_out(function, rows)
        except (AttributeError, LookupError, TypeError) as error:
            error.add_note(_POLARS_NOTE)
            raise
        model.n_outputs = len(scores)
    return model

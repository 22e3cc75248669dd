"""Functions of a Polars frame, and Polars expressions."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from whyframe.columns.feature import UNKNOWN, Features
from whyframe.errors import WhyframeError
from whyframe.models.black_box.model import BlackBox, Scorer, trial_rows
from whyframe.models.links import IDENTITY
from whyframe.models.model import ReadOptions
from whyframe.models.snapshots import Watch

_POLARS_NOTE = (
    "whyframe calls a function with a Polars DataFrame. If yours expects another kind of table, "
    "begin it with rows.to_pandas() or rows.to_numpy()."
)


def as_expressions(source: object) -> list[pl.Expr]:
    """One expression, a list of them or a dict of them by label. Empty for anything else."""
    if isinstance(source, Mapping):
        if all(isinstance(expression, pl.Expr) for expression in source.values()):
            return [expression.alias(str(label)) for label, expression in source.items()]
        return []
    several: list[Any] = list(source) if isinstance(source, list | tuple) else [source]
    return several if all(isinstance(expression, pl.Expr) for expression in several) else []


@dataclass(frozen=True)
class _Select:
    expressions: Sequence[pl.Expr]

    def __call__(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.select(self.expressions)


def read_expressions(expressions: Sequence[pl.Expr], options: ReadOptions) -> BlackBox:
    """The features are the columns that the expressions name, or all if they use a selector."""
    if not any(expression.meta.has_multiple_outputs() for expression in expressions):
        names = [expression.meta.output_name() for expression in expressions]
        if len(set(names)) < len(names):
            expressions = [expression.alias(str(at)) for at, expression in enumerate(expressions)]
        read = dict.fromkeys(
            name for expression in expressions for name in expression.meta.root_names()
        )
        if options.features is None and read:
            order = options.columns or ()
            features = dict.fromkeys([*(name for name in order if name in read), *read])
            options = replace(options, features=tuple(features))
    return read_function(_Select(expressions), options, len(expressions))


def read_function(function: Scorer, options: ReadOptions, width: int = 1) -> BlackBox:
    """The features are the background's columns, unless `features=` names them."""
    features = options.features
    features = tuple(options.feature_columns or ()) if features is None else features
    if not features:
        raise WhyframeError(
            "A function needs a background: rows to compare with, such as a few hundred from the "
            "training data, whose columns are its features. Pass them as "
            "Explainer(model, background)."
        )
    return Function(
        features=Features(features, [UNKNOWN] * len(features)),
        n_outputs=width,
        link=IDENTITY,
        raw=function,
        watch=Watch.of(function),
    )


class Function(BlackBox):
    def tried_on(self, background: pl.DataFrame) -> BlackBox:
        model = self.copy()
        try:
            model.labels = model.try_out(self.raw, background)
        except Exception as error:  # The user's function can raise anything.
            if self._takes_numpy(trial_rows(background)):
                raise WhyframeError(
                    "The function expects a NumPy array, but whyframe calls it with a Polars "
                    f"DataFrame ({type(error).__name__}: {str(error)[:200]}). Pass "
                    "lambda rows: function(rows.to_numpy()) instead."
                ) from error
            if isinstance(error, AttributeError | LookupError | TypeError):
                error.add_note(_POLARS_NOTE)
            raise
        return model

    def _takes_numpy(self, rows: pl.DataFrame) -> bool:
        """Whether the function scores an array, and not a frame."""

        def works(scorer: Scorer) -> bool:
            with suppress(Exception):
                return bool(self.call(scorer, rows))
            return False

        return not works(self.raw) and works(lambda frame: self.raw(frame.to_numpy()))

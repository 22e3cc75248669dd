"""Shapley values of linear models: each term less its mean over the background."""

import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from whyframe.arrays import Floats
from whyframe.columns.coding import Numbers
from whyframe.errors import WhyframeError
from whyframe.frames.batch import Batch
from whyframe.libraries import home_of
from whyframe.models.black_box import BlackBox
from whyframe.outputs import Outputs
from whyframe.subject import Players, Subject

if TYPE_CHECKING:
    from whyframe.models.sklearn.preprocessing import Preprocessing

#: A model may work in single precision.
_ROUNDING = 1e-5
#: Their classes predict what their coefficients say. A subclass may do anything.
_LIBRARIES = ("sklearn", "xgboost")


class _NotLinear(Exception):
    """A sentence that says why the closed form does not apply."""


@dataclass(frozen=True)
class _Linear:
    model: BlackBox
    estimator: Any
    #: (outputs, columns), for the columns that `preprocessing` makes.
    coefficients: Floats
    intercept: Floats
    preprocessing: "Preprocessing | None"

    def terms(self, rows: pl.DataFrame, players: Players) -> tuple[Floats, Floats]:
        """Each player's term, (outputs, players, rows), and the constant, (outputs, rows)."""
        outputs, player_of = len(self.coefficients), players.of_column()
        rows, terms = self.model.coded(rows), np.zeros((outputs, len(players) + 1, rows.height))
        if self.preprocessing is None:
            for column, player, own in zip(rows, player_of, self.coefficients.T, strict=True):
                numbers = Numbers().encode(column).cast(pl.Float64).to_numpy()
                # A linear model that accepts a missing value leaves its term out.
                terms[:, player] += own[:, None] * np.where(np.isnan(numbers), 0, numbers)
        else:
            from scipy import sparse

            seats = [
                player_of[own[0]] if own else len(players) for own in self.preprocessing.sources
            ]
            output, place = np.indices(self.coefficients.shape).reshape(2, -1)
            lines = terms.reshape(outputs * (len(players) + 1), rows.height)
            places = (output * (len(players) + 1) + np.array(seats)[place], place)
            sums = sparse.csc_array((self.coefficients.ravel(), places), (len(lines), len(seats)))
            for row, first, block in self.preprocessing.matrices(rows):
                own = sums[:, first : first + block.shape[1]] @ block.T
                lines[:, row : row + block.shape[0]] += (
                    own.toarray() if sparse.issparse(own) else own
                )
        return terms[:, :-1], terms[:, -1] + self.intercept[:, None]

    def checked_terms(self, rows: pl.DataFrame, players: Players, scores: Floats) -> Floats:
        terms, constant = self.terms(rows, players)
        gap = np.abs(terms.sum(axis=1) + constant - scores)
        size = np.abs(constant) + sum(np.abs(terms[:, at]) for at in range(len(players)))
        if not (gap <= _ROUNDING * size).all():
            raise _NotLinear("The model's scores are not the sums that its coefficients give.")
        return terms


def _read(subject: Subject) -> _Linear:
    model = subject.model
    if not isinstance(model, BlackBox):
        raise _NotLinear("The model is a sum of trees.")
    final: Any = model.source
    steps: list[Any] = []
    if "sklearn" in sys.modules:
        from whyframe.models.sklearn.steps import split_pipeline

        steps, final = split_pipeline(final)
    if getattr(final, "coef_", None) is None or not hasattr(final, "intercept_"):
        raise _NotLinear("The model has no coef_ and intercept_.")
    if subject.unit != model.link.raw_unit:
        raise _NotLinear(f'The {subject.unit} is not linear in the features, as scale="raw" is.')
    own: Any = final.coef_
    coefficients = np.atleast_2d(own.toarray() if hasattr(own, "toarray") else own).astype(float)
    intercept = np.ravel(final.intercept_).astype(float)
    widths = (coefficients.shape[1],) if steps else (model.feature_count,)
    if coefficients.shape != (model.n_outputs, *widths) or len(intercept) not in (
        1,
        model.n_outputs,
    ):
        raise _NotLinear("The model does not have one coefficient for each output and column.")
    if not steps:
        return _Linear(model, final, coefficients, intercept, None)

    from whyframe.models.sklearn.preprocessing import Preprocessing
    from whyframe.models.sklearn.steps import Unreadable

    try:
        return _Linear(
            model, final, coefficients, intercept, Preprocessing.of(model.source, steps, *widths)
        )
    except Unreadable as reason:
        raise _NotLinear(str(reason)) from None


def _prepared(subject: Subject) -> tuple[_Linear, Floats] | str:
    """The model and the background's terms, or why there are none."""

    def prepare() -> tuple[_Linear, Floats] | str:
        background = subject.reference_rows('method="linear"')
        players, scores = subject.players(background.columns), subject.background_scores()
        try:
            linear = _read(subject)
            return linear, linear.checked_terms(background, players, scores)
        except _NotLinear as reason:
            return str(reason)

    return subject.cached("linear", prepare)


def _refusal(reason: object) -> WhyframeError:
    return WhyframeError(
        f'method="linear" does not apply. {reason} Use method="exact" or "sampling" instead.'
    )


def applies(subject: Subject, *, insist: bool) -> bool:
    """With `insist`, refuse a model that is not linear, and trust any that appears to be."""
    prepared = _prepared(subject)
    if isinstance(prepared, str):
        if insist:
            raise _refusal(prepared)
        return False
    return insist or home_of(type(prepared[0].estimator)) in _LIBRARIES


def values(batch: Batch, scores: Floats, outputs: Outputs, weights: Floats | None) -> Floats:
    """(distinct outputs, players, rows). `scores` are the rows' own, which the terms must reach."""
    prepared = _prepared(batch.subject)
    if isinstance(prepared, str):
        raise _refusal(prepared)
    (linear, others), lines = prepared, list(outputs.distinct)
    try:
        terms = linear.checked_terms(batch.rows, batch.players, scores)[lines]
    except _NotLinear as reason:
        raise _refusal(reason) from None
    others = others[lines]
    terms -= others.mean(axis=2, keepdims=True) if weights is None else others @ weights.T
    if batch.advance is not None:
        batch.advance(len(batch))
    return terms

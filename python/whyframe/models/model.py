"""What every reader produces, whatever the library."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import polars as pl

from whyframe.arrays import Floats, Integers
from whyframe.columns.coding import Levels
from whyframe.columns.feature import Features
from whyframe.columns.series import label_text
from whyframe.columns.storage import Form
from whyframe.columns.tables import Table
from whyframe.errors import WhyframeError, listing
from whyframe.models.estimator_input import EstimatorInput
from whyframe.models.links import Link
from whyframe.progress import Advance

Labels = tuple[Any, ...]
#: Under "cox", a higher score means an earlier event.
Objective = Literal["cox", "aft", "ranking"]


@dataclass(frozen=True)
class ReadOptions:
    """What the user knows of a model that the model itself may not."""

    #: The column names, in the model's order.
    features: tuple[str, ...] | None = None
    #: `categories=`, as the user gave it.
    categories: Mapping[str, Any] | None = None
    #: The background's column names, if there is a background.
    columns: Sequence[str] | None = None
    #: The columns that are added to the margins, one to each.
    offsets: tuple[str, ...] = ()
    #: The column of row weights, which is no feature unless the model says so.
    weight: str | None = None

    @property
    def feature_columns(self) -> Sequence[str] | None:
        """The background's columns that are features of a model that does not name its own."""
        if self.columns is None:
            return None
        return [name for name in self.columns if name not in (*self.offsets, self.weight)]


@dataclass(frozen=True)
class Classifier:
    """An estimator whose `predict` may choose another class than the likeliest."""

    estimator: Any
    input: EstimatorInput

    def __call__(self, rows: pl.DataFrame) -> Integers:
        """Each row's place among the classes."""
        if rows.is_empty():
            return np.empty(0, int)
        labels = np.ravel(self.input.call(self.estimator.predict, rows))
        distinct, positions = np.unique(labels, return_inverse=True)
        places = {label_text(label): at for at, label in enumerate(self.estimator.classes_)}
        if unknown := [label for label in map(label_text, distinct) if label not in places]:
            raise WhyframeError(
                f"The model predicts {unknown[0]!r}, which is none of its classes, "
                f"{listing(places)}. Name the output to explain."
            )
        return np.array([places[label_text(label)] for label in distinct])[positions]


@dataclass(kw_only=True, eq=False)
class Model(ABC):
    """A fitted model, seen from the user's own columns. Once read, it never changes.

    Methods take `rows`: exactly the model's columns, in its order, under the user's names.
    """

    features: Features
    #: The number of raw outputs.
    n_outputs: int
    link: Link
    #: A label for each class of a classifier, else for each output; None if the model has none.
    labels: tuple[str, ...] | None = None
    #: The outputs are competing classes. With one output, it is that of the second of two.
    classifier: bool = False
    #: What decides a row's class, if not the largest score: the estimator's own `predict`, or
    #: the response above which the second of two classes is predicted.
    decision: Classifier | float | None = None
    #: What the scores were fitted for, if they do not estimate the target itself.
    objective: Objective | None = None
    #: How the user's table stores the columns. None for Polars.
    form: Form | None = None

    @abstractmethod
    def predict(self, rows: pl.DataFrame, advance: Advance | None = None) -> Floats:
        """Raw scores, with a line for each output."""

    def predict_response(self, rows: pl.DataFrame, advance: Advance | None = None) -> Floats:
        """Predictions on the response scale, with a line for each output."""
        return self.link(self.predict(rows, advance))

    def predict_class(self, rows: pl.DataFrame) -> Integers | None:
        """Each row's place among the classes. None if that is always the one with most score."""
        if isinstance(self.decision, Classifier):
            return self.decision(self.features.code(rows))
        if self.decision is None:
            return None
        return np.array(self.predict_response(rows)[0] > self.decision, int)

    def display_columns(self, rows: pl.DataFrame) -> Sequence[pl.Series]:
        """The columns as results show them: numbers become `value`, any other type `level`."""
        return self.features.show(rows if self.form is None else self.form.plain(rows))

    @property
    def follows_link(self) -> bool:
        """Whether the response is `link` of the raw score. If not, the link only names units."""
        return True

    @property
    def calls_estimator(self) -> bool:
        """Whether rows reach an estimator or a step, to which any detail of a type may matter."""
        return isinstance(self.decision, Classifier)

    def given(self, form: Form | None) -> Self:
        """The model for rows from a table of this form."""
        codes = dict(self.features.codes)
        for at in codes.keys() & (form.categories if form else ()):
            codes[at] = replace(codes[at], numbers="labels")
        features, decision = replace(self.features, codes=codes), self.decision
        if isinstance(decision, Classifier):
            decision = replace(decision, input=decision.input.given(features, form))
        return self.copy(features=features, decision=decision, form=form)

    def reads_like(self, other: "Model") -> bool:
        """Whether two results of `given` treat all rows alike."""
        return False

    def with_categories(self, given: Mapping[int, Labels]) -> Self:
        """Apply `categories=`, except to the features whose text the model knows itself."""
        wanted = (at for at in given if self.features[at].kind != "text")
        codes = {at: given_levels(given[at], unseen=None) for at in wanted}
        return self.copy(features=replace(self.features, codes=codes))

    def tried_on(self, background: pl.DataFrame) -> "Model":
        """The model, with whatever it takes some rows to learn of it."""
        return self

    def check(self, table: Table, rows: pl.DataFrame) -> None:
        """Refuse a model whose own prediction on the user's table is not ours on its `rows`."""
        return

    def check_unchanged(self) -> None:
        """Refuse a model that could not be copied, if it has been fitted again."""
        return

    def copy(self, **changes: Any) -> Self:
        """A shallow copy, which shares whatever was prepared."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), **changes)
        return twin


def given_levels(labels: Labels, unseen: float | None) -> Levels:
    """Labels from `categories=`. Numbers are codes, unless they could just as well be labels."""
    plain = labels == tuple(range(len(labels))) or not Levels(labels).numeric
    return Levels(labels, unseen, numbers="codes" if plain else "either")

"""What every reader produces, whatever the library."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from whyframe.arrays import Floats
from whyframe.models.links import Link
from whyframe.progress import Advance


@dataclass(frozen=True)
class ReadOptions:
    """What the user knows of a model that the model itself may not."""

    #: The column names, in the model's order.
    features: tuple[str, ...] | None = None
    #: For a column, its labels in code order.
    categories: Mapping[str, tuple[object, ...]] = field(default_factory=dict)
    background: pl.DataFrame | None = None


@dataclass(kw_only=True, eq=False)
class Model(ABC):
    """A fitted model, seen from the user's own columns.

    Methods take `rows`: exactly the model's columns, in its order, under the user's names.
    """

    #: The columns' names, or None for a model that takes `feature_count` columns by position.
    features: tuple[str, ...] | None
    feature_count: int
    #: The number of raw outputs.
    n_outputs: int
    link: Link
    #: A label for each class of a classifier, else for each output; None if the model has none.
    labels: tuple[str, ...] | None = None
    #: The outputs are competing classes. With a `n_outputs` of 1, it is that of the second of two.
    classifier: bool = False
    #: A space in the user's column name is an underscore in `features`.
    underscores: bool = False
    #: Features that the model drops unread, so that a frame may lack them.
    optional: frozenset[str] = frozenset()
    #: What an entry that a sparse matrix omits stands for; None if whyframe cannot tell.
    absent: float | None = 0.0

    @abstractmethod
    def predict(self, rows: pl.DataFrame, advance: Advance | None = None) -> Floats:
        """Raw scores, with a line for each output."""

    def predict_response(self, rows: pl.DataFrame, advance: Advance | None = None) -> Floats:
        """Predictions on the response scale, with a line for each output."""
        return self.link(self.predict(rows, advance))

    def display_columns(self, rows: pl.DataFrame) -> Sequence[pl.Series]:
        """The columns as results show them: numbers become `value`, any other type `level`."""
        return rows.get_columns()

    def text_features(self) -> frozenset[int]:
        """The positions of the features that are known to hold labels, for reading text files."""
        return frozenset()

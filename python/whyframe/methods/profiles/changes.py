"""Scores of rows in which some features are taken from other rows, the donors."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from whyframe import _native
from whyframe.arrays import Floats, Integers
from whyframe.caching import cached_property
from whyframe.columns.series import nameless, take
from whyframe.errors import WhyframeError
from whyframe.models.trees import TreeModel
from whyframe.subject import Scale, Subject

#: The scores that are held at a time, unless one variant alone has more.
_SCORES_A_BLOCK = 1 << 22
#: The cells of the changed rows that are built at a time for a black box.
_CELLS_A_CALL = 1 << 20


def check_rows(rows: pl.DataFrame) -> None:
    if rows.is_empty():
        raise WhyframeError("The data has no rows to average over. Check its filters.")


@dataclass(frozen=True)
class Change:
    """Features to replace, with the values that each donor has for them."""

    #: By the feature's position.
    values: Mapping[int, pl.Series]
    #: For trees: the encoded columns that those features alone decide, and the donors, binned.
    #: None if the changed rows must be built and scored anew.
    shortcut: tuple[list[int], _native.Binned] | None
    #: The donors are the table's own rows.
    shuffles: bool = False

    def __len__(self) -> int:
        return len(next(iter(self.values.values())))

    @staticmethod
    def to(subject: Subject, rows: pl.DataFrame, values: Mapping[int, pl.Series]) -> "Change":
        """A change to given values. `rows` only lends the model's other columns."""
        columns = _decided(subject, set(values))
        if columns is None:
            return Change(values, None)
        return Change(values, (columns, _bin(subject, holding(rows, values))))


def holding(rows: pl.DataFrame, values: Mapping[int, pl.Series]) -> pl.DataFrame:
    """Copies of the first row that hold the given values."""
    count = len(next(iter(values.values())))
    return pl.DataFrame(
        [
            values[at].alias(column.name) if at in values else column.new_from_index(0, count)
            for at, column in enumerate(rows.get_columns())
        ]
    )


def _bin(subject: Subject, rows: pl.DataFrame) -> _native.Binned:
    model = subject.model
    assert isinstance(model, TreeModel)
    return _native.Binned(model.ensemble, (model.encode(rows[part]) for part in model.parts(rows)))


def _decided(subject: Subject, features: set[int]) -> list[int] | None:
    """The encoded columns made from these features, unless one has another source too."""
    if not isinstance(subject.model, TreeModel):
        return None
    sources = subject.model.encoder.sources
    columns = [at for at, own in enumerate(sources) if not features.isdisjoint(own)]
    return columns if all(features.issuperset(sources[at]) for at in columns) else None


@dataclass(frozen=True)
class Table:
    """The model's columns of some rows. Scores have a line for each of the model's own outputs."""

    subject: Subject
    rows: pl.DataFrame
    scale: Scale

    @cached_property
    def scores(self) -> Floats:
        return self.subject.model_scores(self.rows, self.scale)

    @cached_property
    def _binned(self) -> _native.Binned:
        return _bin(self.subject, self.rows)

    @property
    def variants_a_block(self) -> int:
        return max(_SCORES_A_BLOCK // (self.rows.height * self.subject.model.n_outputs), 1)

    def shuffle(self, features: tuple[int, ...]) -> Change:
        columns = _decided(self.subject, set(features))
        values = {at: nameless(self.rows.to_series(at)) for at in features}
        return Change(values, None if columns is None else (columns, self._binned), shuffles=True)

    def changed(self, change: Change, picks: Integers) -> Floats:
        """(outputs, variants, rows). A line of `picks` has each row's donor, or one for all."""
        if change.shortcut is None:
            return self._rebuilt(change, np.broadcast_to(picks, (len(picks), self.rows.height)))
        model = self.subject.model
        raw = np.empty((len(picks), model.n_outputs, self.rows.height))
        self._binned.predict(*change.shortcut, np.ascontiguousarray(picks, np.uint32), raw)
        raw = raw.transpose(1, 0, 2)
        return raw if self.scale == "raw" else model.link(raw)

    def curves(self, change: Change) -> Iterator[Floats]:
        """`changed` with each donor in turn for all the rows, in blocks of donors."""
        for start in range(0, len(change), self.variants_a_block):
            stop = min(start + self.variants_a_block, len(change))
            yield self.changed(change, np.arange(start, stop)[:, None])

    def sums(self, change: Change) -> Floats:
        """(outputs, donors): `curves`, summed over the rows."""
        model = self.subject.model
        if change.shortcut is None or not (self.scale == "raw" or model.link.is_identity):
            return np.concatenate([block.sum(axis=2) for block in self.curves(change)], axis=1)
        sums = np.empty((model.n_outputs, len(change)))
        self._binned.sum(*change.shortcut, sums)
        return sums

    def _rebuilt(self, change: Change, picks: Integers) -> Floats:
        width, columns = self.subject.model.n_outputs, self.rows.get_columns()
        scores, donors = np.empty((width, *picks.shape)), picks.ravel()
        if change.shuffles:
            # A row that draws its own values again keeps its score.
            scores[:] = self.scores[:, None]
            places = np.flatnonzero([_differs(change, own) for own in picks])
        else:
            places = np.arange(picks.size)
        step = max(_CELLS_A_CALL // len(columns), 1)
        for start in range(0, len(places), step):
            own = places[start : start + step]
            row, donor = (own % self.rows.height).astype(np.uint32), donors[own]
            built = [
                take(change.values[at], donor).alias(column.name)
                if at in change.values
                else take(column, row)
                for at, column in enumerate(columns)
            ]
            found = self.subject.model_scores(pl.DataFrame(built), self.scale)
            scores.reshape(width, -1)[:, own] = found
        return scores


def _differs(change: Change, donors: Integers) -> Integers:
    differs = np.zeros(len(donors), bool)
    for column in change.values.values():
        differs |= column.dtype == pl.Object or take(column, donors).ne_missing(column).to_numpy()
    return differs

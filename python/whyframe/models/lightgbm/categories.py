"""Which column owns each list of labels that LightGBM took from pandas.

The model keeps the lists in column order, but not the columns' names. An ordered category owns a
list while being split as a number, and a plain integer column may be categorical without one. So
every way of handing out the lists in order is scored, by the codes that each column held in
training and by the types in the user's frame. A column that the best ways disagree on is refused.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from whyframe.arrays import Floats
from whyframe.columns.coding import Codes, Coding, Levels, Numbers
from whyframe.columns.series import is_text, label_text
from whyframe.errors import WhyframeError, listing
from whyframe.models import boosters
from whyframe.models.boosters import Labels
from whyframe.models.lightgbm.text import ModelText
from whyframe.models.model import ReadOptions
from whyframe.models.trees import ColumnEncoder, Encoder

Kind = Literal["text", "boolean", "number", "unknown"]
# Evidence that a column owns a list. Each kind outweighs those after it.
_NAMED, _TEXT, _SAME_KIND, _DECLARED, _EVERY_CODE = 10.0 ** np.array([12, 9, 6, 3, 0])


@dataclass(frozen=True)
class Feature:
    """What the model recorded of a column, and any labels that `categories=` gave it."""

    name: str
    categorical: bool
    #: The highest code in training: -1 if the column was unused, infinite if it held no codes.
    highest: float
    given: Labels | None

    def coding(self, labels: Labels | None, kind: Kind) -> Coding:
        """How to read the column if it owns `labels`."""
        if self.given is None:
            if labels is not None:
                return boosters.recorded_levels(labels, math.nan)
            return Codes() if self.categorical else Numbers()
        if labels is None:
            if math.isfinite(self.highest):
                boosters.check_enough_labels(self.name, self.given, self.highest)
            return Levels(self.given, numbers="codes")
        codes = all(type(label) is int and 0 <= label < len(self.given) for label in labels)
        if codes and not boosters.is_numbers(self.given) and _texts(labels) != _texts(self.given):
            # pandas' categories were themselves codes.
            return Levels([self.given[code] for code in labels] if kind == "text" else labels)
        boosters.check_same_labels(self.name, self.given, labels)
        return boosters.recorded_levels(labels, math.nan)


def encoder_of(text: ModelText, hints: ReadOptions) -> Encoder:
    given = boosters.given_labels(hints, text.names, underscores=True)
    names = hints.features or text.names or ()
    categorical, fractional = text.categorical(), text.fractional()
    features = [
        Feature(
            names[at] if at < len(names) else f"Column_{at}",
            at in categorical,
            math.inf if at in fractional else _highest_code(info),
            given.get(at),
        )
        for at, info in enumerate(text.infos)
    ]
    if lists := text.label_lists():
        return PandasEncoder(features, lists)
    return ColumnEncoder([feature.coding(None, "unknown") for feature in features])


def _highest_code(info: str) -> float:
    if info == "none":
        return -1
    if not info.startswith("["):
        return max(map(int, info.split(":")))
    low, high = map(float, info[1:-1].split(":"))
    return high if low >= 0 and low.is_integer() and high.is_integer() else math.inf


def _kind(column: pl.Series) -> Kind:
    if is_text(column):
        return "text"
    if column.dtype == pl.Boolean:
        return "boolean"
    return "number" if column.dtype.is_numeric() else "unknown"


def _kind_of_labels(labels: Labels) -> Kind:
    if not boosters.is_numbers(labels):
        return "text"
    return "boolean" if all(isinstance(label, bool) for label in labels) else "number"


@dataclass(frozen=True)
class _Reading:
    """The best way to hand out the lists, for one set of column types."""

    columns: ColumnEncoder
    #: Numeric labels, the column that got them, and another that could have owned them.
    rivals: Sequence[tuple[Labels, int, int]]


@dataclass(eq=False)
class PandasEncoder(Encoder):
    features: Sequence[Feature]
    lists: Sequence[Labels]
    _readings: dict[tuple[Kind, ...], _Reading] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        self._possible = _best_options(np.where(self._evidence({}) > -math.inf, 0, -math.inf))
        #: The likeliest reading before any frame is seen, by which text files are typed.
        self.codings = [
            feature.coding(
                self.lists[own[0]] if len(own) == 1 and own[0] is not None else None, "text"
            )
            for feature, own in zip(self.features, _best_options(self._evidence({})), strict=True)
        ]

    @property
    def sources(self) -> Sequence[tuple[int, ...]]:
        return [(feature,) for feature in range(len(self.features))]

    def encode(self, rows: pl.DataFrame) -> Sequence[pl.Series]:
        reading = self._reading(rows)
        for labels, owner, rival in reading.rivals:
            self._check_rival(labels, rows.to_series(owner), rows.to_series(rival), rival)
        return reading.columns.encode(rows)

    def shown(self, rows: pl.DataFrame) -> Sequence[pl.Series]:
        return self._reading(rows).columns.shown(rows)

    def text_features(self) -> frozenset[int]:
        return ColumnEncoder(self.codings).text_features()

    def _reading(self, rows: pl.DataFrame) -> _Reading:
        kinds = tuple(map(_kind, rows.get_columns()))
        if kinds not in self._readings:
            self._readings[kinds] = self._read(kinds, rows.columns)
        return self._readings[kinds]

    def _read(self, kinds: Sequence[Kind], names: Sequence[str]) -> _Reading:
        codings, owners = [], {}
        for at, options in enumerate(_best_options(self._evidence(dict(enumerate(kinds))))):
            choices = [None if own is None else self.lists[own] for own in options]
            if len(set(choices)) > 1:
                if self.features[at].given is None and any(
                    _recodes(labels, kinds[at]) for labels in choices
                ):
                    raise _ambiguous(names[at], next(filter(None, choices)))
                choices = [None]
            codings.append(self.features[at].coding(choices[0], kinds[at]))
            if choices[0] is not None and self.features[at].given is None:
                owners[at] = next(own for own in options if own is not None)
        rivals = [
            (self.lists[own], at, rival)
            for at, own in owners.items()
            if kinds[at] == "number" and _recodes(self.lists[own], "number")
            for rival, possible in enumerate(self._possible)
            if own in possible
            and rival not in owners
            and kinds[rival] == "number"
            and self.features[rival].highest > 0
        ]
        return _Reading(ColumnEncoder(codings), rivals)

    def _evidence(self, kinds: Mapping[int, Kind]) -> Floats:
        """A score for each list and column, which is minus infinity where they cannot match."""
        highest = np.array([feature.highest for feature in self.features])
        declared = np.array([feature.categorical for feature in self.features])
        kind = np.array([kinds.get(at, "unknown") for at in range(len(self.features))])
        given = {at: _texts(own.given) for at, own in enumerate(self.features) if own.given}
        scores = np.empty((len(self.lists), len(self.features)))
        for score, labels in zip(scores, self.lists, strict=True):
            same = (kind == _kind_of_labels(labels)) & (kind != "number")
            score[:] = _TEXT * (kind == "text") + _SAME_KIND * same
            score += _DECLARED * declared + _EVERY_CODE * (highest == len(labels) - 1)
            for at, texts in given.items():
                # Labels that the model lacks are for a column of plain codes, if there can be one.
                score[at] = _NAMED if texts == _texts(labels) else _DECLARED * declared[at] / 2
            score[highest >= len(labels)] = -math.inf
        return scores

    def _check_rival(self, labels: Labels, owner: pl.Series, rival: pl.Series, at: int) -> None:
        """Types cannot tell numeric labels from numbers, so refuse if the values say we erred."""
        theirs = rival.cast(pl.Float64).to_numpy()
        if (theirs > self.features[at].highest).any() and _all_among(theirs, labels):
            ours = owner.cast(pl.Float64).to_numpy()
            if not _all_among(ours, labels):
                raise _ambiguous(rival.name, labels)


def _texts(labels: Labels) -> frozenset[str]:
    return frozenset(map(label_text, labels))


def _all_among(values: Floats, labels: Labels) -> bool:
    return bool(np.isin(values[~np.isnan(values)], np.array(labels, float)).all())


def _recodes(labels: Labels | None, kind: Kind) -> bool:
    """Whether owning the labels changes the numbers that a column of this kind gives the trees."""
    if labels is None or kind == "unknown":
        return False
    if kind == "text":
        return True
    if boosters.is_numbers(labels):
        return labels != tuple(range(len(labels)))
    return boosters.recorded_levels(labels, None).numbers == "labels"


def _ambiguous(name: str, labels: Labels) -> WhyframeError:
    return WhyframeError(
        f"LightGBM recorded the categories {listing(labels, 8)} without their column's name, and "
        f"they could belong to {name!r} or to another column. Say which, with "
        "categories={column: [labels in that order]}."
    )


def _best_options(scores: Floats) -> list[list[int | None]]:
    """What each column owns in any best way of giving each list a column, in order.

    That is the positions of lists, and None if in some best way it owns none.
    """

    def totals(scores: Floats) -> Floats:
        """For each i and j, the best total of the first i lists within the first j columns."""
        best = np.full((len(scores) + 1, scores.shape[1] + 1), -math.inf)
        best[0] = 0
        for at, score in enumerate(scores):
            best[at + 1, 1:] = np.maximum.accumulate(best[at, :-1] + score)
        return best

    before, after = totals(scores), totals(scores[::-1, ::-1])[::-1, ::-1]
    best = before[-1, -1]
    boosters.require(best > -math.inf, "the categories fit no columns")
    owns = before[:-1, :-1] + scores + after[1:, 1:] == best
    passed = (before[:, :-1] + after[:, 1:] == best).any(axis=0)
    return [
        [*np.flatnonzero(own).tolist(), *[None] * is_passed]
        for own, is_passed in zip(owns.T, passed.tolist(), strict=True)
    ]

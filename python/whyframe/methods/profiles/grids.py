"""The features that a profile varies, and the points at which it looks."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from whyframe.arguments import as_list, is_several
from whyframe.arrays import Floats
from whyframe.columns.series import is_compound, is_ordered, is_text, nameless, nan_as_null, take
from whyframe.errors import WhyframeError, check_count, listing
from whyframe.frames.cells import Cells
from whyframe.frames.schema import LABEL, PAIR
from whyframe.games.players import Players
from whyframe.games.replaced import Change, holding
from whyframe.subject import Subject
from whyframe.weights import as_counts, at_ranks

Features = str | Sequence[str | tuple[str, str]]
Grid = int | Sequence[Any] | Mapping[str, Any]

DEFAULT_POINTS = 50
MOST_LEVELS = 1_000
MOST_POINTS = 1_000_000
#: The columns that describe a point along the first feature, and along the second.
NAMES = (("feature", "value", "level"), PAIR)


@dataclass(frozen=True)
class Points:
    """The points of one curve or surface."""

    change: Change
    #: `feature`, `value` and `level`, and for a pair the three `other` columns.
    described: pl.DataFrame


@dataclass(frozen=True)
class Axis:
    """One feature of the data."""

    subject: Subject
    rows: pl.DataFrame
    position: int
    weights: Floats | None = None

    @staticmethod
    def named(subject: Subject, rows: pl.DataFrame, name: object) -> "Axis":
        if not isinstance(name, str) or name not in rows.columns:
            if isinstance(name, str) and name in subject.groups:
                raise WhyframeError(
                    f"{name!r} is a group, which has no values of its own to vary. Name one of "
                    f"its columns: {listing(subject.groups[name])}."
                )
            raise WhyframeError(
                f"{name!r} is not a feature of the model. Use one of {listing(rows.columns, 50)}."
            )
        axis = Axis(subject, rows, rows.columns.index(name))
        if is_compound(axis.column):
            raise WhyframeError(
                f"Column {name!r} holds {axis.column.dtype}, which has neither an order nor "
                "levels to vary. Choose a column of numbers or labels."
            )
        return axis

    @property
    def name(self) -> str:
        return self.rows.columns[self.position]

    @property
    def column(self) -> pl.Series:
        return nameless(self.rows.to_series(self.position))

    @property
    def ordered(self) -> bool:
        """Whether the feature is a quantity. Integers that the model takes as codes are not."""
        return is_ordered(self._shown(self.column.head(1)))

    def points(self, wanted: object) -> pl.Series:
        """From a count, or the user's own points."""
        if is_several(wanted):
            return self._given(wanted)
        check_count("grid", wanted, 2)
        points = self.quantiles(int(wanted)) if self.ordered else self.levels()  # type: ignore[call-overload]
        if points.is_empty():
            raise WhyframeError(
                f"Column {self.name!r} has no values to take quantiles of. Give the points "
                "with grid=."
            )
        return points

    def what_if_points(self, wanted: object) -> pl.Series:
        """`points` for curves of single rows. Those may be too few to span the feature."""
        if is_several(wanted):
            return self._given(wanted)
        if (background := self.subject.background) is not None:
            usual = replace(self, rows=background, weights=self.subject.weights)
            if usual.column.n_unique() > 1 and len(points := usual.points(wanted)) > 1:
                return points
        if len(points := self.points(wanted)) == 1:
            raise WhyframeError(
                f"Column {self.name!r} has only one value, so its curve would be a point. List "
                "the points with grid=, or give the Explainer a background in which it varies."
            )
        return points

    def quantiles(self, count: int) -> pl.Series:
        """At most `count` distinct values of the data, from its least to its greatest."""
        present = usable(self.column)
        given = self.column.filter(present)
        values = given.sort()
        distinct = values.unique(maintain_order=True)
        if len(distinct) <= count:
            return distinct
        counts = None
        if self.weights is not None:
            counts = as_counts(self.weights[present.to_numpy()])[given.arg_sort().to_numpy()]
        totals = np.bincount(values.rle_id().to_numpy(), counts)
        ranks = np.linspace(0, totals.sum() - 1, count).round()
        chosen = np.union1d(at_ranks(totals, ranks[1:-1]), [0, len(distinct) - 1])
        # Ties merge quantiles. The points so freed are spread over the other distinct values.
        others, spare = np.delete(np.arange(len(distinct)), chosen), count - len(chosen)
        spread = others[(2 * np.arange(spare) + 1) * len(others) // (2 * spare or 1)]
        return take(distinct, np.union1d(chosen, spread))

    def levels(self) -> pl.Series:
        """Every level in the data, in order. Missing is one too."""
        levels = nan_as_null(self.column).unique()
        if len(levels) > MOST_LEVELS:
            raise WhyframeError(
                f"Column {self.name!r} has {len(levels):,} levels, and the most is "
                f"{MOST_LEVELS:,}. Filter the data to fewer, or list some with grid=."
            )
        return levels.sort(nulls_last=True)

    def described(self, points: pl.Series) -> tuple[pl.Series, ...]:
        """The name, value and level of each point."""
        name = self.name
        value, level = Cells([self._shown(points)], Players((name,), ((0,),), (False,))).whole(0)
        return pl.Series([name], dtype=level.dtype).new_from_index(0, len(points)), value, level

    def _shown(self, points: pl.Series) -> pl.Series:
        shown = self.subject.model.display_columns(holding(self.rows, {self.position: points}))
        return nameless(shown[self.position])

    def _given(self, wanted: Iterable[Any]) -> pl.Series:
        column = self.column
        fault = WhyframeError(
            f"grid= needs a list of one or more values that {self.name!r} could hold, such as "
            f"{listing(column.drop_nulls().head(100).unique(maintain_order=True), 5)}."
        )
        try:
            listed = [point.item() if isinstance(point, np.generic) else point for point in wanted]
            points = pl.Series(listed, strict=False).unique(maintain_order=True)
            if points.is_empty() or is_compound(points):
                raise fault
            if is_text(points) and self.ordered:
                raise fault
            # The data's own type is the one that the model is known to take.
            if is_text(points) == is_text(column) or points.dtype == pl.Null:
                cast = points.cast(column.dtype, strict=False)
                if column.dtype.is_float() or cast.cast(points.dtype).equals(points):
                    return cast
        except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError) as error:
            raise fault from error
        return points


def usable(column: pl.Series) -> pl.Series:
    """Which rows hold a value on the feature's axis."""
    return column.is_finite().fill_null(False) if column.dtype.is_float() else column.is_not_null()


def points_of(axes: Sequence[Axis], grids: Sequence[pl.Series]) -> Points:
    """Every combination of the axes' points, with the last changing fastest."""
    sizes = list(map(len, grids))
    if np.prod(sizes) > MOST_POINTS:
        raise WhyframeError(
            f"The grid has {np.prod(sizes):,} points, and the most is {MOST_POINTS:,}. Give a "
            "smaller grid=."
        )
    values = {}
    described: dict[str, pl.Series] = {}
    places = np.indices(sizes).reshape(len(sizes), -1)
    for axis, grid, picks, names in zip(axes, grids, places, NAMES, strict=False):
        values[axis.position] = take(grid, picks)
        columns = (take(column, picks) for column in axis.described(grid))
        described.update(zip(names, columns, strict=True))
    return Points(axes[0].subject.game.change(axes[0].rows, values), pl.DataFrame(described))


def read_grids(
    subject: Subject,
    rows: pl.DataFrame,
    weights: Floats | None,
    features: Features,
    grid: Grid,
    choose: Callable[[Axis, object], pl.Series] = Axis.points,
) -> list[Points]:
    """The points of each feature or pair that the arguments name."""
    terms = _axes(subject, rows, features)
    if isinstance(grid, Mapping):
        for name in grid:
            Axis.named(subject, rows, name)

    def points(axis: Axis) -> pl.Series:
        wanted = grid.get(axis.name, DEFAULT_POINTS) if isinstance(grid, Mapping) else grid
        return choose(replace(axis, weights=weights), wanted)

    return [points_of(axes, list(map(points, axes))) for axes in terms]


def no_points(subject: Subject, rows: pl.DataFrame, features: Features) -> pl.DataFrame:
    """The columns that would describe these features' points."""
    widest = max(map(len, _axes(subject, rows, features)))
    names = [name for triple in NAMES[:widest] for name in triple]
    return pl.DataFrame(schema=dict(zip(names, (LABEL, pl.Float64(), LABEL) * widest, strict=True)))


def _axes(subject: Subject, rows: pl.DataFrame, features: Features) -> list[list[Axis]]:
    return [[Axis.named(subject, rows, name) for name in term] for term in _terms(features)]


def _terms(features: Features) -> list[tuple[object, ...]]:
    one_pair = isinstance(features, tuple) and list(map(type, features)) == [str, str]
    listed = [features] if one_pair else as_list(features)
    terms = [tuple(term) if isinstance(term, tuple | list) else (term,) for term in listed]
    if not terms or any(len(term) not in (1, 2) or term[1:] == term[:1] for term in terms):
        raise WhyframeError(
            f"features= is {features!r}. Give a name, or a list of names and of pairs such as "
            '("age", "income"), each of two different features.'
        )
    return [term for at, term in enumerate(terms) if term not in terms[:at]]

"""Accumulated local effects (Apley and Zhu, 2020)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from whyframe.arguments import as_list
from whyframe.arrays import Floats, Integers
from whyframe.columns.series import is_compound, nan_as_null, take
from whyframe.errors import WhyframeError, check_count
from whyframe.games.replaced import ScoredRows
from whyframe.methods.profiles.grids import Axis, Points, points_of, usable
from whyframe.methods.profiles.results import curve_lines, joined, read_cohorts
from whyframe.progress import tracking
from whyframe.subject import Names, Subject
from whyframe.weights import as_counts

#: Levels are compared on this many rows, and on this many of another feature's levels.
_COMPARED_ROWS, _COMPARED_LEVELS = 100_000, 30


def ale(
    subject: Subject,
    data: pl.DataFrame,
    features: Names,
    *,
    bins: int,
    by: Sequence[str],
    progress: bool | None,
) -> pl.DataFrame:
    check_count("bins", bins)
    whole, cohorts = read_cohorts(subject, data, by, "effect")
    rows = whole.rows
    named = [Axis.named(subject, rows, name) for name in as_list(features)]
    axes = list({axis.position: replace(axis, weights=whole.weights) for axis in named}.values())
    if not axes:
        raise WhyframeError("features= is empty. Give a name, or a list of names.")
    for axis in axes:
        if axis.ordered and not usable(axis.column).any():
            raise WhyframeError(f"Column {axis.name!r} has no values to bin. Leave it out.")
    orders = [None if axis.ordered else _order_levels(axis) for axis in axes]
    frames = []
    with tracking(rows.height, progress) as advance:
        for cohort in cohorts:
            table = subject.game.scored(cohort.rows)
            for axis, levels in zip(axes, orders, strict=True):
                within = replace(axis, rows=cohort.rows, weights=cohort.weights)
                if levels is not None or usable(within.column).any():
                    points, effects = (
                        _of_numbers(table, within, bins)
                        if levels is None
                        else _of_levels(table, within, levels)
                    )
                    described = points.described
                    frames.append(curve_lines(subject, cohort.key, described, "effect", effects))
                if advance is not None:
                    advance(cohort.rows.height / len(axes))
    return joined(frames)


def _of_numbers(table: ScoredRows, axis: Axis, bins: int) -> tuple[Points, Floats]:
    """Each row crosses its own bin, which includes its upper edge. Missing values sit out."""
    counted, edges = usable(axis.column), axis.quantiles(bins + 1)
    points, values = points_of([axis], [edges]), axis.column.filter(counted)
    if len(edges) == 1:
        return points, np.zeros((1, len(axis.subject.outputs), 1))
    if len(values) < len(counted):
        table = replace(table, rows=table.rows.filter(counted))
    upper = np.maximum(edges.search_sorted(values, side="left").to_numpy(), 1)
    below, above = _scores(axis.subject, table, points, [upper - 1, upper])
    weights = _weights(axis)[counted.to_numpy()]
    effects = _accumulate(above - below, upper - 1, weights, len(edges))
    at, marks = (column.to_physical().cast(pl.Float64).to_numpy() for column in (values, edges))
    means = [[np.average(np.interp(at, marks, effect), weights=weights)] for effect in effects]
    return points, (effects - means)[None]


def _of_levels(table: ScoredRows, axis: Axis, order: pl.Series) -> tuple[Points, Floats]:
    """The step between two neighbouring levels is the mean over the rows of both."""
    present, level = np.unique(_places(axis.column, order), return_inverse=True)
    points, last = points_of([axis], [take(order, present)]), len(present) - 1
    below, here, above = _scores(
        axis.subject, table, points, [(level - 1).clip(0), level, (level + 1).clip(0, last)]
    )
    down, up = level > 0, level < last
    differences = np.hstack([(here - below)[:, down], (above - here)[:, up]])
    steps, weights = np.append(level[down] - 1, level[up]), _weights(axis)
    effects = _accumulate(differences, steps, np.append(weights[down], weights[up]), len(present))
    means = effects @ np.bincount(level, weights) / weights.sum()
    return points, (effects - means[:, None])[None]


def _weights(axis: Axis) -> Floats:
    return np.ones(axis.rows.height) if axis.weights is None else axis.weights


def _scores(
    subject: Subject, table: ScoredRows, points: Points, picks: Sequence[Integers]
) -> Floats:
    """(variants, outputs, rows)"""
    scores = subject.outputs.scores(table.changed(points.change, np.array(picks)), subject.unit)
    return scores.transpose(1, 0, 2)


def _accumulate(differences: Floats, steps: Integers, weights: Floats, points: int) -> Floats:
    """From each output's differences, and the step and the weight of each."""
    sums = np.array([np.bincount(steps, line * weights, points - 1) for line in differences])
    means = sums / np.bincount(steps, weights, points - 1)
    return np.pad(means.cumsum(axis=1), ((0, 0), (1, 0)))


def _places(column: pl.Series, levels: pl.Series) -> Integers:
    listed = pl.DataFrame({"level": levels}).with_row_index()
    found = (
        nan_as_null(column)
        .to_frame("level")
        .join(listed, on="level", nulls_equal=True, maintain_order="left")
    )
    return found["index"].to_numpy().astype(np.int64)


def _order_levels(axis: Axis) -> pl.Series:
    """An Enum's own order, or else one in which neighbouring levels have similar rows.

    That is their order along the first principal component of the other features' means.
    """
    levels = axis.levels()
    if isinstance(levels.dtype, pl.Enum) or len(levels) < 3 or axis.rows.width == 1:
        return levels
    rows, counts = axis.rows, as_counts(_weights(axis))
    if rows.height > _COMPARED_ROWS:
        chosen = pl.int_range(rows.height, eager=True).sample(_COMPARED_ROWS, seed=0)
        rows, counts = rows[chosen], counts[chosen.to_numpy()]
    level = _places(rows.to_series(axis.position), levels)
    sizes = np.bincount(level, counts, len(levels))[:, None]
    others = (replace(axis, rows=rows, position=at, weights=counts) for at in range(rows.width))
    traits = [
        _traits(other, level, len(levels)) for other in others if other.position != axis.position
    ]
    sums = np.hstack(traits)
    offsets = sums / np.where(sizes > 0, sizes, 1) - sums.sum(axis=0) / counts.sum()
    place = offsets @ np.linalg.svd(offsets * np.sqrt(sizes), full_matrices=False)[2][0]
    place = place.round(12) * (1 if place[0] <= place[-1] else -1)
    return take(levels, np.argsort(place, kind="stable"))


def _traits(other: Axis, level: Integers, levels: int) -> Floats:
    """By level, the sum of another feature's quantile ranks, or the counts of its main levels."""
    column = other.column
    if is_compound(column) or column.dtype == pl.Null:
        return np.zeros((levels, 1))
    codes, counts = column.rank("dense").fill_null(0).to_numpy(), _weights(other)
    totals = np.bincount(codes, counts)
    if other.ordered:
        known = totals[1:]
        ranks = np.append(0.5, (known.cumsum() - (known - 1) / 2) / (known.sum() or 1))
        return np.bincount(level, ranks[codes] * counts, levels)[:, None].astype(np.float64)
    main = np.argsort(-totals, kind="stable")[:_COMPARED_LEVELS]
    return np.column_stack([np.bincount(level, (codes == code) * counts, levels) for code in main])

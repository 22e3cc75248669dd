"""Partial dependence, and its curve for each row alone (ICE)."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from whyframe.frames.batch import Batch
from whyframe.frames.sizing import CURVE_BYTES, check_fits, in_parts
from whyframe.methods.profiles.grids import Axis, Features, Grid, no_points, read_grids
from whyframe.methods.profiles.results import check_names, curve_lines, joined, read_cohorts
from whyframe.progress import tracking
from whyframe.subject import Subject, as_names
from whyframe.weights import counted_rows

_ROWS_A_PART = 1 << 16
#: About how many numbers are held for each row whose curves are being made.
_NUMBERS_A_ROW = 256


def partial_dependence(
    subject: Subject,
    data: pl.DataFrame,
    features: Features,
    *,
    grid: Grid,
    by: Sequence[str],
    progress: bool | None,
) -> pl.DataFrame:
    whole, cohorts = read_cohorts(subject, data, by, "prediction")
    grids = read_grids(subject, whole.rows, whole.weights, features, grid)
    lines = len(subject.outputs) * sum(len(points.change) for points in grids)
    check_fits(len(cohorts), lines, CURVE_BYTES, "Give a smaller grid=, or fewer cohorts.")
    sums = [
        np.zeros((subject.model.n_outputs, len(cohorts), len(points.change))) for points in grids
    ]
    with tracking(whole.rows.height, progress) as advance:
        for at, cohort in enumerate(cohorts):
            for start in range(0, cohort.rows.height, _ROWS_A_PART):
                span = slice(start, start + _ROWS_A_PART)
                part = cohort.rows[span]
                table = subject.game.scored(part)
                weights = None if cohort.weights is None else cohort.weights[span]
                for points, total in zip(grids, sums, strict=True):
                    total[:, at] += table.sums(points.change, weights)
                    if advance is not None:
                        advance(part.height / len(grids))
    keys = [pl.concat(column) for column in zip(*(cohort.key for cohort in cohorts), strict=True)]
    sizes = np.array([[cohort.size] for cohort in cohorts])
    means = (subject.outputs.scores(total / sizes, subject.unit) for total in sums)
    return joined(
        [
            curve_lines(subject, keys, points.described, "prediction", mean.transpose(1, 0, 2))
            for points, mean in zip(grids, means, strict=True)
        ]
    )


def ice(
    subject: Subject,
    data: pl.DataFrame,
    features: Features,
    *,
    grid: Grid,
    centre: bool,
    id: str | None,
    keep: Sequence[str],
    progress: bool | None,
) -> pl.DataFrame:
    batch = Batch.of(subject, data, id, keep)
    check_names("keep", keep, "row", "prediction")
    if not len(batch):
        columns = no_points(subject, batch.rows, features)
        keys = [batch.keys, *batch.kept]
        return curve_lines(subject, keys, columns, "prediction", np.empty((0, 0, 0)))
    # Every row gets its curve. Weights, which single rows need not have, only place the grid.
    counted, weights = batch.rows, None
    if subject.background is None and subject.weight in data.columns:
        weighted, weights = counted_rows(data, subject.weight)
        counted = subject.rows(weighted, (*as_names(id), *keep))
    grids = read_grids(subject, counted, weights, features, grid, Axis.what_if_points)
    lines = len(subject.outputs) * sum(len(points.change) for points in grids)
    remedy = "Pass a sample of the rows or a smaller grid=, or use partial_dependence."

    def explain(part: Batch) -> pl.DataFrame:
        table, keys, frames = subject.game.scored(part.rows), [part.keys, *part.kept], []
        for points in grids:
            scores = np.concatenate(list(table.curves(points.change)), axis=1)
            curves = subject.outputs.scores(scores, subject.unit).transpose(2, 0, 1)
            curves = curves - curves[..., :1] if centre else curves
            frames.append(curve_lines(subject, keys, points.described, "prediction", curves))
            if advance is not None:
                advance(len(part) / len(grids))
        return joined(frames)

    with tracking(len(batch), progress) as advance:
        return in_parts(batch, explain, lines, _NUMBERS_A_ROW, CURVE_BYTES, remedy)

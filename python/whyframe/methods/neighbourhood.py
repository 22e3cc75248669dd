"""Neighbourhood SHAP: Shapley values against a background weighted by closeness to each row."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from whyframe.arguments import as_list
from whyframe.errors import WhyframeError
from whyframe.frames.batch import Batch
from whyframe.frames.long import long_frame
from whyframe.frames.sizing import check_fits
from whyframe.methods.sampling import size_of
from whyframe.methods.shap import MOST_WEIGHTS, Shap
from whyframe.methods.surrogate.distance import Closeness, check_bandwidth
from whyframe.subject import Subject

_BYTES_A_LINE = 80


class NeighbourhoodShap:
    def __init__(
        self,
        subject: Subject,
        *,
        bandwidth: float | Sequence[float] | None,
        budget: int | None,
        seed: int,
    ) -> None:
        subject.reference_rows("neighbourhood_shap")
        self._closeness = Closeness.of(subject)
        self._shap = Shap(subject, budget=budget, seed=seed)
        self._bandwidths = [None] if bandwidth is None else _sweep(bandwidth)

    def __call__(self, batch: Batch) -> pl.DataFrame:
        sweep, advance = len(self._bandwidths), batch.advance
        check_fits(len(batch), sweep * len(self._shap.outputs) * len(batch.players), _BYTES_A_LINE)
        if advance is not None:
            batch = replace(batch, advance=lambda rows: advance(rows / sweep))
        parts = list(batch.parts(MOST_WEIGHTS // size_of(batch).background))
        frames = [self._frame(part, own) for own in self._bandwidths for part in parts]
        return pl.concat(frames, rechunk=False)

    def _frame(self, batch: Batch, bandwidth: float | None) -> pl.DataFrame:
        weights, bandwidths = self._closeness.weights(batch.rows, bandwidth)
        own = [
            pl.Series("bandwidth", bandwidths),
            pl.Series("neighbours", 1 / (weights**2).sum(axis=1)),
        ]
        found = self._shap.attribute(batch, weights)
        return long_frame(batch, replace(found, method="neighbourhood", per_row=own))


def _sweep(bandwidth: float | Sequence[float]) -> Sequence[float | None]:
    given = as_list(bandwidth)
    if not given:
        raise WhyframeError("bandwidth= is an empty list. Give one or more, or leave it out.")
    for own in given:
        check_bandwidth(own)
    return list(dict.fromkeys(map(float, given)))

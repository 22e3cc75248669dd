"""From raw columns to the entries of a feature vector."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from whyframe.caching import cached_property
from whyframe.columns.feature import NUMBER, Feature
from whyframe.models.encoders import Encoder
from whyframe.models.spark.stages import Chain, Indexer, OneHot, Slot


@dataclass(frozen=True)
class VectorEncoder(Encoder):
    names: tuple[str, ...]
    #: All that reach the vector. Each is run, since each may refuse a row.
    chains: Sequence[Chain]
    #: Only the entries that some tree splits on, each with its place in `chains`.
    slots: Sequence[tuple[int, Slot]]
    #: The places in `slots` that are split as categories.
    categorical: frozenset[int]

    @cached_property
    def _features(self) -> list[int]:
        places = {name: at for at, name in enumerate(self.names)}
        return [places[chain.name] for chain in self.chains]

    @cached_property
    def sources(self) -> Sequence[tuple[int, ...]]:
        return [(self._features[chain],) for chain, _ in self.slots]

    def encode(self, rows: pl.DataFrame) -> list[pl.Series]:
        pairs = zip(self.chains, self._features, strict=True)
        results = [chain(rows.to_series(at)).alias("") for chain, at in pairs]
        columns = []
        for at, (chain, slot) in enumerate(self.slots):
            column = results[chain]
            if slot.indicates is not None:
                column = column == slot.indicates
            elif at in self.categorical and column.dtype.is_float():
                # The kernel would truncate a fraction, which in Spark is no category.
                values = column.to_numpy()
                column = pl.Series(np.where(values == np.floor(values), values, np.nan))
            columns.append(column)
        return columns

    def features(self) -> list[Feature]:
        found = [NUMBER] * len(self.names)
        for at in self.categorical:
            found[self.sources[at][0]] = Feature("category")
        for chain, at in zip(self.chains, self._features, strict=True):
            if chain.stages and isinstance(chain.stages[0], Indexer):
                levels = chain.stages[0].levels
                is_numbers = pl.Series(levels.labels).cast(pl.Float64, strict=False).is_not_null()
                # Labels that Spark made of numbers may be spelled otherwise in a table.
                found[at] = Feature("category") if is_numbers.all() else Feature.of(levels)
            elif any(isinstance(stage, Indexer | OneHot) for stage in chain.stages):
                found[at] = found[at] if found[at].has_levels else Feature("category")
        return found

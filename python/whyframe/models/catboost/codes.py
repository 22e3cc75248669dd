"""`categories=` for a categorical feature, which CatBoost may have seen as labels or as codes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from whyframe import _native
from whyframe.models.catboost.encoding import Lookup, Part
from whyframe.models.catboost.saved import Saved
from whyframe.models.catboost.statistics import Table

_MOST_TESTS = 6


@dataclass(frozen=True, eq=False)
class KnownHashes:
    """Where a model keeps the hashes of one feature's levels."""

    one_hot: NDArray[Any]
    tables: Sequence[Table]

    @staticmethod
    def of(saved: Saved, index: int) -> "KnownHashes":
        tables = dict.fromkeys(statistic.table for statistic in saved.statistics)
        alone = [table for table in tables if table.combination.levels == (index,)]
        return KnownHashes(saved.categoricals[index].cuts, alone)

    def __call__(self, texts: list[str]) -> bool:
        """Whether the model knows any of these levels."""
        hashes = _native.city_hashes(pl.Series(texts))
        in_tables = (_holds(table, hashes.tolist()) for table in self.tables)
        return bool(np.isin(hashes, self.one_hot).any()) or any(in_tables)


def _holds(table: Table, hashes: list[int]) -> bool:
    """Whether any of the hashes makes a key, with any outcomes of the table's tests."""
    tests = len(table.combination.above) + len(table.combination.equal)
    if tests > _MOST_TESTS:
        return False
    terms = np.meshgrid(hashes, *[[0, 1]] * tests)
    is_key = np.array([[1] * len(table.keys) + [0]], np.uint8)
    lookup = Lookup(tuple(map(Part, range(len(terms)))), table.keys, is_key)
    found = np.empty((1, terms[0].size), np.uint8)
    _native.HashTables([lookup]).fill([pl.Series(own.ravel()) for own in terms], found)
    return bool(found.any())

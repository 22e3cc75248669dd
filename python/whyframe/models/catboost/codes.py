"""`categories=` for a categorical feature, which CatBoost may have seen as labels or as codes."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from whyframe import _native
from whyframe.columns.coding import Levels
from whyframe.columns.series import label_text
from whyframe.errors import WhyframeError
from whyframe.models.catboost.encoding import Hashes, Lookup, Part
from whyframe.models.catboost.saved import Saved
from whyframe.models.catboost.statistics import Table

_MOST_TESTS = 6


def hashes_for(saved: Saved, index: int, name: str, labels: Sequence[object]) -> Hashes:
    """A training schema lists an Enum either way, so the model's own hashes must decide."""
    if _knows(saved, index, [label_text(label) for label in labels]):
        return Hashes()
    if _knows(saved, index, [str(code) for code in range(len(labels))]):
        return Hashes(Levels(labels, numbers="codes"))
    raise WhyframeError(
        f"categories= lists labels for {name!r}, but neither they nor their codes can be found in "
        "the model. Leave that column out of categories=, and pass it as it was for fitting."
    )


def _knows(saved: Saved, index: int, texts: list[str]) -> bool:
    hashes = _native.city_hashes(pl.Series(texts))
    tables = dict.fromkeys(statistic.table for statistic in saved.statistics)
    return bool(np.isin(hashes, saved.categoricals[index].cuts).any()) or any(
        _holds(table, hashes.tolist()) for table in tables if table.combination.levels == (index,)
    )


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

"""Scores of changed rows, for a model that is a formula of trees and other members."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from whyframe.arrays import Floats, Integers
from whyframe.caching import cached_property
from whyframe.games.called import Game
from whyframe.games.replaced import BinnedRows, Change, ScoredRows, binned_change
from whyframe.games.scales import Scale
from whyframe.models.composite import Composite
from whyframe.models.recipes import add_product


@dataclass(frozen=True)
class _CompositeRows(ScoredRows):
    """A change that only the trees see takes their short cut."""

    model: Composite

    @cached_property
    def _trees(self) -> BinnedRows:
        return BinnedRows(self.model.sums, self.rows, "raw")

    @cached_property
    def _others(self) -> Floats:
        """(margins, rows): what the other members add."""
        flat = self.model.flat("raw")
        added = np.zeros((len(flat.intercept), self.rows.height))
        for weights, member in flat.others:
            add_product(added, weights, member.scores(self.rows))
        return added

    def shuffle(self, features: tuple[int, ...]) -> Change:
        return self._trees.shuffle(features)

    def changed(self, change: Change, picks: Integers) -> Floats:
        flat = self.model.flat("raw")
        is_seen = any(not change.values.keys().isdisjoint(m.places) for _, m in flat.others)
        if change.shortcut is None or is_seen:
            return super().changed(change, picks)
        raw = flat.finish(self._trees.changed(change, picks) + self._others[:, None])
        return raw if self.scale == "raw" else self.model.link(raw)


@dataclass(eq=False, kw_only=True)
class CompositeGame(Game):
    #: The model on both scales. `model` may know only the game's own.
    whole: Composite

    @property
    def _has_short_cut(self) -> bool:
        return self.whole.follows_link and self.whole.flat("raw").trees is not None

    def scored(self, rows: pl.DataFrame, scale: Scale | None = None) -> ScoredRows:
        kind = _CompositeRows if self._has_short_cut else ScoredRows
        return kind(self.whole, rows, scale or self.scale)

    def change(self, rows: pl.DataFrame, values: Mapping[int, pl.Series]) -> Change:
        if not self._has_short_cut:
            return super().change(rows, values)
        return binned_change(self.whole.sums, rows, values)

"""The game of a sum of trees, which kernels play without calling the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import DTypeLike

from whyframe.arrays import Floats, Integers
from whyframe.caching import cached_property
from whyframe.errors import WhyframeError, listing
from whyframe.games.background import Background
from whyframe.games.called import Game, Solved
from whyframe.games.hybrids import Hybrids
from whyframe.games.players import Explained, Players
from whyframe.games.replaced import BinnedRows, Change, ScoredRows, binned_change
from whyframe.games.scales import Scale, is_margin
from whyframe.games.tree_shap import TreeKernel
from whyframe.games.worths import ByTrainingCounts, Worths
from whyframe.models.trees import TreeModel

#: Rare links that the kernel lacks. All their pairs are left to be sampled.
_SAMPLED_LINKS = ("step", "rising", "sorted", "mean_variance")
#: Enough for a service that asks for one class after another.
_MOST_KERNELS = 32


@dataclass(eq=False)
class TreeGame(Game):
    """Without a background, unknown players send a row down both sides, by the training counts."""

    model: TreeModel
    not_linear: str = "The model is a sum of trees."

    def base(self, shares: Floats | None = None) -> Floats:
        if self.background is not None:
            return super().base(shares)
        if not self._additive:
            self.require_background('scale="response"')
        return self._expectation

    def closed_form(self, wanted: str = "auto") -> str | None:
        if wanted not in ("auto", "tree"):
            return super().closed_form(wanted)
        if self._separable:
            return "tree"
        if wanted == "tree":
            raise WhyframeError(
                'method="tree" does not apply against a background, because the model\'s '
                "statistics combine columns. Leave out method= or the background, or fit with "
                "max_ctr_complexity=1."
            )
        return None

    @property
    def solves_all(self) -> bool:
        return self._additive

    def shapley(
        self,
        batch: Explained,
        outputs: tuple[int, ...],
        shares: Floats | None = None,
        dtype: DTypeLike = np.float64,
    ) -> Solved:
        """After a link, it solves the pairs of rows that differ in at most 16 players."""
        if self._additive:
            return self._kernel(batch.players, outputs, False).margins(batch, shares, dtype)
        if self.model.link.function in _SAMPLED_LINKS:
            return super().shapley(batch, outputs, shares)
        if shares is None:
            shares = self.require_background('scale="response"').shares(len(batch))
        # A class's probability depends on the margins of all the classes.
        joint = self.model.link.function == "softmax"
        needed = tuple(range(self.model.n_outputs)) if joint else outputs
        scores = self.scores(batch.rows)
        values, unsolved = self._kernel(batch.players, needed, False).responses(batch, shares)
        return Solved(values[[needed.index(output) for output in outputs]], scores, unsolved)

    def pairs(self, players: Players, outputs: tuple[int, ...]) -> Integers:
        if not self._additive:
            raise WhyframeError(
                'Interactions are exact only where the trees add up. Use scale="raw" for them.'
            )
        kernel = self._kernel(players, outputs, True)
        mixed = kernel.blends
        if self.background is not None:
            mixed = [owners for owners in self._owners(players) if len(owners) > 1]
        if mixed or kernel.pairs is None:
            blended = sorted({players.names[at] for owners in mixed for at in owners})
            raise WhyframeError(
                f"The model splits on statistics that combine {listing(blended)}, so their pairs "
                "cannot be told apart. Put them in one of groups=, or fit with "
                "max_ctr_complexity=1."
            )
        return kernel.pairs

    def interactions(self, batch: Explained, outputs: tuple[int, ...]) -> Solved:
        return self._kernel(batch.players, outputs, True).margins(batch)

    def hybrids(self, batch: Explained) -> Hybrids:
        """Encoded columns are mixed directly, unless one of them belongs to several players."""
        if not self._separable:
            return super().hybrids(batch)
        background = self.require_background("This method")
        columns = zip(self._floats(batch.rows), self._encoded(background), strict=True)
        owners = [sum(players) for players in self._owners(batch.players)]
        return Hybrids(batch, background, list(columns), owners, self._score_encoded, self.cache)

    def worths(self, batch: Explained, share: float) -> Worths:
        if self.background is None:
            return ByTrainingCounts(batch, self.model, share)
        return super().worths(batch, share)

    def scored(self, rows: pl.DataFrame, scale: Scale | None = None) -> ScoredRows:
        return BinnedRows(self.model, rows, scale or self.scale)

    def change(self, rows: pl.DataFrame, values: Mapping[int, pl.Series]) -> Change:
        return binned_change(self.model, rows, values)

    @cached_property
    def _additive(self) -> bool:
        return is_margin(self.model, self.scale)

    @cached_property
    def _expectation(self) -> Floats:
        return np.array(self.model.ensemble.expectation())[:, None]

    @cached_property
    def _separable(self) -> bool:
        """Against a background, each column that the trees read must belong to one player."""
        background = self.background
        return background is None or all(len(p) <= 1 for p in self._owners(background.players))

    def _owners(self, players: Players) -> list[tuple[int, ...]]:
        return players.behind(self.model.encoder.sources)

    def _kernel(self, players: Players, outputs: tuple[int, ...], pairs: bool) -> TreeKernel:
        return self.cache.get(
            ("kernel", players, outputs, pairs),
            lambda: TreeKernel(self.model, self.background, players, outputs, pairs),
            _MOST_KERNELS,
        )

    def _floats(self, rows: pl.DataFrame) -> list[pl.Series]:
        """Trees read null as NaN, and a column without nulls is quicker to copy."""
        return [pl.Series(column.cast(pl.Float64).to_numpy()) for column in self.model.encode(rows)]

    def _encoded(self, background: Background) -> list[pl.Series]:
        return self.cache.get("encoded background", lambda: self._floats(background.rows))

    def _score_encoded(self, columns: Sequence[pl.Series]) -> Floats:
        raw = self.model.predict_encoded(columns)
        return raw if self._additive else self.model.link(raw)

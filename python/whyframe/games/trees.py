"""The games of sums of trees and their formulas, which kernels play without calling the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
import polars as pl
from numpy.typing import DTypeLike

from whyframe.arrays import Floats, Integers
from whyframe.caching import cached_property
from whyframe.errors import WhyframeError, listing
from whyframe.games.background import Background
from whyframe.games.bit_worths import OnBits
from whyframe.games.called import Game, Solved
from whyframe.games.hybrids import Hybrids
from whyframe.games.margin_game import MarginGame
from whyframe.games.margins import Margins, OverTrees
from whyframe.games.players import Explained, Players
from whyframe.games.replaced import BinnedRows, Change, ScoredRows, binned_change
from whyframe.games.scales import Scale, is_margin
from whyframe.games.tree_shap import TreeKernel
from whyframe.games.worths import ByTrainingCounts, Worths
from whyframe.models.formulas import Formula
from whyframe.models.trees import TreeModel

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
        if self._additive:
            return self._kernel(batch.players, outputs, False).margins(batch, shares, dtype)
        return super().shapley(batch, outputs, shares)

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
        return OnBits.of(over_margins(self), batch, share) or super().worths(batch, share)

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


@dataclass(eq=False)
class FormulaGame(Game):
    """The game of a model that is `OverTrees`. It needs a background."""

    not_linear: str = "The model holds trees."

    def closed_form(self, wanted: str = "auto") -> str | None:
        margins = over_margins(self)
        if wanted in ("auto", "tree") and margins is not None and margins.margins.separable:
            return "tree"
        return super().closed_form(wanted)

    @property
    def solves_all(self) -> bool:
        margins = over_margins(self)
        return margins is not None and margins.additive

    def shapley(
        self,
        batch: Explained,
        outputs: tuple[int, ...],
        shares: Floats | None = None,
        dtype: DTypeLike = np.float64,
    ) -> Solved:
        margins = over_margins(self)
        if margins is None or not margins.additive:
            return super().shapley(batch, outputs, shares)
        found = margins.shapley(batch, outputs, shares=shares)
        return Solved(found.values, found.scores)

    def worths(self, batch: Explained, share: float) -> Worths:
        return OnBits.of(over_margins(self), batch, share) or super().worths(batch, share)


def over_margins(game: Game) -> MarginGame | None:
    """The same game as a formula of margins, if it has trees whose hybrids a kernel can make."""
    background, model = game.background, game.model
    if background is None or not isinstance(game, TreeGame | FormulaGame):
        return None

    def make() -> MarginGame:
        if isinstance(model, TreeModel):
            margins, formula = Margins(model, background), Formula.identity(model.n_outputs)
        else:
            parts = cast(OverTrees, model)
            margins, formula = Margins(parts.sums, background, parts.terms), parts.head
        if not is_margin(model, game.scale):
            formula = formula.then(model.link.formula(model.n_outputs))
        return MarginGame(margins, formula)

    found = game.cache.get("over margins", make)
    return found if found.margins.mixable else None

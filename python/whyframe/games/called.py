"""The game of any model that can be called. Those of trees and linear models add short cuts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import DTypeLike

from whyframe.arrays import Floats, Integers, Reals
from whyframe.errors import WhyframeError
from whyframe.games.background import Background
from whyframe.games.cache import Cache
from whyframe.games.hybrids import Hybrids, in_one_type
from whyframe.games.players import Explained, Players
from whyframe.games.replaced import Change, ScoredRows
from whyframe.games.scales import Scale, scores_on
from whyframe.games.worths import AgainstBackground, Worths
from whyframe.models.model import Model
from whyframe.progress import Advance


class Solved(NamedTuple):
    """What a closed form gives."""

    #: (outputs, slots, rows). A slot is a player, or a pair of them.
    values: Reals
    #: The rows' own, with a line for each of the model's outputs.
    scores: Floats


@dataclass(eq=False)
class Game:
    """A coalition's worth is the mean score of rows that take its players from the explained row.

    `outputs` are always positions among the model's own. `shares`, (rows, background rows), gives
    each row its own weighting of the background.
    """

    model: Model
    background: Background | None
    scale: Scale
    #: Sentences that say why the model has neither closed form.
    not_trees: str | None = None
    not_linear: str = "The model has no coef_ and intercept_."
    #: A sentence on how it could be read as trees.
    remedy: str | None = None
    #: Models whose scores add up to this one's, if some of them have a quicker route.
    addends: tuple[Model, ...] = ()
    #: For whatever is made from this model and background alone.
    cache: Cache = field(default_factory=Cache, init=False, repr=False)

    def require_background(self, purpose: str) -> Background:
        if self.background is None:
            raise WhyframeError(
                f"{purpose} needs a background: rows to compare with, such as a few hundred from "
                "the training data. Pass them as Explainer(model, background)."
            )
        return self.background

    def scores(self, rows: pl.DataFrame, advance: Advance | None = None) -> Floats:
        """A line for each of the model's own outputs."""
        return scores_on(self.model, self.scale, rows, advance)

    def base(self, shares: Floats | None = None) -> Floats:
        """The worth of no player: (outputs, 1), or with `shares` (outputs, rows)."""
        background = self.require_background(
            f"{self.not_trees} So it" if self.not_trees else "A model other than trees"
        )
        if shares is None:
            return background.mean[:, None]
        return background.average(background.scores, shares)

    def closed_form(self, wanted: str = "auto") -> str | None:
        """The method that `shapley` takes, if any. One that is wanted must apply, or is refused."""
        if wanted == "tree":
            raise WhyframeError(
                'method="tree" does not apply. '
                f"{self.not_trees or 'The model is not a sum of trees.'} "
                "Leave method= out, and give a background."
            )
        if wanted == "linear":
            self.require_background('method="linear"')
            raise linear_refusal(self.not_linear)
        return None

    @property
    def solves_all(self) -> bool:
        """Whether `shapley` applies: the score is a sum of trees or of terms."""
        return False

    def shapley(
        self,
        batch: Explained,
        outputs: tuple[int, ...],
        shares: Floats | None = None,
        dtype: DTypeLike = np.float64,
    ) -> Solved:
        """Shapley values, for a game that `solves_all`. `dtype` is the precision needed."""
        raise NotImplementedError("This game has no closed form.")

    def pairs(self, players: Players, outputs: tuple[int, ...]) -> Integers:
        """(2, slots): the two players of each slot of `interactions`."""
        raise _no_interactions()

    def interactions(self, batch: Explained, outputs: tuple[int, ...]) -> Solved:
        raise _no_interactions()

    def hybrids(self, batch: Explained) -> Hybrids:
        """Scores any mixture of these rows with the background's."""
        background = self.require_background("This method")
        return Hybrids(
            batch,
            background,
            list(map(in_one_type, batch.rows, background.rows)),
            batch.players.of_column(),
            lambda columns: self.scores(pl.DataFrame(columns)),
            self.cache,
        )

    def worths(self, batch: Explained, share: float) -> Worths:
        """`share` is the part of the rows' work that one question does, for the progress bar."""
        return AgainstBackground(self.hybrids(batch), share)

    def scored(self, rows: pl.DataFrame, scale: Scale | None = None) -> ScoredRows:
        """Rows that are ready to have features replaced. They need no background."""
        return ScoredRows(self.model, rows, scale or self.scale)

    def change(self, rows: pl.DataFrame, values: Mapping[int, pl.Series]) -> Change:
        """A replacement of features by given values. `rows` only lends the other columns."""
        return Change(values)


def linear_refusal(reason: str) -> WhyframeError:
    return WhyframeError(
        f'method="linear" does not apply. {reason} Use method="exact" or "sampling" instead.'
    )


def _no_interactions() -> WhyframeError:
    return WhyframeError(
        "Interactions need a tree model that whyframe can read, and this one is a black "
        "box. Use break_down(orders=25): features that interact vary with the order."
    )

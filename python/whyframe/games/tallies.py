"""Exact means over whole tables, for the models whose scores are sums of simple parts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import polars as pl

from whyframe import _native
from whyframe.arrays import Floats
from whyframe.games.called import Game
from whyframe.games.linear import LinearGame
from whyframe.games.players import Players
from whyframe.games.scales import is_margin
from whyframe.models.trees import TreeModel
from whyframe.progress import Advance


class Shift(NamedTuple):
    #: (outputs, players)
    values: Floats
    #: (outputs, 2): the mean scores before and after.
    means: Floats


class Tallies(Protocol):
    """Keeps what a shift needs of a table, in memory that does not grow with its rows."""

    def start(self) -> Any:
        """The tally of no rows."""

    def add(self, tally: Any, rows: pl.DataFrame, weights: Floats | None) -> None: ...

    def shift(self, before: Any, after: Any) -> Shift: ...


def tallies_for(game: Game, players: Players, outputs: tuple[int, ...]) -> Tallies | None:
    """None if the model has no short cut. The game needs a background, but any will do."""
    if isinstance(game, LinearGame):
        return _LinearTallies(game, players, outputs) if game.closed_form() else None
    return tree_tallies(game, players, outputs)


def tree_tallies(game: Game, players: Players, outputs: tuple[int, ...]) -> "TreeTallies | None":
    """None unless the scores are a sum of trees that are shallow enough to tabulate."""
    model = game.model
    if not isinstance(model, TreeModel) or not is_margin(model, game.scale):
        return None
    owners = players.behind(model.encoder.sources)
    if any(len(members) > 1 for members in owners):
        return None
    of_column = [sum(members) for members in owners]
    tables = _native.LeafTables.of(model.ensemble, (of_column, len(players)), outputs)
    return None if tables is None else TreeTallies(model, tables, len(outputs))


@dataclass(frozen=True)
class TreeTallies:
    model: TreeModel
    tables: _native.LeafTables
    outputs: int

    def start(self) -> _native.Tally:
        return self.tables.tally()

    def add(self, tally: _native.Tally, rows: pl.DataFrame, weights: Floats | None) -> None:
        tally.settle()
        for part in self.model.parts(rows):
            tally.add(self.model.encode(rows[part]), None if weights is None else weights[part])

    def shift(self, before: _native.Tally, after: _native.Tally) -> Shift:
        values, means = before.shift(after)
        return Shift(np.reshape(values, (self.outputs, -1)), np.transpose(means))

    def pair_variances(
        self,
        rows: pl.DataFrame,
        weights: Floats | None,
        wanted: Sequence[bool],
        advance: Advance | None,
    ) -> list[tuple[int, int, int, float, float]]:
        """An output's place, two players that a tree joins, and the two variances of their H²."""
        tally = self.start()
        self.add(tally, rows, weights)
        return tally.strengths(wanted, advance)


@dataclass(frozen=True)
class _Rows:
    rows: pl.DataFrame
    players: Players
    advance: Advance | None = None

    def __len__(self) -> int:
        return self.rows.height


@dataclass(frozen=True)
class _LinearTallies:
    """A term's shift is the change in its mean, whatever background it is measured from."""

    game: LinearGame
    players: Players
    outputs: tuple[int, ...]

    def start(self) -> Floats:
        """For each output, the weighted sums of the players' terms, of the scores, and of 1."""
        return np.zeros((len(self.outputs), len(self.players) + 2))

    def add(self, tally: Floats, rows: pl.DataFrame, weights: Floats | None) -> None:
        weights = np.ones(rows.height) if weights is None else weights
        solved = self.game.shapley(_Rows(rows, self.players), self.outputs)
        tally[:, :-2] += (solved.values * weights).sum(axis=2)
        tally[:, -2] += (solved.scores[list(self.outputs)] * weights).sum(axis=1)
        tally[:, -1] += weights.sum()

    def shift(self, before: Floats, after: Floats) -> Shift:
        old, new = before / before[:, -1:], after / after[:, -1:]
        return Shift((new - old)[:, :-2], np.column_stack([old[:, -2], new[:, -2]]))

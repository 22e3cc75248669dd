"""Exact Shapley values and interactions of tree models, on the raw scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from whyframe import _native
from whyframe.arrays import Floats, Integers, Reals
from whyframe.frames.batch import Batch
from whyframe.frames.long import Attribution
from whyframe.models.trees import TreeModel
from whyframe.outputs import Outputs
from whyframe.subject import Players, Subject


@dataclass(frozen=True)
class TreeGame:
    """A prepared kernel, and how its slots relate to the user's players."""

    kernel: _native.TreeShap
    #: For each encoded column made from several players, those players. Such a column is a
    #: player of its own in the kernel, after the user's, and they share its value equally.
    blends: list[tuple[int, ...]]
    #: (2, slots): the two players of each slot, if the kernel computes interactions.
    pairs: Integers | None

    @staticmethod
    def of(
        subject: Subject, model: TreeModel, players: Players, outputs: Outputs, interactions: bool
    ) -> "TreeGame":
        def prepare() -> TreeGame:
            owners = _players_behind(model.encoder.credited, players)
            blends = list(dict.fromkeys(own for own in owners if len(own) > 1))
            seats = {own: len(players) + at for at, own in enumerate(blends)}
            of_column = [seats.get(own, own[0] if own else 0) for own in owners]
            kernel = _native.TreeShap(
                model.ensemble,
                (of_column, len(players) + len(blends)),
                outputs.distinct[:-1] if _last_follows(model, outputs) else outputs.distinct,
                None if subject.background is None else model.encode(subject.background),
                interactions,
            )
            main = [(player, player) for player in range(len(players))]
            return TreeGame(
                kernel, blends, np.array(main + kernel.pairs()).T if interactions else None
            )

        return subject.cached(("tree", players, outputs.distinct, interactions), prepare)


def _last_follows(model: TreeModel, outputs: Outputs) -> bool:
    """Where all outputs are wanted and their sum is fixed, the others settle the last."""
    return model.sums_to_one and len(outputs.distinct) == model.n_outputs


def column_players(model: TreeModel, players: Players) -> list[tuple[int, ...]]:
    """For each encoded column, the players that it is made from."""
    return _players_behind(model.encoder.sources, players)


def _players_behind(features: Sequence[tuple[int, ...]], players: Players) -> list[tuple[int, ...]]:
    player_of = players.of_column()
    return [tuple(sorted({player_of[at] for at in own})) for own in features]


def attribute(
    batch: Batch,
    model: TreeModel,
    outputs: Outputs,
    *,
    dtype: DTypeLike = np.float64,
    interactions: bool = False,
    weights: Floats | None = None,
) -> Attribution:
    """`weights`, (rows, background rows), gives each row its own weighting of the background."""
    subject, players = batch.subject, batch.players
    game = TreeGame.of(subject, model, players, outputs, interactions)
    slots = len(players) + len(game.blends) if game.pairs is None else game.pairs.shape[1]

    def solve(part: slice) -> tuple[Reals, Floats]:
        rows = batch.rows if part == slice(None) else batch.rows[part]
        values: Any = np.zeros((len(outputs.distinct), slots, rows.height), dtype)
        scores = np.empty((model.n_outputs, rows.height))
        own = None if weights is None else np.ascontiguousarray(weights[part], np.float64)
        solved = values[:-1] if _last_follows(model, outputs) else values
        game.kernel.explain(model.encode(rows), solved, scores, own, batch.advance)
        if solved is not values:
            np.subtract(0, solved.sum(axis=0, out=values[-1]), out=values[-1])
        return _share_blends(values, game.blends), scores

    first, *others = model.parts(batch.rows)
    values, scores = solve(first)
    if others:
        values, scores = (_widened(own, len(batch)) for own in (values, scores))
        for part in others:
            values[..., part], scores[..., part] = solve(part)
    base = subject.base()[:, None] if weights is None else subject.background_scores() @ weights.T
    return Attribution(
        "tree" if subject.background is None else "tree_background",
        outputs.labels,
        outputs.changes(values),  # type: ignore[arg-type]
        outputs.scores(base, subject.unit),
        outputs.scores(scores, subject.unit),
        pairs=game.pairs,
    )


def _widened(start: NDArray[Any], rows: int) -> NDArray[Any]:
    whole = np.empty((*start.shape[:-1], rows), start.dtype)
    whole[..., : start.shape[-1]] = start
    return whole


def _share_blends(values: Reals, blends: list[tuple[int, ...]]) -> Reals:
    players = values.shape[1] - len(blends)
    for seat, members in enumerate(blends, players):
        values[:, list(members)] += values[:, seat, None] / len(members)
    return values[:, :players]

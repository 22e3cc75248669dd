"""Break-downs: fix a row's features one by one, and credit each with its step."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from whyframe import _native
from whyframe.arrays import Floats, Integers
from whyframe.errors import WhyframeError, check_count, listing
from whyframe.frames.batch import Batch
from whyframe.frames.long import Lines, lines_frame
from whyframe.frames.sizing import check_fits
from whyframe.methods.hybrids import Hybrids, Masks
from whyframe.methods.keys import check_seed, row_seeds
from whyframe.methods.shap import check_base
from whyframe.methods.tree_shap import column_players
from whyframe.models.trees import TreeModel
from whyframe.subject import Subject, as_names

#: (rows, orders, players): each player's place in an order, from 0.
Ranks = NDArray[np.uint32]

_LINES_A_PART = 1 << 19
_BYTES_A_LINE = 80


@dataclass(frozen=True)
class _AgainstBackground:
    """The game whose unknown players take the values of each background row in turn."""

    hybrids: Hybrids
    #: The part of the rows' work that one call does.
    share: float

    def lone_gains(self, outputs: Sequence[int]) -> Floats:
        """(outputs, rows, players): what each player alone adds to the base."""
        rows, players = self.hybrids.keys.shape

        def coalitions(at: Integers) -> tuple[Integers, Masks]:
            return at // players, (at % players)[:, None] == np.arange(players)

        gains = self.hybrids.gains(rows * players, coalitions, outputs, self.share)
        return gains.reshape(len(outputs), rows, players)

    def gains(self, ranks: Ranks, outputs: Sequence[int]) -> Floats:
        """(outputs, rows, orders, players - 1): what the players so far add, at each inner step."""
        shape = (*ranks.shape[:2], ranks.shape[2] - 1)

        def coalitions(at: Integers) -> tuple[Integers, Masks]:
            row, order, step = np.unravel_index(at, shape)
            return row, ranks[row, order] <= step[:, None]

        gains = self.hybrids.gains(int(np.prod(shape)), coalitions, outputs, self.share)
        return gains.reshape(len(outputs), *shape)


class _ByTrainingCounts:
    """The game of trees whose unknown players send a row down both sides of a split."""

    def __init__(self, batch: Batch, model: TreeModel, share: float) -> None:
        self._batch, self._model, self._share = batch, model, share
        self._columns = model.encode(batch.rows)
        # A column that is made from several players is known once they all are.
        owners = [own or (0,) for own in column_players(model, batch.players)]
        seats = {own: seat for seat, own in enumerate(dict.fromkeys(owners))}
        self._seats, self._owners = list(seats), [seats[own] for own in owners]

    def lone_gains(self, outputs: Sequence[int]) -> Floats:
        players = len(self._batch.players)
        joins = [own[0] + 1 if len(own) == 1 else players + 1 for own in self._seats]
        worths = self._worths(np.tile(joins, (len(self._batch), 1, 1)), outputs, stays=False)
        return worths[:, :, 0, 1:] - worths[:, :, 0, :1]

    def gains(self, ranks: Ranks, outputs: Sequence[int]) -> Floats:
        joins = np.stack([ranks[..., list(own)].max(axis=2) + 1 for own in self._seats], axis=2)
        worths = self._worths(joins, outputs, stays=True)
        return worths[..., 1:-1] - worths[..., :1]

    def _worths(self, joins: Integers, outputs: Sequence[int], *, stays: bool) -> Floats:
        batch, joins = self._batch, np.ascontiguousarray(joins, np.uint32)
        worths = np.empty((*joins.shape[:2], len(outputs), len(batch.players) + 1))
        ensemble = self._model.ensemble
        _native.tree_worths(ensemble, self._columns, self._owners, joins, stays, outputs, worths)
        if batch.advance is not None:
            batch.advance(self._share * len(batch))
        return np.moveaxis(worths, 2, 0)


class BreakDown:
    def __init__(
        self, subject: Subject, *, order: Sequence[str] | None, orders: int | None, seed: int
    ) -> None:
        check_seed(seed)
        if orders is not None:
            check_count("orders", orders)
            if order is not None:
                raise WhyframeError(
                    "Give order= for one order or orders= for random ones, not both."
                )
        if not isinstance(order, Iterable | None):
            raise WhyframeError(
                f"order= must list the features, not be {order!r}. For random orders, use orders=."
            )
        check_base(subject)
        self._order = None if order is None else as_names(order)
        self._orders, self._seed = orders, seed

    def __call__(self, batch: Batch) -> pl.DataFrame:
        lines = len(batch.subject.outputs) * (self._orders or 1) * len(batch.players)
        check_fits(len(batch), lines, _BYTES_A_LINE)
        frames = [self._frame(part) for part in batch.parts(_LINES_A_PART // lines)]
        return pl.concat(frames, rechunk=False)

    def _frame(self, batch: Batch) -> pl.DataFrame:
        subject, outputs = batch.subject, batch.subject.outputs
        ranks, gains = self._walk(batch)
        lines = [outputs.distinct.index(output) for output in outputs.indices]
        base, prediction = outputs.scores(subject.base(), subject.unit), subject.predict(batch.rows)
        # The ends of each path are the base and the model's own prediction.
        gains = np.pad(outputs.changes(gains), [(0, 0)] * 3 + [(1, 1)])
        gains[..., -1] = (prediction - base[:, None])[..., None]
        cumulative = gains[..., 1:] + base[:, None, None, None]
        cumulative[..., -1] = prediction[..., None]

        def flat(values: Any) -> Any:
            return values.swapaxes(0, 1).ravel()

        output, row, order, step = map(flat, np.indices(cumulative.shape, np.uint32))
        own = [
            pl.Series("order", order),
            pl.Series("step", step + 1),
            pl.Series("cumulative", flat(cumulative)),
        ]
        player = flat(ranks.argsort(axis=3)[lines])
        found = Lines(
            "break_down",
            outputs.labels,
            row.astype(np.int64),
            player,
            output,
            base[output],
            prediction[output, row],
            flat(np.diff(gains)),
            own=own,
        )
        return lines_frame(batch, found)

    def _walk(self, batch: Batch) -> tuple[Ranks, Floats]:
        """For each distinct output: the ranks, and the gains at the inner steps."""
        model, outputs = batch.subject.model, batch.subject.outputs.distinct
        ranks = self._ranks(batch)
        if not len(batch):
            shape = (len(outputs), 0, self._orders or 1)
            players = len(batch.players)
            return np.zeros((*shape, players), np.uint32), np.zeros((*shape, players - 1))
        share = 1 / (1 + len(outputs)) if ranks is None else 1
        game: _ByTrainingCounts | _AgainstBackground
        if batch.subject.background is None and isinstance(model, TreeModel):
            game = _ByTrainingCounts(batch, model, share)
        else:
            game = _AgainstBackground(Hybrids(batch), share)
        if ranks is not None:
            return np.broadcast_to(ranks, (len(outputs), *ranks.shape)), game.gains(ranks, outputs)
        order = np.argsort(-np.abs(game.lone_gains(outputs)), kind="stable")
        greedy = order.argsort()[:, :, None].astype(np.uint32)
        gains = [game.gains(own, [output]) for own, output in zip(greedy, outputs, strict=True)]
        return greedy, np.concatenate(gains)

    def _ranks(self, batch: Batch) -> Ranks | None:
        """The orders that do not depend on the model's answers."""
        names = batch.players.names
        if self._orders is not None:
            seeds = row_seeds(batch.rows.get_columns(), self._seed)
            shuffles = _native.shuffles(seeds, self._orders, len(names))
            return shuffles.reshape(len(batch), self._orders, len(names))
        if self._order is None:
            return None
        places = {name: at for at, name in enumerate(self._order)}
        if len(self._order) != len(names) or places.keys() != set(names):
            raise WhyframeError(
                f"order= has {listing(self._order)}, but must list each of these once: "
                f"{listing(names)}."
            )
        return np.tile(np.array([places[name] for name in names], np.uint32), (len(batch), 1, 1))

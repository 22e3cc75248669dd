"""Break-downs: fix a row's features one by one, and credit each with its step."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from whyframe import _native
from whyframe.arrays import Floats
from whyframe.errors import WhyframeError, check_count, listing
from whyframe.frames.batch import Batch
from whyframe.frames.long import SparseAttribution, lines_frame
from whyframe.frames.sizing import in_parts
from whyframe.games.keys import check_seed, row_seeds
from whyframe.games.worths import Ranks
from whyframe.subject import Subject, as_names

#: About how many numbers are held for each line while it is made.
_NUMBERS_A_LINE = 32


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
        subject.game.base()
        self._order = None if order is None else as_names(order)
        self._orders, self._seed = orders, seed

    def __call__(self, batch: Batch) -> pl.DataFrame:
        lines = len(batch.subject.outputs) * (self._orders or 1) * len(batch.players)
        return in_parts(batch, self._frame, lines, _NUMBERS_A_LINE * lines)

    def _frame(self, batch: Batch) -> pl.DataFrame:
        subject, outputs = batch.subject, batch.subject.outputs
        ranks, gains = self._walk(batch)
        lines = [outputs.distinct.index(output) for output in outputs.indices]
        base, prediction = (
            outputs.scores(subject.game.base()[:, 0], subject.unit),
            subject.predict(batch.rows),
        )
        # The ends of each path are the base and the model's own prediction.
        gains = np.pad(outputs.changes(gains), [(0, 0)] * 3 + [(1, 1)])
        gains[..., -1] = (prediction - base[:, None])[..., None]
        cumulative = gains[..., 1:] + base[:, None, None, None]
        cumulative[..., -1] = prediction[..., None]

        def flat(values: Any) -> Any:
            return values.swapaxes(0, 1).ravel()

        output, row, order, step = map(flat, np.indices(cumulative.shape, np.uint32))
        extra = [
            pl.Series("order", order),
            pl.Series("step", step + 1),
            pl.Series("cumulative", flat(cumulative)),
        ]
        player = flat(ranks.argsort(axis=3)[lines])
        found = SparseAttribution(
            "break_down",
            outputs.labels,
            row.astype(np.int64),
            player,
            output,
            base[output],
            prediction[output, row],
            flat(np.diff(gains)),
            extra=extra,
        )
        return lines_frame(batch, found)

    def _walk(self, batch: Batch) -> tuple[Ranks, Floats]:
        """For each distinct output: the ranks, and the gains at the inner steps."""
        outputs = batch.subject.outputs.distinct
        ranks = self._ranks(batch)
        if not len(batch):
            shape = (len(outputs), 0, self._orders or 1)
            players = len(batch.players)
            return np.zeros((*shape, players), np.uint32), np.zeros((*shape, players - 1))
        share = 1 / (1 + len(outputs)) if ranks is None else 1
        worths = batch.subject.game.worths(batch, share)
        if ranks is not None:
            return np.broadcast_to(ranks, (len(outputs), *ranks.shape)), worths.gains(
                ranks, outputs
            )
        order = np.argsort(-np.abs(worths.lone_gains(outputs)), kind="stable")
        greedy = order.argsort()[:, :, None].astype(np.uint32)
        gains = [
            worths.gains(ranking, [output]) for ranking, output in zip(greedy, outputs, strict=True)
        ]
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

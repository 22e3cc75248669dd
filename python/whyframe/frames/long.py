"""Builds the long frame, from a full matrix of attributions or from chosen lines."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from whyframe import _native
from whyframe.arrays import Floats, Integers, Reals
from whyframe.columns.series import index_series, take
from whyframe.errors import WhyframeError, listing
from whyframe.frames.batch import Batch
from whyframe.frames.cells import Places
from whyframe.frames.schema import LABEL, LEADING, OTHER, PAIR, TRAILING
from whyframe.games.called import Solved
from whyframe.games.players import Players
from whyframe.outputs import Outputs
from whyframe.subject import Subject

#: The sign that each `direction=` keeps.
DIRECTIONS = {"both": 0, "up": 1, "down": -1}
_SMALL_LINES = 20_000
_NO_ERROR = pl.Series("std_error", [None], dtype=pl.Float64)


@dataclass(frozen=True)
class Attribution:
    """A contribution for every output, slot and row. A slot is a player, or a pair of them."""

    method: str
    labels: Sequence[str]
    #: (outputs, slots, rows)
    contribution: Reals
    #: (outputs, rows), or (outputs, 1) if all rows share it.
    base: Floats
    #: (outputs, rows)
    prediction: Floats
    #: Like `contribution`, with NaN where a value is exact.
    std_error: Floats | None = None
    #: A method's own columns, with a value for each row.
    per_row: Sequence[pl.Series] = ()
    #: (2, slots): the two players of each slot, for interactions.
    pairs: Integers | None = None
    #: With one output, each row's own place in `labels`.
    classes: Integers | None = None

    @staticmethod
    def of(
        method: str,
        subject: Subject,
        outputs: Outputs,
        solved: Solved,
        shares: Floats | None = None,
        std_error: Floats | None = None,
        pairs: Integers | None = None,
    ) -> "Attribution":
        """From a game's answer for `outputs.distinct` to a line for each label."""
        unit = subject.unit
        if std_error is not None:
            std_error = std_error[[outputs.distinct.index(at) for at in outputs.indices]]
        return Attribution(
            method,
            outputs.labels,
            outputs.changes(solved.values),  # type: ignore[arg-type]
            outputs.scores(subject.game.base(shares), unit),
            outputs.scores(solved.scores, unit),
            std_error,
            pairs=pairs,
        )

    def of_classes(self, classes: Integers) -> "Attribution":
        """Keep one output of each row."""

        def pick(values: NDArray[Any]) -> NDArray[Any]:
            index = classes.reshape((1,) * (values.ndim - 1) + (-1,))
            return np.take_along_axis(values, index, axis=0)

        return replace(
            self,
            contribution=pick(self.contribution),
            base=pick(np.broadcast_to(self.base, self.prediction.shape)),
            prediction=pick(self.prediction),
            std_error=None if self.std_error is None else pick(self.std_error),
            classes=classes,
        )


@dataclass(frozen=True)
class SparseAttribution:
    """Any lines of a long frame. Every array has an entry for each line."""

    method: str
    labels: Sequence[str]
    #: Positions in the batch, its players and `labels`. One past the last player is `(other)`.
    row: Integers
    player: Integers
    output: Integers
    base: Floats
    prediction: Floats
    contribution: Reals
    #: NaN where a value is exact.
    std_error: Floats | None = None
    #: A method's own columns.
    extra: Sequence[pl.Series] = ()


@lru_cache(maxsize=256)
def _labels(name: str, labels: tuple[str, ...]) -> pl.Series:
    return pl.Series(name, labels, dtype=LABEL)


def _repeated(name: str, label: str, count: int) -> pl.Series:
    return _labels(name, (label,)).new_from_index(0, count)


def _errors(std_error: Floats | None, count: int) -> pl.Series:
    if std_error is None:
        return _NO_ERROR.new_from_index(0, count)
    return pl.Series("std_error", std_error, nan_to_null=True)


def _check_kept(batch: Batch, extra: Sequence[str]) -> None:
    taken = {*LEADING, *TRAILING, *extra}
    if clashes := [column.name for column in batch.kept if column.name in taken]:
        raise WhyframeError(
            f"keep= names {listing(clashes)}, which the result has already. "
            "Copy the column under another name, and keep that."
        )


def described(
    batch: Batch, rows: Integers, players: Integers, names: Sequence[str]
) -> list[pl.Series]:
    """The name, value and level of a player on each line."""
    feature = take(_labels("feature", (*batch.players.names, OTHER)), players)
    cells = batch.cells.pick(Places.of(batch.cells.numeric, len(batch), rows, players))
    return [column.alias(name) for column, name in zip((feature, *cells), names, strict=True)]


class _Shape(NamedTuple):
    """All that a layout depends on, besides its lines."""

    rows: int
    players: Players
    numeric: tuple[bool, ...]
    labels: tuple[str, ...]
    unit: str
    method: str

    @staticmethod
    def of(batch: Batch, labels: Sequence[str], method: str) -> "_Shape":
        players, numeric = batch.players, batch.cells.numeric
        return _Shape(len(batch), players, numeric, tuple(labels), batch.subject.unit, method)


class _Layout:
    """The part of a long frame that holds for any batch of one shape."""

    def __init__(self, shape: _Shape, row: Integers, player: Integers, output: Integers) -> None:
        self.row, self.player, self.output = row, player, output
        self._index = index_series(row)
        self._places = Places.of(shape.numeric, shape.rows, row, player)
        self._feature = take(_labels("feature", (*shape.players.names, OTHER)), player)
        self._labels = _label_columns(shape.labels, output, shape.unit, shape.method)

    def fill(self, batch: Batch, lines: SparseAttribution) -> pl.DataFrame:
        if batch.kept:
            _check_kept(batch, [column.name for column in lines.extra])
        leading = [
            batch.keys[self._index],
            self._feature,
            *batch.cells.pick(self._places),
            *(column[self._index] for column in batch.kept),
        ]
        return _assembled(leading, self._labels, lines)


def _label_columns(
    labels: tuple[str, ...], output: Integers, unit: str, method: str
) -> tuple[pl.Series, ...]:
    return (
        take(_labels("output", labels), output),
        _repeated("scale", unit, len(output)),
        _repeated("method", method, len(output)),
    )


def _assembled(
    leading: Sequence[pl.Series], labels: Sequence[pl.Series], lines: SparseAttribution
) -> pl.DataFrame:
    return pl.DataFrame(
        [
            *leading,
            *lines.extra,
            *labels,
            pl.Series("base", lines.base),
            pl.Series("prediction", lines.prediction),
            pl.Series("contribution", lines.contribution),
            _errors(lines.std_error, len(lines.row)),
        ]
    )


def parts_frame(
    names: Sequence[str], values: Floats, unit: str, lines: SparseAttribution
) -> pl.DataFrame:
    """The long frame of players that are no table's columns, such as words. Each has one value."""
    leading = [
        index_series(lines.row).alias("row"),
        take(pl.Series("feature", names, LABEL), lines.player),
        pl.Series("value", values[lines.player]),
        pl.Series("level", dtype=LABEL).clear(len(lines.row)),
    ]
    labels = _label_columns(tuple(lines.labels), lines.output, unit, lines.method)
    return _assembled(leading, labels, lines)


@lru_cache(maxsize=32)
def _small_layout(shape: _Shape) -> _Layout:
    """Every line of a shape. A scoring service asks for the same one again and again."""
    output, player, row = _every_place((len(shape.labels), len(shape.players), shape.rows))
    return _Layout(shape, row, player, output)


def _every_place(sizes: tuple[int, ...]) -> tuple[Integers, Integers, Integers]:
    """Each (output, slot, row), with a row's lines together."""
    outputs, slots, rows = sizes
    row, output, slot = np.indices((rows, outputs, slots)).reshape(3, -1)
    return output, slot, row


def lines_frame(batch: Batch, lines: SparseAttribution) -> pl.DataFrame:
    """The long frame of chosen lines."""
    shape = _Shape.of(batch, lines.labels, lines.method)
    return _Layout(shape, lines.row, lines.player, lines.output).fill(batch, lines)


def shares_buffers(rows: int, lines: int) -> bool:
    """Whether a full frame is large enough to repay a chunk for each feature."""
    return rows >= 4096 or (rows >= 256 and lines >= 1 << 20)


def long_frame(
    batch: Batch, found: Attribution, top: int | None = None, direction: str = "both"
) -> pl.DataFrame:
    """The long frame of every attribution, or of each row's `top` and the sum of its others."""
    if top is not None:
        return _top_frame(batch, found, top, direction)
    if shares_buffers(len(batch), found.contribution.size):
        return _shared_frame(batch, found)
    layout = None
    if found.contribution.size <= _SMALL_LINES and found.pairs is None and found.classes is None:
        layout = _small_layout(_Shape.of(batch, found.labels, found.method))
        places = layout.output, layout.player, layout.row
    else:
        places = _every_place(found.contribution.shape)
    errors = None if found.std_error is None else found.std_error[places]
    lines = _slot_lines(batch, found, places, found.contribution[places], errors)
    return lines_frame(batch, lines) if layout is None else layout.fill(batch, lines)


def _slot_lines(
    batch: Batch,
    found: Attribution,
    places: tuple[Integers, Integers, Integers],
    contribution: Reals,
    std_error: Floats | None,
) -> SparseAttribution:
    output, slot, row = places
    player, extra = slot, [take(column, row) for column in found.per_row]
    if found.pairs is not None:
        pairs = np.pad(found.pairs, ((0, 0), (0, 1)), constant_values=len(batch.players))
        player, other = pairs[:, slot]
        extra += described(batch, row, other, PAIR)
    return SparseAttribution(
        found.method,
        found.labels,
        row,
        player,
        output if found.classes is None else found.classes[row],
        found.base[output, 0 if found.base.shape[1] == 1 else row],
        found.prediction[output, row],
        contribution,
        std_error,
        extra,
    )


def leaders(contribution: Reals, top: int, direction: str) -> tuple[Integers, Floats]:
    """Each row's leading slots, (rows, top), and the sum of its others, from (slots, rows).

    A place that `direction` leaves empty holds the number of slots.
    """
    slots, rows = contribution.shape
    top = min(top, slots)
    ranked, rest = _native.rank(np.ascontiguousarray(contribution), top, DIRECTIONS[direction])
    return ranked.reshape(rows, top), rest


def _top_frame(batch: Batch, found: Attribution, top: int, direction: str) -> pl.DataFrame:
    slots = found.contribution.shape[1]
    ranked, rests = zip(
        *(leaders(values, top, direction) for values in found.contribution), strict=True
    )
    chosen = np.pad(np.stack(ranked, axis=1), ((0, 0), (0, 0), (0, 1)), constant_values=slots)
    shown = chosen < slots
    shown[..., -1] = True
    row, output, _ = np.nonzero(shown)
    slot = chosen[shown]
    is_rest, places = slot == slots, (output, np.minimum(slot, slots - 1), row)
    contribution = found.contribution[places]
    contribution[is_rest] = np.stack(rests, axis=1).ravel()
    errors = None
    if found.std_error is not None:
        errors = found.std_error[places]
        # The others' errors are added as if independent.
        variance = np.nan_to_num(found.std_error) ** 2
        variance[output[~is_rest], slot[~is_rest], row[~is_rest]] = 0
        exact = np.isnan(found.std_error).all(axis=1)
        errors[is_rest] = np.where(exact, np.nan, np.sqrt(variance.sum(axis=1))).T.ravel()
    return lines_frame(batch, _slot_lines(batch, found, (output, slot, row), contribution, errors))


def _shared_frame(batch: Batch, found: Attribution) -> pl.DataFrame:
    """A chunk for each output and slot. Only `contribution` is new in each: the rest is shared."""
    rows, names = len(batch), batch.players.names
    extra = [column.name for column in found.per_row]
    extra += PAIR if found.pairs is not None else ()
    _check_kept(batch, extra)
    pairs = np.arange(len(names))[None] if found.pairs is None else found.pairs
    features = _labels("feature", (*names, OTHER))
    players = [
        (features.new_from_index(at, rows), *batch.cells.whole(at)) for at in range(len(names))
    ]
    carried = [column.rechunk() for column in (*batch.kept, *found.per_row)]
    keys, no_errors = batch.keys.rechunk(), batch.cells.no_values
    scale, method = (
        _repeated("scale", batch.subject.unit, rows),
        _repeated("method", found.method, rows),
    )

    chunks = []
    for output, contributions in enumerate(found.contribution):
        if found.classes is None:
            label = _repeated("output", found.labels[output], rows)
        else:
            label = take(_labels("output", tuple(found.labels)), found.classes)
        base = pl.Series(np.broadcast_to(found.base[output], rows).copy())
        shared = (label, scale, method, base, pl.Series(found.prediction[output]))
        for slot, contribution in enumerate(contributions):
            first, *second = (players[player] for player in pairs[:, slot])
            errors = (
                no_errors
                if found.std_error is None
                else _errors(found.std_error[output, slot], rows)
            )
            other = second[0] if second else ()
            chunks.append(
                (keys, *first, *carried, *other, *shared, pl.Series(contribution), errors)
            )
    schema = [*LEADING, *(column.name for column in batch.kept), *extra, *TRAILING]
    columns: Mapping[str, pl.Series] = {
        name: pl.concat(parts, rechunk=False)
        for name, parts in zip(schema, zip(*chunks, strict=True), strict=True)
    }
    return pl.DataFrame(columns)

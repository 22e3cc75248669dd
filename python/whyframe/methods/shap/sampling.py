"""Shapley values by enumeration and by paired orders, drawn anew for each background row."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from whyframe import _native
from whyframe.arrays import Floats
from whyframe.errors import WhyframeError
from whyframe.frames.batch import Batch
from whyframe.methods.shap.budget import Size
from whyframe.outputs import Outputs

#: The scores, or pairs of a row and a background row, that are planned at a time.
_PLANNED = 1 << 20
_COMPARED = 1 << 24


@dataclass(frozen=True)
class Estimate:
    #: (distinct outputs, players, rows)
    values: Floats
    #: The same, with NaN where a value is exact.
    std_error: Floats

    @staticmethod
    def blank(batch: Batch, outputs: Outputs) -> "Estimate":
        shape = (len(outputs.distinct), len(batch.players), len(batch))
        return Estimate(np.zeros(shape), np.full(shape, np.nan))


def size_of(batch: Batch) -> Size:
    game = batch.subject.game
    background = game.require_background("This method")
    return Size(len(batch.players), len(background), game.model.n_outputs)


def spans(batch: Batch, most_rows: int) -> Iterator[tuple[slice, Batch]]:
    """The parts of a batch that have rows, each with its place in the batch."""
    start = 0
    for part in batch.parts(most_rows) if len(batch) else ():
        yield slice(start, start + len(part)), part
        start += len(part)


def planned_parts(batch: Batch, budget: int) -> Iterator[tuple[slice, Batch]]:
    """`spans` that keep a plan and its scores small."""
    size = size_of(batch)
    return spans(batch, _PLANNED // max(budget * size.outputs, size.background, size.players))


def estimate(
    batch: Batch,
    scores: Floats,
    outputs: Outputs,
    budget: int,
    seed: int,
    shares: Floats | None = None,
) -> Estimate:
    """`scores` are the rows' own. `shares`, (rows, background rows), need not sum to 1."""
    found = Estimate.blank(batch, outputs)
    background = batch.subject.game.require_background("This method")
    for rows, part in planned_parts(batch, budget):
        hybrids = batch.subject.game.hybrids(part)
        weights = background.shares(len(part)) if background.weighted else None
        plan = _native.Plan(
            (hybrids.keys, np.ascontiguousarray(scores[:, rows])),
            (hybrids.background_keys, np.ascontiguousarray(background.scores)),
            hybrids.seeds(seed),
            weights if shares is None else np.ascontiguousarray(shares[rows]),
            budget - 1,
        )
        reduced = plan.reduce(hybrids.score_plan(plan, outputs.distinct), outputs.distinct)
        for whole, flat in zip((found.values, found.std_error), reduced, strict=True):
            whole[..., rows] = flat.reshape(len(whole), len(part), -1).swapaxes(1, 2)
    return found


def exact_budget(batch: Batch, budget: int | None) -> int:
    """The most model rows that exact values take for any of the rows, or a quick refusal."""
    size = size_of(batch)
    limit = min(size.limit, budget or size.limit)
    if size.exact <= limit:
        return size.exact
    most = 1.0
    for _, part in spans(batch, _COMPARED // (size.background * size.players)):
        hybrids = batch.subject.game.hybrids(part)
        most = max(most, _native.enumeration_costs(hybrids.keys, hybrids.background_keys).max() + 1)
        if most > limit:
            needed = f"{most:,.0f}" if most < 1e15 else "more than 10^15"
            bound = "the limit of" if limit == size.limit else "the budget of"
            raise WhyframeError(
                f'method="exact" would take {needed} model rows for one row, beyond {bound} '
                f'{limit:,}. Use method="sampling", fewer background rows, or groups=.'
            )
    return int(most)

"""Shapley values add up, so each part of a sum can take its own best route."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from whyframe.arrays import Floats
from whyframe.frames.batch import Batch
from whyframe.frames.long import Attribution
from whyframe.games.called import Solved
from whyframe.outputs import Outputs
from whyframe.subject import Subject

#: Takes a batch of the part's own subject, a method and a seed.
Attribute = Callable[[Batch, str, int], Attribution]


def add_up(
    batch: Batch, outputs: Outputs, method: str, seed: int, attribute: Attribute
) -> tuple[Solved, Floats | None]:
    """The values of `game.addends`, and any standard errors. Only the last is a black box."""
    subject, distinct = batch.subject, outputs.distinct
    parts = subject.game.cache.get(("addends", distinct), partial(_subjects, subject, distinct))
    found = []
    for at, part in enumerate(parts):
        is_called = part is parts[-1]
        has_choice = is_called or (method == "exact" and not part.game.solves_all)
        advance = batch.advance
        if batch.advance is not None and not is_called:
            advance = partial(_pulse, batch.advance)
        # With a seed for each, their errors are independent.
        piece = replace(batch, subject=part, advance=advance)
        found.append(attribute(piece, method if has_choice else "auto", seed ^ at))
    values = np.sum([each.contribution for each in found], axis=0)
    solved = Solved(values, subject.game.scores(batch.rows))
    if not (errors := [each.std_error for each in found if each.std_error is not None]):
        return solved, None
    is_exact = np.isnan(errors).all(axis=0)
    return solved, np.where(is_exact, np.nan, np.sqrt(np.nansum(np.square(errors), axis=0)))


def _subjects(subject: Subject, distinct: tuple[int, ...]) -> list[Subject]:
    outputs = Outputs(tuple(map(str, distinct)), distinct, (False,) * len(distinct))
    return [replace(subject, model=m, outputs=outputs, scale="raw") for m in subject.game.addends]


def _pulse(advance: Callable[[float], None], _: float) -> None:
    """The black box counts the rows, but a caller may call the work off at any time."""
    advance(0)

"""`Explainer.permutation_importance`: how much the loss grows when a feature is shuffled."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from whyframe.arrays import Floats
from whyframe.columns.tables import as_frame
from whyframe.errors import WhyframeError, check_choice, check_count
from whyframe.frames.schema import LABEL
from whyframe.methods.keys import check_seed
from whyframe.methods.permutation.targets import Judge, Loss, read_judges, read_targets
from whyframe.methods.profiles.changes import Table, check_rows
from whyframe.progress import Advance, tracking
from whyframe.subject import Players, Subject


def permutation_importance(
    subject: Subject,
    data: Any,
    target: Any,
    *,
    loss: Loss,
    repeats: int,
    kind: str,
    seed: int,
    progress: bool | None,
) -> pl.DataFrame:
    check_count("repeats", repeats)
    check_seed(seed)
    check_choice("kind", kind, ("difference", "ratio"))
    frame = as_frame(data, subject.model)
    check_rows(frame)
    targets, names = read_targets(subject, frame, target)
    judges = read_judges(subject, targets, loss)
    rows = subject.rows(frame, names)
    table, players = Table(subject, rows, "response"), subject.players(rows.columns)

    baseline = np.array([judge.loss(table.scores) for judge in judges])[:, None, None]
    if kind == "ratio" and (baseline <= 0).any():
        raise WhyframeError(
            f"The unshuffled loss is {baseline.min():g}, so a ratio to it means nothing. Use "
            'kind="difference".'
        )
    with tracking(rows.height, progress) as advance:
        losses = _shuffled_losses(table, players, judges, repeats, seed, advance)
    draws = losses / baseline if kind == "ratio" else losses - baseline
    return pl.concat(
        _lines(judge, players, own, kind) for judge, own in zip(judges, draws, strict=True)
    )


def _shuffled_losses(
    table: Table,
    players: Players,
    judges: Sequence[Judge],
    repeats: int,
    seed: int,
    advance: Advance | None,
) -> Floats:
    """(judges, players, repeats). All players meet the same shuffles, to steady their order."""
    losses, rows = np.empty((len(judges), len(players), repeats)), table.rows.height
    rng = np.random.default_rng(seed)
    for start in range(0, repeats, table.variants_a_block):
        block = range(start, min(start + table.variants_a_block, repeats))
        picks = np.array([rng.permutation(rows) for _ in block], np.uint32)
        for player, members in enumerate(players.members):
            scores = table.changed(table.shuffle(members), picks)
            for at, repeat in enumerate(block):
                losses[:, player, repeat] = [judge.loss(scores[:, at]) for judge in judges]
            if advance is not None:
                advance(rows * len(block) / (repeats * len(players)))
    return losses


def _lines(judge: Judge, players: Players, draws: Floats, kind: str) -> pl.DataFrame:
    repeats = draws.shape[1]
    errors = draws.std(axis=1, ddof=1) / np.sqrt(repeats) if repeats > 1 else [None] * len(draws)
    lines = pl.DataFrame(
        [
            pl.Series("output", [judge.output] * len(draws), LABEL),
            pl.Series("feature", players.names, LABEL),
            pl.Series("importance", draws.mean(axis=1)),
            pl.Series("std_error", errors, pl.Float64),
            pl.Series("kind", [kind] * len(draws), LABEL),
        ]
    )
    return lines.sort("importance", descending=True, maintain_order=True)

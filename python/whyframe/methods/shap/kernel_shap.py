"""Paired KernelSHAP: a weighted regression on coalitions that each take the whole background."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from whyframe.arrays import Floats, Integers
from whyframe.frames.batch import Batch
from whyframe.games.hybrids import Hybrids, Masks
from whyframe.methods.shap.sampling import Estimate, planned_parts, size_of
from whyframe.outputs import Outputs

#: A size's coalitions are drawn from a list of them all, unless it is this many times too long.
_LISTED = 8


@dataclass(frozen=True)
class _Design:
    """Pairs of a coalition and its complement, among the players that can matter to one row."""

    players: Integers
    #: (pairs, players): the smaller coalition of each.
    masks: Masks
    weights: Floats
    #: For each pair, the share of those of its size that were left out.
    unseen: Floats
    exact: bool


def estimate(batch: Batch, scores: Floats, outputs: Outputs, budget: int, seed: int) -> Estimate:
    """`scores` are the rows' own."""
    found, pairs = Estimate.blank(batch, outputs), (budget - 1) // size_of(batch).background // 2
    totals = (scores - batch.subject.game.base())[list(outputs.distinct)]
    for rows, part in planned_parts(batch, budget):
        hybrids = batch.subject.game.hybrids(part)
        others = hybrids.background_keys
        varies = (others != others[0]).any(axis=0) | (hybrids.keys != others[0])
        designs = [
            _design(np.flatnonzero(varying), pairs, np.random.default_rng(row_seed))
            for varying, row_seed in zip(varies, hybrids.seeds(seed), strict=True)
        ]
        contrasts = _contrasts(hybrids, designs, outputs)
        for row, (design, contrast) in enumerate(zip(designs, contrasts, strict=True), rows.start):
            if len(design.players):
                values, errors = _regress(design, contrast, totals[:, row])
                found.values[:, design.players, row] = values
                found.std_error[:, design.players, row] = errors
    return found


def _design(players: Integers, pairs: int, rng: np.random.Generator) -> _Design:
    """Every single player, so that the regression has one answer, then all sizes equally often."""
    count = len(players)
    sizes = range(1, count // 2 + 1)
    halved = [2 if 2 * size == count else 1 for size in sizes]
    stocks = [math.comb(count, size) // copies for size, copies in zip(sizes, halved, strict=True)]
    masks, weights, unseen = [np.zeros((0, count), np.bool_)], [], []
    due, left = [0.0] * len(stocks), float(pairs)
    for done, at in enumerate(sorted(range(len(stocks)), key=lambda at: (at > 0, stocks[at]))):
        due[at] = min(stocks[at], left / (len(stocks) - done)) if at else stocks[at]
        left -= due[at]
    reached = np.minimum(np.floor(np.cumsum([0, *due]) + rng.random()), pairs)
    for at, drawn in enumerate(np.diff(reached).astype(int).tolist()):
        if drawn:
            size = sizes[at]
            masks.append(_coalitions(count, size, stocks[at], drawn, rng))
            weights += [1 / (size * (count - size) * halved[at] * due[at])] * drawn
            unseen += [1 - drawn / stocks[at]] * drawn
    exact = len(weights) == sum(stocks)
    return _Design(players, np.concatenate(masks), np.array(weights), np.array(unseen), exact)


def _coalitions(count: int, size: int, stock: int, drawn: int, rng: np.random.Generator) -> Masks:
    if stock <= _LISTED * drawn:
        # Of the middle size, the first half of the list has one coalition of each pair.
        members = np.array(list(combinations(range(count), size)))[rng.permutation(stock)[:drawn]]
    else:
        members = rng.random((drawn, count)).argsort(axis=1)[:, :size]
    masks = np.zeros((drawn, count), np.bool_)
    np.put_along_axis(masks, members, True, axis=1)
    return masks


def _contrasts(hybrids: Hybrids, designs: list[_Design], outputs: Outputs) -> list[Floats]:
    """For each row, (outputs, pairs): half the worth of a coalition less that of its complement."""
    counts = [len(design.masks) for design in designs]
    rows, ends = np.repeat(np.arange(len(designs)), counts), np.cumsum(counts)
    masks = np.zeros((len(rows), hybrids.keys.shape[1]), np.bool_)
    for design, end in zip(designs, ends, strict=True):
        masks[end - len(design.masks) : end, design.players] = design.masks

    def coalitions(at: Integers) -> tuple[Integers, Masks]:
        return rows[at // 2], masks[at // 2] ^ (at % 2 == 1)[:, None]

    gains = hybrids.gains(2 * len(rows), coalitions, outputs.distinct)
    return np.split((gains[:, ::2] - gains[:, 1::2]) / 2, ends[:-1], axis=1)


def _regress(design: _Design, contrasts: Floats, totals: Floats) -> tuple[Floats, Floats]:
    """Values and standard errors, (outputs, players), as departures from equal shares."""
    count = len(design.players)
    shares = design.masks.mean(axis=1)
    centred = design.masks - shares[:, None]
    targets = contrasts - totals[:, None] * (shares - 0.5)
    weighted = centred.T * design.weights
    # Adding a constant pins the one direction that centring leaves free: the sum.
    influence = np.linalg.solve(weighted @ centred + 1 / count, weighted)
    departures = targets @ influence.T
    values = departures - departures.mean(axis=1, keepdims=True) + totals[:, None] / count
    if design.exact or not design.unseen.any():
        return values, np.full_like(values, np.nan)
    # Each pair's residual as if it had been left out of the fit.
    slack = np.maximum(1 - (centred * influence.T).sum(axis=1), 1e-6)
    residuals = (targets - departures @ centred.T) / slack
    return values, np.sqrt((design.unseen * residuals**2) @ influence.T**2)

"""Shifts, losses and H statistics straight from their definitions, and small models for them."""

from functools import cache
from itertools import combinations

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier, LGBMRegressor

import oracles
import whyframe as wf

NAMES = ["x0", "x1", "x2", "x3"]
SMALL = {"n_estimators": 10, "num_leaves": 8, "verbose": -1, "n_jobs": 1}


def mixed(new, old, columns):
    """Every pair of a new row and an old one, with these columns from the new."""
    hybrid = np.where(np.isin(np.arange(new.shape[1]), columns), new[:, None], old[None])
    return hybrid.reshape(-1, new.shape[1])


def shift(measure, before, after, members, weights=(None, None)):
    """(players, ...): `measure` maps a matrix of rows to a number, or a line of them, for each."""

    def game(known):
        found = measure(mixed(after, before, [at for player in known for at in members[player]]))
        pairs = found.reshape(len(after), len(before), *found.shape[1:])
        return np.average(np.average(pairs, 1, weights[0]), 0, weights[1])

    return oracles.shapley(game, range(len(members)))


def variances(predict, rows, members, weights=None):
    """For each pair of players, the numerator and denominator of H², for each output."""

    def dependence(*players):
        found = predict(mixed(rows, rows, [at for player in players for at in members[player]]))
        return np.average(found.reshape(len(rows), len(rows), -1), 1, weights)

    def variance(values):
        return np.average((values - np.average(values, 0, weights)) ** 2, 0, weights)

    alone = [dependence(player) for player in range(len(members))]
    joint = {pair: dependence(*pair) for pair in combinations(range(len(members)), 2)}
    return {
        (a, b): (variance(both - alone[a] - alone[b]), variance(both))
        for (a, b), both in joint.items()
    }


def explainer_of(problem, background=None, link=oracles.links.IDENTITY, **options):
    """With a group for each player, named p0, p1 and so on."""
    model = oracles.tree_model(problem.forest, problem.columns, problem.width, link)
    groups = {f"p{at}": [f"x{c}" for c in held] for at, held in enumerate(problem.members)}
    return wf.Explainer(model, background, groups=groups, **options), list(groups)


def matrix(why, features, column="contribution"):
    """(features, outputs) of a frame with one row."""
    return np.array([why.filter(feature=name)[column].to_numpy() for name in features])


def table(rows, seed, drift=0.0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 4)) + drift * np.array([1, -0.5, 0, 0.3])
    y = x[:, 0] * (1 + x[:, 1]) + x[:, 2] * (x[:, 0] > 0) + (1 + drift) * rng.normal(size=rows) / 2
    return oracles.as_frame(x).with_columns(
        y=y,
        high=pl.Series(np.where(y > 0, "yes", "no")),
        band=pl.Series(np.array(["low", "mid", "top"])[np.digitize(y, [-0.5, 0.5])]),
        w=rng.integers(0, 4, rows) * np.where(x[:, 0] > 0, 3, 1),
    )


def repeated(frame):
    return frame[np.repeat(np.arange(frame.height), frame["w"])]


@cache
def booster(target):
    train = table(600, 0)
    kind = LGBMRegressor if target == "y" else LGBMClassifier
    return kind(**SMALL).fit(train[NAMES].to_pandas(), train[target].to_numpy())

"""Losses by name. Each takes the true values first, and lower is better."""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from whyframe.arrays import Floats, Integers
from whyframe.errors import WhyframeError

_TINY = np.finfo(np.float64).eps


def mse(truth: Floats, predicted: Floats) -> float:
    return float(np.square(truth - predicted).mean())


def rmse(truth: Floats, predicted: Floats) -> float:
    return float(np.sqrt(mse(truth, predicted)))


def mae(truth: Floats, predicted: Floats) -> float:
    return float(np.abs(truth - predicted).mean())


def unexplained_variance(truth: Floats, predicted: Floats) -> float:
    if truth.min() == truth.max():
        raise WhyframeError('loss="r2" needs a target that varies. Use "rmse".')
    return mse(truth, predicted) / float(truth.var())


def poisson_deviance(truth: Floats, predicted: Floats) -> float:
    if truth.min() < 0 or predicted.min() <= 0:
        raise WhyframeError(
            'loss="poisson" needs a target of 0 or more, and predictions above 0. Use "rmse".'
        )
    surprise = truth * np.log(np.where(truth > 0, truth / predicted, 1))
    return 2 * float((surprise - truth + predicted).mean())


def cox_loss(times: Floats, events: NDArray[np.bool_]) -> Callable[[Floats], float]:
    """From log hazards to the negative log partial likelihood for each event, with Breslow's ties.

    An event's term is the log of the summed hazards of the rows still at risk, less its own log.
    """
    if not events.any():
        raise WhyframeError(
            'loss="cox" needs an event, but every row is censored. Give each time as a positive '
            "number if the event happened, and as a negative one if not."
        )
    latest_first = np.argsort(-times, kind="stable")
    last_at_risk = np.searchsorted(-times[latest_first], -times[events], side="right") - 1

    def loss(log_hazards: Floats) -> float:
        at_risk = np.logaddexp.accumulate(log_hazards[latest_first])
        return float((at_risk[last_at_risk] - log_hazards[events]).mean())

    return loss


def log_loss(classes: Integers, scores: Floats) -> float:
    """One-against-all probabilities are first made to sum to 1."""
    likelihood = _of_true_class(classes, scores) / scores.sum(axis=0).clip(_TINY)
    return -float(np.log(likelihood.clip(_TINY, 1 - _TINY)).mean())


def brier(classes: Integers, scores: Floats) -> float:
    """With two classes, only one is counted, as is usual."""
    errors = np.square(scores).sum(axis=0) - 2 * _of_true_class(classes, scores) + 1
    return float(errors.mean()) / (2 if len(scores) == 2 else 1)


def error_rate(classes: Integers, scores: Floats) -> float:
    return float((scores.argmax(axis=0) != classes).mean())


def area_above_roc(classes: Integers, scores: Floats) -> float:
    """With more than two classes, the mean of each against the rest."""
    counts = np.bincount(classes, minlength=len(scores))
    if np.count_nonzero(counts) < 2:
        raise WhyframeError('loss="auc" needs rows of two classes or more. Use "log_loss".')
    areas = []
    for label in [1] if len(scores) == 2 else np.flatnonzero(counts).tolist():
        ranks, count = pl.Series(scores[label]).rank().to_numpy(), int(counts[label])
        wins = ranks[classes == label].sum() - count * (count + 1) / 2
        areas.append(wins / (count * (len(classes) - count)))
    return 1 - float(np.mean(areas))


def _of_true_class(classes: Integers, scores: Floats) -> Floats:
    return scores[classes, np.arange(len(classes))]


OF_NUMBERS: dict[str, Callable[[Floats, Floats], float]] = {
    "rmse": rmse,
    "mse": mse,
    "mae": mae,
    "r2": unexplained_variance,
    "poisson": poisson_deviance,
}
#: These take each row's class, and a line of scores for each class.
OF_CLASSES: dict[str, Callable[[Integers, Floats], float]] = {
    "log_loss": log_loss,
    "brier": brier,
    "auc": area_above_roc,
    "accuracy": error_rate,
}
NEED_PROBABILITIES = ("log_loss", "brier")

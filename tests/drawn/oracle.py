"""The model's own answers, and Shapley values by enumeration through the same call."""

from itertools import product

import numpy as np
from sklearn.pipeline import Pipeline

from oracles import shapley

#: The attribute in which each transparent wrapper keeps the estimator that predicts.
INSIDE = {
    "GridSearchCV": "best_estimator_",
    "FrozenEstimator": "estimator",
    "FixedThresholdClassifier": "estimator_",
}
#: How each booster is asked for its margin.
MARGINS = {
    "lightgbm": {"raw_score": True},
    "xgboost": {"output_margin": True},
    "catboost": {"prediction_type": "RawFormulaVal"},
}


def margin(model, rows):
    if isinstance(model, Pipeline):
        return margin(model[-1], model[:-1].transform(rows))
    if inside := INSIDE.get(type(model).__name__):
        return margin(getattr(model, inside), rows)
    if options := MARGINS.get(type(model).__module__.partition(".")[0]):
        return model.predict(rows, **options)
    return getattr(model, "decision_function", model.predict_proba)(rows)


def scores(case, model, rows):
    """(rows, outputs), where two classes have only the second."""
    if case.task == "regression":
        found = model.predict(rows)
    else:
        found = margin(model, rows) if case.scale == "raw" else model.predict_proba(rows)
    found = np.asarray(found, dtype=float).reshape(rows.shape[0], -1)
    return found[:, -1:] if case.task == "binary" else found


def worths(score, take, rows, background, width):
    """(coalitions, rows, background rows, outputs), from the first coalition, of none, to all.

    `take` builds a table whose every cell comes from the row that it is told.
    """
    known = np.array(list(product([False, True], repeat=width)))[:, None, None, :]
    sources = np.where(known, np.array(rows)[:, None, None], np.array(background)[:, None])
    return score(take(sources.reshape(-1, width))).reshape(*sources.shape[:3], -1)


def contributions(worth, width):
    """(rows, outputs, features)"""
    means = worth.mean(axis=2)

    def game(known):
        return means[sum(1 << (width - 1 - column) for column in known)]

    return shapley(game, range(width)).transpose(1, 2, 0)

"""Models as they are deployed: sums beside their members, and calibrated folds."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingRegressor, HistGradientBoostingRegressor, VotingRegressor
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

import whyframe as wf
from benches.data import TRAINING_ROWS, fit_on_flights, flights
from benches.harness import duration, measure, row, table

ROWS, BACKGROUND = 100_000, 100
#: The rows on which calibrated folds are timed, and those whose error is measured.
TIMED, JUDGED = 1_000, 100


def run() -> None:
    _sums()
    _calibrated_folds()


def _lightgbm(kind: Any = LGBMRegressor) -> Any:
    return kind(n_estimators=100, num_leaves=31, n_jobs=1, verbose=-1)


def _sums() -> None:
    title = f"Sums of trees, the whole call on {ROWS:,} flights"
    table(title, "Model", "A row", "Its members, one by one", "Ratio", "Target")
    features, delay = flights(codes=False)
    labelled = features.head(TRAINING_ROWS).to_pandas()
    labelled = labelled.astype({c.name: "category" for c in features if c.dtype == pl.String})
    target = delay.head(TRAINING_ROWS).to_numpy()
    kept = (np.arange(TRAINING_ROWS) % 5 != fold for fold in range(5))
    folds = [_lightgbm().fit(labelled[rows], target[rows]) for rows in kept]
    _sum("A blend of five LightGBM folds, with categories", wf.blend(folds), folds, features)

    members = {
        "lightgbm": _lightgbm(),
        "xgboost": XGBRegressor(n_estimators=100, max_depth=6, n_jobs=1),
        "histogram": HistGradientBoostingRegressor(early_stopping=False),
    }
    voting = fit_on_flights(VotingRegressor(list(members.items())))
    _sum("Voting of three libraries", voting, voting.estimators_, flights()[0])
    bagging = BaggingRegressor(DecisionTreeRegressor(max_depth=6), 20, random_state=0)
    fit_on_flights(bagging)
    _sum("Bagging of 20 trees of depth 6", bagging, bagging.estimators_, flights()[0])


def _sum(job: str, model: Any, members: list[Any], features: pl.DataFrame) -> None:
    rows = features.tail(ROWS)
    ours = measure(lambda: wf.Explainer(model).shap(rows).height, ROWS)
    apart = measure(lambda: [wf.Explainer(each).shap(rows).height for each in members], ROWS)
    ratio = ours.seconds / apart.seconds
    goal = "at most 1.2" + ", missed" * (ratio > 1.2)
    row(job, duration(ours.per_row), duration(apart.per_row), f"{ratio:.2f}", goal)


def _calibrated_folds() -> None:
    title = f"Five calibrated folds of LightGBM, {TIMED:,} flights against {BACKGROUND}"
    table(title, "Calibration", "A row", "In its own predictions", "Error", "Target")
    features, delay = flights()
    late = delay.head(TRAINING_ROWS).to_numpy() > 15
    background, rows = features.head(BACKGROUND), features.tail(TIMED)
    many = features.tail(20_000).to_pandas()
    for method in ("sigmoid", "isotonic"):
        model = CalibratedClassifierCV(_lightgbm(LGBMClassifier), method=method, cv=5)
        model.fit(features.head(TRAINING_ROWS).to_pandas(), late)
        ours = measure(lambda model=model: wf.Explainer(model, background).shap(rows), TIMED)
        predictions = ours.per_row / measure(partial(model.predict_proba, many), len(many)).per_row
        error, doubt = _error(model, background, rows.head(JUDGED), ours.result)
        goal = "150 and 1.5%" + ", missed" * bool(predictions > 150 or error > 0.015)
        shown = f"{error:.2%}, against values within {doubt:.2%}"
        row(method, duration(ours.per_row), f"{predictions:.0f}", shown, goal)


def _error(
    model: Any, background: pl.DataFrame, rows: pl.DataFrame, why: pl.DataFrame
) -> tuple[float, float]:
    """As a length over the length of far better values, and those values' own standard error."""
    better = wf.Explainer(model, background).shap(rows, method="sampling", budget=200_000, seed=1)
    both = better.join(why, on=["row", "feature"])
    length = np.linalg.norm(both["contribution"])
    gap = np.linalg.norm(both["contribution"] - both["contribution_right"])
    return float(gap / length), float(np.linalg.norm(both["std_error"].fill_null(0)) / length)

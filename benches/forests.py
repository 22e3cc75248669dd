"""scikit-learn forests and Pipelines, and the time to build an Explainer."""

from typing import Any

import numpy as np
import polars as pl
import shap
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import whyframe as wf
from benches import data
from benches.harness import compare, duration, measure, row, table

ROWS, PEER_ROWS = 2_000, 16
#: Both forests of the comparison across outputs have this many leaves a tree.
LEAVES = 2_000


def full_forest() -> None:
    forest = data.fit_on_flights(RandomForestRegressor(20, random_state=0))
    rows = data.flights()[0].tail(ROWS)
    sample = rows.head(PEER_ROWS).to_pandas()
    ours = measure(lambda: wf.Explainer(forest).shap(rows), ROWS)
    # Building is left out of the peer's time, as its few rows would exaggerate that cost.
    peer = shap.TreeExplainer(forest)
    theirs = measure(lambda: peer.shap_values(sample, check_additivity=False), PEER_ROWS)
    values = ours.result.pivot("feature", index="row", values="contribution").sort("row")
    gap = np.abs(values[rows.columns].head(PEER_ROWS).to_numpy() - theirs.result).max()
    table("A scikit-learn forest")
    compare("20 full trees, 2,000 rows", ours, "shap", theirs, 100, f"largest gap {gap:.0e}")


def many_classes() -> None:
    features, target = (part.head(data.TRAINING_ROWS) for part in data.flights())
    deciles = (target.rank("ordinal").to_numpy() - 1) * 10 // len(target)
    rows = data.flights()[0].tail(ROWS)

    def explain(kind: Any, **options: Any) -> float:
        forest = kind(max_features=0.5, random_state=0, **options).fit(features, deciles)
        return measure(lambda: wf.Explainer(forest).shap(rows), ROWS).per_row

    table("Vector leaves", "Forest", "Regression, a row", "10 classes, a row", "Cost", "Target")
    for name, options in {
        f"10 trees of {LEAVES:,} leaves": {"n_estimators": 10, "max_leaf_nodes": LEAVES},
        "2 full trees": {"n_estimators": 2},
    }.items():
        one, ten = (
            explain(kind, **options) for kind in (RandomForestRegressor, RandomForestClassifier)
        )
        goal = "at most 4x" + (", missed" if ten > 4 * one else "")
        row(name, duration(one), duration(ten), f"{ten / one:.1f}x", goal)


def building() -> None:
    table("Building an Explainer", "Model", "Peer", "whyframe", "Peer's", "Ratio", "Target", "Note")
    models = {
        "LightGBM, 100 trees of 31 leaves": data.flights_lightgbm(),
        "XGBoost, 100 trees of depth 6": data.flights_xgboost(),
    }
    for name, model in models.items():
        ours = measure(lambda model=model: wf.Explainer(model))
        theirs = measure(lambda model=model: shap.TreeExplainer(model))
        compare(name, ours, "shap.TreeExplainer", theirs, 3)


def pipeline() -> None:
    from lightgbm import LGBMRegressor

    features, target = data.flights(codes=False)
    text = features.select(pl.col(pl.String)).columns
    steps = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), text), remainder="passthrough"
    )
    model = make_pipeline(steps, LGBMRegressor(n_jobs=1, verbose=-1))
    model.fit(features.head(data.TRAINING_ROWS).to_pandas(), target.head(data.TRAINING_ROWS))
    rows, peer_rows = features.sample(1_000_000, with_replacement=True, seed=0), 1_000
    sample = rows.head(peer_rows).to_pandas()
    ours = measure(lambda: wf.Explainer(model).shap(rows), rows.height)
    theirs = measure(lambda: model.predict(sample, pred_contrib=True), peer_rows)
    table("A Pipeline")
    job = "One-hot columns into LightGBM, 1,000,000 rows"
    compare(job, ours, "LightGBM's pred_contrib", theirs, note="the peer explains each indicator")


def run() -> None:
    full_forest()
    many_classes()
    building()
    pipeline()

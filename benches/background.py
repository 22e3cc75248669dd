"""Trees against reference data, interactions, and the probability scale."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import polars as pl

import whyframe as wf
from benches import data, peers
from benches.harness import compare, measure, table

#: Background rows, rows, the peer and the target.
JOBS = [
    (1_000, 300_000, "woodelf", 3),
    (1_000, 10_000, "woodelf", 8),
    (100, 10_000, "shap", 100),
    (100, 1, "shap", 1),
]
SHAP_ROWS = 1_000


def against(name: str, model: Any, others: int, count: int, peer: str, target: float) -> None:
    flights = data.flights()[0]
    rows, background = flights.head(count), flights.tail(others)
    ours = measure(lambda: wf.Explainer(model, background).shap(rows), count)
    job = partial(getattr(peers, peer), background=background.to_pandas())
    theirs = peers.time_peer(job, model, rows.head(SHAP_ROWS) if peer == "shap" else rows)
    checked = min(count, 100)
    mine = peers.matrix(ours.result, checked)
    gap = np.abs(mine - theirs.result[:checked]).max()
    title = f"{name}, {count:,} against {others:,}"
    note = f"largest difference {gap:.0e}"
    if gap > 1e-4:  # One side is wrong, and sums show which.
        rises = (
            model.predict(rows.head(checked).to_pandas())
            - model.predict(background.to_pandas()).mean()
        )
        misses = (
            np.abs(values[:checked].sum(axis=1) - rises).max() for values in (mine, theirs.result)
        )
        note += "; our sums miss the prediction by {:.0e}, the peer's by {:.0e}".format(*misses)
    compare(title, ours, peer, theirs, target, note)


def interactions(name: str, model: Any) -> None:
    rows = data.flights()[0].head(50_000)
    ours = measure(lambda: wf.Explainer(model).interactions(rows), rows.height)
    compare(
        f"{name}, interactions of 50,000",
        ours,
        "woodelf",
        peers.time_peer(peers.woodelf_pairs, model, rows),
        5,
    )


def probabilities() -> None:
    import dalex
    from lightgbm import LGBMClassifier

    adult = data.public("adult").drop("fnlwgt", "education", "split")
    people = adult.drop("income").with_columns(pl.col(pl.String).rank("dense").cast(pl.Float64) - 1)
    text = [name for name in people.columns if adult.schema[name] == pl.String]
    model = LGBMClassifier(n_jobs=1, verbose=-1).fit(
        people.head(32_561).to_pandas(),
        adult["income"].head(32_561) == ">50K",
        categorical_feature=text,
    )
    background, rows = people.head(500), people.tail(100)
    ours = measure(
        lambda: wf.Explainer(model, background, scale="response").shap(rows), rows.height
    )
    assert ours.result["std_error"].null_count() == ours.result.height

    def sampled() -> Any:
        explainer = dalex.Explainer(model, background.to_pandas(), verbose=False)
        table = rows.to_pandas()
        return [
            explainer.predict_parts(table.iloc[[at]], type="shap", B=25, random_state=0)
            for at in range(3)
        ]

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        theirs = measure(sampled, 3)
    compare(
        "LightGBM on Adult, probabilities, 100 against 500",
        ours,
        "dalex, 25 orders",
        theirs,
        100,
        "ours are exact",
    )


def run() -> None:
    from sklearn.ensemble import RandomForestRegressor

    table("Flights against a background, interactions and probabilities")
    for name, model in (("LightGBM", data.flights_lightgbm()), ("XGBoost", data.flights_xgboost())):
        for job in JOBS:
            against(name, model, *job)
        interactions(name, model)
    forest = data.fit_on_flights(RandomForestRegressor(20, random_state=0))
    against("Forest of 20 full trees", forest, 100, 100, "shap", 1)
    probabilities()

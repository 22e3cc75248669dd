"""Partial dependence and permutation importance beside scikit-learn's, on Adult's test rows."""

from typing import Any

import polars as pl
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import whyframe as wf
from benches.data import public
from benches.harness import compare, measure, table

FEATURE, REPEATS = "age", 5


def run() -> None:
    # Scikit-learn will not vary an integer column.
    adult = public("adult").cast({pl.Int64: pl.Float64}).fill_null("?")
    features = adult.drop("income", "split")
    frame = features.cast({pl.String: pl.Categorical}).to_pandas()
    is_test, target = (adult["split"] == "test").to_numpy(), adult["income"].to_numpy()
    ours, theirs, truth = features.filter(is_test), frame[is_test], target[is_test]

    def dependence(name: str, model: Any, scale: Any, goal: float, columns: list[str]) -> None:
        rows, their_rows = ours[columns], theirs[columns]
        background = None if isinstance(model, LGBMClassifier) else rows.head(100)
        found = measure(
            lambda: wf.Explainer(model, background, scale=scale).partial_dependence(rows, FEATURE),
            rows.height,
        )
        options = {
            "custom_values": {FEATURE: found.result["value"].to_numpy()},
            "method": "brute",
            "response_method": "decision_function" if scale == "raw" else "predict_proba",
        }
        peer = measure(
            lambda: partial_dependence(model, their_rows, [FEATURE], **options), rows.height
        )
        gap = abs(peer.result["average"][0] - found.result["prediction"].to_numpy()).max()
        note = f"{found.result.height} points, largest difference {gap:.0e}"
        compare(f"Partial dependence, {name}, {scale}", found, "scikit-learn", peer, goal, note)

    def permutation(name: str, model: Any, goal: float, columns: list[str]) -> None:
        rows, their_rows = ours[columns], theirs[columns]
        background = None if isinstance(model, LGBMClassifier) else rows.head(100)
        found = measure(
            lambda: wf.Explainer(model, background).permutation_importance(
                rows, truth, repeats=REPEATS
            ),
            rows.height,
        )
        options = {"scoring": "neg_log_loss", "n_repeats": REPEATS, "random_state": 0}
        peer = measure(
            lambda: permutation_importance(model, their_rows, truth, **options), rows.height
        )
        note = f"{REPEATS} repeats"
        compare(f"Permutation importance, {name}", found, "scikit-learn", peer, goal, note)

    table(f"The model as a whole: {ours.height:,} rows of Adult, Explainer included")
    booster = LGBMClassifier(n_jobs=1, verbose=-1).fit(frame[~is_test], target[~is_test])
    dependence("LightGBM", booster, "raw", 100, ours.columns)
    dependence("LightGBM", booster, "response", 10, ours.columns)
    permutation("LightGBM", booster, 5, ours.columns)

    prepare = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_include="category")),
        remainder=StandardScaler(),
    )
    numeric = ours.select(pl.col(pl.Float64)).columns
    network = MLPClassifier((32,), tol=0.01, n_iter_no_change=1, random_state=0)
    for name, steps, columns in (
        ("one-hot logistic regression", (prepare, LogisticRegression()), ours.columns),
        ("network on 6 numbers", (StandardScaler(), network), numeric),
        ("logistic regression on 6 numbers", (StandardScaler(), LogisticRegression()), numeric),
    ):
        model = make_pipeline(*steps).fit(frame[~is_test][columns], target[~is_test])
        dependence(name, model, "response", 1, columns)
        permutation(name, model, 1, columns)

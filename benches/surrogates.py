"""LIME beside the `lime` package: time a row, and error against a very large sample."""

from typing import Any

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier, LGBMRegressor
from lime.lime_tabular import LimeTabularExplainer

import whyframe as wf
from benches import data
from benches.harness import compare, measure, row, table

ROWS = 1_000
PEER_ROWS = 20
JUDGED_ROWS = 5
REFERENCE_SAMPLES = 300_000


class Case:
    """A model, with its table as the `lime` package needs it: numbers, and nothing missing."""

    def __init__(self, model: Any, features: pl.DataFrame, target: pl.Series) -> None:
        self.levels = [at for at, dtype in enumerate(features.dtypes) if dtype == pl.String]
        features = features.with_columns(
            pl.col(pl.String).fill_null("?").rank("dense").cast(pl.Int64) - 1
        ).select(pl.all().fill_null(strategy="mean"))
        self.rows, self.background = features.head(ROWS), features.slice(ROWS)
        self.classifier = isinstance(model, LGBMClassifier)
        self.model = model.fit(
            self.background.to_numpy(),
            target.slice(ROWS).to_numpy(),
            feature_name=features.columns,
            categorical_feature=self.levels,
        )
        self.peer = LimeTabularExplainer(
            self.background.to_numpy().astype(float),
            mode="classification" if self.classifier else "regression",
            categorical_features=self.levels,
            random_state=0,
        )

    def ours(self, count: int = ROWS, **options: Any) -> pl.DataFrame:
        # A new Explainer, so that drawing and scoring the sample are timed too.
        explainer = wf.Explainer(self.model, self.background, scale="response")
        return explainer.lime(self.rows.head(count), progress=False, **options)

    def theirs(self, count: int = PEER_ROWS, **options: Any) -> list[dict[int, float]]:
        predict = self.model.predict_proba if self.classifier else self.model.predict
        rows = self.rows.head(count).to_numpy().astype(float)
        return [dict(self.peer.explain_instance(x, predict, **options).local_exp[1]) for x in rows]


def errors(case: Case) -> None:
    names = case.rows.columns

    def theirs(**options: Any) -> np.ndarray:
        found = case.theirs(JUDGED_ROWS, num_features=len(names), **options)
        return np.array([[weights[at] for at in range(len(names))] for weights in found])

    def ours(seed: int) -> np.ndarray:
        why = case.ours(JUDGED_ROWS, n_features=len(names), seed=seed)
        return why.pivot("feature", index="row", values="contribution")[names].to_numpy()

    def error(runs: list[np.ndarray]) -> float:
        gaps = np.linalg.norm(np.array(runs) - reference, axis=2)
        return float(np.mean(gaps / np.linalg.norm(reference, axis=1)))

    reference = theirs(num_samples=REFERENCE_SAMPLES)
    mine, peer = error([ours(seed) for seed in range(5)]), error([theirs() for _ in range(5)])
    title = f"Error of all weights against `lime` with {REFERENCE_SAMPLES:,} samples"
    table(title, "Job", "whyframe", "lime", "Ratio", "Target")
    goal = "0.5 at most" + (", missed" if mine > peer / 2 else "")
    job = f"Adult, {JUDGED_ROWS} rows, 5 runs"
    row(job, f"{mine:.1%}", f"{peer:.1%}", f"{mine / peer:.2f}", goal)


def run() -> None:
    quiet: dict[str, Any] = {"n_jobs": 1, "verbose": -1}
    people, crime = data.public("adult"), data.public("crime")
    flights, delay = data.flights(codes=False)
    adult = Case(LGBMClassifier(**quiet), people.drop("income", "split"), people["income"])
    cases = {
        "Adult": adult,
        "Flights": Case(LGBMRegressor(**quiet), flights.head(50_000), delay.head(50_000)),
        "Crime": Case(LGBMRegressor(**quiet), crime[:, :-1], crime[:, -1]),
    }
    table("LIME with LightGBM, each at its defaults: 50,000 samples against 5,000")
    for name, case in cases.items():
        compare(
            f"{name}, {case.rows.width} features, {ROWS:,} rows",
            measure(case.ours, ROWS),
            "lime",
            measure(case.theirs, PEER_ROWS),
            target=100 if case is adult else None,
        )
    errors(adult)

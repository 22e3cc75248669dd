"""The whole call, reading included, beside CatBoost's own ShapValues."""

import numpy as np
from catboost import CatBoostRegressor, Pool

import whyframe as wf
from benches.data import flights
from benches.harness import compare, measure, table

ROWS, TRAINING_ROWS = 100_000, 30_000


def run() -> None:
    table(f"CatBoost, 300 trees of depth 6, {ROWS:,} flights")
    _compare("Numeric features", codes=True, target=30)
    _compare("Default target statistics", codes=False, target=None)


def _compare(job: str, codes: bool, target: float | None) -> None:
    features, delay = flights(codes)
    categorical = [column.name for column in features if not column.dtype.is_numeric()]
    model = CatBoostRegressor(
        300, depth=6, cat_features=categorical, thread_count=1, verbose=0, allow_writing_files=False
    )
    model.fit(features.head(TRAINING_ROWS).to_pandas(), delay.head(TRAINING_ROWS).to_numpy())
    rows = features.tail(ROWS)
    frame = rows.to_pandas()

    def own_values() -> np.ndarray:
        pool = Pool(frame, cat_features=categorical, thread_count=1)
        return model.get_feature_importance(pool, type="ShapValues", thread_count=1)

    ours, theirs = measure(lambda: wf.Explainer(model).shap(rows), ROWS), measure(own_values, ROWS)
    values = ours.result.pivot("feature", index="row", values="contribution").sort("row")
    gap = np.abs(values[rows.columns].to_numpy() - theirs.result[:, :-1]).max()
    compare(job, ours, "ShapValues", theirs, target, f"largest difference {gap:.0e}")

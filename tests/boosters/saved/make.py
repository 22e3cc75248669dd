"""Saves small models, with their own predictions, from whichever old library is installed.

Run `python make.py xgboost FOLDER` or `python make.py lightgbm FOLDER` once for each version.
"""

import json
import sys
from importlib import import_module
from pathlib import Path

import numpy as np

rng = np.random.default_rng(0)
ROWS = np.column_stack([rng.normal(size=300).round(2), rng.integers(0, 6, 300)])
SCORE = ROWS[:, 0] + 2 * np.isin(ROWS[:, 1], [1, 4]) + rng.normal(0, 0.5, 300)
ROWS[::7, 0] = np.nan
CLASSES = np.digitize(SCORE, [0, 2])
SHOWN = np.vstack([ROWS[:6], [[0.5, np.nan], [0.5, 40]]])


def xgboost_models(xgb):
    def fit(target, rounds=2, **params):
        kinds = {"feature_types": ["q", "c"], "enable_categorical": True}
        params = {"max_depth": 2, "tree_method": "hist", "nthread": 1, **params}
        booster = xgb.train(params, xgb.DMatrix(ROWS, target, **kinds), rounds)
        return booster, booster.predict(xgb.DMatrix(SHOWN, **kinds), output_margin=True)

    yield "logistic.ubj", *fit(SCORE > 2, objective="binary:logistic")
    yield "classes.json", *fit(CLASSES, 1, objective="multi:softprob", num_class=3)
    yield "dart.ubj", *fit(np.exp(SCORE), 3, objective="count:poisson", booster="dart", one_drop=1)
    stopped = xgb.XGBRegressor(
        max_depth=1, learning_rate=1.9, num_parallel_tree=2, early_stopping_rounds=1, n_jobs=1
    )
    stopped._estimator_type = "regressor"  # New scikit-learn no longer sets it.
    stopped.fit(ROWS[:200], SCORE[:200], eval_set=[(ROWS[200:], SCORE[200:])], verbose=False)
    yield "stopped.json", stopped, stopped.predict(SHOWN)
    if not xgb.__version__.startswith("1."):
        params = {"max_depth": 2, "multi_strategy": "multi_output_tree", "nthread": 1}
        vectors = xgb.train(params, xgb.DMatrix(ROWS, np.column_stack([SCORE, CLASSES])), 2)
        yield "vectors.json", vectors, vectors.predict(xgb.DMatrix(SHOWN))


def lightgbm_models(lgb):
    params = {"objective": "multiclass", "num_class": 3, "num_leaves": 3, "verbose": -1}
    booster = lgb.train(params, lgb.Dataset(ROWS, CLASSES, categorical_feature=[1]), 2)
    yield "classes.txt", booster, booster.predict(SHOWN, raw_score=True)


if __name__ == "__main__":
    name, folder = sys.argv[1], Path(sys.argv[2])
    library = import_module(name)
    stem, expected = f"{name}-{library.__version__}", {}
    for file, model, raw in {"xgboost": xgboost_models, "lightgbm": lightgbm_models}[name](library):
        model.save_model(str(folder / f"{stem}-{file}"))
        expected[f"{stem}-{file}"] = raw.reshape(len(SHOWN), -1).tolist()
    record = {"rows": SHOWN.tolist(), "raw": expected}
    (folder / f"{stem}.expected").write_text(json.dumps(record) + "\n")

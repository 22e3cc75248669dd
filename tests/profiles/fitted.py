"""Small models of each kind, on the same customers."""

from functools import cache

import numpy as np
import polars as pl
from catboost import CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

from datasets import customers

FRAME, TARGET = customers(300)
PAID = np.where(TARGET > 0, "yes", "no")
TIERS = np.array(["low", "mid", "high"])[np.digitize(TARGET, [-0.5, 0.8])]
#: Scikit-learn will not vary an integer column.
TABLE = FRAME.cast({"age": pl.Float64}).to_pandas().astype({"city": "category"})
SMALL = {"n_estimators": 15, "num_leaves": 8, "min_child_samples": 5, "n_jobs": 1, "verbose": -1}


def prepared(model):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    steps = (OneHotEncoder(sparse_output=False), ["city"]), (numbers, ["age", "income", "score"])
    return make_pipeline(make_column_transformer(*steps), model)


@cache
def fitted(name):
    """A model and its target."""
    model, target = {
        "regressor": (LGBMRegressor(**SMALL), TARGET),
        "binary": (LGBMClassifier(**SMALL), PAID),
        "multiclass": (LGBMClassifier(**SMALL), TIERS),
        "one-hot tree": (prepared(DecisionTreeRegressor(random_state=0)), TARGET),
        "black box": (prepared(LogisticRegression()), TIERS),
        "combined statistics": (
            CatBoostRegressor(
                20,
                depth=4,
                cat_features=["city"],
                max_ctr_complexity=3,
                model_size_reg=0,
                thread_count=1,
                verbose=0,
                allow_writing_files=False,
            ),
            TARGET,
        ),
    }[name]
    return model.fit(TABLE, target), target


NAMES = ["regressor", "binary", "multiclass", "one-hot tree", "black box", "combined statistics"]

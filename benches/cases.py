"""Fitted models with rows to explain: narrow and wide, shallow and deep, one output and many."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import polars as pl
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

from benches import data
from examples.flights import WEATHER

LIGHTGBM: dict[str, Any] = {"n_jobs": 1, "verbose": -1}
Table = tuple[pl.DataFrame, pl.Series]


@dataclass(frozen=True)
class Case:
    model: Any
    table: pl.DataFrame
    target: pl.Series

    def rows(self, count: int) -> pl.DataFrame:
        """Beyond the table's own rows, each half of the columns is drawn from another row."""
        if count <= self.table.height:
            return self.table.tail(count)
        columns = self.table.columns
        cut = len(columns) - len(WEATHER) if WEATHER[0] in columns else len(columns) // 2
        halves = (self.table[:, :cut], self.table[:, cut:])
        draw = np.random.default_rng(0).integers
        return pl.concat([half[draw(half.height, size=count)] for half in halves], how="horizontal")


def _last_is_target(name: str) -> Table:
    table = data.public(name)
    return table[:, :-1], table[:, -1]


def _adult(codes: bool = True) -> Table:
    table = data.public("adult")
    people = table.drop("income", "split").fill_null("?")
    if codes:
        people = people.with_columns(pl.col(pl.String).rank("dense").cast(pl.Int64) - 1)
    return people, (table["income"] == ">50K").cast(pl.Int8)


def _digits() -> Table:
    digits = load_digits()
    return pl.DataFrame(digits.data, schema=list(digits.feature_names)), pl.Series(digits.target)


def _wide() -> Table:
    """Made up: 2,000 features, whose effects fade slowly, and some products of pairs."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(10_000, 2_000)).round(1)
    target = values @ np.arange(1, 2_001) ** -0.5 + (values[:, :20] * values[:, 20:40]).sum(axis=1)
    return pl.DataFrame(values), pl.Series(target)


def _california() -> Table:
    return _last_is_target("california")


_RECIPES: dict[str, tuple[Callable[[], Table], Callable[[], Any]]] = {
    "flights, LightGBM": (data.flights, lambda: LGBMRegressor(**LIGHTGBM)),
    "flights, XGBoost": (data.flights, lambda: XGBRegressor(n_jobs=1)),
    "Adult, XGBoost of depth 2": (_adult, lambda: XGBClassifier(max_depth=2, n_jobs=1)),
    "Adult, LightGBM": (_adult, lambda: LGBMClassifier(**LIGHTGBM)),
    "Adult, CatBoost with statistics": (
        lambda: _adult(codes=False),
        lambda: CatBoostClassifier(
            iterations=300,
            cat_features=_adult(codes=False)[0].select(pl.col(pl.String)).columns,
            thread_count=1,
            verbose=0,
            allow_writing_files=False,
        ),
    ),
    "crime (124 features), LightGBM": (
        lambda: _last_is_target("crime"),
        lambda: LGBMRegressor(**LIGHTGBM),
    ),
    "2,000 features, LightGBM": (_wide, lambda: LGBMRegressor(max_bin=31, **LIGHTGBM)),
    "California, LightGBM": (_california, lambda: LGBMRegressor(**LIGHTGBM)),
    "California, 2,000 LightGBM trees": (
        _california,
        lambda: LGBMRegressor(n_estimators=2_000, **LIGHTGBM),
    ),
    "California, XGBoost of depth 12": (_california, lambda: XGBRegressor(max_depth=12, n_jobs=1)),
    "California, 20 full trees": (_california, lambda: RandomForestRegressor(20, random_state=0)),
    "California, ridge": (_california, Ridge),
    "California, neural network": (
        _california,
        lambda: make_pipeline(
            StandardScaler(), MLPRegressor(hidden_layer_sizes=(64, 32), max_iter=20, random_state=0)
        ),
    ),
    "digits (10 classes), LightGBM": (_digits, lambda: LGBMClassifier(**LIGHTGBM)),
    "digits (10 classes), forest": (_digits, lambda: RandomForestClassifier(random_state=0)),
}


@cache
def case(name: str) -> Case:
    load, make = _RECIPES[name]
    table, target = load()
    training = table.head(data.TRAINING_ROWS).to_pandas()
    return Case(make().fit(training, target.head(data.TRAINING_ROWS).to_numpy()), table, target)

"""The tables and models that several suites share."""

import os
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl

from examples.flights import FEATURES, TARGET, load_flights

#: Holds adult.parquet and the other public tables that no package ships.
FOLDER = Path(
    os.environ.get("WHYFRAME_DATA", Path(__file__).resolve().parents[2] / "shared" / "data")
)
TRAINING_ROWS = 60_000


def public(name: str) -> pl.DataFrame:
    path = FOLDER / f"{name}.parquet"
    if not path.exists():
        raise SystemExit(
            f"This suite needs {path.name}. Set WHYFRAME_DATA to the folder that holds it."
        )
    return pl.read_parquet(path)


@cache
def flights(codes: bool = True) -> tuple[pl.DataFrame, pl.Series]:
    """Shuffled, with their nulls. With `codes`, text columns hold the ranks of their labels."""
    table = load_flights().sample(fraction=1.0, shuffle=True, seed=0)
    if codes:
        table = table.with_columns(pl.col(pl.String).rank("dense").cast(pl.Int64) - 1)
    return table.select(FEATURES).rechunk(), table[TARGET]


def fit_on_flights(model: Any) -> Any:
    features, target = flights()
    return model.fit(
        features.head(TRAINING_ROWS).to_pandas(), target.head(TRAINING_ROWS).to_numpy()
    )


@cache
def flights_lightgbm(trees: int = 100, leaves: int = 31) -> Any:
    from lightgbm import LGBMRegressor

    return fit_on_flights(
        LGBMRegressor(n_estimators=trees, num_leaves=leaves, n_jobs=1, verbose=-1)
    )


@cache
def flights_xgboost(trees: int = 100, depth: int = 6) -> Any:
    from xgboost import XGBRegressor

    return fit_on_flights(XGBRegressor(n_estimators=trees, max_depth=depth, n_jobs=1))

"""Tables for tests."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"
CITIES = ["Oslo", "Lima", "Accra", "Perth", "Quito"]


def shared(name):
    """A public table that is not part of the project. The test is skipped without it."""
    path = SHARED / "data" / f"{name}.parquet"
    if not path.exists():
        pytest.skip(f"{name}.parquet is not beside the project")
    return pl.read_parquet(path)


def customers(rows=400, seed=0):
    """Three numeric columns, one with nulls, and a text column; and a target with interactions."""
    rng = np.random.default_rng(seed)
    age = rng.integers(18, 80, rows)
    income = np.exp(rng.normal(10 + age / 100, 0.4))
    score = rng.normal(size=rows)
    city = rng.choice(CITIES, rows)
    target = (
        (age - 45) / 20 + np.log(income / 35_000) * score + (city == "Lima") * (1 + (score > 0))
    )
    score[rng.random(rows) < 0.1] = np.nan
    frame = pl.DataFrame({"age": age, "income": income, "score": score, "city": city.tolist()})
    return frame.fill_nan(None), target + rng.normal(0, 0.2, rows)

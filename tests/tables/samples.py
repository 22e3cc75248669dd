"""Small tables, and ways to read a result. The oracle is always the model's own call."""

import numpy as np
import pandas as pd
import polars as pl
from numpy.testing import assert_allclose

import whyframe as wf

ROWS = 600
RNG = np.random.default_rng(0)
NUMBERS = pd.DataFrame(RNG.normal(size=(ROWS, 3)), columns=["a", "b", "c"])
TARGET = (2 * NUMBERS["a"] + NUMBERS["b"] + RNG.normal(size=ROWS)).to_numpy()
GRADE = RNG.integers(1, 5, ROWS)
BY_GRADE = GRADE % 2 * 3 + RNG.normal(size=ROWS)
RISKS = ["low", "medium", "high", "extreme"]
LIGHTGBM = {"n_estimators": 10, "n_jobs": 1, "verbose": -1}
CATBOOST = {
    "iterations": 15,
    "depth": 3,
    "verbose": 0,
    "thread_count": 1,
    "allow_writing_files": False,
}


def graded(labels, **options):
    return NUMBERS[["a"]].assign(grade=pd.Categorical(labels, **options))


def coded(rows=300):
    """Two numbers and a code from 0 to 3, with a target that depends on all three."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {"a": rng.normal(size=rows), "b": rng.uniform(1, 5, rows), "c": rng.integers(0, 4, rows)}
    )
    return data, (data.a * data.b + 2 * data.c).to_numpy()


def with_risks(data, ordered=False):
    return data.assign(c=pd.Categorical.from_codes(data.c, RISKS, ordered=ordered))


def people():
    """None stands for a missing occupation, as pandas 2 reads Parquet, and it tells much."""
    occupation = np.array([None, "clerk", "smith", "nurse"], dtype=object)[GRADE - 1]
    rows = NUMBERS[["a", "b"]].assign(occupation=pd.Series(occupation, dtype=object))
    return rows, TARGET + 4 * (GRADE == 1) > 1


def loans():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "grade": pd.Categorical(rng.choice(RISKS, ROWS), RISKS, ordered=True),
            "region": pd.Categorical(rng.choice(list("NSEW"), ROWS)),
            "income": rng.normal(size=ROWS),
        }
    )
    return rows, 10 * rows["grade"].cat.codes + rows["income"] + (rows["region"] == "N")


def predicted(explainer, table, **options):
    return explainer.predict(table, **options).to_series().to_numpy()


def per_row(why, column):
    return why.unique("row").sort("row")[column]


def assert_explains(why, expected):
    """The frame's prediction, and the sum of its lines, are the model's own answer."""
    totals = why.group_by("row").agg(
        pl.col("prediction").first(), total=pl.col("base").first() + pl.col("contribution").sum()
    )
    for column in ("prediction", "total"):
        assert_allclose(totals.sort("row")[column], expected, atol=1e-5)


def answer_or_refusal(call):
    """What the call returns, or else the message of its WhyframeError."""
    try:
        return call()
    except wf.WhyframeError as error:
        return str(error)

"""Adult: 48,842 people from the 1994 US census, and whether each earns over $50,000.

From Barry Becker and Ronny Kohavi, UCI Machine Learning Repository (CC BY 4.0).
"""

from pathlib import Path

import polars as pl
from lightgbm import LGBMClassifier

TARGET = "income"
NUMBERS = ["age", "education_num", "capital_gain", "capital_loss", "hours_per_week"]
LEVELS = ["workclass", "marital_status", "occupation", "relationship", "race", "sex"]
FEATURES = NUMBERS + LEVELS


def load_adult(path: Path | None) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Two thirds to train on and a third to test, from a Parquet file or else from OpenML."""
    if path is None:
        from sklearn.datasets import fetch_openml

        table = pl.from_pandas(fetch_openml("adult", version=2, as_frame=True).frame)
    else:
        table = pl.read_parquet(path)
    people = tidy(table)
    held_out = pl.int_range(pl.len()) % 3 == 0
    return people.filter(~held_out), people.filter(held_out)


def tidy(table: pl.DataFrame) -> pl.DataFrame:
    """One spelling and one order of rows, so that every copy of the data gives the same results.

    OpenML joins the words of a name with hyphens, and calls the target "class".
    """
    return (
        table.rename(lambda name: TARGET if name == "class" else name.replace("-", "_"))
        .select(pl.col("fnlwgt", *NUMBERS).cast(pl.Int64), pl.col(*LEVELS, TARGET).cast(pl.String))
        .sort(pl.all())
        .drop("fnlwgt")
    )


def fit_income(train: pl.DataFrame) -> LGBMClassifier:
    # LightGBM learns the labels of categories only from pandas.
    table = train[FEATURES].to_pandas().astype(dict.fromkeys(LEVELS, "category"))
    return LGBMClassifier(verbose=-1).fit(table, train[TARGET].to_numpy())


def first_like(people: pl.DataFrame, **values: object) -> pl.DataFrame:
    """The first person with these values, and with no capital gain or loss."""
    return people.filter(capital_gain=0, capital_loss=0, **values).head(1)

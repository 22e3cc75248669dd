"""Pipeline steps. Many give other numbers if a column reaches them in another type."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import TruncatedSVD
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    Normalizer,
    OneHotEncoder,
    OrdinalEncoder,
)

from versions import NAMES_POLARS

LABELS = ("text", "category", "ordered")
EVERY = ("number", "flag", "object", "string", "time", "span", *LABELS)


@dataclass(frozen=True)
class Encoder:
    """Turns one column, of one of these roles, into numbers without gaps."""

    roles: tuple
    make: Callable
    forms: tuple = ("pandas", "polars")
    #: Whether it runs the user's code, which may depend on the column's exact type.
    typed: bool = True


def only(table):
    return table.to_series().alias("") if isinstance(table, pl.DataFrame) else table.iloc[:, 0]


def matrix(values, dtype=float):
    return np.array(list(values), dtype=dtype).reshape(-1, 1)


def each_as_text(table):
    return matrix(map(str, only(table)), object)


def astype_str(table):
    return matrix(map(str, only(table).astype(str)), object)


def type_name(table):
    """A number that changes with the column's type, its levels or their order."""
    dtype = only(table).dtype
    levels = list(getattr(dtype, "categories", [])) if str(dtype) == "category" else []
    name = f"{dtype}{levels}{getattr(dtype, 'ordered', '')}"
    return matrix(sum(f"{name}{cell}".encode() * 3) % 7 for cell in only(table))


def codes(table):
    return matrix(only(table).cat.codes)


def dummies(table):
    return pd.get_dummies(table).to_numpy(float)


def above(table):
    column = only(table)
    return matrix(column > (1 if 1 in list(column.cat.categories) else "medium"))


def astype_int64(table):
    return matrix(only(table).astype("int64") % 1009 / 300)


def hour(table):
    column = only(table)
    if isinstance(column, pl.Series):
        return matrix(column.dt.hour().fill_null(-1) / 8)
    return matrix(column.dt.hour.fillna(-1) / 8)


def physical(table):
    return matrix(only(table).to_physical().cast(pl.Int64).fill_null(-1) % 1009 % 13)


def above_enum(table):
    return matrix((only(table) > "medium").fill_null(False))


def nulls_apart(table):
    return matrix(only(table).cast(pl.Float64).fill_nan(5).fill_null(-5))


def one_hot():
    return OneHotEncoder(handle_unknown="ignore", sparse_output=False)


def ordinal():
    return OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2
    )


def function(step):
    return lambda: FunctionTransformer(step)


def then_one_hot(step):
    return lambda: make_pipeline(FunctionTransformer(step), one_hot())


ENCODERS = {
    "impute": Encoder(("number",), lambda: SimpleImputer(add_indicator=True), typed=False),
    "one-hot": Encoder((*LABELS, "flag"), one_hot, typed=False),
    "ordinal": Encoder(LABELS, ordinal, typed=False),
    "str": Encoder(EVERY, then_one_hot(each_as_text)),
    "type name": Encoder(EVERY, function(type_name)),
    "astype(str)": Encoder(
        ("number", "flag", "object", "string", *LABELS), then_one_hot(astype_str), ("pandas",)
    ),
    "cat.codes": Encoder(("category", "ordered"), function(codes), ("pandas",)),
    "get_dummies": Encoder(("category", "ordered"), function(dummies), ("pandas",)),
    "above": Encoder(("ordered",), function(above), ("pandas",)),
    "astype(int64)": Encoder(("time", "span"), function(astype_int64), ("pandas",)),
    "hour": Encoder(("time",), function(hour)),
    "to_physical": Encoder(("ordered", "time", "span"), function(physical), ("polars",)),
    "above enum": Encoder(("ordered",), function(above_enum), ("polars",)),
    "nulls apart": Encoder(("number",), function(nulls_apart), ("polars",)),
}


@dataclass(frozen=True)
class Tail:
    """A step on all the numbers, just before the estimator."""

    make: Callable | None
    mixes: bool = False
    takes_gaps: bool = True


TAILS = {
    "none": Tail(None),
    "scale": Tail(MaxAbsScaler),
    "impute": Tail(SimpleImputer),
    "normalize": Tail(Normalizer, mixes=True, takes_gaps=False),
    "svd": Tail(lambda: TruncatedSVD(2, random_state=0), mixes=True, takes_gaps=False),
}


def side_by_side(table, encoders):
    """One function of the whole table, so that no column can be followed through it."""
    parts = [step(column_at(table, at)) for at, step in enumerate(encoders)]
    return np.hstack([*parts, matrix(only(column_at(table, len(encoders))))])


def column_at(table, at):
    if isinstance(table, pl.DataFrame):
        return table.to_series(at).to_frame()
    return table.iloc[:, [at]]


def make(case):
    steps = []
    if case.layout != "bare":
        encoders = [ENCODERS[encoder].make() for _, _, encoder in case.columns]
        if case.layout == "function":
            functions = [encoder.func for encoder in encoders]
            steps.append(FunctionTransformer(side_by_side, kw_args={"encoders": functions}))
        else:
            keys, rest = case.features, "passthrough"
            if case.form == "polars" and not NAMES_POLARS:
                keys, rest = range(len(encoders)), FunctionTransformer(np.asarray)
            parts = [(f"c{at}", step, [keys[at]]) for at, step in enumerate(encoders)]
            steps.append(ColumnTransformer(parts, remainder=rest))
    if TAILS[case.tail].make:
        steps.append(TAILS[case.tail].make())
    return steps

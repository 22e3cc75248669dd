"""Tables in every form and column type, and rows taken from them without any conversion."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from scipy import sparse

HEIGHT = 60
#: Neither these nor the terms are in sorted order, and the last of each is never used.
GRADES = ["low", "medium", "high", "été", "unused"]
TERMS = [36, 1, 60, 2, 12]
NAMES = {
    "plain": ["a", "b", "c", "d"],
    "spaced": ["net income", "größe", " b", "a.b"],
    "reserved": ["row", "value", "prediction", "feature"],
    "patterns": ["^a.*$", "2", "0", "a"],
}


@dataclass(frozen=True)
class Kind:
    """A column type. `make` takes a code from 0 to 3 for each row, or -1 for a gap."""

    role: str
    make: Callable
    #: Whether it can hold a missing value.
    gaps: bool = True
    #: Whether a Polars type stands for this pandas type and no other.
    twin: bool = False
    #: Whether Polars can hold its values, and keep all that differ apart.
    crosses: bool = True


def cells(values, codes, markers=(None,)):
    return [values[c] if c >= 0 else markers[at % len(markers)] for at, c in enumerate(codes)]


def in_pandas(role, values, dtype, markers=(None,), **traits):
    return Kind(role, lambda codes: pd.Series(cells(values, codes, markers), dtype=dtype), **traits)


def in_polars(role, values, dtype, markers=(None,)):
    return Kind(role, lambda codes: pl.Series(cells(values, codes, markers), dtype=dtype))


FLOATS, WHOLE, FLAGS = [0.1, -2.7, 0.0, 3.3], [3, 0, 11, 7], [True, False, False, True]
TIMES = [pd.Timestamp(f"2024-{day}:07").to_pydatetime() for day in
         ("03-31 23:30", "01-01 00:15", "07-14 12:00", "10-27 05:45")]  # fmt: skip
SPANS = [time - TIMES[0] for time in TIMES]
GRADE, TERM = pd.CategoricalDtype(GRADES), pd.CategoricalDtype(TERMS)

PANDAS = {
    "float64": in_pandas("number", FLOATS, "float64", twin=True),
    "float32": in_pandas("number", FLOATS, "float32", twin=True),
    "int64": in_pandas("number", WHOLE, "int64", gaps=False, twin=True),
    "uint8": in_pandas("number", WHOLE, "uint8", gaps=False, twin=True),
    "Int64": in_pandas("number", WHOLE, "Int64"),
    "Float64": in_pandas("number", FLOATS, "Float64"),
    "arrow int": in_pandas("number", WHOLE, pd.ArrowDtype(pa.int32())),
    "arrow float": in_pandas("number", FLOATS, pd.ArrowDtype(pa.float64())),
    "bool": in_pandas("flag", FLAGS, "bool", gaps=False, twin=True),
    "boolean": in_pandas("flag", FLAGS, "boolean"),
    "arrow bool": in_pandas("flag", FLAGS, pd.ArrowDtype(pa.bool_())),
    "object bool": in_pandas("object", FLAGS, object),
    "object int": in_pandas("object", WHOLE, object),
    "object mixed": in_pandas("object", [True, "missing", 3, "3.0"], object, crosses=False),
    "object markers": in_pandas(
        "object", GRADES, object, (None, np.nan, pd.NA, pd.NaT), crosses=False
    ),
    "object NA": in_pandas("object", GRADES, object, (pd.NA,)),
    "object None": in_pandas("text", GRADES, object),
    "object NaN": in_pandas("text", GRADES, object, (np.nan,)),
    "object None and NaN": in_pandas("text", GRADES, object, (None, np.nan), crosses=False),
    "default text": in_pandas("text", GRADES, None),
    "string": in_pandas("string", GRADES, "string"),
    "arrow string": in_pandas("string", GRADES, pd.ArrowDtype(pa.string())),
    "category": in_pandas("category", GRADES, GRADE, twin=True),
    "ordered category": in_pandas("ordered", GRADES, pd.CategoricalDtype(GRADES, True)),
    "integer category": in_pandas("category", TERMS, TERM),
    "ordered integer category": in_pandas("ordered", TERMS, pd.CategoricalDtype(TERMS, True)),
    **{
        f"datetime {unit}{zone}": in_pandas(
            "time", TIMES, f"datetime64[{unit}{zone}]", twin=unit != "s"
        )
        for unit in ("s", "ms", "ns")
        for zone in ("", ", Europe/Oslo")
    },
    "timedelta s": in_pandas("span", SPANS, "timedelta64[s]"),
    "timedelta ns": in_pandas("span", SPANS, "timedelta64[ns]", twin=True),
}

POLARS = {
    "Float64": in_polars("number", FLOATS, pl.Float64),
    "Float32": in_polars("number", FLOATS, pl.Float32),
    "NaN": in_polars("number", FLOATS, pl.Float64, (np.nan,)),
    "null and NaN": in_polars("number", FLOATS, pl.Float64, (None, np.nan)),
    "Int64": in_polars("number", WHOLE, pl.Int64),
    "UInt8": in_polars("number", WHOLE, pl.UInt8),
    "Boolean": in_polars("flag", FLAGS, pl.Boolean),
    "String": in_polars("text", GRADES, pl.String),
    "Categorical": in_polars("text", GRADES, pl.Categorical),
    "Enum": in_polars("ordered", GRADES, pl.Enum(GRADES)),
    "Date": in_polars("span", [time.date() for time in TIMES], pl.Date),
    "Datetime ms": in_polars("time", TIMES, pl.Datetime("ms")),
    "Datetime ns, zone": in_polars("time", TIMES, pl.Datetime("ns", "Europe/Oslo")),
    "Duration": in_polars("span", SPANS, pl.Duration("ms")),
}


def in_numpy(values, dtype, **traits):
    return Kind("number", lambda codes: np.array(cells(values, codes, [np.nan]), dtype), **traits)


MATRIX = {
    "float64": in_numpy(FLOATS, np.float64),
    "float32": in_numpy(FLOATS, np.float32),
    "int64": in_numpy(WHOLE, np.int64, gaps=False),
}


class Pandas:
    kinds, named = PANDAS, True

    def join(self, names, columns):
        table = pd.DataFrame(dict(zip(names, columns, strict=True)))
        return table.set_axis(np.arange(len(table))[::-1] // 2 + 5)  # Repeated, and no position.

    def column(self, numbers, like):
        return pd.Series(numbers)

    def take(self, table, sources):
        """Cell (i, j) comes from row `sources[i, j]` of the table."""
        columns = [table.iloc[at, j].reset_index(drop=True) for j, at in enumerate(sources.T)]
        return self.join(table.columns, columns)

    def disarrange(self, table):
        return table.iloc[:, ::-1].assign(spare="text")


class Polars:
    kinds, named = POLARS, True

    def join(self, names, columns):
        return pl.DataFrame(dict(zip(names, columns, strict=True)))

    def column(self, numbers, like):
        return pl.Series(numbers)

    def take(self, table, sources):
        columns = [c.alias("")[at] for c, at in zip(table, sources.T, strict=True)]
        return self.join(table.columns, columns)

    def disarrange(self, table):
        return pl.DataFrame([pl.Series("spare", ["text"] * len(table)), *table.get_columns()[::-1]])


class Dense:
    kinds, named = MATRIX, False

    def join(self, names, columns):
        return np.column_stack(columns)

    def column(self, numbers, like):
        return (numbers * (100 if like.dtype.kind == "i" else 1)).astype(like.dtype)

    def take(self, table, sources):
        return np.take_along_axis(table, sources, axis=0)

    def disarrange(self, table):
        return np.asfortranarray(table)


@dataclass
class Sparse(Dense):
    """Gaps are absent entries. Zeros are absent too, unless they are `explicit`."""

    layout: Callable
    explicit: bool = False

    def join(self, names, columns):
        values = np.column_stack(columns)
        return self._store(values, ~np.isnan(values) & (self.explicit | (values != 0)))

    def take(self, table, sources):
        entries, stored = table.tocoo(), np.zeros(table.shape, bool)
        stored[entries.row, entries.col] = True
        return self._store(super().take(table.toarray(), sources), super().take(stored, sources))

    def disarrange(self, table):
        return table

    def _store(self, values, stored):
        places = tuple(at.astype(np.int32) for at in np.nonzero(stored))
        return self.layout((values[stored], places), shape=values.shape)


FORMS = {
    "pandas": Pandas(),
    "polars": Polars(),
    "numpy": Dense(),
    "csr": Sparse(sparse.csr_matrix),
    "csr with zeros": Sparse(sparse.csr_matrix, explicit=True),
    "csc": Sparse(sparse.csc_matrix),
}


def make(case):
    """A table, a signal that depends on each column and its gaps, and a row without gaps.

    The last column is continuous, so that no two neighbours tie. Each other column has a gap, if
    it has any, among the first three rows and among the next three.
    """
    form, rng = FORMS[case.form], np.random.default_rng(case.seed)
    columns, effects, complete = [], [], np.ones(HEIGHT, bool)
    for kind, gaps, _ in case.columns:
        codes = rng.permutation(np.arange(HEIGHT) % (5 if gaps else 4)) - gaps
        if gaps:
            codes[[rng.integers(3), 3 + rng.integers(3)]] = -1
        columns.append(form.kinds[kind].make(codes))
        complete &= codes >= 0
        effects.append(rng.permutation(5)[codes] - 2.0)
    numbers = rng.normal(size=HEIGHT)
    columns.append(form.column(numbers, columns[0]))
    signal = sum(effects) + numbers * (1 + effects[0] / 2)
    return form.join(case.features, columns), signal, complete.argmax()


def rows_of(form, table, rows):
    return form.take(table, np.repeat(np.array(rows)[:, None], table.shape[1], axis=1))


def to_polars(table, names, enums):
    """The same data in Polars. With `enums`, text categories keep their levels and order."""
    if isinstance(table, np.ndarray):
        return pl.DataFrame(dict(zip(names, table.T, strict=True)))
    columns = {}
    for name, column in table.items():
        cells = pa.array(column, from_pandas=True)
        if pa.types.is_dictionary(cells.type):
            levels, cells = list(column.cat.categories), cells.dictionary_decode()
            if isinstance(levels[0], str):
                dtype = pl.Enum(levels) if enums else pl.Categorical
                columns[name] = pl.Series(cells.to_pylist(), dtype=dtype)
                continue
        columns[name] = pl.Series(cells)
    return pl.DataFrame(columns)

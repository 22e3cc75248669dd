"""Tables as people hold them."""

from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from lightgbm import LGBMRegressor
from polars.testing import assert_frame_equal
from scipy import sparse
from sklearn.ensemble import RandomForestRegressor
from xgboost import XGBRegressor

import datasets
import whyframe as wf
from whyframe.columns import sparse as sparse_tables
from whyframe.columns.tables import as_frame

FRAME, TARGET = datasets.customers(120)
NUMBERS = FRAME.drop("city")
TABLE, ARRAY = NUMBERS.to_pandas(), NUMBERS.to_numpy()
FOREST = RandomForestRegressor(3, random_state=0).fit(TABLE, TARGET)

FORMS = {
    "pandas": TABLE,
    "nullable": TABLE.convert_dtypes(),
    "arrow-backed": TABLE.convert_dtypes(dtype_backend="pyarrow"),
    "objects": TABLE.astype(object),
    "category": TABLE.astype("category"),
    "pandas sparse": TABLE.astype(pd.SparseDtype(float)),
    "numbered columns": pd.DataFrame(ARRAY),
    "repeated index": TABLE.set_axis([7] * len(TABLE)),
    "two-level index": TABLE.set_index([TABLE["age"], FRAME["city"].to_numpy()]),
    "feature in the index": TABLE.set_index("age"),
    "odd spare columns": TABLE.assign(
        mixed=[1, "a", None] * 40, band=pd.cut(TABLE["age"], 3), z=1j, huge=10**30
    ).assign(month=pd.period_range("2020-01", periods=120, freq="M")),
    "arrow": NUMBERS.to_arrow(),
    "batch": NUMBERS.to_arrow().to_batches()[0],
    "C order": np.ascontiguousarray(ARRAY),
    "Fortran order": np.asfortranarray(ARRAY),
    "strided": np.repeat(ARRAY, 2, axis=0)[::2],
    "big-endian": ARRAY.astype(">f8"),
    "object array": np.array(NUMBERS.rows(), dtype=object),
    "masked": np.ma.array(np.nan_to_num(ARRAY), mask=np.isnan(ARRAY)),
    "records": TABLE.to_records(index=False),
    "sparse": sparse.coo_array(ARRAY),
    "dict": NUMBERS.to_dict(as_series=False),
    "dicts": NUMBERS.to_dicts(),
    "lists": NUMBERS.rows(),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_frame(name):
    data = FORMS[name]
    assert wf.Explainer(FOREST).shap(data).equals(wf.Explainer(FOREST).shap(NUMBERS))
    assert wf.Explainer(FOREST, data).base == wf.Explainer(FOREST, NUMBERS).base


def test_a_later_edit_changes_nothing():
    array, table = np.array(ARRAY, order="F"), TABLE.copy()
    frames = as_frame(array), as_frame(table)
    array[0, 1] = table.iloc[0, 1] = -1
    assert [frame[0, 1] for frame in frames] == [ARRAY[0, 1]] * 2


def test_an_arrow_reader_is_read_once():
    def reader():
        return NUMBERS.to_arrow().to_reader(50)

    assert (
        wf.Explainer(FOREST, reader())
        .shap(reader())
        .equals(wf.Explainer(FOREST, NUMBERS).shap(NUMBERS))
    )


@pytest.mark.parametrize(
    "row",
    [
        ARRAY[0],
        ARRAY[0].tolist(),
        TABLE.iloc[0],
        NUMBERS.row(0, named=True),
        FRAME.to_pandas().iloc[0],
    ],
)
def test_one_row(row):
    assert wf.Explainer(FOREST).shap(row).equals(wf.Explainer(FOREST).shap(NUMBERS.head(1)))


@pytest.mark.parametrize("column", [ARRAY[:, 0], TABLE["age"], NUMBERS["age"]])
def test_one_column(column):
    model = RandomForestRegressor(2).fit(TABLE[["age"]], TARGET)
    found = wf.Explainer(model).predict(column)[:, 0]
    np.testing.assert_allclose(found, model.predict(TABLE[["age"]]))


def test_a_named_index_can_name_the_rows():
    table = TABLE.head(2).set_axis(pd.Index(["b", "a"], name="customer"))
    assert set(wf.Explainer(FOREST).shap(table, id="customer")["row"]) == {"a", "b"}
    assert set(wf.Explainer(FOREST).shap(table)["row"]) == {0, 1}


@pytest.mark.parametrize(
    ("column", "dtype", "values"),
    [
        (pd.Series(["a", np.nan, None], dtype=object), pl.String, ["a", None, None]),
        (pd.Series([True, np.nan], dtype=object), pl.Boolean, [True, None]),
        (pd.Series([True, pd.NA], dtype="boolean"), pl.Boolean, [True, None]),
        (pd.Series([2**60 + 1, pd.NA], dtype="Int64"), pl.Int64, [2**60 + 1, None]),
        (pd.Series([1.5, np.nan], dtype="float16"), pl.Float64, [1.5, None]),
        (pd.Series([1, "a", pd.NA, 2.0]), pl.String, ["1", "a", None, "2"]),
        (pd.Series(["b", None, "a"], dtype="category"), pl.Categorical, ["b", None, "a"]),
        (pd.Categorical([30, None], categories=[50, 30]), pl.Int64, [30, None]),
        (pd.Categorical([None], categories=["a"]), pl.Categorical, [None]),
        (pd.cut([1, 9], [0.0, 2.05]), pl.Enum, ["(0, 2.05]", None]),
        (pd.Series([date(2024, 1, 2), None]), pl.Date, [date(2024, 1, 2), None]),
        (pd.Series([Decimal("1.5"), None]), pl.Decimal, [Decimal("1.5"), None]),
    ],
)
def test_pandas_types(column, dtype, values):
    found = as_frame(pd.DataFrame({"^a$": column})).to_series()
    assert (found.dtype, found.to_list()) == (dtype, values)


def test_arrow_dictionaries_give_their_labels():
    table = pa.table({"shop": pa.array([30, None, 7]).dictionary_encode()})
    assert as_frame(table)["shop"].to_list() == [30, None, 7]


@pytest.mark.parametrize(
    "dtype",
    [pl.Boolean, pl.Int8, pl.UInt8, pl.UInt64, pl.Int128, pl.Float16, pl.Decimal(6, 2), pl.Null],
)
def test_column_types(dtype):
    ages = [None] * 3 if dtype == pl.Null else [1, 70, None]
    rows = NUMBERS.head(3).with_columns(age=pl.Series(ages).cast(dtype))
    why = wf.Explainer(FOREST).shap(rows).filter(feature="age").sort("row")
    np.testing.assert_allclose(why["prediction"], FOREST.predict(rows.cast(pl.Float64)))


def sparse_problem():
    matrix = sparse.csr_array(sparse.random(200, 5, 0.5, random_state=0))
    matrix.data -= 0.5
    matrix.data[::9] = 0  # Stored zeros are values, also to XGBoost.
    matrix = sparse.hstack([matrix, sparse.csr_array((200, 2))], format="csr")
    return matrix, 3 * (matrix[:, [0]].toarray() == 0).ravel() + matrix.sum(axis=1)


@pytest.mark.parametrize(
    "model",
    [
        RandomForestRegressor(3, random_state=0),
        LGBMRegressor(n_estimators=5, n_jobs=1, verbose=-1),
        XGBRegressor(n_estimators=5, n_jobs=1),
    ],
    ids=lambda model: type(model).__name__,
)
def test_an_absent_entry_means_what_it_does_to_the_library(model):
    matrix, target = sparse_problem()
    expected = model.fit(matrix, target).predict(matrix)
    for data in (matrix, sparse.csc_matrix(matrix), matrix.tocoo()):
        explainer = wf.Explainer(model, data)
        np.testing.assert_allclose(explainer.predict(data)[:, 0], expected, atol=1e-5)
        assert explainer.base["prediction"] == pytest.approx(expected.mean(), abs=1e-5)


def test_a_sparse_matrix_too_large_to_be_dense_is_refused():
    with pytest.raises(wf.WhyframeError, match="Pass fewer rows"):
        as_frame(sparse.eye_array(40_000))


def test_a_large_sparse_matrix_is_explained_in_slices(monkeypatch):
    matrix, target = sparse_problem()
    explainer = wf.Explainer(RandomForestRegressor(2).fit(matrix, target))
    whole = explainer.shap(matrix, top=2)
    monkeypatch.setattr(sparse_tables, "MOST_CELLS", 400)
    monkeypatch.setattr(sparse_tables, "_SLICE_CELLS", 300)
    sliced = explainer.shap(matrix, top=2)
    assert_frame_equal(sliced, whole, check_row_order=False)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (ARRAY[:, :2], "2 unnamed columns, but the model takes 3"),
        (ARRAY[:, 0], r"shape \(120,\) is neither"),
        (ARRAY[None], "two dimensions"),
        (TABLE[["age", "age"]], "several columns named 'age'"),
        ({"age": [1], "income": [1, 2], "score": [1, 2, 3]}, "Cannot read this dict"),
        ("rows.csv", "Cannot read this str"),
        (None, "Cannot read this NoneType"),
        (ARRAY.astype(str), "wants numbers"),
    ],
)
def test_what_is_no_table_is_refused(data, message):
    with pytest.raises(wf.WhyframeError, match=message):
        wf.Explainer(FOREST).shap(data)

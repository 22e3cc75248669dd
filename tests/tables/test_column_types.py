"""A column means to whyframe what it means to the model's library."""

import pickle

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
from catboost import CatBoostRegressor
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestRegressor

import whyframe as wf
from tables.samples import (
    BY_GRADE,
    CATBOOST,
    GRADE,
    LIGHTGBM,
    NUMBERS,
    ROWS,
    TARGET,
    graded,
    loans,
    per_row,
    predicted,
)
from whyframe.cli import run


def test_lightgbm_labels_go_to_the_column_that_is_a_category():
    """With an unused top level, the codes seen in training fit the plain integers too."""
    rng = np.random.default_rng(0)
    children, rating = rng.integers(0, 5, 2000), rng.integers(1, 5, 2000)
    table = pd.DataFrame(
        {"children": children, "rating": pd.Categorical(rating, [1, 2, 3, 4, 5], ordered=True)}
    )
    model = lightgbm.LGBMRegressor(n_estimators=20, n_jobs=1, verbose=-1).fit(
        table, 10 * rating + children
    )
    rows = table[table["children"] > 0].head(20)
    # The frame's own types say which column is the category.
    assert_allclose(per_row(wf.Explainer(model).shap(rows), "prediction"), model.predict(rows))


@pytest.mark.parametrize("library", ["sklearn", "catboost"])
def test_the_command_reads_codes_in_a_csv_as_codes(library, tmp_path):
    rng = np.random.default_rng(0)
    rows = pl.DataFrame({"size": rng.normal(size=300), "city": rng.integers(3, size=300)})
    target = (rows["size"] + 10 * rows["city"]).to_numpy()
    if library == "sklearn":
        model, saved = RandomForestRegressor(5, random_state=0), tmp_path / "model.pkl"
        saved.write_bytes(pickle.dumps(model.fit(rows.to_pandas(), target)))
    else:
        model = CatBoostRegressor(**CATBOOST)
        model.fit(rows.to_pandas(), target).save_model(str(saved := tmp_path / "model.cbm"))
    rows.write_csv(tmp_path / "rows.csv")
    command = [
        "explain",
        saved,
        tmp_path / "rows.csv",
        "-o",
        tmp_path / "why.parquet",
        "--trust-pickle",
    ]
    command += ["--categories", "city=Oslo,Lima,Accra"]
    assert run(list(map(str, command))) == 0
    why = pl.read_parquet(tmp_path / "why.parquet")
    assert_allclose(per_row(why, "prediction"), model.predict(rows.to_pandas()), atol=1e-6)


def test_a_boolean_with_filled_gaps_is_hashed_as_in_catboost():
    flags = pd.Series([True, False, "missing"], dtype=object).iloc[GRADE % 3].to_numpy()
    table = NUMBERS[["a"]].assign(member=flags)
    model = CatBoostRegressor(cat_features=["member"], **CATBOOST).fit(table, GRADE % 3 * 5.0)
    found = predicted(wf.Explainer(model), table)
    assert_allclose(found, model.predict(table), atol=1e-9)


def test_lightgbm_rounds_an_integer_matrix_to_single_precision():
    seconds = np.random.default_rng(1).integers(0, 30 * 86_400, (20_000, 1)) + 1_700_000_000
    model = lightgbm.LGBMRegressor(n_jobs=1, verbose=-1)
    model.fit(seconds[:5_000], np.sin(seconds[:5_000, 0] / 13_751))
    found = predicted(wf.Explainer(model), seconds)
    assert_allclose(found, model.predict(seconds), atol=1e-9)


def test_labels_beyond_two_to_the_53_stay_apart():
    table = graded(GRADE + 2**60)
    model = lightgbm.LGBMRegressor(**LIGHTGBM).fit(table, BY_GRADE)
    assert_allclose(predicted(wf.Explainer(model), table), model.predict(table))


def test_a_spare_column_with_a_half_hour_offset_is_ignored():
    model = lightgbm.LGBMRegressor(**LIGHTGBM).fit(NUMBERS, TARGET)
    table = NUMBERS.assign(created=pd.to_datetime(["2024-03-01T09:00:00+05:30"] * ROWS))
    assert_allclose(predicted(wf.Explainer(model), table), model.predict(NUMBERS))


def test_an_expression_can_be_aggregated_by_one_of_the_features():
    table = NUMBERS[["a"]].assign(grade=GRADE)
    model = lightgbm.LGBMRegressor(**LIGHTGBM).fit(table, BY_GRADE)
    found = pl.from_pandas(table).group_by("grade").agg(wf.Explainer(model).expr.predict().mean())
    expected = pd.Series(model.predict(table)).groupby(GRADE).mean()
    assert_allclose(found.sort("grade")["prediction"], expected)


def test_a_glum_model_with_categories_is_explained():
    """It counts its indicators, not the frame's columns, in `n_features_in_`."""
    glum = pytest.importorskip("glum")
    rows, target = loans()
    model = glum.GeneralizedLinearRegressor(alpha=1e-3, drop_first=True).fit(rows, target)
    why = wf.Explainer(model, rows.head(10)).shap(rows.tail(10))
    assert_allclose(per_row(why, "prediction"), model.predict(rows.tail(10)), atol=1e-6)

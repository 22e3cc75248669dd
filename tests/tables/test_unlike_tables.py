"""Data and backgrounds that are held in different ways, and rows that have lost their types."""

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from numpy.testing import assert_allclose
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeRegressor

import whyframe as wf
from tables.samples import BY_GRADE, GRADE, LIGHTGBM, assert_explains, graded, loans, people
from versions import needs

LAST_STEPS = pytest.mark.parametrize(
    "last", [DecisionTreeRegressor(max_depth=4), Ridge(), VotingRegressor([("a", Ridge())])]
)


class Doubled:
    """A wrapper that says nothing of its columns."""

    def __init__(self, model):
        self.model = model

    def predict(self, table):
        return 2 * self.model.predict(table)


def stepped(function, table, target):
    return make_pipeline(FunctionTransformer(function), Ridge()).fit(table, target)


def occupations(last):
    table, target = people()
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    steps = make_column_transformer((encoder, ["occupation"]), remainder="passthrough")
    return make_pipeline(steps, last).fit(table, 1.0 * target), table


@pytest.mark.parametrize("row", [0, 1])
def test_a_series_takes_the_types_of_the_background(row):
    def numbers(table):
        codes = [table[name].cat.codes for name in ("grade", "region", "shop")]
        return np.column_stack([*codes, table["count"].astype(str).str.len()])

    table, target = loans()
    table = table.assign(shop=pd.Categorical(10 * GRADE), count=GRADE**3)
    table.loc[1, ["grade", "shop"]] = np.nan
    model = stepped(numbers, table, target)
    why = wf.Explainer(model, table[5:9]).shap(table.iloc[row])
    assert_explains(why, model.predict(table.iloc[[row]]))


def test_a_wrapped_booster_gets_categories_that_only_some_columns_had():
    table, target = loans()
    model = CalibratedClassifierCV(lightgbm.LGBMClassifier(**LIGHTGBM), cv=2).fit(
        table, target > 15
    )
    rows = table[:5].astype({"region": object})
    why = wf.Explainer(model, pl.from_pandas(table[5:9]), scale="response").shap(rows)
    assert_explains(why, model.predict_proba(table[:5])[:, 1])


def test_a_booster_in_a_plain_object_takes_polars_rows():
    table, target = loans()
    model = Doubled(lightgbm.LGBMRegressor(**LIGHTGBM).fit(table, target))
    frame = pl.from_pandas(table)
    assert_explains(wf.Explainer(model, frame[5:9]).shap(frame[:5]), model.predict(table[:5]))


@LAST_STEPS
def test_a_null_is_the_recorded_marker_if_the_background_has_no_gap(last):
    model, table = occupations(last)
    why = wf.Explainer(model, table.dropna()[:5]).shap(pl.from_pandas(table[:20]))
    assert_explains(why, model.predict(table[:20]))


@LAST_STEPS
@pytest.mark.parametrize("changed", ["data", "background"])
def test_a_category_mixes_with_objects_that_hold_none(last, changed):
    model, table = occupations(last)
    tables = {"data": table[:20], "background": table[20:40]}
    tables[changed] = tables[changed].astype({"occupation": "category"})
    why = wf.Explainer(model, tables["background"]).shap(tables["data"])
    assert_explains(why, model.predict(tables["data"]))
    assert_allclose(why["base"], model.predict(tables["background"]).mean())


def test_a_marker_that_nothing_shows_is_not_guessed():
    def is_none(table):
        return np.array([[cell is None] for cell in table["occupation"].iloc[:]], float)

    table, target = people()
    model = stepped(is_none, table, 1.0 * target)
    with pytest.raises(wf.WhyframeError, match=r"'occupation'.*pandas frame"):
        wf.Explainer(model, pl.from_pandas(table[:20]))


def test_data_that_takes_the_backgrounds_type_is_still_checked():
    def length(table):
        return table["n"].astype(str).str.len().to_frame()

    table = pd.DataFrame({"n": [1.5, 22.25, 333.125, 4.0]})
    model = stepped(length, table, [1, 2, 3, 1])
    with pytest.raises(wf.WhyframeError, match="would be wrong"):
        wf.Explainer(model, table).shap(pd.DataFrame({"n": [7]}))


def test_a_model_that_takes_polars_gets_it_even_if_the_background_cannot_tell():
    def is_null(table):
        return np.array([[cell is None] for cell in table["x"]], float)

    frame = pl.DataFrame({"x": [1.0, 2.0, None, 3.0]})
    model = make_pipeline(FunctionTransformer(is_null), Ridge()).fit(frame, [0, 0, 9, 0])
    assert_explains(wf.Explainer(model, frame[:2]).shap(frame), model.predict(frame))


def test_a_row_whose_list_is_empty_mixes_with_other_lists():
    def lengths(table):
        return np.array([[len(cell + [0])] for cell in table["items"]])  # noqa: RUF005

    table = pd.DataFrame({"items": [[], [1], [1, 2], [3]]})
    model = stepped(lengths, table, [0, 1, 2, 1])
    assert_explains(wf.Explainer(model, table[1:]).shap(table[:1]), model.predict(table[:1]))


def test_categories_that_are_spelled_alike_are_refused():
    table = graded(np.array([1, "1", "x", "y"], object)[GRADE - 1])
    model = lightgbm.LGBMRegressor(**LIGHTGBM).fit(table, BY_GRADE)
    with pytest.raises(wf.WhyframeError, match="'grade' has categories that are spelled alike"):
        wf.Explainer(model).shap(table)


def test_categories_that_were_renamed_are_read_again():
    table = graded(np.array(list("abcd"))[GRADE - 1])
    explainer = wf.Explainer(pl.col("grade").cast(pl.String) == "a", table[:9])
    table["grade"] = table["grade"].cat.rename_categories(list("dcba"))
    assert_explains(explainer.shap(table[:20]), GRADE[:20] == 4)


@needs("xgboost", (3, 1))
def test_labels_beyond_ascii_in_a_column_named_like_a_pattern():
    table = graded(np.array(["é", "b", "c", "dddd"])[GRADE - 1], categories=["b", "c", "é", "dddd"])
    table = table.rename(columns={"grade": "^g$"})
    model = xgboost.XGBRegressor(n_estimators=3, n_jobs=1, enable_categorical=True)
    rows = table[GRADE == 2][:3]
    model.fit(table, BY_GRADE)
    assert_explains(wf.Explainer(model).shap(rows), model.predict(rows))


def test_a_nan_of_polars_that_became_text_is_no_sign_of_pandas():
    def texts(table):
        return np.array([[str(cell)] for cell in table["x"]], object)

    frame = pl.DataFrame({"x": [1.0, np.nan, None, 3.0]})
    steps = FunctionTransformer(texts), OneHotEncoder(handle_unknown="ignore")
    model = make_pipeline(*steps, Ridge()).fit(frame, [0, 5, 9, 0])
    assert_explains(wf.Explainer(model, frame).shap(frame), model.predict(frame))

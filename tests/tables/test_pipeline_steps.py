"""A step gets the user's own types, levels and missing markers."""

import lightgbm
import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import whyframe as wf
from tables.samples import assert_explains, coded, loans, people, per_row, with_risks


def test_a_step_gets_the_codes_of_a_pandas_category():
    rows, target = loans()
    codes = FunctionTransformer(lambda table: table.apply(lambda column: column.cat.codes))
    steps = make_column_transformer(
        (codes, ["grade"]), remainder="passthrough", verbose_feature_names_out=False
    ).set_output(transform="pandas")
    model = make_pipeline(steps, lightgbm.LGBMRegressor(n_estimators=20, n_jobs=1, verbose=-1))
    model.fit(rows, target)
    why = wf.Explainer(model).shap(rows.head(50))
    assert_allclose(per_row(why, "prediction"), model.predict(rows.head(50)), atol=1e-9)


def test_get_dummies_gets_a_pandas_category():
    rows, target = loans()
    steps = make_column_transformer(
        (FunctionTransformer(pd.get_dummies), ["grade"]),
        (OneHotEncoder(), ["region"]),
        remainder="passthrough",
    )
    model = make_pipeline(steps, RandomForestRegressor(10, random_state=0)).fit(rows, target)
    why = wf.Explainer(model).shap(rows.head(50))
    assert_allclose(per_row(why, "prediction"), model.predict(rows.head(50)), atol=1e-9)


def test_a_step_that_makes_text_gets_none_as_none():
    rows, rich = people()
    as_text = make_pipeline(
        FunctionTransformer(lambda table: table.map(str)), OneHotEncoder(handle_unknown="ignore")
    )
    steps = make_column_transformer((as_text, ["occupation"]), remainder="passthrough")
    model = make_pipeline(steps, LogisticRegression(max_iter=1000)).fit(rows, rich)
    unknown = rows[rows["occupation"].isna()].head(20)
    why = wf.Explainer(model, rows.head(10)).shap(unknown)
    assert_allclose(per_row(why, "prediction"), model.decision_function(unknown), atol=1e-9)


def test_a_step_gets_nullable_integers_as_integers():
    """As floats, "3" would become the unseen "3.0"."""
    data, target = coded()
    data["c"] = data.c.astype("Int64").mask(data.index % 7 == 0)
    as_text = FunctionTransformer(lambda rows: rows.astype(str))
    encoder = make_pipeline(as_text, OneHotEncoder(handle_unknown="ignore"))
    steps = make_column_transformer((encoder, ["c"]), remainder="passthrough")
    model = make_pipeline(steps, RandomForestRegressor(5, random_state=0)).fit(data, target)
    assert_explains(wf.Explainer(model).shap(data), model.predict(data))


def test_a_step_can_compare_an_ordered_category():
    """On plain text, `>` would go by the alphabet."""
    data, target = coded()
    data = with_risks(data, ordered=True)
    serious = FunctionTransformer(lambda rows: rows.assign(c=rows.c > "medium"))
    model = make_pipeline(serious, Ridge()).fit(data, target)
    why = wf.Explainer(model, data.head(20)).shap(data.head(10))
    assert_explains(why, model.predict(data.head(10)))


def test_one_row_keeps_all_the_levels_of_its_category():
    data, target = coded()
    data = with_risks(data)
    model = make_pipeline(FunctionTransformer(pd.get_dummies), Ridge()).fit(data, target)
    why = wf.Explainer(model, data.head(20)).shap(data.head(1))
    assert_explains(why, model.predict(data.head(1)))


def test_integers_stay_whole_for_a_step_before_an_imputer():
    data, target = coded()
    data["c"] = np.array([615, 930, 1445, 2110])[data.c]

    def hour(rows):
        return rows.assign(c=rows.c.astype(str).str.zfill(4).str[:2].astype(int))

    model = make_pipeline(FunctionTransformer(hour), SimpleImputer(), Ridge()).fit(data, target)
    why = wf.Explainer(model, data.head(20)).shap(data.head(10))
    assert_explains(why, model.predict(data.head(10)))

"""A model inside another gets the columns that it would get from the user."""

import lightgbm
import numpy as np
import pytest
from catboost import CatBoostRegressor
from numpy.testing import assert_allclose
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestRegressor, VotingRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import whyframe as wf
from tables.samples import (
    BY_GRADE,
    CATBOOST,
    GRADE,
    LIGHTGBM,
    NUMBERS,
    TARGET,
    assert_explains,
    graded,
    people,
    per_row,
    predicted,
)


def test_a_calibrated_pipeline_keeps_its_missing_level():
    rows, rich = people()
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    steps = make_column_transformer((encoder, ["occupation"]), remainder="passthrough")
    model = CalibratedClassifierCV(
        make_pipeline(steps, lightgbm.LGBMClassifier(**LIGHTGBM)), cv=3
    ).fit(rows, rich)
    unknown = rows[rows["occupation"].isna()].head(20)
    why = wf.Explainer(model, rows.head(10), scale="response").shap(unknown)
    assert_allclose(per_row(why, "prediction"), model.predict_proba(unknown)[:, 1], atol=1e-9)


@pytest.mark.parametrize(
    "labels",
    [GRADE, 12 * GRADE, np.array(list("-zxyw"))[GRADE], np.array([None, None, *"xyw"])[GRADE]],
    ids=["like codes", "integers", "text", "text with gaps"],
)
def test_calibrated_lightgbm_gets_its_categories(labels):
    rows = graded(labels)
    model = CalibratedClassifierCV(lightgbm.LGBMClassifier(**LIGHTGBM), cv=2)
    model.fit(rows, BY_GRADE > 1.5)
    explainer = wf.Explainer(model, rows.head(20), scale="response")
    expected = model.predict_proba(rows)[:, 1]
    assert_allclose(predicted(explainer, rows), expected, atol=1e-9)
    assert_explains(explainer.shap(rows.tail(20)), expected[-20:])


def test_an_ordered_category_of_integers_reaches_a_wrapped_lightgbm():
    table = graded(GRADE, ordered=True)
    model = VotingRegressor([("only", lightgbm.LGBMRegressor(**LIGHTGBM))]).fit(table, BY_GRADE)
    found = predicted(wf.Explainer(model, table.head(20)), table)
    assert_allclose(found, model.predict(table), atol=1e-9)


def test_a_wrapped_catboost_matches_columns_by_name():
    model = TransformedTargetRegressor(CatBoostRegressor(**CATBOOST)).fit(NUMBERS, TARGET)
    shuffled = NUMBERS[["c", "b", "a"]]
    assert_allclose(model.predict(shuffled), model.predict(NUMBERS))
    found = predicted(wf.Explainer(model, NUMBERS.head(10)), shuffled)
    assert_allclose(found, model.predict(NUMBERS), atol=1e-9)


def test_a_wrapped_lightgbm_takes_names_with_spaces():
    table = NUMBERS.rename(columns={"a": "net income"})
    model = CalibratedClassifierCV(lightgbm.LGBMClassifier(**LIGHTGBM), cv=2).fit(table, TARGET > 0)
    found = predicted(wf.Explainer(model, table.head(20), scale="response"), table)
    assert_allclose(found, model.predict_proba(table)[:, 1], atol=1e-9)


def test_a_lightgbm_forest_in_a_black_box_is_the_mean_of_its_trees():
    """LightGBM's raw score is their sum."""
    forest = lightgbm.LGBMRegressor(boosting_type="rf", subsample=0.6, subsample_freq=1, **LIGHTGBM)
    model = make_pipeline(PCA(), forest).fit(NUMBERS, TARGET + 10)
    found = predicted(wf.Explainer(model, NUMBERS.head(10)), NUMBERS)
    assert_allclose(found, model.predict(NUMBERS), atol=1e-9)


def test_a_search_with_its_own_predict_is_not_its_best_estimator():

    class Search(GridSearchCV):
        def predict(self, X):
            return np.expm1(super().predict(X))

    forest = RandomForestRegressor(3, random_state=0)
    model = Search(forest, {"max_depth": [2, 3]}, cv=2).fit(NUMBERS, TARGET)
    found = predicted(wf.Explainer(model, NUMBERS.head(10)), NUMBERS)
    assert_allclose(found, model.predict(NUMBERS), atol=1e-9)

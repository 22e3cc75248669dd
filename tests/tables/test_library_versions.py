"""Older libraries, and the files that they saved."""

import json
import subprocess
import sys

import polars as pl
import pytest
import xgboost
from numpy.testing import assert_allclose

import whyframe as wf
from tables.samples import (
    BY_GRADE,
    GRADE,
    answer_or_refusal,
    assert_explains,
    coded,
    graded,
    predicted,
)


def without_labels(model, path):
    """Save a model as XGBoost did before 3.1, which kept no category labels."""
    document = json.loads(model.get_booster().save_raw("json"))
    document["learner"]["gradient_booster"]["model"].pop("cats", None)
    document["version"] = min(document["version"], [3, 0, 5])
    settings = document["learner"]["learner_model_param"]
    settings["base_score"] = settings["base_score"].strip("[]")
    path.write_text(json.dumps(document))
    return path


@pytest.mark.parametrize("categories", [None, {"grade": [1, 2, 3, 4]}], ids=["plain", "told"])
def test_integer_labels_of_pandas_are_not_codes_to_an_older_xgboost(categories, tmp_path):
    """XGBoost reads a category of 1 to 4 as the codes 0 to 3."""
    rows = graded(GRADE)
    model = xgboost.XGBRegressor(
        n_estimators=5, n_jobs=1, tree_method="hist", enable_categorical=True
    ).fit(rows, BY_GRADE)
    path = without_labels(model, tmp_path / "old.json")
    expected = xgboost.Booster(model_file=path).inplace_predict(rows)
    assert_allclose(expected, model.predict(rows), atol=1e-5)
    assert_allclose(predicted(wf.Explainer(path, categories=categories), rows), expected, atol=1e-5)


def test_polars_does_not_say_whether_integers_are_labels_to_an_older_xgboost(tmp_path):
    rows = graded(GRADE)
    model = xgboost.XGBRegressor(
        n_estimators=5, n_jobs=1, tree_method="hist", enable_categorical=True
    ).fit(rows, BY_GRADE)
    path = without_labels(model, tmp_path / "old.json")
    labels = pl.DataFrame({"a": rows["a"].to_numpy(), "grade": GRADE})
    with pytest.raises(wf.WhyframeError, match=r"labels or its codes.*categories="):
        wf.Explainer(path).shap(labels)
    for options, frame in (
        ({"background": rows[:5]}, labels),
        ({"categories": {"grade": [1, 2, 3, 4]}}, labels),
        ({"categories": {"grade": range(4)}}, labels.with_columns(pl.col("grade") - 1)),
    ):
        found = predicted(wf.Explainer(path, **options), frame)
        assert_allclose(found, model.predict(rows), atol=1e-5)


def test_json_from_an_old_xgboost_is_not_called_damaged(tmp_path):
    """XGBoost 1.3 to 1.5 wrote this layout."""
    data, target = coded()
    model = xgboost.XGBRegressor(n_estimators=2, max_depth=2, base_score=0.5).fit(data, target)
    document = json.loads(model.get_booster().save_raw("json"))
    learner = document["learner"]
    new = learner["gradient_booster"]["model"]
    for tree in new["trees"]:
        tree["default_left"] = [bool(side) for side in tree["default_left"]]
        tree["tree_param"]["size_leaf_vector"] = "0"
    learner["gradient_booster"]["model"] = {
        "gbtree_model_param": {"num_trees": "2", "size_leaf_vector": "0"},
        "tree_info": new["tree_info"],
        "trees": new["trees"],
    }
    learner["learner_model_param"] = {"base_score": "5E-1", "num_class": "0", "num_feature": "3"}
    path = tmp_path / "model.json"
    path.write_text(json.dumps({"learner": learner, "version": [1, 5, 2]}))
    expected = xgboost.Booster(model_file=path).predict(xgboost.DMatrix(data))
    why = answer_or_refusal(lambda: wf.Explainer(path).shap(data))
    if isinstance(why, str):
        assert "damaged" not in why
        assert "1.5" in why
    else:
        assert_explains(why, expected)


WITHOUT_TAGS = """
import polars as pl
import sklearn.compose, sklearn.ensemble, sklearn.feature_extraction, sklearn.feature_selection
import sklearn.impute, sklearn.linear_model, sklearn.multioutput, sklearn.pipeline, sklearn.utils

rows = pl.DataFrame({"a": [0.0, 1.0, 2.0], "b": [1.0, 0.0, 3.0]})
ridge = sklearn.linear_model.Ridge().fit(rows.to_pandas(), [0.0, 1.0, 2.0])
sklearn.__version__ = "1.5.2"
vars(sklearn.utils).pop("get_tags", None)  # It is new in 1.6.
import whyframe as wf

product = pl.col("a") * pl.col("b")
for model, expected in (product, [0, 0, 6]), (ridge, ridge.predict(rows.to_pandas())):
    found = wf.Explainer(model, rows).shap(rows).unique("row").sort("row")["prediction"]
    assert abs(found.to_numpy() - expected).max() < 1e-9
"""


def test_models_are_explained_beside_a_scikit_learn_without_tags():
    done = subprocess.run([sys.executable, "-c", WITHOUT_TAGS], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-300:]

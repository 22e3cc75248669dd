"""A model means what its own `predict` means."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import RidgeClassifier

import whyframe as wf
from tables.samples import NUMBERS, TARGET, answer_or_refusal, assert_explains, coded, predicted


def test_default_histogram_boosting_on_iris():
    """Once a class is learnt, boosting grows trees of one leaf."""
    data, species = load_iris(return_X_y=True)
    model = HistGradientBoostingClassifier().fit(data, species)
    why = wf.Explainer(model).shap(data)
    assert_explains(why.filter(output="0"), model.decision_function(data)[:, 0])


def test_two_labels_without_probabilities_are_two_outputs():
    data, target = coded()
    model = RidgeClassifier().fit(data, np.column_stack([data.a > 0, target > 3]).astype(int))
    scores = wf.Explainer(model, data.head(20)).predict(data.head(5)).to_numpy()
    assert_allclose(scores, model.decision_function(data.head(5)))


def test_lightgbm_that_stops_predicting_early_is_followed():
    """The estimator passes `pred_early_stop` to `predict`, which is then no sum of all trees."""
    model = lightgbm.LGBMClassifier(
        n_estimators=60, pred_early_stop=True, pred_early_stop_margin=2.0, n_jobs=1, verbose=-1
    ).fit(NUMBERS, TARGET > 0)
    expected = model.predict_proba(NUMBERS)[:, 1]
    found = predicted(wf.Explainer(model, NUMBERS.head(10)), NUMBERS, scale="response")
    assert_allclose(found, expected, atol=1e-9)

    found = answer_or_refusal(lambda: predicted(wf.Explainer(model), NUMBERS, scale="response"))
    if isinstance(found, str):
        assert "background" in found
    else:
        assert_allclose(found, expected, atol=1e-9)


def test_a_detector_that_ranks_a_batch_with_its_training_rows_is_refused():
    """A few more rows hardly move its ranks, but the many that are mixed for a row do."""
    data, _ = coded(1000)
    train = data.to_numpy()

    def outlyingness(rows):
        both = pd.DataFrame(np.vstack([train, rows.to_numpy()]))
        return -np.log(both.rank(method="max", pct=True)).sum(axis=1).to_numpy()[len(train) :]

    with pytest.raises(wf.WhyframeError, match="batch"):
        wf.Explainer(outlyingness, data.head(100)).shap(data[200:210])

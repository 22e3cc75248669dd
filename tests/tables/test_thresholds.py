"""The predicted class is the one that the model's `predict` gives."""

import lightgbm
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import model_selection
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import whyframe as wf
from tables.samples import LIGHTGBM, NUMBERS, TARGET, per_row, predicted

pytestmark = pytest.mark.skipif(
    not hasattr(model_selection, "FixedThresholdClassifier"), reason="needs scikit-learn 1.5"
)


@pytest.mark.parametrize("labels", [("no", "yes"), ("good", "bad"), (0, 1)], ids=str)
@pytest.mark.parametrize("threshold", [0.12, 0.85])
@pytest.mark.parametrize("trees", [False, True], ids=["linear", "trees"])
def test_the_predicted_class_follows_the_threshold(trees, threshold, labels):
    inner = (
        lightgbm.LGBMClassifier(**LIGHTGBM, learning_rate=0.4) if trees else LogisticRegression()
    )
    model = model_selection.FixedThresholdClassifier(inner, threshold=threshold)
    model.fit(NUMBERS, np.array(labels)[(TARGET > 0).astype(int)])
    expected = model.predict(NUMBERS)
    assert (expected != model.estimator_.predict(NUMBERS)).any()
    why = wf.Explainer(model, None if trees else NUMBERS.head(20)).shap(NUMBERS, output="predicted")
    assert per_row(why, "output").to_list() == [str(label) for label in expected]


def test_a_threshold_on_a_fitted_model_needs_no_fit_of_its_own():
    frozen = pytest.importorskip("sklearn.frozen")
    forest = RandomForestClassifier(3, random_state=0).fit(NUMBERS, TARGET > 0)
    model = model_selection.FixedThresholdClassifier(frozen.FrozenEstimator(forest), threshold=0.2)
    expected = model.predict_proba(NUMBERS)[:, 1]
    assert_allclose(predicted(wf.Explainer(model), NUMBERS), expected, atol=1e-9)

"""An absent entry is missing to XGBoost, wherever in the model it sits."""

import pytest
import xgboost
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

import whyframe as wf
from tables.samples import assert_explains

WRAPPERS = {
    "calibration": lambda booster: CalibratedClassifierCV(booster, cv=2, method="isotonic"),
    "mixing step": lambda booster: make_pipeline(Normalizer(), booster),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("scale", ["raw", "response"])
def test_a_wrapped_xgboost_keeps_absent_entries_missing(wrapper, scale):
    matrix = sparse.random(600, 6, 0.4, format="csr", random_state=0)
    matrix.data -= 0.5
    labels = matrix[:, [0]].toarray().ravel() != 0
    model = WRAPPERS[wrapper](xgboost.XGBClassifier(n_estimators=10, n_jobs=1)).fit(matrix, labels)
    rows = matrix[10:30]
    expected = model.predict_proba(rows)[:, 1]
    if (wrapper, scale) == ("mixing step", "raw"):
        expected = model.predict(rows, output_margin=True)
    assert_explains(wf.Explainer(model, matrix[:10], scale=scale).shap(rows), expected)


def test_sparse_rows_pass_through_a_mixing_step_into_a_regressor():
    matrix = sparse.random(300, 4, density=0.5, format="csr", random_state=0)
    target = matrix[:, [0]].toarray().ravel() > 0
    model = make_pipeline(Normalizer(), xgboost.XGBRegressor(n_estimators=10, n_jobs=1))
    model.fit(matrix, target.astype(float))
    assert_explains(wf.Explainer(model, matrix[:20]).shap(matrix[:10]), model.predict(matrix[:10]))

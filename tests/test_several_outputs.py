"""Offsets for several classes, and wrapped models for several targets."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, Pool
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.special import softmax
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestRegressor, VotingRegressor
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

import whyframe as wf
from other_libraries.enumerated import assert_enumerated

RNG = np.random.default_rng(0)
NUMBERS, OFFSETS = ["a b", "c"], ["low", "middle", "high"]
TABLE = pd.DataFrame(RNG.normal(size=(200, 5)), columns=NUMBERS + OFFSETS)
SIGNAL = (TABLE["a b"] * TABLE["c"] + TABLE["c"]).to_numpy()
CLASSES, STARTS = np.digitize(SIGNAL, [-0.2, 1]), TABLE[OFFSETS].to_numpy()
ROWS, BACKGROUND = TABLE[:2], TABLE[2:6]
SMALL = {"n_estimators": 3, "max_depth": 3, "n_jobs": 1}


def lightgbm_margins():
    model = LGBMClassifier(**SMALL, verbose=-1).fit(TABLE[NUMBERS], CLASSES, init_score=STARTS)
    return model, lambda rows, starts: model.predict(rows, raw_score=True) + starts


def xgboost_margins(*steps):
    model = make_pipeline(*steps, XGBClassifier(**SMALL))
    model.fit(TABLE[NUMBERS], CLASSES, xgbclassifier__base_margin=STARTS)
    return model, lambda rows, starts: model.predict(rows, output_margin=True, base_margin=starts)


def catboost_margins():
    model = CatBoostClassifier(3, depth=3, verbose=0, thread_count=1, allow_writing_files=False)
    model.fit(TABLE[NUMBERS], CLASSES, baseline=STARTS)
    return model, lambda rows, starts: model.predict(Pool(rows, baseline=starts), "RawFormulaVal")


@pytest.mark.parametrize("scale", ["raw", "response"])
@pytest.mark.parametrize(
    "fit", [lightgbm_margins, xgboost_margins, lambda: xgboost_margins(PCA()), catboost_margins]
)
def test_each_class_takes_its_own_offset(fit, scale):
    model, margins = fit()

    def predict(rows):
        raw = margins(rows[NUMBERS], rows[OFFSETS].to_numpy())
        return raw if scale == "raw" else softmax(raw, axis=1)

    explainer = wf.Explainer(model, BACKGROUND, scale=scale, offset=OFFSETS)
    assert_enumerated(explainer.shap(ROWS), predict, ROWS, BACKGROUND, atol=1e-5)


def test_without_a_background_an_offset_adds_its_value_to_its_class_alone():
    why = wf.Explainer(lightgbm_margins()[0], offset=OFFSETS).shap(ROWS[:1])
    found = [why.filter(feature=name)["contribution"].to_list() for name in OFFSETS]
    np.testing.assert_allclose(found, np.diag(STARTS[0]))


@pytest.mark.parametrize("offset", [OFFSETS[:2], STARTS, [0, 1, 2]])
def test_offsets_are_a_name_for_each_class(offset):
    with pytest.raises(wf.WhyframeError, match="for each"):
        wf.Explainer(lightgbm_margins()[0], offset=offset)


def test_a_vote_for_each_target():
    members = [("a", LGBMRegressor(**SMALL, verbose=-1)), ("b", RandomForestRegressor(**SMALL))]
    model = make_pipeline(StandardScaler(), MultiOutputRegressor(VotingRegressor(members)))
    model.fit(TABLE[NUMBERS], np.column_stack([SIGNAL, SIGNAL**2]))
    why = wf.Explainer(model, BACKGROUND).shap(ROWS, method="tree")
    assert_enumerated(why, model.predict, ROWS[NUMBERS], BACKGROUND[NUMBERS])
    alone = wf.Explainer(model).shap(ROWS)
    np.testing.assert_allclose(alone["prediction"], why["prediction"])


def test_a_calibrated_model_for_each_target():
    member = CalibratedClassifierCV(LGBMClassifier(**SMALL, verbose=-1), cv=2)
    model = MultiOutputClassifier(member).fit(TABLE[NUMBERS], np.c_[SIGNAL > 0, SIGNAL > 1])
    explainer = wf.Explainer(model, BACKGROUND)
    assert explainer.method == "tree_background"

    def predict(rows):
        return np.column_stack([shares[:, 1] for shares in model.predict_proba(rows)])

    assert_enumerated(explainer.shap(ROWS), predict, ROWS[NUMBERS], BACKGROUND[NUMBERS])

"""Permutation importance of models whose predictions do not estimate their target."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMRanker
from numpy.testing import assert_allclose
from xgboost import XGBRegressor

import whyframe as wf

RNG = np.random.default_rng(0)
DATA = pl.DataFrame(RNG.normal(size=(200, 3)), schema=["a", "b", "c"])
#: Whole days, so that some are tied.
TIMES = np.ceil(20 * np.exp(-DATA["a"].to_numpy()))
EVENTS = RNG.random(200) < 0.7
SIGNED = np.where(EVENTS, TIMES, -TIMES)
CATBOOST = {"iterations": 20, "depth": 3, "verbose": 0, "allow_writing_files": False}


def partial_likelihood(signed, hazards):
    at_risk = np.abs(signed) >= np.abs(signed)[:, None]
    return -np.log(hazards / (at_risk @ hazards))[signed > 0].mean()


@pytest.mark.parametrize(
    ("model", "as_hazard"),
    [
        (XGBRegressor(n_estimators=20, objective="survival:cox", n_jobs=1), np.asarray),
        (CatBoostRegressor(loss_function="Cox", thread_count=1, **CATBOOST), np.exp),
    ],
    ids=["xgboost", "catboost"],
)
def test_default_loss_does_not_turn_a_cox_model_upside_down(model, as_hazard):
    cox = wf.Explainer(model.fit(DATA.to_pandas(), SIGNED))
    found = cox.permutation_importance(DATA, SIGNED, repeats=3)
    expected = cox.permutation_importance(
        DATA, SIGNED, repeats=3, loss=lambda truth, risk: partial_likelihood(truth, as_hazard(risk))
    )
    assert found["feature"][0] == "a"
    assert found["importance"][0] > 0
    assert_allclose(found["importance"], expected["importance"], atol=1e-10)
    with pytest.raises(wf.WhyframeError, match="every row is censored"):
        cox.permutation_importance(DATA, -TIMES)


def test_rankers_and_failure_times_need_a_loss():
    grades = (DATA["a"].to_numpy() > 0).astype(int)
    ranker = LGBMRanker(n_estimators=5, verbose=-1, n_jobs=1)
    ranker.fit(DATA.to_pandas(), grades, group=[20] * 10)
    bounds = np.column_stack([TIMES, np.where(EVENTS, TIMES, -1)])
    aft = CatBoostRegressor(loss_function="SurvivalAft", thread_count=1, **CATBOOST)
    aft.fit(DATA.to_pandas(), bounds)
    for model, target in ((ranker, grades), (aft, TIMES)):
        with pytest.raises(wf.WhyframeError, match="give loss="):
            wf.Explainer(model).permutation_importance(DATA, target)
    found = wf.Explainer(ranker).permutation_importance(DATA, grades, loss="auc")
    assert found["feature"][0] == "a"


RECORDS = pl.DataFrame({"event": EVENTS, "time": TIMES})


@pytest.mark.parametrize(
    ("target", "kind", "times"),
    [
        (RECORDS.to_numpy(structured=True), np.ndarray, lambda truth: truth["time"]),
        (RECORDS.to_pandas(), pd.DataFrame, lambda truth: truth["time"]),
        (RECORDS.to_struct(), pl.Series, lambda truth: truth.struct["time"]),
        (["event", "time"], pl.DataFrame, lambda truth: truth["time"]),
        (np.c_[TIMES, np.where(EVENTS, TIMES, np.inf)], np.ndarray, lambda truth: truth[:, 0]),
    ],
    ids=["structured", "pandas", "struct", "names", "bounds"],
)
def test_own_loss_gets_a_survival_target_as_it_was_given(target, kind, times):
    def loss(truth, risk):
        assert isinstance(truth, kind)
        assert_allclose(times(truth), TIMES)
        return np.corrcoef(TIMES, risk)[0, 1]

    risk, data = wf.Explainer(pl.col("a") + pl.col("b") / 100, DATA), DATA.hstack(RECORDS)
    assert risk.permutation_importance(data, target, loss=loss, repeats=2)["feature"][0] == "a"
    with pytest.raises(wf.WhyframeError, match="loss= a function"):
        risk.permutation_importance(data, target)

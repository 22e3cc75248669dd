"""A few rows often have narrower types than the background, which must not pass for a proof."""

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import whyframe as wf
from whyframe import cli

SHARES = pd.DataFrame({"share": np.linspace(0, 1, 21), "phone": np.arange(21) % 2 == 0})


@pytest.fixture(scope="module")
def spiked():
    """Only a share near a half gets a score of 1."""
    model = make_pipeline(StandardScaler(), DecisionTreeRegressor(random_state=0))
    return model.fit(SHARES, SHARES["share"].between(0.4, 0.6))


@pytest.mark.parametrize("grades", [["low", "mid", "high"], [30, 10, 20]])
def test_an_order_that_lacks_the_backgrounds_levels_is_refused(grades):
    table = pd.DataFrame({"grade": pd.Categorical(grades * 30, grades, ordered=True)})
    model = LGBMRegressor(n_estimators=2, learning_rate=1, verbose=-1)
    explainer = wf.Explainer(model.fit(table, table["grade"].cat.codes), table)
    assert explainer.counterfactual(table[:1], at_least=1.5)["new_level"][0] == str(grades[2])
    row = pd.DataFrame({"grade": pd.Categorical(grades[:1], ordered=True)})
    with pytest.raises(wf.WhyframeError, match=r"background's type|add it to the categories"):
        wf.changed_rows(row, explainer.counterfactual(row, at_least=1.5))


def test_integers_prove_nothing_where_the_background_has_fractions(spiked):
    explainer, row = wf.Explainer(spiked, SHARES), pd.DataFrame({"share": [0], "phone": [True]})
    assert explainer.counterfactual(row, at_least=1)["status"][0] == "not found"
    real = row.astype({"share": float})
    assert explainer.counterfactual(real, at_least=1)["status"][0] == "optimal"


def test_the_command_reads_whole_numbers_as_the_background_does(spiked, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    joblib.dump(spiked, "model.pkl")
    SHARES.to_csv("train.csv", index=False)
    (tmp_path / "rows.csv").write_text("share,phone\n0,True\n1,False\n")
    start = "counterfactual model.pkl rows.csv --trust-pickle --background train.csv"
    assert cli.run(f"{start} -o plans.parquet --at-least 1 --allowed phone=True".split()) == 0
    plans = pl.read_parquet("plans.parquet")
    assert plans["status"].to_list() == ["optimal"] * 2
    assert plans["new_value"].to_list() == pytest.approx([0.375, 0.625], abs=0.051)


def test_a_series_is_one_row(spiked):
    row = SHARES.iloc[0]
    changed = wf.changed_rows(row, wf.Explainer(spiked, SHARES).counterfactual(row, at_least=1))
    assert spiked.predict(changed.drop(columns=["row", "plan"])).tolist() == [1]

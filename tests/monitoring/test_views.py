import runpy
import sys

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import oracles
import whyframe as wf
from monitoring.definitions import NAMES, booster, table
from plot.drawn import layers, texts
from whyframe.plot.mean_contribution import mean_contribution as draw

ROWS = table(60, 1)


@pytest.fixture(scope="module")
def blame():
    explainer = wf.Explainer(booster("y"), table(10, 2))
    return explainer.loss_shap(ROWS, "y", keep=["high", "w"])


@pytest.mark.parametrize("weight", [None, "w"])
def test_means_keep_their_signs(blame, weight):
    means = wf.mean_contribution(blame.lazy(), by="high", top=2, weight=weight)
    assert means.columns == ["high", "output", "feature", "contribution", "rows"]
    for cohort in ("no", "yes"):
        weights = weight and ROWS.filter(high=cohort)[weight]
        expected = np.average(oracles.wide(blame.filter(high=cohort), NAMES), 0, weights)
        leading = np.argsort(-abs(expected))[:2]
        lines = means.filter(high=cohort)
        assert lines["feature"].to_list() == [NAMES[at] for at in leading]
        assert_allclose(lines["contribution"], expected[leading])


def test_a_frame_made_with_top_is_refused():
    with pytest.raises(wf.WhyframeError, match="top="):
        wf.mean_contribution(wf.Explainer(booster("y")).shap(ROWS, top=1))


def test_the_plot(blame):
    chart, means = draw(blame, top=3), wf.mean_contribution(blame, top=3)
    assert_allclose(
        layers(chart, "bar")[0]["contribution"], means["contribution"].sort(descending=True)
    )
    assert any("helps" in text and "1 smaller" in text for text in texts(chart))
    assert len(layers(draw(blame, by="high"), "bar")) == 2


def test_shifts_and_strengths_are_drawn():
    explainer = wf.Explainer(booster("y"))
    drawn = texts(wf.plot.waterfall(explainer.shift(ROWS, table(60, 3, drift=1))))
    assert {"mean before", "mean after"} <= set(drawn)
    pairs = explainer.interaction_strength(ROWS)
    assert f"{pairs['strength'][0]:.3f}" in texts(wf.plot.interactions(pairs))


@pytest.mark.slow
def test_the_example_finds_what_importance_misses(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["two_months", str(tmp_path)])
    found = runpy.run_module("examples.two_months", run_name="__main__")
    leader = found["moved"].sort(pl.col("contribution").abs())["feature"][-1]
    assert found["rise"] > 1
    assert leader != found["ranking"]["feature"][0]
    assert len(list(tmp_path.glob("*.png"))) == 4
